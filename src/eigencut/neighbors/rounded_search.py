"""Probing a large index in int16, which x86 multiplies twice as fast as float32 and ARM as fast.

Points are rounded to a fine lattice, where sums are exact. Each of sixteen lanes keeps its few
least distances, so no branch depends on them. Distances are right to about a thousandth. Queries
that are off the lattice, or for which it is too coarse, are left to the search in float32.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, aligned_zeros, load, pop_least, prefetch
from eigencut.compute.threads import fill_blocks, map_blocks, rows_per_block
from eigencut.compute.tiles import TILE_ROWS, merge_tile_of_keys
from eigencut.compute.types import Floats, Indices
from eigencut.neighbors.dense_search import Neighbours, Panels
from eigencut.neighbors.distances import group_by

# Smaller indexes are searched in float32 within milliseconds.
LEAST_POINTS = 20_000
# With fewer features, ruling cells out by their distance saves more.
LEAST_WIDTH = 4
# The points and the queries lie within this many steps of the origin, and padding is this far from
# both, squared. No sum then leaves int32.
POINT_RADIUS = 12_000
QUERY_RADIUS = 18_000
PADDING = 1_500_000_000
# Rounding moves a distance by about half a step, so those within this many may be equal.
TIED_STEPS = 4
# Two points within this many steps of a query are too close to rank.
RESOLVED_STEPS = 50
# Most queries would meet such points, unless the usual centre is this many steps from the next.
LEAST_CELL_STEPS = 300
# Lists that are emptied side by side, as each removal waits for the one before.
TAKEN_TOGETHER = 32
INFINITE_KEY = 0x7F800000


@kernel
def _round_panels(panels: Floats, ids: Indices, per_unit: np.float32, out: Indices) -> None:
    """Each point becomes -2 times its coordinates, in pairs, and then its squared length."""
    for panel in range(len(panels)):
        for axis in range(panels.shape[1]):
            for lane in range(WIDTH):
                value = panels[panel, axis, lane] if ids[panel, lane] >= 0 else np.float32(0)
                steps = np.int32(np.rint(value * per_unit))
                out[panel, axis // 2, lane] |= (-2 * steps & 0xFFFF) << 16 * (axis % 2)
                out[panel, out.shape[1] - 1, lane] += steps * steps
        for lane in range(WIDTH):
            out[panel, -1, lane] += PADDING * (ids[panel, lane] < 0)


@kernel
def _round_queries(queries: Floats, per_unit: np.float32, out: Indices) -> None:
    """Each becomes its coordinates in pairs, and its squared length. One too far becomes zeros."""
    shorts, most = out.view(np.int16), np.float32(QUERY_RADIUS)
    for row in range(len(queries)):
        length = 0
        for axis in range(queries.shape[1]):
            value = queries[row, axis] * per_unit
            steps = np.int32(np.rint(value if abs(value) < most else most))
            shorts[row, axis] = steps
            length += int(steps * steps)
        out[row, -1] = length
        if length >= QUERY_RADIUS**2:
            for axis in range(out.shape[1]):
                out[row, axis] = 0


@kernel
def _merge_cells(
    queries: Indices,
    members: Indices,
    member_starts: Indices,
    panels: Indices,
    panel_starts: Indices,
    panel_bits: np.int32,
    lists: Indices,
) -> None:
    """The last query and its list only fill up tiles."""
    tile, last = np.empty(TILE_ROWS, np.int64), len(members) - 1
    for cell in range(len(panel_starts) - 1):
        run, end = panels[panel_starts[cell] : panel_starts[cell + 1]], member_starts[cell + 1]
        # Each tile fetches its share of the next cell, if that is about as large.
        ahead = panel_starts[cell + 1] * panels.shape[1]
        share = len(run) * panels.shape[1] * TILE_ROWS // (end - member_starts[cell] + TILE_ROWS)
        for first in range(member_starts[cell], end, TILE_ROWS):
            for line in range(ahead, ahead + share):
                prefetch(panels, line * WIDTH)
            ahead += share
            for row in range(TILE_ROWS):
                tile[row] = members[first + row] if first + row < end else len(queries) - 1
                soon = members[min(min(first + TILE_ROWS, end) + row, last)]
                for place in range(0, queries.shape[1] + WIDTH - 1, WIDTH):
                    prefetch(queries, soon * queries.shape[1] + place)
                for level in range(lists.shape[1]):
                    prefetch(lists, (soon * lists.shape[1] + level) * WIDTH)
            merge_tile_of_keys(queries, tile, run, lists, panel_starts[cell], panel_bits)


@kernel
def _take_least(
    lists: Indices, ids: Indices, panel_bits: np.int32, nearest: Indices, squared: Floats
) -> None:
    keys, depth = lists.view(np.float32), lists.shape[1]
    for first in range(0, len(nearest), TAKEN_TOGETHER):
        for place in range(nearest.shape[1]):
            for query in range(first, min(first + TAKEN_TOGETHER, len(nearest))):
                key, lane, _ = pop_least(load(keys, query * depth * WIDTH))
                bits, lane = np.float32(key).view(np.int32), np.uint32(lane)
                point = ids[np.uint32(bits & panel_bits), lane]
                nearest[query, place] = point if bits != INFINITE_KEY else -1
                squared[query, place] = np.int32(bits & ~panel_bits).view(np.float32)
                for level in range(depth - 1):
                    lists[query, level, lane] = lists[query, level + 1, lane]
                lists[query, depth - 1, lane] = INFINITE_KEY


class _Lists:
    """Each rounded query's least keys among the `points` that it has visited."""

    def __init__(self, queries: Indices, points: Panels, rounded: Indices, count: int) -> None:
        self.queries, self.points, self.rounded, self.count = queries, points, rounded, count
        self.panel_bits = np.int32(2 ** len(rounded).bit_length() - 1)
        # A lane seldom holds more of the nearest than this.
        self.keys = aligned_zeros(len(queries), min(count, 3 + count // 8), WIDTH).view(np.int32)
        self.keys.fill(INFINITE_KEY)

    def visit(self, cells: Indices) -> Self:
        """Each query has a row of `cells`, where -1 is none."""
        order, starts = group_by(cells, len(self.points.starts) - 1)
        asking = order[: starts[-1]] // np.int32(cells.shape[1]), starts
        _merge_cells(
            self.queries, *asking, self.rounded, self.points.starts, self.panel_bits, self.keys
        )
        return self

    def first(self) -> Neighbours:
        return self._take(self.keys[:, :1].copy(), 1)

    def emptied(self) -> Neighbours:
        """Distances are in steps."""
        return self._take(self.keys, self.count)

    def _take(self, keys: Indices, count: int) -> Neighbours:
        found = Neighbours.none(len(keys) - 1, count)
        _take_least(keys, self.points.ids, self.panel_bits, found.index, found.squared)
        return found


def _steps_per_unit(centres: Panels, lengths: Floats) -> np.float32 | None:
    """For points of these squared lengths around the centres, or None if rounding would not pay."""
    points = centres.points()
    radius = np.sqrt(max(lengths.max(), np.einsum("ij,ij->i", points, points).max()))
    spacing = np.sqrt(np.median(centres.scan(points, 2).squared[:, 1]))
    is_fine = spacing * POINT_RADIUS > LEAST_CELL_STEPS * radius
    return np.float32(POINT_RADIUS / radius) if is_fine else None


def _rounded_panels(points: Panels, per_unit: np.float32) -> Indices:
    n_panels, width, _ = points.values.shape
    out = aligned_zeros(n_panels, (width + 3) // 2, WIDTH).view(np.int32)
    map_blocks(
        lambda some: _round_panels(points.values[some], points.ids[some], per_unit, out[some]),
        n_panels,
        rows_per_block(8 * WIDTH * width),
    )
    return out


def _rounded_queries(queries: Floats, per_unit: np.float32) -> Indices:
    rounded = np.zeros((len(queries) + 1, (queries.shape[1] + 3) // 2), np.int32)
    _round_queries(np.ascontiguousarray(queries, np.float32), per_unit, rounded)
    return rounded


def _nearest_centres(queries: Indices, centres: Panels, rounded: Indices, count: int) -> Neighbours:
    one_cell = np.zeros((len(queries) - 1, 1), np.int32)
    return _Lists(queries, centres, rounded, count).visit(one_cell).emptied()


def rounded_cells(points: Floats, centres: Panels) -> Indices | None:
    """Each point's nearest centre, or None where rounding would not pay."""
    if len(points) < LEAST_POINTS or points.shape[1] < LEAST_WIDTH:
        return None
    if (per_unit := _steps_per_unit(centres, np.einsum("ij,ij->i", points, points))) is None:
        return None
    rounded = _rounded_panels(centres, per_unit)

    def of_block(rows: slice) -> Indices:
        queries = _rounded_queries(points[rows], per_unit)
        return _nearest_centres(queries, centres, rounded, 1).index[:, 0]

    return fill_blocks(of_block, len(points), rows_per_block(rounded.size / WIDTH))


@dataclass(frozen=True)
class RoundedIndex:
    """A `CellIndex` with its panels rounded to steps of 1 / `per_unit`."""

    centres: Panels
    members: Panels
    centre_panels: Indices
    member_panels: Indices
    per_unit: np.float32

    @classmethod
    def of(cls, centres: Panels, members: Panels) -> Self | None:
        """None where rounding would not pay."""
        width = members.values.shape[1]
        if np.count_nonzero(members.ids >= 0) < LEAST_POINTS or width < LEAST_WIDTH:
            return None
        lengths = np.einsum("ijk,ijk->ik", members.values, members.values)[members.ids >= 0]
        if (per_unit := _steps_per_unit(centres, lengths)) is None:
            return None
        rounded = _rounded_panels(centres, per_unit), _rounded_panels(members, per_unit)
        return cls(centres, members, *rounded, per_unit)

    def probe(
        self, queries: Floats, probes: int, reach: Floats | None, found: Neighbours
    ) -> Indices:
        """Fill in the queries' nearest points. Return the queries for which that failed."""
        rounded, count = _rounded_queries(queries, self.per_unit), found.index.shape[1]
        cells = _nearest_centres(rounded, self.centres, self.centre_panels, probes)
        lists = _Lists(rounded, self.members, self.member_panels, max(count, 2))
        if reach is not None:
            # A point must still find itself, whichever of two tied cells it was put in.
            is_tied = np.sqrt(cells.squared[:, 1]) <= np.sqrt(cells.squared[:, 0]) + TIED_STEPS
            own = np.column_stack([cells.index[:, 0], np.where(is_tied, cells.index[:, 1], -1)])
            first = lists.visit(own).first()
            goes_on = first.squared / self.per_unit**2 >= reach.take(first.index)
            cells.index[:, 0] = cells.index[is_tied, 1] = -1
            cells.index[:] |= goes_on.astype(np.int32) - 1  # all bits set are -1
        near = lists.visit(cells.index).emptied()
        found.index[:] = near.index[:, :count]
        found.squared[:] = near.squared[:, :count] / self.per_unit**2
        is_resolved = (near.squared[:, 1] >= RESOLVED_STEPS**2) & (near.index[:, -1] >= 0)
        return np.flatnonzero(~is_resolved | (rounded[:-1, -1] == 0))
