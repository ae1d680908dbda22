"""From neighbours to the weights of a graph."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.threads import fill_blocks, map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Sparse
from eigencut.graph.graph import Graph
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.sparse_search import squared_lengths

# More rows have room for more neighbours: this many at 2,000 rows, growing as the fifth root.
NEIGHBOURS = 20
# Large graphs keep to about this many edges; their clusters hold so many that few a node do.
MOST_EDGES = 900_000
LEAST_NEIGHBOURS = 10
# The neighbours whose distances set a node's own scale.
SCALE_NEIGHBOURS = 10
# The Gaussian's variance for each intrinsic dimension. In many dimensions all neighbours are
# about equally far, and what differences there are are noise.
VARIANCE_PER_DIMENSION = 0.4
# An edge between two clusters has few shared neighbours; this power makes that count.
SHARED_POWER = 2
# How many hops away a node looks for its density peak, and how much a valley weakens its edges.
PEAK_HOPS = 10
VALLEY_POWER = 1.6
# A node's mass is its degree plus this many mean degrees, so sizes count rows more than edges.
EVEN_MASS = 8.0
# No node counts for more than this many times one that outweighs this share of the nodes.
HEAVIEST = 10
HEAVY_QUANTILE = 0.95
# No edge is lighter, so that an outlier still follows its neighbours.
FAINTEST = 1e-9
# Text needs twice the neighbours, as most of a document's share only a word or two with it. Its
# degrees say more about a row than those of points do, so its masses are evened less.
MOST_SPARSE_NEIGHBOURS = 40
SPARSE_EVEN_MASS = 2.0


def _room_for_neighbours(n_nodes: int) -> float:
    return NEIGHBOURS * (n_nodes / 2000) ** 0.2


def neighbour_count(n_nodes: int) -> int:
    return round(min(_room_for_neighbours(n_nodes), max(MOST_EDGES / n_nodes, LEAST_NEIGHBOURS)))


def sparse_neighbour_count(n_nodes: int) -> int:
    return round(min(2 * _room_for_neighbours(n_nodes), MOST_SPARSE_NEIGHBOURS))


def scale_neighbours(n_nodes: int) -> int:
    return min(SCALE_NEIGHBOURS, n_nodes // 6 + 1)


def tempered(weights: Floats) -> Floats:
    """Cap the weight of a much-repeated row, which would otherwise pay to be a cluster alone."""
    if weights.max() <= HEAVIEST * weights.min():
        return weights
    return np.minimum(weights, HEAVIEST * np.quantile(weights, HEAVY_QUANTILE, method="higher"))


def node_spacing(found: Neighbours) -> Floats:
    """Each node's root mean square distance to its nearest few."""
    nearest = found.squared[:, : scale_neighbours(len(found.squared))]
    return np.sqrt(nearest.sum(axis=1) / max(nearest.shape[1], 1) + np.float32(1e-36))


@kernel
def _count_shared(index: Indices, first: int, marks: Indices, shared: Floats) -> None:
    for row in range(len(shared)):
        node = first + row
        marks[node] = node
        for place in range(index.shape[1]):
            marks[index[node, place]] = node
        for place in range(index.shape[1]):
            other, count = np.uint32(index[node, place]), 1
            for beyond in range(index.shape[1]):
                count += marks[np.uint32(index[other, beyond])] == node
            shared[row, place] = count / (index.shape[1] + 1)


def overlaps(index: Indices, rows: slice) -> Floats:
    """For these nodes' edges: the share of the ends' neighbourhoods, themselves included, that is
    common."""
    shared = np.empty(index[rows].shape, np.float32)
    _count_shared(index, rows.start, np.full(len(index), -1, np.int32), shared)
    return shared


@kernel
def _spread_least(index: Indices, values: Floats, out: Floats) -> None:
    for node in range(len(index)):
        least = out[node]
        for other in index[node]:
            least = min(least, values[np.uint32(other)])
            out[np.uint32(other)] = min(out[np.uint32(other)], values[node])
        out[node] = min(out[node], least)


def relative_density(found: Neighbours) -> Floats:
    """The neighbour radius at the densest node nearby over the node's own: 1 on a peak."""
    radius = np.sqrt(found.squared.mean(axis=1) + np.float32(1e-36))
    nearest, least = np.ascontiguousarray(found.index[:, :SCALE_NEIGHBOURS]), radius
    for _ in range(PEAK_HOPS):
        previous, least = least, least.copy()
        _spread_least(nearest, previous, least)
    return least / radius


