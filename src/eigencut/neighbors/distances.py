"""Kernels that find the nearest points to each query.

Points are stored in panels of sixteen, one coordinate after another, and compared with a tile of
queries at a time. Squared distances are summed from differences, so they do not cancel far from
the origin, and a query's result does not depend on the rest of its batch.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import (
    WIDTH,
    bits_below,
    fill,
    insert_sorted,
    load,
    lowest_bit,
    minimum,
    pop_least,
)
from eigencut.compute.tiles import TILE_ROWS, tile_of_squared_gaps
from eigencut.compute.types import Floats, Indices

# Panels whose distances from a tile are held at a time: 8 KB, which stays in the nearest cache.
RUN_PANELS = 32


@kernel
def pack_panels(points: Floats, cell_sizes: Indices, panels: Floats, ids: Indices) -> None:
    """Each cell starts a new panel. Padding is infinitely far, and has the id -1."""
    point = panel = 0
    for size in cell_sizes:
        for first in range(0, size, WIDTH):
            for lane in range(WIDTH):
                is_point = first + lane < size
                ids[panel, lane] = point if is_point else -1
                for axis in range(points.shape[1]):
                    panels[panel, axis, lane] = points[point, axis] if is_point else np.inf
                point += is_point
            panel += 1


@kernel
def _bound(sums: Floats, row: int, n_panels: int, count: int, farthest: np.float32) -> np.float32:
    """A bound below which lie all of a row's distances that count, or 0 if none does."""
    least = fill(np.inf)
    for panel in range(n_panels):
        least = minimum(load(sums, row * sums.shape[1] + panel * WIDTH), least)
    if not bits_below(least, farthest):
        return np.float32(0)
    if 2 * count > WIDTH:
        return farthest
    # Each lane's least is a distance, so enough of them bound enough distances.
    value = farthest
    for _ in range(count):
        value, _, least = pop_least(least)
    just_above: np.float32 = np.int32(np.float32(value).view(np.int32) + 1).view(np.float32)
    return just_above if value < farthest else farthest


@kernel
def _scan(
    queries: Floats,
    members: Indices,
    panels: Floats,
    ids: Indices,
    squared: Floats,
    nearest: Indices,
    scratch: tuple[Floats, Indices, Floats, Indices],
) -> None:
    """Merge at most `RUN_PANELS` into the sorted nearest points of the queries in `members`."""
    sums, tile, keys, held = scratch
    count, n_panels = squared.shape[1], len(panels)
    for first in range(0, len(members), TILE_ROWS):
        for row in range(TILE_ROWS):
            tile[row] = members[min(first + row, len(members) - 1)]
        tile_of_squared_gaps(queries, tile, panels, sums)
        for row in range(min(TILE_ROWS, len(members) - first)):
            query, start = np.uint32(members[first + row]), row * sums.shape[1]
            bound = _bound(sums, row, n_panels, count, squared[query, count - 1])
            if bound == 0:
                continue
            if count == 1:
                place = 0
                for panel in range(n_panels - 1, -1, -1):
                    bits = bits_below(load(sums, start + panel * WIDTH), bound)
                    place = panel * WIDTH + lowest_bit(bits) if bits else place
                squared[query, 0], nearest[query, 0] = sums[row, place], ids[place]
                continue
            for place in range(count):
                keys[WIDTH + place] = squared[query, place]
                held[WIDTH + place] = nearest[query, place]
            # Two panels at a time halve the branches that cannot be foreseen.
            for panel in range(0, n_panels, 2):
                bits = bits_below(load(sums, start + panel * WIDTH), bound)
                more = bits_below(load(sums, start + (panel + 1) * WIDTH), bound)
                bits |= (more << WIDTH) * (panel + 1 < n_panels)
                while bits:
                    lane = np.uint64(panel * WIDTH + lowest_bit(bits))
                    bits &= bits - 1
                    for offset in range(len(keys) - WIDTH, 0, -WIDTH):
                        insert_sorted(keys, held, offset, sums[row, lane], ids[lane])
                bound = min(bound, keys[WIDTH + count - 1])
            for place in range(count):
                squared[query, place] = keys[WIDTH + place]
                nearest[query, place] = held[WIDTH + place]


@kernel
def sort_by_key(keys: Indices, starts: Indices, order: Indices) -> None:
    """Counting sort: the positions holding key c become order[starts[c] : starts[c + 1]].

    `starts` must be zeros, two longer than the number of keys. Negative keys are left out.
    """
    for key in keys:
        if key >= 0:
            starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for position, key in enumerate(keys):
        if key >= 0:
            order[starts[key + 1]] = position
            starts[key + 1] += 1


def group_by(keys: Indices, n_keys: int) -> tuple[Indices, Indices]:
    """Return the positions sorted by key, and where each key's run starts."""
    starts, order = np.zeros(n_keys + 2, np.int32), np.empty(keys.size, np.int32)
    sort_by_key(np.ascontiguousarray(keys, np.int32).ravel(), starts, order)
    return order, starts[:-1]


@kernel
def scan_cells(
    queries: Floats,
    members: Indices,
    member_starts: Indices,
    panels: Floats,
    ids: Indices,
    panel_starts: Indices,
    squared: Floats,
    nearest: Indices,
) -> None:
    """Merge each cell's points into the sorted nearest points of the queries that visit it."""
    room = (squared.shape[1] + 2 * WIDTH - 1) // WIDTH * WIDTH
    sums = np.empty((TILE_ROWS, RUN_PANELS * WIDTH), np.float32)
    keys, held = np.zeros(room, np.float32), np.empty(room, np.int32)
    scratch = sums, np.empty(TILE_ROWS, np.int64), keys, held
    for cell in range(len(panel_starts) - 1):
        asking = members[member_starts[cell] : member_starts[cell + 1]]
        for low in range(panel_starts[cell], panel_starts[cell + 1], RUN_PANELS):
            run = panels[low : min(low + RUN_PANELS, panel_starts[cell + 1])]
            _scan(queries, asking, run, ids[low:].ravel(), squared, nearest, scratch)
