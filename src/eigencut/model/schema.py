"""What a model file holds, as docs/model-file.md describes it.

The names here are the file's, and stay when the classes change. To add a field, write it in
`_to_schema`, and read it in `_from_schema` with `get`, as earlier files lack it.
"""

import os
from dataclasses import dataclass
from typing import Any

from eigencut.compute.types import Indices, Sparse
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph
from eigencut.graph.knowledge import Knowledge
from eigencut.graph.network import Network
from eigencut.model import integrity, version_1
from eigencut.model.archive import read_archive, write_archive
from eigencut.model.fitted import Model
from eigencut.model.remoteness import Fence
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Panels
from eigencut.neighbors.projection import Projection
from eigencut.neighbors.shortcuts import Grid, PointShortcuts
from eigencut.neighbors.spaces import DenseSpace, GraphSpace, KnownRows, Space, SparseSpace
from eigencut.neighbors.sparse_search import InvertedIndex
from eigencut.neighbors.sparse_shortcuts import SparseShortcuts
from eigencut.partition.constraints import Constraints
from eigencut.partition.jury import Jury
from eigencut.partition.tree import Tree

Schema = dict[str, Any]


@dataclass(frozen=True)
class Saved:
    """A fitted estimator, apart from its class. An embedding has no `model`.

    `attributes` are its public fitted ones. `preparation` turns a table into its input, and is
    any nesting of JSON values and arrays.
    """

    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    network: Network
    spectrum: Spectrum
    anchors: Indices | None
    model: Model | None = None
    learned_graph: Sparse | None = None
    preparation: Any = None


def write_model(path: str | os.PathLike[str], saved: Saved) -> None:
    write_archive(path, _to_schema(saved))


def read_model(path: str | os.PathLike[str]) -> Saved:
    version, content = read_archive(path)
    content = version_1.migrated(content) if version == 1 else content
    integrity.check(content)
    return _from_schema(content)


def _to_schema(saved: Saved) -> Schema:
    network, graph, model = saved.network, saved.network.graph, saved.model
    jury, fence = (model.jury, model.fence) if model else (None, None)
    return {
        "estimator": saved.estimator,
        "parameters": saved.parameters,
        "attributes": saved.attributes,
        "preparation": saved.preparation,
        "space": _space_to_schema(network.space, saved.attributes["n_features_in_"]),
        "representatives": {
            "weights": network.weights,
            "rows": network.rows,
            "spacing": network.spacing,
        },
        "graph": {
            "indptr": graph.starts,
            "indices": graph.targets,
            "data": graph.weights,
            "degree": graph.degree,
            "mass": graph.mass,
            "regulariser": graph.regulariser,
            "unit": network.unit,
            "loops": network.loops,
            "adaptive": network.adaptive,
        },
        "affinity": network.affinity,
        "learned_graph": saved.learned_graph,
        "spectrum": {
            "values": saved.spectrum.values,
            "vectors": saved.spectrum.vectors,
            "residual": saved.spectrum.residual,
        },
        "clusters": model
        and {
            "labels": model.labels,
            "sizes": model.sizes,
            "stability": model.known_stability,
            "fit_labels": model.fit_labels,
        },
        "tree": model and {"pairs": model.tree.pairs, "strengths": model.tree.strengths},
        "jury": jury and {"atoms": jury.atoms, "labels": jury.labels, "credit": jury.credit},
        "fence": fence and {"count": fence.count, "limits": fence.limits, "known": fence.known},
        "known_rows": model and _constraints_to_schema(model.constraints),
        "anchors": saved.anchors,
    }


