"""Several partitions of the same nodes, held so that comparing them is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph.graph import Graph, members_of, overlay


@kernel
def _add_by_cluster(labels: Labels, values: Floats, sums: Floats) -> None:
    for partition in range(len(labels)):
        for item in range(len(values)):
            cluster = labels[partition, item]
            for column in range(values.shape[1]):
                sums[partition, cluster, column] += values[item, column]


@kernel
def _add_cuts(
    starts: Indices, targets: Indices, weights: Floats, labels: Labels, cuts: Floats
) -> None:
    for partition in range(len(labels)):
        own = labels[partition]
        for node in range(len(own)):
            outside = np.float32(0)
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                outside += weights[edge] * np.float32(own[np.uint32(targets[edge])] != own[node])
            cuts[partition, own[node]] += outside


@kernel
def _compare(
    own: Labels,
    order: Indices,
    labels: Labels,
    weights: Floats,
    own_sizes: Floats,
    sizes: Floats,
    together: Floats,
    jaccard: Floats,
) -> None:
    """`order` sorts the atoms by `own`, so one row of each contingency table is held at a time."""
    shared = np.zeros(sizes.shape[1])
    for other in range(len(labels)):
        start = 0
        while start < len(order):
            cluster, stop = own[order[start]], start
            while stop < len(order) and own[order[stop]] == cluster:
                shared[labels[other, order[stop]]] += weights[order[stop]]
                stop += 1
            for atom in order[start:stop]:
                theirs = labels[other, atom]
                both, shared[theirs] = shared[theirs], 0.0
                together[other] += both * both
                either = own_sizes[cluster] + sizes[other, theirs] - both
                jaccard[other, cluster] = max(jaccard[other, cluster], both / either)
            start = stop


def cluster_sums(labels: Labels, values: Floats) -> Floats:
    """Partitions by clusters by columns of `values`. Clusters that do not exist have zeros."""
    sums = np.zeros((len(labels), labels.max() + 1, values.shape[1]))
    _add_by_cluster(labels, np.ascontiguousarray(values, np.float64), sums)
    return sums


def cluster_cuts(graph: Graph, labels: Labels) -> Floats:
    """Partitions by clusters: the weight of the edges that leave each."""
    cuts = np.zeros((len(labels), labels.max() + 1))
    _add_cuts(graph.starts, graph.targets, graph.weights, labels, cuts)
    return cuts


@dataclass(frozen=True)
class Field:
    """`atoms` groups the nodes that no partition parts, and `labels` is partitions by atoms.

    `shares` is each atom's share of the rows.
    """

    atoms: Labels
    labels: Labels
    shares: Floats

    @classmethod
    def of(cls, partitions: Sequence[Labels], rows: Floats, groups: Labels | None = None) -> Self:
        """The partitions label the nodes, or else the `groups` of them."""
        atoms = overlay(*partitions)
        member = members_of(atoms)
        labels = np.array([partition[member] for partition in partitions], np.int32)
        atoms = atoms if groups is None else atoms[groups]
        return cls(atoms, labels, np.bincount(atoms, rows) / rows.sum())

    def __len__(self) -> int:
        return len(self.labels)

    def of_nodes(self, nodes: Indices) -> Labels:
        return self.labels.take(self.atoms[nodes], axis=1)

    @cached_property
    def counts(self) -> Indices:
        return self.labels.max(axis=1) + 1

    @cached_property
    def sizes(self) -> Floats:
        """Partitions by clusters: shares of the rows."""
        return cluster_sums(self.labels, self.shares[:, None])[..., 0].copy()

    @cached_property
    def agreement(self) -> Floats:
        """The adjusted Rand index between each two partitions."""
        together = np.zeros((len(self), len(self)))
        for one in range(len(self)):
            together[one, one:] = together[one:, one] = self._against(one, slice(one, None))[0]
        own = together.diagonal()
        by_chance = np.outer(own, own)
        return (together - by_chance + 1e-12) / (np.add.outer(own, own) / 2 - by_chance + 1e-12)

    def recurrence(self, one: int) -> Floats:
        """Partitions by the clusters of `one`: the Jaccard index of each one's best match."""
        return self._against(one, slice(None))[1]

    def _against(self, one: int, others: slice) -> tuple[Floats, Floats]:
        own, labels = self.labels[one], self.labels[others]
        together, jaccard = np.zeros(len(labels)), np.zeros((len(labels), self.counts[one]))
        sizes = self.sizes[one], self.sizes[others]
        _compare(
            own, np.argsort(own, kind="stable"), labels, self.shares, *sizes, together, jaccard
        )
        return together, jaccard
