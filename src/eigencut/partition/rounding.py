"""The classical ways from eigenvectors to labels: scikit-learn's three `assign_labels`."""

from itertools import chain

import numpy as np
import scipy.linalg

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.types import Array, Floats, Indices, Labels
from eigencut.graph.graph import overlay
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.kmeans import assign, farthest_seeds, spread_seeds, tightest
from eigencut.neighbors.projection import unit_rows
from eigencut.neighbors.sampling import weighted_sample

# Both iterations settle in far fewer steps; these only bound the rare case that does not.
KMEANS_ROUNDS = 100
ROTATION_ROUNDS = 30
# Restarts are compared on a sample of this many rows a cluster.
ROWS_PER_CENTRE = 500
# The first seeds are picked from as many points as this work allows: some tens of milliseconds.
SEED_WORK = 30_000_000
LEAST_POINTS_PER_SEED = 10
# k-means has many local optima in an embedding, and with few clusters a restart costs milliseconds.
MOST_RESTARTS = 10
# A restart's work grows as clusters^2 * width: the bound on that, summed over the restarts.
RESTART_WORK = 200_000


def kmeans_labels(
    points: Floats,
    weights: Floats,
    count: int,
    rng: np.random.Generator,
    n_runs: int | None = None,
    *,
    backend: Backend = HOST,
) -> Labels:
    """Label each point with one of exactly `count` clusters.

    Without `n_runs`, restarts go on while they are cheap, until two agree on the best optimum.
    """
    points = np.ascontiguousarray(points / (np.abs(points).max() or 1), np.float32)
    seeds = _orthogonal_seeds(points, count)
    drawn, drawn_weights = weighted_sample(len(points), weights, ROWS_PER_CENTRE * count, rng)
    missed = np.setdiff1d(seeds, drawn)  # each may be all that is seen of a tiny cluster
    sample = points[np.append(drawn, missed)], np.append(drawn_weights, weights[missed])
    cheap = min(RESTART_WORK // (count**2 * points.shape[1]), MOST_RESTARTS)
    restarts = (spread_seeds(*sample, count, rng) for _ in range(n_runs - 1 if n_runs else cheap))
    starts = chain([points[seeds]], restarts)
    best = tightest(*sample, starts, KMEANS_ROUNDS, until_repeated=not n_runs, backend=backend)
    return with_count(count, assign(points, best.points, backend=backend).labels, points)


def _orthogonal_seeds(points: Floats, count: int) -> Indices:
    """Ng, Jordan and Weiss's seeds: each is the point most nearly orthogonal to those before."""
    most = max(SEED_WORK // (count * points.shape[1]), LEAST_POINTS_PER_SEED * count)
    step = len(points) // most + 1
    return step * scipy.linalg.qr(points[::step].T, mode="r", pivoting=True)[1][:count]


def pivoted_qr(vectors: Array) -> Array:
    """Damle, Minden and Ying: rotate the most independent rows onto the axes."""
    pivots = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1]
    rotation = scipy.linalg.polar(vectors[pivots[: vectors.shape[1]]].T)[0]
    return np.abs(vectors @ rotation).argmax(axis=1)


def discretise(vectors: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Yu and Shi: alternate between the nearest labels and the rotation that best fits them."""
    rows = unit_rows(vectors / np.sqrt(weights @ vectors**2))
    count = rows.shape[1]
    axes, overlap = [rows[rng.integers(len(rows))]], np.zeros(len(rows))
    for _ in range(count - 1):
        overlap += np.abs(rows @ axes[-1])
        axes.append(rows[overlap.argmin()])
    labels = (rows @ np.transpose(axes)).argmax(axis=1)
    for _ in range(ROTATION_ROUNDS):
        sums = np.stack([np.bincount(labels, weights * column, count) for column in rows.T])
        previous, labels = labels, (rows @ scipy.linalg.polar(sums)[0]).argmax(axis=1)
        if np.array_equal(previous, labels):
            break
    return labels


def with_count(count: int, labels: Array, points: Array) -> Array:
    """Number the labels from 0, halving the largest cluster until there are `count`."""
    labels = overlay(labels)
    for new in range(labels.max() + 1, count):
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        inside = np.ascontiguousarray(points[members], np.float32)
        seeds = farthest_seeds(inside, np.ones(len(members)), 2)
        second = exact_neighbours(inside, seeds, 1).index[:, 0] == 1
        labels[members[second] if second.any() else members[len(members) // 2 :]] = new
    return labels
