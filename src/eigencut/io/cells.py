"""Delimited text as a grid of cells.

Polars splits every file that keeps to the standard. It alters, or refuses without naming a row,
what people type: `5" disk`, or a space before a quoted cell. Nor does it tell how many cells a row
has. The standard library does both, eight times slower.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from eigencut.io.limits import LONG_CELL, MAX_CELL_BYTES
from eigencut.io.separator import SAMPLE_ROWS, usual

# Enough for a few of the widest rows.
SAMPLE_BYTES = 4 * 2**20


def first_rows(content: bytes, separator: str) -> list[list[str]]:
    return list(islice(_rows(content[:SAMPLE_BYTES], separator), SAMPLE_ROWS))


def first_widths(content: bytes, separator: str) -> list[int]:
    """The number of cells in each of the first rows that are not blank."""
    return [len(row) for row in first_rows(content, separator) if "".join(row).strip()] or [1]


def grid_of(content: bytes, separator: str) -> pl.DataFrame:
    """A row of text for each record or blank line."""
    widths = first_widths(content, separator)
    # A header can be wider than the rows, which may leave off their empty last cells.
    width = max(widths[: widths.index(usual(widths)) + 1])
    schema = pl.Schema({str(position): pl.String() for position in range(width)})
    if not _has_stray_quote(content, separator):
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                content,
                has_header=False,
                separator=separator,
                schema=schema,
                missing_columns="insert",
                raise_if_empty=False,
            )
    return pl.DataFrame(_irregular_rows(content, separator, width), schema, orient="row")


def _has_stray_quote(content: bytes, separator: str) -> bool:
    """Whether a quotation mark follows a space after a separator, or stands alone inside a cell."""
    mark = re.escape(separator.encode())
    inner = rb'[^"\r\n%b]' % mark
    return bool(re.search(rb'"(?:(?<=%b ")|(?<=%b")%b)' % (mark, inner, inner), content))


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
            f"Row {len(rows) + 1} has a quotation mark that is not closed properly ({error}). "
            'Inside a quoted cell, write one as "".'
        ) from None
    return rows
