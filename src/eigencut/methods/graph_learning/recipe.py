"""Fast spectral embedded clustering by graph learning (Lin and others, CN112132224A)."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut.compute.progress import report, stage
from eigencut.compute.types import Floats, Indices, Labels, Sparse
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.building import Source
from eigencut.methods import default
from eigencut.methods.graph_learning.anchor_graph import AnchorGraph
from eigencut.methods.landmarks.bipartite import (
    Bipartite,
    neighbour_margins,
    project_on_simplex,
)
from eigencut.methods.landmarks.placing import Landmarked, LandmarkOptions, place_landmarks
from eigencut.model.fitted import Clustering
from eigencut.neighbors.kmeans import group_totals

# As the embedding collapses, its distances tie and gamma vanishes. This floor, a share of a
# point's squared length and above the solver's error, then makes the weights uniform.
LEAST_GAMMA = 1e-4
# A group that is apart before any penalty is likelier real, and needs only this of `min_share`.
APART_SHARE = 0.2


@dataclass(frozen=True)
class Options:
    """As the estimator's parameters. A `rank_penalty` of None starts lambda at gamma."""

    n_neighbors: int
    n_candidates: int
    feedback: float
    rank_penalty: float | None
    min_share: float
    equal_lengths: bool
    max_iter: int


@dataclass(frozen=True)
class Learned:
    """The graph P over the representatives, each round's objective, and the starting spectrum."""

    graph: Bipartite
    objective: list[float]
    spectrum: Spectrum
    n_retired: int
    has_strays: bool


@dataclass(frozen=True)
class Result:
    clustering: Clustering
    graph: Sparse
    objective: Floats
    landmark_rows: Indices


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
    n_parts = int(labels.max()) + 1
    fallback = n_parts != count or learned.has_strays
    diagnostics.facts.update(n_components=n_parts, n_retired=learned.n_retired, fallback=fallback)
    if fallback:
        labels = default.cluster(built, range(count, count + 1), default.Choices(), source).labels
    clustering = Clustering(network, learned.spectrum, labels, built.anchors)
    rows = network.rows[placed.stand_ins]
    return Result(clustering, learned.graph.matrix(), np.array(learned.objective), rows)


def learn(placed: Landmarked, count: int, options: Options, rng: np.random.Generator) -> Learned:
    """Steps 2 to 5, until P has `count` components or the rounds run out."""
    copies = placed.chosen.weights
    # 2. Z1 links rows to anchors, and Z2 anchors to anchors.
    z = AnchorGraph.of(placed.points, copies, placed.landmarks, placed.nearest, options.n_neighbors)
    least = options.min_share * copies.sum() / count
    least *= np.where(_sizes(z.z1.components(), copies) < least, APART_SHARE, 1)
    embedding = z.singular(count, rng)
    vectors = z.z1.matrix().astype(np.float32) @ embedding.axes
    spectrum = Spectrum(1 - embedding.values**2, vectors, embedding.residual)
    apart, penalty, objective = np.zeros_like(z.z1.weights), options.rank_penalty, []
    for number in range(options.max_iter):
        report(number / options.max_iter)
        # 3. F and G are the leading left singular vectors of the stacked graph.
        distances = z.distances(embedding, options.equal_lengths)
        margins = neighbour_margins(np.sort(distances, axis=1), options.n_neighbors)
        gamma = max(copies @ margins.sum(axis=1) / 2, LEAST_GAMMA * count) / copies.sum()
        penalty = gamma if penalty is None else penalty
        # 4. Each row of P is a projection on the simplex.
        costs = distances + penalty * apart
        p = replace(z.z1, weights=project_on_simplex(costs / (-2 * gamma)))
        objective.append(float(copies @ (p.weights * (costs + gamma * p.weights)).sum(axis=1)))
        parts = p.components()
        strays, n_parts, penalised = _sizes(parts, copies) < least, parts.max() + 1, apart.any()
        if strays.any() and (rest := z.retiring(p.index[strays][p.weights[strays] > 0])):
            # A few outliers have split off. They lose their anchors, and so must join the rest.
            z, source_of_q = rest, rest.z1
            penalty /= 2
        elif n_parts == count or (n_parts > count and not penalised):
            break  # without a penalty to lower, too many components never merge
        elif n_parts > count:
            penalty /= 2
            continue  # with the previous Q and Z1
        else:
            # 5. Feed P back into Z1.
            z, source_of_q = z.fed(p, options.feedback), p
            penalty *= 2 if penalised else 1
        # Q stacks P's left and right singular vectors over sqrt(2).
        q = source_of_q.singular(count, rng)
        apart = source_of_q.distances(q.axes, q.landmarks) / 2
        embedding = z.singular(count, rng)
    return Learned(p, objective, spectrum, int(np.count_nonzero(~z.live)), bool(strays.any()))


def _sizes(parts: Labels, copies: Floats) -> Floats:
    """The weight of each point's component."""
    return group_totals(parts, copies)[parts]
