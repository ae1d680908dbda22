"""Writing Excel workbooks."""

import datetime
import math
from decimal import Decimal
from typing import IO, Any

import polars as pl
import xlsxwriter

from eigencut.tables.dataset import Sheet

# Excel's own limits, less the header and the two new columns.
_MAX_ROWS = 1_048_576 - 1
_MAX_COLUMNS = 16_384 - 2
_MAX_CELL_CHARACTERS = 32_767
# Excel keeps 15 digits, and has no dates before 1900.
_MAX_INTEGER = 10**15
_FIRST_YEAR = 1900
# Wide enough for a date and time, which Excel would otherwise show as ####.
_COLUMN_WIDTH = 18
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def check_fits_sheet(cells: pl.DataFrame) -> None:
    advice = "Write .csv or .parquet instead."
    if cells.height > _MAX_ROWS or cells.width > _MAX_COLUMNS:
        raise ValueError(
            f"A worksheet cannot hold {cells.height:,} rows of {cells.width:,} columns. {advice}"
        )
    for longest in cells.select(pl.col(pl.String).str.len_chars().max()):
        if (longest.item() or 0) > _MAX_CELL_CHARACTERS:
            raise ValueError(
                f"Column {longest.name!r} has a cell longer than the "
                f"{_MAX_CELL_CHARACTERS:,} characters that a worksheet can hold. {advice}"
            )


def write_workbook(
    file: IO[bytes], cells: pl.DataFrame, headings: list[str], origin: Sheet | None
) -> None:
    origin = origin or Sheet()
    columns = [origin.mixed_columns.get(column.name) or column.to_list() for column in cells]
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet(origin.name)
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
        sheet.write(*place, value, style)
    elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, and would not escape it.
        sheet.write_rich_string(*place, text[0], text[1], text[2:])
    else:
        # Never `write`, which turns text into formulas and links.
        sheet.write_string(*place, text, style)


def _is_native(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds the value without loss."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return -_MAX_INTEGER < value < _MAX_INTEGER
    if isinstance(value, datetime.date):
        return value.year >= _FIRST_YEAR and getattr(value, "tzinfo", None) is None
    return isinstance(value, datetime.time | datetime.timedelta)
