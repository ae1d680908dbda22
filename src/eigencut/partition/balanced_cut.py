"""From eigenvectors to clusters: over-cluster into pieces, then search for the cheapest cut.

The cost is the sum over clusters of (cut + toll) / mass. Without the toll, the cheapest cut peels
off crumbs.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.types import Array
from eigencut.eigen.multilevel import GROUP_SIZE, LEAST_SHRINK, Spectrum
from eigencut.graph.graph import Graph, contract, tight_groups
from eigencut.neighbors.kmeans import kmeans
from eigencut.neighbors.projection import unit_rows
from eigencut.partition.moves import cuts_and_masses, polish, search
from eigencut.partition.rounding import with_count

# Beyond this, more eigenvectors cost more than they help.
MOST_VECTORS = 64
# Pieces for each eigenvector wanted; merging them takes memory that grows as their square.
PIECES_PER_VECTOR = 2
MOST_PIECES = 3000
PIECE_ROUNDS = 5
# The last vectors are mostly noise, so they fade by this power of their distance from the end.
FADE = 0.5
# The toll follows the eigenvalues, which estimate the conductance of the graph's cuts: it is
# negligible where clusters are clean, and favours even sizes where they blur into each other.
TOLL_OF_CUTS = 1.6
TOLL_OF_NEXT = 0.1
# In graphs and text even clear clusters have many edges out, so that toll evens out their sizes.
# Yet real networks and near-copies make tight knots, which only a heavy toll keeps from being
# clusters. So they are cut under both of these multiples of it.
LIGHT_TOLL = 0.03
HEAVY_TOLL = 1.5
# Attempts at a better cut for each cluster, and the bound on the pairs that they visit.
ATTEMPTS_PER_CLUSTER = 4
ATTEMPT_WORK = 600_000
SWEEPS = 20
# Beyond this many edges, a stray patch is too small a share of its cluster to be worth the passes.
MOST_GROUPED_EDGES = 1_000_000
# An edge this much lighter than those around it does not hold a piece together.
WEAK_SHARE = 0.05


def vectors_wanted(n_clusters: int) -> int:
    """Small clusters show up late in the spectrum, so look well past the k-th eigenvector."""
    return 2 * n_clusters + 8


def toll_for(graph: Graph, values: Array, count: int) -> float:
    """The toll for a cut into `count` clusters."""
    rate = TOLL_OF_CUTS * values[:count].mean() + TOLL_OF_NEXT * values[: 2 * count + 1].max()
    return float(max(rate, 1e-9) * graph.mass.sum() / count)


def make_pieces(
    graph: Graph,
    spectrum: Spectrum,
    n_clusters: int,
    rng: np.random.Generator,
    count: int | None = None,
) -> Array:
    """Cluster the embedding into `count` pieces: by default, several for each cluster."""
    wanted = vectors_wanted(n_clusters)
    count = min(count or PIECES_PER_VECTOR * wanted, len(graph) // 2, MOST_PIECES)
    count = max(count, n_clusters + n_clusters // 4 + 2)
    if count >= len(graph):
        return np.arange(len(graph), dtype=np.int32)
    values, vectors = spectrum.values[:wanted], spectrum.vectors[:, :wanted]
    fading = (1 - 0.95 * (values - values[0]) / max(values[-1] - values[0], 1e-6)) ** FADE
    points = unit_rows(vectors * fading.astype(np.float32))
    size = max(4000, 10 * count)
    pieces = kmeans(points, graph.mass, count, rng, rounds=PIECE_ROUNDS, sample_size=size).labels
    if wanted > MOST_VECTORS:
        pieces = _split_loose_parts(graph, pieces, 3 * count)
    return with_count(n_clusters, pieces, points, rng)


def _split_loose_parts(graph: Graph, pieces: Array, most: int) -> Array:
    """Too few eigenvectors lump unrelated groups: make up to `most` of them pieces too."""
    sources = graph.sources()
    usual = (graph.degree / np.maximum(np.diff(graph.starts), 1)).astype(np.float32)
    firm = graph.weights > WEAK_SHARE * np.minimum(usual[sources], usual[graph.targets])
    firm &= pieces[sources] == pieces[graph.targets]
    links = sp.csr_array((firm[firm], (sources[firm], graph.targets[firm])), (len(graph),) * 2)
    parts = connected_components(links, connection="strong")[1]
    sizeable = np.bincount(parts, graph.mass)[parts] > graph.mass.sum() / min(most, MOST_PIECES)
    return np.where(sizeable, pieces.max() + 1 + parts, pieces)


def cut_cost(graph: Graph, labels: Array, toll: float) -> float:
    cuts, masses = cuts_and_masses(graph, labels)
    return float(np.sum((cuts + toll) / masses))


def merge_pieces(
    graph: Graph,
    pieces: Array,
    count: int,
    toll: float,
    rng: np.random.Generator,
    start: Array | None = None,
) -> Array:
    """Search the graph of pieces, from the labels in `start` if given, and polish the nodes."""
    coarse = contract(graph, pieces)
    groups = np.arange(len(coarse))
    if start is not None:
        groups[pieces] = start
    count = min(count, len(coarse))
    attempts = min(ATTEMPTS_PER_CLUSTER * count, ATTEMPT_WORK // (count**2 + len(coarse.targets)))
    labels = search(coarse, groups, count, toll, attempts, rng)[pieces]
    polish(graph, labels, toll, SWEEPS)
    return labels


def merge_in_stages(
    graph: Graph, pieces: Array, count: int, toll: float, rng: np.random.Generator
) -> Array:
    """Among points, the pieces' rough edges misprice cuts. So stop half-way, and polish them."""
    halves = merge_pieces(graph, pieces, 2 * count, toll / 2, rng)
    labels = merge_pieces(graph, halves, count, toll, rng)
    return merge_pieces(graph, overlay(overlay(pieces, halves), labels), count, toll, rng, labels)


def polish_in_groups(graph: Graph, labels: Array, toll: float) -> Array:
    """Move ever smaller groups of nodes: a patch on the wrong side cannot cross node by node."""
    if len(graph.targets) > MOST_GROUPED_EDGES:
        return labels
    groups = overlay(tight_groups(graph, GROUP_SIZE), labels)
    if 4 * (labels.max() + 1) < groups.max() < LEAST_SHRINK * len(graph):
        coarse = np.empty(groups.max() + 1, np.int32)
        coarse[groups] = labels
        labels = polish_in_groups(contract(graph, groups), coarse, toll)[groups]
    polish(graph, labels, toll, SWEEPS)
    return labels


def overlay(first: Array, second: Array) -> Array:
    """Number the groups of nodes that two labellings both keep together."""
    keys = first.astype(np.int64) * (int(second.max()) + 1) + second
    if keys.max() > 16 * len(keys):
        return np.unique(keys, return_inverse=True)[1].astype(np.int32)
    return (np.cumsum(np.bincount(keys) > 0, dtype=np.int32) - 1)[keys]
