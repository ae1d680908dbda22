"""Groups that empty space separates.

A neighbour graph says that two groups are unlinked, but not how far apart they are, so it can
neither join the nearest two nor tell a small distant cluster from a crumb. Distances can.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from eigencut.compute.jit import kernel
from eigencut.compute.types import Array
from eigencut.neighbors.dense_search import Neighbours, exact_neighbours
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import group_means

# An edge this many times longer than the spacing at its denser end crosses empty space.
GAP_FACTOR = 3.0
# An island is truly apart beyond this many typical spacings, kept between these shares of the
# typical island's radius: in many dimensions, one spacing is already most of a radius.
APART_SPACINGS = 10.0
APART_RADII = (0.3, 1.0)
# Gaps are measured between about this many nodes, and at least one from each island.
PROBES = 1500
# A large island holds this share of an average cluster.
LARGE_SHARE = 0.25
# A small island is more than a few outliers from this size, or this multiple of sqrt(rows).
LEAST_ROWS = 3
LEAST_ROOT_SHARE = 0.05


@dataclass(frozen=True)
class Islands:
    """Each node's island, and the shortest bridges that join all islands.

    `bridges` holds pairs of nodes, shortest first. The first `n_short` cross narrow gaps; the rest
    lead to islands that are truly apart.
    """

    of_node: Array
    bridges: Array
    n_short: int

    def merged(self, weights: Array, count: int) -> Array | None:
        """If there are `count` large islands or more, join the nearest until `count` are left."""
        large = self._large(weights, count)
        spare = np.count_nonzero(large) - count
        if spare < 0:
            return None
        joined = DisjointSet(range(len(large)))
        for a, b in self.of_node[self.bridges]:
            a, b = joined[a], joined[b]
            if large[a] and large[b]:
                if spare == 0:
                    continue
                spare -= 1
            joined.merge(a, b)
            large[joined[a]] = large[a] or large[b]
        roots = [joined[island] for island in range(len(large))]
        return np.unique(roots, return_inverse=True)[1].astype(np.int32)[self.of_node]

    def outposts(self, weights: Array, count: int) -> Array:
        """Number the small, distant groups that deserve one of `count` clusters; the rest are -1.

        None does unless there is room for them all beside the large islands.
        """
        numbers = self._distant(weights, count)
        room = count - max(self._large(weights, count).sum(), 1)
        return numbers if numbers.max() < room else np.full_like(numbers, -1)

    def count_missed(self, weights: Array, labels: Array) -> int:
        """How many more clusters it takes to give each large or distant island its own."""
        count = int(labels.max()) + 1
        large, distant = self._large(weights, count), self._distant(weights, count)
        island = np.where(large[self.of_node], self.of_node + distant.max() + 1, distant)
        kept = island >= 0
        if not kept.any():
            return 0
        table = sp.csr_array((weights[kept], (island[kept], labels[kept])))
        homes = table[np.diff(table.indptr) > 0].argmax(axis=1)
        return len(homes) - len(np.unique(homes))

    def _distant(self, weights: Array, count: int) -> Array:
        ends = self.of_node[self.bridges[: self.n_short]]
        land = _components(ends[:, 0], ends[:, 1], len(self.bridges) + 1)
        weights = weights / min(weights.mean(), 1)  # weights that are shares still stand for rows
        sizes, total = np.bincount(land[self.of_node], weights), weights.sum()
        least = max(LEAST_ROWS, LEAST_ROOT_SHARE * np.sqrt(total))
        small = (sizes >= least) & (sizes < LARGE_SHARE * total / count)
        return np.where(small, small.cumsum() - 1, -1)[land][self.of_node]

    def _large(self, weights: Array, count: int) -> Array:
        return np.bincount(self.of_node, weights) >= LARGE_SHARE * weights.sum() / count


def _components(sources: Array, targets: Array, n_nodes: int) -> Array:
    links = sp.csr_array((np.ones(len(sources)), (sources, targets)), shape=(n_nodes, n_nodes))
    return connected_components(links, directed=False)[1]


@kernel
def _number_islands(index: Array, squared: Array, limits: Array, parent: Array) -> int:
    """Union-find over the short edges. SciPy would first build and transpose their matrix."""
    for node in range(len(parent)):
        parent[node] = node
    for node in range(len(parent)):
        for place in range(index.shape[1]):
            one, other = node, index[node, place]
            if squared[node, place] > min(limits[one], limits[other]):
                continue
            # Rem's method: every parent is lower than its child.
            while parent[one] != parent[other]:
                if parent[one] < parent[other]:
                    one, other = other, one
                above, parent[one] = parent[one], parent[other]
                one = above
    count = 0
    for node in range(len(parent)):
        is_root = parent[node] == node
        parent[node] = count if is_root else parent[parent[node]]
        count += is_root
    return count


def find_islands(points: Array, weights: Array, found: Neighbours, spacing: Array) -> Islands:
    """`spacing` is each point's typical distance to its neighbours in `found`."""
    of_node = np.empty(len(points), np.int32)
    n_islands = _number_islands(
        found.index, found.squared, np.square(GAP_FACTOR * spacing), of_node
    )
    if n_islands == 1:
        return Islands(of_node, np.empty((0, 2), np.int32), 0)
    offsets = points - group_means(points, weights, of_node)[of_node]
    radius = np.sqrt(weights @ np.einsum("ij,ij->i", offsets, offsets) / weights.sum())
    apart = np.clip(APART_SPACINGS * np.median(spacing), *(radius * np.array(APART_RADII)))
    bridges, squared = _shortest_bridges(points, of_node)
    return Islands(of_node, bridges, int(np.count_nonzero(squared <= apart**2)))


def _shortest_bridges(points: Array, of_node: Array) -> tuple[Array, Array]:
    """Prim's spanning tree over the islands, measured between a sample of their nodes."""
    n_islands = of_node.max() + 1
    order, starts = group_by(of_node, n_islands)
    chosen = np.zeros(len(order), bool)
    chosen[:: len(order) // PROBES + 1] = chosen[starts[:-1]] = True
    outside = order[chosen]
    gap, shore = np.full(len(outside), np.inf, np.float32), np.zeros(len(outside), np.int32)
    bridges, lengths = np.empty((n_islands - 1, 2), np.int32), np.empty(n_islands - 1)
    island = 0
    for step in range(n_islands - 1):
        stay = of_node[outside] != island
        added, outside, gap, shore = outside[~stay], outside[stay], gap[stay], shore[stay]
        nearest = exact_neighbours(points[outside], points[added], 1)[:, 0]
        closer = nearest.squared < gap
        gap[closer], shore[closer] = nearest.squared[closer], added[nearest.index[closer]]
        best = gap.argmin()
        bridges[step], lengths[step] = (outside[best], shore[best]), gap[best]
        island = of_node[outside[best]]
    by_length = np.argsort(lengths, kind="stable")
    return bridges[by_length], lengths[by_length]
