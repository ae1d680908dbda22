"""From format version 1, which held the fields of Eigencut 0.1.0's classes, to version 2.

Both sides are plain values, so nothing here follows the code as it changes.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    state = dict(content["state"])
    facts, metadata = state["diagnostics_"], state["metadata_"]
    if (model := state.pop("_model", None)) is not None:
        network, spectrum = model["network"], model["spectrum"]
    else:
        network, vectors = state.pop("_fitted_network"), state.pop("_fitted_vectors")
        values = state["eigenvalues_"]
        spectrum = {"values": values, "vectors": vectors, "residual": facts["residual"]}
    anchors, learned, graph = state.pop("_anchors"), state.pop("_learned", None), network["graph"]
    return {
        "estimator": content["estimator"],
        "parameters": content["parameters"],
        "attributes": state,
        "preparation": metadata.get("command_line") if isinstance(metadata, dict) else None,
        "space": _space(network["space"], state["n_features_in_"]),
        "representatives": {
            "weights": network["weights"],
            "rows": network["rows"],
            "spacing": network["spacing"],
        },
        "graph": {
            "indptr": graph["starts"],
            "indices": graph["targets"],
            "data": graph["weights"],
            "degree": graph["degree"],
            "mass": graph["mass"],
            "regulariser": graph["leak"],
            "unit": network["unit"],
            "loops": network["loops"],
        },
        "affinity": network["affinity"],
        "learned_graph": learned,
        "spectrum": spectrum,
        "clusters": model
        and {"labels": model["labels"], "sizes": model["sizes"], "stability": None},
        "tree": None,
        "anchors": anchors,
    }


def _space(space: dict[str, Any], n_columns: int) -> dict[str, Any]:
    if space["record"] == "GraphSpace":
        return space | {"kind": "graph"}
    index = space["index"]
    if space["record"] == "SparseSpace":
        # Its rows were kept over the columns in use, numbered by how rare they are.
        ranked, columns = index["rows"], index["columns"][np.argsort(index["rank"])]
        parts = ranked.data, columns[ranked.indices], ranked.indptr
        points = sp.csr_array(parts, (ranked.shape[0], n_columns)).sorted_indices()
        return space | {"kind": "sparse", "points": points}
    members = index["members"]
    before_panel = np.append(0, (members["ids"] >= 0).sum(axis=1).cumsum())
    return {
        "kind": "points",
        "projection": space["projection"],
        "points": _unpacked(members),
        "cell_centres": _unpacked(index["centres"]),
        "cell_sizes": np.diff(before_panel[members["starts"]]),
    }


def _unpacked(panels: dict[str, Array]) -> Array:
    """Points were kept in panels of sixteen, coordinate by coordinate. Padding has the id -1."""
    return panels["values"].transpose(0, 2, 1)[panels["ids"] >= 0]
