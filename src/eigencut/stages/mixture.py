"""Smoother boundaries, from a model of each whole cluster.

Among a few dozen rows, or noisy neighbours, the cheapest cut follows chance gaps. A model draws on
all of a cluster's rows, so its boundary is better wherever the graph cannot tell the two apart.
"""

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array, Sparse
from eigencut.stages.graph import Graph
from eigencut.stages.partition import cut_cost
from eigencut.stages.sparse_search import squared_lengths

# The smoother cut may cost 1 + LENIENCE / sqrt(nodes a cluster) times the cheapest.
LENIENCE = 30.0
# With more nodes a cluster, the graph's own boundary is as good.
MOST_NODES_PER_CLUSTER = 400
# The bound on nodes x clusters x features^2: a few milliseconds a round.
MOST_WORK = 30_000_000
MOST_ROUNDS = 12
# Rounds end when no membership moves by more than this.
SETTLED = 0.05
# Each covariance leans on the pooled one as if on this many rows a feature, and the pooled one
# on a sphere likewise.
POOLED_ROWS = 5
SPHERE_ROWS = 0.5
# For sparse rows: rounds by words and then by neighbours, how much dearer a cut they may give,
# and the bound on clusters x rows or columns (128 MB).
TOPIC_ROUNDS = 3
TOPIC_LENIENCE = 1.2
MOST_TOPIC_VALUES = 2**25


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
        previous, shares = shares, _memberships(points, shares * weights)
        current = shares.argmax(axis=0).astype(np.int32)
        if (
            not np.bincount(current, minlength=count).all()
            or cut_cost(graph, current, toll) > limit
        ):
            return labels
        if np.abs(shares - previous).max() < SETTLED:
            break
    return current


def smooth_topics(graph: Graph, rows: Sparse, weights: Array, labels: Array, toll: float) -> Array:
    """Move sparse rows to the cluster whose summed words they, and their neighbours, fit best."""
    count = int(labels.max()) + 1
    if count * max(rows.shape) > MOST_TOPIC_VALUES:
        return labels
    walk = sp.diags_array(1 / np.maximum(graph.degree, 1e-30), dtype="f4") @ graph.adjacency()
    own, current = squared_lengths(rows).astype(np.float32)[:, None], labels
    for number in range(2 * TOPIC_ROUNDS):
        members = np.eye(count, dtype=np.float32)[current] * weights[:, None].astype(np.float32)
        if number < TOPIC_ROUNDS:
            topics = rows.T @ members
            # A row's own words are left out, or it would always fit its cluster best.
            fits = (rows @ topics - own * members) / (np.linalg.norm(topics, axis=0) + 1e-30)
        else:
            near = walk @ (members / (members.sum(axis=0) + 1e-30))
            fits = near + (further := walk @ near) + walk @ further
        current = fits.argmax(axis=1).astype(np.int32)
    whole = np.bincount(current, minlength=count).all()
    limit = TOPIC_LENIENCE * cut_cost(graph, labels, toll)
    return current if whole and cut_cost(graph, current, toll) <= limit else labels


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
    squared = np.einsum("ijk,ijk->ij", whitened, whitened)
    # Measure each point as if it were left out, or it would hold its own cluster in place.
    own = np.minimum(shares, 1)
    leverage = own * squared * ((1 + prior / n_points) / (sizes + prior))[:, None]
    squared /= (1 - leverage).clip(0.1) * np.square(1 - own / (sizes[:, None] + 1))
    likelihood = heights[:, None] - squared / 2
    shares = np.exp(likelihood - likelihood.max(axis=0))
    return shares / shares.sum(axis=0)
