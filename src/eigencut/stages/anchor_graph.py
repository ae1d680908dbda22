"""The graph that graph learning revises: rows to anchors, and anchors to anchors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array, Sparse
from eigencut.stages.bipartite import Bipartite, adaptive_weights, link_matrix
from eigencut.stages.neighbours import Neighbours, exact_neighbours


@dataclass(frozen=True)
class AnchorGraph:
    """`z1[i, j]` links point i to anchor `index[i, j]`. Only `live` anchors are linked to."""

    points: Array
    copies: Array
    anchors: Array
    n_neighbors: int
    live: Array
    index: Array
    z1: Array
    z2: Sparse

    @classmethod
    def of(
        cls, points: Array, copies: Array, anchors: Array, nearest: Neighbours, n_neighbors: int
    ) -> Self:
        live, z1 = np.ones(len(anchors), bool), adaptive_weights(nearest.squared, n_neighbors)
        z2 = _between_anchors(anchors, live, n_neighbors)
        return cls(points, copies, anchors, n_neighbors, live, nearest.index, z1, z2)

    def weighted(self, weights: Array) -> Bipartite:
        """The graph of the points alone, with `weights` in place of Z1's."""
        return Bipartite.of(link_matrix(self.index, weights, len(self.anchors)), self.copies)

    def stacked(self) -> Bipartite:
        """Z1 above Z2."""
        z1 = link_matrix(self.index, self.z1, len(self.anchors))
        return Bipartite.of(sp.vstack([z1, self.z2], "csr"), np.append(self.copies, self.live))

    def fed(self, p: Array, beta: float) -> Self:
        """Z1 + beta P, with rows that still sum to one."""
        return replace(self, z1=(self.z1 + beta * p) / (1 + beta))

    def retiring(self, anchors: Array) -> Self | None:
        """Link the points of these anchors to others. None if too few others would be left."""
        live, width = self.live.copy(), self.index.shape[1]
        live[anchors] = False
        if live.sum() < width:
            return None
        index, z1, moved = self.index.copy(), self.z1.copy(), ~live[self.index].all(axis=1)
        found = exact_neighbours(self.points[moved], self.anchors[live], width)
        index[moved] = np.flatnonzero(live)[found.index]
        z1[moved] = adaptive_weights(found.squared, self.n_neighbors)
        z2 = _between_anchors(self.anchors, live, self.n_neighbors)
        return replace(self, live=live, index=index, z1=z1, z2=z2)


def _between_anchors(anchors: Array, live: Array, n_neighbors: int) -> Sparse:
    found = exact_neighbours(anchors, anchors[live], min(n_neighbors + 2, live.sum()))
    others = found[:, 1:] if live.sum() > 1 else found  # the nearest is the anchor itself
    weights = adaptive_weights(others.squared, n_neighbors)
    return link_matrix(np.flatnonzero(live)[others.index], weights, len(anchors))
