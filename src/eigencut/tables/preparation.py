"""Columns into a matrix of features, by a recipe that a saved model can repeat."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.tables.columns import MAX_CATEGORIES, Column, Kind, read_column
from eigencut.tables.dataset import Table
from eigencut.tables.groups import GroupMeans, membership_matrix, number_blocks
from eigencut.tables.names import canonical, listing, match_columns
from eigencut.tables.numbers import sample
from eigencut.tables.plain_numbers import with_plain_numbers

# Medians and the weights of categories are as good from this many rows as from all.
_STATISTICS_ROWS = 20_000
# Pixels, embeddings and spectra have at least this many columns, all named alike.
_SIGNAL_COLUMNS = 16
_SIGNAL_NAME_SHARE = 0.9
# Columns in one unit have ranges within this factor of the typical range.
_SAME_UNIT_RATIO = 10
# Enough for an unrelated category to break ties, and too little to cut clusters apart.
_MIN_CATEGORY_WEIGHT = 0.05
# Numbers are encoded in blocks of rows that stay in the processor's cache, where they can.
_BLOCK_VALUES = 2**18
# Fewer rows would not repay the cost of slicing every column.
_MIN_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Encoding:
    """How one column becomes features: (value - centre) * weight, with `fill` for gaps."""

    name: str
    kind: Kind
    weight: float = 1.0
    centre: float = 0.0
    fill: Any = 0.0
    # Category values, or the terms of a text with their inverse document frequencies.
    levels: Any = field(default_factory=list)
    idf: Any = None


@dataclass(frozen=True)
class Preparation:
    encodings: list[Encoding]
    scaled: bool

    @classmethod
    def learn(cls, columns: list[Column], scale: bool | None) -> "Preparation":
        if empty := [column.name for column in columns if not column.values.count()]:
            raise ValueError(f"Column {empty[0]!r} is empty.")
        numbers = [column for column in columns if column.kind == "number"]
        n_plain = sum(column.kind in ("number", "category") for column in columns)
        if scale is None:
            scale = len(numbers) < len(columns) or not _share_a_unit(numbers)
        encodings = []
        for column in columns:
            if column.kind == "number":
                encodings.append(_learn_number(column, scale))
            elif column.kind == "category":
                encodings.append(_learn_category(column, numbers))
            else:
                # Beside other columns, a text or an embedding counts as much as all of them.
                weight = float(np.sqrt(max(n_plain, 1))) if len(columns) > 1 else None
                learn = _learn_text if column.kind == "text" else _learn_vector
                encodings.append(learn(column, weight))
        return cls(encodings, scale)

    @classmethod
    def from_metadata(cls, saved: dict[str, Any]) -> "Preparation":
        encodings = [Encoding(**fields) for fields in saved["encodings"]]
        return cls(encodings, saved["scaled"])

    def to_metadata(self) -> dict[str, Any]:
        return {"encodings": [vars(each) for each in self.encodings], "scaled": self.scaled}

    def read_columns(self, table: Table) -> list[Column]:
        """The columns of a new table, read as those of the first were."""
        names = match_columns([each.name for each in self.encodings], table.cells.columns)
        kinds = [(name, each.kind) for name, each in zip(names, self.encodings, strict=True)]
        table = with_plain_numbers(table, (name for name, kind in kinds if kind == "number"))
        return [read_column(table, name, kind) for name, kind in kinds]

    def encode(self, columns: list[Column]) -> Any:
        """Dense features, or sparse ones if there is text. Numbers come first and text last."""
        pairs = list(zip(self.encodings, (column.values for column in columns), strict=True))
        # Narrow tables keep full precision, since unscaled coordinates can be large and close.
        dtype = np.float64 if len(pairs) < _SIGNAL_COLUMNS and not self.scaled else np.float32
        numbers = [pair for pair in pairs if pair[0].kind == "number"]
        blocks = [_encode_numbers(numbers, dtype)] if numbers else []
        for kind, encode in _BLOCK_ENCODERS.items():
            blocks += [encode(*pair) for pair in pairs if pair[0].kind == kind]
        if len(blocks) == 1:
            return blocks[0]
        if isinstance(blocks[-1], np.ndarray):
            return np.hstack(blocks)
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")

    def prepare(self, table: Table) -> Any:
        return self.encode(self.read_columns(table))

    def describe(self) -> list[str]:
        """What was done to each kind of column, in sentences."""
        scaling = "scaled to unit variance" if self.scaled else "left in their own units"
        treatments = {
            "number": f"Numbers, {scaling}",
            "category": "Categories, one-hot encoded",
            "vector": "Embeddings",
            "text": "Text, as tf-idf",
        }
        return [
            f"{treatment}: {listing(names)}."
            for kind, treatment in treatments.items()
            if (names := [_caption(each) for each in self.encodings if each.kind == kind])
        ]


def count_incomplete_rows(columns: list[Column]) -> int:
    gaps = [_is_empty(column) for column in columns if column.values.has_nulls()]
    return int(np.logical_or.reduce(gaps).sum())


def _is_empty(column: Column) -> np.ndarray:
    if column.kind == "number":
        return np.isnan(column.values.to_numpy())  # a fraction of the cost of a call to Polars
    return column.values.is_null().to_numpy()


def _caption(encoding: Encoding) -> str:
    if encoding.kind == "category":
        return f"{encoding.name} (weight {encoding.weight:.2g})"
    return encoding.name


def _share_a_unit(numbers: list[Column]) -> bool:
    names = {canonical(column.name) for column in numbers}
    stems = Counter(re.sub(r"[\d\W_]+", "", name) for name in names)
    is_signal = len(names) >= _SIGNAL_COLUMNS and (
        max(stems.values()) >= _SIGNAL_NAME_SHARE * len(names)
    )
    if not is_signal and not names <= {"x", "y", "z"}:
        return False
    ranges = np.ptp(np.array([(each.values.min(), each.values.max()) for each in numbers]), axis=1)
    return bool(ranges.max() <= _SAME_UNIT_RATIO * np.median(ranges))


def _learn_number(column: Column, scale: bool) -> Encoding:
    values: Any = column.values
    some: Any = sample(values, _STATISTICS_ROWS) if len(values) > _STATISTICS_ROWS else values
    fill = some.median()
    if not scale:
        return Encoding(column.name, "number", fill=fill)
    return Encoding(column.name, "number", 1 / (values.std(ddof=0) or 1.0), values.mean(), fill)


def _learn_category(column: Column, numbers: list[Column]) -> Encoding:
    counts = column.values.drop_nulls().alias("level").value_counts()
    levels = counts.sort(["count", "level"], descending=[True, False])["level"].head(MAX_CATEGORIES)
    encoding = Encoding(column.name, "category", levels=levels.to_list())
    if not numbers:
        return encoding
    # A graph of neighbours falls apart along any category at full weight, however irrelevant.
    n_rows = len(column.values)
    rows = np.arange(0, n_rows, max(1, n_rows // _STATISTICS_ROWS))
    codes = _codes(encoding, column.values.gather(rows))
    membership = membership_matrix(codes, len(levels) + 1, np.ones(len(rows)))
    related = max(
        _explained_shares(GroupMeans.of(block, membership)).max()
        for block in number_blocks(numbers, rows)
    )
    return replace(encoding, weight=max(float(related), _MIN_CATEGORY_WEIGHT))


def _explained_shares(means: GroupMeans) -> np.ndarray:
    """The share of each number's variance that lies between groups, less what chance gives."""
    n_values = means.sizes.sum(axis=0)
    n_free = n_values - np.count_nonzero(means.sizes, axis=0)
    total = n_values * means.variance
    within = total - (means.sizes * (means.inside - means.overall) ** 2).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = 1 - (within / n_free) / (total / (n_values - 1))
    return np.where((n_free > 0) & (total > 0), shares, 0)


