"""What kind of values a column holds, and those values cleaned."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from eigencut.compute.errors import InputError
from eigencut.tables.dataset import EXCLUDE, Table
from eigencut.tables.names import canonical
from eigencut.tables.numbers import (
    SAMPLE_COLUMNS,
    SAMPLE_ROWS,
    has_leading_zeros,
    is_missing,
    is_number,
    read_numbers,
    sample,
)
from eigencut.tables.scaling import ascending

Kind = Literal["number", "category", "vector", "text"]

# More values than this are names rather than groups, such as towns or products.
MAX_CATEGORIES = 50
# Numbers with more values than this lie close enough together to be a measurement.
_MOST_COUNTS = 10
# A count has this many rows for each value. In a short table, measurements are few too.
_COUNT_REPEATS = 4
# Pixels, embeddings and spectra have at least this many columns, all named alike.
_SIGNAL_COLUMNS = 16
_SIGNAL_NAME_SHARE = 0.9
# Above this share of numbers, the other cells are slips. Below it the column is a code.
_NUMBER_SHARE = 0.9
# An odd value seen this often, such as "3+", was meant.
_DELIBERATE_REPEATS = 3
# Each is thousands of characters long.
_PRINTED_VECTORS_SEEN = 20
_DAY_SECONDS = 24 * 60 * 60

# An embedding as data frames save it in text. Shorter lists are places, ranges or tags.
_PRINTED_VECTOR = r"^\s*\[(\s*-?\d[-+.eE\d]*[\s,]+){7,}-?\d[-+.eE\d]*\s*\]\s*$"
_DATE = (
    r"(?i)^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})(\b|T)"
)
_ISO_FORMS = ("%F", "%F %R", "%F %R%#z", "%F %T%.f", "%F %T%.f%#z")
_CLEANED = (
    pl.first()
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_all(r"\s+", " ")
    .str.strip_chars()
    .str.replace(r"(\pL)\.$", "$1")  # "Yes." is "yes"
    .str.replace(r"^0*(\d+?)(\.0+)?$", "$1")  # "07" and "7.0" are "7"
)
# These are fair answers to a question, so they stay categories.
_LEVEL = pl.when(~is_missing(_CLEANED) | _CLEANED.is_in(["none", "unknown"])).then(_CLEANED)
# The spellings of a flag.
NO, YES = ("0", "no", "false", "n"), ("1", "yes", "true", "y")


@dataclass(frozen=True)
class Column:
    """The values of a column, cleaned for its kind, with null where a cell is empty."""

    name: str
    kind: Kind
    values: pl.Series
    # As the table has them, for showing.
    cells: pl.Series

    def take(self, rows: np.ndarray) -> "Column":
        if len(rows) == len(self.values):
            return self
        return replace(self, values=self.values[rows], cells=self.cells[rows])


def read_column(table: Table, name: str, kind: Kind) -> Column:
    return Column(name, kind, _cleaned(table, name, kind), table.cells[name])


def _cleaned(table: Table, name: str, kind: Kind) -> pl.Series:
    cells = table.cells[name]
    if kind == "number":
        return _as_days(table, name) if is_date(cells) else read_numbers(table, name)
    if kind == "vector":
        return _as_vectors(table, name)
    if is_unusable(cells):
        raise ValueError(f"Column {name!r} holds {cells.dtype} values, which cannot be clustered.")
    text = cells.cast(pl.String)
    if kind == "text":
        text = text.set(is_missing(text), None)
        # Normalising is slow, and changes nothing in ASCII.
        others = (text.str.len_bytes() > text.str.len_chars()).arg_true()
        return text.scatter(others, text[others].str.normalize("NFKC"))
    # Each spelling is cleaned once, however many rows have it.
    spellings = text.unique(maintain_order=True)
    levels = spellings.to_frame().select_seq(_LEVEL).to_series()
    dtype = pl.Enum(levels.drop_nulls().unique(maintain_order=True))
    return text.replace_strict(spellings, levels.cast(dtype), return_dtype=dtype)


def compacted(cells: pl.DataFrame) -> pl.DataFrame:
    """The same cells, with each long column of a few words in a sixteenth of the memory."""
    if cells.height <= SAMPLE_ROWS:
        return cells
    return pl.DataFrame([_as_enum(each) if _are_few_words(each) else each for each in cells])


def _are_few_words(cells: pl.Series) -> bool:
    is_few = cells.dtype == pl.String and 0 < sample(cells).n_unique() <= MAX_CATEGORIES
    return is_few and not any(
        holds(cells) for holds in (is_numeric, is_date, is_vector, has_leading_zeros)
    )


def _as_enum(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Enum(cells.drop_nulls().unique(maintain_order=True)))


def common_levels(values: pl.Series) -> tuple[list[str], np.ndarray]:
    """A category's commonest values and their counts. Spelling does not decide a tie."""
    counts = np.bincount(values.drop_nulls().to_physical().to_numpy())
    order = np.argsort(-counts, kind="stable")[: min(MAX_CATEGORIES, np.count_nonzero(counts))]
    return _spellings(values)[order].to_list(), counts[order]


def level_codes(values: pl.Series, levels: list[str]) -> np.ndarray:
    """The position of each value among the levels, or one past the last if it is not there."""
    positions = {level: at for at, level in enumerate(levels)}
    if is_flag(levels):
        for level, at in list(positions.items()):
            positions = dict.fromkeys(YES if level in YES else NO, at) | positions
    known = [positions.get(each, len(levels)) for each in _spellings(values).to_list()]
    physical = values.to_physical().cast(pl.UInt32).fill_null(len(known)).to_numpy()
    return np.array([*known, len(levels)], np.uint8)[physical]


