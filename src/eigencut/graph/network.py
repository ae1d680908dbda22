"""The graph together with what its nodes stand for."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Floats, Indices, Labels, Matrix
from eigencut.graph.graph import Graph
from eigencut.neighbors.spaces import Space


@dataclass(frozen=True)
class Network:
    """The graph over the representatives, and all else that does not depend on the cut.

    Each node stands for `weights` of input rows, one of which is in `rows`. `spacing` is its
    typical distance to its neighbours. The true edge weights are the graph's times `unit`.
    `affinity` is the matrix over all rows, where one was given or made; otherwise `loops` is
    the diagonal of that matrix, which the graph leaves out. Only behind `adaptive` weights, which
    no caller chose, are the nodes measured in other ways too.
    """

    space: Space
    weights: Floats
    rows: Indices
    graph: Graph
    spacing: Floats | None = None
    unit: float = 1.0
    affinity: Matrix | None = None
    loops: float = 0.0
    adaptive: bool = False

    def home_of_unplaced(self, labels: Labels, sizes: Floats) -> int:
        """The cluster that rows with no node join: the one with most of the nodes like them."""
        degree = self.graph.degree / np.where(self.weights > 0, self.weights, 1)
        sizes = sizes * self.space.like_unplaced(degree)
        return int(np.bincount(labels, sizes).argmax())

    def affinity_matrix(self, anchors: Indices) -> Matrix:
        """Rows by rows: representatives have their edges, and others one to their anchor."""
        graph, shape = self.graph, (len(anchors), len(anchors))
        others = np.flatnonzero((anchors >= 0) & (self.rows[anchors] != np.arange(len(anchors))))
        tie = np.full(len(others), graph.weights.max(initial=0) or 1)
        ties = sp.csr_array((tie, (others, self.rows[anchors[others]])), shape)
        edges = self.rows[graph.sources()], self.rows[graph.targets]
        links = sp.csr_array((graph.weights, edges), shape) + ties + ties.T
        return links.astype(np.float64) * self.unit + self.loops * sp.eye_array(len(anchors))
