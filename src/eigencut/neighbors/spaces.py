"""The kinds of input: points, sparse rows and a given graph. Each is a `Space` of nodes.

A row that cannot be placed (all zeros under the cosine metric, or with no edges) gets none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Protocol, Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.backend import Backend
from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Hashes, Indices, Labels, Mask, Matrix, Sparse
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.projection import FARTHEST, Projection
from eigencut.neighbors.selection import least_in_rows
from eigencut.neighbors.shortcuts import PointShortcuts
from eigencut.neighbors.sparse_search import InvertedIndex, csr_parts
from eigencut.neighbors.sparse_shortcuts import SparseShortcuts
from eigencut.sources.rows import look_up, require_finite

# Cells searched to place a row. Its label needs a near node, not the very nearest.
ATTACH_PROBES = 3
# With a smaller share of the nodes inside their clusters, a shortcut costs more than it saves.
LEAST_INSIDE = 0.5
# Unit rows this far apart, squared, have nothing in common but for rounding.
RIGHT_ANGLE = 2 - 1e-5
# Cells searched for a node's neighbours: recall is about 0.95 on images.
GRAPH_PROBES = 7
# Distance terms that cost about ten milliseconds: a search that small may as well be wider, unless
# there are few features, when the nearest cells hold all the neighbours.
CHEAP_SEARCH = 400_000_000
# Asymmetry, or a negative weight, below this share of a graph's weights is only rounding.
ROUNDING = 1e-5
# The share of a graph's nodes, lowest degrees first, that those with no edges most resemble.
LEAST_LINKED = 0.1


@dataclass(frozen=True)
class Located:
    """Rows on their way to an anchor.

    A shortcut has settled those with a node in `anchors`. The rest, which are the `searched` rows,
    have their `voters`. These vote with the `labels` of the fit, if the space has kept them.
    """

    anchors: Indices
    searched: Indices
    voters: Neighbours
    labels: Labels | None = None

    @classmethod
    def after(
        cls, anchors: Indices | None, rows: Matrix, search: Callable[[Matrix], Neighbours]
    ) -> Self:
        """Search for the rows that `anchors` leaves at -1, or for all."""
        if anchors is None:
            return cls(np.empty(rows.shape[0], np.int32), np.arange(rows.shape[0]), search(rows))
        left = np.flatnonzero(anchors < 0)
        return cls(anchors, left, search(rows[left]))


class Space(Protocol):
    """All that a fitted model asks of its input's kind."""

    # "points", "sparse" or "graph": the key under which higher layers list what suits each.
    kind: ClassVar[str]
    # A node's vote on a row's label falls as this power of their squared distance.
    vote_power: ClassVar[int]

    @property
    def voters(self) -> int:
        """How many of a row's nearest nodes vote."""

    @property
    def shortcuts(self) -> object | None: ...

    def search(self, block: Matrix, count: int, backend: Backend) -> Neighbours:
        """The nearest nodes of each input row."""

    def locate(self, block: Matrix, backend: Backend) -> Located:
        """As much of a search as the rows' labels need."""

    def with_shortcuts(
        self, labels: Labels, inside: Mask, spacing: Floats, backend: Backend
    ) -> Self:
        """The space, made quicker at locating rows among nodes with these labels.

        `inside` marks the nodes whose neighbours all share their label.
        """

    def excess(self, block: Matrix) -> Floats:
        """What each row's squared distances are short by, as a search sees only some directions."""

    def points(self) -> Matrix | None:
        """The nodes' features, if they have any. Sparse ones leave out the unused columns."""

    def like_unplaced(self, degree: Floats) -> Mask:
        """Which nodes, given their degrees, resemble the rows that cannot be placed."""


class FeatureSpace(Space, Protocol):
    """A space whose nodes have features, between which a graph can be built."""

    @property
    def cosine(self) -> bool: ...

    @property
    def scale(self) -> float:
        """The length among the features of one unit of the input."""

    def features(self, block: Matrix) -> Matrix:
        """Input rows, measured as the nodes are."""

    def uncentred(self, points: Matrix) -> Matrix:
        """Features moved back to the input's origin. They must not be principal components."""

    def search_nodes(self, count: int, backend: Backend) -> Neighbours:
        """The nearest nodes of each node, itself among them."""


