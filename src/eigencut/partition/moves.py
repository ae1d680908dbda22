"""Kernels that lower the cut's cost, the sum over clusters of (cut + penalty) / mass."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices, Labels, Mask
from eigencut.graph.graph import Graph

# A move must gain this share of the cost, so that rounding cannot make nodes cycle.
LEAST_GAIN = 1e-12
# The spread of the random factor on a merge's gain: enough to reorder close calls only.
MERGE_NOISE = 0.3
# Moves settle in a few sweeps; this only bounds the case where they do not.
SWEEPS = 20
SUPERNODE_SWEEPS = 5
# A search ends after this many fruitless attempts in a row for each cluster.
PATIENCE = 1.5


@kernel
def _polish(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    degree: Floats,
    mass: Floats,
    labels: Labels,
    penalty: float,
    sweeps: int,
    tallies: Floats,
    waiting: Mask,
) -> None:
    cut, volume, size, pull = tallies[0], tallies[1], tallies[2], tallies[3]
    for node in range(len(labels)):
        own, outside = labels[node], 0.0
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            outside += weights[edge] * (labels[np.uint32(targets[edge])] != own)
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
            first, stop = np.uint64(starts[node]), np.uint64(starts[node + 1])
            for edge in range(first, stop):
                pull[np.uint32(labels[np.uint32(targets[edge])])] += weights[edge]
            before = (cut[own] + penalty) / volume[own]
            cut_left = max(cut[own] - degree[node] + 2 * pull[own], 0.0)
            leaving = (cut_left + penalty) / (volume[own] - mass[node]) - before
            best, best_change, best_cut = own, -LEAST_GAIN * before, 0.0
            pull[own] = 0
            for edge in range(first, stop):
                other = labels[np.uint32(targets[edge])]
                if pull[other] > 0:
                    cut_joined = max(cut[other] + degree[node] - 2 * pull[other], 0.0)
                    joining = (cut_joined + penalty) / (volume[other] + mass[node])
                    change = leaving + joining - (cut[other] + penalty) / volume[other]
                    if change < best_change:
                        best, best_change, best_cut = other, change, cut_joined
                    pull[other] = 0
            if best != own:
                labels[node], cut[own], cut[best], moved = best, cut_left, best_cut, True
                volume[own] -= mass[node]
                volume[best] += mass[node]
                size[own] -= 1
                size[best] += 1
                for edge in range(first, stop):
                    waiting[np.uint32(targets[edge])] = True
        if not moved:
            break


def polish(
    graph: Graph, labels: Labels, penalty: float, sweeps: int = SWEEPS
) -> tuple[Floats, Floats]:
    """Move single nodes, in place, while that lowers the cost. Return each cut and mass."""
    tallies = np.zeros((4, labels.max() + 1))
    edges = graph.starts, graph.targets, graph.weights
    waiting = np.empty(len(graph), np.bool_)
    _polish(*edges, graph.degree, graph.mass, labels, penalty, sweeps, tallies, waiting)
    return tallies[0], tallies[1]


@kernel
def _price_merges(
    group: int,
    links: Floats,
    cut: Floats,
    mass: Floats,
    cost: Floats,
    luck: Floats,
    penalty: float,
    linked_only: bool,
    changes: Floats,
) -> int:
    """Find the change in cost from joining each other group, and return the best partner."""
    own_cut, own_mass, own_cost, own_luck = cut[group], mass[group], cost[group], luck[group]
    least_link = -1.0 if own_cut <= 0 and not linked_only else 0.0
    for other in range(len(mass)):
        joined = (own_cut + cut[other] - 2 * links[other] + penalty) / (own_mass + mass[other])
        change = (joined - own_cost - cost[other]) * (own_luck + luck[other])
        change = change if links[other] > least_link else 1e300
        changes[other] = change if mass[other] > 0 else np.inf
    changes[group], partner, least = np.inf, group, np.inf
    for other in range(len(mass)):
        if changes[other] < least:
            partner, least = other, changes[other]
    return partner


@kernel
def _merge(
    links: Floats,
    cut: Floats,
    mass: Floats,
    luck: Floats,
    penalty: float,
    linked_only: bool,
    pairs: Indices,
    strengths: Floats,
) -> None:
    """Make one merge for each row of `pairs`.

    A group whose partner has merged keeps its old price as a bound, until that is the least.
    """
    count, step = len(mass), 0
    best, cost, changes = np.zeros(count), np.zeros(count), np.zeros(count)
    partner = np.zeros(count, np.int32)
    for group in range(count):
        cost[group] = (cut[group] + penalty) / mass[group]
    for group in range(count * (len(pairs) > 0)):
        partner[group] = _price_merges(
            group, links[group], cut, mass, cost, luck, penalty, linked_only, changes
        )
        best[group] = changes[partner[group]]
    while step < len(pairs):
        kept, least = -1, np.inf
        for group in range(count):
            if best[group] < least or (kept < 0 and mass[group] > 0):
                kept, least = group, best[group]
        gone = partner[kept]
        if gone >= 0:
            pairs[step, 0], pairs[step, 1] = kept, gone
            strengths[step] = links[kept, gone] * (1 / mass[kept] + 1 / mass[gone])
            step += 1
            mass[kept] += mass[gone]
            total = mass[gone] = links[kept, gone] = links[gone, kept] = 0.0
            for other in range(count):
                links[kept, other] += links[gone, other]
                if links[gone, other] > 0:
                    links[other, kept], links[other, gone] = links[kept, other], 0
                total += links[kept, other]
            cut[kept], cost[kept], best[gone] = total, (total + penalty) / mass[kept], np.inf
        partner[kept] = _price_merges(
            kept, links[kept], cut, mass, cost, luck, penalty, linked_only, changes
        )
        best[kept] = changes[partner[kept]]
        for other in range(count * (gone >= 0)):
            if changes[other] < best[other]:
                best[other], partner[other] = changes[other], kept
            elif partner[other] == kept or partner[other] == gone:
                partner[other] = -1


@kernel
def _regroup(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    mass: Floats,
    groups: Labels,
    n_groups: int,
    luck: Floats,
    penalty: float,
    linked_only: bool,
    count: int,
) -> tuple[Indices, Floats]:
    """Merge the `n_groups` groups of nodes greedily, in place, until `count` are left."""
    links, tallies = np.zeros((n_groups, n_groups)), np.zeros((2, n_groups))
    for node in range(len(groups)):
        own = groups[node]
        tallies[1, own] += mass[node]
        for edge in range(starts[node], starts[node + 1]):
            if groups[targets[edge]] != own:
                links[own, groups[targets[edge]]] += weights[edge]
                tallies[0, own] += weights[edge]
    pairs, strengths = np.zeros((n_groups - count, 2), np.int32), np.zeros(n_groups - count)
    _merge(links, tallies[0], tallies[1], luck, penalty, linked_only, pairs, strengths)
    names, number = np.zeros(n_groups, np.int32), 0
    for group in range(n_groups):
        names[group] = number
        number += tallies[1, group] > 0
    for step in range(len(pairs) - 1, -1, -1):
        names[pairs[step, 1]] = names[pairs[step, 0]]
    for node in range(len(groups)):
        groups[node] = names[groups[node]]
    return pairs, strengths


def greedy_merges(
    graph: Graph, labels: Labels, count: int, penalty: float, linked_only: bool = False
) -> tuple[Indices, Floats]:
    """The merges that lead down to `count` clusters, and the conductance that each removes.

    A merge is a pair of clusters, and the result keeps the number of the first. A cluster with no
    links takes any partner, unless merges are to be `linked_only` for as long as they can.
    """
    n_groups = int(labels.max()) + 1
    arrays = graph.starts, graph.targets, graph.weights, graph.mass, labels.astype(np.int32)
    return _regroup(*arrays, n_groups, np.ones(n_groups), penalty, linked_only, count)


@kernel
def _search(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    degree: Floats,
    mass: Floats,
    labels: Labels,
    count: int,
    penalty: float,
    sweeps: int,
    patience: int,
    dissolved: Indices,
    luck: Floats,
    trial: Labels,
    waiting: Mask,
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
        _regroup(starts, targets, weights, mass, trial, n_groups, chances, penalty, bool(0), count)
        tallies = np.zeros((4, count))
        _polish(starts, targets, weights, degree, mass, trial, penalty, sweeps, tallies, waiting)
        cost = 0.0
        for cluster in range(count):
            cost += (tallies[0, cluster] + penalty) / tallies[1, cluster]
        if cost < lowest * (1 - LEAST_GAIN):
            lowest, improved = cost, attempt
            for node in range(len(labels)):
                labels[node] = trial[node]


def search_cut(
    graph: Graph,
    labels: Labels,
    count: int,
    penalty: float,
    attempts: int,
    rng: np.random.Generator,
) -> Labels:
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
    _search(*arrays, labels, count, penalty, SUPERNODE_SWEEPS, patience, dissolved, luck, *scratch)
    return labels


def fixed_generators(count: int) -> list[np.random.Generator]:
    """A search needs its attempts to differ from each other, but not from one fit to the next."""
    return [np.random.default_rng(number) for number in range(count)]
