"""Parquet tables that stay on disk, with a sample to judge their columns by."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eigencut.io.layout import check_cells
from eigencut.neighbors.sampling import spread_sample
from eigencut.sources.parquet_parts import ParquetFiles
from eigencut.sources.streams import among, numbered
from eigencut.tables.dataset import ReadOptions, Table, TableStream
from eigencut.tables.names import unique_names

# Means and variances from this many rows are within about 0.3% of a standard deviation.
SAMPLE_ROWS = 100_000
# Fewer rows are taken from a wide table: 64 MB of float32.
_SAMPLE_VALUES = 2**24
# The sample comes from evenly spaced parts that hold this many values: a few seconds' reading.
_SEARCHED_VALUES = 2**28


def stream_table(path: Path, options: ReadOptions) -> Table:
    files = ParquetFiles.at(path)
    parts = [part.converted(_as_cells) for part in files.parts()]
    step = files.n_rows * files.values_a_row // _SEARCHED_VALUES + 1
    starts = np.cumsum([0, *(part.n_rows for part in parts)])[:-1:step]
    searched = parts[::step]
    edges = np.cumsum([0, *(part.n_rows for part in searched)])
    size = min(SAMPLE_ROWS, _SAMPLE_VALUES // files.values_a_row + 1)
    drawn = spread_sample(edges[-1], size, np.random.default_rng(0))
    cells = pl.concat(
        (piece[among(drawn, at, len(piece))] for at, piece in numbered(searched)), rechunk=True
    )
    check_cells(cells)
    headings = [*files.schema.names, *files.partition_keys]
    if len(drawn) == files.n_rows and not options.streamed:
        return Table(cells, headings, decimal=options.decimal)
    part_of = np.searchsorted(edges, drawn, "right") - 1
    rows = drawn - edges[part_of] + starts[part_of]
    note = f"Streamed. Columns were judged, and empty cells counted, on {len(rows):,} rows."
    stream = TableStream(parts, rows, files.values_a_row)
    return Table(
        cells, headings, pl.Series(rows + 1), options.decimal, notes=(note,), stream=stream
    )


def _as_cells(batch: Any) -> pl.DataFrame:
    return pl.DataFrame(batch.rename_columns(unique_names(batch.column_names)))
