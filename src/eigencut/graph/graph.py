"""The weighted graph that is cut, and its contraction to groups of nodes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, prefetch
from eigencut.compute.threads import map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels, Mask, Sparse
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import group_totals

NODES_AHEAD = 4
# Edges inside a group are added to these in turn, as each addition to one sum waits for the last.
SPARE_SUMS = 8


@dataclass(frozen=True)
class Graph:
    """A symmetric graph with no loops, as CSR arrays.

    A node's `mass` is its share of a cluster's volume: its degree, or more where the node
    stands for a group or is regularised. Its `regulariser` is weight that counts as cut
    wherever the node goes, which keeps dangling trees out of the eigenvectors.
    """

    starts: Indices
    targets: Indices
    weights: Floats
    degree: Floats
    mass: Floats
    regulariser: Floats

    @classmethod
    def of(cls, adjacency: Sparse) -> Self:
        """Wrap a symmetric CSR array that has no diagonal."""
        weights = adjacency.data.astype(np.float32, copy=False)
        starts = adjacency.indptr.astype(np.int64)
        degree = np.zeros(len(starts) - 1)
        linked = starts[:-1] < starts[1:]
        degree[linked] = np.add.reduceat(weights, starts[:-1][linked])
        # A node with no edges still needs a mass to divide by.
        mass = np.where(degree > 0, degree, degree.min(where=degree > 0, initial=1.0))
        targets = adjacency.indices.astype(np.int32, copy=False)
        return cls(starts, targets, weights, degree, mass, np.zeros(len(degree)))

    def __len__(self) -> int:
        return len(self.mass)

    @property
    def nodes_per_block(self) -> int:
        """For one pass over their edges."""
        return rows_per_block(16 * len(self.targets) / len(self))

    def adjacency(self) -> Sparse:
        return _square(self.weights, self.targets, self.starts)

    def subgraph(self, keep: Mask | Indices) -> "Graph":
        """The graph on the nodes in `keep`, which keep their masses."""
        part = Graph.of(self.links_among(keep))
        return replace(part, mass=self.mass[keep], regulariser=self.regulariser[keep])

    def links_among(self, keep: Mask | Indices) -> Sparse:
        """`adjacency()[keep][:, keep]`, which SciPy copies twice, on one thread."""
        nodes, numbers = np.arange(len(self))[keep], np.full(len(self), -1, np.int32)
        numbers[nodes] = np.arange(len(nodes))
        edges, ends = (self.starts, self.targets, numbers), np.zeros(len(nodes) + 1, np.int64)
        block = self.nodes_per_block
        map_blocks(lambda rows: _count_kept(*edges, nodes[rows], ends[1:][rows]), len(nodes), block)
        ends = ends.cumsum()
        out = np.empty(ends[-1], np.float32), np.empty(ends[-1], np.int32)
        map_blocks(
            lambda rows: _copy_kept(*edges, self.weights, nodes[rows], ends[rows.start :], *out),
            len(nodes),
            block,
        )
        return _square(*out, ends)

    def sources(self) -> Indices:
        """The node that each stored edge leaves."""
        return np.arange(len(self), dtype=np.int32).repeat(np.diff(self.starts))

    def dense(self) -> Floats:
        matrix = np.zeros((len(self), len(self)))
        matrix[self.sources(), self.targets] = self.weights
        return matrix


def _square(weights: Floats, targets: Indices, starts: Indices) -> Sparse:
    """SciPy would widen the targets to the type of the starts."""
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return sp.csr_array((weights, targets, starts), shape=(len(starts) - 1,) * 2)


@kernel
def _count_kept(
    starts: Indices, targets: Indices, numbers: Indices, nodes: Indices, out: Indices
) -> None:
    for row, node in enumerate(nodes):
        kept = 0
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            kept += numbers[np.uint32(targets[edge])] >= 0
        out[row] = kept


@kernel
def _copy_kept(
    starts: Indices,
    targets: Indices,
    numbers: Indices,
    weights: Floats,
    nodes: Indices,
    out_starts: Indices,
    out_weights: Floats,
    out_targets: Indices,
) -> None:
    for row, node in enumerate(nodes):
        place, stop = out_starts[row], out_starts[row + 1]
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            if place == stop:
                break
            # A dropped edge is written over, as which they are cannot be foreseen.
            out_targets[np.uint64(place)] = number = numbers[np.uint32(targets[edge])]
            out_weights[np.uint64(place)] = weights[edge]
            place += number >= 0


@kernel
def _gather_edges(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    groups: Labels,
    members: Indices,
    member_starts: Indices,
    sums: Floats,
    out_targets: Indices,
    out_weights: Floats,
    out_ends: Indices,
    out_degree: Floats,
) -> None:
    end, last, spare = 0, len(members) - 1, np.uint32(len(sums) - SPARE_SUMS)
    for row in range(len(member_starts) - 1):
        begin = end
        for member in range(member_starts[row], member_starts[row + 1]):
            # A group's nodes lie scattered, and their edges would arrive late from memory.
            node, soon = members[member], starts[members[min(member + NODES_AHEAD, last)]]
            prefetch(starts, members[min(member + 2 * NODES_AHEAD, last)])
            for line in (soon, soon + WIDTH):
                prefetch(targets, line)
                prefetch(weights, line)
            own = np.uint32(groups[node])
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                other = np.uint32(groups[np.uint32(targets[edge])])
                # Whether an edge leaves its group cannot be foreseen, so this does not branch.
                leaves, weight = other != own, weights[edge]
                other = np.uint32(other if leaves else spare + np.uint32(edge) % SPARE_SUMS)
                out_targets[np.uint64(end)] = other
                end += leaves & (sums[other] == 0) & (weight > 0)
                sums[other] += weight
        for edge in range(begin, end):
            out_weights[edge] = sums[out_targets[edge]]
            out_degree[row] += sums[out_targets[edge]]
            sums[out_targets[edge]] = 0
        out_ends[row] = end - begin


def contract(graph: Graph, groups: Labels) -> Graph:
    """Return the graph whose nodes are the groups 0, 1, ... of `graph`'s nodes."""
    count = int(groups.max()) + 1
    members, member_starts = group_by(groups, count)
    sizes, degree = np.zeros(count + 1, np.int64), np.zeros(count)
    edges_in = np.bincount(groups, np.diff(graph.starts), count)

    def gather(rows: slice) -> tuple[Indices, Floats]:
        room = int(np.minimum(edges_in[rows], count).sum()) + 1
        targets, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        _gather_edges(
            graph.starts,
            graph.targets,
            graph.weights,
            groups,
            members,
            member_starts[rows.start : rows.stop + 1],
            np.zeros(count + SPARE_SUMS),
            targets,
            weights,
            sizes[1:][rows],
            degree[rows],
        )
        used = sizes[1:][rows].sum()
        return targets[:used], weights[:used]

    block = rows_per_block(8 * len(graph.targets) / count)
    targets, weights = map(np.concatenate, zip(*map_blocks(gather, count, block), strict=True))
    mass, regulariser = group_totals(groups, graph.mass), group_totals(groups, graph.regulariser)
    return Graph(sizes.cumsum(), targets, weights, degree, mass, regulariser)


