"""Smoother boundaries for small clusters.

Among a few dozen rows the cheapest cut follows chance gaps. A Gaussian for each cluster draws on
all of its rows, so its boundary is better wherever the graph cannot tell the two apart.
"""

import numpy as np

from eigencut.compute.types import Array
from eigencut.stages.graph import Graph
from eigencut.stages.partition import cut_cost

# The smoother cut may cost 1 + LENIENCE / sqrt(nodes a cluster) times the cheapest.
LENIENCE = 30.0
# With more nodes a cluster, the graph's own boundary is as good.
MOST_NODES_PER_CLUSTER = 400
# The bound on nodes x clusters x features^2: a few milliseconds a round.
MOST_WORK = 100_000_000
MOST_ROUNDS = 10
# Each covariance leans on the pooled one as if on this many rows a feature, and the pooled one
# on a sphere likewise.
POOLED_ROWS = 5
SPHERE_ROWS = 3


def smooth_boundaries(
    graph: Graph, points: Array, weights: Array, labels: Array, toll: float
) -> Array:
    """Return the labels of a Gaussian mixture started from `labels`, unless its cut is dear."""
    count = int(labels.max()) + 1
    per_cluster = len(labels) / count
    if per_cluster > MOST_NODES_PER_CLUSTER or points.size * points.shape[1] * count > MOST_WORK:
        return labels
    limit = cut_cost(graph, labels, toll) * (1 + LENIENCE / np.sqrt(per_cluster))
    points, weights = points.astype(np.float64), weights / weights.mean()
    shares, current = np.eye(count)[:, labels], labels
    for _ in range(MOST_ROUNDS):
        shares = _memberships(points, shares * weights)
        previous, current = current, shares.argmax(axis=0).astype(np.int32)
        if np.array_equal(previous, current):
            break
        if (
            not np.bincount(current, minlength=count).all()
            or cut_cost(graph, current, toll) > limit
        ):
            return labels
    return current


def _memberships(points: Array, shares: Array) -> Array:
    """One round of expectation-maximisation; `shares` is clusters by points."""
    n_points, width = points.shape
    sizes = shares.sum(axis=1)
    offsets = points - (shares @ points / sizes[:, None])[:, None]
    scatters = (offsets * shares[:, :, None]).transpose(0, 2, 1) @ offsets
    pooled = scatters.sum(axis=0) / n_points
    pooled += np.eye(width) * (pooled.trace() * SPHERE_ROWS / n_points + 1e-40)
    prior = POOLED_ROWS * width
    factors = np.linalg.cholesky((scatters + prior * pooled) / (sizes + prior)[:, None, None])
    whitened = offsets @ np.linalg.inv(factors).transpose(0, 2, 1)
    heights = np.log(sizes) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    likelihood = heights[:, None] - np.einsum("ijk,ijk->ij", whitened, whitened) / 2
    shares = np.exp(likelihood - likelihood.max(axis=0))
    return shares / shares.sum(axis=0)
