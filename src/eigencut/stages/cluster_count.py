"""Choosing the number of clusters.

The pieces are cut into every count in turn. A count is good if its cuts are cheap and the next
ones would be dear, that is, if there is a jump in conductance, and in the eigenvalues, after it.
"""

from dataclasses import dataclass

import numpy as np

from eigencut.compute.types import Array
from eigencut.stages import partition
from eigencut.stages.eigenvectors import Spectrum
from eigencut.stages.graph import Graph, contract
from eigencut.stages.kmeans import group_means
from eigencut.stages.moves import polish, search

# A cluster has about this many nodes or more, but a few are looked for even in tiny data.
NODES_PER_CLUSTER = 16
FEW_CLUSTERS = 10
# Counts up to this are polished on the nodes and searched harder: most data has that few.
CAREFUL_COUNT = 32
CAREFUL_ATTEMPTS = 16
# The next cuts are averaged over this share of the count, as single ones are noisy.
LOOK_AHEAD = 0.17
# Conductance below this is as good as none.
CLEAN = 4e-5
EIGENVALUE_WEIGHT = 0.15
# A jump beyond e^2.3, or tenfold, is certain, and counts for little more. That lets the finest
# clear structure win over a coarser one that is merely cleaner.
CERTAIN_JUMP = 2.3
BEYOND_CERTAIN = 0.16
# Weights of: a smallest cluster near the average size, which chance cuts do not give; a low
# conductance, up to the level where all counts are equally blurred; and a Gaussian mixture that
# gains by this split and loses by the next.
BALANCE_WEIGHT = 0.27
CONDUCTANCE_WEIGHT = 5.8
BLURRED = 0.1
MIXTURE_WEIGHT = 0.15
# The jumps that structureless data shows by chance: large where its cuts are thin, as in a
# plane, and falling to the second figure as their conductance nears the third.
CHANCE_JUMP = (1.05, 0.33)
THICK_CUT = 0.35


@dataclass(frozen=True)
class Ranking:
    """Cluster counts and their scores, best first, and the best count's labels."""

    counts: Array
    scores: Array
    labels: Array


@dataclass(frozen=True)
class _Sweep:
    """Row k of each array describes the cut into k clusters."""

    pieces: Array
    labels: Array
    conductance: Array
    smallest_share: Array


