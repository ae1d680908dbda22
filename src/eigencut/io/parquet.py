"""Parquet files."""

from pathlib import Path

import polars as pl

from eigencut.io.layout import check_cells
from eigencut.io.limits import check_unpacked
from eigencut.tables.dataset import ReadOptions, Table
from eigencut.tables.names import unique_names

# The size of a float32: what a typical cell takes once it is read.
_CELL_BYTES = 4
# A table past this size on disk, or once read, is streamed.
_STREAMED_BYTES = 2**30


def read_parquet(path: Path, options: ReadOptions) -> Table:
    if options.graph and path.is_dir():
        raise ValueError(f"{path} is a folder, but an edge list must be one file.")
    if path.is_dir() or (options.streamed and not options.graph):
        return _streamed(path, options)
    try:
        # An open file, so that no name is taken for a pattern or an address.
        with path.open("rb") as file:
            scan = pl.scan_parquet(file)
            n_rows = scan.select(pl.len()).collect().item()
            size = _CELL_BYTES * n_rows * len(scan.collect_schema())
            if max(size, path.stat().st_size) > _STREAMED_BYTES and not options.graph:
                return _streamed(path, options)
            # Runs of equal values shrink without bound, so only the full size is limited.
            check_unpacked(size)
            cells = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} is damaged or not a Parquet file: {error}") from None
    if cells.is_empty():
        raise ValueError(f"{path} has no rows.")
    headings, cells.columns = cells.columns, unique_names(cells.columns)
    check_cells(cells)
    return Table(cells, headings, decimal=options.decimal)


def _streamed(path: Path, options: ReadOptions) -> Table:
    from eigencut.io.parquet_stream import stream_table

    return stream_table(path, options)
