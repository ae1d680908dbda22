"""An adjacency matrix saved as a table, with or without the names of its nodes."""

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.files.dataset import Matrix, Table
from eigencut.files.header import Start, Top
from eigencut.files.numbers import read_numbers
from eigencut.files.plain_numbers import with_plain_numbers

# Source, target and weight.
_EDGE_COLUMNS = 3


def looks_like_adjacency(cells: pl.DataFrame) -> bool:
    """Whether the cells are roughly a square of numbers, which a list of edges is not."""
    if cells.width <= _EDGE_COLUMNS or not cells.width / 2 < cells.height < 2 * cells.width:
        return False
    return not Top.of(cells).word[1:, 1:].any()


def find_adjacency_header(grid: pl.DataFrame) -> Start:
    top = Top.of(grid)
    # A corner without a number lies between two sets of names, unless the diagonal is all blank.
    has_corner = grid.height == grid.width and not top.number[0, 0] and top.filled[1, 1]
    return Start(0, bool(top.word[0, 1:].any() or grid.height > grid.width or has_corner))


def graph_from_adjacency(table: Table) -> Matrix:
    n_nodes, names = table.cells.height, table.cells.columns
    if len(names) not in (n_nodes, n_nodes + 1):
        raise ValueError(
            f"An adjacency matrix must be square, but the table has {n_nodes:,} rows and "
            f"{len(names):,} columns. For an edge list, choose its columns with --columns."
        )
    if len(names) > n_nodes:
        nodes, names = table.cells.to_series().cast(pl.String).str.strip_chars(), names[1:]
        if set(nodes) == set(names):
            names = nodes.to_list()
    else:
        nodes = pl.Series(names if table.headings else range(n_nodes))
    parsed = with_plain_numbers(table, names)
    weights = pl.DataFrame([read_numbers(parsed, name) for name in names]).to_numpy()
    note = f"Read an adjacency matrix of {n_nodes:,} nodes."
    graph = sparse.csr_array(np.nan_to_num(weights))
    return Matrix(graph, True, {"node": nodes}, (*table.notes, note))
