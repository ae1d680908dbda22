"""The tree of clusters: merges above a partition, and splits below it.

Both depend on nothing but the graph and the partition, so every count is a level of one answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import average

from eigencut.compute.threads import map_each
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph.cuts import cut_weights
from eigencut.graph.graph import Graph, components, contract, members_of, overlay
from eigencut.neighbors.kmeans import group_means, group_totals
from eigencut.partition import balanced_cut
from eigencut.partition.measures import CLEAN
from eigencut.partition.moves import fixed_generators, greedy_merges
from eigencut.partition.nodes import Nodes
from eigencut.partition.proposals import PENALTIES
from eigencut.partition.sample import SAMPLE_NODES, Sample
from eigencut.partition.views import views_of


@dataclass(frozen=True)
class Tree:
    """The merges from some clusters to one, in order, and the conductance that each removes.

    A merge is a pair of clusters, and the result keeps the number of the first.
    """

    pairs: Indices
    strengths: Floats

    @classmethod
    def above(cls, nodes: Nodes, labels: Labels) -> Self:
        """Linked clusters merge along the cheapest cuts, and then what is left, nearest first."""
        coarse, pairs, strengths = _firm(contract(nodes.graph, labels)), [], []
        parts, current = components(coarse), np.arange(len(coarse))
        while (count := len(np.unique(current))) > parts.max() + 1:
            alive, numbered = np.unique(current, return_inverse=True)
            # The penalty follows the count, so it is set again after every few merges.
            left = max(count - 1 - count // 8, int(parts.max()) + 1)
            made, undone = greedy_merges(coarse, numbered, left, _penalty(nodes, left), True)
            for kept, gone in alive[made]:
                current[current == gone] = kept
            pairs += alive[made].tolist()
            strengths += undone.tolist()
        pairs += _nearest_first(nodes, parts[labels], current[members_of(parts)])
        pairs_made = np.array(pairs, np.int32).reshape(-1, 2)
        return cls(pairs_made, np.pad(np.array(strengths), (0, len(pairs) - len(strengths))))

    def renumbered(self, numbers: Labels) -> "Tree":
        return Tree(numbers[self.pairs].astype(np.int32), self.strengths)

    def level(self, count: int) -> tuple[Labels, "Tree"]:
        """Each cluster's ancestor among `count`, and the tree above those."""
        ancestors, made = np.arange(len(self.pairs) + 1), len(self.pairs) + 1 - count
        for kept, gone in self.pairs[:made][::-1]:
            ancestors[gone] = ancestors[kept]
        ancestors = overlay(ancestors)
        return ancestors, Tree(self.pairs[made:], self.strengths[made:]).renumbered(ancestors)

    def after_split(self, cluster: int, strength: float) -> "Tree":
        """The tree in which a new, last cluster has left `cluster`."""
        pairs = np.vstack([[cluster, len(self.pairs) + 1], self.pairs]).astype(np.int32)
        return Tree(pairs, np.append(strength, self.strengths))

    def linkage(self) -> Floats:
        """SciPy's matrix. Each merge stands above the last by how clean a cut it undoes."""
        count = len(self.pairs) + 1
        names, sizes, matrix = np.arange(count), np.ones(count), np.empty((count - 1, 4))
        matrix[:, 2] = np.log10(1 + 1 / (self.strengths + CLEAN)).cumsum()
        for step, (kept, gone) in enumerate(self.pairs):
            sizes[kept] += sizes[gone]
            matrix[step, :2], matrix[step, 3] = np.sort(names[[kept, gone]]), sizes[kept]
            names[kept] = count + step
        return matrix


def in_best_view(nodes: Nodes) -> Nodes:
    """Few points merge and split best on their locally whitened graph. Many gain nothing by it."""
    if nodes.points is None or not 2 < len(nodes.points) <= SAMPLE_NODES:
        return nodes
    graph = views_of(Sample.whole(nodes.points, nodes.rows))["locally whitened"].graph
    spectrum = balanced_cut.rough_spectrum(
        graph, len(nodes.spectrum.values), fixed_generators(1)[0]
    )
    return replace(nodes, graph=graph, spectrum=spectrum)


def _penalty(nodes: Nodes, count: int) -> float:
    multiple = PENALTIES["cut" if nodes.points is None else "even cut"]
    return multiple * balanced_cut.penalty_for(nodes.graph, nodes.spectrum.values, count)


def _firm(graph: Graph) -> Graph:
    """Without links so faint that they say nothing of which clusters are nearest."""
    links = graph.adjacency().tocoo()
    firm = links.data > CLEAN**1.5 * np.minimum(graph.mass[links.row], graph.mass[links.col])
    links = sp.csr_array((links.data[firm], (links.row[firm], links.col[firm])), links.shape)
    kept = Graph.of(links.minimum(links.T))
    return Graph(kept.starts, kept.targets, kept.weights, kept.degree, graph.mass, kept.regulariser)


