"""The search for a given number of clusters: many proposals, and one judge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigencut.compute.threads import map_each
from eigencut.compute.types import Floats, Labels
from eigencut.graph.cuts import cut_weights
from eigencut.graph.graph import components, contract
from eigencut.neighbors.kmeans import assign, farthest_seeds, group_totals
from eigencut.neighbors.projection import unit_rows
from eigencut.partition import balanced_cut, proposals, steering
from eigencut.partition.constraints import Constraints
from eigencut.partition.field import Field
from eigencut.partition.judge import SAME, Contest
from eigencut.partition.jury import Jury
from eigencut.partition.measures import CLEAN, of_partitions
from eigencut.partition.moves import fixed_generators, polish
from eigencut.partition.nodes import Nodes
from eigencut.partition.proposals import Proposal
from eigencut.partition.rounding import with_count
from eigencut.partition.sample import SAMPLE_NODES, Sample
from eigencut.partition.views import View, views_of

# The views that get a graph and a cut of their own.
CUT_VIEWS = ["locally whitened", "whitened"]
POINT_CUTS = ["even cut", "light cut"]
# A cut is clean if the next eigenvalue is this many times its worst conductance, or free.
CLEAN_STEP = 7.0
FREE_STEP = 1000.0

Task = Callable[[np.random.Generator], list[Proposal | None]]


@dataclass(frozen=True)
class Verdict:
    """The winner's labels, each proposal's score, best first, and each cluster's stability."""

    labels: Labels
    scores: dict[str, float]
    stability: Floats
    jury: Jury | None = None


class Offer(NamedTuple):
    """The proposals, their contest unless the answer is certain, and the views of any points."""

    made: list[Proposal]
    contest: Contest | None = None
    views: dict[str, View] | None = None


def search(
    nodes: Nodes,
    count: int,
    runs: int,
    rng: np.random.Generator,
    least_rows: int = 0,
    constraints: Constraints | None = None,
) -> Verdict:
    """Find the best partition into `count` clusters, from `runs` of each proposal.

    Only runs after the first draw on `rng`. A proposal with a cluster of under `least_rows`
    wins only if all have one.
    """
    if constraints is None and not least_rows and (free := _free_cut(nodes, count)) is not None:
        return Verdict(free, {"free cut": 1.0}, np.ones(count))
    made, contest, _ = offer = propose(nodes, count, runs, rng, constraints)
    if constraints is not None:
        return _steered(nodes, offer, constraints)
    if contest is None:
        return Verdict(made[0].labels, {made[0].name: 1.0}, np.ones(count))
    credit = contest.credit()
    # On data that it has not seen, the judge is surer than it should be.
    scores = contest.expected_agreement(np.sqrt(credit) / np.sqrt(credit).sum())
    too_small = (contest.field.sizes * nodes.rows.sum()).min(axis=1) < least_rows - 0.5
    order = np.lexsort((-scores, too_small))
    winner, labels = made[order[0]], made[order[0]].labels
    if winner.finish is not None and np.bincount(anew := winner.finish(), minlength=count).all():
        labels = anew
    if winner.name.removesuffix(" cut") in CUT_VIEWS:
        labels = proposals.without_strays(nodes.graph, labels)
    ranking: dict[str, float] = {}
    for place in order[too_small[order] == too_small[order[0]]]:
        ranking.setdefault(made[place].name, float(scores[place]))
    jury = Jury.of(contest.field, credit)
    # Rivals count as far as the judge credits them.
    credit = (credit + 1e-12) * (np.arange(len(made)) != order[0])
    stability = credit @ contest.field.recurrence(order[0]) / credit.sum()
    return Verdict(labels, ranking, stability, jury)


def stability_of(nodes: Nodes, labels: Labels) -> Floats:
    """How well each cluster recurs in the graph's own cuts into as many."""
    count, rng = int(labels.max()) + 1, np.random.default_rng(0)
    if count in (1, len(labels)):
        return np.ones(count)
    supernodes = balanced_cut.supernodes(nodes.graph, nodes.spectrum, count)
    coarse = contract(nodes.graph, supernodes)
    rivals = [one.labels for one in proposals.graph_cuts(nodes, supernodes, coarse, count, rng)]
    return Field.of([labels, *rivals], nodes.rows).recurrence(0)[1:].mean(axis=0)


