"""A model of each cluster of sparse rows: the sum of its words."""

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array, Sparse
from eigencut.graph.graph import Graph
from eigencut.neighbors.sparse_search import squared_lengths
from eigencut.partition.balanced_cut import cut_cost

# Rounds by words and then by neighbours, and how much dearer a cut they may give.
TOPIC_ROUNDS = 3
TOPIC_LENIENCE = 1.2
# The bound on clusters x rows or columns: 128 MB.
MOST_TOPIC_VALUES = 2**25


def smooth_topics(graph: Graph, rows: Sparse, weights: Array, labels: Array, toll: float) -> Array:
    """Move sparse rows to the cluster whose summed words they, and their neighbours, fit best."""
    count = int(labels.max()) + 1
    if count * max(rows.shape) > MOST_TOPIC_VALUES:
        return labels
    walk = sp.diags_array(1 / np.maximum(graph.degree, 1e-30), dtype="f4") @ graph.adjacency()
    own, current = squared_lengths(rows).astype(np.float32)[:, None], labels
    shares = (weights / weights.mean()).astype(np.float32)[:, None]
    for number in range(2 * TOPIC_ROUNDS):
        members = np.eye(count, dtype=np.float32)[current] * shares
        if number < TOPIC_ROUNDS:
            topics = rows.T @ members
            # A row's own words are left out, or it would always fit its cluster best.
            fits = (rows @ topics - own * members) / (np.linalg.norm(topics, axis=0) + 1e-30)
        else:
            near = walk @ (members / (members.sum(axis=0) + 1e-30))
            fits = near + (further := walk @ near) + walk @ further
        current = fits.argmax(axis=1).astype(np.int32)
        if number == 0 and np.array_equal(current, labels):
            return labels
    whole = np.bincount(current, minlength=count).all()
    limit = TOPIC_LENIENCE * cut_cost(graph, labels, toll)
    return current if whole and cut_cost(graph, current, toll) <= limit else labels
