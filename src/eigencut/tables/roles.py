"""Which columns of a table to cluster on, and why the others are left out."""

import re
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from eigencut.compute.errors import InputError
from eigencut.tables.columns import (
    MAX_CATEGORIES,
    Column,
    Kind,
    is_date,
    is_numeric,
    is_unusable,
    is_vector,
    read_column,
    signal_among,
)
from eigencut.tables.dataset import COLUMNS, DESCRIBE, TEXT, ColumnOptions, Table
from eigencut.tables.names import canonical, find_column, find_columns, words
from eigencut.tables.numbers import SAMPLE_ROWS, has_leading_zeros, sample
from eigencut.tables.plain_numbers import with_plain_numbers

# Fewer whole numbers than this can be distinct and in order by chance.
_SERIAL_ROWS = 10
# Serial numbers that put a file in order have gaps, but fill at least this share of their range.
_SERIAL_DENSITY = 0.5
# Telephone, account and card numbers have at least this many digits.
_ID_DIGITS = 9
# Names have two or three words, and sentences more.
_PROSE_WORDS = 4

# Enough to show why nothing is left, in one line.
_REASONS_SHOWN = 8

_AN_ID = "an id"
_A_DATE = "a date or time"
_CONSTANT = "the same in every row"
_EARLIER_RESULT = "an earlier result"
_FREE_TEXT = "free text: use it with --text"
_WORDS = (_FREE_TEXT, _AN_ID)

_ID_NAME = re.compile(
    r"(^| )(id|uuid|guid|zip|zipcode|zip code|postcode|postal code|phone|telephone|sku|isbn|ssn)$"
    r"|^id |^(index|idx|row|row number|unnamed 0|index level \d+|"
    r"(user|customer|client|item|product|order|patient|sample)id)$"
)
_SERIAL_NAME = re.compile(r"(^| )(no|nr|num|number|key|code)$")
_DATE_NAME = re.compile(r"(^|(?<!\bto) )(date|datetime|timestamp)$|^date ")
_EVENT_NAME = re.compile(r"\b(joined|created|updated|born|dob|since|signup|day|at|on)$")
# A spreadsheet date that has lost its format: its count of days, from 1927 to 2064.
_SPREADSHEET_DAYS = (10_000, 60_000)
# Those, dates such as 20240131, and seconds or less since 1970.
_DATE_RANGES = (_SPREADSHEET_DAYS, (19_000_101, 21_001_231), (1e8, np.inf))


class NoUsableColumn(InputError):
    """Every column was left out."""


@dataclass(frozen=True)
class Selection:
    used: list[Column]
    # The reason, by column name.
    left_out: dict[str, str]
    # Profiled, but not clustered on.
    described: list[Column]
    weights: dict[str, float]


def select_columns(table: Table, options: ColumnOptions) -> Selection:
    names = table.cells.columns
    chosen, excluded, text = (
        find_columns(wanted, names) for wanted in (options.columns, options.exclude, options.text)
    )
    weights = _weights(options.weights, names)
    described = find_columns(options.describe, names)
    if clash := [name for name in described if name in (*chosen, *text, *weights, *excluded)]:
        raise InputError(
            f"Column {clash[0]!r} is given to ", DESCRIBE, " and to another option. Choose one."
        )
    described += _without([name for name, weight in weights.items() if not weight], excluded)
    weights = {name: weight for name, weight in weights.items() if weight}
    known = [] if options.known is None else [find_column(options.known, names)]
    if {*known} & {*chosen, *text, *weights}:
        raise ValueError(
            f"Column {known[0]!r} holds the known labels, so it cannot be clustered on."
        )
    excluded = excluded + known + described
    if chosen or text:
        found: dict[str, Column | str] = dict.fromkeys(names, "not chosen")
        found |= _read_chosen(table, _without(chosen, text + excluded))
    else:
        found = dict.fromkeys(names, "the embedding is used instead")
        found |= _judge_all(table, _without(names, excluded))
        if not any(isinstance(column, Column) for column in found.values()):
            text = [name for name, why in found.items() if why == _FREE_TEXT]
    # A weight, like a choice, brings back a column that would be left out.
    revived = [name for name in weights if isinstance(found[name], str)]
    found |= _read_as_they_are(table, _without(revived, text + excluded))
    found |= {name: read_column(table, name, "text") for name in _without(text, excluded)}
    found |= dict.fromkeys(excluded, "excluded") | dict.fromkeys(known, "the known labels")
    found |= dict.fromkeys(described, "described only")

    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    used = [column for column in found.values() if isinstance(column, Column)]
    if not used:
        reasons = "; ".join([f"{name}: {why}" for name, why in left_out.items()][:_REASONS_SHOWN])
        raise NoUsableColumn(
            f"No column can be clustered on ({reasons}). Name some with ",
            COLUMNS,
            " or ",
            TEXT,
            ".",
        )
    # In order of name, so that the order of a file's columns cannot change the result.
    used.sort(key=lambda column: _natural_order(column.name))
    left_out = {name: left_out[name] for name in _without([*left_out], described)}
    used = _with_flags(table, used) if options.scale is not False else used
    shown = _with_flags(table, list(_read_as_they_are(table, described).values()))
    return Selection(used, left_out, shown, {n: weights[n] for n in _without([*weights], excluded)})


