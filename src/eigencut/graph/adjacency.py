"""Checking a graph that the caller supplies, and making it symmetric."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from eigencut.compute.errors import DATA, InputError, Parameter
from eigencut.compute.threads import fill_blocks, map_blocks, rows_per_block
from eigencut.compute.types import Floats, Matrix, Sparse
from eigencut.graph.affinity import SHARED_POWER, sparse_neighbour_count
from eigencut.graph.graph import Graph
from eigencut.neighbors.spaces import ROUNDING
from eigencut.sources.rows import require_finite

# Weights outside [1 / USUAL, USUAL] are rescaled, so that float32 products stay in range.
USUAL = 1e6
# Lighter edges than this, once rescaled, would give masses whose inverse overflows.
LIGHTEST = 1e-24
# A graph is regularised if this share of its nodes has one or two edges, as social, web and
# citation graphs do. Meshes and neighbour graphs do not, and regularising would harm them.
DANGLING_SHARE = 0.02
# The share of the mean degree that regularising adds. More blurs sparse graphs' real clusters.
REGULARISER = 0.2
# A graph that links this share of all pairs is counted on its nodes' strongest links.
FULL_SHARE = 0.5
# The share of its weight that such a link keeps if its ends have no neighbour in common.
LEAST_SHARED = 1e-3
# Weights are heavy-tailed if their mean square is this many times their squared mean.
HEAVY_TAIL = 4.0


@dataclass(frozen=True)
class GivenGraph:
    """A caller's graph with its weights divided by `unit`."""

    graph: Graph
    unit: float
    was_directed: bool


def require_square(matrix: Matrix, affinity: str) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            Parameter("affinity", affinity),
            " needs a square matrix with a row and a column for each node, but ",
            DATA,
            f" has shape {matrix.shape}. If its columns are features, leave ",
            Parameter("affinity"),
            " unset.",
        )


def require_no_negatives(values: Floats, name: str, advice: str = "") -> None:
    if values.size and (least := float(values.min())) < 0 and least < -ROUNDING * values.max():
        raise ValueError(
            f"Negative values in data: {name} has entries down to {least:.3g}, but "
            "none may be below zero." + advice
        )


