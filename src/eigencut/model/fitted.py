"""The fitted model that every method ends with, and how it labels rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels, Matrix
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.cuts import cut_weights
from eigencut.graph.network import Network
from eigencut.model import membership
from eigencut.model.labelling import (
    anchor_block,
    anchor_rows,
    anchor_training_rows,
    anchors_beside,
    with_shortcuts,
)
from eigencut.model.probability import Probabilities
from eigencut.model.remoteness import Fence
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import group_means, group_totals
from eigencut.neighbors.selection import least_in_rows
from eigencut.neighbors.spaces import DenseSpace
from eigencut.partition.constraints import Constraints
from eigencut.partition.jury import Jury
from eigencut.partition.nodes import Nodes
from eigencut.partition.search import stability_of
from eigencut.partition.tree import Tree, in_best_view
from eigencut.sources.results import kept, look_up, tally
from eigencut.sources.rows import Rows

TYPICAL_ROWS = 5
# A vote labels rows no better than the nearest node does in so few columns, or with this share of
# the nodes inside their clusters.
FEW_COLUMNS = 3
APART_SHARE = 0.95
# It doubles the time to label a row, which a fit can afford only if most of its rows are nodes.
VOTING_ROWS_A_NODE = 1.5
# The smallest cluster has this many nodes for each voter, or its neighbours would outvote it.
NODES_A_VOTER = 2


@dataclass(frozen=True)
class Model:
    """A network, its spectrum, and each node's cluster.

    A fit numbers clusters by size, largest first. `sizes` is the weight of the training rows
    anchored at each node, followed by that of the rows that could not be placed. Those join
    the network's `home_of_unplaced`, unless there is a `fence`: then they are outliers, as are the
    rows beyond it. The tree and the clusters' stability are worked out when first wanted, unless
    they are known. A model made from another keeps the `fit_labels`, and anchors rows by those, so
    that all levels nest.
    """

    network: Network
    spectrum: Spectrum
    labels: Labels
    sizes: Floats
    known_tree: Tree | None = None
    known_stability: Floats | None = None
    jury: Jury | None = None
    fence: Fence | None = None
    fit_labels: Labels | None = None
    constraints: Constraints | None = None

    def numbered(self) -> "Model":
        """The same clusters, largest first."""
        order = np.argsort(-self.cluster_sizes, kind="stable")
        rank, stability = np.argsort(order).astype(np.int32), self.known_stability
        return replace(
            self,
            labels=rank[self.labels],
            known_tree=self.known_tree and self.known_tree.renumbered(rank),
            known_stability=None if stability is None else stability[order],
        )

    def with_labels(self, labels: Labels, tree: Tree | None = None) -> "Model":
        changed = replace(self, labels=labels, known_tree=tree, known_stability=None, jury=None)
        return replace(changed, fit_labels=self.voting_labels).numbered()

    @property
    def voting_labels(self) -> Labels:
        return self.labels if self.fit_labels is None else self.fit_labels

    @property
    def honours_known_rows(self) -> bool:
        known = self.constraints
        return known is None or not known.violations(self.labels[known.nodes])

    @property
    def cluster_sizes(self) -> Floats:
        return group_totals(self.label_of_anchor + 1, self.sizes)[1:]

    @cached_property
    def nodes(self) -> Nodes:
        space, rows = self.network.space, self.sizes[:-1] + 1e-9 * self.network.weights
        # An autoencoder's code may have more columns than eigenvalues.
        vectors = self.spectrum.vectors[:, : len(self.spectrum.values)]
        points = space.points() if space.kind == "points" else None
        return Nodes(self.network.graph, replace(self.spectrum, vectors=vectors), rows, points)

    @cached_property
    def tree_nodes(self) -> Nodes:
        return in_best_view(self.nodes) if self.network.adaptive else self.nodes

    @cached_property
    def tree(self) -> Tree:
        return self.known_tree or Tree.above(self.tree_nodes, self.labels)

    @cached_property
    def stability(self) -> Floats:
        known = self.known_stability
        return stability_of(self.nodes, self.labels) if known is None else known

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def label_of_anchor(self) -> Labels:
        network, voting = self.network, self.voting_labels
        # At every level, unplaced rows follow the best-linked node of their cluster in the fit.
        at_home = voting == network.home_of_unplaced(voting, self.sizes[:-1])
        home = self.labels[np.where(at_home, network.graph.degree, -1).argmax()]
        return np.append(self.labels, np.int32(-1 if self.fence else home))

    @cached_property
    def _certainty(self) -> Floats:
        return membership.certainty(self.network.graph, self.labels)

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities.of(self.nodes, self.label_of_anchor, self.jury, self.cluster_sizes)

    @property
    def probability_of_anchor(self) -> Floats:
        return self.probabilities.own * (self.label_of_anchor >= 0)

    def with_voters(self, rows: Rows) -> "Model":
        """Let several nodes vote on a dense row, if clusters touch and the rows are few.

        In many dimensions the nearest node is nearly a chance pick among the nearest few.
        """
        space, labels = self.network.space, self.voting_labels
        if not isinstance(space, DenseSpace) or rows.shape[0] > VOTING_ROWS_A_NODE * len(labels):
            return self
        is_apart = membership.is_inside(self.network.graph, labels).mean() > APART_SHARE
        if is_apart or space.index.members.values.shape[1] <= FEW_COLUMNS:
            return self
        voters = np.clip(np.bincount(labels).min() // NODES_A_VOTER, 1, membership.NEARBY)
        space = replace(space, voters=int(voters))
        return replace(self, network=replace(self.network, space=space))

    def with_shortcuts(self, rows: Rows) -> "Model":
        """The model, made quicker at anchoring that many rows."""
        known = np.empty(0, np.int64) if self.constraints is None else self.constraints.nodes
        return replace(self, network=with_shortcuts(self.network, self.labels, known, rows))

    def anchor_rows(self, rows: Rows) -> Any:
        if self.fence:
            return self.fence.anchor_rows(self.network, rows, self.voting_labels)
        return anchor_rows(self.network.space, rows, self.voting_labels)

    def predict(self, rows: Rows) -> Any:
        if self.fence:
            return look_up(self.label_of_anchor, self.anchor_rows(rows))
        space, backend, labels = self.network.space, rows.backend, self.label_of_anchor
        voting = self.voting_labels
        return rows.map(lambda block: labels[anchor_block(space, backend, voting, block)])

    def confidence(self, rows: Rows) -> Any:
        space, spacing = self.network.space, self.network.spacing
        labels, certainty, backend = self.labels, self._certainty, rows.backend
        voting = self.voting_labels

        def of_block(block: Matrix) -> Floats:
            found = space.search(block, max(membership.NEARBY, space.voters), backend)
            anchors = anchors_beside(found, space, backend, voting, block)
            found.squared[:] += space.excess(block)[:, None]
            return membership.confidence(found, anchors, labels, certainty, spacing)

        return rows.map(of_block)

    def summary(self) -> list[dict[str, Any]]:
        """Each cluster's size, conductance, stability and typical rows."""
        graph, sizes = self.network.graph, self.cluster_sizes
        cuts, volumes = cut_weights(graph, self.labels), np.bincount(self.labels, graph.degree)
        conductance = cuts / np.maximum(np.minimum(volumes, volumes.sum() - volumes), 1e-300)
        typical = _nearest_to_means(self.spectrum.vectors, graph.mass, self.labels)
        members = [self.network.rows[nodes[nodes >= 0]] for nodes in typical]
        return [
            {
                "cluster": cluster,
                "size": int(size) if size.is_integer() else float(size),
                "conductance": float(conductance[cluster]),
                "stability": float(self.stability[cluster]),
                "typical_rows": members[cluster].tolist(),
            }
            for cluster, size in enumerate(sizes)
        ]


