"""Nearest neighbours among dense points: exact, or probing the nearest k-means cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.lanes import WIDTH, aligned_zeros
from eigencut.compute.threads import map_blocks, rows_per_block, thread_count
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.neighbors.distances import group_by, pack_panels, scan_cells
from eigencut.neighbors.rounded_search import RoundedIndex

# Enough queries that each cell's points are used many times while they are in cache.
PROBED_BLOCK = 24_000
# Fewer queries are still shared among the threads, in blocks of at least this size. No query's
# result depends on its block.
LEAST_PROBED_BLOCK = 512


@dataclass(frozen=True)
class Neighbours:
    """For each query, the nearest points and their squared distances, nearest first.

    Where there is no neighbour, the index is -1 and the distance infinite.
    """

    index: Indices
    squared: Floats

    @classmethod
    def none(cls, n_queries: int, count: int) -> Self:
        shape = (n_queries, count)
        return cls(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))

    def without_selves(self) -> "Neighbours":
        """After points were searched for among themselves. Each is found unless others tie."""
        others = self.index != np.arange(len(self.index))[:, None]
        others[others.all(axis=1), -1] = False
        shape = len(others), others.shape[1] - 1
        return Neighbours(self.index[others].reshape(shape), self.squared[others].reshape(shape))

    def __getitem__(self, key: object) -> "Neighbours":
        return Neighbours(self.index[key], self.squared[key])  # type: ignore[call-overload]


@dataclass(frozen=True)
class Panels:
    """Points laid out for the distance kernels, cell by cell. Padding has the id -1."""

    values: Floats
    ids: Indices
    starts: Indices

    @classmethod
    def pack(cls, points: Floats, cell_sizes: Indices | None = None) -> Self:
        """Pack points that are sorted by cell."""
        if cell_sizes is None:
            sizes, starts = np.array([len(points)]), np.array([0, -(-len(points) // WIDTH)])
        else:
            sizes = cell_sizes.astype(np.int64)
            starts = np.append(0, np.cumsum((sizes + (WIDTH - 1)) // WIDTH))
        n_panels = int(starts[-1])
        values = aligned_zeros(n_panels, points.shape[1], WIDTH)
        ids = np.empty((n_panels, WIDTH), np.int32)
        pack_panels(np.require(points, np.float32, ["C", "W"]), sizes, values, ids)
        return cls(values, ids, starts)

    def points(self) -> Floats:
        return self.values.transpose(0, 2, 1)[self.ids >= 0]

    def cell_sizes(self) -> Indices:
        return np.diff(np.append(0, (self.ids >= 0).sum(axis=1).cumsum())[self.starts])

    def search(self, queries: Matrix, count: int, *, backend: Backend = HOST) -> Neighbours:
        """Compare every query with every point."""
        return backend.version_of(Panels.scan)(self, queries, count)

    def scan(self, queries: Matrix, count: int) -> Neighbours:
        queries = np.ascontiguousarray(queries, np.float32)
        found, one_cell = Neighbours.none(len(queries), count), np.array([0, len(self.ids)])

        def scan(rows: slice) -> None:
            members = np.arange(rows.start, rows.stop, dtype=np.int32)
            self._scan(queries, members, np.array([0, len(members)], np.int32), one_cell, found)

        # A distance term takes an eighth of the time of the usual operation.
        block = 8 * rows_per_block(self.values.size + self.ids.size * 4)
        map_blocks(scan, len(queries), block)
        return found

    def visit(self, queries: Floats, cells: Indices, found: Neighbours) -> None:
        """Merge into `found` the points of each query's row of `cells`, where -1 is none."""
        order, starts = group_by(cells, len(self.starts) - 1)
        self._scan(queries, order[: starts[-1]] // cells.shape[1], starts, self.starts, found)

    def _scan(
        self, queries: Floats, asking: Indices, starts: Indices, cells: Indices, found: Neighbours
    ) -> None:
        scan_cells(
            queries, asking, starts, self.values, self.ids, cells, found.squared, found.index
        )


def exact_neighbours(
    queries: Matrix, points: Floats, count: int, *, backend: Backend = HOST
) -> Neighbours:
    return backend.version_of(scan_points)(queries, points, count)


def scan_points(queries: Matrix, points: Floats, count: int) -> Neighbours:
    return Panels.pack(points).scan(queries, count)


@dataclass(frozen=True)
class CellIndex:
    """Points grouped by their nearest centre, so that a query need visit only a few cells."""

    centres: Panels
    members: Panels

    def points(self) -> Floats:
        return self.members.points()

    def search(
        self, queries: Matrix, count: int, probes: int, *, backend: Backend = HOST
    ) -> Neighbours:
        """Find the `count` nearest points in each query's `probes` nearest cells."""
        if probes >= len(self.members.starts) - 1:
            return self.members.search(queries, count, backend=backend)
        found = backend.version_of(CellIndex.probe)(self, queries, count, probes)
        short = np.flatnonzero(found.index[:, -1] < 0)
        short = short[~np.isnan(queries[short, 0])]
        if len(short):  # their cells held too few points
            again = self.members.search(queries[short], count, backend=backend)
            found.index[short], found.squared[short] = again.index, again.squared
        return found

    @cached_property
    def _rounded(self) -> RoundedIndex | None:
        return RoundedIndex.of(self.centres, self.members)

    def probe(self, queries: Matrix, count: int, probes: int) -> Neighbours:
        found, rounded = Neighbours.none(len(queries), count), self._rounded

        def of_block(rows: slice) -> None:
            some, part = np.ascontiguousarray(queries[rows], np.float32), found[rows]
            if rounded is None:
                self._probe_block(some, probes, part)
            elif len(left := rounded.probe(some, probes, part.index, part.squared)):
                again = Neighbours.none(len(left), count)
                self._probe_block(some[left], probes, again)
                part.index[left], part.squared[left] = again.index, again.squared

        # Equal blocks, as many for each thread.
        n_blocks = thread_count() * (len(queries) // (thread_count() * PROBED_BLOCK) + 1)
        map_blocks(of_block, len(queries), max(len(queries) // n_blocks + 1, LEAST_PROBED_BLOCK))
        return found

    def _probe_block(self, queries: Floats, probes: int, found: Neighbours) -> None:
        cells = self.centres.scan(queries, probes)
        self.members.visit(queries, cells.index[:, :1], found)
        if probes == 1:
            return
        # No point of a cell is nearer than half the difference of the distances to the centres.
        reach = np.sqrt(cells.squared[:, :1]) + 2 * np.sqrt(found.squared[:, -1:])
        within = cells.squared[:, 1:] <= reach * reach
        self.members.visit(queries, np.where(within, cells.index[:, 1:], -1), found)
