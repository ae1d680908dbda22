"""An adjacency matrix saved as a table, with or without the names of its nodes."""

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.io.header import Start, Top
from eigencut.tables.columns import is_numeric
from eigencut.tables.dataset import Matrix, Table
from eigencut.tables.numbers import read_numbers
from eigencut.tables.plain_numbers import with_plain_numbers

# Source, target and weight.
_EDGE_COLUMNS = 3


def looks_like_adjacency(cells: pl.DataFrame) -> bool:
    """Whether the cells are roughly a square of numbers, which a list of edges is not."""
    if cells.width <= _EDGE_COLUMNS or not cells.width / 2 < cells.height < 2 * cells.width:
        return False
    top = Top.of(cells)
    # The nodes' names may fill one column.
    return bool((top.word[top.body].any(axis=0) & ~top.numeric).sum() <= 1)


def find_adjacency_header(grid: pl.DataFrame) -> Start:
    top = Top.of(grid)
    row = int(np.argmax(top.filled.mean(axis=1) > 0.5))
    extra_rows = grid.height - row - grid.width
    # A corner without a number lies between two sets of names, unless the diagonal is all blank.
    has_corner = not extra_rows and not top.number[row, 0] and top.filled[row + 1, 1]
    return Start(row, bool(top.word[row, top.numeric].any() or extra_rows > 0 or has_corner))


def graph_from_adjacency(table: Table) -> Matrix:
    n_nodes, names = table.cells.height, table.cells.columns
    if len(names) not in (n_nodes, n_nodes + 1):
        raise ValueError(
            f"An adjacency matrix must be square, but the table has {n_nodes:,} rows and "
            f"{len(names):,} columns. For an edge list, choose its columns with --columns."
        )
    if len(names) > n_nodes:
        labels = next((name for name in names if _holds_words(table.cells[name])), names[0])
        names.remove(labels)
        nodes = table.cells[labels].cast(pl.String).str.strip_chars()
        if set(nodes) == set(names):
            names = nodes.to_list()
    else:
        nodes = pl.Series(names if table.headings else range(n_nodes))
    parsed = with_plain_numbers(table, names)
    weights = pl.DataFrame([read_numbers(parsed, name) for name in names]).to_numpy()
    note = f"Read an adjacency matrix of {n_nodes:,} nodes."
    graph = sparse.csr_array(np.nan_to_num(weights))
    return Matrix(graph, True, {"node": nodes}, (*table.notes, note))


def _holds_words(cells: pl.Series) -> bool:
    return cells.count() > 0 and not is_numeric(cells)
