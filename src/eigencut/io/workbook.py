"""Reading Excel workbooks."""

import datetime
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from eigencut.io.layout import lay_out
from eigencut.io.limits import check_archive
from eigencut.tables.dataset import NOT_DELIMITED, ReadOptions, Sheet, Table

# Number formats are taken from the first rows that have them.
_FORMAT_ROWS = 20
# Floats hold every whole number up to here.
_EXACT_INTEGERS = 2**53


def read_workbook(path: Path, options: ReadOptions) -> Table:
    check_archive(path)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheet_name = _choose_sheet(book, options.sheet)
            rows = _sheet(book, sheet_name).to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
    except CalamineError as error:
        raise ValueError(f"Cannot read the workbook {path}: {error}") from None
    columns = [[_plain(cell) for cell in column] for column in zip(*rows, strict=True)]
    grid = pl.DataFrame(
        pl.Series(
            str(position), [None if cell is None else _text(cell) for cell in column], pl.String
        )
        for position, column in enumerate(columns)
    )
    layout = lay_out(grid, options, options.usual_decimals.get(NOT_DELIMITED))
    table = layout.table
    assert table.file_rows is not None
    kept = (table.file_rows - 1).to_list()
    formats = _number_formats(path, sheet_name, kept[0] + 1)

    sheet, typed = Sheet(sheet_name), []
    for text, position in zip(table.cells, layout.positions, strict=True):
        values = [columns[position][row] for row in kept]
        if position in formats:
            sheet.number_formats[text.name] = formats[position]
        column = _typed(text, values, formats.get(position, ""))
        if column.dtype == pl.String:
            sheet.mixed_columns[text.name] = values
        typed.append(column)
    notes = (f"Read the sheet {sheet_name!r}.",) if len(book.sheet_names) > 1 else ()
    return replace(table, cells=pl.DataFrame(typed), sheet=sheet, notes=notes + table.notes)


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str:
    """The sheet asked for, or else the only visible one that is not just a few notes."""
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise ValueError(f"No sheet is called {wanted!r}. There are: {book.sheet_names}.")
        return wanted
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(names) == 1:
        return names[0]
    sheets = [_sheet(book, name) for name in names]
    tables = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height > 3]
    tables = tables or [sheet.name for sheet in sheets if sheet.height]
    if len(tables) != 1:
        raise ValueError(f"Choose a sheet with --sheet. There are: {book.sheet_names}.")
    return tables[0]


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < _EXACT_INTEGERS else cell
    if isinstance(cell, str | int | datetime.date | datetime.time | datetime.timedelta | None):
        return cell
    # An error cell, such as #DIV/0!.
    return cell.value


def _text(cell: Any) -> str:
    text = str(cell)
    # A fourth decimal keeps a true 1.234 from looking like a grouped thousand.
    return (
        text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )


def _typed(text: pl.Series, values: list[Any], number_format: str) -> pl.Series:
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {int} and re.fullmatch("00+", number_format):
        return text.str.zfill(len(number_format))
    if kinds == {int, float}:
        return pl.Series(text.name, values, pl.Float64)
    if kinds == {datetime.date, datetime.datetime}:
        return pl.Series(text.name, values, pl.Datetime, strict=False)
    return pl.Series(text.name, values) if len(kinds) == 1 else text


def _number_formats(path: Path, sheet_name: str, first_row: int) -> dict[int, str]:
    """The format of each column, which the fast reader does not give."""
    formats: dict[int, str] = {}
    # Its warnings are about features, such as data validation, that are not read here.
    # It fails in many ways on styles and dialects, which must not cost the rows already read.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"), suppress(Exception):
        sheet = openpyxl.load_workbook(file, read_only=True, keep_links=False)[sheet_name]
        sheet.reset_dimensions()
        for row in sheet.iter_rows(first_row, first_row + _FORMAT_ROWS):
            for position, cell in enumerate(row):
                if cell.value is not None and cell.number_format != "General":
                    formats.setdefault(position, cell.number_format)
    return formats
