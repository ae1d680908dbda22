"""Writing Excel workbooks."""

import datetime
import io
import math
import re
import tempfile
from decimal import Decimal
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from eigencut.tables.dataset import Sheet

# Excel's own limits, less the header and the two new columns.
_MAX_ROWS = 1_048_576 - 1
_MAX_COLUMNS = 16_384 - 2
# Lengths are in UTF-16 units, of which an emoji takes two.
_MAX_CELL_CHARACTERS = 32_767
_MAX_NAME_CHARACTERS = 31
_TWO_UNITS = r"[\x{10000}-\x{10FFFF}]"
_NOT_IN_A_NAME = re.compile(r"[][:*?/\\]")
# Excel keeps 15 digits, and has no dates before 1900.
_MAX_DIGITS = 15
_MAX_INTEGER = 10**_MAX_DIGITS
_FIRST_DAY = datetime.datetime(1900, 1, 1)
_DAY = datetime.timedelta(days=1)
# Wide enough for a date and time, which Excel would otherwise show as ####.
_COLUMN_WIDTH = 18
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class _AllDigits(float):
    """XlsxWriter prints 16 digits of a float, which can need 17."""

    def __format__(self, _spec: str) -> str:
        return repr(self).upper().removesuffix(".0")


def check_fits_sheet(cells: pl.DataFrame, headings: list[str] | None, n_levels: int) -> None:
    advice = "Write .csv or .parquet instead."
    if cells.height > _MAX_ROWS or cells.width + n_levels > _MAX_COLUMNS:
        raise ValueError(
            f"A worksheet cannot hold {cells.height:,} rows of {cells.width:,} columns. {advice}"
        )
    texts = {f"Column {column.name!r}": column for column in cells if column.dtype == pl.String}
    for place, text in {"The header": pl.Series(headings or cells.columns), **texts}.items():
        if (text.str.len_chars() + text.str.count_matches(_TWO_UNITS) > _MAX_CELL_CHARACTERS).any():
            raise ValueError(
                f"{place} has a cell longer than the {_MAX_CELL_CHARACTERS:,} characters that a "
                f"worksheet can hold, where an emoji counts as two. {advice}"
            )


def write_workbook(
    file: IO[bytes], cells: pl.DataFrame, headings: list[str], origin: Sheet | None
) -> None:
    # Packed in memory, as XlsxWriter leaves its archive open when a write fails.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(packed, options)
        _fill(book, cells, headings, origin or Sheet())
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from None
    file.write(packed.getbuffer())


def _allowed_name(name: str) -> str:
    """Other programs save sheets under names that Excel refuses."""
    units = _NOT_IN_A_NAME.sub("_", name).encode("utf-16-le")[: 2 * _MAX_NAME_CHARACTERS]
    return units.decode("utf-16-le", "ignore").strip("'")


def _fill(book: Any, cells: pl.DataFrame, headings: list[str], origin: Sheet) -> None:
    columns = [origin.mixed_columns.get(column.name) or column.to_list() for column in cells]
    sheet = book.add_worksheet(_allowed_name(origin.name))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, cells.height, cells.width - 1)
    sheet.set_column(0, cells.width - 1, _COLUMN_WIDTH)
    bold = book.add_format({"bold": True})
    for position, heading in enumerate(headings):
        _write_cell(sheet, (0, position), heading or None, bold)

    patterns = {*origin.number_formats.values(), *_TIME_FORMATS.values()}
    styles = {pattern: book.add_format({"num_format": pattern}) for pattern in patterns}
    own_patterns = [origin.number_formats.get(name) for name in cells.columns]
    for row, values in enumerate(zip(*columns, strict=True), 1):
        for position, value in enumerate(values):
            pattern = own_patterns[position] or _TIME_FORMATS.get(type(value), "")
            _write_cell(sheet, (row, position), value, styles.get(pattern))


def _write_cell(sheet: Any, place: tuple[int, int], value: Any, style: Any) -> None:
    if value is None:
        return
    if _is_native(value):
        if isinstance(value, datetime.datetime) and value - _FIRST_DAY < _DAY:
            value = 1 + (value - _FIRST_DAY) / _DAY  # XlsxWriter would take it for a time of day
        sheet.write(*place, _AllDigits(value) if isinstance(value, float) else value, style)
    elif (text := f"{value:f}" if isinstance(value, Decimal) else str(value)).startswith(
        "<r>"
    ) and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, and would not escape it.
        sheet.write_rich_string(*place, text[0], text[1], text[2:])
    else:
        # Never `write`, which turns text into formulas and links.
        sheet.write_string(*place, text, style)


def _is_native(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds the value without loss."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return -_MAX_INTEGER < value < _MAX_INTEGER
    if isinstance(value, Decimal):
        return abs(value) < _MAX_INTEGER and value == Decimal(f"{value:.{_MAX_DIGITS}g}")
    if isinstance(value, datetime.date):
        return value.year >= _FIRST_DAY.year and getattr(value, "tzinfo", None) is None
    return isinstance(value, datetime.time | datetime.timedelta)