@dataclass(frozen=True)
class DenseSpace:
    projection: Projection
    index: CellIndex
    shortcuts: PointShortcuts | None = None
    voters: int = 1
    kind: ClassVar[str] = "points"
    # Steep, so that nodes beyond a gap have next to no say.
    vote_power: ClassVar[int] = 3

    @property
    def cosine(self) -> bool:
        return self.projection.cosine

    @property
    def scale(self) -> float:
        return self.projection.scale

    def points(self) -> Floats:
        return self.index.points()

    def excess(self, block: Matrix) -> Floats:
        return self.projection.excess(block)

    def features(self, block: Matrix) -> Floats:
        return self.projection(block)

    def uncentred(self, points: Floats) -> Floats:
        return points + self.projection.origin * self.scale

    def like_unplaced(self, degree: Floats) -> Mask:
        return np.ones(len(degree), bool)

    def search(self, block: Matrix, count: int, backend: Backend) -> Neighbours:
        return self.search_points(self.projection.for_search(block, backend), count, backend)

    def locate(self, block: Matrix, backend: Backend) -> Located:
        points = self.projection.for_search(block, backend)
        search = partial(self.search_points, count=self.voters, backend=backend)
        if self.shortcuts is None:
            return Located.after(None, points, search)
        if (grid := self.shortcuts.grid) is not None:
            return Located.after(grid.look_up(np.ascontiguousarray(points)), points, search)
        found = search(points, reach=self.shortcuts.reach)
        nearest = found.index[:, 0].copy()
        left = np.flatnonzero(~(found.squared[:, 0] < self.shortcuts.reach[nearest]))
        nearest[left] = -1
        return Located(nearest, left, found[left])

    def with_shortcuts(
        self, labels: Labels, inside: Mask, spacing: Floats, backend: Backend
    ) -> Self:
        if inside.mean() < LEAST_INSIDE:
            return self
        return replace(
            self, shortcuts=PointShortcuts.of(self.index, labels, inside, spacing, backend)
        )

    def search_points(
        self, points: Matrix, count: int, backend: Backend, reach: Floats | None = None
    ) -> Neighbours:
        # In a plane two cells hold a near node, but may both lie on one side of a boundary.
        probes = ATTACH_PROBES - (count == 1 and points.shape[1] <= 2)
        return self.index.search(points, count, probes, reach, backend=backend)

    def search_nodes(self, count: int, backend: Backend) -> Neighbours:
        points, n_cells = self.points(), len(self.index.members.starts) - 1
        spare = CHEAP_SEARCH * n_cells // (len(points) * points.size)
        probes = GRAPH_PROBES + min(spare, points.shape[1] // 2)
        return self.index.search(points, count, probes, backend=backend)


def canonical(block: Matrix) -> Sparse:
    """A checked float64 CSR copy with sorted columns and neither repeats nor stored zeros."""
    rows = sp.csr_array(block, dtype=np.float64, copy=True) if sp.issparse(block) else None
    rows = sp.csr_array(block.astype(np.float64, copy=False)) if rows is None else rows
    rows.sum_duplicates()
    require_finite(rows)
    rows.eliminate_zeros()
    return rows


@kernel
def _add_hashes(starts: Indices, columns: Indices, bits: Indices, out: Hashes) -> None:
    shift = np.uint64(31)
    for row in range(len(out)):
        total = np.uint64(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            mixed = np.uint64(bits[entry]) | np.uint64(columns[entry]) << np.uint64(32)
            mixed = (mixed ^ mixed >> shift) * np.uint64(0xBF58476D1CE4E5B9)  # SplitMix64's
            mixed = (mixed ^ mixed >> shift) * np.uint64(0x94D049BB133111EB)
            total += mixed ^ mixed >> shift
        out[row] = total


def fingerprints(rows: Sparse) -> Hashes:
    """A 64-bit hash of each row, rounded to float32."""
    starts, columns, values = csr_parts(rows)
    keys = np.empty(rows.shape[0], np.uint64)
    _add_hashes(starts, columns, values.astype(np.float32).view(np.uint32), keys)
    return keys


@dataclass(frozen=True)
class KnownRows:
    """The training rows' fingerprints, ascending, so that each finds its own node again."""

    keys: Hashes
    nodes: Indices

    @classmethod
    def of(cls, keys: Hashes, nodes: Indices) -> Self:
        """Rows that are the same take the node of the first."""
        order = np.argsort(keys)  # a stable sort takes several times as long
        runs = np.flatnonzero(np.append(True, np.diff(keys := keys[order]) > 0)[: len(keys)])
        return cls(keys[runs], nodes[np.minimum.reduceat(order, runs)].astype(np.int32))

    def among(self, keys: Hashes) -> tuple[Indices, Indices]:
        """The places of the keys that are known, and their nodes."""
        order = np.argsort(keys)  # ascending keys share most of their way through memory
        place = np.searchsorted(self.keys, keys[order]).clip(max=len(self.keys) - 1)
        is_known = self.keys[place] == keys[order]
        return order[is_known], self.nodes[place[is_known]]

    def put_first(self, keys: Hashes, found: Neighbours) -> Neighbours:
        known, own = self.among(keys)
        shifted = known[found.index[known, 0] != own]
        found.index[shifted, 1:] = found.index[shifted, :-1]
        found.squared[shifted, 1:] = found.squared[shifted, :-1]
        found.index[known, 0], found.squared[known, 0] = own, 0
        return found


@kernel
def _make_unit(starts: Indices, values: Floats) -> None:
    for row in range(len(starts) - 1):
        entries, largest, total = values[starts[row] : starts[row + 1]], 0.0, 0.0
        for value in entries:
            largest = max(largest, abs(value))
        for entry in range(len(entries)):
            entries[entry] /= largest  # or the squares could leave the type's range
        for value in entries:
            total += value * value
        for entry in range(len(entries)):
            entries[entry] /= np.sqrt(total)


def sparse_features(block: Matrix, cosine: bool, scale: float) -> Sparse:
    rows = canonical(block)
    if cosine:
        _make_unit(rows.indptr.astype(np.int64), rows.data)
    rows.data *= scale
    rows.data = rows.data.clip(-FARTHEST, FARTHEST, out=rows.data).astype(np.float32)
    return rows


@dataclass(frozen=True)
class SparseSpace:
    cosine: bool
    scale: float
    index: InvertedIndex
    known: KnownRows
    shortcuts: SparseShortcuts | None = None
    kind: ClassVar[str] = "sparse"
    # Sparse neighbours are often wrong, so several vote.
    voters: ClassVar[int] = 10
    vote_power: ClassVar[int] = 1

    def points(self) -> Sparse:
        return self.index.rows

    def excess(self, block: Matrix) -> Floats:
        return np.zeros(block.shape[0], np.float32)

    def features(self, block: Matrix) -> Sparse:
        return sparse_features(block, self.cosine, self.scale)

    def uncentred(self, points: Sparse) -> Sparse:
        return points

    def like_unplaced(self, degree: Floats) -> Mask:
        return np.ones(len(degree), bool)

    def search_nodes(self, count: int, backend: Backend) -> Neighbours:
        return self.index.search(self.index.rows, count)

    def search(self, block: Matrix, count: int, backend: Backend) -> Neighbours:
        return self._search(self.features(block), count)

    def locate(self, block: Matrix, backend: Backend) -> Located:
        rows, search = self.features(block), partial(self._search, count=self.voters)
        if self.shortcuts is None:
            return Located.after(None, rows, search)
        anchors = self.shortcuts.settle(self.index, rows)
        known, own = self.known.among(fingerprints(rows))
        anchors[known] = own
        return replace(Located.after(anchors, rows, search), labels=self.shortcuts.labels)

    def with_shortcuts(
        self, labels: Labels, inside: Mask, spacing: Floats, backend: Backend
    ) -> Self:
        return replace(self, shortcuts=SparseShortcuts.of(self.index, labels))

    def _search(self, rows: Sparse, count: int) -> Neighbours:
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
    index, values = least_in_rows(rows, count)
    return Neighbours(index, np.where(index < 0, np.inf, values.clip(max=FARTHEST**2)).astype("f4"))


@dataclass(frozen=True)
class GraphSpace:
    """Rows are affinities, or distances, to the training rows, in units of `unit`."""

    distances: bool
    unit: float
    node_of_column: Indices
    known: KnownRows
    kind: ClassVar[str] = "graph"
    voters: ClassVar[int] = 32
    vote_power: ClassVar[int] = 1
    shortcuts: ClassVar[None] = None

    def excess(self, block: Matrix) -> Floats:
        return np.zeros(block.shape[0], np.float32)

    def points(self) -> None:
        return None

    def like_unplaced(self, degree: Floats) -> Mask:
        """A node with no edges is the extreme of the least linked."""
        return degree <= np.quantile(degree, LEAST_LINKED)

    @cached_property
    def _node_or_none(self) -> Indices:
        return np.append(self.node_of_column, np.int32(-1))

    def locate(self, block: Matrix, backend: Backend) -> Located:
        return Located.after(None, block, lambda rows: self.search(rows, self.voters, backend))

    def with_shortcuts(
        self, labels: Labels, inside: Mask, spacing: Floats, backend: Backend
    ) -> Self:
        return self

    def search(self, block: Matrix, count: int, backend: Backend) -> Neighbours:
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
        look_up(self._node_or_none, found.index, found.index)
        return self.known.put_first(keys, found)


def graph_keys(rows: Sparse, unit: float) -> Hashes:
    return fingerprints(rows if unit == 1 else rows / unit)
