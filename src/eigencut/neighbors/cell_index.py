"""Near neighbours among many dense points, by probing the nearest k-means cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.threads import map_blocks, thread_count
from eigencut.compute.types import Floats, Matrix
from eigencut.neighbors.dense_search import Neighbours, Panels
from eigencut.neighbors.rounded_search import RoundedIndex

# Enough queries that each cell's points are used many times while they are in cache.
PROBED_BLOCK = 24_000
# Fewer queries are still shared among the threads, in blocks of at least this size. No query's
# result depends on its block.
LEAST_PROBED_BLOCK = 512


@dataclass(frozen=True)
class CellIndex:
    """Points grouped by their nearest centre, so that a query need visit only a few cells."""

    centres: Panels
    members: Panels

    def points(self) -> Floats:
        return self.members.points()

    def search(
        self,
        queries: Matrix,
        count: int,
        probes: int,
        reach: Floats | None = None,
        *,
        backend: Backend = HOST,
    ) -> Neighbours:
        """Find the `count` nearest points in each query's `probes` nearest cells.

        A query goes no further than its own cell if it is within the squared `reach` of its
        nearest point there.
        """
        if probes >= len(self.members.starts) - 1:
            return self.members.search(queries, count, backend=backend)
        found = backend.version_of(CellIndex.probe)(self, queries, count, probes, reach)
        short = np.flatnonzero(found.index[:, -1] < 0)
        short = short[~np.isnan(queries[short, 0])]
        if len(short):  # their cells held too few points
            again = self.members.search(queries[short], count, backend=backend)
            found.index[short], found.squared[short] = again.index, again.squared
        return found

    @cached_property
    def _rounded(self) -> RoundedIndex | None:
        return RoundedIndex.of(self.centres, self.members)

    def probe(self, queries: Matrix, count: int, probes: int, reach: Floats | None) -> Neighbours:
        found, rounded = Neighbours.none(len(queries), count), self._rounded

        def of_block(rows: slice) -> None:
            some, part = np.ascontiguousarray(queries[rows], np.float32), found[rows]
            if rounded is None:
                self._probe_block(some, probes, reach, part)
            elif len(left := rounded.probe(some, probes, reach, part)):
                again = Neighbours.none(len(left), count)
                self._probe_block(some[left], probes, reach, again)
                part.index[left], part.squared[left] = again.index, again.squared

        # Equal blocks, as many for each thread.
        n_blocks = thread_count() * (len(queries) // (thread_count() * PROBED_BLOCK) + 1)
        map_blocks(of_block, len(queries), max(len(queries) // n_blocks + 1, LEAST_PROBED_BLOCK))
        return found

    def _probe_block(
        self, queries: Floats, probes: int, reach: Floats | None, found: Neighbours
    ) -> None:
        cells = self.centres.scan(queries, probes)
        self.members.visit(queries, cells.index[:, :1], found)
        # No point of a cell is nearer than half the difference of the distances to the centres.
        limit = np.sqrt(cells.squared[:, :1]) + 2 * np.sqrt(found.squared[:, -1:])
        within = cells.squared[:, 1:] <= limit * limit
        if reach is not None:
            within &= ~(found.squared[:, :1] < reach.take(found.index[:, :1]))
        self.members.visit(queries, np.where(within, cells.index[:, 1:], -1), found)
