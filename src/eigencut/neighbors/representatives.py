"""The bounded set of distinct, weighted rows on which a fit is solved."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import leaves_list, ward

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.threads import fill_blocks, map_blocks, rows_per_block
from eigencut.compute.types import Array, Floats, Indices, Matrix, Sparse
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Neighbours, Panels, exact_neighbours
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import assign, group_means, group_totals, lloyd
from eigencut.neighbors.projection import MOST_WIDTH, WIDEST, Projection, fit_projection, line_keys
from eigencut.neighbors.rounded_search import rounded_cells
from eigencut.neighbors.sampling import weighted_sample
from eigencut.neighbors.spaces import (
    DenseSpace,
    FeatureSpace,
    KnownRows,
    SparseSpace,
    fingerprints,
    sparse_features,
)
from eigencut.neighbors.sparse_search import InvertedIndex
from eigencut.sources.rows import Rows, to_dense

# A group holding 0.01% of the rows has 20 in a pool of this size, and none once in 10^8 fits.
POOL_ROWS = 200_000
# The most nodes of a graph over dense and over sparse rows: a second or two of work each.
MOST_NODES = 100_000
MOST_SPARSE_NODES = 32_000
# Points fill a plane so closely that neighbours among more nodes than this are too local.
# Each further dimension has room for GROWTH times as many.
PLANE_NODES = 12_000
GROWTH = 2.5
NODES_PER_CLUSTER = 60
# Up to this many nodes, their vectors fit in the cache in any order.
CACHED_NODES = 25_000
# The share of the nodes given to the rows that the others represent worst.
WORST_SHARE = 0.02
# Rows that fit the principal components: enough for 48 of them, fewer if they are very wide.
PCA_ROWS = 4096
PCA_VALUES = 2**26
# Up to this many values, measuring features in float64 adds only a millisecond or two.
SMALL_VALUES = 2**20
# Sparse rows this narrow share every column, which defeats an inverted index.
NARROW_SPARSE = 256
# Purchases and word counts fill a few hundredths of their columns, and handwriting a fifth.
SPARSE_SHARE = 0.05
# Rows closer than this share of the data's extent differ by rounding only.
RESOLUTION = 5e-7
# That extent ignores the farthest rows, unless all the others together are a speck beside at
# least this many different ones: then the speck is one row's noisy copies.
WILD_ROWS = 20


@dataclass(frozen=True)
class Representatives:
    """The nodes of the graph.

    Each has features in `points`, stands for `weights` of input rows, and is or lies close to
    the input row in `rows`. `anchors` is each input row's node, where that is already known.
    """

    space: FeatureSpace
    points: Matrix
    weights: Floats
    rows: Indices
    anchors: Indices | None

    def __len__(self) -> int:
        return len(self.weights)

    def neighbours(self, count: int, *, backend: Backend = HOST) -> Neighbours:
        """Each node's nearest other nodes: `count` of them, or all that there are."""
        return self.space.search_nodes(min(count + 1, len(self)), backend).without_selves()


