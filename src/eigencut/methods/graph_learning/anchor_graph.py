"""The graph that graph learning revises: rows to anchors, and anchors to anchors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigencut.compute.types import Floats, Indices, Mask
from eigencut.methods.landmarks.bipartite import Bipartite, Singular, adaptive_weights
from eigencut.neighbors.dense_search import Neighbours, exact_neighbours
from eigencut.neighbors.projection import unit_rows


@dataclass(frozen=True)
class AnchorGraph:
    """`z1` links points to anchors, and `z2` anchors to anchors. Only `live` ones are linked to."""

    points: Floats
    anchors: Floats
    n_neighbors: int
    live: Mask
    z1: Bipartite
    z2: Bipartite

    @classmethod
    def of(
        cls, points: Floats, copies: Floats, anchors: Floats, nearest: Neighbours, n_neighbors: int
    ) -> Self:
        live, weights = np.ones(len(anchors), bool), adaptive_weights(nearest.squared, n_neighbors)
        z1 = Bipartite(nearest.index, weights, copies, len(anchors))
        z2 = _between_anchors(anchors, live, n_neighbors, weights.shape[1])
        return cls(points, anchors, n_neighbors, live, z1, z2)

    def singular(self, count: int, rng: np.random.Generator) -> Singular:
        """Of Z1 above Z2."""
        z1, z2 = self.z1, self.z2
        index = np.vstack([z1.index, z2.index[self.live]])
        weights = np.vstack([z1.weights, z2.weights[self.live]])
        copies = np.append(z1.copies, z2.copies[self.live])
        return Bipartite(index, weights, copies, len(self.anchors)).singular(count, rng)

    def distances(self, embedding: Singular, equal_lengths: bool) -> Floats:
        """|f_i - g_j|^2 along Z1's links, where F above G is the embedding's left vectors."""
        axes = embedding.axes
        g = self.z2.matrix() @ axes
        if not equal_lengths:
            return self.z1.distances(axes, g.astype(np.float32))
        # The columns have unit length, so this is the rows' root mean square length.
        length = np.sqrt(axes.shape[1] / (self.z1.copies.sum() + self.live.sum()))
        return self.z1.distances(axes, (length * unit_rows(g)).astype(np.float32), length)

    def fed(self, p: Bipartite, beta: float) -> Self:
        """Z1 + beta P, with rows that still sum to one."""
        weights = (self.z1.weights + beta * p.weights) / (1 + beta)
        return replace(self, z1=replace(self.z1, weights=weights))

    def retiring(self, anchors: Indices) -> Self | None:
        """Link the points of these anchors to others. None if too few others would be left."""
        live, index, weights = self.live.copy(), self.z1.index.copy(), self.z1.weights.copy()
        live[anchors], width = False, index.shape[1]
        if live.sum() < width:
            return None
        moved = ~live[index].all(axis=1)
        found = exact_neighbours(self.points[moved], self.anchors[live], width)
        index[moved] = np.flatnonzero(live)[found.index]
        weights[moved] = adaptive_weights(found.squared, self.n_neighbors)
        z2 = _between_anchors(self.anchors, live, self.n_neighbors, width)
        return replace(self, live=live, z1=replace(self.z1, index=index, weights=weights), z2=z2)


def _between_anchors(anchors: Floats, live: Mask, n_neighbors: int, width: int) -> Bipartite:
    """Z2, padded with links of no weight to Z1's `width`, so that the two stack."""
    found = exact_neighbours(anchors, anchors[live], min(n_neighbors + 2, live.sum()))
    others = found[:, 1:] if live.sum() > 1 else found  # the nearest is the anchor itself
    padding = (0, 0), (0, width - others.index.shape[1])
    index = np.pad(np.flatnonzero(live).astype(np.int32)[others.index], padding)
    weights = np.pad(adaptive_weights(others.squared, n_neighbors), padding)
    return Bipartite(index, weights, np.ones(len(anchors)), len(anchors))
