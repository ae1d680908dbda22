"""The published methods' last step: k-means on an embedding."""

import numpy as np

from eigencut.compute.types import Array
from eigencut.stages.rounding import best_kmeans, exactly

# k-means has many local optima in an embedding, and a restart costs milliseconds.
RESTARTS = 20


def kmeans_labels(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Label each point with one of exactly `count` clusters."""
    return exactly(count, best_kmeans(points, weights, count, RESTARTS, rng).labels, points, rng)
