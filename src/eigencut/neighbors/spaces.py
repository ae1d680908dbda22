"""Where a fitted model looks rows up: each space finds a row's nearest nodes of the graph.

A row that cannot be placed (all zeros under the cosine metric, or with no edges) gets none.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array, Matrix, Sparse
from eigencut.graph.adjacency import ROUNDING
from eigencut.neighbors.dense_search import CellIndex, Neighbours
from eigencut.neighbors.projection import FARTHEST, Projection
from eigencut.neighbors.sparse_search import InvertedIndex
from eigencut.sources.rows import require_finite

# Cells searched to place a row. Its label needs a near node, not the very nearest.
ATTACH_PROBES = 3
# Unit rows this far apart, squared, have nothing in common but for rounding.
RIGHT_ANGLE = 2 - 1e-5


@dataclass(frozen=True)
class DenseSpace:
    projection: Projection
    index: CellIndex
    # How many of a row's nearest nodes vote on its label.
    voters: ClassVar[int] = 1

    def search(self, block: Matrix, count: int) -> Neighbours:
        points = self.projection.for_search(block)
        return self.index.search(points, count, min(ATTACH_PROBES, max(points.shape[1], 2)))


def canonical(block: Matrix) -> Sparse:
    """A checked float64 CSR copy with sorted columns and neither repeats nor stored zeros."""
    rows = sp.csr_array(block, dtype=np.float64, copy=True) if sp.issparse(block) else None
    rows = sp.csr_array(block.astype(np.float64, copy=False)) if rows is None else rows
    rows.sum_duplicates()
    require_finite(rows)
    rows.eliminate_zeros()
    return rows


def fingerprints(rows: Sparse) -> Array:
    """A 64-bit hash of each row, rounded to float32."""
    bits = rows.data.astype(np.float32).view(np.uint32).astype(np.uint64)
    mixed = bits | (rows.indices.astype(np.uint64) << np.uint64(32))
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(multiplier)
    totals = np.zeros(len(mixed) + 1, np.uint64)
    np.cumsum(mixed ^ (mixed >> np.uint64(31)), out=totals[1:])
    return np.diff(totals[rows.indptr])


@dataclass(frozen=True)
class KnownRows:
    """The training rows' fingerprints, ascending, so that each finds its own node again."""

    keys: Array
    nodes: Array

    @classmethod
    def of(cls, keys: Array, nodes: Array) -> Self:
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], nodes[order].astype(np.int32))

    def put_first(self, keys: Array, found: Neighbours) -> Neighbours:
        place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        known = np.flatnonzero(self.keys[place] == keys)
        own = self.nodes[place[known]]
        shifted = known[found.index[known, 0] != own]
        found.index[shifted, 1:] = found.index[shifted, :-1]
        found.squared[shifted, 1:] = found.squared[shifted, :-1]
        found.index[known, 0], found.squared[known, 0] = own, 0
        return found


def sparse_features(block: Matrix, cosine: bool, scale: float) -> Sparse:
    rows = canonical(block)
    if cosine:
        sizes = np.diff(rows.indptr)
        lengths = np.hypot.reduceat(np.abs(rows.data), rows.indptr[:-1][sizes > 0])
        rows.data /= lengths.repeat(sizes[sizes > 0])
    rows.data = (rows.data * scale).clip(-FARTHEST, FARTHEST).astype(np.float32)
    return rows


@dataclass(frozen=True)
class SparseSpace:
    cosine: bool
    scale: float
    index: InvertedIndex
    known: KnownRows
    # Sparse neighbours are often wrong, so several vote.
    voters: ClassVar[int] = 10

    def search(self, block: Matrix, count: int) -> Neighbours:
        rows = sparse_features(block, self.cosine, self.scale)
        found = self.index.search(rows, count)
        if self.cosine:
            unrelated = (found.squared > RIGHT_ANGLE) | (np.diff(rows.indptr) == 0)[:, None]
            found.index[unrelated], found.squared[unrelated] = -1, np.inf
        return self.known.put_first(fingerprints(rows), found)


def smallest_in_rows(rows: Matrix, count: int) -> Neighbours:
    """The columns of each row's `count` smallest stored values."""
    if not sp.issparse(rows):  # its zeros are values too
        columns, starts = np.indices(rows.shape)[1], np.arange(len(rows) + 1) * rows.shape[1]
        rows = sp.csr_array((rows.ravel().astype(float), columns.ravel(), starts), rows.shape)
    row = np.arange(rows.shape[0]).repeat(np.diff(rows.indptr))
    order = np.lexsort((rows.data, row))
    place = np.arange(len(order)) - rows.indptr[row]
    kept = place < count
    found = Neighbours.none(rows.shape[0], count)
    found.index[row[kept], place[kept]] = rows.indices[order[kept]]
    found.squared[row[kept], place[kept]] = np.minimum(rows.data[order[kept]], FARTHEST**2)
    return found


@dataclass(frozen=True)
class GraphSpace:
    """Rows are affinities, or distances, to the training rows, in units of `unit`."""

    distances: bool
    unit: float
    node_of_column: Array
    known: KnownRows
    voters: ClassVar[int] = 32

    def search(self, block: Matrix, count: int) -> Neighbours:
        rows = canonical(block)
        keys = graph_keys(rows, self.unit)
        if (rows.data < -ROUNDING * self.unit).any():
            raise ValueError("Negative values in data: a precomputed matrix must have none.")
        squared = (block / self.unit) ** 2 if self.distances else rows
        if not self.distances:
            rows.data[rows.data < 0] = 0
            rows.eliminate_zeros()
            squared.data = self.unit / rows.data
        found = smallest_in_rows(squared, count)
        found.index[:] = np.where(found.index < 0, -1, self.node_of_column[found.index])
        return self.known.put_first(keys, found)


def graph_keys(rows: Sparse, unit: float) -> Array:
    return fingerprints(rows if unit == 1 else rows / unit)


Space = DenseSpace | SparseSpace | GraphSpace