def _steered(nodes: Nodes, offer: Offer, constraints: Constraints) -> Verdict:
    count = int(offer.made[0].labels.max()) + 1
    # The vote evens out the rough boundaries of proposals that were made on a sample.
    partitions = [one.labels for one in offer.made]
    credit = np.ones(1) if offer.contest is None else offer.contest.credit()
    view = offer.views[CUT_VIEWS[0]] if offer.views else None
    labels = steering.steer(nodes, partitions, credit, constraints, view)
    labels = steering.filled(nodes, labels, count, constraints)
    field = Field.of([labels, *partitions], nodes.rows)
    credit = steering.reconsidered(credit, field.of_nodes(constraints.nodes)[1:], constraints)
    order = np.argsort(-field.agreement[0, 1:], kind="stable")
    ranking = {offer.made[place].name: float(field.agreement[0, 1 + place]) for place in order}
    return Verdict(labels, {"steered vote": 1.0} | ranking, credit @ field.recurrence(0)[1:])


def propose(
    nodes: Nodes,
    count: int,
    runs: int,
    rng: np.random.Generator,
    constraints: Constraints | None = None,
) -> Offer:
    if count == len(nodes.graph):
        return Offer([Proposal("single nodes", np.arange(count, dtype=np.int32))])
    parts = components(nodes.graph)
    if count == parts.max() + 1:
        return Offer([Proposal("components", parts)])
    supernodes = balanced_cut.supernodes(nodes.graph, nodes.spectrum, count)
    if nodes.points is None:
        views, tasks = None, _graph_tasks(nodes, supernodes, count) * runs
    else:
        # Among many points, the rivals of a clean first cut see only a sample, and can only lose.
        first = _first_cuts(nodes, supernodes, count) if len(parts) > SAMPLE_NODES else {}
        if first and _is_clean(nodes, first["even cut"].labels, first["light cut"].labels):
            return Offer([first["even cut"]])
        sample = Sample.of(nodes.points, nodes.rows, supernodes, count)
        if (labels := sample.plain_groups(count)) is not None:
            return Offer([Proposal("linkage", labels[sample.owner])])
        views = views_of(sample, None if constraints is None else nodes.points[constraints.pairs])
        tasks_given = partial(_point_tasks, nodes, nodes.points, views, supernodes, count)
        tasks = tasks_given(first) + tasks_given({}) * (runs - 1)
    generators = fixed_generators(len(tasks) // runs)
    generators += rng.spawn(len(tasks) - len(generators))
    results = map_each(lambda task, generator: task(generator), tasks, generators)
    made = [_whole(one, count, nodes, views) for some in results for one in some if one]
    field = Field.of([one.labels for one in made], nodes.rows)
    measures = of_partitions(field, nodes, contract(nodes.graph, field.atoms), views, CUT_VIEWS)
    names = [one.name for one in made]
    return Offer(made, Contest(f"{nodes.kind}/proposals", names, field, measures), views)


def _first_cuts(nodes: Nodes, supernodes: Labels, count: int) -> dict[str, Proposal]:
    cut = partial(proposals.point_cut, nodes, supernodes, count)
    return {one.name: one for one in map_each(cut, POINT_CUTS, fixed_generators(len(POINT_CUTS)))}


def _free_cut(nodes: Nodes, count: int) -> Labels | None:
    """Clusters that are components but for a kernel's faint tails, if none is a fragment."""
    graph, values = nodes.graph, nodes.spectrum.values
    if nodes.points is not None or graph.regulariser.any():
        return None
    if not (values[count : count + 1] > CLEAN_STEP * values[:count].max() + CLEAN).any():
        return None
    # The leading eigenvectors then put all of a cluster's nodes at one place.
    places = unit_rows(nodes.spectrum.vectors[:, :count].astype(np.float32))
    labels = assign(places, farthest_seeds(places, np.ones(len(places)), count)).labels
    if np.bincount(labels, nodes.rows, count).min() <= np.log(nodes.rows.sum()):
        return None
    polish(graph, labels, 0.0)
    return labels if _next_cut_is_dearer(nodes, labels, FREE_STEP) else None


def _next_cut_is_dearer(nodes: Nodes, labels: Labels, times: float) -> bool:
    cuts, masses = cut_weights(nodes.graph, labels), group_totals(labels, nodes.graph.mass)
    following = nodes.spectrum.values[len(cuts) : len(cuts) + 1]
    return bool((following > times * (cuts / masses).max() + CLEAN).any())


def _is_clean(nodes: Nodes, labels: Labels, other: Labels) -> bool:
    """Whether two cuts agree, and any further cut would cost far more than these."""
    if not _next_cut_is_dearer(nodes, labels, CLEAN_STEP):
        return False
    return bool(Field.of([labels, other], nodes.rows).agreement[0, 1] > SAME)


def _whole(one: Proposal, count: int, nodes: Nodes, views: dict[str, View] | None) -> Proposal:
    """A model may lose a cluster on the way."""
    if not np.bincount(one.labels, minlength=count).all():
        return Proposal(one.name, with_count(count, one.labels, nodes.spectrum.vectors))
    return replace(one, finish=None) if views and views["principal"].sample.is_whole else one


def _graph_tasks(nodes: Nodes, supernodes: Labels, count: int) -> list[Task]:
    coarse = contract(nodes.graph, supernodes)  # here it has all the threads, and a task has one

    def cuts(rng: np.random.Generator) -> list[Proposal | None]:
        made = list(proposals.graph_cuts(nodes, supernodes, coarse, count, rng))
        return [*made, *map_each(partial(proposals.topics, nodes), made)]

    def as_given(given: Nodes, rng: np.random.Generator) -> list[Proposal | None]:
        groups = balanced_cut.supernodes(given.graph, given.spectrum, count)
        made = proposals.graph_cuts(given, groups, contract(given.graph, groups), count, rng)
        return [replace(one, name=f"{one.name} as given") for one in made]

    def spectral(rng: np.random.Generator) -> list[Proposal | None]:
        made = proposals.spectral_kmeans(nodes, supernodes, count, rng)
        return [made, proposals.topics(nodes, made)]

    return [cuts, spectral, *([partial(as_given, nodes.as_given)] if nodes.as_given else [])]


def _point_tasks(
    nodes: Nodes,
    points: Floats,
    views: dict[str, View],
    supernodes: Labels,
    count: int,
    first: dict[str, Proposal],
) -> list[Task]:
    def cut(name: str, rng: np.random.Generator) -> list[Proposal | None]:
        made = first.get(name) or proposals.point_cut(nodes, supernodes, count, name, rng)
        return [made, mixture("principal", made) if name == "even cut" else None]

    def view_cut(name: str, rng: np.random.Generator) -> list[Proposal | None]:
        made = proposals.view_cut(points, name, views[name], count, rng)
        return [made, mixture(name, made) if name == CUT_VIEWS[0] else None]

    def kmeans(name: str, rng: np.random.Generator) -> list[Proposal | None]:
        made = proposals.kmeans(points, name, views[name], supernodes, count, rng)
        return [made, mixture(name, made)]

    def mixture(name: str, start: Proposal) -> Proposal | None:
        return proposals.mixture(points, views[name], start)

    def others(rng: np.random.Generator) -> list[Proposal | None]:
        spectral = proposals.spectral_kmeans(nodes, supernodes, count, rng)
        return [spectral, *proposals.linkages(views["principal"].sample, count)]

    return [
        *(partial(view_cut, name) for name in CUT_VIEWS),
        *(partial(cut, name) for name in POINT_CUTS),
        *(partial(kmeans, name) for name in ("principal", "locally whitened")),
        others,
    ]
