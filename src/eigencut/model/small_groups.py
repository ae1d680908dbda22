"""Clusters for groups that lie far from all else, but are too small a share for a cut to notice."""

from dataclasses import replace
from functools import partial

import numpy as np

from eigencut.compute.types import Indices
from eigencut.graph.graph import components, overlay
from eigencut.model import levels
from eigencut.model.fitted import Clustering, Model
from eigencut.model.labelling import anchor_block
from eigencut.model.missed_groups import APART, LEAST_GROUP, Remoteness
from eigencut.neighbors.dense_search import Panels
from eigencut.sources.rows import Rows

# Larger groups weigh enough in the cut, which then decides.
MOST_SHARE = 0.001
# An edge of under this share of the mean weight spans a gap.
FAINT = 1e-5


def with_clusters_of(first: Clustering, second: Clustering, rows: Rows) -> Clustering:
    """The second clustering of the rows, with each node in the first one's cluster for its row."""
    numbers, place = np.unique(second.network.rows, return_inverse=True)
    anchor = partial(anchor_block, first.network.space, rows.backend, first.labels)
    labels = overlay(first.labels[rows.take(numbers, anchor)[place]])
    return replace(second, labels=labels, candidates=first.candidates, stability=None, jury=None)


def with_small_groups(model: Model, missed: Indices, most: int | None) -> Model:
    """Make each such group a cluster, and join the closest others if they would exceed `most`.

    Groups never take more than half of those, as they are then the data's grain. The `missed`
    rows are already known to lie in groups.
    """
    groups = _far_groups(model, missed)
    sizes = np.bincount(model.labels)
    groups = [group for group in groups if sizes[model.labels[group]].max() > len(group)]
    if not groups or (most is not None and 2 * len(groups) > most):
        return model
    if most is not None and model.n_clusters + len(groups) > most:
        model = levels.recut(model, most - len(groups), None)
    labels = model.labels.copy()
    for number, group in enumerate(groups):
        labels[group] = model.n_clusters + number
    changed = model.with_labels(overlay(labels))
    # Several groups may have made up one cluster between them.
    return levels.recut(
        changed, max(changed.n_clusters, min(model.n_clusters + len(groups), most or 0)), None
    )


def _far_groups(model: Model, missed: Indices) -> list[Indices]:
    network, graph = model.network, model.network.graph
    if (remoteness := Remoteness.of(network)) is None or not len(graph.weights):
        return []
    parts = components(graph, FAINT * float(graph.weights.mean()))
    # A remote node may only be where the stray rows of a wide region are counted.
    is_known = np.isin(network.rows, missed)
    is_group = np.bincount(parts, is_known) > 0
    is_group |= np.bincount(parts, remoteness.usual_nodes) >= LEAST_GROUP
    is_group &= np.bincount(parts, model.sizes[:-1]) < MOST_SHARE * model.sizes.sum()
    if not is_group.any():
        return []
    points = network.space.points()
    assert points is not None
    rest, groups = Panels.pack(points[~is_group[parts]]), []
    for part in np.flatnonzero(is_group):
        group = np.flatnonzero(parts == part)
        width = np.linalg.norm(points[group] - points[group].mean(axis=0), axis=1).max()
        gap = np.sqrt(rest.search(points[group], 1).squared.min())
        if gap > max(APART * width, remoteness.limit):
            groups.append(group)
    return groups
