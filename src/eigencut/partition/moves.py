"""Kernels that lower the cut's cost, the sum over clusters of (cut + toll) / mass."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Array
from eigencut.graph.graph import Graph

# A move must gain this share of the cost, so that rounding cannot make nodes cycle.
LEAST_GAIN = 1e-12
# The spread of the random factor on a merge's gain: enough to reorder close calls only.
MERGE_NOISE = 0.3
# Moves settle in a few sweeps; this only bounds the case where they do not.
PIECE_SWEEPS = 20
# A search ends after this many fruitless attempts in a row for each cluster.
PATIENCE = 1.5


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


def cuts_and_masses(graph: Graph, labels: Array) -> tuple[Array, Array]:
    return polish(graph, labels, 0.0, sweeps=0)


@kernel
def _merge(
    links: Array,
    cut: Array,
    mass: Array,
    luck: Array,
    toll: float,
    left: int,
    best: Array,
    partner: Array,
    root: Array,
) -> None:
    count = len(mass)
    kept = gone = -1
    for a in range(count):
        root[a] = a
    for step in range(count - left):
        for a in range(count):
            if mass[a] == 0:
                continue
            stale = step == 0 or a == kept or partner[a] == kept or partner[a] == gone
            alone = cut[a] <= 0  # with no links, any partner will do
            if stale:
                best[a] = np.inf
            for b in range(0 if stale else kept, count if stale else kept + 1):
                if (links[a, b] > 0 or alone) and b != a and mass[b] > 0:
                    joined = (cut[a] + cut[b] - 2 * links[a, b] + toll) / (mass[a] + mass[b])
                    change = joined - (cut[a] + toll) / mass[a] - (cut[b] + toll) / mass[b]
                    change *= luck[a] + luck[b]
                    if change < best[a]:
                        best[a], partner[a] = change, b
        kept = -1
        for a in range(count):
            if mass[a] > 0 and (kept < 0 or best[a] < best[kept]):
                kept = a
        gone = partner[kept]
        mass[kept] += mass[gone]
        cut[kept] = mass[gone] = 0
        for other in range(count):
            links[kept, other] += links[gone, other]
            links[other, kept] = links[kept, other]
            if other != kept and mass[other] > 0:
                cut[kept] += links[kept, other]
            if root[other] == gone:
                root[other] = kept


@kernel
def _regroup(
    starts: Array,
    targets: Array,
    weights: Array,
    mass: Array,
    groups: Array,
    n_groups: int,
    luck: Array,
    toll: float,
    count: int,
) -> None:
    """Merge the `n_groups` groups of nodes greedily, in place, until `count` are left."""
    links, tallies = np.zeros((n_groups, n_groups)), np.zeros((3, n_groups))
    names = np.zeros((2, n_groups), np.int32)
    for node in range(len(groups)):
        own = groups[node]
        tallies[1, own] += mass[node]
        for edge in range(starts[node], starts[node + 1]):
            if groups[targets[edge]] != own:
                links[own, groups[targets[edge]]] += weights[edge]
                tallies[0, own] += weights[edge]
    _merge(links, tallies[0], tallies[1], luck, toll, count, tallies[2], names[0], names[1])
    number = 0
    for group in range(n_groups):
        names[0, group] = number
        number += tallies[1, group] > 0
    for node in range(len(groups)):
        groups[node] = names[0, names[1, groups[node]]]


@kernel
def _search(
    starts: Array,
    targets: Array,
    weights: Array,
    degree: Array,
    mass: Array,
    labels: Array,
    count: int,
    toll: float,
    sweeps: int,
    patience: int,
    dissolved: Array,
    luck: Array,
    trial: Array,
    waiting: Array,
) -> None:
    lowest, improved = np.inf, 0
    for attempt in range(len(dissolved)):
        if attempt > improved + patience:
            break
        n_groups, names = 0, np.zeros((2, len(labels)), np.int32)
        for node in dissolved[attempt]:
            if node >= 0:
                names[0, labels[node]] = -1
        for node in range(len(labels)):
            if names[0, labels[node]] <= 0:
                n_groups += 1
                trial[node] = n_groups - 1
                if names[0, labels[node]] == 0:
                    names[0, labels[node]] = n_groups
            else:
                trial[node] = names[0, labels[node]] - 1
        chances = luck[attempt : attempt + n_groups]
        _regroup(starts, targets, weights, mass, trial, n_groups, chances, toll, count)
        tallies = np.zeros((4, count))
        _polish(starts, targets, weights, degree, mass, trial, toll, sweeps, tallies, waiting)
        cost = 0.0
        for cluster in range(count):
            cost += (tallies[0, cluster] + toll) / tallies[1, cluster]
        if cost < lowest * (1 - LEAST_GAIN):
            lowest, improved = cost, attempt
            for node in range(len(labels)):
                labels[node] = trial[node]


def search(
    graph: Graph, labels: Array, count: int, toll: float, attempts: int, rng: np.random.Generator
) -> Array:
    """Merge the groups in `labels` down to `count`, then improve the result.

    Each further attempt dissolves a few neighbouring clusters into their nodes and merges again,
    with noise. That can split one cluster and join two others, which no single move does.
    """
    dissolved = np.full((attempts + 1, 3), -1)
    if len(graph.targets):
        edges = rng.integers(len(graph.targets), size=attempts)
        dissolved[1:, 0] = graph.sources()[edges]
        dissolved[2::2, 1] = graph.targets[edges[1::2]]
        dissolved[3::3, 2] = rng.integers(len(graph), size=attempts // 3)
    luck = rng.lognormal(0, MERGE_NOISE, len(graph) + attempts)
    labels, patience = labels.astype(np.int32), round(PATIENCE * count)
    arrays = graph.starts, graph.targets, graph.weights, graph.degree, graph.mass
    scratch = np.empty_like(labels), np.empty(len(graph), np.bool_)
    _search(*arrays, labels, count, toll, PIECE_SWEEPS, patience, dissolved, luck, *scratch)
    return labels
