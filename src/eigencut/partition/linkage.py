"""Single linkage: the groups that empty space separates.

A neighbour graph says that two groups are unlinked, but not how far apart they are, so it can
neither join the nearest two nor tell a small distant cluster from a crumb. Distances can.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, fill, load, multiply_add, store, subtract
from eigencut.compute.types import Floats, Indices, Labels, Mask
from eigencut.graph.graph import root_of
from eigencut.neighbors.dense_search import Panels


@kernel
def _prim(points: Floats, panels: Floats, parent: Indices, order: Indices, gaps: Floats) -> None:
    """Points outside the tree stay packed at the front, and each that joins it moves behind."""
    width, squared = points.shape[1], np.empty(len(panels) * WIDTH, np.float32)
    bits, new_bits, place = gaps.view(np.int32), squared.view(np.int32), 0
    for left in range(len(points) - 1, 0, -1):
        order[place], order[left] = order[left], order[place]
        parent[place], parent[left] = parent[left], parent[place]
        gaps[place], gaps[left] = gaps[left], gaps[place]
        added = order[left]
        for axis in range(width):
            panels[place // WIDTH, axis, place % WIDTH] = points[order[place], axis]
        for panel in range((left + WIDTH - 1) // WIDTH):
            sums = fill(0.0)
            for axis in range(width):
                lanes = load(panels, (panel * width + axis) * WIDTH)
                gap = subtract(lanes, fill(points[added, axis]))
                sums = multiply_add(gap, gap, sums)
            store(squared, panel * WIDTH, sums)
        # Squares order as their bits do, and loops over integers are vectorised.
        least = np.int32(0x7FFFFFFF)
        for other in range(left):
            parent[other] = added if new_bits[other] < bits[other] else parent[other]
            bits[other] = min(bits[other], new_bits[other])
            least = min(least, bits[other])
        place = 0
        while bits[place] != least:
            place += 1


@kernel
def _smaller_sides(ends: Indices, sizes: Floats, parent: Indices, sides: Floats) -> None:
    for edge in range(len(ends)):
        one, other = root_of(parent, ends[edge, 0]), root_of(parent, ends[edge, 1])
        sides[edge] = min(sizes[one], sizes[other])
        parent[other] = one
        sizes[one] += sizes[other]


@kernel
def _join(ends: Indices, kept: Mask, parent: Indices) -> None:
    for edge in range(len(ends)):
        if kept[edge]:
            parent[root_of(parent, ends[edge, 1])] = root_of(parent, ends[edge, 0])
    for node in range(len(parent)):
        parent[node] = root_of(parent, np.int32(node))


@dataclass(frozen=True)
class SpanningTree:
    """The edges of the minimum spanning tree, shortest first.

    `sides` is the weight of the smaller of the two groups that each edge joins.
    """

    ends: Indices
    lengths: Floats
    sides: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> Self:
        order, parent = np.arange(len(points), dtype=np.int32), np.zeros(len(points), np.int32)
        gaps = np.full(len(points), np.inf, np.float32)
        _prim(points, Panels.pack(points).values, parent, order, gaps)
        by_length = np.argsort(gaps[:-1], kind="stable")
        ends, sides = np.column_stack([order, parent])[by_length], np.empty(len(by_length))
        _smaller_sides(ends, weights.copy(), np.arange(len(points), dtype=np.int32), sides)
        return cls(ends, np.sqrt(gaps[by_length], dtype=np.float64) + 1e-30, sides)

    @property
    def usual(self) -> float:
        return float(self.lengths[len(self.lengths) // 2])

    def gaps(self, least: float) -> Floats:
        """For 2, 3 ... clusters of `least` weight: the last edge cut, over the next one."""
        lengths = self.lengths[self.sides >= least][::-1]
        return lengths / np.append(lengths, 0)[1:].clip(self.usual)

    def cut(self, count: int, least: float) -> Labels | None:
        """The `count` groups of `least` weight or more that lie farthest apart, if any."""
        sizeable = np.flatnonzero(self.sides >= least)
        if len(sizeable) < count - 1:
            return None
        kept, roots = np.ones(len(self.ends), bool), np.arange(len(self.ends) + 1, dtype=np.int32)
        kept[sizeable[len(sizeable) - count + 1 :]] = False
        _join(self.ends, kept, roots)
        return (np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1)[roots]