def _learn_vector(column: Column, weight: float | None) -> Encoding:
    vectors = sample(column.values, _STATISTICS_ROWS).to_numpy()
    vectors = np.where(np.isfinite(vectors), vectors, 0)
    spread = float(np.sqrt(vectors.var(axis=0).sum())) or 1.0
    return Encoding(column.name, "vector", weight / spread if weight else 1.0, fill=vectors.mean(0))


def _learn_text(column: Column, weight: float | None) -> Encoding:
    from eigencut.tables.tfidf import Vocabulary

    vocabulary = Vocabulary.learn(column.values.drop_nulls().to_list(), column.name)
    return Encoding(column.name, "text", weight or 1.0, levels=vocabulary.terms, idf=vocabulary.idf)


def _encode_numbers(pairs: list[tuple[Encoding, pl.Series]], dtype: type) -> np.ndarray:
    fills, centres, weights = np.array([(e.fill, e.centre, e.weight) for e, _ in pairs], float).T
    frame = pl.DataFrame([values.alias(str(number)) for number, (_, values) in enumerate(pairs)])
    features: np.ndarray = np.empty(frame.shape, dtype)
    size = max(_MIN_BLOCK_ROWS, _BLOCK_VALUES // frame.width)

    def encode_block(start: int) -> None:
        block = frame.slice(start, size).to_numpy()
        block = np.where(np.isnan(block), fills, block)
        block -= centres
        block *= weights
        features[start : start + size] = block

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(encode_block, range(0, frame.height, size)))
    return features


def _codes(encoding: Encoding, values: pl.Series) -> np.ndarray:
    """The position of each value among the levels, or one past the last if it is not there."""
    codes = values.cast(pl.Enum(encoding.levels), strict=False).to_physical().to_numpy()
    return np.nan_to_num(codes, nan=len(encoding.levels)).astype(np.intp)


def encode_levels(encoding: Encoding, values: pl.Series) -> np.ndarray:
    """One-hot rows, of zeros where the value is missing or not among the levels."""
    n_levels = len(encoding.levels)
    return np.eye(n_levels + 1, n_levels, dtype=np.float32)[_codes(encoding, values)]


def _encode_category(encoding: Encoding, values: pl.Series) -> np.ndarray:
    return encode_levels(encoding, values) * encoding.weight


def _encode_vector(encoding: Encoding, values: pl.Series) -> np.ndarray:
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

    vectors = Vocabulary(encoding.levels, encoding.idf).encode(values.fill_null("").to_list())
    return vectors * encoding.weight


_BLOCK_ENCODERS = {"category": _encode_category, "vector": _encode_vector, "text": encode_text}
