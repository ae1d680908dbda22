"""Choosing the number of clusters.

The pieces are cut into every count in turn. A count is good if its cuts are cheap and the next
ones would be dear, that is, if there is a jump in conductance, and in the eigenvalues, after it.
The weights below were fitted together on public and generated data.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array
from eigencut.stages import partition
from eigencut.stages.eigenvectors import Spectrum
from eigencut.stages.graph import Graph, contract
from eigencut.stages.moves import polish, search

# A cluster has about this many nodes or more, but a few are looked for even in tiny data.
NODES_PER_CLUSTER = 24
FEW_CLUSTERS = 14
# Counts beyond this are tried only if no count well below it is good, or cuts are still cheap.
USUAL_COUNT = 24
CHEAP_CUT = 0.015
# Attempts at a better cut for each count, and the bound on the pairs that they visit.
MOST_ATTEMPTS = 24
ATTEMPT_WORK = 80_000
# A cut is made of at least this many pieces a cluster, and this many in all.
SLACK = 3.0
FEWEST_PIECES = 24
# A cluster's size is mostly its volume: by mass alone, cuts through thin outskirts look cheap.
VOLUME_POWER = 0.7

# The next cuts are averaged over this share of the count, as single ones are noisy. The very
# next still counts by this power, down to this share of their mean.
LOOK_AHEAD = 0.17
NEXT_CUT_POWER = 0.4
NEXT_CUT_FLOOR = 0.3
EIGENVALUE_WEIGHT = 0.1
# Each pair is for data in a plane, and for data with this many dimensions or more.
DIMENSIONS = (2.2, 6.6)
# Conductance below this is as good as none. Real clusters in many dimensions always touch.
CLEAN = (2e-6, 4e-3)
# The leaning towards more clusters: in many dimensions, cheap cuts do not arise by chance.
FINE_WEIGHT = (0.1, 0.45)
# The finest count whose next cuts cost e^1.75, or six times, its last is clear, and wins over a
# coarser one that is merely cleaner. Cuts below the pair that follows may be chance gaps.
CLEAR_STEP = 1.75
CHANCE_GAP = (4e-4, 4e-3)
# Cuts that leave uneven clusters, or cut many edges, change from one sample to the next.
EVENNESS_WEIGHT = 3.0
SMALLEST_WEIGHT = 0.27
CONDUCTANCE_WEIGHT = 0.9
BLURRED = 0.06
# Structureless data shows jumps up to this pair by chance, plus a multiple of 1 / sqrt(nodes)
# that is larger for points, whose chance gaps are wide, than for a graph.
CHANCE_JUMP = (0.55, 0.33)
CHANCE_IN_POINTS = 10.0
CHANCE_IN_GRAPHS = 2.0
CHANCE_SMALLEST_WEIGHT = 0.4


@dataclass(frozen=True)
class Ranking:
    """Cluster counts and their scores, best first, and the best count's labels."""

    counts: Array
    scores: Array
    labels: Array


@dataclass(frozen=True)
class _Sweep:
    """Entry k of each field describes the cut into k clusters.

    A cut is each node's piece and each piece's cluster. `conductance` is the sum over clusters.
    `smallest` and `evenness` are 1 for equal sizes.
    """

    cuts: dict[int, tuple[Array, Array]]
    conductance: Array
    smallest: Array
    evenness: Array


