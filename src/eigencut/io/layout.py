"""The table within a grid of text: no titles, blank rows, units or totals."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eigencut.io.edges import find_edge_header
from eigencut.io.header import Start, Top, find_header
from eigencut.io.limits import LONG_CELL, MAX_CELL_BYTES
from eigencut.tables.dataset import ReadOptions, Table
from eigencut.tables.names import column_names, counted
from eigencut.tables.numbers import is_missing, is_number, read_numbers, sample, shared_decimal_mark

_NO_UNIT = ("", "-")
_TOTALS = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|totale|totaal|suma|somme)\W*$"
# Totals are often rounded for display.
_TOTAL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Layout:
    """A table, and the position in the grid of each of its columns."""

    table: Table
    positions: list[int]


def lay_out(grid: pl.DataFrame, options: ReadOptions, usual_decimal: str | None) -> Layout:
    check_cells(grid)
    file_rows = pl.int_range(1, grid.height + 1, eager=True)
    blank = _blank_rows(grid)
    blank_rows = file_rows.filter(blank)
    if blank.any():
        grid, file_rows = grid.filter(~blank), file_rows.filter(~blank)
    if grid.is_empty():
        raise ValueError("The file has no rows.")

    find_start = find_edge_header if options.graph else find_header
    start = find_start(grid) if options.header_row is None else _given(file_rows, options)
    first = start.row + start.is_header
    if first == grid.height:
        raise ValueError("The file has column names but no rows.")
    notes = [f"Skipped {counted(start.row, 'row')} above the table."] if start.row else []
    if not start.is_header:
        notes.append("No header row was found, so the columns are numbered.")
    typed = [cell or "" for cell in grid.row(start.row)] if start.is_header else [""] * grid.width
    cells = grid[first:]
    in_use = [
        position
        for position, column in enumerate(cells.iter_columns())
        if typed[position].strip() or column.count()
    ]
    # An empty column inside the table stays, so that those after it keep their numbers.
    positions = list(range(in_use[0], in_use[-1] + 1))
    headings = [typed[position] for position in positions]
    cells = cells[:, positions]
    cells.columns = column_names(headings)
    # Records start under the header or the title, or else at the top.
    above = file_rows[start.row] if first else 0
    table = Table(
        cells,
        headings if start.is_header else None,
        file_rows[first:],
        options.decimal or shared_decimal_mark(cells) or usual_decimal,
        notes=tuple(notes),
        skipped_records=tuple(blank_rows.filter(blank_rows > above)),
    )
    if start.is_header and not options.graph and _has_units_row(cells):
        table = _without(table, 0, "units")
    if _has_totals_row(table):
        table = _without(table, -1, "totals")
    return Layout(table, positions)


def check_cells(cells: pl.DataFrame) -> None:
    for column in cells:
        could_be_long = column.dtype == pl.String and column.estimated_size() > MAX_CELL_BYTES
        if could_be_long and (column.str.len_bytes() > MAX_CELL_BYTES).any():
            raise ValueError(LONG_CELL)


def _given(file_rows: pl.Series, options: ReadOptions) -> Start:
    if options.header_row == 0:
        return Start(0, False)
    row = file_rows.index_of(options.header_row)
    if row is None:
        raise ValueError(f"--header-row {options.header_row} names a row that is empty.")
    return Start(row, True)


def _blank_rows(grid: pl.DataFrame) -> pl.Series:
    # Most rows are ruled out by their first cell, so the others are seldom looked at.
    rows = pl.int_range(grid.height, eager=True)
    for column in grid.iter_columns():
        if rows.is_empty():
            break
        cells = column if len(rows) == len(column) else column.gather(rows)
        rows = rows.filter(~cells.str.contains(r"\S").fill_null(False))
    return pl.repeat(False, grid.height, eager=True).scatter(rows, True)


def _has_units_row(cells: pl.DataFrame) -> bool:
    if cells.height < 3:
        return False
    top = Top.of(cells)
    numeric, first = top.numeric, top.text[0]
    if not numeric.any() or top.number[0].any():
        return False
    if top.word[0, numeric].sum() > max(1, numeric.sum() / 2):
        return True
    # A lone word or dashes could also be a slip or gaps, unless the row has nothing else.
    could_be_unit = top.word[0] | np.isin(first, _NO_UNIT)
    return not numeric.all() and could_be_unit.all() and set(first[~numeric]) <= set(_NO_UNIT)


def _has_totals_row(table: Table) -> bool:
    """Whether the last row is called a total, and most of its numbers are their columns' sums."""
    last = pl.Series(table.cells.row(-1), dtype=pl.String)
    if not last.str.contains(_TOTALS).any():
        return False
    sums = []
    for name in pl.Series(table.cells.columns).filter(is_number(last)):
        cells = sample(table.cells[name])
        if (is_number(cells) | is_missing(cells)).all():
            numbers = read_numbers(table, name).fill_null(0).to_numpy()
            error = abs(numbers[:-1].sum() - numbers[-1])
            sums.append(error <= _TOTAL_TOLERANCE * abs(numbers[:-1]).sum())
    return 2 * sum(sums) >= len(sums) > 0


def _without(table: Table, end: int, what: str) -> Table:
    assert table.file_rows is not None
    kept = slice(1, None) if end == 0 else slice(None, -1)
    note = f"Skipped row {table.file_rows[end]}, which holds {what}."
    return replace(
        table,
        cells=table.cells[kept],
        file_rows=table.file_rows[kept],
        notes=(*table.notes, note),
        skipped_records=tuple(sorted((*table.skipped_records, table.file_rows[end]))),
    )
