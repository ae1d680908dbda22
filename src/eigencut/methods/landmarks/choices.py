"""Ways to choose the landmarks that stand for many points."""

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.kmeans import group_means, kmeans, lloyd

# Landmarks need only cover the data, so k-means stops early and runs on a sample.
KMEANS_ROUNDS = 10
SAMPLE_PER_LANDMARK = 20
# Enough points to rank the features by variance.
VARIANCE_POINTS = 8192
# A point links to about this many landmarks, so a group needs as many of its own.
LINKS = 3
# At most one landmark in this many is moved to the groups that lack them.
ONE_MOVED_IN = 50
# Even cover puts a point's last landmark under three times as far as its own block's last point.
STRANDED = 5.0


def kmeans_landmarks(
    points: Floats, weights: Floats, count: int, rng: np.random.Generator, backend: Backend = HOST
) -> Floats:
    some = _sample(len(points), count, rng)
    return kmeans(
        points[some], weights[some], count, rng, rounds=KMEANS_ROUNDS, backend=backend
    ).points


def random_landmarks(
    points: Floats, weights: Floats, count: int, rng: np.random.Generator, backend: Backend = HOST
) -> Floats:
    return points[rng.choice(len(points), count, replace=False, p=weights / weights.sum())]


def kdtree_landmarks(
    points: Floats, weights: Floats, count: int, rng: np.random.Generator, backend: Backend = HOST
) -> Floats:
    return group_means(points, weights, _kdtree_blocks(points, weights, count))


def refined_landmarks(
    points: Floats, weights: Floats, count: int, rng: np.random.Generator, backend: Backend = HOST
) -> Floats:
    """The kd-tree's, moved by k-means: the mean of a block that spans clusters lies in none."""
    means, some = kdtree_landmarks(points, weights, count, rng), _sample(len(points), count, rng)
    points = points[some]
    moved = lloyd(points, weights[some], means, KMEANS_ROUNDS, backend=backend)
    extra = _stranded(points, moved.points, count // ONE_MOVED_IN, backend)
    fullest = np.argsort(-np.bincount(moved.labels, minlength=len(moved.points)), kind="stable")
    return np.vstack([moved.points[np.sort(fullest[: count - len(extra)])], extra])


def _stranded(points: Floats, landmarks: Floats, most: int, backend: Backend) -> Floats:
    """Points of small, distant groups, which equal blocks leave linked to others' landmarks."""
    if not most or len(landmarks) < LINKS:
        return points[:0]
    reach = exact_neighbours(points, landmarks, LINKS, backend=backend).squared[:, -1]
    farthest, block = np.argsort(-reach, kind="stable")[:most], len(points) // len(landmarks)
    own = exact_neighbours(points[farthest], points, max(block, LINKS) + 1).squared[:, -1]
    return points[farthest[reach[farthest] > STRANDED**2 * own]]


def _sample(n_points: int, n_landmarks: int, rng: np.random.Generator) -> Indices:
    return np.sort(rng.permutation(n_points)[: SAMPLE_PER_LANDMARK * n_landmarks])


def _kdtree_blocks(points: Floats, weights: Floats, count: int) -> Labels:
    """Number `count` equal blocks, split along the features of largest variance in turn."""
    some = slice(None, None, len(points) // VARIANCE_POINTS + 1)
    offsets = points[some] - np.average(points[some], axis=0, weights=weights[some])
    variances = weights[some] @ np.square(offsets)
    n_varying = max(np.count_nonzero(np.ptp(points[some], axis=0)), 1)
    directions = np.argsort(-variances, kind="stable")[: min(n_varying, count.bit_length())]
    values = np.ascontiguousarray(points[:, directions].T)
    # Block b ends up as order[edges[b] : edges[b + 1]], which spreads the remainder evenly.
    order, edges = np.arange(len(points)), np.arange(count + 1) * len(points) // count

    def split(first: int, owed: int, depth: int) -> None:
        if owed > 1:
            left = 1 << (owed - 1).bit_length() - 1  # the largest power of two strictly below
            members = order[edges[first] : edges[first + owed]]
            along = values[depth % len(values)].take(members)
            members[:] = members.take(along.argpartition(edges[first + left] - edges[first]))
            split(first, left, depth + 1)
            split(first + left, owed - left, depth + 1)

    split(0, count, 0)
    blocks = np.empty(len(points), np.int32)
    blocks[order] = np.arange(count).repeat(np.diff(edges))
    return blocks


CHOICES = {
    "kmeans": kmeans_landmarks,
    "kdtree": kdtree_landmarks,
    "refined": refined_landmarks,
    "random": random_landmarks,
}
