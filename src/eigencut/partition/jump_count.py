"""Scoring cluster counts by the jump in conductance after them.

A count is good if its cuts are cheap and the next ones would be dear. The weights below were
fitted together on public and generated data.
"""

import numpy as np

from eigencut.compute.types import Array
from eigencut.partition.count_sweep import Sweep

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


def jump_scores(
    sweep: Sweep, values: Array, dimension: float | None, n_nodes: int, most: int
) -> Array:
    """Score 1, 2, 3 ... clusters. `dimension` is the intrinsic one, if the nodes are points."""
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


def _spectral_dimension(values: Array) -> float:
    """Weyl's law: in d dimensions, the j-th eigenvalue grows as j to the power 2 / d."""
    growth = (values[-1] + 1e-9) / (values[len(values) // 2] + 1e-9)
    return float(2 * WEYL_ALLOWANCE / max(np.log2(growth), 1e-3))
