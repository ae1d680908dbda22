"""NetworkX and igraph graphs as adjacency matrices."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Sparse


def is_graph_object(X: Any) -> bool:
    # Whoever holds a graph has imported its library already.
    libraries = (sys.modules.get(name) for name in ("networkx", "igraph"))
    return any(library and isinstance(X, library.Graph) for library in libraries)


def nodes_of(graph: Any) -> list[Hashable]:
    """In the graph's own order. igraph's are their names if those are distinct, or else numbers."""
    if not hasattr(graph, "vs"):
        return list(graph)
    names = graph.vs["name"] if graph.is_named() else []
    return names if len(set(names)) == graph.vcount() else list(range(graph.vcount()))


def adjacency_of(
    graph: Any, columns: Sequence[Hashable] | None = None, weight: str = "weight"
) -> Sparse:
    """A row for each node, with its edges to `columns`: by default, to the graph's own nodes.

    Parallel edges add up, and an edge without a weight has 1.
    """
    nodes = nodes_of(graph)
    if not nodes:
        raise ValueError("The graph has no nodes.")
    number = {node: at for at, node in enumerate(nodes)}
    if hasattr(graph, "vs"):
        pairs = graph.get_edgelist()
        given = graph.es[weight] if weight in graph.es.attributes() else [None] * len(pairs)
    else:
        edges = list(graph.edges(data=weight))
        pairs, given = [(number[u], number[v]) for u, v, _ in edges], [w for *_, w in edges]
    try:
        weights = np.array([1.0 if each is None else float(each) for each in given])
    except (TypeError, ValueError) as error:
        raise ValueError(f"Each edge's {weight!r} must be a number: {error}") from None
    ends = np.array(pairs, np.int32).reshape(-1, 2).T
    links = sp.csr_array((weights, tuple(ends)), shape=(len(nodes), len(nodes)))
    if not graph.is_directed():
        links = links + links.T
    if columns is None:
        return links
    # An empty last column stands for the nodes that this graph lacks.
    links.resize(len(nodes), len(nodes) + 1)
    return links[:, [number.get(node, len(nodes)) for node in columns]]
