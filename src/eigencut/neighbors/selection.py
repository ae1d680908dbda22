"""Kernels that pick the few least of many scores, or of a sparse row's values."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, bits_below, load
from eigencut.compute.types import Floats, Indices, Sparse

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

    They come in no order, as keeping a sorted list costs several times as much. Scores must not be
    negative: they then order as their bits do, and loops over integers are vectorised.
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


@kernel
def _insert_least(
    starts: Indices, columns: Indices, values: Floats, out_columns: Indices, out_values: Floats
) -> None:
    last = out_values.shape[1] - 1
    for row in range(len(out_values)):
        held = 0
        for entry in range(starts[row], starts[row + 1]):
            if held > last and values[entry] >= out_values[row, last]:
                continue
            place, held = min(held, last), held + 1
            while place and values[entry] < out_values[row, place - 1]:
                out_values[row, place] = out_values[row, place - 1]
                out_columns[row, place] = out_columns[row, place - 1]
                place -= 1
            out_columns[row, place], out_values[row, place] = columns[entry], values[entry]


def least_in_rows(rows: Sparse, count: int) -> tuple[Indices, Floats]:
    """The columns and values of each row's `count` least stored entries, ascending.

    Ties keep their stored order. A row with fewer ends in -1 and infinity.
    """
    shape, values = (rows.shape[0], count), rows.data.astype(np.float64, copy=False)
    found = np.full(shape, -1, np.int32), np.full(shape, np.inf)
    if count:
        _insert_least(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), values, *found)
    return found


def heaviest_columns(rows: Sparse) -> Indices:
    """`argmax(axis=1)`, for which SciPy loops in Python, or -1 for a row with no weight."""
    columns, values = least_in_rows(-rows.sorted_indices(), 1)
    return np.where(values[:, 0] < 0, columns[:, 0], np.int32(-1))
