"""Graphs that link points to landmarks: their weights, components and singular vectors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.jit import kernel
from eigencut.compute.threads import map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels, Sparse
from eigencut.eigen.multilevel import solve
from eigencut.graph.affinity import directed_graph
from eigencut.graph.graph import Graph
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import group_totals

# The landmarks are few, so their eigenvectors can be nearly exact.
TOLERANCE = 1e-4
SPARE_VECTORS = 6
# A singular value is not divided by below this: its vector is rounding.
LEAST_SINGULAR = 1e-3


def neighbour_margins(squared: Floats, count: int) -> Floats:
    """e[count] - e[j] for the `count` smallest of each row's ascending squared distances e."""
    count = min(count, squared.shape[1] - 1)
    return squared[:, count : count + 1].astype(np.float64) - squared[:, :count]


def adaptive_weights(squared: Floats, count: int) -> Floats:
    """Nie's adaptive neighbours: the margins, scaled to sum to one. Ties share equally."""
    margins, weights = neighbour_margins(squared, count), np.zeros(squared.shape)
    weights[:, : margins.shape[1]] = margins
    weights[~weights.any(axis=1), : max(margins.shape[1], 1)] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def project_on_simplex(values: Floats) -> Floats:
    """For each row, the nearest non-negative row that sums to one."""
    values = values - values.max(axis=1, keepdims=True)  # or large values would swamp the one
    sums = np.sort(values, axis=1)[:, ::-1].cumsum(axis=1)
    level = ((sums - 1) / np.arange(1, values.shape[1] + 1)).max(axis=1, keepdims=True)
    return (values - level).clip(0)


def link_matrix(index: Indices, weights: Floats, n_landmarks: int) -> Sparse:
    """Points by landmarks, with no stored zeros."""
    links = directed_graph(index, weights, n_landmarks)
    links.eliminate_zeros()
    return links


@dataclass(frozen=True)
class Singular:
    """The leading singular values and vectors of links / sqrt(column sums).

    `landmarks` holds the right vectors over those square roots; one with no links is at the origin.
    """

    values: Floats
    landmarks: Floats
    residual: float

    @property
    def axes(self) -> Floats:
        """A point's row of the left vectors is its links times this."""
        return (self.landmarks / self.values.clip(LEAST_SINGULAR)).astype(np.float32)


@dataclass(frozen=True)
class Bipartite:
    """Point i counts as `copies[i]`, and links to landmark `index[i, j]` by `weights[i, j]`.

    A point's weights sum to one. A graph is rebuilt in every round of learning, where SciPy's
    sparse products would take most of the time, so kernels work on these arrays.
    """

    index: Indices
    weights: Floats
    copies: Floats
    n_landmarks: int

    def matrix(self) -> Sparse:
        return link_matrix(self.index, self.weights, self.n_landmarks)

    def components(self) -> Labels:
        """Number each point's connected component. A landmark with no links is not one."""
        of_landmark = connected_components(self._gram, connection="strong")[1]
        return of_landmark[self._nodes.max(axis=1)]

    def singular(self, count: int, rng: np.random.Generator) -> Singular:
        """Solve the landmarks' graph, whose Laplacian has the eigenvalues 1 - singular value^2."""
        linked = self._sums > 0
        graph = replace(Graph.of(self._gram), mass=self._sums[linked] / self._unit)
        spectrum = solve(graph, count, count + SPARE_VECTORS, TOLERANCE, rng)
        values = np.sqrt((1 - spectrum.values[:count]).clip(0))
        landmarks = np.zeros((self.n_landmarks, len(values)), np.float32)
        landmarks[linked] = spectrum.vectors[:, :count] / np.sqrt(self._unit)
        return Singular(values, landmarks, spectrum.residual)

    def distances(self, axes: Floats, landmarks: Floats, length: float = 0) -> Floats:
        """The squared length of each link, with a point at its links times `axes`.

        With a `length`, each point is first scaled to that distance from the origin.
        """
        squared = np.empty(self.index.shape)

        def measure(rows: slice) -> None:
            links, place = (self.index[rows], self.weights[rows]), np.empty_like(axes[0])
            _measure_links(*links, axes, landmarks, float(length), place, squared[rows])

        map_blocks(measure, len(squared), rows_per_block(4 * self.index.shape[1] * axes.shape[1]))
        return squared

    @cached_property
    def _sums(self) -> Floats:
        weights = self.weights * self.copies[:, None]
        return group_totals(self.index.ravel(), weights.ravel(), self.n_landmarks)

    @property
    def _unit(self) -> float:
        """The mean column sum, which keeps the landmarks' graph within the range of float32."""
        return float(self.copies.sum()) / self.n_landmarks

    @cached_property
    def _nodes(self) -> Indices:
        """`index`, numbered among the landmarks that have links, and -1 where there is no link."""
        numbers = np.cumsum(self._sums > 0, dtype=np.int32) - 1
        return np.where(self.weights > 0, numbers[self.index], np.int32(-1))

    @cached_property
    def _gram(self) -> Sparse:
        """The transposed links times the links, without its diagonal, over `_unit`."""
        nodes, count = self._nodes, int(np.count_nonzero(self._sums))
        room = min(nodes.size * nodes.shape[1], count * count)
        gram = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(count + 1, np.int32)
        shares = self.copies / self._unit
        _join_landmarks(nodes, self.weights, shares, *group_by(nodes, count), np.zeros(count), gram)
        values, targets, starts = gram
        return sp.csr_array((values[: starts[-1]], targets[: starts[-1]], starts), (count, count))


@kernel
def _join_landmarks(
    nodes: Indices,
    weights: Floats,
    shares: Floats,
    links: Indices,
    link_starts: Indices,
    sums: Floats,
    gram: tuple[Floats, Indices, Indices],
) -> None:
    values, targets, starts = gram
    width, end = nodes.shape[1], 0
    for node in range(len(sums)):
        for link in links[link_starts[node] : link_starts[node + 1]]:
            point, own = divmod(link, width)
            for column in range(width):
                other = nodes[point, column]
                product = shares[point] * weights[point, own] * weights[point, column]
                if other != node and product > 0:
                    if sums[other] == 0:
                        targets[end] = other
                        end += 1
                    sums[other] += product
        for edge in range(starts[node], end):
            values[edge], sums[targets[edge]] = sums[targets[edge]], 0
        starts[node + 1] = end


@kernel
def _measure_links(
    index: Indices,
    weights: Floats,
    axes: Floats,
    landmarks: Floats,
    length: float,
    place: Floats,
    squared: Floats,
) -> None:
    for point in range(len(index)):
        place[:] = 0
        for column in range(index.shape[1]):
            weight, row = np.float32(weights[point, column]), axes[index[point, column]]
            for axis in range(len(place)):
                place[axis] += weight * row[axis]
        norm = 0.0
        for value in place:
            norm += np.float64(value) ** 2
        scale = length / np.sqrt(norm) if length > 0 and norm > 0 else 1.0
        for column in range(index.shape[1]):
            total, row = 0.0, landmarks[index[point, column]]
            for axis in range(len(place)):
                total += (scale * place[axis] - row[axis]) ** 2
            squared[point, column] = total
