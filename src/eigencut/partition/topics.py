"""A mixture of multinomials over the columns of sparse rows: each cluster is a topic."""

import numpy as np

from eigencut.compute.types import Floats, Labels, Sparse
from eigencut.graph.graph import Graph

ROUNDS = 8
# The share of a topic's words that are drawn from all rows', so that none is impossible.
BACKGROUND = 0.05
# A row of unit length counts as this many times its values in words.
SHARPNESS = 2.0
# The share of a row's membership that its neighbours decide.
NEIGHBOURS_SHARE = 0.7


def fit_topics(graph: Graph, rows: Sparse, weights: Floats, labels: Labels) -> Labels:
    """Move rows to the cluster whose words they, and their neighbours, fit best."""
    links, count = graph.adjacency(), int(labels.max()) + 1
    pull = (NEIGHBOURS_SHARE / graph.degree.clip(1e-30)).astype(np.float32)[:, None]
    weights = (weights / weights.mean()).astype(np.float32)[:, None]
    everyones = rows.T @ weights
    everyones *= BACKGROUND / everyones.sum()
    shares = np.eye(count, dtype=np.float32)[labels]
    for _ in range(ROUNDS):
        shares *= weights
        topics = rows.T @ shares
        topics *= (1 - BACKGROUND) / (topics.sum(axis=0) + 1e-30)
        topics += everyones + 1e-30
        logs = SHARPNESS * (rows @ np.log(topics, out=topics)) + np.log(shares.sum(axis=0) + 1e-30)
        own = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-30))
        own /= own.sum(axis=1, keepdims=True)
        shares = (1 - NEIGHBOURS_SHARE) * own + pull * (links @ own)
        previous, labels = labels, shares.argmax(axis=1).astype(np.int32)
        if np.array_equal(previous, labels):
            break
    return labels
