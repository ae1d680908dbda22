"""Cheap ways to anchor the rows that lie deep inside a cluster, as most do.

A shortcut gives such a row a node close by, if not the very nearest, and leaves the others to the
full search. It is fixed by the fit's own labels and kept by every model derived from that fit, so a
row always gets the same node, whatever its batch and however the clusters are later cut.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from eigencut.compute.backend import Backend
from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices, Labels, Mask
from eigencut.neighbors.cell_index import CellIndex

# A node settles the rows within this many times its spacing. A nearer node would then most likely
# be one of its neighbours, which all have its label.
SETTLING_SPACINGS = 1.1
# A grid of about this many squares stays in a core's cache, and has several for each node.
GRID_SQUARES = 2**17
MOST_GRID_AXES = 3
# The share of the nodes at each end of an axis that may lie off the grid, so as not to stretch it.
OFF_GRID = 0.001
# A square with more nodes than this would be too coarse for a finer cut.
MOST_SQUARE_NODES = 3


@kernel
def _look_up_squares(
    points: Floats, low: Floats, per_unit: np.float32, shape: Indices, nodes: Indices, out: Indices
) -> None:
    for row in range(len(points)):
        square, inside = 0, True
        for axis in range(len(shape)):
            place = (points[row, axis] - low[axis]) * per_unit
            inside &= (place >= 0) & (place < shape[axis])
            square = square * shape[axis] + np.int32(place)
        out[row] = nodes[np.uint64(square)] if inside else -1


@dataclass(frozen=True)
class Grid:
    """Squares of one `side` from the corner `low`. Each has the node of all its rows, or -1."""

    low: Floats
    side: float
    nodes: Indices

    @classmethod
    def over(cls, index: CellIndex, labels: Labels, reach: Floats, backend: Backend) -> Self | None:
        points = index.points()
        low, high = np.quantile(points, [OFF_GRID, 1 - OFF_GRID], axis=0)
        extent = np.maximum(high - low, (high - low).max() / GRID_SQUARES ** (1 / len(low)))
        side = float(np.exp(np.log(extent + 1e-30).mean()) / GRID_SQUARES ** (1 / len(low)))
        shape = tuple(np.ceil(extent / side).astype(int))
        if not min(shape) > 0:
            return None
        centres = (np.indices(shape).reshape(len(shape), -1).T + 0.5) * side + low
        found = index.search(np.ascontiguousarray(centres, np.float32), 1, 2, backend=backend)
        nearest = found.index[:, 0]
        usable = found.squared[:, 0] < reach[nearest]
        # Squares that touch another cluster are searched, and so are crowded ones.
        around = labels[nearest].reshape(shape)
        usable &= (ndimage.minimum_filter(around, 3) == ndimage.maximum_filter(around, 3)).ravel()
        numbered = cls(low, side, np.arange(len(nearest), dtype=np.int32).reshape(shape))
        squares = numbered.look_up(points)
        usable &= np.bincount(squares + 1, minlength=len(usable) + 1)[1:] <= MOST_SQUARE_NODES
        needs_search = (reach == 0) | (labels != labels[nearest[squares]])
        usable[squares[needs_search & (squares >= 0)]] = False
        return cls(low, side, np.where(usable, nearest, np.int32(-1)).reshape(shape))

    def look_up(self, points: Floats) -> Indices:
        found, low = np.empty(len(points), np.int32), self.low.astype(np.float32)
        shape, per_unit = np.array(self.nodes.shape, np.int32), np.float32(1 / self.side)
        _look_up_squares(points, low, per_unit, shape, self.nodes.ravel(), found)
        return found


@dataclass(frozen=True)
class PointShortcuts:
    """A node settles the rows of its own cell whose squared distance is below its `reach`.

    Points of a few features need no search at all, but only a `grid`.
    """

    reach: Floats
    grid: Grid | None

    @classmethod
    def of(
        cls, index: CellIndex, labels: Labels, inside: Mask, spacing: Floats, backend: Backend
    ) -> Self:
        """`inside` marks the nodes whose neighbours all share their label."""
        reach = np.where(inside, np.square(SETTLING_SPACINGS * spacing), 0).astype(np.float32)
        is_flat = index.members.values.shape[1] <= MOST_GRID_AXES
        return cls(reach, Grid.over(index, labels, reach, backend) if is_flat else None)
