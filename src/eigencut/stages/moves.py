"""Kernels that lower the cut's cost, the sum over clusters of (cut + toll) / mass."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Array
from eigencut.stages.graph import Graph

# A move must gain this share of the cost, so that rounding cannot make nodes cycle.
LEAST_GAIN = 1e-12


@kernel
def _polish(
    starts: Array,
    targets: Array,
    weights: Array,
    degree: Array,
    mass: Array,
    labels: Array,
    toll: float,
    sweeps: int,
    tallies: Array,
    waiting: Array,
) -> None:
    cut, volume, size, pull = tallies[0], tallies[1], tallies[2], tallies[3]
    for node in range(len(labels)):
        own, outside = labels[node], 0.0
        for edge in range(starts[node], starts[node + 1]):
            outside += weights[edge] * (labels[targets[edge]] != own)
        cut[own] += outside
        volume[own] += mass[node]
        size[own] += 1
        waiting[node] = outside > 0
    for _ in range(sweeps):
        moved = False
        for node in range(len(labels)):
            own = labels[node]
            if not waiting[node] or size[own] == 1 or volume[own] <= mass[node]:
                continue
            waiting[node] = False
            for edge in range(starts[node], starts[node + 1]):
                pull[labels[targets[edge]]] += weights[edge]
            before = (cut[own] + toll) / volume[own]
            cut_left = max(cut[own] - degree[node] + 2 * pull[own], 0.0)
            leaving = (cut_left + toll) / (volume[own] - mass[node]) - before
            best, best_change, best_cut = own, -LEAST_GAIN * before, 0.0
            pull[own] = 0
            for edge in range(starts[node], starts[node + 1]):
                other = labels[targets[edge]]
                if pull[other] > 0:
                    cut_joined = max(cut[other] + degree[node] - 2 * pull[other], 0.0)
                    joining = (cut_joined + toll) / (volume[other] + mass[node])
                    change = leaving + joining - (cut[other] + toll) / volume[other]
                    if change < best_change:
                        best, best_change, best_cut = other, change, cut_joined
                    pull[other] = 0
            if best != own:
                labels[node], cut[own], cut[best], moved = best, cut_left, best_cut, True
                volume[own] -= mass[node]
                volume[best] += mass[node]
                size[own] -= 1
                size[best] += 1
                for edge in range(starts[node], starts[node + 1]):
                    waiting[targets[edge]] = True
        if not moved:
            break


def polish(graph: Graph, labels: Array, toll: float, sweeps: int) -> tuple[Array, Array]:
    """Move single nodes, in place, while that lowers the cost. Return each cut and mass."""
    tallies = np.zeros((4, labels.max() + 1))
    edges = graph.starts, graph.targets, graph.weights
    waiting = np.empty(len(graph), np.bool_)
    _polish(*edges, graph.degree, graph.mass, labels, toll, sweeps, tallies, waiting)
    return tallies[0], tallies[1]


@kernel
def _merge(
    links: Array,
    cut: Array,
    mass: Array,
    luck: Array,
    toll: float,
    best: Array,
    partner: Array,
    merges: Array,
) -> None:
    count = len(mass)
    kept = gone = -1
    for step in range(len(merges)):
        for a in range(count):
            if mass[a] == 0:
                continue
            stale = step == 0 or a == kept or partner[a] == kept or partner[a] == gone
            if stale:
                best[a] = np.inf
            for b in range(0 if stale else kept, count if stale else kept + 1):
                if b != a and mass[b] > 0 and (links[a, b] > 0 or best[a] > 1e9):
                    joined = (cut[a] + cut[b] - 2 * links[a, b] + toll) / (mass[a] + mass[b])
                    change = joined - (cut[a] + toll) / mass[a] - (cut[b] + toll) / mass[b]
                    change *= luck[a] + luck[b]
                    if links[a, b] == 0:  # unlinked groups merge only when no others can
                        change = 1e12 + max(change, -1e11)
                    if change < best[a]:
                        best[a], partner[a] = change, b
        kept = -1
        for a in range(count):
            if mass[a] > 0 and (kept < 0 or best[a] < best[kept]):
                kept = a
        gone = partner[kept]
        merges[step, 0], merges[step, 1] = kept, gone
        cut[kept] = max(cut[kept] + cut[gone] - 2 * links[kept, gone], 0.0)
        mass[kept] += mass[gone]
        mass[gone] = 0
        for other in range(count):
            links[kept, other] += links[gone, other]
            links[other, kept] = links[kept, other]


def merge_order(graph: Graph, links: Array, toll: float, luck: Array, count: int) -> Array:
    """Merge the pair that most lowers the cost until `count` groups remain.

    `links` is the dense adjacency, and `luck` scales each node's gains. Each row of the result
    is a node that is kept and the node that joins it.
    """
    merges = np.empty((len(graph) - count, 2), np.int32)
    best, partner = np.empty(len(graph)), np.zeros(len(graph), np.int32)
    _merge(links.copy(), graph.degree.copy(), graph.mass.copy(), luck, toll, best, partner, merges)
    return merges


@kernel
def _follow(merges: Array, labels: Array) -> None:
    for step in range(len(merges)):
        labels[merges[step, 1]] = -1
    count = 0
    for node in range(len(labels)):
        if labels[node] == 0:
            labels[node] = count
            count += 1
    for step in range(len(merges) - 1, -1, -1):
        labels[merges[step, 1]] = labels[merges[step, 0]]


def labels_after(merges: Array, n_nodes: int) -> Array:
    labels = np.zeros(n_nodes, np.int32)
    _follow(merges, labels)
    return labels
