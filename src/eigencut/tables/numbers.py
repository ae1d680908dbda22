"""Numbers as people write them: 1.234,5 and $1,200 and (12) and 40%."""

import math
import re
from typing import TypeVar

import polars as pl

from eigencut.compute.errors import InputError
from eigencut.tables.dataset import EXCLUDE, Table

# Enough cells to tell what a column holds, and few enough to cost nothing.
SAMPLE_ROWS = 1000
# The same, for what is asked of a whole table.
SAMPLE_COLUMNS = 200

_Text = TypeVar("_Text", pl.Series, pl.Expr)

_MISSING = (
    r"(?i)^(|n/?a|n\.a\.|<na>|[-+]?nan|null|none|missing|unknown|[-\u2013\u2014?.]"
    r"|#[a-z/0]+[!?]|#n/a)$"  # a spreadsheet's errors
)
_EXPONENT = r"([eE][-+]?[0-9]+)?"
_LEAD = r"[1-9][0-9]{0,2}"
_FORMS = {
    ".": rf"^[-+]?(({_LEAD}(,[0-9]{{2,3}})*,[0-9]{{3}}|[0-9]+)(\.[0-9]*)?|\.[0-9]+){_EXPONENT}$",
    ",": rf"^[-+]?(({_LEAD}(\.[0-9]{{3}})+|[0-9]+)(,[0-9]+)?|,[0-9]+){_EXPONENT}$",
}


def sample(cells: pl.Series, size: int = SAMPLE_ROWS) -> pl.Series:
    """Evenly spaced cells that are not empty."""
    present = cells.drop_nulls() if cells.has_nulls() else cells
    step = len(present) // size
    return present.gather_every(step) if step > 1 else present


def is_missing(text: _Text) -> _Text:
    return text.str.strip_chars().str.contains(_MISSING).fill_null(True)


def is_number(text: pl.Series) -> pl.Series:
    plain = text.cast(pl.Float64, strict=False).is_not_null()
    if plain.sum() == text.count():
        return plain
    bare = _undecorated(text)
    return plain | bare.str.contains("|".join(_FORMS.values())).fill_null(False)


def has_leading_zeros(cells: pl.Series) -> bool:
    """Whether the cells are codes such as 007, rather than quantities."""
    if cells.dtype != pl.String:
        return False
    lines = "\n".join(["", *sample(cells).to_list(), ""])
    return not re.search(r"[.,](?<=\d.)\d", lines) and bool(re.search(r"\n *0\d+ *\n", lines))


def shared_decimal_mark(cells: pl.DataFrame) -> str | None:
    """The decimal mark of a table of text, if its numbers show one and agree on it."""
    columns = cells.get_columns()[:: cells.width // SAMPLE_COLUMNS + 1]
    pooled = pl.concat([sample(column) for column in columns])
    return _decimal_mark(sample(pooled.filter(pooled.str.contains("[0-9][.,][0-9]"))))


def read_numbers(table: Table, name: str) -> pl.Series:
    """A column as floats, with null for missing cells. Any other cell is an error."""
    cells = table.cells[name]
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        numbers = cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)
    else:
        numbers = _parse(table, cells.cast(pl.String))
    if math.isfinite(numbers.sum()):
        return numbers
    infinite = numbers.is_infinite().arg_true()
    if len(infinite):
        raise _not_a_number(table, name, infinite[0])
    return numbers.fill_nan(None)


def _parse(table: Table, text: pl.Series) -> pl.Series:
    numbers = parse_plain(text, table.decimal)
    if numbers.null_count() == text.null_count():
        return numbers
    mark = _decimal_mark(sample(text)) or table.decimal
    if mark != table.decimal:
        numbers = parse_plain(text, mark)
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    rows = rows.filter(~is_missing(text.gather(rows)))
    if rows.is_empty():
        return numbers
    return numbers.scatter(rows, _parse_decorated(table, text, rows, mark))


def parse_plain(text: pl.Series, mark: str | None) -> pl.Series:
    """The cells that are only digits and `mark`, quickly, with null for the others."""
    if mark is None:
        return text.cast(pl.Int64, strict=False).cast(pl.Float64)
    pointed = text if mark == "." else text.str.replace_many([".", ","], ["x", "."])
    return pointed.cast(pl.Float64, strict=False)


def _parse_decorated(table: Table, text: pl.Series, rows: pl.Series, mark: str | None) -> pl.Series:
    odd = text.gather(rows)
    bare = _undecorated(odd)
    readings = {form: _reading(bare, form) for form in _FORMS}
    mark = mark or _decimal_mark(odd)
    if mark is None:
        unclear = rows.filter(readings["."] != readings[","])
        if len(unclear):
            raise ValueError(
                f"{table.place(unclear[0], text.name)} holds {text[unclear[0]]!r}, whose mark "
                "could be for decimals or thousands. Give --decimal point or --decimal comma."
            )
    numbers = readings[mark or "."].fill_null(readings["." if mark == "," else ","])
    if numbers.has_nulls():
        raise _not_a_number(table, text.name, rows.filter(numbers.is_null())[0])
    return (numbers / 100).zip_with(odd.str.contains("%", literal=True), numbers)


def _reading(bare: pl.Series, mark: str) -> pl.Series:
    """The value of each cell if `mark` is the decimal mark, or null if it cannot be."""
    thousands = "," if mark == "." else "."
    digits = bare.str.replace_many([thousands, mark], ["", "."])
    return digits.cast(pl.Float64, strict=False).set(~bare.str.contains(_FORMS[mark]), None)


def _decimal_mark(text: pl.Series) -> str | None:
    if not text.str.contains("[.,]").any():
        return None
    bare = _undecorated(text)
    point, comma = (bare.str.contains(form) for form in _FORMS.values())
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    if shows_point == shows_comma:
        return None
    return "." if shows_point else ","


def _undecorated(text: pl.Series) -> pl.Series:
    """Only a sign, digits and marks: no currency, percent sign or spaces between thousands."""
    return (
        text.str.normalize("NFKC")
        .str.replace_all(r"[\p{Sc}%]", "")
        .str.strip_chars()
        .str.replace_all(r"[ '\u2019]([0-9]{3})\b", "$1")
        .str.replace_all(r"[\u2212\u2013]", "-")
        .str.replace(r"^(?:\((.+)\)|(.+)-)$", "-$1$2")
    )


def _not_a_number(table: Table, name: str, row: int) -> ValueError:
    return InputError(
        f"{table.place(row, name)} holds {str(table.cells[name][row])[:40]!r}, which is not a "
        "finite number. Correct or empty the cell, or leave the column out with ",
        EXCLUDE,
        ".",
    )
