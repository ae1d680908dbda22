"""The default method: eigenvectors, then the cheapest tolled cut of their pieces."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut.compute.backend import Backend
from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.errors import DATA, InputError
from eigencut.compute.progress import stage
from eigencut.compute.types import Array
from eigencut.eigen.library_solvers import finish_with
from eigencut.eigen.multilevel import Spectrum, solve
from eigencut.graph.building import Built, Source
from eigencut.graph.graph import Graph
from eigencut.graph.network import Network
from eigencut.model.fitted import Clustering
from eigencut.partition import balanced_cut, rounding
from eigencut.partition.counts import plainer_graph, rank_counts
from eigencut.partition.cuts import refined_cut

# The refined cut repairs rough eigenvectors. An embedding, or labels read off one, cannot.
ROUGH_TOLERANCE = 5e-3
ROUGH_ANGLE = 0.2
FINE_TOLERANCE = 1e-5
# Vectors beyond those wanted, which make the last wanted ones converge.
SPARE_VECTORS = 8
# The bound on the values in a block of eigenvectors, when fewer will do: 128 MB.
MOST_VECTOR_VALUES = 2**25
# scikit-learn's number of k-means restarts.
KMEANS_RESTARTS = 10
# With the count unknown, solve as for this many clusters: 32 vectors, which can reveal far more.
EXPECTED_CLUSTERS = 12


@dataclass(frozen=True)
class Choices:
    """What the caller has fixed about solving and cutting. None leaves it to the data."""

    n_components: int | None = None
    eigen_solver: str | None = None
    eigen_tol: float | None = None
    assign_labels: str | None = None
    n_init: int | None = None


def cluster(built: Built, counts: range, choices: Choices, source: Source) -> Clustering:
    """Cut the network into the best of `counts` clusters."""
    network, rng, diagnostics = built.network, source.rng, source.diagnostics
    require_enough_nodes(network, counts[0])
    if len(counts) == 1:
        spectrum = eigenvectors(network.graph, counts[0], choices, rng, diagnostics, source.backend)
        labels = cut(network, spectrum, counts[0], choices, rng, diagnostics)
        return Clustering(network, spectrum, labels, built.anchors)
    expected = max(EXPECTED_CLUSTERS, counts[0])
    plainer = plainer_graph(network)
    counted = network if plainer is None else replace(network, graph=plainer)
    spectrum = eigenvectors(counted.graph, expected, choices, rng, diagnostics, source.backend)
    with stage("cluster count", diagnostics.seconds):
        candidates = rank_counts(counted, spectrum, counts, rng, diagnostics)
    count = candidates[0]["n_clusters"]
    if plainer is not None or too_few_vectors(spectrum, count, choices):
        spectrum = eigenvectors(network.graph, count, choices, rng, diagnostics, source.backend)
    labels = cut(network, spectrum, count, choices, rng, diagnostics)
    return Clustering(network, spectrum, labels, built.anchors, candidates)


def too_few_vectors(spectrum: Spectrum, count: int, choices: Choices) -> bool:
    needed = count if choices.assign_labels else min(count, balanced_cut.MOST_VECTORS)
    return len(spectrum.values) < needed and not choices.n_components


def embed(network: Network, choices: Choices, source: Source) -> Spectrum:
    """The eigenvalues and vectors after the constant one. Too few nodes leave columns of zeros."""
    spectrum = eigenvectors(
        network.graph, 1, choices, source.rng, source.diagnostics, source.backend
    )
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


def eigenvectors(
    graph: Graph,
    count: int,
    choices: Choices,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
    backend: Backend,
) -> Spectrum:
    """Enough of the spectrum for a cut into `count` clusters, or all that the caller asked for."""
    if choices.n_components or choices.assign_labels:
        wanted = choices.n_components or count
        width, tolerance = wanted + SPARE_VECTORS, FINE_TOLERANCE
    else:
        affordable = max(count + SPARE_VECTORS, MOST_VECTOR_VALUES // len(graph) // 16 * 16)
        width = min(balanced_cut.vectors_wanted(count), affordable, balanced_cut.MOST_VECTORS)
        wanted, tolerance = min(count, width - SPARE_VECTORS), ROUGH_TOLERANCE
    angle = ROUGH_ANGLE * (tolerance == ROUGH_TOLERANCE and choices.eigen_tol is None)
    tolerance = tolerance if choices.eigen_tol is None else choices.eigen_tol
    with stage("eigenvectors", diagnostics.seconds):
        spectrum = solve(graph, wanted, width, tolerance, rng, angle, backend=backend)
        if choices.eigen_solver in ("arpack", "lobpcg"):
            spectrum = finish_with(choices.eigen_solver, graph, spectrum, wanted, tolerance)
    diagnostics.facts.update(n_eigenvectors=len(spectrum.values), residual=spectrum.residual)
    return spectrum


def cut(
    network: Network,
    spectrum: Spectrum,
    count: int,
    choices: Choices,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> Array:
    """Label each node with one of `count` clusters."""
    with stage("partition", diagnostics.seconds):
        if count == 1:
            return np.zeros(len(network.graph), np.int32)
        if choices.assign_labels:
            vectors = spectrum.vectors[:, : choices.n_components or count]
            return _classical_cut(vectors, network.weights, count, choices, rng)
        # An autoencoder's code may have more columns than eigenvalues.
        used = slice(choices.n_components or len(spectrum.values))
        spectrum = replace(
            spectrum, values=spectrum.values[used], vectors=spectrum.vectors[:, used]
        )
        labels, toll = refined_cut(network, spectrum, count, choices.n_init or 1, rng)
        diagnostics.facts["toll"] = float(toll * count / network.graph.mass.sum())
        return labels


def _classical_cut(
    vectors: Array, weights: Array, count: int, choices: Choices, rng: np.random.Generator
) -> Array:
    if choices.assign_labels == "kmeans":
        restarts = choices.n_init or KMEANS_RESTARTS
        labels = rounding.best_kmeans(vectors, weights, count, restarts, rng).labels
    elif choices.assign_labels == "cluster_qr":
        labels = rounding.pivoted_qr(vectors[:, :count])
    else:
        labels = rounding.discretise(vectors[:, :count], weights, rng)
    return rounding.with_count(count, labels, vectors, rng)
