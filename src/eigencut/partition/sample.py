"""The bounded sample of points on which proposals are made and measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph import affinity
from eigencut.neighbors.dense_search import Neighbours, Panels
from eigencut.neighbors.distances import group_by
from eigencut.partition.linkage import SpanningTree

# The sample has this many nodes, or this many for each cluster, within the last bound.
SAMPLE_NODES = 2500
NODES_PER_CLUSTER = 50
MOST_NODES = 20_000
# A point beyond this multiple of nearly all the others' distances from the middle is drawn in.
WILD = 4.0
# Groups are plain to see if the gaps between them are this many times any gap within one.
PLAIN_GAP = 2.0
# A valley between touching groups is as thin as their outskirts: this quantile of all gaps.
OUTSKIRTS = 0.92
# A large group holds this share of an average cluster.
LARGE_SHARE = 0.25


@dataclass(frozen=True)
class Sample:
    """`nodes` of the graph, with their `points` and the `rows` of input that they stand for.

    `owner` is each graph node's nearest in the sample, within its supernode.
    """

    nodes: Indices
    points: Floats
    rows: Floats
    owner: Indices

    @classmethod
    def whole(cls, points: Floats, rows: Floats) -> Self:
        return cls(np.arange(len(points)), points, rows, np.arange(len(points)))

    @classmethod
    def of(cls, points: Floats, rows: Floats, supernodes: Labels, count: int) -> Self:
        """Take the same share of each supernode, but more of a small one, to keep small groups."""
        sizes = np.bincount(supernodes)
        wanted = min(max(SAMPLE_NODES, NODES_PER_CLUSTER * count, 4 * len(sizes)), MOST_NODES)
        if len(points) <= wanted:
            return cls.whole(points, rows)
        least = wanted // (4 * len(sizes)) + 1
        taken = np.maximum(sizes * wanted // len(points), sizes.clip(max=least))
        order, starts = group_by(supernodes, len(sizes))
        group = np.arange(len(sizes)).repeat(taken)
        place = np.arange(len(group)) - (taken.cumsum() - taken)[group]
        nodes = order[starts[group] + place * sizes[group] // taken[group]]
        nearest = Neighbours.none(len(points), 1)
        Panels.pack(points[nodes], taken).visit(points, supernodes[:, None], nearest)
        shares = np.bincount(supernodes, rows) / np.bincount(group, rows[nodes])
        return cls(nodes, points[nodes], rows[nodes] * shares[group], nearest.index[:, 0])

    @property
    def is_whole(self) -> bool:
        return len(self.nodes) == len(self.owner)

    @cached_property
    def weights(self) -> Floats:
        return affinity.tempered(self.rows)

    @cached_property
    def tree(self) -> SpanningTree:
        return SpanningTree.of(self.points, self.rows)

    @cached_property
    def least_rows(self) -> float:
        """Chance clumps of outliers have up to about the logarithm of the number of rows."""
        return max(float(np.log(self.rows.sum())), 2.0)

    def linkage(self, count: int, least: float) -> Labels | None:
        """A sampled stray stands for as many rows as any node, so a cluster needs several nodes."""
        labels = self.tree.cut(count, least)
        if labels is None or self.is_whole or np.bincount(labels).min() >= self.least_rows / 2:
            return labels
        return None

    def plain_groups(self, count: int) -> Labels | None:
        """The `count` groups, if wide gaps leave no doubt of them."""
        large, outskirts = self.large_rows(count), np.quantile(self.tree.lengths, OUTSKIRTS)
        for least in (self.least_rows, max(large, self.least_rows)):
            if (labels := self.linkage(count, least)) is None:
                continue
            first, second = labels[self.tree.ends.T]
            # A few outliers may hang on to a large group, but a small one must be tight itself.
            hangs_on = (np.bincount(labels, self.rows) >= large)[first] & (self.tree.sides < least)
            lengths = self.tree.lengths
            within = lengths.max(where=(first == second) & ~hangs_on, initial=outskirts)
            if lengths[first != second].min() > PLAIN_GAP * within:
                return labels
        return None

    def large_rows(self, count: int) -> float:
        return max(LARGE_SHARE * self.rows.sum() / count, 2)

    @cached_property
    def _frame(self) -> tuple[Floats, float]:
        middle = np.median(self.points[:: len(self.points) // 128 + 1], axis=0)
        radii = np.linalg.norm((self.points - middle).astype(np.float64), axis=1)
        place = len(radii) - 1 - len(radii) // 100 - (len(radii) > 10)
        return middle, WILD * float(np.partition(radii, place)[place]) or 1.0

    def tamed(self, points: Floats) -> Floats:
        """Points within the unit ball, so that a wild one sets no mean or axis."""
        middle, reach = self._frame
        offsets = (points - middle).astype(np.float64)
        return offsets / np.sqrt(np.einsum("ij,ij->i", offsets, offsets)).clip(reach)[:, None]

    @cached_property
    def tame_points(self) -> Floats:
        return self.tamed(self.points)
