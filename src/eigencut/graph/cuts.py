"""What a partition cuts: each cluster's edges out, and Newman's modularity."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.threads import map_blocks
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph.graph import Graph
from eigencut.neighbors.kmeans import group_totals


@kernel
def _add_leaving(
    starts: Indices, targets: Indices, weights: Floats, labels: Labels, first: int, out: Floats
) -> None:
    for node in range(first, first + len(out)):
        own, leaving = labels[node], 0.0
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            leaving += weights[edge] * (labels[np.uint32(targets[edge])] != own)
        out[node - first] = leaving


def cut_weights(graph: Graph, labels: Labels) -> Floats:
    """The weight of the edges that leave each cluster."""
    labels, leaving = labels.astype(np.int32, copy=False), np.empty(len(graph))
    edges = graph.starts, graph.targets, graph.weights
    map_blocks(
        lambda rows: _add_leaving(*edges, labels, rows.start, leaving[rows]),
        len(graph),
        graph.nodes_per_block,
    )
    return group_totals(labels, leaving)


def modularity(graph: Graph, labels: Labels) -> float:
    """The share of the weight inside clusters, less what the degrees alone would put there."""
    volumes = np.bincount(labels, graph.degree)
    if not (total := volumes.sum()):
        return 0.0
    inside = total - cut_weights(graph, labels).sum()
    return float(inside / total - np.square(volumes / total).sum())