def _nearest_to_means(vectors: Floats, mass: Floats, labels: Labels) -> Indices:
    """Each cluster's typical nodes, and then -1."""
    means, scale = group_means(vectors, mass, labels), np.sqrt(mass.sum(), dtype=np.float32)

    def squared_offsets(rows: slice) -> Floats:
        offsets = (vectors[rows] - means[labels[rows]]) * scale
        return np.einsum("ij,ij->i", offsets, offsets)

    squared = fill_blocks(squared_offsets, len(labels), rows_per_block(16 * vectors.shape[1]))
    members, starts = group_by(labels, len(means))
    return least_in_rows(sp.csr_array((squared[members], members, starts)), TYPICAL_ROWS)[0]


@dataclass(frozen=True)
class Clustering:
    """What a recipe returns: each node's cluster, and each row's node if that is known yet."""

    network: Network
    spectrum: Spectrum
    labels: Labels
    anchors: Indices | None
    candidates: list[dict[str, Any]] = field(default_factory=list)
    stability: Floats | None = None
    jury: Jury | None = None
    fence: Fence | None = None
    constraints: Constraints | None = None

    def model(self, sizes: Floats) -> Model:
        parts = self.network, self.spectrum, self.labels, sizes
        return Model(*parts, None, self.stability, self.jury, self.fence, None, self.constraints)


def attach(
    clustering: Clustering, rows: Rows, sample_weight: Floats | None
) -> tuple[Model, Any, Indices]:
    """Anchor all rows. Return the model, the anchors, and the rows that are far from all nodes."""
    model, anchors = clustering.model(np.append(clustering.network.weights, 0)), clustering.anchors
    remote = np.empty(0, np.int64)
    model = model.with_voters(rows)
    if anchors is None:
        model = model.with_shortcuts(rows)
    if anchors is None and not model.fence:
        anchors, remote = anchor_training_rows(model.network, rows, model.labels)
    else:
        anchors = kept(rows, model.anchor_rows(rows) if anchors is None else anchors)
    sizes = tally(anchors, len(model.labels), sample_weight)
    return replace(model, sizes=sizes).numbered(), anchors, remote