def _from_schema(content: Schema) -> Saved:
    nodes, graph, clusters = content["representatives"], content["graph"], content["clusters"]
    tree, jury, fence = content["tree"], content.get("jury"), content.get("fence")
    network = Network(
        space=_space_from_schema(content["space"]),
        weights=nodes["weights"],
        rows=nodes["rows"],
        spacing=nodes["spacing"],
        graph=Graph(
            starts=graph["indptr"],
            targets=graph["indices"],
            weights=graph["data"],
            degree=graph["degree"],
            mass=graph["mass"],
            regulariser=graph["regulariser"],
        ),
        unit=graph["unit"],
        loops=graph["loops"],
        adaptive=graph.get("adaptive", False),
        affinity=content["affinity"],
    )
    spectrum = Spectrum(*(content["spectrum"][name] for name in ("values", "vectors", "residual")))
    return Saved(
        estimator=content["estimator"],
        parameters=content["parameters"],
        attributes=content["attributes"],
        preparation=content["preparation"],
        network=network,
        spectrum=spectrum,
        anchors=content["anchors"],
        model=clusters
        and Model(
            network,
            spectrum,
            clusters["labels"],
            clusters["sizes"],
            tree and Tree(tree["pairs"], tree["strengths"]),
            clusters["stability"],
            jury and Jury(jury["atoms"], jury["labels"], jury["credit"]),
            fence and Fence(fence["count"], fence["limits"], fence.get("known")),
            clusters.get("fit_labels"),
            _constraints_from_schema(content.get("known_rows")),
        ),
        learned_graph=content["learned_graph"],
    )


_KNOWN = ("rows", "codes", "classes", "together", "apart")


def _constraints_to_schema(constraints: Constraints | None) -> Schema | None:
    if constraints is None:
        return None
    return {name: getattr(constraints.knowledge, name) for name in _KNOWN} | {
        "nodes": constraints.nodes
    }


def _constraints_from_schema(known: Schema | None) -> Constraints | None:
    if known is None:
        return None
    return Constraints.of(Knowledge(*(known[name] for name in _KNOWN)), known["nodes"])


def _space_to_schema(space: Space, n_columns: int) -> Schema:
    match space:
        case DenseSpace(projection=projection, index=cells):
            return {
                "kind": "points",
                "projection": {
                    "cosine": projection.cosine,
                    "origin": projection.origin,
                    "scale": projection.scale,
                    "axes": projection.axes,
                    "centre": projection.centre,
                    "thickness": projection.thickness,
                },
                "points": cells.points(),
                "cell_centres": cells.centres.points(),
                "cell_sizes": cells.members.cell_sizes(),
                "voters": space.voters,
                "shortcuts": space.shortcuts
                and {"reach": space.shortcuts.reach, "grid": _grid_to_schema(space.shortcuts.grid)},
            }
        case SparseSpace():
            return {
                "kind": "sparse",
                "cosine": space.cosine,
                "scale": space.scale,
                "points": space.index.points(n_columns),
                "shortcuts": space.shortcuts
                and {"labels": space.shortcuts.labels, "margins": space.shortcuts.margins},
                "known": {"keys": space.known.keys, "nodes": space.known.nodes},
            }
        case GraphSpace():
            return {
                "kind": "graph",
                "distances": space.distances,
                "unit": space.unit,
                "node_of_column": space.node_of_column,
                "known": {"keys": space.known.keys, "nodes": space.known.nodes},
            }
    raise TypeError(f"A {type(space).__name__} has no place in the model file.")


def _grid_to_schema(grid: Grid | None) -> Schema | None:
    return None if grid is None else {"low": grid.low, "side": grid.side, "nodes": grid.nodes}


def _space_from_schema(space: Schema) -> Space:
    quick = space.get("shortcuts")
    if space["kind"] == "points":
        names, given = (
            ("cosine", "origin", "scale", "axes", "centre", "thickness"),
            space["projection"],
        )
        parts = {name: given[name] for name in names if name in given}
        members = Panels.pack(space["points"], space["cell_sizes"])
        grid = quick and quick["grid"]
        grid = grid and Grid(grid["low"], grid["side"], grid["nodes"])
        return DenseSpace(
            Projection(**parts),
            CellIndex(Panels.pack(space["cell_centres"]), members),
            quick and PointShortcuts(quick["reach"], grid),
            space.get("voters", 1),
        )
    known = KnownRows(space["known"]["keys"], space["known"]["nodes"])
    if space["kind"] == "sparse":
        index = InvertedIndex.of(space["points"])
        shortcuts = quick and SparseShortcuts.of(index, quick["labels"], quick["margins"])
        return SparseSpace(space["cosine"], space["scale"], index, known, shortcuts)
    return GraphSpace(space["distances"], space["unit"], space["node_of_column"], known)
