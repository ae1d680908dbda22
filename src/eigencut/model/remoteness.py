"""How far rows lie from the nodes, and the fence beyond which they are outliers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigencut.compute.backend import Backend
from eigencut.compute.types import Floats, Hashes, Indices, Labels, Matrix
from eigencut.graph.network import Network
from eigencut.model.labelling import anchor_block
from eigencut.neighbors.spaces import (
    GRAPH_PROBES,
    DenseSpace,
    GraphSpace,
    Space,
    SparseSpace,
    canonical,
    fingerprints,
)
from eigencut.sources.rows import BlockFunction, Rows

# The rows that a score is measured over. More would blur small clusters, and with fewer a
# training row would see little but itself.
SCORED_ROWS = 3
# The score of a row that cannot be placed. Infinity has no place in a spreadsheet or a metric.
MOST_SCORE = 1e9
# Enough for a median.
GAUGED_NODES = 1000
# The largest prime below which a float32 holds every integer.
FLOAT32_PRIME = 2**24 - 3


def in_full(space: Space, squared: Any, excess: Any) -> Floats:
    """Squared distances that keep growing as rows have less in common."""
    squared = np.add(squared, excess, dtype=np.float64)
    if isinstance(space, SparseSpace) and space.cosine:
        # Unit rows without negative values are never further apart than at a right angle.
        return squared / np.maximum(1 - squared / 2, 1e-3)
    return squared


def copies_of(weights: Floats) -> Floats:
    """How many rows each node counts for: at least one, and more if it outweighs the usual."""
    return np.maximum(weights / np.median(weights), 1)


def radii(squared: Floats, copies: Floats) -> Floats:
    """The root mean square distance to as many rows as there are columns, nearest first."""
    count = squared.shape[1]
    shares = np.diff(np.minimum(copies.cumsum(axis=1), count), prepend=0) / count
    return np.sqrt((np.where(shares > 0, squared, 0) * shares).sum(axis=1))


def radii_of(space: Space, backend: Backend, copies: Floats, count: int, block: Matrix) -> Floats:
    count = min(count, len(copies))
    if isinstance(space, DenseSpace):  # a label needs one near node, but a radius needs them all
        points = space.projection.for_search(block, backend)
        found = space.index.search(points, count, GRAPH_PROBES, backend=backend)
    else:
        found = space.search(block, count, backend)
    if isinstance(space, SparseSpace) and space.cosine:
        found.squared[:, 1:] = found.squared[:, 1:].clip(max=2)  # those with nothing in common
    return radii(in_full(space, found.squared, space.excess(block)[:, None]), copies[found.index])


def scores(network: Network, rows: Rows) -> Any:
    """Each row's distance from the nodes, in units of the nodes' usual spacing."""
    space, backend, copies = network.space, rows.backend, copies_of(network.weights)
    if network.spacing is None:
        measure, usual = _graph_measure(network, backend)
    else:
        measure = partial(radii_of, space, backend, copies, SCORED_ROWS)
        usual = float(np.sqrt(in_full(space, np.median(network.spacing) ** 2, 0))) + 1e-30
    return rows.map(lambda block: np.minimum(measure(block) / usual, MOST_SCORE).astype(np.float32))


def _graph_measure(network: Network, backend: Backend) -> tuple[BlockFunction, float]:
    """A given graph's measure of a row, and its usual value.

    Distances are in units of the longest. Affinities have a sum, which is inverted.
    """
    space, matrix = network.space, network.affinity
    assert isinstance(space, GraphSpace)
    assert matrix is not None
    if space.distances:
        return lambda block: np.sqrt(space.search(block, SCORED_ROWS, backend).squared.mean(1)), 1.0

    def weakness(block: Matrix) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / np.abs(canonical(block).sum(axis=1))

    some = weakness(matrix[:: matrix.shape[0] // GAUGED_NODES + 1])
    return weakness, float(np.median(some[np.isfinite(some)])) if np.isfinite(some).any() else 1.0


def row_keys(block: Matrix) -> Hashes:
    """A hash of each row that counts every digit, though a fingerprint holds only a float32's."""
    rows = canonical(block)
    rows.data = (rows.data.view(np.uint64) % np.uint64(FLOAT32_PRIME)).astype(np.float64)
    return fingerprints(rows)


@dataclass(frozen=True)
class Fence:
    """A row is an outlier if its radius over `count` rows exceeds the limit of its anchor.

    So is one that cannot be placed, which is all that a fence with no `limits` keeps out. The rows
    with `known` keys are let in: after an update, the nodes no longer say how far out they lie.
    """

    count: int = 1
    limits: Floats | None = None
    known: Hashes | None = None

    def anchor_rows(self, network: Network, rows: Rows, labels: Labels) -> Any:
        """The node that gives each row its label, or -1 for an outlier."""
        copies = copies_of(network.weights)
        return rows.map(partial(self._anchors, network.space, rows.backend, copies, labels))

    def _anchors(
        self, space: Space, backend: Backend, copies: Floats, labels: Labels, block: Matrix
    ) -> Indices:
        anchors = anchor_block(space, backend, labels, block)
        if self.limits is None:
            return anchors
        inside = radii_of(space, backend, copies, self.count, block) <= self.limits[anchors]
        if self.known is not None and len(far := np.flatnonzero(~inside)):
            inside[far] = np.isin(row_keys(block[far]), self.known)
        return np.where(inside, anchors, np.int32(-1))
