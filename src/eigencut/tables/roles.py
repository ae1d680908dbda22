"""Which columns of a table to cluster on, and why the others are left out."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from eigencut.tables.columns import (
    MAX_CATEGORIES,
    Column,
    Kind,
    is_date,
    is_numeric,
    is_unusable,
    is_vector,
    read_column,
)
from eigencut.tables.dataset import ColumnOptions, Table
from eigencut.tables.names import canonical, find_columns
from eigencut.tables.numbers import SAMPLE_ROWS, has_leading_zeros, sample
from eigencut.tables.plain_numbers import with_plain_numbers

# Fewer whole numbers than this can be distinct and in order by chance.
_SERIAL_ROWS = 10
# Telephone, account and card numbers have at least this many digits.
_ID_DIGITS = 9
# Names have two or three words, and sentences more.
_PROSE_WORDS = 4

# Enough to show why nothing is left, in one line.
_REASONS_SHOWN = 8

AN_ID = "an id"
_A_DATE = "a date or time"
_CONSTANT = "the same in every row"
_EARLIER_RESULT = "an earlier result"
_FREE_TEXT = "free text: use it with --text"

_ID_NAME = re.compile(
    r"(^| )(id|uuid|guid|zip|zipcode|zip code|postcode|postal code|phone|telephone|sku|isbn|ssn)$"
    r"|^id |^(index|idx|row|row number|unnamed 0|index level \d+|"
    r"(user|customer|client|item|product|order|patient|sample)id)$"
)
_SERIAL_NAME = re.compile(r"(^| )(no|nr|num|number|key|code)$")
_DATE_NAME = re.compile(r"(^| )(date|datetime|timestamp)$|^date ")
_EVENT_NAME = re.compile(r"\b(joined|created|updated|born|dob|since|signup|day|at|on)$")
# A spreadsheet date that has lost its format: its count of days, from 1927 to 2064.
_SPREADSHEET_DAYS = (10_000, 60_000)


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
    if chosen or text:
        found: dict[str, Column | str] = dict.fromkeys(names, "not chosen")
        found |= _read_chosen(table, _without(chosen, text + excluded))
    else:
        found = dict.fromkeys(names, "the embedding is used instead")
        found |= _judge_all(table, _without(names, excluded))
        if not any(isinstance(column, Column) for column in found.values()):
            text = [name for name, why in found.items() if why == _FREE_TEXT]
    found |= {name: read_column(table, name, "text") for name in _without(text, excluded)}
    found |= dict.fromkeys(excluded, "excluded")

    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    used = [column for column in found.values() if isinstance(column, Column)]
    if not used:
        reasons = "; ".join([f"{name}: {why}" for name, why in left_out.items()][:_REASONS_SHOWN])
        raise ValueError(
            f"No column can be clustered on ({reasons}). Name some with --columns or --text."
        )
    # In order of name, so that the order of a file's columns cannot change the result.
    used.sort(key=lambda column: _natural_order(column.name))
    return Selection(used, left_out)


def unnamed_features(table: Table, width: int) -> list[str]:
    """The columns, in the file's order, for a model that was fitted on an array."""
    names = table.cells.columns
    table = with_plain_numbers(table, names)
    vectors = [name for name in names if is_vector(table.cells[name])]
    if len(vectors) == 1:
        return vectors
    if len(names) == width:
        return names
    numbers = [name for name in names if is_numeric(table.cells[name])]
    return [name for name in numbers if _judge(table, name) not in (AN_ID, _EARLIER_RESULT)]


def _without(names: list[str], others: list[str]) -> list[str]:
    unwanted = set(others)
    return [name for name in names if name not in unwanted]


def _judge_all(table: Table, names: list[str]) -> dict[str, Column | str]:
    table = with_plain_numbers(table, names)
    if vectors := [name for name in names if is_vector(table.cells[name])]:
        return {name: read_column(table, name, "vector") for name in vectors}
    return {name: _judge(table, name) for name in names}


def _judge(table: Table, name: str) -> Column | str:
    """The column if it is a feature, or else the reason why not."""
    cells, words = table.cells[name], _words(name)
    if is_unusable(cells):
        return "not numbers or text"
    if _is_earlier_result(name, table.cells):
        return _EARLIER_RESULT
    if _ID_NAME.search(words) or has_leading_zeros(cells):
        return AN_ID
    if is_date(cells) or _DATE_NAME.search(words):
        return _A_DATE
    column = read_column(table, name, "number" if is_numeric(cells) else "category")
    if not column.values.count():
        return "empty"
    if column.kind == "number":
        return _why_not_a_quantity(table, column.values, words) or column
    return _why_not_a_category(column.values) or column


def _why_not_a_quantity(table: Table, values: pl.Series, words: str) -> str | None:
    if values.min() == values.max():
        return _CONSTANT
    if _EVENT_NAME.search(words) and values.is_between(*_SPREADSHEET_DAYS).all():
        return _A_DATE
    return AN_ID if _is_serial(table, values, words) else None


def _why_not_a_category(values: pl.Series) -> str | None:
    n_levels = values.n_unique() - values.has_nulls()
    # One value among empty cells is a tick in a box.
    if n_levels == 1 and not values.has_nulls():
        return _CONSTANT
    if n_levels <= min(MAX_CATEGORIES, max(2, values.count() // 2)):
        return None
    if sample(values).str.count_matches(" ").to_numpy().mean() + 1 >= _PROSE_WORDS:
        return _FREE_TEXT
    return AN_ID if n_levels == values.count() else "too many different values"


def _read_chosen(table: Table, names: list[str]) -> dict[str, Column]:
    table = with_plain_numbers(table, names)
    return {name: read_column(table, name, _kind(table.cells[name])) for name in names}


def _kind(cells: pl.Series) -> Kind:
    if is_vector(cells):
        return "vector"
    is_quantity = is_date(cells) or (is_numeric(cells) and not has_leading_zeros(cells))
    return "number" if is_quantity else "category"


def _words(name: str) -> str:
    """The name in lower-case words: CustomerID and customer_id both give "customer id"."""
    return canonical(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def _natural_order(name: str) -> list[str | int]:
    """A key that sorts x2 before x10."""
    parts = re.split(r"(\d+)", canonical(name))
    return [int(part) if part.isdecimal() else part for part in parts]


def _is_earlier_result(name: str, cells: pl.DataFrame) -> bool:
    match = re.fullmatch(r"(?:cluster|confidence)(_\d+|)", name)
    return match is not None and {f"cluster{match[1]}", f"confidence{match[1]}"} <= {*cells.columns}


def _is_serial(table: Table, values: pl.Series, words: str) -> bool:
    """Whether the numbers are whole and distinct, and look handed out rather than measured."""
    # The first rows rule out nearly every column.
    if not _are_distinct_wholes(values.head(SAMPLE_ROWS)) or not _are_distinct_wholes(values):
        return False
    numbers = values.drop_nulls().to_numpy()
    fewest_digits, most_digits = (len(f"{end:.0f}") for end in (numbers.min(), numbers.max()))
    if _SERIAL_NAME.search(words) or fewest_digits == most_digits >= _ID_DIGITS:
        return True
    n_unseen = table.n_rows - len(values)
    is_run = bool(np.ptp(numbers) < len(numbers) + n_unseen)
    orders_the_file = (
        values.name == table.cells.to_series().name and values.drop_nulls().is_sorted()
    )
    if len(numbers) < _SERIAL_ROWS:
        return is_run and orders_the_file
    return is_run or orders_the_file


def _are_distinct_wholes(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    return bool((numbers == numbers.round()).all() and np.diff(np.sort(numbers)).all())
