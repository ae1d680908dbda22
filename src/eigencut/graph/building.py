"""From the input to the graph that is cut, for each kind of `affinity`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.backend import Backend
from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.errors import FitWarning, InputError, Parameter, Part
from eigencut.compute.progress import stage
from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Mask, Matrix
from eigencut.graph import adjacency, affinity
from eigencut.graph.graph import Graph, components, contract
from eigencut.graph.knowledge import Knowledge
from eigencut.graph.network import Network
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.projection import MOST_WIDTH
from eigencut.neighbors.representatives import (
    MOST_NODES,
    Representatives,
    choose_representatives,
    intrinsic_dimension,
)
from eigencut.neighbors.spaces import (
    GraphSpace,
    KnownRows,
    canonical,
    graph_keys,
    smallest_in_rows,
)
from eigencut.sources.rows import Rows, require_finite

# A named affinity is exact up to this many rows. Beyond, a kernel is taken between this many
# weighted landmarks, and neighbours are searched among principal components.
EXACT_ROWS = 3000
# Asking for many neighbours leaves room for fewer nodes: the bound on their product.
MOST_ASKED_EDGES = 20_000_000
# A kernel that links a smaller share of the distinct rows than this leaves their labels to chance.
LEAST_LINKED_ROWS = 0.1


@dataclass(frozen=True)
class Source:
    """What a recipe is given: the rows, and where to draw randomness and to report."""

    rows: Rows
    sample_weight: Floats | None
    cosine: bool
    rng: np.random.Generator
    diagnostics: Diagnostics
    # Leaving out outliers, or adding rows to a model's, takes another way to choose the nodes.
    choose: Callable[..., Representatives] = choose_representatives
    known: Knowledge | None = None

    @property
    def backend(self) -> Backend:
        return self.rows.backend


@dataclass(frozen=True)
class Built:
    """A network, and each row's node where building it has settled that."""

    network: Network
    anchors: Indices | None


def represent(source: Source, **options: Any) -> Representatives:
    with stage("representatives", source.diagnostics.seconds):
        chosen = source.choose(
            source.rows, source.sample_weight, source.rng, cosine=source.cosine, **options
        )
    facts = source.diagnostics.facts
    facts.update(
        metric="cosine" if chosen.space.cosine else "euclidean", n_representatives=len(chosen)
    )
    facts.update(n_features_used=chosen.points.shape[1])
    if chosen.anchors is None:
        facts["approximation"] = (
            f"solved on {len(chosen):,} weighted representatives; "
            "every row takes the label of its nearest"
        )
    return chosen


def network_of(chosen: Representatives, graph: Graph, found: Neighbours) -> Built:
    """The network of a graph whose nodes are the representatives."""
    spacing = affinity.node_spacing(found)
    return Built(Network(chosen.space, chosen.weights, chosen.rows, graph, spacing), chosen.anchors)


