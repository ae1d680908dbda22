"""How one column becomes features."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eigencut.tables.columns import Kind, level_codes
from eigencut.tables.scaling import drawn_in

# Numbers are encoded in blocks of rows that stay in the processor's cache, where they can.
_BLOCK_VALUES = 2**18
# Fewer rows would not repay the cost of slicing every column.
_MIN_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Encoding:
    """(value - centre) * weight, with `fill` for gaps. A weight of 0 gives no features of its own.

    The fields are saved by name. Their defaults are the behaviour of files that lack them.
    """

    name: str
    kind: Kind
    weight: float = 1.0
    centre: float = 0.0
    fill: Any = 0.0
    # Category values, a small count's values, or the terms of a text.
    levels: Any = field(default_factory=list)
    # The terms' inverse document frequencies, and whether a word keeps its combining marks.
    idf: Any = None
    whole_words: bool = False
    # Those of the column's `Scale`, but with the fences in the units of the feature.
    knee: float = 0.0
    fences: Any = (-np.inf, np.inf)
    # What each level, and then a gap, adds to the scores of the discrete columns.
    scores: Any = None
    # For noticing drift: a number's `usual_values`, or whether `levels` were all of a category's.
    usual: Any = None


def codes(encoding: Encoding, values: pl.Series) -> np.ndarray:
    """Each row's level: the nearest for a count, and one past the last for an unknown category."""
    if encoding.kind == "category":
        return level_codes(values, encoding.levels)
    levels = np.array(encoding.levels)
    numbers = np.nan_to_num(values.to_numpy(), nan=encoding.fill)
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, numbers).astype(np.uint8)


def encode_numbers(pairs: list[tuple[Encoding, pl.Series]], dtype: type) -> np.ndarray:
    parameters = [(e.fill, e.knee, e.centre, e.weight, *e.fences) for e, _ in pairs]
    fills, knees, centres, weights, lows, highs = np.array(parameters, float).T
    logged, is_fenced = np.flatnonzero(knees), np.isfinite(lows).any()
    frame = pl.DataFrame([values.alias(str(number)) for number, (_, values) in enumerate(pairs)])
    features: np.ndarray = np.empty(frame.shape, dtype)
    size = max(_MIN_BLOCK_ROWS, _BLOCK_VALUES // frame.width)

    def encode_block(start: int) -> None:
        block = frame.slice(start, size).to_numpy()
        block = np.where(np.isnan(block), fills, block)
        block[:, logged] = np.arcsinh(block[:, logged] / knees[logged])
        block -= centres
        block *= weights
        features[start : start + size] = drawn_in(block, lows, highs) if is_fenced else block

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(encode_block, range(0, frame.height, size)))
    return features


def encode_category(encoding: Encoding, values: pl.Series) -> np.ndarray:
    """One-hot rows, of zeros where the value is missing or not among the levels."""
    n_levels = len(encoding.levels)
    one_hot = np.eye(n_levels + 1, n_levels, dtype=np.float32) * encoding.weight
    return one_hot[codes(encoding, values)]


def encode_vector(encoding: Encoding, values: pl.Series) -> np.ndarray:
    vectors = values.to_numpy()
    if vectors.shape[1] != len(encoding.fill):
        raise ValueError(
            f"The lists in column {encoding.name!r} have {vectors.shape[1]} numbers, "
            f"but the model was fitted on {len(encoding.fill)}."
        )
    if values.has_nulls() or np.isnan(vectors.sum()):
        vectors = np.where(np.isnan(vectors), encoding.fill, vectors)
    return vectors if encoding.weight == 1 else vectors * encoding.weight


def encode_text(encoding: Encoding, values: pl.Series) -> Any:
    from eigencut.tables.tfidf import Vocabulary

    vocabulary = Vocabulary(encoding.levels, encoding.idf, encoding.whole_words)
    return vocabulary.encode(values) * encoding.weight
