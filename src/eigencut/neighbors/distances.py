"""Kernels that find the nearest points to each query.

Points are stored in panels of sixteen, one coordinate after another, and compared with three
queries at a time (a fourth spills AVX2's registers). Squared distances are summed from
differences, so they do not cancel far from the origin, and a query's result does not depend on
the rest of its batch.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, any_below, fill, load, multiply_add, pop_least, subtract
from eigencut.compute.types import Floats, Indices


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
def scan_panels(
    queries: Floats,
    members: Indices,
    panels: Floats,
    ids: Indices,
    squared: Floats,
    nearest: Indices,
) -> None:
    """Merge the points of `panels` into the sorted nearest points of the queries in `members`."""
    width, last, last_member = queries.shape[1], squared.shape[1] - 1, len(members) - 1
    for first in range(0, len(members), 3):
        q0, q1 = members[first], members[min(first + 1, last_member)]
        q2 = members[min(first + 2, last_member)]
        for panel in range(len(panels)):
            s0 = s1 = s2 = fill(0.0)
            for axis in range(width):
                points = load(panels, (panel * width + axis) * WIDTH)
                gap = subtract(points, fill(queries[q0, axis]))
                s0 = multiply_add(gap, gap, s0)
                gap = subtract(points, fill(queries[q1, axis]))
                s1 = multiply_add(gap, gap, s1)
                gap = subtract(points, fill(queries[q2, axis]))
                s2 = multiply_add(gap, gap, s2)
            for member in range(first, min(first + 3, len(members))):
                query, sums = members[member], s0
                s0, s1 = s1, s2
                while any_below(sums, squared[query, last]):
                    value, lane, sums = pop_least(sums)
                    place = last
                    while place > 0 and squared[query, place - 1] > value:
                        squared[query, place] = squared[query, place - 1]
                        nearest[query, place] = nearest[query, place - 1]
                        place -= 1
                    squared[query, place] = value
                    nearest[query, place] = ids[panel, lane]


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
    """Run `scan_panels` for each cell's queries on that cell's panels."""
    for cell in range(len(panel_starts) - 1):
        low, high = panel_starts[cell], panel_starts[cell + 1]
        asking = members[member_starts[cell] : member_starts[cell + 1]]
        scan_panels(queries, asking, panels[low:high], ids[low:high], squared, nearest)
