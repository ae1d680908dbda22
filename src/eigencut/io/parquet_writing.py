"""Writing Parquet."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import polars as pl

from eigencut.io.batches import Batch


def write_parquet(file: IO[bytes], batches: Iterator[Batch]) -> None:
    try:
        _write(file, batches)
    except pl.exceptions.ComputeError as error:  # how Polars reports a failed write
        raise OSError(str(error)) from None


def _write(file: IO[bytes], batches: Iterator[Batch]) -> None:
    with ExitStack() as stack:
        writer = None
        for batch in batches:
            cells, headings = batch.typed_cells(), batch.headings
            if all(headings) and len(set(headings)) == len(headings):
                cells.columns = headings
            if batch.is_whole:
                cells.write_parquet(file)  # faster than PyArrow, but it cannot append
                return
            from pyarrow.parquet import ParquetWriter

            rows = cells.to_arrow()
            writer = writer or stack.enter_context(ParquetWriter(file, rows.schema))
            writer.write_table(rows)
