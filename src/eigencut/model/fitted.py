"""The fitted model that every method ends with, and how it labels rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array, Matrix
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph, contract
from eigencut.graph.islands import Islands
from eigencut.model import membership
from eigencut.neighbors.kmeans import group_means
from eigencut.neighbors.spaces import GraphSpace, Space
from eigencut.sources.opening import kept
from eigencut.sources.rows import Rows, tally

TYPICAL_ROWS = 5
# The share of a graph's nodes, lowest degrees first, that those with no edges most resemble.
LEAST_LINKED = 0.1


@dataclass
class Diagnostics:
    """What a fit chose and met, and the seconds that each stage took."""

    facts: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Network:
    """The graph over the representatives, and all else that does not depend on the cut.

    Each node stands for `weights` of input rows, one of which is in `rows`. `spacing` is its
    typical distance to its neighbours. The true edge weights are the graph's times `unit`.
    `affinity` is the matrix over all rows, where one was given or made; otherwise `loops` is
    the diagonal of that matrix, which the graph leaves out. `dimension` is the intrinsic one, where
    the graph's weights were made from it.
    """

    space: Space
    weights: Array
    rows: Array
    graph: Graph
    spacing: Array | None = None
    islands: Islands | None = None
    unit: float = 1.0
    affinity: Matrix | None = None
    loops: float = 0.0
    dimension: float | None = None

    def embed(self, rows: Rows, vectors: Array) -> Any:
        """Carry vectors over the nodes to any rows."""
        # Block functions may be sent to workers, so none refers to the whole network.
        space, count = self.space, max(membership.NEARBY, self.space.voters)
        return rows.map(lambda block: membership.interpolate(space.search(block, count), vectors))

    def anchor(self, rows: Rows, labels: Array) -> Any:
        """The node that gives each row its label, or -1 for a row that cannot be placed."""
        space = self.space
        return rows.map(lambda block: membership.anchors(space.search(block, space.voters), labels))

    def home_of_unplaced(self, labels: Array, sizes: Array) -> int:
        """The cluster that rows with no node join: the largest, except in a caller's graph.

        There, a node with no edges is the extreme of the least linked, and joins most of those.
        """
        if isinstance(self.space, GraphSpace):
            degree = self.graph.degree / np.where(self.weights > 0, self.weights, 1)
            sizes = sizes * (degree <= np.quantile(degree, LEAST_LINKED))
        return int(np.bincount(labels, sizes).argmax())

    def affinity_matrix(self, anchors: Array) -> Matrix:
        """Rows by rows: representatives have their edges, and others one to their anchor."""
        if self.affinity is not None:
            return self.affinity
        graph, shape = self.graph, (len(anchors), len(anchors))
        others = np.flatnonzero((anchors >= 0) & (self.rows[anchors] != np.arange(len(anchors))))
        tie = np.full(len(others), graph.weights.max(initial=0) or 1)
        ties = sp.csr_array((tie, (others, self.rows[anchors[others]])), shape)
        edges = self.rows[graph.sources()], self.rows[graph.targets]
        links = sp.csr_array((graph.weights, edges), shape) + ties + ties.T
        return links.astype(np.float64) * self.unit + self.loops * sp.eye_array(len(anchors))


@dataclass(frozen=True)
class Model:
    """A network, its spectrum, and each node's cluster.

    Clusters are numbered by size, largest first. `sizes` is the weight of the training rows
    anchored at each node, followed by that of the rows that could not be placed. Those join
    the network's `home_of_unplaced`.
    """

    network: Network
    spectrum: Spectrum
    labels: Array
    sizes: Array

    @classmethod
    def numbered(cls, network: Network, spectrum: Spectrum, labels: Array, sizes: Array) -> "Model":
        totals = np.bincount(labels, sizes[:-1])
        if sizes[-1]:
            totals[network.home_of_unplaced(labels, sizes[:-1])] += sizes[-1]
        rank = np.argsort(np.argsort(-totals, kind="stable"))
        return cls(network, spectrum, rank.astype(np.int32)[labels], sizes)

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def label_of_anchor(self) -> Array:
        home = self.network.home_of_unplaced(self.labels, self.sizes[:-1])
        return np.append(self.labels, np.int32(home))

    @cached_property
    def _certainty(self) -> Array:
        return membership.certainty(self.network.graph, self.labels)

    def predict(self, rows: Rows) -> Any:
        space, labels = self.network.space, self.label_of_anchor
        return rows.map(
            lambda block: labels[membership.anchors(space.search(block, space.voters), labels)]
        )

    def confidence(self, rows: Rows) -> Any:
        space, spacing = self.network.space, self.network.spacing
        labels, certainty = self.labels, self._certainty

        def of_block(block: Matrix) -> Array:
            found = space.search(block, max(membership.NEARBY, space.voters))
            anchors = membership.anchors(found[:, : space.voters], labels)
            return membership.confidence(found, anchors, labels, certainty, spacing)

        return rows.map(of_block)

    def summary(self) -> list[dict[str, Any]]:
        """Each cluster's size, conductance and typical rows."""
        graph, sizes = self.network.graph, np.bincount(self.label_of_anchor, self.sizes)
        cuts, volumes = contract(graph, self.labels).degree, np.bincount(self.labels, graph.degree)
        conductance = cuts / np.maximum(np.minimum(volumes, volumes.sum() - volumes), 1e-300)
        # Typical nodes are those nearest to their cluster's mean in the embedding.
        points = self.spectrum.vectors * np.sqrt(graph.mass.sum(), dtype=np.float32)
        offsets = points - group_means(points, graph.mass, self.labels)[self.labels]
        order = np.lexsort((np.einsum("ij,ij->i", offsets, offsets), self.labels))
        members = np.split(self.network.rows[order], np.bincount(self.labels).cumsum()[:-1])
        return [
            {
                "cluster": cluster,
                "size": int(size) if size.is_integer() else float(size),
                "conductance": float(conductance[cluster]),
                "typical_rows": members[cluster][:TYPICAL_ROWS].tolist(),
            }
            for cluster, size in enumerate(sizes)
        ]


@dataclass(frozen=True)
class Clustering:
    """What a recipe returns: each node's cluster, and each row's node if that is known yet."""

    network: Network
    spectrum: Spectrum
    labels: Array
    anchors: Array | None
    candidates: list[dict[str, Any]] = field(default_factory=list)


def attach(clustering: Clustering, rows: Rows, sample_weight: Array | None) -> tuple[Model, Any]:
    """Anchor all rows. Return the model and the anchors."""
    network, labels, anchors = clustering.network, clustering.labels, clustering.anchors
    if anchors is None:
        anchors = network.anchor(rows, labels)
    anchors = kept(rows, anchors)
    sizes = tally(anchors, len(labels), sample_weight)
    return Model.numbered(network, clustering.spectrum, labels, sizes), anchors
