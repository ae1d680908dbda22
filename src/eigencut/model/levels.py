"""New models from a fitted one: other levels of its tree, and clusters split or merged."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from eigencut.compute.errors import InputError, Parameter
from eigencut.graph.graph import overlay
from eigencut.model.fitted import Model
from eigencut.partition.sizes import filled_up
from eigencut.partition.tree import split_down, without_small_clusters


def recut(model: Model, count: int, least_rows: int | None) -> Model:
    if count == model.n_clusters:
        return model
    if count < model.n_clusters:
        ancestors, tree = model.tree.level(count)
        return model.with_labels(ancestors[model.labels], tree)
    labels, tree = split_down(model.tree_nodes, model.labels, model.tree, count, least_rows or 0)
    if labels.max() + 1 < count:
        raise InputError(
            f"Found only {labels.max() + 1} cluster{'s' * bool(labels.max())} with ",
            Parameter("min_cluster_size", least_rows),
            f" rows each, not {count}. Lower it, or ask for fewer clusters.",
        )
    return model.with_labels(labels, tree)


def reachable(model: Model, counts: Iterable[int], least_rows: int | None) -> Iterator[Model]:
    """The levels at those of `counts` that `least_rows` allows. One cluster is no level."""
    for count in counts:
        if count > 1:
            with suppress(InputError):
                yield recut(model, count, least_rows)


def split(model: Model, cluster: int, least_rows: int | None) -> Model:
    count, tree = model.n_clusters + 1, model.tree
    labels, tree = split_down(
        model.tree_nodes, model.labels, tree, count, least_rows or 0, cluster.__eq__
    )
    if labels.max() + 1 < count:
        cause = "it is one distinct row" if least_rows is None else "no two parts of it reach "
        limit = [] if least_rows is None else [Parameter("min_cluster_size", least_rows)]
        raise InputError(f"Cluster {cluster} cannot be split: {cause}", *limit, ".")
    return model.with_labels(labels, tree)


def merge(model: Model, clusters: Collection[int]) -> Model:
    homes = np.arange(model.n_clusters)
    homes[list(clusters)] = min(clusters)
    return model.with_labels(overlay(homes)[model.labels])


def with_least_size(model: Model, least_rows: int, least_count: int) -> Model:
    """Join small clusters to others, and then split large ones if too few are left.

    Where no whole cluster can be split so, the boundaries between clusters move instead.
    """
    if model.cluster_sizes.min() >= least_rows:
        return model
    joined = model.with_labels(without_small_clusters(model.nodes, model.labels, least_rows))
    try:
        return recut(joined, max(joined.n_clusters, least_count), least_rows)
    except InputError:
        labels = filled_up(model.nodes, recut(model, least_count, None).labels, least_rows)
        if np.bincount(labels, model.nodes.rows, least_count).min() < least_rows:
            raise
    return model.with_labels(labels)


def attainable(
    model: Model, candidates: list[dict[str, Any]], least_rows: int
) -> list[dict[str, Any]]:
    """The best candidate, and the others whose clusters can all have `least_rows`."""
    if not (others := candidates[1:]):
        return candidates
    finest = max(one["n_clusters"] for one in others)
    labels, _ = split_down(model.tree_nodes, model.labels, model.tree, finest, least_rows)
    return [candidates[0], *(one for one in others if one["n_clusters"] <= labels.max() + 1)]
