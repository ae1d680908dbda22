"""Edge lists: two columns of node names, and perhaps one of weights."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Indices
from eigencut.io.adjacency import (
    find_adjacency_header,
    graph_from_adjacency,
    looks_like_adjacency,
)
from eigencut.io.header import Start, Top, find_header, unclear_header
from eigencut.io.numbering import numbered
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
    names = [name.strip() for name in grid.row(row)[:2] if name]
    recurs = pl.any_horizontal(pl.all().str.strip_chars().is_in(names)).any()
    return bool(grid[row + 1 :, :2].lazy().select(recurs).collect().item())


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
    nodes, ends = _numbered_ends(table, [source, target])
    weights = _weights(table, weight[0]) if weight else np.ones(n_edges, np.float32)
    edges = sparse.csr_array((weights, ends), shape=(len(nodes), len(nodes)))
    weighting = f"weighted by {weight[0]!r}" if weight else "unweighted"
    note = f"Read {n_edges:,} edges from {source!r} to {target!r}, {weighting}."
    return Matrix(edges + edges.T, True, {"node": nodes}, (*table.notes, note))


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


def _numbered_ends(table: Table, columns: list[str]) -> tuple[pl.Series, tuple[Indices, ...]]:
    """The nodes' names, as the file first mentions them, and each edge's two nodes."""
    cells = [_as_text(table.cells[column]) for column in columns]
    ends, firsts = numbered(*cells)
    # Each spelling is tidied once, however many edges it has.
    names = pl.concat(cells).gather(firsts).str.strip_chars().str.normalize("NFC")
    if (empty := names.index_of("")) is not None:
        side, row = divmod(int(firsts[empty]), table.cells.height)
        raise ValueError(
            f"{table.place(row, columns[side])} is empty, but an edge needs two nodes."
        )
    (nodes,), kept = numbered(names)
    return names.gather(kept), tuple(ends if len(kept) == len(names) else nodes[ends])


def _as_text(cells: pl.Series) -> pl.Series:
    names = cells.cast(pl.String).fill_null("").alias("node")
    # Or 7.0 in this column and 7 in the other would be two nodes.
    return names.str.strip_suffix(".0") if cells.dtype.is_float() else names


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
