"""A column of known labels, in which most cells are empty."""

import numpy as np
import polars as pl

from eigencut.graph.knowledge import LabelledRows
from eigencut.tables.columns import is_unusable, read_column
from eigencut.tables.dataset import Table
from eigencut.tables.names import find_column


def labelled_rows(table: Table, wanted: str) -> LabelledRows:
    """Spellings of one category are one class, which goes by the first of them."""
    name = find_column(wanted, table.cells.columns)
    if is_unusable(table.cells[name]) or table.cells[name].dtype.is_nested():
        raise ValueError(f"Column {name!r} holds {table.cells[name].dtype} values, not labels.")
    stream = table.stream
    pieces = (cells for part in stream.parts for cells in part.read()) if stream else [table.cells]
    rows, filled, start = [], [], 0
    for cells in pieces:
        present = read_column(Table(cells), name, "category").values.is_not_null()
        rows.append(start + np.flatnonzero(present))
        filled.append(cells.select(pl.nth(cells.get_column_index(name))).filter(present))
        start += len(cells)
    column = read_column(Table(pl.concat(filled)), name, "category")
    codes = column.values.to_physical().to_numpy()
    _, first, class_of = np.unique(codes, return_index=True, return_inverse=True)
    names = [one.strip() if isinstance(one, str) else one for one in column.cells[first]]
    return LabelledRows(np.concatenate(rows), np.array(names, object)[class_of])