def rank_counts(
    graph: Graph,
    spectrum: Spectrum,
    dimension: float | None,
    allowed: range,
    rng: np.random.Generator,
) -> Ranking:
    """Score the `allowed` counts. `dimension` is the intrinsic one, if the nodes are points."""
    room = max(len(graph) // NODES_PER_CLUSTER, min(FEW_CLUSTERS, len(graph) // 4 + 1), allowed[0])
    room = min(room, allowed[-1])
    if 2 * allowed[0] < USUAL_COUNT < room / 2:
        ranking, cheapest = _rank(
            graph, spectrum, dimension, range(allowed[0], USUAL_COUNT + 1), rng
        )
        if cheapest > CHEAP_CUT and 1 < ranking.counts[0] < 2 * USUAL_COUNT / 3:
            return ranking
    return _rank(graph, spectrum, dimension, range(allowed[0], room + 1), rng)[0]


def _rank(
    graph: Graph,
    spectrum: Spectrum,
    dimension: float | None,
    allowed: range,
    rng: np.random.Generator,
) -> tuple[Ranking, float]:
    """The ranking, and the mean conductance of the finest cut tried."""
    room = allowed[-1]
    top = min(int(room * (1 + LOOK_AHEAD)) + 2, len(graph))
    sweep = _sweep(graph, spectrum, top, rng)
    counts = np.arange(2, min(top - 1, room) + 1)
    depth = np.interp(np.log(dimension or np.inf), np.log(DIMENSIONS), [0, 1])
    made = sweep.conductance[counts] / (counts - 1)
    clean, gap = (plane * (deep / plane) ** depth for plane, deep in (CLEAN, CHANCE_GAP))
    last, coming, following = _steps(sweep.conductance, counts)
    values = spectrum.values * graph.mass.sum() / (graph.degree.sum() or 1)
    eigengaps = np.append(np.diff(np.log(values + clean)), 0)
    jumps = (
        np.log((following + clean) / (made + clean))
        + NEXT_CUT_POWER * np.log(((coming + clean) / (following + clean)).clip(NEXT_CUT_FLOOR, 1))
        + EIGENVALUE_WEIGHT * eigengaps[np.minimum(counts, len(eigengaps)) - 1]
    )
    smallest = np.log(sweep.smallest[counts])
    scores = (
        jumps
        + EVENNESS_WEIGHT * np.log(sweep.evenness[counts])
        + SMALLEST_WEIGHT * smallest
        - CONDUCTANCE_WEIGHT * np.log1p(made / BLURRED)
        + np.interp(depth, [0, 1], FINE_WEIGHT) * np.log(counts)
    )
    steps = np.log((np.minimum(coming, following) + gap) / (np.maximum(last, made) + gap))
    if len(clear := np.flatnonzero(steps > CLEAR_STEP)) and clear[-1] > scores.argmax():
        scores[clear[-1]] = scores.max() + steps[clear[-1]] - CLEAR_STEP

    # One cluster scores above the best by as much as every jump falls short of chance.
    chance = (
        np.interp(depth, [0, 1], CHANCE_JUMP)
        + (CHANCE_IN_POINTS if dimension else CHANCE_IN_GRAPHS) / len(graph) ** 0.5
    )
    evidence = jumps + CHANCE_SMALLEST_WEIGHT * smallest - chance
    one = scores.max() - evidence.max() if len(counts) else 0.0
    counts, scores = np.append(1, counts), np.append(one, scores)
    if counts[-1] < allowed[0]:
        counts, scores = np.array(allowed[:1]), np.zeros(1)
    order = np.argsort(-scores, kind="stable")
    order = order[counts[order] >= allowed[0]]
    pieces, labels = sweep.cuts[counts[order[0]]]
    return Ranking(counts[order], scores[order], labels[pieces]), sweep.conductance[-1] / top


def _sweep(graph: Graph, spectrum: Spectrum, top: int, rng: np.random.Generator) -> _Sweep:
    """Merge down from `top` clusters to one, improving the cut at each count."""
    pieces = partition.make_pieces(graph, spectrum, top, rng, count=5 * top // 2 + 24)
    coarse, volume = contract(graph, pieces), np.bincount(pieces, graph.degree)
    labels = np.arange(len(coarse))
    conductance, smallest, evenness = np.zeros((3, top + 1))
    cuts_made, finer = {1: (pieces, np.zeros_like(labels))}, None
    for count in range(top, 1, -1):
        toll = partition.toll_for(graph, spectrum.values, count)
        if finer is not None and SLACK * count <= finer.max():
            # Continue on the pieces of an earlier cut: they are fewer, and their edges polished.
            votes = sp.csr_array((graph.mass, (finer, labels[pieces])))
            pieces, finer = finer, None
            coarse, volume = contract(graph, pieces), np.bincount(pieces, graph.degree)
            labels = np.unique(votes.toarray().argmax(axis=1), return_inverse=True)[1]
            labels = labels if labels.max() >= count else np.arange(len(coarse))
        attempts = min(3 * count, MOST_ATTEMPTS, ATTEMPT_WORK // (len(coarse.targets) + count**2))
        labels = search(coarse, labels, count, toll, attempts, rng)
        if finer is None and FEWEST_PIECES <= count <= len(coarse) / SLACK:
            finer = labels[pieces]
            polish(graph, finer, toll, partition.SWEEPS)
        cuts_made[count] = pieces, labels
        cuts, masses = polish(coarse, labels, 0.0, 0)
        shares, volumes = masses / masses.sum(), np.bincount(labels, volume)
        sizes = volumes**VOLUME_POWER * (shares * volumes.sum()) ** (1 - VOLUME_POWER)
        conductance[count] = (cuts / (sizes + 1e-300)).sum()
        smallest[count], evenness[count] = count * shares.min(), 1 / (count * shares @ shares)
    # The best cut cannot cost more than a finer one.
    conductance = np.minimum.accumulate(conductance[::-1])[::-1]
    return _Sweep(cuts_made, conductance, smallest, evenness)


def _steps(conductance: Array, counts: Array) -> tuple[Array, Array, Array]:
    """What each count's last cut added, what the next one adds, and the mean of the next few."""
    ahead = np.minimum(counts + 1 + (LOOK_AHEAD * counts).astype(int), len(conductance) - 1)
    added = np.diff(conductance)
    return (
        added[counts - 1],
        added[counts],
        (conductance[ahead] - conductance[counts]) / (ahead - counts),
    )
