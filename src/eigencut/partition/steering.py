"""Steering by known rows: the proposals vote, each as far as those rows bear it out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from eigencut.compute.errors import InputError
from eigencut.compute.lanes import WIDTH, aligned_zeros
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.eigen.laplacian import laplacian_step
from eigencut.graph.graph import Graph, components, members_of, overlay
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.kmeans import group_means
from eigencut.partition import balanced_cut
from eigencut.partition.constraints import Constraints
from eigencut.partition.gaussians import fit_mixture
from eigencut.partition.nodes import Nodes
from eigencut.partition.proposals import mixture_width
from eigencut.partition.tree import best_split
from eigencut.partition.views import View

# Known rows soon outweigh the judge, whose credit counts by this power.
CREDIT_POWER = 0.3
# The Dirichlet prior, in rows, on the classes within one cluster.
IMPURITY = 0.6
# The known rows' log likelihood counts by this over the root of their number. In full, it would
# leave one proposal to vote alone.
EVIDENCE = 2.0
# Classes spread from their known rows for this many steps, and keep this share at each.
STEPS = 30
KEPT = 0.95
# Beside the proposals' vote: the spreading, and a mixture fitted to the result.
SPREADING_VOTE = 0.4
MIXTURE_VOTE = 0.5
# A cluster that no known row contradicts spreads its class by this share of what they do.
UNCONTRADICTED = 0.3
# The bound on nodes x clusters: 512 MB a copy.
MOST_VOTES = 2**27


def reconsidered(credit: Floats, at_known: Labels, constraints: Constraints) -> Floats:
    """The judge's credit, given each partition's labels for the known rows."""
    violations = np.array([constraints.violations(labels) for labels in at_known])
    sharpness = 2 * EVIDENCE / np.sqrt(len(constraints.nodes))
    return softmax(np.log(credit + 1e-6) / 2 - sharpness * violations)


def steer(
    nodes: Nodes,
    partitions: Sequence[Labels],
    credit: Floats,
    constraints: Constraints,
    view: View | None = None,
) -> Labels:
    """Labels that honour the constraints. Some of the partitions' clusters may be left empty."""
    known, count = constraints.nodes, int(partitions[0].max()) + 1
    if count * len(nodes.graph) > MOST_VOTES:
        raise InputError(
            f"{count:,} clusters of {len(nodes.graph):,} nodes are too many to steer: "
            f"their product must be at most {MOST_VOTES:,}."
        )
    at_known = np.array([labels[known] for labels in partitions])
    best = partitions[int(reconsidered(credit, at_known, constraints).argmax())]
    liking = constraints.table(best[known])
    liking.resize((liking.shape[0], count))
    colours = constraints.colours(liking.toarray())[constraints.groups]
    graph = view.graph if view is not None and view.sample.is_whole else nodes.graph
    spreading = _spread(graph, _sources(graph, best, known, colours))
    # Supernodes vote too, for classes that cut across every proposal.
    supernodes = balanced_cut.supernodes(nodes.graph, nodes.spectrum, count)
    voters = [*partitions, overlay(supernodes, components(nodes.graph))]
    support = _vote(voters, np.append(credit, credit.mean()), known, colours, spreading)
    support += SPREADING_VOTE * spreading
    if view is not None and nodes.points is not None:
        _add_mixture(support, view, nodes.points)
    labels = support.argmax(axis=1).astype(np.int32)
    labels[known] = colours
    return labels


