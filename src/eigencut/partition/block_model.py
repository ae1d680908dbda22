"""How well labels explain a graph's edges, under a degree-corrected block model."""

import numpy as np
from scipy.special import xlogy

from eigencut.compute.types import Array
from eigencut.graph.graph import Graph
from eigencut.partition.moves import cuts_and_masses


def log_likelihood(cuts: Array, volumes: Array) -> float:
    """The gain over no clusters, for each unit of weight.

    Each cluster has its own rate of edges inside, and all share one rate between them. Unlike a
    cut's cost, this compares cuts that were made under different tolls.
    """
    total = volumes.sum() or 1.0
    shares = volumes / total
    seen = np.append(volumes - cuts, cuts.sum()).clip(0) / total
    by_chance = np.append(shares**2, 1 - shares @ shares)
    return float(np.sum(xlogy(seen, seen / np.maximum(by_chance, 1e-300))))


def explained(graph: Graph, labels: Array) -> float:
    return log_likelihood(cuts_and_masses(graph, labels)[0], np.bincount(labels, graph.degree))


def saving(graph: Graph, cuts: Array, volumes: Array, shares: Array) -> float:
    """The nats a node by which clusters shorten the graph's description, their own cost paid."""
    n_edges = max(len(graph.targets) / 2, 1)
    rates = len(shares) * np.log(n_edges)
    gain = (n_edges * log_likelihood(cuts, volumes) - rates) / len(graph)
    return float(gain + xlogy(shares, shares).sum())