def _spellings(values: pl.Series) -> pl.Series:
    assert isinstance(values.dtype, pl.Enum)
    return values.dtype.categories


def is_flag(levels: list[str]) -> bool:
    return len(levels) <= 2 and all(level in YES + NO for level in levels)


def is_discrete(ordered: np.ndarray, n_rows: int) -> bool:
    """Whether ascending numbers are a code or a small count, rather than a measurement."""
    n_values = np.count_nonzero(np.diff(ordered)) + 1
    return bool(n_values <= min(_MOST_COUNTS, n_rows // _COUNT_REPEATS))


def signal_among(numbers: list[Column]) -> set[str]:
    """The columns that sample one thing, as pixels do, rather than answer many questions."""
    if len(numbers) < _SIGNAL_COLUMNS:
        return set()
    by_stem = defaultdict(list)
    for column in numbers:
        by_stem[re.sub(r"[\d\W_]+", "", canonical(column.name))].append(column)
    alike = max(by_stem.values(), key=len)
    some, n_rows = alike[:: len(alike) // SAMPLE_COLUMNS + 1], len(alike[0].values)
    n_counts = sum(is_discrete(ascending(sample(each.values).to_numpy()), n_rows) for each in some)
    is_signal = len(alike) >= _SIGNAL_NAME_SHARE * len(numbers) and 2 * n_counts < len(some)
    return {column.name for column in alike if is_signal}


def is_unusable(cells: pl.Series) -> bool:
    """Whether the cells are records, lists or bytes, rather than numbers or text."""
    return cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object)


def is_vector(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        text = sample(cells, _PRINTED_VECTORS_SEEN)
        if not text.str.contains(_PRINTED_VECTOR).any():
            return False
        return text.str.contains(r"\.").any() or _lengths(_parse_lists(text)).n_unique() == 1
    dtype = cells.dtype
    if not isinstance(dtype, pl.List | pl.Array) or not dtype.inner.is_numeric():
        return False
    # Whole numbers in lists of many lengths are ids or tokens.
    return dtype.inner.is_float() or isinstance(dtype, pl.Array) or _lengths(cells).n_unique() == 1


def is_date(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    text = sample(cells)
    dates = text.str.contains(_DATE)
    return dates.any() and bool((dates | is_missing(text)).to_numpy().mean() >= _NUMBER_SHARE)


def is_numeric(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    text = sample(cells)
    if not text.cast(pl.Float64, strict=False).has_nulls():
        return True
    if not text.str.contains(r"\d").any():
        return False
    text = text.filter(~is_missing(text))
    odd = text.filter(~is_number(text))
    is_deliberate = not odd.is_empty() and len(odd) >= _DELIBERATE_REPEATS * odd.n_unique()
    if is_deliberate and text.n_unique() <= MAX_CATEGORIES:
        return False
    return len(odd) <= max(1, (1 - _NUMBER_SHARE) * len(text)) and 2 * len(odd) < len(text)


def _lengths(vectors: pl.Series) -> pl.Series:
    lengths = vectors.arr.len() if isinstance(vectors.dtype, pl.Array) else vectors.list.len()
    return lengths.filter(lengths > 0)


def _parse_lists(text: pl.Series) -> pl.Series:
    items = text.set(is_missing(text), None).str.extract_all(r"[^\s,\[\]]+")
    return items.cast(pl.List(pl.Float32), strict=False)


def _parse_iso_dates(text: pl.Series) -> pl.Series:
    """Times in UTC, with null for text in any other form."""
    dates = text.str.replace("T", " ", literal=True).str.replace("Z$", "+00:00")
    readings = (
        dates.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
        for form in _ISO_FORMS
    )
    return pl.select(pl.coalesce(readings)).to_series().set(~text.str.contains(r"^\d{4}"), None)


def _as_days(table: Table, name: str) -> pl.Series:
    """Dates as days since 1970, and times and durations as parts of a day."""
    cells = table.cells[name]
    if cells.dtype == pl.String:
        text = cells.str.strip_chars().set(is_missing(cells), None)
        cells = _parse_iso_dates(text)
        if len(odd := (cells.is_null() & text.is_not_null()).arg_true()):
            raise ValueError(
                f"{table.place(odd[0], name)} holds {text[odd[0]]!r}. Write dates as 2024-01-31 "
                "or 2024-01-31 13:00, so that day and month cannot be confused."
            )
    if cells.dtype in (pl.Time, pl.Duration):
        return cells.cast(pl.Duration("ms")).dt.total_milliseconds() / (1000 * _DAY_SECONDS)
    return cells.dt.epoch("s") / _DAY_SECONDS


def _as_vectors(table: Table, name: str) -> pl.Series:
    cells = table.cells[name]
    if not is_vector(cells):
        raise ValueError(f"Column {name!r} must hold lists of numbers.")
    if cells.dtype == pl.String:
        cells = _parse_lists(cells)
        if len(odd := (cells.list.drop_nulls().list.len() < cells.list.len()).arg_true()):
            raise ValueError(f"{table.place(odd[0], name)} is not a list of numbers.")
    lengths = _lengths(cells).unique().sort()
    if len(lengths) != 1:
        raise InputError(
            f"The lists in column {name!r} must have one length, "
            f"but have {lengths.head(5).to_list() or 'no items'}. Leave it out with ",
            EXCLUDE,
            ".",
        )
    if isinstance(cells.dtype, pl.List):
        empty_as_null = pl.when(pl.first().list.len() > 0).then(pl.first())
        cells = cells.to_frame().select(empty_as_null).to_series()
    return cells.cast(pl.Array(pl.Float32, lengths[0]))
