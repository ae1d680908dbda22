"""Proposals: partitions into a given number of clusters, each made without regard to the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from eigencut.compute.types import Floats, Labels
from eigencut.graph.graph import Graph, overlay
from eigencut.neighbors.kmeans import Centres, assign, group_means, lloyd, spread_seeds, tightest
from eigencut.neighbors.projection import unit_rows
from eigencut.partition import balanced_cut
from eigencut.partition.gaussians import fit_mixture
from eigencut.partition.nodes import Nodes
from eigencut.partition.sample import SAMPLE_NODES, Sample
from eigencut.partition.topics import fit_topics
from eigencut.partition.views import View

# Multiples of the usual balance penalty. A light one keeps uneven clusters whole, and a heavy one
# keeps tight knots from being clusters.
PENALTIES = {"light cut": 0.02, "cut": 0.2, "even cut": 1.0}
KMEANS_ROUNDS = 15
# Random starts of k-means, and the bound on their clusters x values.
RESTARTS = 3
RESTART_WORK = 6_000_000
# A mixture has two principal components for each cluster, within these bounds.
MIXTURE_WIDTHS = (8, 24)
# The bound on clusters x nodes for a model of whole clusters: 64 MB.
MOST_MEMBERSHIPS = 2**23


@dataclass(frozen=True)
class Proposal:
    """Each node's cluster. If those were carried over from a sample, `finish` finds them anew."""

    name: str
    labels: Labels
    finish: Callable[[], Labels] | None = None


def point_cut(
    nodes: Nodes, supernodes: Labels, count: int, name: str, rng: np.random.Generator
) -> Proposal:
    penalty = PENALTIES[name] * balanced_cut.penalty_for(nodes.graph, nodes.spectrum.values, count)
    return Proposal(name, balanced_cut.cut_in_stages(nodes.graph, supernodes, count, penalty, rng))


def graph_cuts(
    nodes: Nodes, supernodes: Labels, coarse: Graph, count: int, rng: np.random.Generator
) -> Iterator[Proposal]:
    """The cheapest cut under each penalty. `coarse` is the supernodes' graph, and equal cuts of it
    are polished once."""
    graph = nodes.graph
    usual, last = balanced_cut.penalty_for(graph, nodes.spectrum.values, count), None
    for name, multiple in PENALTIES.items():
        groups = balanced_cut.cheapest(coarse, count, multiple * usual, rng)
        if last is None or overlay(groups, last).max() >= count:
            labels = balanced_cut.polished(graph, groups[supernodes], multiple * usual)
        last = groups
        yield Proposal(name, labels)


def restarted_kmeans(
    points: Floats, weights: Floats, groups: Labels, count: int, rng: np.random.Generator
) -> Centres:
    """The tightest of a few runs. One starts from Ward's merging of finer `groups`, as random
    seeds often put two of many centres in one cluster."""
    fine = lloyd(points, weights, group_means(points, weights, groups), 2)
    if len(fine.points) <= count:
        return fine
    merged = fcluster(ward(fine.points), count, "maxclust") - 1
    starts = [group_means(points, weights, merged[fine.labels])]
    restarts = min(RESTARTS, RESTART_WORK // (count * points.size))
    starts += [spread_seeds(points, weights, count, rng) for _ in range(restarts)]
    return tightest(points, weights, starts, KMEANS_ROUNDS)


def spectral_kmeans(
    nodes: Nodes, supernodes: Labels, count: int, rng: np.random.Generator
) -> Proposal:
    """Ng, Jordan and Weiss's labels."""
    points = unit_rows(nodes.spectrum.vectors[:, :count].astype(np.float32))
    some = slice(None, None, len(points) // max(SAMPLE_NODES, 20 * count) + 1)
    sample = np.ascontiguousarray(points[some]), nodes.graph.mass[some].copy(), supernodes[some]
    return Proposal(
        "spectral k-means", assign(points, restarted_kmeans(*sample, count, rng).points).labels
    )


def topics(nodes: Nodes, start: Proposal) -> Proposal | None:
    """A multinomial needs values that are not negative."""
    words, count = nodes.words, int(start.labels.max()) + 1
    if words is None or count * max(words.shape) > 2 * MOST_MEMBERSHIPS or words.min() < 0:
        return None
    labels = fit_topics(nodes.graph, words, nodes.rows, start.labels)
    return Proposal(f"topics from the {start.name}", labels)


def linkages(sample: Sample, count: int) -> Iterator[Proposal]:
    """Single linkage, with ever more rows needed to be a cluster."""
    sizes = {
        "balanced linkage": sample.large_rows(count),
        "linkage": sample.least_rows,
        "fine linkage": 2,
    }
    for name, least in sizes.items():
        if (labels := sample.linkage(count, least)) is not None:
            yield Proposal(name, labels[sample.owner])


def without_strays(graph: Graph, labels: Labels) -> Labels:
    """Another view may put a node where none of its own neighbours is. It joins its closest."""
    sources = graph.sources()
    is_stray = np.bincount(sources, labels[sources] == labels[graph.targets], len(graph)) == 0
    edges = np.flatnonzero(is_stray[sources] & ~is_stray[graph.targets])
    edges, moved = edges[np.argsort(graph.weights[edges], kind="stable")], labels.copy()
    moved[sources[edges]] = labels[graph.targets[edges]]
    return moved if np.bincount(moved, minlength=labels.max() + 1).all() else labels


def view_cut(
    points: Floats, name: str, view: View, count: int, rng: np.random.Generator
) -> Proposal:
    graph = view.graph
    spectrum = balanced_cut.rough_spectrum(graph, count, rng)
    groups = balanced_cut.supernodes(graph, spectrum, count)
    penalty = balanced_cut.penalty_for(graph, spectrum.values, count)
    labels = balanced_cut.cut_in_stages(graph, groups, count, penalty, rng)
    return Proposal(f"{name} cut", labels[view.sample.owner], partial(view.spread, labels, points))


def kmeans(
    points: Floats, name: str, view: View, supernodes: Labels, count: int, rng: np.random.Generator
) -> Proposal:
    sample = view.sample
    fitted = restarted_kmeans(view.points, sample.weights, supernodes[sample.nodes], count, rng)
    return Proposal(
        f"{name} k-means",
        fitted.labels[sample.owner],
        lambda: assign(view.measure(points), fitted.points).labels,
    )


def mixture_width(count: int, sample: Sample) -> int | None:
    """The principal components of a mixture, if one is affordable."""
    is_affordable = count * len(sample.nodes) <= MOST_MEMBERSHIPS // 8
    return int(np.clip(2 * count, *MIXTURE_WIDTHS)) if is_affordable else None


def mixture(points: Floats, view: View, start: Proposal) -> Proposal | None:
    sample, count = view.sample, int(start.labels.max()) + 1
    if (width := mixture_width(count, sample)) is None:
        return None
    used = np.s_[:, :width]
    model, labels = fit_mixture(view.points[used], sample.weights, start.labels[sample.nodes])
    return Proposal(
        f"mixture from the {start.name}",
        labels[sample.owner],
        lambda: model.label(view.measure(points)[used]),
    )
