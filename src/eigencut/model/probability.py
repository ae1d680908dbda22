"""The probability of each cluster, at the nodes and for any row.

Only a row's likeliest few clusters are held, so memory does not grow with their number.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels, Matrix, Sparse
from eigencut.graph.affinity import directed_graph
from eigencut.graph.graph import Graph
from eigencut.model import membership
from eigencut.model.labelling import anchors_beside
from eigencut.model.revision import principal_axes
from eigencut.neighbors.spaces import Space
from eigencut.partition.gaussians import fit_mixture
from eigencut.partition.jury import Jury
from eigencut.partition.nodes import Nodes
from eigencut.sources.rows import Rows, is_lazy

LIKELIEST = 8
# The share of a node's probability that comes from its neighbours' votes, not its own.
FROM_NEIGHBOURS = 0.75
# The share of a row's that comes from its anchor: in many dimensions, nearby nodes alone blur it.
FROM_ANCHOR = 0.3
# A mixture is fitted to this many nodes and features, if the clusters are no more than this.
MIXTURE_NODES = 10_000
MIXTURE_WIDTH = 12
MIXTURE_CLUSTERS = 200
# Labels settle long before the Gaussians have regained the tails that the boundaries cut off.
MIXTURE_ROUNDS = 30
# Where clusters are overlapping Gaussians, the mixture departs from the labels far less often than
# it expects to be wrong. Where they have another shape, it departs as often. Between these ratios
# of the two, trust in it falls from all to none.
DEPARTURES = (0.5, 0.9)
# Clusters that overlap also touch: edges leave them at this share of the expected error, or more.
TOUCHING = 0.02


@dataclass(frozen=True)
class Probabilities:
    """For each node, then for a row with none: its likeliest `clusters`, its own first."""

    clusters: Labels
    shares: Floats
    count: int

    @classmethod
    def of(
        cls, nodes: Nodes, label_of_anchor: Labels, jury: Jury | None, cluster_sizes: Floats
    ) -> "Probabilities":
        labels, count = label_of_anchor[:-1], len(cluster_sizes)
        votes = jury.votes(labels, nodes.rows) if jury else one_hot(labels, count)
        degree = nodes.graph.degree
        moving = FROM_NEIGHBOURS * (degree > 0)
        step = sp.diags_array(moving / np.where(degree > 0, degree, 1)) @ nodes.graph.adjacency()
        chances = step @ votes + sp.diags_array(1 - moving) @ votes
        if nodes.points is not None and 1 < count <= MIXTURE_CLUSTERS:
            posterior, trust = _mixture(nodes.points, nodes.rows, nodes.graph, labels)
            chances = sp.diags_array(trust) @ posterior + sp.diags_array(1 - trust) @ chances
        chances = sp.vstack([chances, sp.csr_array(cluster_sizes[None] / cluster_sizes.sum())])
        first = np.append(labels, label_of_anchor[-1:].clip(0))
        return cls(*_likeliest(sp.csr_array(chances), first), count)

    def of_rows(self, space: Space, rows: Rows, voting: Labels, as_sparse: bool) -> Any:
        """Rows by clusters, interpolated from nearby nodes."""
        backend, labels, count = rows.backend, self.clusters[:, 0], self.count
        table = directed_graph(self.clusters, self.shares, count)

        def packed(block: Matrix) -> Floats:
            found = space.search(block, max(membership.NEARBY, space.voters), backend)
            anchors = anchors_beside(found, space, backend, voting, block)
            index = np.column_stack([found.index, anchors]) % len(labels)
            own = np.where(anchors < 0, 1, FROM_ANCHOR)
            pull = np.column_stack([(1 - FROM_ANCHOR) * membership.closeness(found), own])
            chances = directed_graph(index, pull, len(labels)) @ table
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
    n_rows, width = chances.shape[0], min(LIKELIEST, chances.shape[1])
    entries = chances.tocoo()
    is_first = entries.col == first[entries.row]
    row, column, value = (part[~is_first] for part in (entries.row, entries.col, entries.data))
    order = np.lexsort((-value, row))
    row, column, value = row[order], column[order], value[order]
    place = np.arange(len(row)) - np.searchsorted(row, row) + 1
    held = place < width
    clusters, shares = first[:, None].repeat(width, axis=1), np.zeros((n_rows, width), np.float32)
    clusters[row[held], place[held]], shares[row[held], place[held]] = column[held], value[held]
    own = np.bincount(entries.row[is_first], entries.data[is_first], n_rows)
    shares[:, 0] = np.maximum(own, 1.001 * shares.max(axis=1) + 1e-30)
    return clusters, shares / shares.sum(axis=1, keepdims=True)


def _mixture(points: Floats, rows: Floats, graph: Graph, labels: Labels) -> tuple[Sparse, Floats]:
    """The posterior of Gaussians fitted from the labels, and how far to trust it at each node.

    Neighbours show only the narrow band at a boundary, however deeply two clusters overlap.
    """
    count = int(labels.max()) + 1
    spread = np.arange(0, len(points), len(points) // MIXTURE_NODES + 1)
    some = np.union1d(spread, np.unique(labels, return_index=True)[1])
    axes, centre = principal_axes(points[some], rows[some], MIXTURE_WIDTH)
    features = ((points - centre) @ axes).astype(np.float64)
    features /= np.abs(features).max() or 1
    mixture = fit_mixture(features[some], rows[some], labels[some], MIXTURE_ROUNDS, -1)[0]
    posterior = fill_blocks(
        lambda block: softmax(mixture.log_densities(features[block]), axis=0).T.astype(np.float32),
        len(features),
        rows_per_block(17 * mixture.coefficients.size),
    )
    departs = np.bincount(labels, rows * (posterior.argmax(axis=1) != labels), count)
    expected = np.bincount(labels, rows * (1 - posterior.max(axis=1)), count)
    trust = np.interp(departs / (expected + 1e-30), DEPARTURES, [1, 0])
    leaving = membership.leaving_shares(graph, labels) * np.bincount(labels, rows)
    trust *= np.minimum(leaving / (TOUCHING * expected + 1e-30), 1)
    posterior[posterior < 1e-4] = 0
    return sp.csr_array(posterior), trust[labels]
