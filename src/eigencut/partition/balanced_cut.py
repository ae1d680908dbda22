"""From eigenvectors to clusters: over-cluster into supernodes, then search for the cheapest cut.

The cost is the sum over clusters of (cut + penalty) / mass. Without that balance penalty, the
cheapest cut peels off crumbs.
"""

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.types import Floats, Labels
from eigencut.eigen.multilevel import GROUP_SIZE, LEAST_SHRINK, Spectrum, solve
from eigencut.graph.graph import Graph, contract, members_of, overlay, tight_groups
from eigencut.neighbors.kmeans import assign, farthest_seeds, lloyd
from eigencut.neighbors.projection import unit_rows
from eigencut.partition.moves import polish, search_cut
from eigencut.partition.rounding import with_count

# The search repairs rough eigenvectors: their residual, and their angle to the true ones.
ROUGH_TOLERANCE = 5e-3
ROUGH_ANGLE = 0.2
# Vectors beyond those wanted, which make the last wanted ones converge.
SPARE_VECTORS = 8
# Beyond this, more eigenvectors cost more than they help.
MOST_VECTORS = 64
# The bound on the values in a block of eigenvectors, when fewer will do: 128 MB.
MOST_VECTOR_VALUES = 2**25
# Merging supernodes takes memory that grows as their square.
MOST_SUPERNODES = 3000
# Supernodes are fitted by this many rounds of k-means, on this many nodes.
SUPERNODE_ROUNDS = 4
SUPERNODE_SAMPLE = 16_000
# The penalty follows the eigenvalues, which estimate the conductance of the graph's cuts: it is
# negligible where clusters are clean, and favours even sizes where they blur into each other.
PENALTY_OF_CUTS = 1.6
PENALTY_OF_NEXT = 0.1
# The bound on the pairs of supernodes that the attempts at a better cut visit.
ATTEMPT_WORK = 600_000
# Beyond this many edges, a stray patch is too small a share of its cluster to be worth the passes.
MOST_GROUPED_EDGES = 1_000_000


def vectors_wanted(n_clusters: int) -> int:
    """Small clusters show up late in the spectrum, so look well past the k-th eigenvector."""
    return 2 * n_clusters + SPARE_VECTORS


def rough_spectrum(
    graph: Graph,
    count: int,
    rng: np.random.Generator,
    tolerance: float | None = None,
    backend: Backend = HOST,
) -> Spectrum:
    """Enough of the spectrum for a cut into `count` clusters."""
    affordable = max(count + SPARE_VECTORS, MOST_VECTOR_VALUES // len(graph) // 16 * 16)
    width = min(vectors_wanted(count), affordable, MOST_VECTORS)
    tolerance, angle = (ROUGH_TOLERANCE, ROUGH_ANGLE) if tolerance is None else (tolerance, 0)
    wanted = min(count, width - SPARE_VECTORS)
    return solve(graph, wanted, width, tolerance, rng, angle, backend=backend)


def penalty_for(graph: Graph, values: Floats, count: int) -> float:
    """The usual balance penalty for a cut into `count` clusters."""
    rate = PENALTY_OF_CUTS * values[:count].mean() + PENALTY_OF_NEXT * values[: 2 * count + 1].max()
    return float(max(rate, 1e-9) * graph.mass.sum() / count)


def faded_embedding(spectrum: Spectrum, n_clusters: int) -> Floats:
    """Unit rows, in which the last vectors count least, as they are mostly noise."""
    values = spectrum.values[: vectors_wanted(n_clusters)]
    fading = np.sqrt(1 - 0.95 * (values - values[0]) / max(values[-1] - values[0], 1e-6))
    return unit_rows(np.multiply(spectrum.vectors[:, : len(values)], fading, dtype=np.float32))


def supernodes(graph: Graph, spectrum: Spectrum, n_clusters: int, per_cluster: float = 4) -> Labels:
    """Cluster the embedding into several groups for each cluster."""
    count = min(int(per_cluster * n_clusters) + 2 * SPARE_VECTORS, len(graph) // 2, MOST_SUPERNODES)
    count = max(count, n_clusters + n_clusters // 4 + 2)
    if count >= len(graph):
        return np.arange(len(graph), dtype=np.int32)
    points = faded_embedding(spectrum, n_clusters)
    step = len(graph) // max(SUPERNODE_SAMPLE, 10 * count) + 1
    some, mass = np.ascontiguousarray(points[::step]), graph.mass[::step].copy()
    # The farthest points include one of every small, separate group. Outliers have no degree, and
    # the dangling trees of a regularised graph hardly more than was added to it.
    degree = graph.degree[::step] + 1e-30
    firmness = (degree / (degree + graph.regulariser[::step])) ** 8
    seeds = farthest_seeds(some, np.sqrt(degree) * firmness, count)
    fitted = lloyd(some, mass, seeds, SUPERNODE_ROUNDS)
    labels = fitted.labels if step == 1 else assign(points, fitted.points).labels
    return with_count(n_clusters, labels, points)


def cheapest(
    coarse: Graph,
    count: int,
    penalty: float,
    rng: np.random.Generator,
    start: Labels | None = None,
) -> Labels:
    """Search a graph of supernodes for its cheapest cut, from the labels in `start` if given."""
    count = min(count, len(coarse))
    attempts = min(4 * count, ATTEMPT_WORK // (count**2 + len(coarse.targets)))
    start = np.arange(len(coarse)) if start is None else start
    return search_cut(coarse, start, count, penalty, attempts, rng)


def cut_in_stages(
    graph: Graph, groups: Labels, count: int, penalty: float, rng: np.random.Generator
) -> Labels:
    """Among points, supernodes' rough edges misprice cuts. So stop half-way, and polish them."""
    halves = cheapest(contract(graph, groups), 2 * count, penalty / 2, rng)[groups]
    polish(graph, halves, penalty / 2)
    groups = overlay(groups, halves)
    coarse, start = contract(graph, groups), halves[members_of(groups)]
    start = cheapest(contract(coarse, start), count, penalty, rng)[start]
    return polished(graph, cheapest(coarse, count, penalty, rng, start)[groups], penalty)


def polished(graph: Graph, labels: Labels, penalty: float) -> Labels:
    """Move ever smaller groups of nodes: a patch on the wrong side cannot cross node by node."""
    polish(graph, labels, penalty)
    if len(graph.targets) > MOST_GROUPED_EDGES:
        return labels
    groups = overlay(tight_groups(graph, GROUP_SIZE), labels)
    if 4 * (labels.max() + 1) < groups.max() < LEAST_SHRINK * len(graph):
        labels = polished(contract(graph, groups), labels[members_of(groups)], penalty)[groups]
        polish(graph, labels, penalty)
    return labels
