"""The classical ways from eigenvectors to labels: scikit-learn's three `assign_labels`."""

import numpy as np
import scipy.linalg

from eigencut.compute.types import Array
from eigencut.graph.graph import overlay
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.kmeans import Centres, farthest_seeds, kmeans
from eigencut.neighbors.projection import unit_rows

# Both iterations settle in far fewer steps; these only bound the rare case that does not.
KMEANS_ROUNDS = 100
ROTATION_ROUNDS = 30
# Restarts are compared on a sample of this many rows a cluster.
ROWS_PER_CENTRE = 500


def best_kmeans(
    points: Array, weights: Array, count: int, restarts: int, rng: np.random.Generator
) -> Centres:
    """The k-means run with the least inertia."""
    points = points / (np.abs(points).max() or 1)
    size = ROWS_PER_CENTRE * count
    runs = (
        kmeans(points, weights, count, rng, rounds=KMEANS_ROUNDS, sample_size=size)
        for _ in range(restarts)
    )
    return min(runs, key=lambda run: weights @ run.squared)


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
