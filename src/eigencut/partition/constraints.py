"""Known rows as constraints on nodes, and the colouring that honours them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.errors import InputError, Parameter, PythonOnly, RowNumbers
from eigencut.compute.types import Floats, Indices, Labels, Sparse
from eigencut.graph.knowledge import Knowledge
from eigencut.neighbors.selection import heaviest_columns

# Colouring is NP-hard, so the search gives up after this many steps back.
MOST_RETREATS = 20_000


@dataclass(frozen=True)
class Constraints:
    """The node of each known row, its group of rows that must share a cluster, and the symmetric
    matrix of groups that must not."""

    knowledge: Knowledge
    nodes: Indices
    groups: Labels
    conflicts: Sparse

    @classmethod
    def of(cls, knowledge: Knowledge, nodes: Indices) -> Self:
        """Copies of a row are one node, and so must share a cluster too."""
        rows, codes = knowledge.rows, knowledge.codes
        if nodes.min() < 0:
            raise InputError(
                "Row ",
                RowNumbers([rows[nodes.argmin()]]),
                " is known, but it cannot be placed: it is all zeros. Mark it as unknown.",
            )
        labelled, places = np.flatnonzero(codes >= 0), np.arange(len(rows))
        leaders = labelled[np.unique(codes[labelled], return_index=True)[1]]
        _, first, copy_of = np.unique(nodes, return_index=True, return_inverse=True)
        joins: list[Any] = [
            knowledge.together.T,
            [labelled, leaders[codes[labelled]]],
            [places, first[copy_of]],
        ]
        groups = connected_components(_matrix(np.hstack(joins), len(rows)), directed=False)[1]
        apart = np.hstack([knowledge.apart.T, leaders[np.array(np.triu_indices(len(leaders), 1))]])
        if (clash := groups[apart[0]] == groups[apart[1]]).any():
            one, other = apart[:, clash.argmax()]
            raise InputError(
                "Rows ",
                RowNumbers([rows[one]]),
                " and ",
                RowNumbers([rows[other]]),
                " must be in different clusters, but known labels",
                PythonOnly(", must-links"),
                " or being copies put these rows in one: ",
                RowNumbers(rows[groups == groups[one]].tolist()),
                ".",
            )
        conflicts = _matrix(groups[apart], groups.max() + 1)
        return cls(
            replace(knowledge, locate=None), nodes, groups, sp.csr_array(conflicts + conflicts.T)
        )

    @property
    def pairs(self) -> Indices:
        """Pairs of nodes that chain each group together."""
        order = np.argsort(self.groups, kind="stable")
        same = np.diff(self.groups[order]) == 0
        return self.nodes[np.column_stack([order[:-1], order[1:]])[same]]

    def table(self, labels: Labels) -> Sparse:
        """Groups by clusters: how many known rows each has. `labels` are the known rows'."""
        return sp.csr_array((np.ones(len(labels)), (self.groups, labels)))

    def violations(self, labels: Labels) -> float:
        """The known rows outside their group's cluster, and those of groups that wrongly share."""
        table = self.table(labels)
        homes, held = heaviest_columns(table), table.max(axis=1).toarray().ravel()
        one, other = self.conflicts.nonzero()
        yields = (homes[one] == homes[other]) & (
            (held[one] - held[other]) * len(held) < one - other
        )
        return float(len(labels) - held.sum() + held[np.unique(one[yields])].sum())

    def least_count(self) -> int:
        """Enough clusters to honour them, though perhaps not the fewest."""
        taken = np.full(self.conflicts.shape[0], -1)
        for group in np.argsort(-np.diff(self.conflicts.indptr), kind="stable"):
            others = taken[self._rivals(group)]
            taken[group] = np.bincount(others + 1, minlength=len(others) + 2)[1:].argmin()
        return int(taken.max()) + 1

    def colours(self, liking: Floats) -> Labels:
        """Give each group a cluster, the one it likes best where conflicts allow.

        The group with the fewest clusters left chooses first, as in Brelaz's method.
        """
        colours, count = liking.argmax(axis=1), liking.shape[1]
        waiting = np.diff(self.conflicts.indptr) > 0
        barred, n_barred = np.zeros(liking.shape, np.int32), np.zeros(len(liking))
        keenness = liking.max(axis=1) / (liking.max() + 1)
        trail: list[tuple[int, list[int]]] = []
        retreats, stuck = 0, -1

        def mark(group: int, by: int) -> None:
            rivals, colour = self._rivals(group), colours[group]
            n_barred[rivals] -= barred[rivals, colour] > 0
            barred[rivals, colour] += by
            n_barred[rivals] += barred[rivals, colour] > 0
            waiting[group] = by < 0

        while waiting.any():
            group = int(np.where(waiting, n_barred + keenness, -1).argmax())
            options = [c for c in np.argsort(liking[group], kind="stable") if not barred[group, c]]
            while not options:
                retreats, stuck = retreats + 1, group if stuck < 0 else stuck
                if not trail or retreats > MOST_RETREATS or len(self.knowledge.classes) > count:
                    raise self._too_few(count, stuck)
                group, options = trail.pop()
                mark(group, -1)
            colours[group] = options.pop()
            mark(group, 1)
            trail.append((group, options))
        return colours

    def _rivals(self, group: int | np.integer) -> Indices:
        starts = self.conflicts.indptr
        return self.conflicts.indices[starts[group] : starts[group + 1]]

    def _too_few(self, count: int, group: int) -> InputError:
        leaders = np.unique(self.groups, return_index=True)[1]
        rows = self.knowledge.rows[np.sort(leaders[[group, *self._rivals(group)]])]
        return InputError(
            "Found no way to keep rows ",
            RowNumbers(rows.tolist()),
            " apart as asked with ",
            Parameter("n_clusters", count),
            ". Allow more clusters.",
        )


def _matrix(pairs: Indices, size: int) -> Sparse:
    return sp.csr_array((np.ones(pairs.shape[1]), tuple(pairs.astype(np.int32))), (size, size))
