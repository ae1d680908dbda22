"""Columns into a matrix of features, by a recipe that a saved model can repeat."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from eigencut.files.columns import MAX_CATEGORIES, Column, Kind, read_column
from eigencut.files.dataset import Table
from eigencut.files.names import canonical, find_columns, listing
from eigencut.files.numbers import sample

# Medians and the weights of categories are as good from this many rows as from all.
_STATISTICS_ROWS = 20_000
# Pixels, embeddings and spectra have at least this many columns, all named alike.
_SIGNAL_COLUMNS = 16
_SIGNAL_NAME_SHARE = 0.9
# Columns in one unit have ranges within this factor of the typical range.
_SAME_UNIT_RATIO = 10
# Enough for an unrelated category to break ties, and too little to cut clusters apart.
_MIN_CATEGORY_WEIGHT = 0.05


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
    decimal: str | None

    @classmethod
    def learn(cls, columns: list[Column], scale: bool | None, decimal: str | None) -> "Preparation":
        numbers = [column for column in columns if column.kind == "number"]
        n_plain = sum(column.kind in ("number", "category") for column in columns)
        if scale is None:
            scale = len(numbers) < len(columns) or not _share_a_unit(numbers)
        encodings = []
        for column in columns:
            if not column.values.count():
                raise ValueError(f"Column {column.name!r} is empty.")
            if column.kind == "number":
                encodings.append(_learn_number(column, scale))
            elif column.kind == "category":
                encodings.append(_learn_category(column, numbers))
            else:
                # Beside other columns, a text or an embedding counts as much as all of them.
                weight = float(np.sqrt(max(n_plain, 1))) if len(columns) > 1 else None
                learn = _learn_text if column.kind == "text" else _learn_vector
                encodings.append(learn(column, weight))
        return cls(encodings, scale, decimal)

    @classmethod
    def from_metadata(cls, saved: dict[str, Any]) -> "Preparation":
        encodings = [Encoding(**fields) for fields in saved["encodings"]]
        return cls(encodings, saved["scaled"], saved["decimal"])

    def to_metadata(self) -> dict[str, Any]:
        return asdict(self)

    def read_columns(self, table: Table) -> list[Column]:
        """The columns of a new table, read as those of the first were."""
        table = replace(table, decimal=table.decimal or self.decimal)
        present = {canonical(name) for name in table.cells.columns}
        absent = [each.name for each in self.encodings if canonical(each.name) not in present]
        if absent:
            raise ValueError(
                f"The model needs columns that the file lacks: {listing(absent)}. "
                f"The file has: {listing(table.cells.columns)}."
            )
        names = find_columns([each.name for each in self.encodings], table.cells.columns)
        pairs = zip(names, self.encodings, strict=True)
        return [read_column(table, name, encoding.kind) for name, encoding in pairs]

    def encode(self, columns: list[Column]) -> Any:
        """Dense features, or sparse ones if there is text. Numbers come first and text last."""
        pairs = list(zip(self.encodings, (column.values for column in columns), strict=True))
        # Narrow tables keep full precision, since unscaled coordinates can be large and close.
        dtype = pl.Float64 if len(pairs) < _SIGNAL_COLUMNS and not self.scaled else pl.Float32
        plain = [
            _encode_number(encoding, values).cast(dtype).alias(str(position))
            for position, (encoding, values) in enumerate(pairs)
            if encoding.kind == "number"
        ]
        blocks = [pl.DataFrame(plain).to_numpy(order="c")] if plain else []
        for kind, encode in _BLOCK_ENCODERS.items():
            blocks += [encode(*pair) for pair in pairs if pair[0].kind == kind]
        if len(blocks) == 1:
            return blocks[0]
        if isinstance(blocks[-1], np.ndarray):
            return np.hstack(blocks)
        from scipy import sparse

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
    gaps = [column.values.is_null().to_numpy() for column in columns if column.values.has_nulls()]
    return int(np.logical_or.reduce(gaps).sum()) if gaps else 0


def _caption(encoding: Encoding) -> str:
    if encoding.kind == "category":
        return f"{encoding.name} (weight {encoding.weight:.2g})"
    return encoding.name


def _spread_rows(values: pl.Series) -> pl.Series:
    return values.gather_every(max(1, len(values) // _STATISTICS_ROWS))


def _share_a_unit(numbers: list[Column]) -> bool:
    names = [re.sub(r"[\d\W_]+", "", canonical(column.name)) for column in numbers]
    is_signal = len(names) >= _SIGNAL_COLUMNS and (
        max(map(names.count, set(names[:_SIGNAL_COLUMNS]))) >= _SIGNAL_NAME_SHARE * len(names)
    )
    is_position = {canonical(column.name) for column in numbers} <= {"x", "y", "z"}
    if not is_signal and not is_position:
        return False
    ranges = [
        np.ptp(column.values.drop_nulls().to_numpy()) for column in numbers if column.values.count()
    ]
    return bool(ranges and max(ranges) <= _SAME_UNIT_RATIO * np.median(ranges))


def _learn_number(column: Column, scale: bool) -> Encoding:
    values: Any = column.values
    encoding = Encoding(column.name, "number", fill=sample(values, _STATISTICS_ROWS).median())
    if not scale:
        return encoding
    return replace(encoding, centre=values.mean(), weight=1 / (values.std(ddof=0) or 1.0))


def _learn_category(column: Column, numbers: list[Column]) -> Encoding:
    counts = column.values.drop_nulls().alias("level").value_counts()
    levels = counts.sort(["count", "level"], descending=[True, False])["level"].head(MAX_CATEGORIES)
    encoding = Encoding(column.name, "category", levels=levels.to_list())
    if not numbers:
        return encoding
    # A graph of neighbours falls apart along any category at full weight, however irrelevant.
    codes = _codes(encoding, _spread_rows(column.values))
    related = max(_correlation_ratio(codes, _spread_rows(each.values)) for each in numbers)
    return replace(encoding, weight=max(related, _MIN_CATEGORY_WEIGHT))


def _correlation_ratio(codes: np.ndarray, values: pl.Series) -> float:
    """The share of a number's variance that lies between categories, less what chance gives."""
    codes, present = codes[values.is_not_null().to_numpy()], values.drop_nulls().to_numpy()
    sizes = np.bincount(codes)
    n_free = len(present) - np.count_nonzero(sizes)
    if n_free < 1 or not present.var():
        return 0.0
    means = np.bincount(codes, present) / np.maximum(sizes, 1)
    return float(1 - np.square(present - means[codes]).sum() / n_free / present.var(ddof=1))


