"""Writing CSV and TSV."""

import codecs
import gzip
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from eigencut.io.batches import Batch, flattened
from eigencut.sources.formats import extension, is_gzipped
from eigencut.tables.dataset import Dialect
from eigencut.tables.names import counted

# Text that a spreadsheet would run: anything after =, or a call or a link after + - @.
_FORMULA = r"(?s)^\s*(=|[-+@].*(\w\(|\|))"
# gzip's own default, several times faster than Python's.
_GZIP_LEVEL = 6


def write_delimited(file: IO[bytes], path: Path, batches: Iterator[Batch]) -> list[str]:
    first = next(batches)
    table, dialect = first.table, first.table.dialect or Dialect()
    if extension(path) == ".tsv":
        dialect = replace(dialect, separator="\t")
    elif extension(path) == ".csv" and dialect.separator == "\t":
        dialect = replace(dialect, separator=",")
    header = pl.DataFrame([[heading or None] for heading in first.headings], orient="col")
    rows = (b.table.cells.hstack(b.results) for b in chain([first], batches))
    options: dict[str, Any] = {
        "include_header": False,
        "separator": dialect.separator,
        "decimal_comma": table.dialect is not None and table.decimal == ",",
    }
    encoder, n_formulas = codecs.getincrementalencoder(dialect.encoding)(), 0
    packing = gzip.GzipFile("", "wb", _GZIP_LEVEL, file) if is_gzipped(path) else nullcontext(file)
    with packing as stream:
        for part in chain([header], rows):
            # Delimited input goes back byte for byte. Other text must not turn into formulas.
            if table.dialect is None:
                part, n_guarded = _without_formulas(flattened(part))
                n_formulas += n_guarded
            if dialect.encoding == "utf-8" and stream is file:
                part.write_csv(file, **options)
            else:
                stream.write(encoder.encode(part.write_csv(**options)))
    if not n_formulas:
        return []
    return [f"Put ' before {counted(n_formulas, 'text cell')} that a spreadsheet would run."]


def _without_formulas(cells: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA)
    count = int(cells.select(is_formula.sum()).to_numpy().sum())
    guarded = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    return cells.with_columns(guarded.name.keep()) if count else cells, count
