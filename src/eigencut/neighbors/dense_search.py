"""Exact nearest neighbours among dense points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.lanes import WIDTH, aligned_zeros
from eigencut.compute.threads import map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.neighbors.distances import group_by, pack_panels, scan_cells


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