def _sources(graph: Graph, best: Labels, known: Indices, colours: Labels) -> Floats:
    """Each colour starts from its known rows, and from its cluster unless they contradict that."""
    count = int(best.max()) + 1
    sources = aligned_zeros(len(graph), -(-count // WIDTH) * WIDTH)
    trusted = np.bincount(best[known], best[known] != colours, count) == 0
    shares = UNCONTRADICTED * trusted / np.bincount(best, graph.degree + 1e-30)
    sources[np.arange(len(graph)), best] = shares[best]
    reach = np.sqrt(graph.degree[known] + 1e-9 * graph.mass[known])
    sources[known, colours] += 1 / (reach * np.bincount(colours, reach)[colours])
    return sources


def _spread(graph: Graph, sources: Floats) -> Floats:
    """Each node's shares of the colours that reach it by a random walk."""
    mass = graph.degree + 1e-9 * graph.mass
    walk = Graph(graph.starts, graph.targets, graph.weights, graph.degree, mass, 0 * mass)
    reached, spare = aligned_zeros(*sources.shape), aligned_zeros(*sources.shape)
    for _ in range(STEPS):
        laplacian_step(walk, reached, spare, (-KEPT, KEPT, 1.0), added=sources)
        reached, spare = spare, reached
    reached = reached[:, : np.flatnonzero(sources.any(axis=0)).max() + 1].clip(0)
    reached /= reached.sum(axis=0) + 1e-30
    return reached / (reached.sum(axis=1, keepdims=True) + 1e-30)


def _vote(
    voters: Sequence[Labels], credit: Floats, known: Indices, colours: Labels, spreading: Floats
) -> Floats:
    """A cluster votes for the colours of its known rows, and for the spreading's as one more."""
    count, tables, evidence = spreading.shape[1], [], []
    prior = IMPURITY / count
    for labels in voters:
        table = np.zeros((labels.max() + 1, count), np.float32)
        np.add.at(table, (labels[known], colours), 1)
        held = table.sum(axis=1)
        likelihood = (gammaln(table[table > 0] + prior) - gammaln(prior)).sum()
        evidence.append(likelihood - (gammaln(held + IMPURITY) - gammaln(IMPURITY)).sum())
        table[np.bincount(labels) > 0] += group_means(spreading, np.ones(len(labels)), labels)
        tables.append(table / (held[:, None] + 1))
    scores = CREDIT_POWER * np.log(credit + 1e-6) + EVIDENCE / np.sqrt(len(known)) * np.array(
        evidence
    )
    # Nodes that no voter parts get the same votes.
    atoms = overlay(*voters)
    members = members_of(atoms)
    support = np.zeros((len(members), count), np.float32)
    for labels, table, weight in zip(voters, tables, softmax(scores), strict=True):
        support += (np.float32(weight) * table)[labels[members]]
    return support[atoms]


def _add_mixture(support: Floats, view: View, points: Floats) -> None:
    sample, count = view.sample, support.shape[1]
    if (width := mixture_width(count, sample)) is not None:
        start = support[sample.nodes].argmax(axis=1)
        model = fit_mixture(view.points[:, :width], sample.weights, start, rounds=3)[0]
        shares = softmax(model.log_densities(view.points[:, :width]).T / 2, axis=1)
        # Among many points, a model of the sample has less to add.
        say = MIXTURE_VOTE * len(sample.nodes) / len(points)
        support[:, : shares.shape[1]] += (say * shares).astype(np.float32)[sample.owner]


def filled(nodes: Nodes, labels: Labels, count: int, constraints: Constraints) -> Labels:
    """Split clusters until there are `count`, without parting a group of known rows."""
    labels, units = overlay(labels), np.arange(len(labels))
    leaders = constraints.nodes[np.unique(constraints.groups, return_index=True)[1]]
    units[constraints.nodes] = leaders[constraints.groups]
    for new in range(labels.max() + 1, count):
        sizes = np.bincount(labels[units == np.arange(len(units))])
        if sizes.max() < 2:
            raise InputError(f"The known rows leave room for only {new} clusters, not {count}.")
        inside = np.flatnonzero(labels == sizes.argmax())
        split = best_split(nodes, inside, 0)
        leaves = np.isin(units[inside], [] if split is None else split.leaving)
        if leaves.all() or not leaves.any():
            leaves = units[inside] == units[inside[0]]
        labels[inside[leaves]] = new
    return labels


def worth_labelling(nodes: Nodes, count: int, known: Indices, wanted: int) -> Indices:
    """Nodes that each stand for many others which are far from all known and chosen ones."""
    graph, points = nodes.graph, balanced_cut.faded_embedding(nodes.spectrum, count)
    groups = balanced_cut.supernodes(graph, nodes.spectrum, min(count + wanted, len(graph)))
    means, rows = group_means(points, graph.mass, groups), np.bincount(groups, nodes.rows)
    remoteness = np.square(points - means[groups]).sum(axis=1)
    remoteness[known] = np.inf
    order = np.lexsort((remoteness, groups))
    typical = order[np.searchsorted(groups[order], np.arange(len(means)))]
    squared = (np.square(means).sum(axis=1)[:, None] + 1 - 2 * means @ points[typical].T).clip(0)
    nearest = np.full(len(means), 4.0)
    if len(known):
        nearest = exact_neighbours(means, points[known], 1).squared[:, 0]
    chosen, is_open = [], np.isfinite(remoteness[typical])
    for _ in range(min(wanted, is_open.sum())):
        gains = rows @ (nearest[:, None] - squared).clip(0)
        pick = np.where(is_open, gains, -1).argmax()
        nearest, is_open[pick] = np.minimum(nearest, squared[:, pick]), False
        chosen.append(typical[pick])
    rest = np.setdiff1d(order, [*known, *chosen], assume_unique=True)
    return np.append(chosen, rest)[:wanted].astype(np.int64)
