"""The published methods' last step: k-means on an embedding."""

from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph.building import Built, Source
from eigencut.graph.graph import components
from eigencut.methods import default
from eigencut.neighbors.kmeans import assign, lloyd, spread_seeds
from eigencut.neighbors.sampling import weighted_sample
from eigencut.partition.rounding import with_count

# The embedding is as wide as the clusters are many, so past this even one run takes minutes.
MOST_CLUSTERS = 500
# Centres are fitted on this many points a cluster.
POINTS_PER_CENTRE = 500
# The first seeds are picked from as many points as this work allows: some tens of milliseconds.
SEED_WORK = 30_000_000
LEAST_POINTS_PER_SEED = 10
# A run settles in far fewer rounds; this only bounds the rare one that does not.
MOST_ROUNDS = 100
# k-means has many local optima in an embedding, and with few clusters a restart costs milliseconds.
MOST_RESTARTS = 10
# A restart's work grows as clusters^2 * width: the bound on that, summed over the restarts.
RESTART_WORK = 200_000
# Inertias that differ by less than this share are those of one optimum.
SAME_INERTIA = 1e-4


def kmeans_labels(
    points: Floats,
    weights: Floats,
    count: int,
    rng: np.random.Generator,
    *,
    backend: Backend = HOST,
) -> Labels:
    """Label each point with one of exactly `count` clusters.

    Restarts end once two runs have reached the best optimum found.
    """
    points = np.ascontiguousarray(points / (np.abs(points).max() or 1), np.float32)
    seeds = _orthogonal_seeds(points, count)
    drawn, drawn_weights = weighted_sample(len(points), weights, POINTS_PER_CENTRE * count, rng)
    missed = np.setdiff1d(seeds, drawn)  # each may be all that is seen of a tiny cluster
    sample, weights = points[np.append(drawn, missed)], np.append(drawn_weights, weights[missed])
    best = lloyd(sample, weights, points[seeds], MOST_ROUNDS, backend=backend)
    for _ in range(min(RESTART_WORK // (count**2 * points.shape[1]), MOST_RESTARTS)):
        starts = spread_seeds(sample, weights, count, rng)
        run = lloyd(sample, weights, starts, MOST_ROUNDS, backend=backend)
        inertia, least = weights @ run.squared, weights @ best.squared
        if abs(inertia - least) <= SAME_INERTIA * least:
            break
        best = run if inertia < least else best
    return with_count(count, assign(points, best.points, backend=backend).labels, points)


def joined_components(built: Built, count: int, source: Source) -> Labels | None:
    """The graph's components in `count` groups, or None if they do not make that many.

    Every grouping is a free cut, so no eigenvector can choose one. The default method sees the
    rows, and each component joins the cluster that it gives to most of them.
    """
    network, parts = built.network, components(built.network.graph)
    if parts.max() + 1 < count:
        return None
    seen, quiet = replace(built, network=replace(network, adaptive=True)), Diagnostics({})
    counts, source = range(count, count + 1), replace(source, diagnostics=quiet)
    votes = default.cluster(seen, counts, default.Choices(), source).labels
    homes = sp.csr_array((network.weights, (parts, votes))).argmax(axis=1).astype(np.int32)
    return homes[parts] if len(np.unique(homes)) == count else None


def _orthogonal_seeds(points: Floats, count: int) -> Indices:
    """Ng, Jordan and Weiss's seeds: each is the point most nearly orthogonal to those before."""
    most = max(SEED_WORK // (count * points.shape[1]), LEAST_POINTS_PER_SEED * count)
    step = len(points) // most + 1
    return step * scipy.linalg.qr(points[::step].T, mode="r", pivoting=True)[1][:count]
