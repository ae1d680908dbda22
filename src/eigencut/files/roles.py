"""What each column of a table is, and whether it should be clustered on."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from eigencut.files.dataset import ColumnOptions, Table
from eigencut.files.names import canonical, find_columns
from eigencut.files.numbers import is_missing, is_number, read_numbers, sample

Kind = Literal["number", "category", "vector", "text"]

# More values than this are names rather than groups, such as towns or products.
MAX_CATEGORIES = 50
# Above this share of numbers, the other cells are slips. Below it the column is a code.
_NUMBER_SHARE = 0.9
# An odd value seen this often, such as "3+", was meant.
_DELIBERATE_REPEATS = 3
# Fewer whole numbers than this can be distinct and in order by chance.
_SERIAL_ROWS = 10
# Telephone, account and card numbers have at least this many digits.
_ID_DIGITS = 9
# Names have two or three words, and sentences more.
_PROSE_WORDS = 4

_FREE_TEXT = "free text: use it with --text"

_ID_NAME = re.compile(
    r"(^| )(id|uuid|guid|zip|zipcode|zip code|postcode|postal code|phone|telephone|sku|isbn|ssn)$"
    r"|^id |^(index|idx|row|row number|unnamed 0|index level \d+|"
    r"(user|customer|client|item|product|order|patient|sample)id)$"
)
_SERIAL_NAME = re.compile(r"(^| )(no|nr|num|number|key|code)$")
_DATE_NAME = re.compile(r"(^| )(date|datetime|timestamp)$|^date ")
_DATE = (
    r"(?i)^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d"
    r"|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})(\b|T)"
)


@dataclass(frozen=True)
class Column:
    """The values of a column, cleaned for its kind, with null where a cell is empty."""

    name: str
    kind: Kind
    values: pl.Series


@dataclass(frozen=True)
class Selection:
    used: list[Column]
    # The reason, by column name.
    left_out: dict[str, str]


def select_columns(table: Table, options: ColumnOptions) -> Selection:
    names = table.cells.columns
    chosen, excluded, text = (
        find_columns(wanted, names) for wanted in (options.columns, options.exclude, options.text)
    )
    found: dict[str, Column | str] = dict.fromkeys(names, "not chosen")
    if not chosen and not text:
        offered = [name for name in names if name not in excluded]
        vectors = [name for name in offered if _is_vector(table.cells[name])]
        found |= dict.fromkeys(offered, "the embedding is used instead")
        found |= {name: _judge(table, name) for name in vectors or offered}
        if not any(isinstance(column, Column) for column in found.values()):
            text = [name for name in offered if found[name] == _FREE_TEXT]
    found |= {name: _insist(table, name) for name in chosen if name not in text + excluded}
    found |= {name: read_column(table, name, "text") for name in text}
    found |= dict.fromkeys(excluded, "excluded")

    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    used = [column for column in found.values() if isinstance(column, Column)]
    if not used:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:8])
        raise ValueError(
            f"No column can be clustered on ({reasons}). Name some with --columns or --text."
        )
    # In order of name, so that the order of a file's columns cannot change the result.
    used.sort(key=lambda column: _natural_order(column.name))
    return Selection(used, left_out)


def read_column(table: Table, name: str, kind: Kind) -> Column:
    cells = table.cells[name]
    if kind == "number":
        return Column(name, kind, _as_days(cells) if _is_date(cells) else read_numbers(table, name))
    if kind == "vector":
        return Column(name, kind, _as_vectors(table, name))
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise ValueError(f"Column {name!r} holds {cells.dtype} values, which cannot be clustered.")
    text = cells.cast(pl.String)
    if kind == "text":
        return Column(name, kind, text.str.normalize("NFKC").set(is_missing(text), None))
    # Each spelling is cleaned once, however many rows have it.
    spellings = text.drop_nulls().unique()
    cleaned = spellings.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    cleaned = cleaned.str.strip_chars().str.replace(r"^0*(\d+?)(\.0+)?$", "$1")
    # "None" is a fair answer to a question, so it stays a category.
    cleaned = cleaned.set(is_missing(cleaned) & (cleaned != "none"), None)
    return Column(name, kind, text.replace_strict(spellings, cleaned, default=None))


def read_bare_numbers(table: Table, width: int) -> np.ndarray:
    """A table as a matrix, in the file's order, for a model that was fitted on an array."""
    names = table.cells.columns
    vectors = [name for name in names if _is_vector(table.cells[name])]
    if len(vectors) == 1:
        return _as_vectors(table, vectors[0]).to_numpy()
    if len(names) != width:
        names = [name for name in names if _judge(table, name) != "an id"]
        names = [name for name in names if _is_numeric(table.cells[name])]
    return pl.DataFrame([read_numbers(table, name) for name in names]).to_numpy()


