"""From neighbours to the weights of a graph."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Array, Sparse
from eigencut.stages.adjacency import regularised
from eigencut.stages.graph import Graph
from eigencut.stages.neighbours import Neighbours
from eigencut.stages.sparse_search import squared_lengths

# More rows have room for more neighbours: this many at 2,000 rows, growing as the fifth root.
NEIGHBOURS = 20
# Large graphs keep to about this many edges; their clusters hold so many that few a node do.
MOST_EDGES = 900_000
LEAST_NEIGHBOURS = 10
# The neighbours whose distances set a node's own scale.
SCALE_NEIGHBOURS = 10
# The Gaussian's variance for each intrinsic dimension. In many dimensions all neighbours are
# about equally far, and what differences there are are noise.
VARIANCE_PER_DIMENSION = 0.5
KERNEL_POWER = 1.3
# An edge between two clusters has few shared neighbours; this power makes that count.
SHARED_POWER = 3
# How many hops away a node looks for its density peak, and how much a valley weakens its edges.
PEAK_HOPS = 10
VALLEY_POWER = 2
# A node's mass is its degree plus this many mean degrees, so sizes count rows more than edges.
EVEN_MASS = 8.0
# No edge is lighter, so that an outlier still follows its neighbours.
FAINTEST = 1e-9
ONE_WAY = 0.4
MASS_VALLEY = 0.3


def neighbour_count(n_nodes: int) -> int:
    wanted = NEIGHBOURS * (n_nodes / 2000) ** 0.2
    return round(min(wanted, max(MOST_EDGES / n_nodes, LEAST_NEIGHBOURS)))


def node_spacing(found: Neighbours) -> Array:
    """Each node's root mean square distance to its nearest few."""
    nearest = found.squared[:, : min(SCALE_NEIGHBOURS, len(found.squared) // 6 + 1)]
    return np.sqrt(nearest.sum(axis=1) / max(nearest.shape[1], 1) + np.float32(1e-36))


@kernel
def _count_shared(index: Array, first: int, marks: Array, shared: Array) -> None:
    for row in range(len(shared)):
        node = first + row
        marks[node] = node
        for other in index[node]:
            marks[other] = node
        for place in range(index.shape[1]):
            count = 1
            for beyond in index[index[node, place]]:
                count += marks[np.uint32(beyond)] == node
            shared[row, place] = count / (index.shape[1] + 1)


def shared_neighbours(index: Array) -> Array:
    """For each edge, the share of its ends' neighbourhoods, themselves included, that is common."""

    def count(rows: slice) -> Array:
        shared = np.empty(index[rows].shape, np.float32)
        _count_shared(index, rows.start, np.full(len(index), -1, np.int32), shared)
        return shared

    return fill_blocks(count, len(index), rows_per_block(4 * index.shape[1] ** 2))


@kernel
def _spread_least(index: Array, values: Array, out: Array) -> None:
    for node in range(len(index)):
        least = out[node]
        for other in index[node]:
            least = min(least, values[np.uint32(other)])
            out[np.uint32(other)] = min(out[np.uint32(other)], values[node])
        out[node] = min(out[node], least)


def relative_density(found: Neighbours) -> Array:
    """The neighbour radius at the densest node nearby over the node's own: 1 on a peak."""
    radius = np.sqrt(found.squared.mean(axis=1) + np.float32(1e-36))
    nearest, least = np.ascontiguousarray(found.index[:, :SCALE_NEIGHBOURS]), radius
    for _ in range(PEAK_HOPS):
        previous, least = least, least.copy()
        _spread_least(nearest, previous, least)
    return least / radius


def directed_graph(index: Array, weights: Array, n_targets: int | None = None) -> Sparse:
    """The CSR array with weights[i, j] in row i and column index[i, j]."""
    starts = np.arange(len(index) + 1, dtype=np.int32) * np.int32(index.shape[1])
    shape = len(index), n_targets or len(index)
    return sp.csr_array((weights.ravel(), index.ravel(), starts), shape=shape, copy=True)


def symmetric_graph(index: Array, weights: Array, node_weights: Array) -> Sparse:
    """Average a neighbour graph with its transpose. Heavier nodes have heavier edges."""
    roots = np.sqrt(node_weights / (2 * node_weights.mean())).astype(np.float32)
    one_way = directed_graph(index, weights * roots[:, None] * roots[index])
    if ONE_WAY != 1:
        return (one_way + one_way.T) * ONE_WAY + one_way.minimum(one_way.T) * (2 - 2 * ONE_WAY)
    return one_way + one_way.T


def sparse_graph(found: Neighbours, points: Sparse, node_weights: Array) -> Graph:
    """For sparse rows: weigh each edge by the cosine of its ends, and regularise."""
    lengths = squared_lengths(points).astype(np.float32) + np.float32(1e-30)
    own, other = lengths[:, None], lengths[found.index]
    cosines = (own + other - found.squared) / (2 * np.sqrt(own) * np.sqrt(other))
    weights = cosines.clip(0) ** SPARSE_POWER * shared_neighbours(found.index) ** SPARSE_SHARED
    links = symmetric_graph(found.index, np.maximum(weights, FAINTEST), node_weights)
    d = links.sum(1).astype("f4") ** -np.float32(SPARSE_NORM)
    links.data *= d[links.indices] * d.repeat(np.diff(links.indptr))
    graph = Graph.of(links)
    return replace(graph, mass=graph.mass + SPARSE_EVEN * graph.mass.mean())
SPARSE_EVEN = 2.0
SPARSE_NORM = 0.0


SPARSE_POWER = 2.0
SPARSE_SHARED = 0.0


def adaptive_graph(
    found: Neighbours, spacing: Array, dimension: float, node_weights: Array, bridges: Array
) -> Graph:
    """Weigh each edge by its length, its shared neighbours and the density valley that it is in."""
    if not found.index.size:
        return Graph.of(sp.csr_array((1, 1)))
    index = found.index
    valley = relative_density(found) ** (VALLEY_POWER / 2)
    scale = spacing * np.float32(np.sqrt(VARIANCE_PER_DIMENSION * dimension))

    def weigh(rows: slice) -> Array:
        with np.errstate(over="ignore"):
            lengths = found.squared[rows] / (scale[rows, None] * scale[index[rows]])
            return np.exp(-(lengths**KERNEL_POWER)) * valley[rows, None] * valley[index[rows]]

    weights = fill_blocks(weigh, len(index), rows_per_block(30 * index.shape[1]))
    weights *= shared_neighbours(index) ** SHARED_POWER
    adjacency = symmetric_graph(index, np.maximum(weights, FAINTEST), node_weights)
    if len(bridges):
        ends = bridges.ravel(), bridges[:, ::-1].ravel()
        adjacency += sp.csr_array((np.full(bridges.size, FAINTEST, "f4"), ends), adjacency.shape)
    graph = Graph.of(adjacency)
    node_weights = node_weights * valley**MASS_VALLEY
    even = EVEN_MASS * graph.mass.sum() * node_weights / node_weights.sum()
    return replace(graph, mass=graph.mass + even)
