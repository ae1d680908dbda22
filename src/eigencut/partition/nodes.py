"""What the search is given."""

from dataclasses import dataclass

from eigencut.compute.types import Floats, Sparse
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph


@dataclass(frozen=True)
class Nodes:
    """A graph, its spectrum, and the `rows` of input that each node stands for.

    Nodes may also have features: dense `points`, or sparse `words`. If a caller's weights would
    mislead, `graph` has plainer ones, and the nodes `as_given` have the caller's.
    """

    graph: Graph
    spectrum: Spectrum
    rows: Floats
    points: Floats | None = None
    words: Sparse | None = None
    as_given: "Nodes | None" = None

    @property
    def kind(self) -> str:
        return "graph" if self.points is None else "points"
