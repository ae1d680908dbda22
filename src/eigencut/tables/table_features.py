"""The features of all rows of a table. One on disk is prepared as each piece is read."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from eigencut.compute.types import Matrix
from eigencut.sources.streams import Part, StreamedRows
from eigencut.tables.columns import is_vector, read_column
from eigencut.tables.dataset import Table
from eigencut.tables.names import match_columns
from eigencut.tables.numbers import read_numbers
from eigencut.tables.plain_numbers import with_plain_numbers
from eigencut.tables.roles import unnamed_features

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


def unprepared_features(table: Table, model: Any) -> Matrix:
    """The numbers as they are, for a model that was fitted on an array or a data frame."""
    if hasattr(model, "feature_names_in_"):
        names = match_columns(list(model.feature_names_in_), table.cells.columns)
    else:
        names = unnamed_features(table, model.n_features_in_)
    if not names:
        raise ValueError("The model needs columns of numbers, and the file has none.")
    encode = partial(_as_array, names)
    return all_features(table, encode, encode(table))


def _as_array(names: list[str], table: Table) -> np.ndarray:
    if len(names) == 1 and is_vector(table.cells[names[0]]):
        return read_column(table, names[0], "vector").values.to_numpy()
    table = with_plain_numbers(table, names)
    columns = [read_numbers(table, name) for name in names]
    if gappy := [column for column in columns if column.has_nulls()]:
        place = table.place(gappy[0].is_null().arg_true()[0], gappy[0].name)
        raise ValueError(f"{place} is empty, and this model has no value to fill it with.")
    return pl.DataFrame(columns).to_numpy()


def _encoded(encode: Encoder, decimal: str | None, part: Part, start: int) -> Iterator[Matrix]:
    for cells in part.read():
        file_rows = pl.int_range(start + 1, start + len(cells) + 1, eager=True)
        yield encode(Table(cells, file_rows=file_rows, decimal=decimal))
        start += len(cells)