def reject_distances(matrix: Matrix) -> None:
    """Raise for a full matrix with a zero diagonal that obeys the triangle inequality.

    So can affinities that are all within a factor of two, or made of a few levels: the test
    also asks that two nodes with a small entry have much the same row, as only distances do.
    """
    n_nodes = matrix.shape[0]
    if n_nodes < 4 or matrix.diagonal().any():
        return
    if sp.issparse(matrix) and matrix.nnz < 0.9 * n_nodes * (n_nodes - 1):
        return
    some = np.arange(0, n_nodes, n_nodes // 128 + 1)
    block = matrix[some][:, some]
    block = np.asarray(block.toarray() if sp.issparse(block) else block, np.float64)
    pairs = np.triu_indices(len(some), 1)
    entries = block[pairs]
    if np.mean(entries > 0) < 0.5 or len(np.unique(entries)) <= 2:
        return
    gaps = np.abs(block[:, None] - block)
    gaps[np.arange(len(some)), :, np.arange(len(some))] = 0
    gaps[:, np.arange(len(some)), np.arange(len(some))] = 0
    unlike = gaps.mean(axis=2)[pairs]
    if (unlike[entries == 0] > ROUNDING * entries.max()).any():
        return  # at no distance, two rows would be the same: this is a graph with missing edges
    if unlike.max() > unlike.min() and np.corrcoef(entries, unlike)[0, 1] > 0.5:
        raise InputError(
            DATA,
            " looks like distances (a zero diagonal, and small entries between similar rows), but ",
            Parameter("affinity", "precomputed"),
            " needs similarities. Use ",
            Parameter("affinity", "precomputed_nearest_neighbors"),
            ", or pass np.exp(-X**2 / (2 * scale**2)).",
        )


def read_graph(matrix: Matrix, name: str) -> GivenGraph:
    """Check a square matrix of affinities, drop its diagonal and average it with its transpose."""
    require_finite(matrix)
    adjacency = matrix if sp.issparse(matrix) else sp.csr_array(matrix.astype(np.float64))
    advice = " For cosines or correlations S, pass (1 + S) / 2. Clip other weights at zero."
    require_no_negatives(adjacency.data, name, advice)
    if adjacency.diagonal().any():
        adjacency = sp.csr_array(adjacency, dtype=np.float64)
        adjacency = adjacency - sp.diags_array(adjacency.diagonal())
    heaviest = float(adjacency.data.max(initial=0)) or 1.0
    unit = 1.0 if 1 / USUAL < heaviest < USUAL else heaviest
    weights = (adjacency.data if unit == 1 else adjacency.data / unit).astype(
        np.float32, copy=False
    )
    adjacency = sp.csr_array((weights, adjacency.indices, adjacency.indptr), shape=matrix.shape)
    if weights.min(initial=1) < LIGHTEST or not adjacency.has_canonical_format:
        adjacency = adjacency.copy()
        adjacency.sum_duplicates()
        adjacency.data[adjacency.data < LIGHTEST] = 0
        adjacency.eliminate_zeros()
    asymmetry = _asymmetry(adjacency)
    if asymmetry.max() > ROUNDING:
        adjacency = (adjacency + adjacency.T) * np.float32(0.5)
    return GivenGraph(Graph.of(adjacency), unit, bool(asymmetry.max() > 100 * ROUNDING))


def _asymmetry(adjacency: Sparse) -> Floats:
    """How far each row is from its column, seen through one product: a transpose costs more."""
    probe = np.random.default_rng(0).uniform(0.5, 1.5, adjacency.shape[0]).astype(np.float32)
    block = 2 if adjacency.nnz < 100_000 else 1
    sides = [adjacency, adjacency.T]
    out, back = fill_blocks(lambda some: np.stack([side @ probe for side in sides[some]]), 2, block)
    return np.abs(out - back) / np.maximum(out + back, LIGHTEST)


def regularised(graph: Graph) -> Graph:
    """Add to every node's degree, so that loosely tied nodes cannot form clusters."""
    regulariser = np.full(len(graph), REGULARISER * graph.degree.mean())
    return replace(graph, mass=graph.mass + regulariser, regulariser=regulariser)


def with_plain_weights(graph: Graph) -> Graph | None:
    """The graph without a floor under all its weights, or a heavy tail, if it has either."""
    n_nodes, weights = len(graph), graph.weights
    count = sparse_neighbour_count(n_nodes)
    if len(weights) > FULL_SHARE * n_nodes**2 > count * n_nodes:
        return _strongest_links(graph.adjacency(), count)
    total = graph.degree.sum()
    if len(weights) * np.einsum("i,i", weights, weights, dtype=float) <= HEAVY_TAIL * total**2:
        return None
    links = graph.adjacency()
    links.data = np.log1p(weights / np.median(weights))
    return regularised(Graph.of(links)) if graph.regulariser.any() else Graph.of(links)


def _strongest_links(adjacency: Sparse, count: int) -> Graph:
    """Each node's `count` strongest links, weakened as they are lighter or share fewer others.

    A group of fewer nodes than that has links to spare, which must not tie it to another.
    """
    n_nodes = adjacency.shape[0]

    def of_rows(rows: slice) -> tuple[Sparse, Sparse]:
        block = adjacency[rows].toarray()
        block -= np.partition(block, 1)[:, 1:2]  # the least is the diagonal's zero
        # Ties at the limit all stay, or a node's number would decide its links.
        limit = np.partition(block, -count)[:, -count, None]
        weights = block * (block / block.max(axis=1, keepdims=True).clip(LIGHTEST))
        kept = np.where((block >= limit) & (block > 0), weights, 0)
        return sp.csr_array(kept), sp.csr_array(block > limit, dtype=np.float32)

    parts = map_blocks(of_rows, n_nodes, rows_per_block(20 * n_nodes))
    links, untied = (sp.vstack(blocks, "csr") for blocks in zip(*parts, strict=True))
    selves = sp.eye_array(n_nodes, dtype=np.float32)
    # Tied links may be any number, so only the others are looked for among a neighbour's.
    circles = untied + selves
    shared = sp.diags_array(1 / circles.sum(axis=1)) @ circles @ (links.sign() + selves).T
    one_way = links * (LEAST_SHARED * links.sign()).maximum(shared.power(SHARED_POWER))
    return Graph.of(one_way + one_way.T)


def has_dangling_nodes(graph: Graph) -> bool:
    n_edges = np.diff(graph.starts)
    return bool(np.mean(n_edges <= 2) > DANGLING_SHARE and n_edges.max() > 4)