def intrinsic_dimension(found: Neighbours) -> float:
    """Levina and Bickel's estimate, from how fast distance grows over ten neighbours."""
    squared = found.squared[:: len(found.squared) // 4096 + 1, :10].astype(np.float64) + 1e-40
    if squared.shape[1] < 2:
        return 1.0
    return float(2 / max(np.log(squared[:, -1:] / squared[:, :-1]).mean(), 1e-3))


def rows_per_draw(n_rows: int) -> float:
    """How many of the input's rows each one in the pool stands for."""
    return max(n_rows / POOL_ROWS, 1)


def choose_representatives(
    rows: Rows,
    sample_weight: Floats | None,
    rng: np.random.Generator,
    *,
    cosine: bool,
    n_clusters: int = 1,
    most_nodes: int = MOST_NODES,
    width: int = MOST_WIDTH,
    by_content: bool = False,
) -> Representatives:
    """Sample the rows, measure their features, merge copies, and condense what is too many.

    `by_content` takes wide rows of nearly all zeros as sparse ones, under the cosine metric.
    """
    most_sparse = min(most_nodes, MOST_SPARSE_NODES)
    (n_rows, n_columns), backend = rows.shape, rows.backend
    if rows.is_sparse and n_columns > NARROW_SPARSE:
        drawn = weighted_sample(n_rows, sample_weight, most_sparse, rng)
        return _sparse_representatives(rows, *drawn, cosine)
    size = min(PCA_ROWS, max(PCA_VALUES // n_columns, 256))
    sampled, weights = weighted_sample(n_rows, sample_weight, size, rng)
    small = n_rows * n_columns <= SMALL_VALUES
    sample = to_dense(rows.take(sampled))
    if by_content and n_columns > NARROW_SPARSE and _is_mostly_zeros(sample):
        drawn = weighted_sample(n_rows, sample_weight, most_sparse, rng)
        return _sparse_representatives(rows, *drawn, cosine=True)
    width = max(width, min(n_clusters, WIDEST))
    projection = fit_projection(sample, weights, cosine, width, small, backend=backend)

    pool, weights = weighted_sample(n_rows, sample_weight, POOL_ROWS, rng)
    points = rows.take(pool, partial(projection, backend=backend))
    # Multiples of one row differ by rounding once made unit length, however small the extent.
    rounding = 2 * float(np.finfo(np.result_type(sample.dtype, np.float32)).eps) * projection.scale
    bounds = n_clusters, most_nodes, rounding if cosine else 0.0
    chosen = among_points(projection, points, weights, pool, *bounds, rng, backend)
    return chosen if len(pool) == n_rows else replace(chosen, anchors=None)


def among_points(
    projection: Projection,
    points: Floats,
    weights: Floats,
    pool: Indices,
    n_clusters: int,
    most_nodes: int,
    tolerance: float,
    rng: np.random.Generator,
    backend: Backend,
) -> Representatives:
    """The nodes for `points`, which are the features of the rows in `pool`."""
    first, node_of = _distinct(points, tolerance)
    weights = _totals(node_of, weights)
    limit = min(most_nodes, _room(points, first, n_clusters))
    if complete := len(first) <= limit:
        points, centres = _gathered(points, first), None
    else:
        points, weights, first, centres = _condense(points, first, weights, limit, rng, backend)
    index, order, points = index_points(points, centres, backend=backend)
    anchors = np.append(np.argsort(order), -1).astype(np.int32)[node_of] if complete else None
    space = DenseSpace(projection, index)
    return Representatives(space, points, weights[order], pool[first[order]], anchors)


def _gathered(points: Floats, rows: Indices) -> Floats:
    out = np.empty((len(rows), points.shape[1]), points.dtype)
    block = rows_per_block(8 * points.shape[1])
    map_blocks(lambda some: points.take(rows[some], 0, out[some], "clip"), len(rows), block)
    return out


def _is_mostly_zeros(sample: Array) -> bool:
    """Columns that are never used say nothing of that."""
    some = sample[:: len(sample) // 128 + 1]
    if np.count_nonzero(some) >= SPARSE_SHARE * some.size:
        return False
    n_used = np.count_nonzero(sample.any(axis=0))
    return bool(
        n_used > NARROW_SPARSE and np.count_nonzero(some) < SPARSE_SHARE * len(some) * n_used
    )


def _totals(node_of: Indices, weights: Floats) -> Floats:
    if node_of.max() < 0:
        raise ValueError("Every row is all zeros, which has no direction for the cosine metric.")
    return group_totals(node_of + 1, weights)[1:]


def _distinct(points: Floats, least_tolerance: float) -> tuple[Indices, Indices]:
    """Return one row for each distinct point, and each row's point (-1 for NaN).

    Points come in an order that does not depend on the order, scale or offset of the rows.
    """
    block = rows_per_block(8 * points.shape[1])
    keys = fill_blocks(lambda rows: line_keys(points[rows]), len(points), block)
    order = np.argsort(keys)[: np.count_nonzero(~np.isnan(keys))]
    node_of = np.full(len(points), -1)
    if not len(order):
        return order, node_of
    keys = keys[order]
    tolerance = max(
        RESOLUTION * _extent(points[order[:: len(order) // 1024 + 1]], keys), least_tolerance
    )
    close = np.flatnonzero(np.diff(keys) <= tolerance * np.sqrt(points.shape[1]))
    is_new = np.ones(len(order), bool)
    close = close[np.abs(points[order[close], 0] - points[order[close + 1], 0]) <= tolerance]
    gaps = np.abs(points[order[close]] - points[order[close + 1]])
    is_new[close + 1] = gaps.max(axis=1) > tolerance
    node_of[order] = is_new.cumsum() - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), node_of


def _extent(sample: Floats, sorted_keys: Floats) -> float:
    bulk = float(np.quantile(np.abs(sample).max(axis=1), 0.95, method="higher"))
    ends = np.abs(np.append(sorted_keys[:1024], sorted_keys[-1024:]))
    # Rows that share a placeholder such as 1e20 agree in these digits, and count once.
    far = np.unique(np.log(ends[ends * RESOLUTION > bulk]).round(4))
    return float(np.exp(far[-WILD_ROWS])) if len(far) >= WILD_ROWS else bulk


def _room(points: Floats, distinct: Indices, n_clusters: int) -> int:
    """How many nodes the data's intrinsic dimension has room for."""
    least = max(PLANE_NODES, NODES_PER_CLUSTER * n_clusters)
    if len(distinct) <= least:
        return least
    probes = points[distinct[:: len(distinct) // 2048]]
    dimension = intrinsic_dimension(exact_neighbours(probes[::4], probes, 11)[:, 1:])
    return max(least, int(PLANE_NODES * GROWTH ** (min(dimension, 10) - 2)))


def _condense(
    points: Floats,
    distinct: Indices,
    weights: Floats,
    limit: int,
    rng: np.random.Generator,
    backend: Backend,
) -> tuple[Floats, Floats, Indices, Floats | None]:
    """Group the `distinct` points, which have the weights, into about `limit`.

    Return the groups' means and weights, one point of each, and centres that may index them.
    """
    n_worst = int(WORST_SHARE * limit)
    drawn = weighted_sample(len(distinct), weights, limit - n_worst, rng)[0]
    seeds, others = distinct[drawn], np.delete(distinct, drawn)
    index, order = index_points(_gathered(points, seeds), backend=backend)[:2]
    nearest = index.search(_gathered(points, others), 1, 2, backend=backend)
    # A group that the draw missed is far from every seed, so its points become nodes themselves.
    worst = others[np.sort(np.argsort(-nearest.squared[:, 0])[:n_worst])]
    kept = np.concatenate([seeds[order], worst])
    groups, shares = np.full(len(points), -1, np.int32), np.zeros(len(points))
    groups[others], shares[distinct] = nearest.index[:, 0], weights
    groups[kept] = np.arange(len(kept))
    # Few nodes cost little to index anew.
    centres = index.centres.points() if len(seeds) > CACHED_NODES else None
    means = group_means(points, shares, groups)
    return means, group_totals(groups[distinct], weights), kept, centres


def index_points(
    points: Floats, centres: Floats | None = None, *, backend: Backend = HOST
) -> tuple[CellIndex, Indices, Floats]:
    """Index points by cell. Also return the order that it numbers them in, and them so ordered."""
    if len(points) <= 512:
        index = CellIndex(Panels.pack(points[:1]), Panels.pack(points))
        return index, np.arange(len(points)), points
    centres = _cell_centres(points, backend) if centres is None else centres
    packed = Panels.pack(centres)
    cells = rounded_cells(points, packed) if backend is HOST else None
    cells = assign(points, centres, backend=backend).labels if cells is None else cells
    order, starts = group_by(cells, len(centres))
    points = _gathered(points, order)
    return CellIndex(packed, Panels.pack(points, np.diff(starts))), order, points


def _cell_centres(points: Floats, backend: Backend) -> Floats:
    n_cells = int(np.sqrt(len(points) * min(points.shape[1], 8)) / 2)
    some = points[:: max(len(points) // (16 * n_cells), 1)].copy()
    seeds = some[:: len(some) // n_cells]
    centres = lloyd(some, np.ones(len(some)), seeds, 3, backend=backend).points
    # Near cells get near numbers, so that neighbours are in the cache together.
    if len(points) > CACHED_NODES and len(centres) > 1:
        return centres[leaves_list(ward(centres))]
    return centres


def _sparse_representatives(
    rows: Rows, pool: Indices, weights: Floats, cosine: bool
) -> Representatives:
    n_parts = 1 if rows.is_sparse else len(pool) * rows.shape[1] // PCA_VALUES + 1
    sample = sp.vstack(
        [sp.csr_array(rows.take(part)) for part in np.array_split(pool, n_parts)], "csr"
    )
    scale = 1.0 if cosine else 1 / float(np.abs(sample.data).max(initial=0) or 1)
    chosen = among_sparse(sparse_features(sample, cosine, scale), weights, pool, cosine, scale)
    return chosen if len(pool) == rows.shape[0] else replace(chosen, anchors=None)


def among_sparse(
    points: Sparse, weights: Floats, pool: Indices, cosine: bool, scale: float
) -> Representatives:
    """The nodes for `points`, which are the features of the rows in `pool`."""
    placed = np.flatnonzero((np.diff(points.indptr) > 0) | (not cosine))
    keys, first, inverse = np.unique(fingerprints(points)[placed], True, True)
    node_of = np.full(len(pool), -1, np.int32)
    node_of[placed] = inverse
    weights, points = _totals(node_of, weights), points[placed[first]]
    known = KnownRows.of(keys, np.arange(len(keys)))
    space = SparseSpace(cosine, scale, InvertedIndex.of(points), known)
    return Representatives(space, points, weights, pool[placed[first]], node_of)
