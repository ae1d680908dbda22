"""Rows that the caller knows something of: each stays a node, so that its label can be fixed."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Floats, Indices
from eigencut.graph.building import Source
from eigencut.graph.network import Network
from eigencut.model.fitted import Clustering, Model
from eigencut.model.revision import indexed
from eigencut.neighbors.representatives import Representatives, among_sparse
from eigencut.neighbors.spaces import DenseSpace
from eigencut.partition import steering
from eigencut.partition.constraints import Constraints
from eigencut.sources.rows import Rows


def with_known_nodes(source: Source) -> Source:
    return source if source.known is None else with_nodes_for(source.known.rows, source)


def with_nodes_for(rows: Indices, source: Source) -> Source:
    return replace(source, choose=partial(_choose_with, source.choose, rows))


def _choose_with(
    choose: Any,
    known: Indices,
    rows: Rows,
    sample_weight: Floats | None,
    *rest: Any,
    **options: Any,
) -> Representatives:
    chosen: Representatives = choose(rows, sample_weight, *rest, **options)
    space, numbers = chosen.space, chosen.rows.copy()
    if chosen.anchors is not None:
        placed = known[chosen.anchors[known] >= 0]
        numbers[chosen.anchors[placed]] = placed
        return replace(chosen, rows=numbers)
    features = space.features(rows.take(known))
    others = ~np.isin(numbers, known)
    own = np.ones(len(known)) if sample_weight is None else sample_weight[known]
    weights, numbers = np.append(own, chosen.weights[others]), np.append(known, numbers[others])
    if not isinstance(space, DenseSpace):
        points = sp.vstack([features, chosen.points[others]], "csr")
        return replace(
            among_sparse(points, weights, numbers, space.cosine, space.scale), anchors=None
        )
    points = np.vstack([features, chosen.points[others]])
    placed = np.flatnonzero(~np.isnan(points[:, 0]))
    _, first, copy_of = np.unique(points[placed], True, True, axis=0)
    weights, first = np.bincount(copy_of, weights[placed]), placed[first]
    return indexed(space.projection, points[first], weights, numbers[first], rows.backend)


def constraints_of(network: Network, anchors: Indices | None, source: Source) -> Constraints | None:
    if source.known is None:
        return None
    known = source.known
    if known.locate is not None:
        return Constraints.of(known, known.locate(network))
    if anchors is not None:
        return Constraints.of(known, anchors[known.rows])
    found = network.space.search(source.rows.take(known.rows), 1, source.backend)
    return Constraints.of(known, found.index[:, 0])


def steered(clustering: Clustering, source: Source) -> Clustering:
    """Steer the one partition of a method that did not consult the known rows itself."""
    if clustering.constraints is not None:
        return clustering
    if (constraints := constraints_of(clustering.network, clustering.anchors, source)) is None:
        return clustering
    nodes = clustering.model(np.append(clustering.network.weights, 0)).nodes
    labels = steering.steer(nodes, [clustering.labels], np.ones(1), constraints)
    labels = steering.filled(nodes, labels, int(clustering.labels.max()) + 1, constraints)
    return replace(clustering, labels=labels, stability=None, jury=None, constraints=constraints)


def require_honoured(model: Model, least_rows: int) -> None:
    """Joining small clusters to others may have undone what the known rows ask."""
    constraints = model.constraints
    if constraints is not None and constraints.violations(model.labels[constraints.nodes]):
        raise InputError(
            "The known rows need a cluster smaller than ",
            Parameter("min_cluster_size", least_rows),
            ". Lower it.",
        )


def with_classes(clusters: list[dict[str, Any]], classes: dict[int, Any]) -> list[dict[str, Any]]:
    if not classes:
        return clusters
    return [each | {"known_class": classes.get(each["cluster"])} for each in clusters]


def classes_by_cluster(model: Model) -> dict[int, Any]:
    """The class of most of each cluster's labelled rows."""
    if model.constraints is None or not (known := model.constraints.knowledge).classes:
        return {}
    labelled = known.codes >= 0
    clusters = model.labels[model.constraints.nodes[labelled]]
    table = sp.csr_array((np.ones(len(clusters)), (clusters, known.codes[labelled])))
    return {int(one): known.classes[table[[one]].argmax()] for one in np.unique(clusters)}