def rank_counts(
    graph: Graph, spectrum: Spectrum, points: Array | None, allowed: range, rng: np.random.Generator
) -> Ranking:
    """Score the `allowed` counts that the graph has room for. `points` are the nodes' features."""
    room = max(len(graph) // NODES_PER_CLUSTER, min(FEW_CLUSTERS, len(graph) // 3), allowed[0])
    top = min(int(min(allowed[-1], room) * (1 + LOOK_AHEAD)) + 2, len(graph))
    sweep = _sweep(graph, spectrum, top, rng)
    counts = np.arange(2, min(top - 1, room + 1, allowed[-1]) + 1)
    jumps = _jumps(sweep.conductance, spectrum.values, counts)
    balance = BALANCE_WEIGHT * np.log(sweep.smallest_share[counts] * counts)
    mean_conductance = sweep.conductance[counts] / counts
    scores = np.minimum(jumps, CERTAIN_JUMP + BEYOND_CERTAIN * jumps) + balance
    scores -= CONDUCTANCE_WEIGHT * np.minimum(mean_conductance, BLURRED)
    if points is not None:
        gains = np.tanh(np.diff(_likelihoods(points, graph.mass, sweep)) * np.arange(1, top + 1))
        scores += MIXTURE_WEIGHT * (gains[counts - 1] - gains[counts])

    # One cluster scores above the best by as much as every jump falls short of chance.
    chance = np.interp(mean_conductance, [0, THICK_CUT], CHANCE_JUMP)
    one = scores.max() - (jumps + balance - chance).max() if len(counts) else 0.0
    counts, scores = np.append(1, counts), np.append(one, scores)
    if counts[-1] < allowed[0]:
        counts, scores = np.array(allowed[:1]), np.zeros(1)
    order = np.argsort(-scores, kind="stable")
    order = order[counts[order] >= allowed[0]]
    return Ranking(counts[order], scores[order], sweep.labels[counts[order[0]]][sweep.pieces])


def _sweep(graph: Graph, spectrum: Spectrum, top: int, rng: np.random.Generator) -> _Sweep:
    """Merge down from `top` clusters to one, improving the cut at each count."""

    def toll(count: int) -> float:
        return partition.toll_for(graph, spectrum.values, count)

    pieces = partition.make_pieces(graph, spectrum, top, rng, count=5 * top // 2 + 24)
    pieces = partition.merge_pieces(graph, pieces, top, toll(top), rng, attempts=0)
    coarse = contract(graph, pieces)
    labels = np.zeros((top + 1, top), np.int32)
    labels[top] = np.arange(top)
    tallies = np.zeros((2, top + 1))
    volume = np.bincount(pieces, graph.degree)
    for count in range(top, 0, -1):
        if count < top:
            attempts = min(2 * count, CAREFUL_ATTEMPTS) * (1 < count <= CAREFUL_COUNT)
            labels[count] = search(coarse, labels[count + 1], count, toll(count), attempts, rng)
        if count == CAREFUL_COUNT < top:
            polished = labels[count][pieces]
            polish(graph, polished, toll(count), partition.SWEEPS)
            finer = partition.overlay(pieces, polished)
            member = np.unique(finer, return_index=True)[1]
            labels, pieces, coarse = labels[:, pieces[member]], finer, contract(graph, finer)
            labels = np.ascontiguousarray(labels)
            labels[count], volume = polished[member], np.bincount(pieces, graph.degree)
        cuts, masses = polish(coarse, labels[count], 0.0, 0)
        # Dividing by mass alone would make cuts through thin outskirts look cheap.
        sizes = np.bincount(labels[count], volume) ** VOLUME_POWER * (masses * volume.sum() / masses.sum()) ** (1 - VOLUME_POWER)
        tallies[:, count] = (cuts / (sizes + 1e-300)).sum(), masses.min() / masses.sum()
    # The best cut cannot cost more than a finer one.
    return _Sweep(pieces, labels, np.minimum.accumulate(tallies[0, ::-1])[::-1], tallies[1])
VOLUME_POWER = 0.7


def _jumps(conductance: Array, values: Array, counts: Array) -> Array:
    """The log of how much dearer the next cuts are than those already made."""
    ahead = np.minimum(counts + 1 + (LOOK_AHEAD * counts).astype(int), len(conductance) - 1)
    following = (conductance[ahead] - conductance[counts]) / (ahead - counts)
    jumps = np.log((following + CLEAN) / (conductance[counts] / (counts - 1) + CLEAN))
    gaps = np.append(np.diff(np.log(values + CLEAN)), 0)
    return jumps + EIGENVALUE_WEIGHT * gaps[np.minimum(counts, len(gaps)) - 1]


def _likelihoods(points: Array, weights: Array, sweep: _Sweep) -> Array:
    """For each count, the mean log-likelihood of the points under a sphere for each cluster."""
    shares = np.bincount(sweep.pieces, weights) / weights.sum()
    means = group_means(points, weights, sweep.pieces)
    offsets = points - means[sweep.pieces]
    inner = np.bincount(sweep.pieces, weights * np.einsum("ij,ij->i", offsets, offsets))
    inner /= weights.sum()
    likelihoods = np.zeros(len(sweep.labels))
    for count, labels in enumerate(sweep.labels[1 : 2 * CAREFUL_COUNT], 1):
        outer = np.square(means - group_means(means, shares, labels)[labels]).sum(axis=1)
        sizes = np.bincount(labels, shares)
        variances = np.bincount(labels, inner + shares * outer) / sizes + 1e-30
        likelihoods[count:] = sizes @ (np.log(sizes) - points.shape[1] / 2 * np.log(variances))
    return likelihoods