def _nearest_first(nodes: Nodes, parts: Labels, names: Indices) -> list[list[int]]:
    """Merge unlinked parts by their means. Without points, those alike in size merge first."""
    if len(names) == 1:
        return []
    if nodes.points is None:
        places = np.log(np.bincount(parts, nodes.rows))[:, None]
    else:
        places = group_means(nodes.points, nodes.rows, parts)
    known, pairs = names.tolist(), []
    for one, other in average(places)[:, :2].astype(int):
        pairs.append([known[one], known[other]])
        known.append(known[one])
    return pairs


@dataclass(frozen=True)
class Split:
    """The nodes that would leave a cluster, the weight of edges cut, and the two sides' masses."""

    leaving: Indices
    cut: float
    masses: tuple[float, float]

    @property
    def strength(self) -> float:
        return self.cut * (1 / self.masses[0] + 1 / self.masses[1])

    @property
    def imbalance(self) -> float:
        one, other = self.masses
        return 1 / one + 1 / other - 1 / (one + other)


def best_split(nodes: Nodes, inside: Indices, least_rows: float) -> Split | None:
    """The cheapest cut in two of the nodes `inside`, if both sides can have `least_rows`."""
    rows = nodes.rows[inside]
    if len(inside) < 2 or rows.sum() < 2 * least_rows:
        return None
    graph, rng = nodes.graph.subgraph(inside), np.random.default_rng(len(inside))
    spectrum = balanced_cut.rough_spectrum(graph, 2, rng)
    penalty = _penalty(replace(nodes, graph=graph, spectrum=spectrum), 2)
    groups = balanced_cut.supernodes(graph, spectrum, 2)
    sides = balanced_cut.cut_in_stages(graph, groups, 2, penalty, rng)
    if np.bincount(sides, rows).min() < least_rows:
        # Move the boundary along the smoothest vector, to where the rows are halved.
        order = np.argsort(spectrum.vectors[:, 1], kind="stable")
        before = np.abs(rows[order].cumsum()[:-1] - rows.sum() / 2).argmin() + 1
        sides[order] = np.arange(len(order)) >= before
        if np.bincount(sides, rows).min() < least_rows:
            return None
    staying, leaving = group_totals(sides, graph.mass)
    return Split(inside[sides == 1], float(cut_weights(graph, sides)[0]), (staying, leaving))


def split_down(
    nodes: Nodes,
    labels: Labels,
    tree: Tree,
    count: int,
    least_rows: float = 0,
    may_split: Callable[[int], bool] = lambda _: True,
) -> tuple[Labels, Tree]:
    """Make the cheapest split until there are `count` clusters, or no split is left."""
    labels, splits, first = labels.copy(), dict[int, Split](), int(labels.max()) + 1
    # Each cluster's split costs its strength, plus the penalty times its imbalance.
    terms, fresh = np.zeros((2, max(count, first))), list(range(first))

    def split_of(cluster: int) -> Split | None:
        return best_split(nodes, np.flatnonzero(labels == cluster), least_rows)

    for new in range(first, count):
        terms[0, fresh], terms[1, fresh] = np.inf, 0
        fresh = list(filter(may_split, fresh))
        for cluster, split in zip(fresh, map_each(split_of, fresh), strict=True):
            if split:
                splits[cluster], terms[:, cluster] = split, (split.strength, split.imbalance)
        if not splits:
            break
        cluster = int((terms[0, :new] + _penalty(nodes, new + 1) * terms[1, :new]).argmin())
        split, fresh = splits.pop(cluster), [cluster, new]
        labels[split.leaving] = new
        tree = tree.after_split(cluster, split.strength)
    return labels, tree


def without_small_clusters(nodes: Nodes, labels: Labels, least_rows: float) -> Labels:
    """Join each cluster of fewer rows, smallest first, to the one it has most edges to.

    One with no such edges joins the nearest or, without points, the smallest.
    """
    links, sizes = contract(nodes.graph, labels).dense(), np.bincount(labels, nodes.rows)
    means = None if nodes.points is None else group_means(nodes.points, nodes.rows, labels)
    homes = np.arange(len(sizes))
    while sizes.min() < least_rows and np.isfinite(sizes).sum() > 1:
        small = sizes.argmin()
        moved, sizes[small] = sizes[small], np.inf
        far = sizes if means is None else np.square(means - means[small]).sum(axis=1)
        home = np.lexsort((far, -links[small], np.isinf(sizes)))[0]
        sizes[home] += moved
        links[home] += links[small]
        links[:, home] += links[:, small]
        homes[homes == small] = home
    return overlay(homes)[labels]
