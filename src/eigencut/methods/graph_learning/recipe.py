"""Fast spectral embedded clustering by graph learning (Lin and others, CN112132224A)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist, pdist

from eigencut.compute.progress import report, stage
from eigencut.compute.types import Floats, Indices, Labels, Mask, Sparse
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.building import Source
from eigencut.methods import default
from eigencut.methods.embedding_labels import joined_components
from eigencut.methods.graph_learning.anchor_graph import AnchorGraph
from eigencut.methods.landmarks.bipartite import (
    Bipartite,
    neighbour_margins,
    project_on_simplex,
)
from eigencut.methods.landmarks.placing import Landmarked, LandmarkOptions, place_landmarks
from eigencut.model.fitted import Clustering
from eigencut.neighbors.kmeans import group_means, group_totals, kmeans

# As the embedding collapses, its distances tie and gamma vanishes. This floor, a share of a
# point's squared length and above the solver's error, then makes the weights uniform.
LEAST_GAMMA = 1e-4
# A group that is apart before any penalty is likelier real, and needs only this of `min_share`.
APART_SHARE = 0.2
# Without a `min_share`: a few outliers fall short of this, and uneven classes seldom do.
USUAL_SHARE = 0.15
# k-means with one centre fewer would move the others, and lose less than a merge does.
MERGE_SHARE = 0.5
# The reference for what a cluster is worth need only be rough.
REFERENCE_ROUNDS, REFERENCE_POINTS = 10, 20_000


@dataclass(frozen=True)
class Options:
    """As the estimator's parameters. None starts lambda at gamma, and is the automatic share."""

    n_neighbors: int
    n_candidates: int
    feedback: float
    rank_penalty: float | None
    min_share: float | None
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
        counts, joined = range(count, count + 1), joined_components(built, count, source)
        if joined is None:
            joined = default.cluster(built, counts, default.Choices(), source).labels
        labels = joined
    clustering = Clustering(network, learned.spectrum, labels, built.anchors)
    rows = network.rows[placed.stand_ins]
    return Result(clustering, learned.graph.matrix(), np.array(learned.objective), rows)


def learn(placed: Landmarked, count: int, options: Options, rng: np.random.Generator) -> Learned:
    """Steps 2 to 5, until P has `count` components or the rounds run out."""
    copies = placed.chosen.weights
    # 2. Z1 links rows to anchors, and Z2 anchors to anchors.
    z = AnchorGraph.of(placed.points, copies, placed.landmarks, placed.nearest, options.n_neighbors)
    least = _least_sizes(z, count, options.min_share, rng.spawn(1)[0])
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


def _least_sizes(
    z: AnchorGraph, count: int, min_share: float | None, rng: np.random.Generator
) -> Floats:
    """For each point, the weight under which its component is a few outliers."""
    parts, copies = z.z1.components(), z.z1.copies
    least = (USUAL_SHARE if min_share is None else min_share) * copies.sum() / count
    is_small = _sizes(parts, copies) < least
    shares = np.where(is_small, APART_SHARE, 1)
    if min_share is None and is_small.any() and not is_small.all():
        shares[is_small & _is_distant(z.points, copies, parts, ~is_small, count, rng)] = 0
    return least * shares


def _is_distant(
    points: Floats, copies: Floats, parts: Labels, bulk: Mask, count: int, rng: np.random.Generator
) -> Mask:
    """Whether a point's part would cost more to absorb than two of the bulk's clusters to merge.

    Costs are k-means' inertia, so distance makes up for size.
    """
    size = max(REFERENCE_POINTS, count)
    found = kmeans(
        points[bulk], copies[bulk], count, rng, rounds=REFERENCE_ROUNDS, sample_size=size
    )
    inverse = 1 / group_totals(found.labels, copies[bulk], len(found.points)).clip(1e-30)
    pairs = np.triu_indices(len(inverse), 1)
    merges = pdist(found.points, "sqeuclidean") / np.add.outer(inverse, inverse)[pairs]
    means = group_means(points, copies, parts)
    gaps = cdist(means, found.points, "sqeuclidean").min(axis=1)
    # A distant group may be in several parts: those within half of its way to the bulk.
    sizes = (cdist(means, means, "sqeuclidean") <= gaps[:, None] / 4) @ group_totals(
        parts, copies * ~bulk
    )
    return (sizes * gaps > MERGE_SHARE * merges.min(initial=np.inf))[parts]


def _sizes(parts: Labels, copies: Floats) -> Floats:
    """The weight of each point's component."""
    return group_totals(parts, copies)[parts]
