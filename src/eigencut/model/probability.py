"""The probability of each cluster, at the nodes and for any row.

Only a row's likeliest few clusters are held, so memory does not grow with their number.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from eigencut.compute.threads import fill_blocks, map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels, Matrix, Sparse
from eigencut.graph.affinity import directed_graph
from eigencut.graph.graph import Graph
from eigencut.model import membership
from eigencut.model.labelling import anchors_beside
from eigencut.model.revision import principal_axes
from eigencut.neighbors.selection import least_in_rows
from eigencut.neighbors.spaces import DenseSpace, Space
from eigencut.partition.gaussians import Mixture, fit_mixture
from eigencut.partition.jury import Jury
from eigencut.partition.nodes import Nodes
from eigencut.sources.rows import Rows, is_lazy

LIKELIEST = 8
# Fewer rows than this share of the nodes do not repay a dense copy of the votes.
DENSE_SHARE = 0.05
# The share of a node's probability that comes from its neighbours' votes, not its own.
FROM_NEIGHBOURS = 0.75
# Nearby nodes are partly separate witnesses, so their mean is less sure than they are together.
# It is raised to a power, from 1 for a row that lies on a node up to this.
SHARPENING = 1.3
# A mixture is fitted to this many nodes, if the clusters are no more than this. It has a feature
# for each cluster, within these bounds.
MIXTURE_NODES = 10_000
MIXTURE_WIDTHS = (12, 24)
MIXTURE_CLUSTERS = 200
# Labels settle long before the Gaussians have regained the tails that the boundaries cut off.
MIXTURE_ROUNDS = 30
# Where clusters are overlapping Gaussians, the mixture departs from the labels far less often than
# it expects to be wrong. Where they have another shape, it departs as often. Between these ratios
# of the two, trust in it falls from all to none.
DEPARTURES = (0.5, 0.9)
# Clusters that overlap also touch: edges leave them at this share of the expected error, or more.
TOUCHING = 0.02
# Smaller posteriors are dropped, which keeps them sparse.
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Overlap:
    """Gaussians fitted from the labels, along `axes`, and how far to `trust` each cluster's.

    Neighbours show only the narrow band at a boundary, however deeply two clusters overlap.
    """

    centre: Floats
    axes: Floats
    mixture: Mixture
    trust: Floats

    @classmethod
    def of(cls, points: Floats, rows: Floats, graph: Graph, labels: Labels) -> "Overlap":
        count = int(labels.max()) + 1
        spread = np.arange(0, len(points), len(points) // MIXTURE_NODES + 1)
        some = np.union1d(spread, np.unique(labels, return_index=True)[1])
        width = int(np.clip(count, *MIXTURE_WIDTHS))
        axes, centre = principal_axes(points[some], rows[some], width)
        features = (points[some] - centre) @ (axes := axes.astype(np.float64))
        extent = np.abs(features).max() or 1
        mixture = fit_mixture(features / extent, rows[some], labels[some], MIXTURE_ROUNDS, -1)[0]
        fitted = cls(centre, axes / extent, mixture, np.ones(count))
        posterior = fitted.posterior(points)
        departs = np.bincount(labels, rows * (posterior.argmax(axis=1) != labels), count)
        expected = np.bincount(labels, rows * (1 - posterior.max(axis=1)), count)
        trust = np.interp(departs / (expected + 1e-30), DEPARTURES, [1, 0])
        leaving = membership.leaving_shares(graph, labels) * np.bincount(labels, rows)
        return replace(fitted, trust=trust * np.minimum(leaving / (TOUCHING * expected + 1e-30), 1))

    def posterior(self, points: Floats) -> Floats:
        def of_block(block: slice) -> Floats:
            features = np.nan_to_num(points[block] - self.centre) @ self.axes
            return softmax(self.mixture.log_densities(features), axis=0).T.astype(np.float32)

        work = 17 * self.mixture.coefficients.size
        return fill_blocks(of_block, len(points), rows_per_block(work))

    def blended(self, chances: Sparse, points: Floats, labels: Labels) -> Sparse:
        """The posterior in place of `chances`, as far as it is trusted. At label -1, it is not."""
        trust = np.append(self.trust, 0)[labels]
        posterior = self.posterior(points) * trust[:, None].astype(np.float32)
        posterior[posterior < NEGLIGIBLE] = 0
        return sp.csr_array(posterior) + sp.diags_array(1 - trust) @ chances


@dataclass(frozen=True)
class Probabilities:
    """For each node, then for a row with none: its cluster, the probability of that, and the
    `votes` for its likeliest clusters."""

    labels: Labels
    own: Floats
    votes: Sparse
    overlap: Overlap | None

    @classmethod
    def of(
        cls, nodes: Nodes, label_of_anchor: Labels, jury: Jury | None, cluster_sizes: Floats
    ) -> "Probabilities":
        labels, count = label_of_anchor[:-1], len(cluster_sizes)
        votes = jury.votes(labels, nodes.rows) if jury else one_hot(labels, count)
        degree = nodes.graph.degree
        moving, links = FROM_NEIGHBOURS * (degree > 0), nodes.graph.adjacency()
        per_weight, first = moving / np.where(degree > 0, degree, 1), label_of_anchor.clip(0)
        work = 32 * (links.nnz / len(labels) + LIKELIEST)

        def of_nodes(rows: slice) -> tuple[Indices, Floats]:
            near = sp.diags_array(per_weight[rows]) @ (links[rows] @ votes)
            return _likeliest(near + sp.diags_array(1 - moving[rows]) @ votes[rows], first[rows])

        parts = map_blocks(of_nodes, len(labels), rows_per_block(work))
        parts.append(
            _likeliest(sp.csr_array(cluster_sizes[None] / cluster_sizes.sum()), first[-1:])
        )
        clusters, shares = map(np.vstack, zip(*parts, strict=True))
        votes, own, overlap = directed_graph(clusters, shares, count), shares[:, 0].copy(), None
        if nodes.points is not None and 1 < count <= MIXTURE_CLUSTERS:
            overlap = Overlap.of(nodes.points, nodes.rows, nodes.graph, labels)
            chances = overlap.blended(votes[:-1], nodes.points, labels)
            own[:-1] = _likeliest(chances, labels)[1][:, 0]
        return cls(first, own, votes, overlap if overlap and overlap.trust.any() else None)

    def of_rows(self, space: Space, rows: Rows, voting: Labels, as_sparse: bool) -> Any:
        """Rows by clusters: nearby nodes' votes, or the mixture's posterior at the row itself."""
        backend, labels, count = rows.backend, self.labels, self.votes.shape[1]
        # A dense row is one fetch from memory, where a sparse one is several.
        is_dense = count <= LIKELIEST and rows.shape[0] > DENSE_SHARE * len(labels)
        votes = self.votes.toarray() if is_dense else self.votes

        def packed(block: Matrix) -> Floats:
            found = space.search(block, max(membership.NEARBY, space.voters), backend)
            anchors = anchors_beside(found, space, backend, voting, block)
            index = np.column_stack([found.index, anchors])
            index += (index < 0) * np.int32(len(labels))
            pull = membership.closeness(found)
            # A row with no nearby nodes has only its anchor.
            pull = np.column_stack([pull, found.index.max(axis=1) < 0])
            # A row that lies on a node needs no other's votes.
            nearby = directed_graph(index, pull * (pull > NEGLIGIBLE**2), len(labels))
            nearby.eliminate_zeros()
            chances = sp.csr_array(nearby @ votes)
            powers = SHARPENING + (1 - SHARPENING) * pull.max(axis=1)
            chances.data **= powers.repeat(np.diff(chances.indptr))
            chances = sp.diags_array(1 / chances.sum(axis=1).clip(1e-30)) @ chances
            if self.overlap is not None:
                assert isinstance(space, DenseSpace)
                placed = np.where(anchors < 0, -1, labels[anchors])
                chances = self.overlap.blended(chances, space.features(block), placed)
            return np.hstack(_likeliest(chances, labels[anchors]), dtype=np.float32)

        def unpacked(values: Floats) -> Sparse:
            clusters, shares = np.hsplit(values, 2)
            chances = directed_graph(clusters.astype(np.int32), shares, count)
            chances.sum_duplicates()
            chances.eliminate_zeros()
            return chances

        if not as_sparse:
            return rows.map(lambda block: unpacked(packed(block)).toarray())
        values = rows.map(packed)
        if not is_lazy(values):
            return unpacked(values)
        like = sp.csr_array((0, 0), dtype=np.float32)
        return values.map_blocks(unpacked, chunks=(values.chunks[0], (count,)), meta=like)


def one_hot(labels: Labels, count: int) -> Sparse:
    return directed_graph(labels[:, None], np.ones((len(labels), 1), np.float32), count)


def _likeliest(chances: Sparse, first: Labels) -> tuple[Indices, Floats]:
    """Each row's likeliest clusters, led by `first`, and their shares, which sum to one.

    If others are likelier than `first`, it rises just above them: a label is a row's best guess.
    """
    chances = sp.csr_array(chances)
    row = np.arange(len(first)).repeat(np.diff(chances.indptr))
    is_first = chances.indices == first[row]
    others = np.where(is_first, np.inf, -chances.data), chances.indices, chances.indptr
    columns, values = least_in_rows(
        sp.csr_array(others, chances.shape), min(LIKELIEST, chances.shape[1]) - 1
    )
    held = values < np.inf
    clusters = np.column_stack([first, np.where(held, columns, first[:, None])])
    shares = np.zeros(clusters.shape, np.float32)
    np.negative(values, shares[:, 1:], where=held)
    own = np.bincount(row[is_first], chances.data[is_first], len(first))
    shares[:, 0] = np.maximum(own, 1.001 * shares.max(axis=1) + 1e-30)
    return clusters, shares / shares.sum(axis=1, keepdims=True)
