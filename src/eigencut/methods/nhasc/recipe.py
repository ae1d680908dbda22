"""NHASC (Wang and others, 2021), its variant on raw features, and the NJW method it builds on."""

from dataclasses import dataclass

import numpy as np

from eigencut.compute.errors import FitWarning, InputError, Parameter
from eigencut.compute.progress import stage
from eigencut.eigen.multilevel import solve
from eigencut.graph import affinity
from eigencut.graph.building import EXACT_ROWS, MOST_ASKED_EDGES, Source, network_of, represent
from eigencut.graph.graph import Graph
from eigencut.methods import default
from eigencut.methods.embedding_labels import joined_components
from eigencut.methods.nhasc import pairs
from eigencut.methods.nhasc.eigenvalue_jump import has_more_parts, jumps
from eigencut.methods.nhasc.fourier import fourier_features
from eigencut.model.fitted import Clustering
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.projection import MOST_WIDTH, unit_rows
from eigencut.neighbors.representatives import MOST_NODES, Representatives
from eigencut.partition.rounding import kmeans_labels

# K: text needs more, as most of a document's neighbours share only a word or two with it.
NEIGHBOURS = {"points": 10, "sparse": 30}
# K is at most the rows of one of this many equal groups, or of one cluster if that is fewer.
LEAST_GROUPS = 4
# The K largest weights are sought among this many times K nearest neighbours. Weights fall with
# distance, and among more pairs the Fourier features' noise would choose them.
CANDIDATE_FACTOR = 1.5
# Raw cosines also depend on where a pair lies, so all pairs are weighed while that is cheap.
EVERY_RAW_PAIR_NODES = 500
# Sigma is the distance within which this share of the nodes have K neighbours. Half of it cuts
# sparse regions into crumbs, and twice it lets the arms of a spiral touch.
SIGMA_QUANTILE = 0.9
# The other nodes' weights would vanish, and make a cluster of each stray pair. So with that sigma,
# a weight is at least this over (1 + distance^2 / sigma^2)^2.
TAIL = 0.1
# No kept weight is lighter, so that a row whose weights all vanish still follows its neighbours.
FAINTEST = 1e-12
# The bound on nodes times Fourier features: 512 MB.
MOST_FEATURE_VALUES = 2**27
# Vectors beyond those wanted: one shows the last jump, and the rest speed convergence.
SPARE_VECTORS = 6
# A jump is read from eigenvalues near zero, which takes a finer solve than k-means needs.
JUMP_TOLERANCE = 1e-4
LABEL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Options:
    """With `every_pair`, no weight is dropped. None leaves K or sigma to the data."""

    variant: str
    n_neighbors: int | None
    every_pair: bool
    sigma: float | None
    n_fourier: int
    pca: bool


