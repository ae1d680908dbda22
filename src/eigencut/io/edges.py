"""Edge lists: two columns of node names, and perhaps one of weights."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.compute.errors import InputError, Parameter
from eigencut.io.adjacency import (
    find_adjacency_header,
    graph_from_adjacency,
    looks_like_adjacency,
)
from eigencut.io.header import Start, Top, find_header, unclear_header
from eigencut.tables.columns import is_numeric
from eigencut.tables.dataset import EXCLUDE, Matrix, Table
from eigencut.tables.names import canonical, find_columns
from eigencut.tables.numbers import read_numbers

_SOURCES = {"source", "src", "from", "node1", "node_1", "u", "head", "origin"}
_TARGETS = {"target", "dst", "dest", "to", "node2", "node_2", "v", "tail", "destination"}
WEIGHT_NAMES = ("weight", "weights", "value", "count", "w")


def find_edge_header(grid: pl.DataFrame) -> Start:
    if looks_like_adjacency(grid):
        return find_adjacency_header(grid)
    top = Top.of(grid)
    row = int(np.argmax(top.filled.sum(axis=1) >= 2))
    if top.word[:, top.numeric].any():
        start = find_header(grid)
        if not _recurs(grid, start.row):
            return start
    if _has_named_ends(top.text[row]) and not _recurs(grid, row):
        return Start(row, True)
    if top.numeric.any() or _recurs(grid, row):
        return Start(row, False)
    raise unclear_header(top, row)


def _has_named_ends(names: Iterable[str]) -> bool:
    present = {canonical(name) for name in names}
    return bool(present & _SOURCES and present & _TARGETS)


def _recurs(grid: pl.DataFrame, row: int) -> bool:
    """Whether a name in the row is also a node further down."""
    ends = pl.concat(grid[row + 1 :, :2].get_columns()).str.strip_chars()
    return ends.is_in([name.strip() for name in grid.row(row)[:2] if name]).any()


def could_be_edges(cells: pl.DataFrame) -> bool:
    """Whether the table is two columns that share names, and perhaps one of weights."""
    if cells.width not in (2, 3) or any(dtype.is_nested() for dtype in cells.dtypes):
        return False
    sources, targets = cells[:, :2].cast(pl.String)
    return sources.is_in(targets.implode()).any()


def graph_from_table(table: Table, columns: tuple[str, ...]) -> Matrix:
    could_be_matrix = not columns and not _has_named_ends(table.cells.columns[:3])
    if could_be_matrix and looks_like_adjacency(table.cells):
        return graph_from_adjacency(table)
    source, target, *weight = _edge_columns(table, columns)
    n_edges = table.cells.height
    ends = pl.concat([_node_names(table, source), _node_names(table, target)])
    # Nodes are numbered as the file first mentions them.
    nodes = ends.gather(np.arange(2 * n_edges).reshape(2, -1).T.ravel()).unique(maintain_order=True)
    numbers = ends.cast(pl.Enum(nodes)).to_physical().to_numpy()
    weights = _weights(table, weight[0]) if weight else np.ones(n_edges)
    edges = sparse.coo_array(
        (weights, (numbers[:n_edges], numbers[n_edges:])), shape=(len(nodes), len(nodes))
    )
    weighting = f"weighted by {weight[0]!r}" if weight else "unweighted"
    note = f"Read {n_edges:,} edges from {source!r} to {target!r}, {weighting}."
    return Matrix((edges + edges.T).tocsr(), True, {"node": nodes}, (*table.notes, note))


def _edge_columns(table: Table, columns: tuple[str, ...]) -> list[str]:
    names = table.cells.columns
    if columns:
        chosen = find_columns(columns, names)
    else:
        source, target, weight = (
            [name for name in names if canonical(name) in usual][:1]
            for usual in (_SOURCES, _TARGETS, WEIGHT_NAMES)
        )
        chosen = source + target if source and target else names[:2]
        others = [name for name in names if name not in chosen]
        if not weight and len(others) == 1 and is_numeric(table.cells[others[0]]):
            weight = others
        chosen += weight
    if len(set(chosen)) != len(chosen) or len(chosen) not in (2, 3):
        raise ValueError(
            "An edge list needs two columns of node names, and may have one of weights. "
            f"Choose them with --columns from: {', '.join(names)}."
        )
    return chosen


def _node_names(table: Table, column: str) -> pl.Series:
    cells = table.cells[column]
    names = cells.cast(pl.String).str.strip_chars().str.normalize("NFC")
    if cells.dtype.is_float():
        # Or 7.0 in this column and 7 in the other would be two nodes.
        names = names.str.strip_suffix(".0")
    unnamed = (names.fill_null("") == "").arg_true()
    if len(unnamed):
        raise ValueError(
            f"{table.place(unnamed[0], column)} is empty, but an edge needs two nodes."
        )
    return names.alias("node")


def _weights(table: Table, column: str) -> np.ndarray:
    try:
        weights = read_numbers(table, column)
    except InputError as error:
        ends = Parameter("columns", "SOURCE,TARGET")
        raise InputError(*(ends if part == EXCLUDE else part for part in error.parts)) from None
    unusable = (weights < 0).fill_null(True).arg_true()
    if len(unusable):
        raise ValueError(
            f"{table.place(unusable[0], column)} needs a weight of zero or more. "
            "To ignore the weights, name only the two node columns with --columns."
        )
    return weights.to_numpy()
