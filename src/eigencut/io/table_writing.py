"""Writing batches of rows in the format of a file's extension."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import polars as pl

from eigencut.io.batches import Batch, as_table, flattened
from eigencut.io.delimited_writing import write_delimited
from eigencut.io.formats import output_format
from eigencut.tables.dataset import Dataset, Table


def check_fits(dataset: Dataset, file_format: str) -> None:
    if file_format == "workbook":
        from eigencut.io.workbook_writing import check_fits_sheet

        if isinstance(dataset, Table) and dataset.stream:
            raise ValueError("A streamed table cannot go to a workbook: write .parquet or .csv.")
        table = as_table(dataset)
        check_fits_sheet(flattened(table.cells), table.headings)


def write_tables(file: IO[bytes], path: Path, batches: Iterator[Batch]) -> list[str]:
    file_format = output_format(path)
    if file_format == "delimited":
        return write_delimited(file, path, batches)
    if file_format == "parquet":
        try:
            _write_parquet(file, batches)
        except pl.exceptions.ComputeError as error:  # how Polars reports a failed write
            raise OSError(str(error)) from None
    else:
        from eigencut.io.workbook_writing import write_workbook

        (batch,) = batches
        write_workbook(file, flattened(batch.typed_cells()), batch.headings, batch.table.sheet)
    return []


def _write_parquet(file: IO[bytes], batches: Iterator[Batch]) -> None:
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
