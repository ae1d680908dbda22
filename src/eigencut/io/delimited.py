"""CSV, TSV and other delimited text."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from eigencut.io.cells import SAMPLE_BYTES, first_rows, first_widths, grid_of
from eigencut.io.edge_attributes import with_plain_weights
from eigencut.io.encoding import as_utf8
from eigencut.io.layout import lay_out
from eigencut.io.separator import SEPARATORS, find_separator, usual
from eigencut.tables.dataset import Dialect, ReadOptions, Table
from eigencut.tables.names import column_names

_COMMENTS = re.compile(rb"(?:[ \t]*(?:[#%][^\n]*|sep=.)?\r?\n)*")


def read_delimited(content: bytes, extension: str, options: ReadOptions) -> Table:
    content, encoding = as_utf8(content, options.encoding)
    if b"\n" not in content[:SAMPLE_BYTES]:
        content = content.replace(b"\r", b"\n")
    if content[:SAMPLE_BYTES].lstrip().startswith(b"```"):
        raise ValueError("The table is inside a Markdown code fence. Delete the two ``` lines.")
    if options.graph:
        content = with_plain_weights(content)
    may_be_spaces = extension not in (".csv", ".tsv")
    separator = options.separator or find_separator(content[:SAMPLE_BYTES], may_be_spaces)
    if separator == " ":
        content = _single_spaced(content)
    if options.header_row is None:
        content = _blank_comments(content, separator)
    dialect = Dialect(separator if separator in SEPARATORS else ",", encoding)
    # Where commas separate columns, points mark decimals. Semicolons leave it open.
    usual_decimal = options.usual_decimals.get(dialect.separator, None if separator == ";" else ".")
    grid = _with_whole_titles(grid_of(content, separator), content, separator)
    if options.graph and separator == "\t":
        grid = _split_at_spaces(grid)
    table = lay_out(grid, options, usual_decimal).table
    skipped = _without_blank_lines(table.skipped_records, grid, content, separator)
    table = _with_row_names(table, content, separator)
    notes = () if encoding.startswith("utf") else (f"Read the text as {encoding}.",)
    return replace(table, dialect=dialect, skipped_records=skipped, notes=notes + table.notes)


def _single_spaced(content: bytes) -> bytes:
    """Columns that were lined up with spaces and tabs, with one space between them."""
    content = re.sub(rb"  +", b" ", content.replace(b"\t", b" ")).strip(b" ")
    return content.replace(b"\n ", b"\n").replace(b" \n", b"\n").replace(b" \r", b"\r")


def _blank_comments(content: bytes, separator: str) -> bytes:
    """Empty the comment lines at the top, but for a last one that names the columns."""
    comments = _COMMENTS.match(content)
    assert comments is not None
    lines, rest = comments[0].splitlines(), comments.end()
    if not comments[0].strip():
        return content
    if separator == " ":
        # A remark can have as many words as the table has columns.
        return b"\n" * len(lines) + content[rest:]
    width = usual(first_widths(content[rest : rest + SAMPLE_BYTES], separator))
    # Names such as "# of rooms" and ids such as "#12" also start with the sign.
    kept = [line if first_widths(line, separator)[0] == width else b"" for line in lines]
    return b"".join(line + b"\n" for line in kept) + content[rest:]


def _with_whole_titles(grid: pl.DataFrame, content: bytes, separator: str) -> pl.DataFrame:
    """Join up the lines of prose above the table that were split into more cells than it uses."""
    width = usual(first_widths(content, separator))
    if grid.width <= width:
        return grid
    top = [len(row) for row in first_rows(content, separator)].index(width)
    if separator != " " and _is_prose(grid.row(top), separator):
        return grid  # every row was typed with spaces
    used = max([width, *(at + 1 for at, column in enumerate(grid[top:]) if column.count())])
    above = [
        (separator.join(filter(None, row)), *[None] * (grid.width - 1))
        if any(row[used:]) and _is_prose(row, separator)
        else row
        for row in grid[:top].rows()
    ]
    return pl.concat([pl.DataFrame(above, grid.schema, orient="row"), grid[top:]])


def _is_prose(row: tuple[str | None, ...], separator: str) -> bool:
    """In a sentence, a space follows each mark."""
    return separator == " " or all(cell.startswith(" ") for cell in row[1:] if cell)


def _split_at_spaces(grid: pl.DataFrame) -> pl.DataFrame:
    """Split the lines of numbers that have spaces for their tabs, as edge lists allow either."""
    first, *others = grid.columns
    if not others or not grid[others[0]].has_nulls():
        return grid
    is_spaced = pl.all_horizontal(
        pl.col(others).is_null(),
        pl.col(first).str.contains(rf"^\s*[\d.]+( +[\d.]+){{{len(others)}}}\s*$"),
    )
    numbers = pl.col(first).str.extract_all(r"\S+")
    return grid.select(
        pl.when(is_spaced).then(numbers.list.get(at, null_on_oob=True)).otherwise(name).alias(name)
        for at, name in enumerate(grid.columns)
    )


def _without_blank_lines(
    rows: tuple[int, ...], grid: pl.DataFrame, content: bytes, separator: str
) -> tuple[int, ...]:
    """A line of separators is a record of empty cells, but a blank line is no record."""
    if not rows:
        return rows
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    last_lines = grid.select((breaks + 1).cum_sum()).to_series().gather(np.array(rows) - 1)
    ends = np.r_[-1, np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")), len(content)]
    spaces = " \t\r".replace(separator, "").encode()
    return tuple(
        row
        for row, line in zip(rows, last_lines.clip(upper_bound=len(ends) - 1), strict=True)
        if content[ends[line - 1] + 1 : ends[line]].strip(spaces)
    )


def _with_row_names(table: Table, content: bytes, separator: str) -> Table:
    """Move the names one column along if the header has no cell for the first, as R writes it."""
    if not table.headings or table.headings[-1]:
        return table
    names = table.headings[:-1]
    is_short = names in first_rows(content, separator)
    first, last = table.cells.to_series(0), table.cells.to_series(-1)
    if not is_short or last.has_nulls() or not first.is_unique().all():
        return table
    headings, cells = ["", *names], table.cells.clone()
    cells.columns = column_names(headings)
    note = "The header is one cell short, so the first column is taken for row names."
    return replace(table, cells=cells, headings=headings, notes=(*table.notes, note))
