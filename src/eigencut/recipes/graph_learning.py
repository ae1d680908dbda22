"""Fast spectral embedded clustering by graph learning (Lin and others, CN112132224A)."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.compute.progress import report, stage
from eigencut.compute.types import Array, Sparse
from eigencut.recipes import default
from eigencut.recipes.landmarked import Landmarked, LandmarkOptions, place_landmarks
from eigencut.recipes.model import Clustering
from eigencut.recipes.networks import Source
from eigencut.stages.bipartite import (
    Bipartite,
    Singular,
    adaptive_weights,
    link_distances,
    link_matrix,
    neighbour_margins,
    project_on_simplex,
)
from eigencut.stages.eigenvectors import Spectrum
from eigencut.stages.neighbours import exact_neighbours

# As the embedding collapses, its distances tie and gamma vanishes. This floor, a share of a
# point's squared length and above the solver's error, then makes the weights uniform.
LEAST_GAMMA = 1e-4
# A component below this share of an average cluster is a few outliers.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Options:
    """K, the anchors that a row of P may use, beta, and the first lambda (None for gamma)."""

    n_neighbors: int
    n_candidates: int
    feedback: float
    rank_penalty: float | None
    max_iter: int


@dataclass(frozen=True)
class Learned:
    """The graph P over the representatives, and the objective at each round."""

    graph: Bipartite
    objective: list[float]
    first_embedding: Singular


@dataclass(frozen=True)
class Result:
    clustering: Clustering
    graph: Sparse
    objective: Array
    landmark_rows: Array


def cluster(source: Source, count: int, landmarks: LandmarkOptions, options: Options) -> Result:
    rng, diagnostics = source.rng, source.diagnostics
    # 1. Choose the anchors.
    placed = place_landmarks(source, landmarks, count, options.n_candidates)
    built = placed.network(options.n_neighbors)
    network = built.network
    default.require_enough_nodes(network, count)
    with stage("graph", diagnostics.seconds):
        learned = learn(placed, count, options, rng)
    # 6. P's connected components are the clusters.
    labels = learned.graph.components()
    sizes = np.bincount(labels, network.weights)
    fallback = len(sizes) != count or bool(sizes.min() < LEAST_SHARE * sizes.mean())
    diagnostics.facts.update(n_components=len(sizes), fallback=fallback)
    if fallback:
        spectrum = default.eigenvectors(network.graph, count, default.Choices(), rng, diagnostics)
        labels = default.cut(network, spectrum, count, default.Choices(), rng, diagnostics)
    first = learned.first_embedding
    vectors = first.points[: len(labels)].astype(np.float32)
    clustering = Clustering(
        network, Spectrum(1 - first.values**2, vectors, first.residual), labels, built.anchors
    )
    rows = network.rows[placed.stand_ins]
    return Result(clustering, learned.graph.links, np.array(learned.objective), rows)


def learn(placed: Landmarked, count: int, options: Options, rng: np.random.Generator) -> Learned:
    """Steps 2 to 5, until P has `count` components or the rounds run out."""
    index, copies, n_anchors = placed.nearest.index, placed.chosen.weights, len(placed.landmarks)
    # 2. Z1 links rows to anchors, and Z2 anchors to anchors.
    z1 = adaptive_weights(placed.nearest.squared, options.n_neighbors)
    z2 = _anchor_links(placed.landmarks, options.n_neighbors)
    stacked_copies = np.append(copies, np.ones(n_anchors))

    def embed() -> Singular:
        stacked = sp.vstack([link_matrix(index, z1, n_anchors), z2], format="csr")
        return Bipartite.of(stacked, stacked_copies).singular(count, rng)

    def spread(graph: Bipartite) -> Array:
        """|q_i / sqrt(d_i) - q_j / sqrt(d_j)|^2, where Q stacks both sides over sqrt(2)."""
        q = graph.singular(count, rng)
        return link_distances(q.points, q.landmarks, index) / 2

    embedding = first = embed()
    apart, penalty, objective = np.zeros_like(z1), options.rank_penalty, []
    for number in range(options.max_iter):
        report(number / options.max_iter)
        # 3. F and G are the leading left singular vectors of the stacked graph.
        f, g = np.split(embedding.points, [len(index)])
        distances = link_distances(f, g, index)
        margins = neighbour_margins(np.sort(distances, axis=1), options.n_neighbors)
        gamma = max(copies @ margins.sum(axis=1) / 2, LEAST_GAMMA * count) / copies.sum()
        penalty = gamma if penalty is None else penalty
        # 4. Each row of P is a projection on the simplex, and Q comes from P.
        costs = distances + penalty * apart
        p = project_on_simplex(costs / (-2 * gamma))
        objective.append(float(copies @ (p * (costs + gamma * p)).sum(axis=1)))
        graph = Bipartite.of(link_matrix(index, p, n_anchors), copies)
        n_parts = int(graph.components().max()) + 1
        if n_parts == count or (n_parts > count and number == 0):
            break  # with no penalty yet to lower, too many components never merge
        if n_parts > count:  # keep the previous Q and Z1
            penalty /= 2
            continue
        apart, penalty = spread(graph), penalty * (2 if number else 1)
        # 5. Feed P back into Z1.
        z1 = (z1 + options.feedback * p) / (1 + options.feedback)
        embedding = embed() if options.feedback else embedding
    return Learned(graph, objective, first)


def _anchor_links(anchors: Array, n_neighbors: int) -> Sparse:
    found = exact_neighbours(anchors, anchors, min(n_neighbors + 2, len(anchors)))
    others = found[:, 1:] if len(anchors) > 1 else found
    return link_matrix(others.index, adaptive_weights(others.squared, n_neighbors), len(anchors))
