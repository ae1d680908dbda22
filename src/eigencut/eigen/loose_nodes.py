"""Eigenvectors that sit on one or two loosely tied nodes.

Contraction joins such nodes to their neighbours, so coarser levels miss these vectors, and filters
take a hundred products to raise them from rounding.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices
from eigencut.graph.graph import Graph

# What stays of a displaced vector. It keeps the block's rank if a node is already in its span.
TRACE = 1e-3


@kernel
def _least_quotients(
    starts: Indices, targets: Indices, weights: Floats, mass: Floats, own: Floats, out: Floats
) -> None:
    for node in range(len(own)):
        least = own[node]
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            other = np.uint32(targets[edge])
            half_gap = (own[other] - own[node]) / 2
            tie = weights[edge] ** 2 / (mass[node] * mass[other])
            pair = own[node] + half_gap - np.sqrt(half_gap**2 + tie)
            least = min(least, pair if half_gap >= 0 else least)
        out[node] = least


def add_loose_nodes(graph: Graph, vectors: Floats, values: Floats, most: int) -> bool:
    """Put single nodes in place of the last vectors, where smoother. Return whether any was.

    A node counts by its least Rayleigh quotient with one neighbour, if it is the pair's main part.
    """
    own, least = (graph.degree + graph.regulariser) / graph.mass, np.empty(len(graph))
    _least_quotients(graph.starts, graph.targets, graph.weights, graph.mass, own, least)
    nodes = np.argsort(least)[:most]
    nodes = nodes[least[nodes] < values[::-1][:most]]
    columns = len(values) - 1 - np.arange(len(nodes))
    vectors[:, len(values) - len(nodes) :] *= TRACE
    vectors[nodes, columns] += graph.mass[nodes] ** -0.5
    return bool(len(nodes))
