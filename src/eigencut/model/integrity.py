"""Checks that the arrays of a model file fit together.

Kernels do not check their indices, so a file's must be in range before any kernel sees them.
"""

from typing import Any

import numpy as np

from eigencut.compute.types import Array

# Far above any real model's. A search takes memory for each.
MOST_VOTERS = 256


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


def check(content: dict[str, Any]) -> None:
    """`content` follows the current schema."""
    attributes, nodes, graph = content["attributes"], content["representatives"], content["graph"]
    n_nodes, anchors = len(nodes["weights"]), content["anchors"]
    per_node = graph["degree"], graph["mass"], graph["regulariser"], nodes["weights"], nodes["rows"]
    _require(
        all(values.shape == (n_nodes,) for values in per_node),
        nodes["spacing"] is None or nodes["spacing"].shape == (n_nodes,),
        len(content["spectrum"]["vectors"]) == n_nodes,
        _runs(graph["indptr"], n_nodes, len(graph["indices"])),
        graph["data"].shape == graph["indices"].shape,
        _within(graph["indices"], 0, n_nodes),
        _within(nodes["rows"], 0, attributes["diagnostics_"]["n_rows"]),
        anchors is None or _within(anchors, -1, n_nodes),
    )
    _check_space(content["space"], n_nodes, attributes["n_features_in_"])
    if (clusters := content["clusters"]) is not None:
        labels, voting = clusters["labels"], clusters.get("fit_labels")
        _require(
            labels.shape == (n_nodes,),
            _within(labels, 0, n_nodes),
            voting is None or (voting.shape == (n_nodes,) and _within(voting, 0, n_nodes)),
            clusters["sizes"].shape == (n_nodes + 1,),
            "labels_" not in attributes or _within(attributes["labels_"], -1, labels.max() + 1),
            clusters["stability"] is None or clusters["stability"].shape == (labels.max() + 1,),
        )
        if (jury := content.get("jury")) is not None:
            _require(
                jury["atoms"].shape == (n_nodes,),
                _within(jury["atoms"], 0, jury["labels"].shape[1]),
                _within(jury["labels"], 0, n_nodes),
                jury["credit"].shape == (len(jury["labels"]),),
            )
        if (fence := content.get("fence")) is not None:
            _require(
                isinstance(fence["count"], int) and 0 < fence["count"] <= n_nodes,
                fence["limits"] is None or fence["limits"].shape == (n_nodes,),
                fence.get("known") is None or fence["known"].dtype == np.uint64,
            )
        if (known := content.get("known_rows")) is not None:
            n_known = len(known["rows"])
            _require(
                known["nodes"].shape == known["codes"].shape == (n_known,),
                _within(known["nodes"], 0, n_nodes),
                _within(known["codes"], -1, len(known["classes"])),
                all(_within(known[pairs], 0, n_known) for pairs in ("together", "apart")),
            )
        if (tree := content["tree"]) is not None:
            _require(
                tree["pairs"].shape == (labels.max(), 2),
                tree["strengths"].shape == (labels.max(),),
                _within(tree["pairs"], 0, labels.max() + 1),
            )


def _check_space(space: dict[str, Any], n_nodes: int, n_columns: int) -> None:
    quick = space.get("shortcuts")
    if space["kind"] == "points":
        axes, centres = space["projection"]["axes"], space["cell_centres"]
        width = n_columns if axes is None else axes.shape[1]
        centre = space["projection"].get("centre")
        _require(
            centre is None or centre.shape == (n_columns,),
            space["points"].shape == (n_nodes, width),
            centres.shape[1:] == (width,),
            _runs(np.append(0, space["cell_sizes"].cumsum()), len(centres), n_nodes),
        )
        _require(isinstance(voters := space.get("voters", 1), int) and 0 < voters <= MOST_VOTERS)
        _require(quick is None or quick["reach"].shape == (n_nodes,))
        if quick is not None and (grid := quick["grid"]) is not None:
            _require(
                grid["low"].shape == (width,),
                grid["nodes"].ndim == width,
                grid["side"] > 0,
                _within(grid["nodes"], -1, n_nodes),
            )
        return
    _require(_within(space["known"]["nodes"], -1, n_nodes))
    if space["kind"] == "sparse":
        points = space["points"]
        _require(points.shape == (n_nodes, n_columns), _within(points.indices, 0, n_columns))
        if quick is not None:
            labels = quick["labels"]
            _require(labels.shape == (n_nodes,), _within(labels, 0, n_nodes))
            _require(quick["margins"].shape == (labels.max() + 1,))
    else:
        _require(space["kind"] == "graph", _within(space["node_of_column"], -1, n_nodes))
