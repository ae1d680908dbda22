"""Newman's modularity."""

import numpy as np

from eigencut.compute.types import Labels
from eigencut.graph.graph import Graph, cut_weights


def modularity(graph: Graph, labels: Labels) -> float:
    """The share of the weight inside clusters, less what the degrees alone would put there."""
    volumes = np.bincount(labels, graph.degree)
    if not (total := volumes.sum()):
        return 0.0
    inside = total - cut_weights(graph, labels).sum()
    return float(inside / total - np.square(volumes / total).sum())
