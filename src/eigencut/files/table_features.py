"""The features of a table that stays on disk, prepared as each piece is read."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate

from eigencut.compute.streams import Part, StreamedRows
from eigencut.compute.types import Matrix
from eigencut.files.dataset import Table

Encoder = Callable[[Table], Matrix]


def all_features(table: Table, encode: Encoder, of_cells: Matrix) -> Matrix:
    """The features of all rows, given those of the cells that are in memory."""
    if table.stream is None:
        return of_cells
    starts = accumulate((part.n_rows for part in table.stream.parts), initial=0)
    parts = [
        replace(part, read=partial(_encoded, encode, table.decimal, part, start))
        for part, start in zip(table.stream.parts, starts, strict=False)
    ]
    return StreamedRows(parts, of_cells[:0].copy())


def _encoded(encode: Encoder, decimal: str | None, part: Part, start: int) -> Iterator[Matrix]:
    import polars as pl

    for cells in part.read():
        file_rows = pl.int_range(start + 1, start + len(cells) + 1, eager=True)
        yield encode(Table(cells, file_rows=file_rows, decimal=decimal))
        start += len(cells)