def _judge(table: Table, name: str) -> Column | str:
    """The column if it is a feature, or else the reason why not."""
    cells, words = table.cells[name], _words(name)
    if _is_vector(cells):
        return read_column(table, name, "vector")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return "not numbers or text"
    if _is_earlier_result(name, table.cells):
        return "an earlier result"
    if _ID_NAME.search(words) or _has_leading_zeros(cells):
        return "an id"
    if _is_date(cells) or _DATE_NAME.search(words):
        return "a date or time"
    column = read_column(table, name, "number" if _is_numeric(cells) else "category")
    values = column.values.drop_nulls()
    if values.is_empty():
        return "empty"
    if values.min() == values.max() and (column.kind == "number" or len(values) == len(cells)):
        return "the same in every row"
    if column.kind == "number":
        return "an id" if _is_serial(values, words, name == table.cells.columns[0]) else column
    if values.n_unique() <= min(MAX_CATEGORIES, max(2, len(values) // 2)):
        return column
    if sample(values).str.count_matches(" ").to_numpy().mean() + 1 >= _PROSE_WORDS:
        return _FREE_TEXT
    return "an id" if values.is_unique().all() else "too many different values"


def _insist(table: Table, name: str) -> Column:
    cells = table.cells[name]
    if _is_vector(cells):
        return read_column(table, name, "vector")
    is_quantity = _is_date(cells) or (_is_numeric(cells) and not _has_leading_zeros(cells))
    return read_column(table, name, "number" if is_quantity else "category")


def _words(name: str) -> str:
    """The name in lower-case words: CustomerID and customer_id both give "customer id"."""
    return canonical(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def _natural_order(name: str) -> list[str]:
    return [
        part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", canonical(name))
    ]


def _is_earlier_result(name: str, cells: pl.DataFrame) -> bool:
    match = re.fullmatch(r"(?:cluster|confidence)(_\d+|)", name)
    return match is not None and {f"cluster{match[1]}", f"confidence{match[1]}"} <= {*cells.columns}


def _is_vector(cells: pl.Series) -> bool:
    return (
        isinstance(cells.dtype, pl.List | pl.Array)
        and cells.dtype.inner.is_numeric()
        and (
            cells.dtype.inner.is_float()
            or isinstance(cells.dtype, pl.Array)
            or _lengths(cells).n_unique() == 1
        )
    )


def _lengths(vectors: pl.Series) -> pl.Series:
    lengths = vectors.arr.len() if isinstance(vectors.dtype, pl.Array) else vectors.list.len()
    return lengths.filter(lengths > 0)


def _has_leading_zeros(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    text = sample(cells)
    return text.str.contains(r"^\s*0\d+\s*$").any() and not text.str.contains(r"\d[.,]\d").any()


def _is_date(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    text = sample(cells)
    dates = text.str.contains(_DATE)
    return dates.any() and bool((dates | is_missing(text)).to_numpy().mean() >= _NUMBER_SHARE)


def _is_numeric(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    text = sample(cells)
    odd = text.filter(~is_number(text))
    if odd.is_empty():
        return True
    odd, text = odd.filter(~is_missing(odd)), text.filter(~is_missing(text))
    if len(odd) >= _DELIBERATE_REPEATS * odd.n_unique() > 0 and text.n_unique() <= MAX_CATEGORIES:
        return False
    return len(odd) <= max(1, (1 - _NUMBER_SHARE) * len(text)) and 2 * len(odd) < len(text)


def _is_serial(values: pl.Series, words: str, is_first: bool) -> bool:
    """Whether distinct whole numbers look handed out rather than measured."""
    some = sample(values)
    if not (some == some.round()).all() or not some.is_unique().all():
        return False
    numbers = values.to_numpy()
    if (numbers % 1).any() or not values.is_unique().all():
        return False
    is_run = numbers.max() - numbers.min() + 1 == len(numbers)
    if _SERIAL_NAME.search(words) or numbers.min() >= 10 ** (_ID_DIGITS - 1):
        return True
    if len(numbers) < _SERIAL_ROWS:
        return bool(is_run and is_first and values.is_sorted())
    return bool(is_run or (is_first and values.is_sorted()))


def _as_days(cells: pl.Series) -> pl.Series:
    """Dates as days since 1970, and times and durations as parts of a day."""
    if cells.dtype == pl.String:
        text = cells.str.strip_chars().set(is_missing(cells), None)
        if not text.str.contains(r"^\d{4}-\d\d-\d\d").all():
            raise ValueError(
                f"Column {cells.name!r} has dates whose day and month could be confused. "
                "Write them as 2024-01-31, or leave the column out."
            )
        cells = text.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if cells.dtype in (pl.Time, pl.Duration):
        return cells.cast(pl.Duration("ms")).dt.total_milliseconds() / 86_400_000
    return cells.dt.epoch("s") / 86_400


def _as_vectors(table: Table, name: str) -> pl.Series:
    cells = table.cells[name]
    if not _is_vector(cells):
        raise ValueError(f"Column {name!r} must hold lists of numbers.")
    lengths = _lengths(cells).unique().sort()
    if len(lengths) != 1:
        raise ValueError(
            f"The lists in column {name!r} must have one length, "
            f"but have {lengths.head(5).to_list() or 'no items'}. Leave it out with --exclude."
        )
    if isinstance(cells.dtype, pl.List):
        cells = (
            cells.to_frame().select(pl.when(pl.first().list.len() > 0).then(pl.first())).to_series()
        )
    return cells.cast(pl.Array(pl.Float32, lengths[0]))