def _learn_vector(column: Column, weight: float | None) -> Encoding:
    vectors = sample(column.values, _STATISTICS_ROWS).to_numpy()
    vectors = np.where(np.isfinite(vectors), vectors, 0)
    spread = float(np.sqrt(vectors.var(axis=0).sum())) or 1.0
    return Encoding(column.name, "vector", weight / spread if weight else 1.0, fill=vectors.mean(0))


def _learn_text(column: Column, weight: float | None) -> Encoding:
    from eigencut.files.tfidf import Vocabulary

    vocabulary = Vocabulary.learn(column.values.drop_nulls().to_list(), column.name)
    return Encoding(column.name, "text", weight or 1.0, levels=vocabulary.terms, idf=vocabulary.idf)


def _encode_number(encoding: Encoding, values: pl.Series) -> pl.Series:
    filled = values.fill_null(encoding.fill)
    if (encoding.centre, encoding.weight) == (0, 1):
        return filled
    return (filled - encoding.centre) * encoding.weight


def _codes(encoding: Encoding, values: pl.Series) -> np.ndarray:
    """The position of each value among the levels, or one past the last if it is not there."""
    n_levels = len(encoding.levels)
    return values.replace_strict(encoding.levels, range(n_levels), default=n_levels).to_numpy()


def _encode_category(encoding: Encoding, values: pl.Series) -> np.ndarray:
    n_levels = len(encoding.levels)
    indicators = np.eye(n_levels + 1, n_levels, dtype=np.float32) * encoding.weight
    return indicators[_codes(encoding, values)]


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
    from eigencut.files.tfidf import Vocabulary

    vectors = Vocabulary(encoding.levels, encoding.idf).encode(values.fill_null("").to_list())
    return vectors * encoding.weight


_BLOCK_ENCODERS = {"category": _encode_category, "vector": _encode_vector, "text": encode_text}