def _weights(given: dict[str, float], names: list[str]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for wanted, weight in given.items():
        if not isinstance(weight, Real) or not 0 <= weight < np.inf:
            raise ValueError(
                f"The weight of {wanted!r} must be a finite number of at least 0, not {weight!r}."
            )
        weights |= dict.fromkeys(find_columns([wanted], names), float(weight))
    return weights


def _with_flags(table: Table, columns: list[Column]) -> list[Column]:
    """Columns of two digits, such as 0 and 1, as the categories that yes and no would be."""
    numbers = [column for column in columns if column.kind == "number"]
    signal = signal_among(numbers)  # the faintest pixels can have two values too
    flags = {
        column.name
        for column in numbers
        if column.name not in signal and _is_two_digits(column.values)
    }
    return [
        read_column(table, column.name, "category") if column.name in flags else column
        for column in columns
    ]


def _is_two_digits(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    if not np.isin(numbers[:SAMPLE_ROWS][~np.isnan(numbers[:SAMPLE_ROWS])], range(10)).all():
        return False
    distinct = values.drop_nulls().unique()
    return len(distinct) <= 2 and bool(np.isin(distinct, range(10)).all())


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
    return [name for name in numbers if _judge(table, name) not in (_AN_ID, _EARLIER_RESULT)]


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
    cells, title = table.cells[name], words(name)
    if is_unusable(cells):
        return "not numbers or text"
    if _is_earlier_result(name, table.cells):
        return _EARLIER_RESULT
    if _ID_NAME.search(title) or has_leading_zeros(cells):
        return _AN_ID
    if is_date(cells):
        return _A_DATE
    column = read_column(table, name, "number" if is_numeric(cells) else "category")
    if not column.values.count():
        return "empty"
    if column.kind == "number":
        return _why_not_a_quantity(table, column.values, title) or column
    if _DATE_NAME.search(title) and column.values.drop_nulls().n_unique() > 2:
        return _A_DATE
    return _why_not_a_category(column.values) or column


def _why_not_a_quantity(table: Table, values: pl.Series, title: str) -> str | None:
    if values.min() == values.max():
        # A 1 among empty cells is a tick in a box.
        return None if values.has_nulls() and values.max() == 1 else _CONSTANT
    if _EVENT_NAME.search(title) and values.is_between(*_SPREADSHEET_DAYS).all():
        return _A_DATE
    if _DATE_NAME.search(title) and any(values.is_between(*ends).all() for ends in _DATE_RANGES):
        return _A_DATE
    return _AN_ID if _is_serial(table, values, title) else None


def _why_not_a_category(values: pl.Series) -> str | None:
    n_levels = values.n_unique() - values.has_nulls()
    # One value among empty cells is a tick in a box.
    if n_levels == 1 and not values.has_nulls():
        return _CONSTANT
    if n_levels <= min(MAX_CATEGORIES, max(2, values.count() // 2)):
        return None
    if _is_prose(values):
        return _FREE_TEXT
    return _AN_ID if n_levels == values.count() else "too many different values"


def _is_prose(values: pl.Series) -> bool:
    spaces = sample(values).cast(pl.String).str.count_matches(" ").to_numpy()
    return bool(spaces.mean() + 1 >= _PROSE_WORDS)


def _read_as_they_are(table: Table, names: list[str]) -> dict[str, Column]:
    """As chosen columns, except that values which seldom repeat are text."""
    columns = _read_chosen(table, names)
    for name, column in columns.items():
        if not column.values.count():
            raise ValueError(f"Column {name!r} is empty.")
        if column.kind == "category" and _why_not_a_category(column.values) in _WORDS:
            columns[name] = read_column(table, name, "text")
    return columns


def _read_chosen(table: Table, names: list[str]) -> dict[str, Column]:
    table = with_plain_numbers(table, names)
    return {name: read_column(table, name, _kind(table.cells[name])) for name in names}


def _kind(cells: pl.Series) -> Kind:
    if is_vector(cells):
        return "vector"
    is_quantity = is_date(cells) or (is_numeric(cells) and not has_leading_zeros(cells))
    return "number" if is_quantity else "category"


def _natural_order(name: str) -> list[str | int]:
    """A key that sorts x2 before x10."""
    parts = re.split(r"(\d+)", canonical(name))
    return [int(part) if part.isdecimal() else part for part in parts]


def _is_earlier_result(name: str, cells: pl.DataFrame) -> bool:
    match = re.fullmatch(r"(?:cluster|confidence)(_\d+|)", name)
    return match is not None and {f"cluster{match[1]}", f"confidence{match[1]}"} <= {*cells.columns}


def _is_serial(table: Table, values: pl.Series, title: str) -> bool:
    """Whether the numbers are whole and distinct, and look handed out rather than measured."""
    # The first rows rule out nearly every column.
    if not _are_distinct_wholes(values.head(SAMPLE_ROWS)) or not _are_distinct_wholes(values):
        return False
    numbers = values.drop_nulls().to_numpy()
    fewest_digits, most_digits = (len(f"{end:.0f}") for end in (numbers.min(), numbers.max()))
    if _SERIAL_NAME.search(title) or fewest_digits == most_digits >= _ID_DIGITS:
        return True
    n_unseen = table.n_rows - len(values)
    is_run = bool(np.ptp(numbers) < len(numbers) + n_unseen)
    orders_the_file = (
        values.name == table.cells.to_series().name and values.drop_nulls().is_sorted()
    )
    if len(numbers) < _SERIAL_ROWS:
        return is_run and orders_the_file
    is_dense = bool(_SERIAL_DENSITY * np.ptp(numbers) < len(numbers) + n_unseen)
    return is_run or (is_dense and orders_the_file)


def _are_distinct_wholes(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    return bool((numbers == numbers.round()).all() and np.diff(np.sort(numbers)).all())
