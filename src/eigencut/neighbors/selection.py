"""A kernel that picks the few least of many scores, in no order.

Keeping a sorted list costs several times as much. Scores must not be negative: they then order as
their bits do, and loops over integers are vectorised.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, bits_below, load
from eigencut.compute.types import Floats, Indices

# With this many groups for each score wanted, few of the least scores share a group.
GROUPS_PER_SCORE = 4
INFINITE_BITS = 0x7F800000


def group_count(wanted: int) -> int:
    return -(-GROUPS_PER_SCORE * wanted // WIDTH) * WIDTH


@kernel
def _bound(values: Indices, wanted: int) -> int:
    """By bisection, a finite bound with as few values at or below it as gives `wanted`."""
    low, high = 0, INFINITE_BITS - 1
    while low < high:
        middle, held = np.int32((low + high) // 2), np.int32(0)
        for place in range(len(values)):
            held = np.int32(held + (values[place] <= middle))
        if held == wanted:
            return int(middle)
        low, high = (low, int(middle)) if held > wanted else (int(middle) + 1, high)
    return high


@kernel
def select_least(scores: Floats, minima: Indices, places: Indices, chosen: Indices) -> None:
    """Fill `chosen` with the places of the least finite scores, and spoil the scores.

    `minima` is scratch for `group_count` integers, which must divide the number of scores.
    `places` is scratch for one more than that number.
    """
    bits = scores.view(np.int32)
    for group in range(len(minima)):
        minima[group] = INFINITE_BITS
    for offset in range(0, len(bits), len(minima)):
        part = bits[offset : offset + len(minima)]
        for group in range(len(minima)):
            minima[group] = min(minima[group], part[group])
    # Each group's least is a score, so a bound on enough of them is one on enough scores.
    above, found = np.int32(_bound(minima, len(chosen)) + 1), 0
    for offset in range(0, len(bits), WIDTH):
        if bits_below(load(scores, offset), np.int32(above).view(np.float32)):
            for place in range(np.uint64(offset), np.uint64(offset + WIDTH)):
                score = bits[place]
                bits[np.uint64(found)], places[np.uint64(found)] = score, place
                found += score < above
    last, taken = _bound(bits[:found], len(chosen)), 0
    for ties in (False, True):
        for place in range(found):
            if taken < len(chosen) and bits[place] <= last and (bits[place] == last) == ties:
                chosen[taken] = places[place]
                taken += 1