def cluster(source: Source, counts: range, options: Options) -> Clustering:
    rng, diagnostics, backend = source.rng, source.diagnostics, source.backend
    most_nodes = min(
        EXACT_ROWS if options.every_pair else MOST_NODES,
        MOST_ASKED_EDGES // (2 * (options.n_neighbors or 1)),
        MOST_FEATURE_VALUES // options.n_fourier,
    )
    width = MOST_WIDTH if options.pca and options.variant != "raw" else source.rows.shape[1]
    chosen = represent(source, n_clusters=counts[0], most_nodes=most_nodes, width=width)
    usual = NEIGHBOURS[chosen.space.kind]
    n_neighbors = options.n_neighbors or min(usual, len(chosen) // max(counts[0], LEAST_GROUPS) + 1)
    with stage("neighbours", diagnostics.seconds):
        found = chosen.neighbours(int(CANDIDATE_FACTOR * n_neighbors), backend=backend)
    # 1 to 3. Fourier features, cosine-scaled Gaussian weights, and the K largest of each row.
    with stage("graph", diagnostics.seconds):
        built = network_of(chosen, _graph(source, chosen, found, n_neighbors, options), found)
    network = built.network
    default.require_enough_nodes(network, counts[0])
    # 4. The eigenvectors of the normalised Laplacian.
    with stage("eigenvectors", diagnostics.seconds):
        tolerance = JUMP_TOLERANCE if len(counts) > 1 else LABEL_TOLERANCE
        width = counts[-1] + SPARE_VECTORS
        spectrum = solve(network.graph, counts[-1], width, tolerance, rng, backend=backend)
    diagnostics.facts.update(n_eigenvectors=len(spectrum.values), residual=spectrum.residual)
    # 5. The cluster count is where the eigenvalues jump.
    candidates = jumps(spectrum.values, counts)
    count = candidates[0]["n_clusters"]
    if len(counts) > 1 and has_more_parts(spectrum.values, counts[-1]):
        diagnostics.warnings.append(
            FitWarning(
                "The graph has more than ",
                Parameter("max_clusters", counts[-1]),
                " separate parts, so some share a cluster. Raise ",
                Parameter("max_clusters"),
                ", or ",
                Parameter("n_neighbors"),
                " to join them.",
            )
        )
    # 6. k-means on the row-normalised eigenvectors.
    with stage("partition", diagnostics.seconds):
        points, labels = unit_rows(spectrum.vectors[:, :count]), None
        if has_more_parts(spectrum.values, count):
            labels = joined_components(built, count, source)
        if labels is None:
            labels = kmeans_labels(points, chosen.weights, count, rng, backend=backend)
    return Clustering(network, spectrum, labels, built.anchors, candidates)


def _graph(
    source: Source, chosen: Representatives, found: Neighbours, n_neighbors: int, options: Options
) -> Graph:
    """W + W^T, with heavier edges between nodes that stand for more rows."""
    if len(chosen) == 1:
        return Graph.of(affinity.directed_graph(found.index, found.squared))
    unit = chosen.space.scale
    radii = np.sqrt(found.squared[:, :n_neighbors][:, -1])
    usual = float(np.quantile(radii, SIGMA_QUANTILE)) or 1.0
    sigma = usual if options.sigma is None else options.sigma * unit
    weighs_all = options.variant == "raw" and len(chosen) <= EVERY_RAW_PAIR_NODES
    index = pairs.all_others(len(chosen)) if options.every_pair or weighs_all else found.index
    if options.variant == "fourier":
        features = fourier_features(chosen.points, sigma, options.n_fourier, source.rng)
        measured = pairs.measure_pairs(features, index)
        weights = pairs.gaussian(measured.squared, measured.cosines)
        squared = measured.squared if options.every_pair else found.squared
    else:
        points = chosen.points.astype(np.float64)
        # Raw cosines are those seen from the input's origin.
        points = chosen.space.uncentred(points) if options.variant == "raw" else points
        measured = pairs.measure_pairs(points, index)
        scales = sigma * measured.cosines if options.variant == "raw" else sigma
        weights, squared = pairs.gaussian(measured.squared, scales), measured.squared
    if options.sigma is not None and weights.max() < FAINTEST:
        raise InputError(
            "With ",
            Parameter("sigma", options.sigma),
            ", the weight between any two rows is zero. Try ",
            Parameter("sigma", float(f"{usual / unit:.3g}")),
            ", or leave it unset.",
        )
    if options.sigma is None and not options.every_pair:
        weights = np.maximum(weights, TAIL / (1 + squared.astype(np.float64) / sigma**2) ** 2)
    floor = FAINTEST / (1 + squared / (squared.mean(dtype=np.float64) or 1))  # nearest first
    weights = np.maximum(weights, floor).astype(np.float32)
    if not options.every_pair:
        index, weights = pairs.heaviest(index, weights, n_neighbors)
    source.diagnostics.facts.update(n_neighbors=index.shape[1], sigma=sigma / unit)
    roots = np.sqrt(chosen.weights / chosen.weights.mean(), dtype=np.float32)
    one_way = affinity.directed_graph(index, weights * roots[:, None] * roots[index])
    # With every pair kept, W is symmetric already, up to rounding.
    return Graph.of((one_way + one_way.T) / (2 if options.every_pair else 1))
