"""The default method: a graph's eigenvectors, then a search among proposals."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut.compute.errors import DATA, InputError
from eigencut.compute.progress import stage
from eigencut.compute.types import Floats, Labels
from eigencut.eigen.library_solvers import finish_with
from eigencut.eigen.multilevel import Spectrum, solve
from eigencut.graph import adjacency
from eigencut.graph.building import Built, Source
from eigencut.graph.graph import Graph
from eigencut.graph.network import Network
from eigencut.model.fitted import Clustering
from eigencut.neighbors.representatives import rows_per_draw
from eigencut.partition import rounding
from eigencut.partition.balanced_cut import SPARE_VECTORS, rough_spectrum
from eigencut.partition.constraints import Constraints
from eigencut.partition.counts import rank_counts
from eigencut.partition.nodes import Nodes
from eigencut.partition.search import search

# An embedding, or labels read off one, needs finer eigenvectors than the search does.
FINE_TOLERANCE = 1e-5
# scikit-learn's number of k-means runs.
KMEANS_RUNS = 10
# With the count unknown, solve as for this many clusters, which can reveal far more.
EXPECTED_CLUSTERS = 20


@dataclass(frozen=True)
class Choices:
    """What the caller has fixed about solving and cutting. None leaves it to the data."""

    n_components: int | None = None
    eigen_solver: str | None = None
    eigen_tol: float | None = None
    assign_labels: str | None = None
    n_init: int | None = None
    least_rows: int | None = None


def cluster(
    built: Built,
    counts: range,
    choices: Choices,
    source: Source,
    constraints: Constraints | None = None,
) -> Clustering:
    """Cut the network into the best of `counts` clusters."""
    network, diagnostics = built.network, source.diagnostics
    require_enough_nodes(network, counts[0])
    count, candidates = counts[0], []
    nodes = nodes_of(built, max(count, EXPECTED_CLUSTERS * (len(counts) > 1)), choices, source)
    if len(counts) > 1:
        with stage("cluster count", diagnostics.seconds):
            if constraints is not None:
                count = min(max(count, constraints.least_count()), counts[-1])
            counts = range(count, min(counts[-1], len(network.graph)) + 1)
            ranked = rank_counts(as_drawn(nodes, source), counts, constraints)
            candidates = [one._asdict() for one in ranked]
        count = candidates[0]["n_clusters"]
        if not choices.n_components and count > EXPECTED_CLUSTERS:
            nodes = nodes_of(built, count, choices, source)
    spectrum, stability, jury = (nodes.as_given or nodes).spectrum, None, None
    with stage("partition", diagnostics.seconds):
        if count == 1:
            labels = np.zeros(len(network.graph), np.int32)
        elif choices.assign_labels:
            vectors = spectrum.vectors[:, : choices.n_components or count]
            labels = _classical_cut(vectors, network.weights, count, choices, source.rng)
        else:
            verdict = search(
                nodes, count, choices.n_init or 1, source.rng, choices.least_rows or 0, constraints
            )
            labels, stability, jury = verdict.labels, verdict.stability, verdict.jury
            diagnostics.facts.update(proposal=next(iter(verdict.scores)), proposals=verdict.scores)
    # Labels that the search did not make are steered afterwards, as any method's are.
    honoured = None if stability is None else constraints
    return Clustering(
        network, spectrum, labels, built.anchors, candidates, stability, jury, None, honoured
    )


def nodes_of(built: Built, count: int, choices: Choices, source: Source) -> Nodes:
    """What a search for about `count` clusters needs."""
    graph, weights = built.network.graph, built.network.weights
    rows = weights / min(weights.mean(), 1)  # weights that are shares still stand for rows

    def of(graph: Graph) -> Nodes:
        spectrum, used = eigenvectors(graph, count, choices, source), slice(choices.n_components)
        return Nodes(
            graph,
            replace(spectrum, values=spectrum.values[used], vectors=spectrum.vectors[:, used]),
            rows,
        )

    if not built.network.adaptive:
        plain = adjacency.with_plain_weights(graph)
        return of(graph) if plain is None else replace(of(plain), as_given=of(graph))
    space = built.network.space
    if space.kind == "points":
        return replace(of(graph), points=space.points())
    return replace(of(graph), words=space.points())


def as_drawn(nodes: Nodes, source: Source) -> Nodes:
    """One stray in a sample is no evidence of a cluster, however many rows it stands for."""
    return replace(nodes, rows=nodes.rows / rows_per_draw(source.rows.shape[0]))


def embed(network: Network, choices: Choices, source: Source) -> Spectrum:
    """The eigenvalues and vectors after the constant one. Too few nodes leave columns of zeros."""
    spectrum = eigenvectors(network.graph, 1, choices, source)
    wanted = slice(1, choices.n_components)
    values, vectors = spectrum.values[wanted], spectrum.vectors[:, wanted] / np.sqrt(network.unit)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    missing = (choices.n_components or 1) - 1 - len(values)
    values, vectors = np.pad(values, (0, missing)), np.pad(vectors, [(0, 0), (0, missing)])
    return Spectrum(values, vectors, spectrum.residual)


def require_enough_nodes(network: Network, count: int) -> None:
    if count > len(network.graph):
        raise InputError(
            f"Asked for {count} clusters, but ",
            DATA,
            f" has only {len(network.graph)} distinct rows.",
        )


def eigenvectors(graph: Graph, count: int, choices: Choices, source: Source) -> Spectrum:
    """Enough of the spectrum for a cut into `count` clusters, or all that the caller asked for."""
    rng, backend, wanted = source.rng, source.backend, choices.n_components or count
    tolerance = FINE_TOLERANCE if choices.eigen_tol is None else choices.eigen_tol
    with stage("eigenvectors", source.diagnostics.seconds):
        if choices.n_components or choices.assign_labels:
            spectrum = solve(graph, wanted, wanted + SPARE_VECTORS, tolerance, rng, backend=backend)
        else:
            spectrum = rough_spectrum(graph, count, rng, choices.eigen_tol, backend)
        if choices.eigen_solver in ("arpack", "lobpcg"):
            wanted = min(wanted, len(spectrum.values))
            spectrum = finish_with(choices.eigen_solver, graph, spectrum, wanted, tolerance)
    source.diagnostics.facts.update(n_eigenvectors=len(spectrum.values), residual=spectrum.residual)
    return spectrum


def _classical_cut(
    vectors: Floats, weights: Floats, count: int, choices: Choices, rng: np.random.Generator
) -> Labels:
    if choices.assign_labels == "kmeans":
        return rounding.kmeans_labels(vectors, weights, count, rng, choices.n_init or KMEANS_RUNS)
    if choices.assign_labels == "cluster_qr":
        labels = rounding.pivoted_qr(vectors[:, :count])
    else:
        labels = rounding.discretise(vectors[:, :count], weights, rng)
    return rounding.with_count(count, labels, vectors)