@kernel
def _find_strongest(starts: Indices, weights: Floats, out: Floats) -> None:
    for node in range(len(out)):
        strongest = np.float32(0)
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            strongest = max(strongest, weights[edge])
        out[node] = strongest


@kernel
def _grow_groups(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    strongest: Floats,
    limit: int,
    groups: Labels,
) -> None:
    count = 0
    for node in range(len(groups)):
        if groups[node] >= 0:
            continue
        size, held, holder = 1, 0.0, -1
        for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            other = np.uint32(targets[edge])
            if groups[other] >= 0:
                if weights[edge] > held:
                    held, holder = weights[edge], groups[other]
            elif size < limit and 4 * weights[edge] >= max(2 * strongest[node], strongest[other]):
                groups[other] = count
                size += 1
        if size == 1 and 2 * held >= strongest[node] > 0:
            groups[node] = holder
        else:
            groups[node] = count
            count += 1


def tight_groups(graph: Graph, limit: int) -> Labels:
    """Group each node with about `limit` neighbours at most, never across a weak edge."""
    groups, strongest = np.full(len(graph), -1, np.int32), np.empty(len(graph), np.float32)
    map_blocks(
        lambda rows: _find_strongest(graph.starts[rows.start :], graph.weights, strongest[rows]),
        len(graph),
        graph.nodes_per_block,
    )
    _grow_groups(graph.starts, graph.targets, graph.weights, strongest, limit, groups)
    return groups


@kernel
def root_of(parent: Indices, node: int | np.integer) -> int:
    """Union-find: the root above a node, halving the path to it."""
    above = parent[node]
    while parent[above] != above:
        parent[above] = parent[parent[above]]
        above = parent[above]
    return above


@kernel
def _number_components(
    starts: Indices, targets: Indices, weights: Floats, least: float, hub: int, parent: Indices
) -> None:
    # Two edges a node join most of the hub's component, whose other edges can then be skipped.
    for most_edges in (2, len(targets) + 3):
        for node in range(len(parent)):
            if most_edges > 2 and root_of(parent, node) == root_of(parent, hub):
                continue
            for edge in range(starts[node], min(starts[node + 1], starts[node] + most_edges)):
                if weights[edge] > least:
                    one, other = root_of(parent, node), root_of(parent, np.int64(targets[edge]))
                    parent[max(one, other)] = min(one, other)
    count = 0
    for node in range(len(parent)):  # every parent is lower than its child
        is_root = parent[node] == node
        parent[node] = count if is_root else parent[parent[node]]
        count += is_root


def components(graph: Graph, least: float = -1.0) -> Labels:
    """Number the parts that edges heavier than `least` connect.

    SciPy would read every edge, and a transposed copy.
    """
    labels = np.arange(len(graph), dtype=np.int32)
    _number_components(
        graph.starts, graph.targets, graph.weights, least, int(graph.degree.argmax()), labels
    )
    return labels


def overlay(first: Labels, *others: Labels) -> Labels:
    """Number the groups of nodes that all the labellings keep together."""
    for second in others or [np.zeros_like(first)]:
        keys = first.astype(np.int64) * (int(second.max()) + 1) + second
        if keys.max() > 16 * len(keys):
            first = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        else:
            first = (np.cumsum(np.bincount(keys) > 0, dtype=np.int32) - 1)[keys]
    return first


def members_of(groups: Labels) -> Indices:
    """One node of each group."""
    members = np.empty(groups.max() + 1, np.int64)
    members[groups] = np.arange(len(groups))
    return members