def adaptive(source: Source, n_clusters: int, n_neighbors: int | None, by_content: bool) -> Built:
    """The default: a neighbour graph whose count, scale and weights come from the data."""
    most_nodes = min(MOST_NODES, MOST_ASKED_EDGES // (n_neighbors or 1))
    chosen = represent(source, n_clusters=n_clusters, most_nodes=most_nodes, by_content=by_content)
    usual_count, weigh = _ADAPTIVE[chosen.space.kind]
    with stage("neighbours", source.diagnostics.seconds):
        found = chosen.neighbours(n_neighbors or usual_count(len(chosen)), backend=source.backend)
    source.diagnostics.facts["n_neighbors"] = found.index.shape[1]
    with stage("graph", source.diagnostics.seconds):
        graph = weigh(chosen, found, source.diagnostics)
    built = network_of(chosen, graph, found)
    return replace(built, network=replace(built.network, adaptive=True))


def _weigh_points(chosen: Representatives, found: Neighbours, diagnostics: Diagnostics) -> Graph:
    diagnostics.facts["intrinsic_dimension"] = dimension = intrinsic_dimension(found)
    return affinity.adaptive_graph(found, dimension, affinity.tempered(chosen.weights))


def _weigh_sparse(chosen: Representatives, found: Neighbours, _: Diagnostics) -> Graph:
    return affinity.sparse_graph(found, chosen.points, affinity.tempered(chosen.weights))


# For each kind of space: how many neighbours a node has, and how their edges are weighed.
_ADAPTIVE = {
    "points": (affinity.neighbour_count, _weigh_points),
    "sparse": (affinity.sparse_neighbour_count, _weigh_sparse),
}


def nearest_neighbours(source: Source, n_clusters: int, n_neighbors: int | None) -> Built:
    """scikit-learn's graph: unit edges to `n_neighbors` rows, the row itself being one."""
    n_rows, n_columns = source.rows.shape
    chosen = represent(
        source,
        n_clusters=n_clusters,
        most_nodes=min(MOST_NODES, MOST_ASKED_EDGES // (n_neighbors or 1)),
        width=n_columns if n_rows <= EXACT_ROWS else MOST_WIDTH,
    )
    count = n_neighbors or min(affinity.LEAST_NEIGHBOURS, affinity.neighbour_count(len(chosen)))
    with stage("neighbours", source.diagnostics.seconds):
        found = chosen.neighbours(count - 1, backend=source.backend)
    source.diagnostics.facts["n_neighbors"] = found.index.shape[1] + 1
    links = affinity.symmetric_graph(found.index, np.ones_like(found.squared), chosen.weights)
    _warn_of_parts(source, links)
    built = network_of(chosen, Graph.of(links), found)
    return replace(built, network=replace(built.network, loops=1.0))


def _warn_of_parts(source: Source, links: Matrix) -> None:
    if (n_parts := connected_components(links, connection="strong")[0]) > 1:
        problem = f"Graph is not fully connected: it has {n_parts} parts. "
        source.diagnostics.warnings.append(
            FitWarning(problem, "Raise ", Parameter("n_neighbors"), " to join them.")
        )


def kernel(
    source: Source, similarity: Callable[[Matrix], Matrix], hint: Callable[[Matrix], list[Part]]
) -> Built:
    """A kernel between all rows, or between weighted landmarks if the rows are too many.

    `hint` says what to change if the kernel links nothing, given the rows that it was tried on.
    """
    chosen = represent(source, most_nodes=EXACT_ROWS)
    n_rows = source.rows.shape[0]
    exact = chosen.anchors is not None and n_rows <= EXACT_ROWS and chosen.anchors.min() >= 0
    with stage("graph", source.diagnostics.seconds):
        used = np.arange(n_rows) if exact else np.sort(chosen.rows)
        sample = source.rows.take(used)
        matrix = similarity(sample)
        given = adjacency.read_graph(matrix, "the kernel's matrix")
        if exact and chosen.anchors is not None:
            graph = contract(_weighted(given.graph, source.sample_weight), chosen.anchors)
        else:
            nodes = np.argsort(chosen.rows).astype(np.int32)
            graph = contract(_weighted(given.graph, chosen.weights[nodes]), nodes)
    if len(graph) > 1 and np.mean(graph.degree > 0) < LEAST_LINKED_ROWS:
        raise InputError("The affinity between (nearly) any two rows is zero. ", *hint(sample))
    built = network_of(chosen, graph, chosen.neighbours(affinity.SCALE_NEIGHBOURS))
    network = replace(built.network, unit=given.unit, affinity=matrix if exact else None)
    return replace(built, network=network)


def _weighted(graph: Graph, weights: Floats | None) -> Graph:
    """The graph as if each node were repeated in proportion to its weight."""
    if weights is None:
        return graph
    scale = sp.diags_array(weights / weights.mean())
    return Graph.of(sp.csr_array(scale @ graph.adjacency() @ scale))


def precomputed(source: Source, matrix: Matrix, least_nodes: int, regularise: bool) -> Built:
    """The caller's affinities. Fragments are left out if `least_nodes` remain."""
    with stage("graph", source.diagnostics.seconds):
        adjacency.require_square(matrix, "precomputed")
        given = adjacency.read_graph(matrix, "the affinity matrix")
        adjacency.reject_distances(matrix)
        source.diagnostics.facts["symmetrised"] = given.was_directed
        built = _given(source, matrix, given.graph, given.unit, least_nodes, distances=False)
        graph = built.network.graph
        regularise = regularise and adjacency.has_dangling_nodes(graph)
        source.diagnostics.facts["regularised"] = regularise
        graph = adjacency.regularised(graph) if regularise else graph
    return replace(built, network=replace(built.network, graph=graph, affinity=matrix))


def precomputed_neighbours(source: Source, matrix: Matrix, n_neighbors: int | None) -> Built:
    """Unit edges to each row's `n_neighbors` smallest stored distances."""
    with stage("graph", source.diagnostics.seconds):
        adjacency.require_square(matrix, "precomputed_nearest_neighbors")
        require_finite(matrix)
        values = matrix.data if sp.issparse(matrix) else matrix
        adjacency.require_no_negatives(values, "the distance matrix")
        n_rows = matrix.shape[0]
        count = min(n_neighbors or affinity.LEAST_NEIGHBOURS, n_rows)
        index = fill_blocks(
            lambda rows: smallest_in_rows(matrix[rows], count).index,
            n_rows,
            rows_per_block(20 * values.size / n_rows),
        )
        one_way = affinity.directed_graph(index.clip(0), (index >= 0) * 0.5)
        links = one_way + one_way.T
        _warn_of_parts(source, links)
        graph = adjacency.read_graph(links, "the neighbour graph").graph
        built = _given(source, matrix, graph, float(values.max(initial=0)) or 1.0, n_rows, True)
    source.diagnostics.facts["n_neighbors"] = count
    return replace(built, network=replace(built.network, affinity=links, unit=1.0))


def _given(
    source: Source, matrix: Matrix, graph: Graph, unit: float, least_nodes: int, distances: bool
) -> Built:
    source.diagnostics.facts["n_isolated"] = int(np.count_nonzero(graph.degree == 0))
    weights = np.ones(len(graph)) if source.sample_weight is None else source.sample_weight
    graph, counted = _weighted(graph, source.sample_weight), weights > 0
    options = (_without_fragments(graph, least_nodes), graph.degree > 0)
    keep = next((keep for keep in options if keep.sum() >= least_nodes), counted)
    if source.known is not None:
        keep[source.known.rows] = True
    anchors = np.where(keep, keep.cumsum() - 1, -1).astype(np.int32)
    block = rows_per_block(
        8 * graph.starts[-1] / len(graph) if sp.issparse(matrix) else 8 * len(graph)
    )
    keys = fill_blocks(lambda rows: graph_keys(canonical(matrix[rows]), unit), len(graph), block)
    space = GraphSpace(distances, unit, anchors, KnownRows.of(keys[counted], anchors[counted]))
    graph = graph if keep.all() else graph.subgraph(keep)
    network = Network(space, weights[keep], np.flatnonzero(keep), graph, unit=unit)
    # Nodes of no weight are placed by their links afterwards, as new ones are.
    return Built(network, anchors if counted.all() else None)


def _without_fragments(graph: Graph, room: int) -> Mask:
    """Chance leaves components of up to about log(n) nodes beside one of n, which would use up the
    clusters. If there is `room` for all components, half that many nodes make one."""
    parts = components(graph)
    sizes = np.bincount(parts)
    least = np.log(sizes.max()) / (2 if np.count_nonzero(sizes > 1) <= room else 1)
    return (sizes > max(least, 1))[parts]
