"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from eigencut.io.edge_attributes import with_plain_weights
from eigencut.io.encoding import as_utf8
from eigencut.io.layout import lay_out
from eigencut.io.limits import LONG_CELL, MAX_CELL_BYTES
from eigencut.io.separator import SAMPLE_ROWS, SEPARATORS, find_separator, usual
from eigencut.tables.dataset import Dialect, ReadOptions, Table
from eigencut.tables.names import column_names

# Enough for a few of the widest rows.
_SAMPLE_BYTES = 4 * 2**20
_COMMENTS = re.compile(rb"(?:[ \t]*(?:[#%][^\n]*|sep=.)?\r?\n)*")


def read_delimited(content: bytes, extension: str, options: ReadOptions) -> Table:
    content, encoding = as_utf8(content, options.encoding)
    if b"\n" not in content[:_SAMPLE_BYTES]:
        content = content.replace(b"\r", b"\n")
    if content[:_SAMPLE_BYTES].lstrip().startswith(b"```"):
        raise ValueError("The table is inside a Markdown code fence. Delete the two ``` lines.")
    if options.graph:
        content = with_plain_weights(content)
    may_be_spaces = extension not in (".csv", ".tsv")
    separator = options.separator or find_separator(content[:_SAMPLE_BYTES], may_be_spaces)
    if separator == " ":
        content = _single_spaced(content)
    if options.header_row is None:
        content = _blank_comments(content, separator)
    dialect = Dialect(separator if separator in SEPARATORS else ",", encoding)
    # Where commas separate columns, points mark decimals. Semicolons leave it open.
    usual_decimal = options.usual_decimals.get(dialect.separator, None if separator == ";" else ".")
    grid = _grid(content, separator)
    if options.graph and separator == "\t":
        grid = _split_at_spaces(grid)
    table = lay_out(grid, options, usual_decimal).table
    skipped = _without_blank_lines(table.skipped_records, grid, content, separator)
    table = _with_row_names(table, content, separator)
    notes = () if encoding.startswith("utf") else (f"Read the text as {encoding}.",)
    return replace(table, dialect=dialect, skipped_records=skipped, notes=notes + table.notes)


def _rows(
    content: bytes, separator: str, strict: bool = False, quoted: bool = True
) -> Iterator[list[str]]:
    """Without `strict`, the content may be cut short inside a cell or a character."""
    csv.field_size_limit(MAX_CELL_BYTES)
    errors = "strict" if strict else "replace"
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors=errors, newline="")
    quote = '"' if quoted else None
    return csv.reader(
        text, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )


def _widths(content: bytes, separator: str) -> list[int]:
    """The number of cells in each of the first rows that are not blank."""
    rows = islice(_rows(content[:_SAMPLE_BYTES], separator), SAMPLE_ROWS)
    return [len(row) for row in rows if "".join(row).strip()] or [1]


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
    width = usual(_widths(content[rest : rest + _SAMPLE_BYTES], separator))
    # Names such as "# of rooms" and ids such as "#12" also start with the sign.
    kept = [line if _widths(line, separator)[0] == width else b"" for line in lines]
    return b"".join(line + b"\n" for line in kept) + content[rest:]


def _grid(content: bytes, separator: str) -> pl.DataFrame:
    widths = _widths(content, separator)
    # A header can be wider than the rows, which may leave off their empty last cells.
    width = max(widths[: widths.index(usual(widths)) + 1])
    schema = pl.Schema({str(position): pl.String() for position in range(width)})
    # Polars does not see a quotation mark that has a space before it.
    if separator.encode() + b' "' not in content[:_SAMPLE_BYTES]:
        try:
            return pl.read_csv(
                content,
                has_header=False,
                separator=separator,
                schema=schema,
                missing_columns="insert",
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            pass
    # The standard reader is slower, but takes a stray quotation mark as a spreadsheet does,
    # and knows the row of a real fault.
    return pl.DataFrame(_irregular_rows(content, separator, width), schema, orient="row")


def _irregular_rows(
    content: bytes, separator: str, width: int, quoted: bool = True
) -> list[list[str | None]]:
    rows: list[list[str | None]] = []
    try:
        for row in _rows(content, separator, strict=True, quoted=quoted):
            if "".join(row[width:]).strip():
                raise ValueError(
                    f"Row {len(rows) + 1} has {len(row)} cells, but the table has {width} columns. "
                    f"Put quotation marks around cells that hold {separator!r}, "
                    "or give --separator."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    except csv.Error as error:
        # Databases and scripts write tabs with no quoting, so a text can start with a quotation.
        if separator == "\t" and quoted:
            return _irregular_rows(content, separator, width, quoted=False)
        if "field limit" in str(error):
            raise ValueError(LONG_CELL) from None
        raise ValueError(
            f"Row {len(rows) + 1} has a quotation mark that is not closed properly ({error})."
        ) from None
    return rows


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
    is_short = names in islice(_rows(content[:_SAMPLE_BYTES], separator), SAMPLE_ROWS)
    first, last = table.cells.to_series(0), table.cells.to_series(-1)
    if not is_short or last.has_nulls() or not first.is_unique().all():
        return table
    headings, cells = ["", *names], table.cells.clone()
    cells.columns = column_names(headings)
    note = "The header is one cell short, so the first column is taken for row names."
    return replace(table, cells=cells, headings=headings, notes=(*table.notes, note))
