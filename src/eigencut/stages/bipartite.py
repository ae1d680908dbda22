"""Graphs that link points to landmarks: their weights, components and singular vectors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Array, Sparse
from eigencut.stages.affinity import directed_graph
from eigencut.stages.eigenvectors import solve
from eigencut.stages.graph import Graph

# The landmarks are few, so their eigenvectors can be nearly exact.
TOLERANCE = 1e-5
SPARE_VECTORS = 6
# A singular value is not divided by below this: its vector is rounding.
LEAST_SINGULAR = 1e-3


def neighbour_margins(squared: Array, count: int) -> Array:
    """e[count] - e[j] for the `count` smallest of each row's ascending squared distances e."""
    count = min(count, squared.shape[1] - 1)
    return squared[:, count : count + 1].astype(np.float64) - squared[:, :count]


def adaptive_weights(squared: Array, count: int) -> Array:
    """Nie's adaptive neighbours: the margins, scaled to sum to one. Ties share equally."""
    margins, weights = neighbour_margins(squared, count), np.zeros(squared.shape)
    weights[:, : margins.shape[1]] = margins
    weights[~weights.any(axis=1), : max(margins.shape[1], 1)] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def project_on_simplex(values: Array) -> Array:
    """For each row, the nearest non-negative row that sums to one."""
    values = values - values.max(axis=1, keepdims=True)  # or large values would swamp the one
    sums = np.sort(values, axis=1)[:, ::-1].cumsum(axis=1)
    level = ((sums - 1) / np.arange(1, values.shape[1] + 1)).max(axis=1, keepdims=True)
    return (values - level).clip(0)


def link_distances(points: Array, landmarks: Array, index: Array) -> Array:
    """The squared distance from point i to landmark `index[i, j]`."""

    def of_block(rows: slice) -> Array:
        gaps = landmarks.take(index[rows], axis=0)
        gaps -= points[rows, None]
        return np.einsum("ijk,ijk->ij", gaps, gaps)

    return fill_blocks(of_block, len(index), rows_per_block(16 * index.shape[1] * points.shape[1]))


def link_matrix(index: Array, weights: Array, n_landmarks: int) -> Sparse:
    """Points by landmarks, with no stored zeros."""
    links = directed_graph(index, weights, n_landmarks)
    links.eliminate_zeros()
    return links


@dataclass(frozen=True)
class Singular:
    """The leading singular triples of links / sqrt(column sums).

    `landmarks` holds the right vectors over those square roots, so that a point lies at the mean
    of its landmarks when its singular value is one. A landmark with no links lies at the origin.
    """

    values: Array
    points: Array
    landmarks: Array
    residual: float


@dataclass(frozen=True)
class Bipartite:
    """`links` is points by landmarks, with rows that sum to one. `gram` joins the landmarks."""

    links: Sparse
    gram: Sparse

    @classmethod
    def of(cls, links: Sparse, copies: Array) -> Self:
        """Each point counts as `copies` of itself."""
        repeated = links.copy()
        repeated.data *= copies.repeat(np.diff(links.indptr))
        return cls(links, repeated.T.tocsr() @ links)

    def components(self) -> Array:
        """Number each point's connected component. A landmark with no links is not one."""
        of_landmark = connected_components(self.gram, directed=False)[1]
        of_point = of_landmark[self.links.indices[self.links.indptr[:-1]]]
        return (np.cumsum(np.bincount(of_point) > 0, dtype=np.int32) - 1)[of_point]

    def singular(self, count: int, rng: np.random.Generator) -> Singular:
        """Solve the landmarks' graph, whose Laplacian has the eigenvalues 1 - singular value^2."""
        sums = self.gram.sum(axis=1)
        linked, unit = sums > 0, sums.mean()
        gram = self.gram[linked][:, linked] / unit
        graph = Graph.of(sp.csr_array(gram - sp.diags_array(gram.diagonal())))
        graph = replace(graph, mass=sums[linked] / unit)
        spectrum = solve(graph, count, count + SPARE_VECTORS, TOLERANCE, rng)
        values = np.sqrt((1 - spectrum.values[:count]).clip(0))
        landmarks = np.zeros((len(sums), len(values)))
        landmarks[linked] = spectrum.vectors[:, :count] / np.sqrt(unit)
        points = self.links @ (landmarks / values.clip(LEAST_SINGULAR))
        return Singular(values, points, landmarks, spectrum.residual)
