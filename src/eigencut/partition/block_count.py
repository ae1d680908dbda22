"""Counting the communities of a graph that is random within and between them.

Such communities cut so many edges that conductance hardly jumps, but a block model sees them.
"""

import numpy as np

from eigencut.compute.types import Array
from eigencut.eigen.multilevel import NULL
from eigencut.partition.count_sweep import Sweep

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


def block_scores(sweep: Sweep, values: Array, n_nodes: int, most: int) -> Array | None:
    """Score 1, 2, 3 ... clusters, if a block model suits the graph."""
    best, scores = _briefest(sweep), sweep.savings[1 : most + 1].copy()
    if best > 1:
        ends = best in sweep.counts(most) and _is_last_block(sweep, best)
        return scores if ends and _are_alike(sweep, best) else None
    if n_nodes < LEAST_BLOCK_NODES or (faint := _faint_count(values)) > len(scores):
        return None
    scores[faint - 1] *= -1  # every saving is negative, but that of one cluster
    return scores


def has_more_blocks(sweep: Sweep, most: int) -> bool:
    """Whether the sweep ended before the communities did."""
    best = _briefest(sweep)
    return bool(best >= most > 1 and _are_alike(sweep, best))


def _briefest(sweep: Sweep) -> Array:
    return np.array(1 + sweep.savings[1:].argmax())


def _are_alike(sweep: Sweep, count: Array) -> bool:
    return bool(sweep.cost_between(1, count) <= BLOCK_SPREAD * sweep.cost_between(1, 2))


def _is_last_block(sweep: Sweep, count: Array) -> bool:
    return bool(sweep.next_few(count) > BLOCK_STEP * sweep.last_few(count))


def _faint_count(values: Array) -> int:
    counts = np.arange(2, len(values) - FAINT_SPACINGS)
    spacing = (values[counts + FAINT_SPACINGS] - values[counts]) / FAINT_SPACINGS
    apart = values[counts] - values[counts - 1] > FAINT_GAP * spacing
    apart &= spacing > NULL  # equal eigenvalues are those of like twigs, not a crowd
    apart &= (FAINT_EIGENVALUES[0] < values[counts - 1]) & (values[counts] < FAINT_EIGENVALUES[1])
    return int(counts[apart].max(initial=1))
