"""New models from a fitted one: other levels of its tree, and clusters split or merged."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np

from eigencut.compute.errors import InputError, Parameter
from eigencut.graph.graph import overlay
from eigencut.model.fitted import Model
from eigencut.partition.tree import split_down, without_small_clusters


def recut(model: Model, count: int, least_rows: int | None) -> Model:
    if count == model.n_clusters:
        return model
    if count < model.n_clusters:
        ancestors, tree = model.tree.level(count)
        return model.with_labels(ancestors[model.labels], tree)
    labels, tree = split_down(model.nodes, model.labels, model.tree, count, least_rows or 0)
    if labels.max() + 1 < count:
        raise InputError(
            f"Found only {labels.max() + 1} clusters with ",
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
        model.nodes, model.labels, tree, count, least_rows or 0, cluster.__eq__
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
    """Join small clusters to others, and then split large ones if too few are left."""
    if model.cluster_sizes.min() >= least_rows:
        return model
    joined = model.with_labels(without_small_clusters(model.nodes, model.labels, least_rows))
    return recut(joined, max(joined.n_clusters, least_count), least_rows)