def directed_graph(index: Indices, weights: Floats, n_targets: int | None = None) -> Sparse:
    """The CSR array with weights[i, j] in row i and column index[i, j]."""
    starts = np.arange(len(index) + 1, dtype=np.int32) * np.int32(index.shape[1])
    shape = len(index), n_targets or len(index)
    return sp.csr_array((weights.ravel(), index.ravel(), starts), shape=shape, copy=True)


@kernel
def _join_directions(
    index: Indices,
    weights: Floats,
    roots: Floats,
    arriving: Indices,
    starts: Indices,
    first: int,
    sizes: Indices,
    targets: Indices,
    sums: Floats,
) -> None:
    """`arriving` lists flat places in `index` by target. The last node's edges come out first."""
    places, count = np.full(len(index), -1, np.int32), np.uint32(index.shape[1])
    end, flat = 0, weights.ravel()
    for row in range(len(sizes) - 1, -1, -1):
        node, begin = np.uint32(first + row), end
        for place in range(count):
            other = np.uint32(index[node, place])
            targets[np.uint64(end)], places[other] = other, end
            sums[np.uint64(end)] = weights[node, place] * roots[node] * roots[other]
            end += 1
        for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            edge = np.uint32(arriving[entry])
            other = np.uint32(edge // count)
            is_new = places[other] < begin
            at = np.uint64(end if is_new else places[other])
            targets[at] = other
            sums[at] += flat[edge] * roots[other] * roots[node]
            end += is_new
        sizes[row] = end - begin


def symmetric_graph(index: Indices, weights: Floats, node_weights: Floats) -> Sparse:
    """Average a neighbour graph with its transpose. Heavier nodes have heavier edges."""
    roots = np.sqrt(node_weights / (2 * node_weights.mean())).astype(np.float32)
    edges = np.ascontiguousarray(index), np.ascontiguousarray(weights, np.float32), roots
    (arriving, starts), sizes = group_by(index, len(index)), np.zeros(len(index) + 1, np.int32)

    def join(rows: slice) -> tuple[Indices, Floats]:
        room = index[rows].size + starts[rows.stop] - starts[rows.start]
        targets, sums = np.empty(room, np.int32), np.zeros(room, np.float32)
        _join_directions(*edges, arriving, starts, rows.start, sizes[1:][rows], targets, sums)
        used = sizes[1:][rows].sum()
        return targets[:used][::-1], sums[:used][::-1]

    parts = map_blocks(join, len(index), rows_per_block(32 * index.shape[1]))
    targets, sums = map(np.concatenate, zip(*parts, strict=True))
    links = sp.csr_array((sums, targets, sizes.cumsum(dtype=np.int32)), (len(index),) * 2)
    if not sums.all():
        links.eliminate_zeros()
    return links


def sparse_graph(found: Neighbours, points: Sparse, node_weights: Floats) -> Graph:
    """For sparse rows: weigh each edge by the squared cosine of its ends."""
    lengths = squared_lengths(points).astype(np.float32) + np.float32(1e-30)
    own, other = lengths[:, None], lengths[found.index]
    cosines = (own + other - found.squared) / (2 * np.sqrt(own) * np.sqrt(other))
    weights = np.maximum(cosines.clip(0) ** 2, FAINTEST)
    links = symmetric_graph(found.index, weights, node_weights)
    return _evened(Graph.of(links), node_weights, SPARSE_EVEN_MASS)


def adaptive_graph(found: Neighbours, dimension: float, node_weights: Floats) -> Graph:
    """Weigh each edge by its length, its shared neighbours and the density valley that it is in."""
    index = found.index
    if not index.size:
        return Graph.of(sp.csr_array((1, 1)))
    valley = relative_density(found) ** (VALLEY_POWER / 2)
    scale = node_spacing(found) * np.float32(np.sqrt(VARIANCE_PER_DIMENSION * dimension))

    def weigh(rows: slice) -> Floats:
        shared = overlaps(index, rows)
        with np.errstate(over="ignore"):
            lengths = found.squared[rows] / (scale[rows, None] * scale.take(index[rows]))
            weights = np.exp(-lengths) * shared**SHARED_POWER
        weights *= valley[rows, None] * valley.take(index[rows])
        return np.maximum(weights, FAINTEST)

    weights = fill_blocks(weigh, len(index), rows_per_block(4 * index.shape[1] ** 2))
    adjacency = symmetric_graph(index, weights, node_weights)
    return _evened(Graph.of(adjacency), node_weights, EVEN_MASS)


def _evened(graph: Graph, node_weights: Floats, mean_degrees: float) -> Graph:
    extra = mean_degrees * graph.mass.sum() * node_weights / node_weights.sum()
    return replace(graph, mass=graph.mass + extra)
