"""Rows that the caller knows something of: each stays a node, so that its label can be fixed."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.backend import Backend
from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.graph.building import Source
from eigencut.graph.graph import overlay
from eigencut.graph.knowledge import Knowledge
from eigencut.graph.network import Network
from eigencut.model import levels
from eigencut.model.fitted import Clustering, Model
from eigencut.model.revision import indexed
from eigencut.neighbors.representatives import Representatives, among_sparse
from eigencut.neighbors.spaces import DenseSpace
from eigencut.partition import steering
from eigencut.partition.constraints import Constraints
from eigencut.partition.sizes import filled_up
from eigencut.partition.tree import without_small_clusters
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
    if chosen.anchors is not None:
        placed, numbers = known[chosen.anchors[known] >= 0], chosen.rows.copy()
        numbers[chosen.anchors[placed]] = placed
        return replace(chosen, rows=numbers)
    own = np.ones(len(known)) if sample_weight is None else sample_weight[known]
    return with_nodes(chosen, chosen.space.features(rows.take(known)), own, known, rows.backend)


def with_nodes(
    chosen: Representatives, features: Matrix, own: Floats, known: Indices, backend: Backend
) -> Representatives:
    """The nodes, with one exactly at the `features` of each `known` row, of its `own` weight."""
    space, others = chosen.space, ~np.isin(chosen.rows, known)
    weights = np.append(own, chosen.weights[others])
    numbers = np.append(known, chosen.rows[others])
    if not isinstance(space, DenseSpace):
        points = sp.vstack([features, chosen.points[others]], "csr")
        return replace(
            among_sparse(points, weights, numbers, space.cosine, space.scale), anchors=None
        )
    points = np.vstack([features, chosen.points[others]])
    placed = np.flatnonzero(~np.isnan(points[:, 0]))
    _, first, copy_of = np.unique(points[placed], True, True, axis=0)
    totals: Any = np.bincount(copy_of, weights[placed])
    return indexed(space.projection, points[placed[first]], totals, numbers[placed[first]], backend)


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


def counts_with_room(counts: range, network: Network, constraints: Constraints | None) -> range:
    """Rows that are known to be together never part, which may leave room for fewer clusters."""
    if constraints is None:
        return counts
    free = len(network.graph) - len(np.unique(constraints.nodes))
    return counts[: max(free + int(constraints.groups.max()) + 2 - counts[0], 1)]


def steered(clustering: Clustering, source: Source, counts: range) -> Clustering:
    """Steer the one partition of a method that did not consult the known rows itself.

    Its clusters are split if the known rows need more, as far as `counts` allow.
    """
    if clustering.constraints is not None:
        return clustering
    if (constraints := constraints_of(clustering.network, clustering.anchors, source)) is None:
        return clustering
    model = clustering.model(np.append(clustering.network.weights, 0))
    most = counts_with_room(counts, clustering.network, constraints)[-1]
    count = min(max(model.n_clusters, constraints.least_count()), most)
    start = levels.recut(model, count, None).labels
    labels = steering.steer(model.nodes, [start], np.ones(1), constraints)
    labels = steering.filled(model.nodes, labels, count, constraints)
    return replace(clustering, labels=labels, stability=None, jury=None, constraints=constraints)


def with_least_size(model: Model, least_rows: int, least_count: int) -> Model:
    """Where joining small clusters to others undoes what the known rows ask, they grow instead."""
    if (joined := levels.with_least_size(model, least_rows, least_count)).honours_known_rows:
        return joined
    assert model.constraints is not None
    known, labels = model.constraints.nodes, model.labels
    grows = np.isin(labels, labels[known]) & (model.cluster_sizes < least_rows)[labels]
    homes = without_small_clusters(model.nodes, labels, least_rows)
    fewer = overlay(np.where(grows, model.n_clusters + labels, homes))
    labels = fewer if fewer.max() + 1 >= least_count else labels
    grown = filled_up(model.nodes, labels, least_rows, known)
    if np.bincount(grown, model.nodes.rows, labels.max() + 1).min() < least_rows:
        raise InputError(
            "The known rows need a cluster smaller than ",
            Parameter("min_cluster_size", least_rows),
            ". Lower it.",
        )
    return model.with_labels(grown)


def lasting_knowledge(model: Model) -> Knowledge | None:
    """What steered the model, less what a later `recut`, `split` or `merge` overruled."""
    if model.constraints is None:
        return None
    known, clusters = model.constraints.knowledge, model.labels[model.constraints.nodes]
    if model.honours_known_rows:
        return known
    classes = classes_by_cluster(model)
    return replace(
        known,
        codes=np.where(known.codes >= 0, np.searchsorted(list(classes), clusters), -1),
        classes=list(classes.values()),
        together=known.together[np.equal(*clusters[known.together.T])],
        apart=known.apart[np.not_equal(*clusters[known.apart.T])],
    )


def classes_by_cluster(model: Model) -> dict[int, Any]:
    """The class of most of each cluster's labelled rows."""
    if model.constraints is None or not (known := model.constraints.knowledge).classes:
        return {}
    labelled = known.codes >= 0
    clusters = model.labels[model.constraints.nodes[labelled]]
    table = sp.csr_array((np.ones(len(clusters)), (clusters, known.codes[labelled])))
    return {int(one): known.classes[table[[one]].argmax()] for one in np.unique(clusters)}
