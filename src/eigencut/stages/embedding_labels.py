"""The published methods' last step: k-means on an embedding."""

import numpy as np

from eigencut.compute.types import Array
from eigencut.stages.rounding import best_kmeans, exactly

# k-means has many local optima in an embedding, and with few clusters a restart costs milliseconds.
MOST_RESTARTS = 20
# A restart's work grows as clusters^2 * width: the bound on that, summed over the restarts.
RESTART_WORK = 1_500_000
# The embedding is as wide as the clusters are many, so past this even one run takes minutes.
MOST_CLUSTERS = 500


def kmeans_labels(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Label each point with one of exactly `count` clusters."""
    restarts = min(RESTART_WORK // (count**2 * points.shape[1]) + 1, MOST_RESTARTS)
    return exactly(count, best_kmeans(points, weights, count, restarts, rng).labels, points, rng)
