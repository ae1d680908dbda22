"""The records that a model is made of, and checks that a loaded one is consistent.

Kernels do not check their indices, so a file's must be in range before any kernel sees them.
"""

import numpy as np

from eigencut.compute.lanes import WIDTH
from eigencut.compute.types import Array
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph
from eigencut.graph.islands import Islands
from eigencut.model.fitted import Model, Network
from eigencut.neighbors.dense_search import CellIndex, Panels
from eigencut.neighbors.projection import Projection
from eigencut.neighbors.spaces import DenseSpace, GraphSpace, KnownRows, SparseSpace
from eigencut.neighbors.sparse_search import InvertedIndex

_SPACES = (DenseSpace, Projection, CellIndex, Panels, SparseSpace, InvertedIndex, GraphSpace)
RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (Model, Network, Graph, Spectrum, Islands, KnownRows, *_SPACES)
}


def _require(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("its arrays do not fit together")


def _within(indices: Array, low: int, stop: int) -> bool:
    inside = indices.min(initial=low) >= low and indices.max(initial=low) < max(stop, low + 1)
    return indices.dtype.kind == "i" and bool(inside)


def _runs(starts: Array, count: int, total: int) -> bool:
    """Whether `starts` cuts `total` items into `count` runs."""
    ordered = (np.diff(starts) >= 0).all() and starts[0] == 0 and starts[-1] == total
    return starts.shape == (count + 1,) and starts.dtype.kind == "i" and bool(ordered)


def _check_panels(panels: Panels, n_cells: int, n_points: int, width: int) -> None:
    _require(
        panels.values.shape == (len(panels.ids), width, WIDTH),
        panels.values.dtype == np.float32,
        panels.ids.shape[1:] == (WIDTH,),
        _within(panels.ids, -1, n_points),
        _runs(panels.starts, n_cells, len(panels.ids)),
    )


def check_network(
    network: Network, vectors: Array, anchors: Array | None, shape: tuple[int, int]
) -> None:
    """`shape` is that of the training input."""
    n_rows, n_columns = shape
    graph, space, n_nodes = network.graph, network.space, len(network.graph)
    per_node = graph.degree, graph.mass, graph.regulariser, network.weights, network.rows
    _require(
        all(values.shape == (n_nodes,) for values in per_node),
        len(vectors) == n_nodes,
        _runs(graph.starts, n_nodes, len(graph.targets)),
        graph.weights.shape == graph.targets.shape,
        _within(graph.targets, 0, n_nodes),
        _within(network.rows, 0, n_rows),
        anchors is None or _within(anchors, -1, n_nodes),
    )
    if (islands := network.islands) is not None:
        _require(
            islands.of_node.shape == (n_nodes,),
            _within(islands.of_node, 0, len(islands.bridges) + 1),
            _within(islands.bridges, 0, n_nodes),
        )
    if not isinstance(space, DenseSpace):
        _require(_within(space.known.nodes, -1, n_nodes))
    if isinstance(space, DenseSpace):
        axes, n_cells = space.projection.axes, len(space.index.members.starts) - 1
        width = n_columns if axes is None else axes.shape[1]
        _check_panels(space.index.centres, 1, n_cells, width)
        _check_panels(space.index.members, n_cells, n_nodes, width)
    elif isinstance(space, SparseSpace):
        index, n_used = space.index, len(space.index.columns)
        _require(
            index.rows.shape == index.postings.shape[::-1] == (n_nodes, n_used),
            index.lengths.shape == (n_nodes,),
            _within(index.rank, 0, n_used),
            _within(index.columns, 0, n_columns),
        )
    else:
        _require(_within(space.node_of_column, -1, n_nodes))


def check_model(model: Model, row_labels: Array | None) -> None:
    n_nodes = len(model.network.graph)
    _require(
        model.labels.shape == (n_nodes,),
        _within(model.labels, 0, n_nodes),
        model.sizes.shape == (n_nodes + 1,),
        row_labels is None or _within(row_labels, 0, model.n_clusters),
    )
