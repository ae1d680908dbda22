"""Numbering the names in a long edge list, in the order of their first mention.

A library's hash table waits on memory for each name once it outgrows the caches. This one asks for
its slots ahead, so that ten times the edges take about ten times as long.
"""

import numpy as np
import polars as pl

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import prefetch
from eigencut.compute.types import Hashes, Indices

ROWS_AHEAD = 32
FIRST_SLOTS = 2**12


@kernel
def _number(columns: tuple[Hashes, ...], slots: Hashes, numbers: Indices, firsts: Indices) -> int:
    """Return how many keys differ, or -1 if `firsts` is too short. A slot is (key, number + 1)."""
    count, last, n_rows = 0, np.uint64(len(slots) - 1), numbers.shape[1]
    for row in range(n_rows):
        for column, keys in enumerate(columns):
            prefetch(slots, 2 * np.int64(keys[min(row + ROWS_AHEAD, n_rows - 1)] & last))
            slot = keys[row] & last
            while slots[slot, 1] and slots[slot, 0] != keys[row]:
                slot = (slot + np.uint64(1)) & last
            if not slots[slot, 1]:
                if count == len(firsts):
                    return -1
                slots[slot, 0], slots[slot, 1] = keys[row], count + 1
                firsts[count] = column * n_rows + row
                count += 1
            numbers[column, row] = np.int64(slots[slot, 1]) - 1
    return count


def numbered(*columns: pl.Series) -> tuple[Indices, Indices]:
    """For each column, its names' numbers. Then each number's first place in the joined columns.

    Names are met row by row, and told apart by a 64-bit hash.
    """
    keys = tuple(column.hash().to_numpy() for column in columns)
    for each in keys:
        each.flags.writeable = False  # a kernel takes a tuple of only one type
    numbers, size = np.empty((len(keys), len(keys[0])), np.int32), FIRST_SLOTS
    while True:
        firsts = np.empty(size // 2, np.int64)
        if (count := _number(keys, np.zeros((size, 2), np.uint64), numbers, firsts)) >= 0:
            return numbers, firsts[:count]
        size *= 4
