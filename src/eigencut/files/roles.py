"""Which columns of a table to cluster on, and why the others are left out."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from eigencut.files.columns import (
    MAX_CATEGORIES,
    Column,
    has_leading_zeros,
    is_date,
    is_numeric,
    is_vector,
    read_column,
)
from eigencut.files.dataset import ColumnOptions, Table
from eigencut.files.names import canonical, find_columns
from eigencut.files.numbers import read_numbers, sample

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
    found: dict[str, Column | str] = dict.fromkeys(names, "not chosen")
    if not chosen and not text:
        offered = [name for name in names if name not in excluded]
        vectors = [name for name in offered if is_vector(table.cells[name])]
        found |= dict.fromkeys(offered, "the embedding is used instead")
        offered = vectors or offered
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            found.update(zip(offered, pool.map(partial(_judge, table), offered), strict=True))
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


def bare_columns(table: Table, width: int) -> list[str]:
    """The columns, in the file's order, for a model that was fitted on an array."""
    names = table.cells.columns
    vectors = [name for name in names if is_vector(table.cells[name])]
    if len(vectors) == 1:
        return vectors
    if len(names) != width:
        names = [name for name in names if _judge(table, name) != "an id"]
        names = [name for name in names if is_numeric(table.cells[name])]
    return names


def read_bare_numbers(names: list[str], table: Table) -> np.ndarray:
    if len(names) == 1 and is_vector(table.cells[names[0]]):
        return read_column(table, names[0], "vector").values.to_numpy()
    return pl.DataFrame([read_numbers(table, name) for name in names]).to_numpy()


def _judge(table: Table, name: str) -> Column | str:
    """The column if it is a feature, or else the reason why not."""
    cells, words = table.cells[name], _words(name)
    if is_vector(cells):
        return read_column(table, name, "vector")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return "not numbers or text"
    if _is_earlier_result(name, table.cells):
        return "an earlier result"
    if _ID_NAME.search(words) or has_leading_zeros(cells):
        return "an id"
    if is_date(cells) or _DATE_NAME.search(words):
        return "a date or time"
    column = read_column(table, name, "number" if is_numeric(cells) else "category")
    values = column.values.drop_nulls()
    if values.is_empty():
        return "empty"
    if values.min() == values.max() and (column.kind == "number" or len(values) == len(cells)):
        return "the same in every row"
    if column.kind == "number":
        if _EVENT_NAME.search(words) and values.is_between(*_SPREADSHEET_DAYS).all():
            return "a date or time"
        is_first, n_unseen = name == table.cells.to_series().name, table.n_rows - len(cells)
        return "an id" if _is_serial(values, words, is_first, n_unseen) else column
    if values.n_unique() <= min(MAX_CATEGORIES, max(2, len(values) // 2)):
        return column
    if sample(values).str.count_matches(" ").to_numpy().mean() + 1 >= _PROSE_WORDS:
        return _FREE_TEXT
    return "an id" if values.is_unique().all() else "too many different values"


def _insist(table: Table, name: str) -> Column:
    cells = table.cells[name]
    if is_vector(cells):
        return read_column(table, name, "vector")
    is_quantity = is_date(cells) or (is_numeric(cells) and not has_leading_zeros(cells))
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


def _is_serial(values: pl.Series, words: str, is_first: bool, n_unseen: int) -> bool:
    """Whether distinct whole numbers look handed out rather than measured."""
    some = sample(values)
    if not (some == some.round()).all() or not some.is_unique().all():
        return False
    numbers = values.to_numpy()
    if (numbers % 1).any() or not values.is_unique().all():
        return False
    is_run = numbers.max() - numbers.min() + 1 <= len(numbers) + n_unseen
    fewest_digits, most_digits = (len(f"{end:.0f}") for end in (numbers.min(), numbers.max()))
    if _SERIAL_NAME.search(words) or fewest_digits == most_digits >= _ID_DIGITS:
        return True
    if len(numbers) < _SERIAL_ROWS:
        return bool(is_run and is_first and values.is_sorted())
    return bool(is_run or (is_first and values.is_sorted()))
