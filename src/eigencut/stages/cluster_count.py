"""Choosing the number of clusters.

A count is good if its cuts are cheap and the next ones would be dear, that is, if there is a jump
in conductance, and in the eigenvalues, after it. The weights below were fitted together on public
and generated data. Communities in a random graph cut too many edges for that, and are counted by
a block model.
"""

from dataclasses import dataclass

import numpy as np

from eigencut.compute.types import Array
from eigencut.stages.count_sweep import Sweep, sweep_counts
from eigencut.stages.eigenvectors import NULL, Spectrum
from eigencut.stages.graph import Graph
from eigencut.stages.partition import LIGHT_TOLL

# A cluster has about this many nodes or more, but a few are looked for even in tiny data.
NODES_PER_CLUSTER = 24
FEW_CLUSTERS = 14
# Counts beyond this are tried only if no count well below it is good, or cuts are still cheap.
USUAL_COUNT = 24
CHEAP_CUT = 0.015

# A graph has no geometry if its last eigenvalue found is above this: no cluster splits cheaply.
RANDOM_EIGENVALUE = 0.2
# A block model also tiles smooth shapes. True blocks all cost about as much to cut as the first,
# and the cuts after them cost more.
BLOCK_SPREAD = 1.5
BLOCK_STEP = 1.25
# In a smaller graph, even plain communities may not pay for their own description.
LEAST_BLOCK_NODES = 200
# Communities too faint to shorten the description still have eigenvalues, in this range, that
# stand apart from the crowded rest by this many of the next few spacings. Chance gives up to 7.
FAINT_EIGENVALUES = (0.3, 1.0)
FAINT_GAP = 9
FAINT_SPACINGS = 8

# Beside the next few cuts, the very next counts by this power, down to this share of their mean.
NEXT_CUT_POWER = 0.4
NEXT_CUT_FLOOR = 0.3
EIGENVALUE_WEIGHT = 0.1
# Each pair is for data in a plane, and for data with this many dimensions or more.
DIMENSIONS = (2.2, 6.6)
# A graph's eigenvalues understate its dimension by about this, as its clusters take the first.
WEYL_ALLOWANCE = 1.5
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
    limits = (USUAL_COUNT, room) if 2 * allowed[0] < USUAL_COUNT < room / 2 else (room,)
    values = spectrum.values * graph.mass.sum() / (graph.degree.sum() or 1)
    is_random = dimension is None and values[-1] > RANDOM_EIGENVALUE
    for most in limits:
        if is_random:
            sweep = sweep_counts(graph, spectrum, most, LIGHT_TOLL, rng)
            count = _block_count(sweep, values, len(graph), most)
            if count is not None and allowed[0] <= count <= most:
                scores = sweep.savings[1 : most + 1].copy()
                scores[count - 1] = np.nextafter(scores.max(), np.inf)
                return _ranking(sweep, scores, allowed[0])
        sweep = sweep_counts(graph, spectrum, most, 1.0, rng)
        scores = _jump_scores(sweep, values, dimension, len(graph), most)
        ranking = _ranking(sweep, scores, allowed[0])
        finest = sweep.conductance[-1] / len(sweep.cuts)
        if finest > CHEAP_CUT and 1 < ranking.counts[0] < 2 * USUAL_COUNT / 3:
            break
    return ranking


def _ranking(sweep: Sweep, scores: Array, least: int) -> Ranking:
    """`scores` are those of 1, 2, 3 ... clusters."""
    order = np.argsort(-scores[least - 1 :], kind="stable")
    if not len(order):
        return Ranking(np.array([least]), np.zeros(1), sweep.labels(least))
    return Ranking(least + order, scores[least - 1 + order], sweep.labels(least + order[0]))


def _block_count(sweep: Sweep, values: Array, n_nodes: int, most: int) -> int | None:
    """The number of communities, if the graph is random within and between them."""
    best = np.array(sweep.savings.argmax())
    if best == 0:
        return _faint_count(values) if n_nodes >= LEAST_BLOCK_NODES else None
    made = sweep.cost_between(1, best)
    alike = made < BLOCK_SPREAD * sweep.cost_between(1, 2)
    ends = best in sweep.counts(most) and sweep.next_few(best) > BLOCK_STEP * sweep.last_few(best)
    return int(best) if alike and ends else None


def _faint_count(values: Array) -> int:
    counts = np.arange(2, len(values) - FAINT_SPACINGS)
    spacing = (values[counts + FAINT_SPACINGS] - values[counts]) / FAINT_SPACINGS
    apart = values[counts] - values[counts - 1] > FAINT_GAP * spacing
    apart &= spacing > NULL  # equal eigenvalues are those of like twigs, not a crowd
    apart &= (FAINT_EIGENVALUES[0] < values[counts - 1]) & (values[counts] < FAINT_EIGENVALUES[1])
    return int(counts[apart].max(initial=1))


def _spectral_dimension(values: Array) -> float:
    """Weyl's law: in d dimensions, the j-th eigenvalue grows as j to the power 2 / d."""
    growth = (values[-1] + 1e-9) / (values[len(values) // 2] + 1e-9)
    return float(2 * WEYL_ALLOWANCE / max(np.log2(growth), 1e-3))


def _jump_scores(
    sweep: Sweep, values: Array, dimension: float | None, n_nodes: int, most: int
) -> Array:
    """Score 1, 2, 3 ... clusters."""
    if not len(counts := sweep.counts(most)):
        return np.zeros(1)
    depth = np.interp(np.log(dimension or _spectral_dimension(values)), np.log(DIMENSIONS), [0, 1])
    clean, gap = (plane * (deep / plane) ** depth for plane, deep in (CLEAN, CHANCE_GAP))
    made, last = sweep.cost_between(1, counts), sweep.cost_between(counts - 1, counts)
    coming, following = sweep.cost_between(counts, counts + 1), sweep.next_few(counts)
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
    dearest = np.max([made, last, sweep.last_few(counts)], axis=0)
    steps = np.log((np.minimum(coming, following) + gap) / (dearest + gap))
    if len(clear := np.flatnonzero(steps > CLEAR_STEP)) and clear[-1] > scores.argmax():
        scores[clear[-1]] = scores.max() + steps[clear[-1]] - CLEAR_STEP

    # One cluster scores above the best by as much as every jump falls short of chance.
    chance = (
        np.interp(depth, [0, 1], CHANCE_JUMP)
        + (CHANCE_IN_POINTS if dimension else CHANCE_IN_GRAPHS) / n_nodes**0.5
    )
    evidence = jumps + CHANCE_SMALLEST_WEIGHT * smallest - chance
    return np.append(scores.max() - evidence.max(), scores)
