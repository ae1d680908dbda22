"""Proposals for the number of clusters: quick partitions into many counts, and their measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eigencut.compute.threads import map_each
from eigencut.compute.types import Floats, Indices, Labels
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph, components, contract, members_of, overlay
from eigencut.neighbors.kmeans import group_means, lloyd
from eigencut.partition import balanced_cut
from eigencut.partition.field import Field
from eigencut.partition.judge import Contest
from eigencut.partition.measures import CLEAN, Measures, of_partitions
from eigencut.partition.moves import fixed_generators, greedy_merges, polish, search_cut
from eigencut.partition.nodes import Nodes
from eigencut.partition.proposals import PENALTIES
from eigencut.partition.sample import Sample
from eigencut.partition.views import View, views_of

# One count is tried in each run that ends at this share of its start.
STEP = 0.78
# Supernodes serve until the count has fallen by this factor.
STAGE = 3
SUPERNODES_PER_CLUSTER = 2.5
# Attempts at a better cut for each count, and the bound on the pairs that they visit.
MOST_ATTEMPTS = 16
ATTEMPT_WORK = 100_000
# A graph with more edges is cut and measured as its supernodes are.
MOST_POLISHED_EDGES = 300_000
POLISH_SWEEPS = 4
# The highest count tried in a second view.
MOST_VIEW_CLUSTERS = 35
SWEEPS = ("even cut", "light cut")
# The counts that linkage proposes for each least size.
WIDEST_GAPS = 2
# A cut of less conductance may be a chance gap.
CHANCE_CUT = 3e-4
# The measures whose change with the count is itself a measure.
SLOPES = ("block gain", "saving", "locally whitened: scatter", "tied gain", "free gain")


@dataclass(frozen=True)
class Level:
    name: str
    labels: Labels


def propose_counts(nodes: Nodes, top: int) -> Contest:
    """Partitions into counts from 2 to about `top`."""
    graph, spectrum = nodes.graph, nodes.spectrum
    supernodes, parts = (
        balanced_cut.supernodes(graph, spectrum, top, SUPERNODES_PER_CLUSTER),
        components(graph),
    )
    others, views = [], None
    if 0 < parts.max() < balanced_cut.MOST_SUPERNODES:
        supernodes, others = overlay(supernodes, parts), [Level("components", parts)]
    if nodes.points is not None:
        sample = Sample.of(nodes.points, nodes.rows, supernodes, 1)
        views, others = views_of(sample), [*others, *_linkages(sample)]
    groups = np.arange(len(graph), dtype=np.int32)
    if len(graph.targets) > MOST_POLISHED_EDGES:
        groups = overlay(supernodes, *([] if views is None else [sample.owner]))
        member = members_of(groups)
        others = [Level(level.name, level.labels[member]) for level in others]
        graph, spectrum = _contracted(graph, spectrum, groups)
        supernodes = supernodes[member]
    levels = _sweeps(graph, spectrum, supernodes, top, SWEEPS)
    if views is not None:
        starts = [level.labels[groups[sample.nodes]] for level in levels if level.name == SWEEPS[0]]
        owner, view = sample.owner[members_of(groups)], views["locally whitened"]
        levels += map_each(lambda start: _kmeans(view, start, owner), starts)
        levels += _view_sweep(view, top, owner)
    levels = [level for level in levels + others if level.labels.any()]
    field = Field.of([level.labels for level in levels], nodes.rows, groups)
    names = [level.name for level in levels]
    atom_of_group = field.atoms[members_of(groups)]
    measures = of_partitions(
        field, nodes, contract(graph, atom_of_group), views, ["locally whitened"]
    )
    measures |= _of_neighbouring_counts(field, names, measures)
    return Contest(f"{nodes.kind}/counts", names, field, measures)


def _contracted(graph: Graph, spectrum: Spectrum, groups: Labels) -> tuple[Graph, Spectrum]:
    vectors = group_means(spectrum.vectors, graph.mass, groups)
    return contract(graph, groups), replace(spectrum, vectors=vectors)


def _sweeps(
    graph: Graph, spectrum: Spectrum, supernodes: Labels, top: int, names: Sequence[str]
) -> list[Level]:
    """Cut into ever fewer clusters. Each stage has supernodes of its own, to suit its counts."""
    stages, top = [], min(top, int(supernodes.max()) + 1)
    while top >= 2:
        bottom = top // STAGE if top > STAGE**2 else 1
        coarse = contract(graph, supernodes)
        stages += [(name, supernodes, coarse, top, bottom) for name in names]
        top = bottom
        supernodes = (
            balanced_cut.supernodes(graph, spectrum, top, SUPERNODES_PER_CLUSTER)
            if top >= 2
            else supernodes
        )

    def cut_stage(
        stage: tuple[str, Labels, Graph, int, int], rng: np.random.Generator
    ) -> list[Level]:
        name, groups, coarse, top, bottom = stage
        made = []

        def penalty(count: int) -> float:
            return PENALTIES[name] * balanced_cut.penalty_for(graph, spectrum.values, count)

        each = np.arange(len(coarse))
        undone = greedy_merges(coarse, each, max(bottom - 1, 1), penalty((top + bottom) // 2))[1]
        for count in _telling_counts(np.log(undone[::-1] + CLEAN), max(bottom - 1, 1), bottom, top):
            attempts = min(3 * count, MOST_ATTEMPTS, ATTEMPT_WORK // len(coarse) ** 2)
            labels = search_cut(coarse, each, count, penalty(count), attempts, rng)[groups]
            polish(graph, labels, penalty(count), POLISH_SWEEPS)
            made.append(Level(name, labels))
        return made

    swept = map_each(cut_stage, stages, fixed_generators(len(stages)))
    return [level for made in swept for level in made]


def _telling_counts(costs: Floats, first: int, bottom: int, top: int) -> Iterator[int]:
    """In each run of counts, the one whose next cuts are dearest beside those that led to it.

    `costs` are the logarithms of the conductance that each cut adds, from `first` clusters on.
    """
    totals = np.append(0, costs.cumsum())
    while top > bottom:
        low = max(min(int(np.ceil(STEP * top)), top - 1), bottom)
        places = np.arange(top, low, -1) - first
        jumps = np.zeros(len(places))
        for reach in (1, 3):
            before, after = (places - reach).clip(0), (places + reach).clip(max=len(costs))
            jumps += (totals[after] - totals[places]) / (after - places).clip(1)
            jumps -= (totals[places] - totals[before]) / (places - before).clip(1)
        yield top - int(jumps.argmax())
        top = low


def _view_sweep(view: View, top: int, owner: Indices) -> Iterator[Level]:
    top = min(top, MOST_VIEW_CLUSTERS)
    spectrum = balanced_cut.rough_spectrum(view.graph, top // 3 + 1, fixed_generators(1)[0])
    supernodes = balanced_cut.supernodes(view.graph, spectrum, top, SUPERNODES_PER_CLUSTER)
    for level in _sweeps(view.graph, spectrum, supernodes, top, SWEEPS[:1]):
        yield Level("locally whitened cut", level.labels[owner])


def _kmeans(view: View, start: Labels, owner: Indices) -> Level:
    seeds = group_means(view.points, view.sample.weights, start)
    fitted = lloyd(view.points, view.sample.weights, seeds, POLISH_SWEEPS)
    return Level("k-means", overlay(fitted.labels)[owner])


def _linkages(sample: Sample) -> Iterator[Level]:
    for name, least in (("linkage", sample.least_rows), ("fine linkage", 2)):
        for count in 2 + np.argsort(-sample.tree.gaps(least), kind="stable")[:WIDEST_GAPS]:
            if (labels := sample.tree.cut(count, least)) is not None:
                yield Level(name, labels[sample.owner])


def _of_neighbouring_counts(field: Field, names: list[str], measures: Measures) -> Measures:
    """Compare each partition with its sweep's at nearby counts. Others take the first sweep's."""
    counts, origin = field.counts.astype(float), np.array(names)
    curves = {name: measures[name] for name in SLOPES if name in measures}
    costs = [name for name in ("conductance", "locally whitened: conductance") if name in measures]
    curves |= {name: (np.exp(measures[name]) - CLEAN) * (counts - 1) for name in costs}
    reaches = {
        "half": np.minimum(counts / 2, counts - 1),
        "fewer": counts - 1,
        "more": counts + 1,
        "some more": 1.25 * counts + 1,
        "twice": 2 * counts + 1,
    }
    found: Measures = {}
    for name, curve in curves.items():
        for reach, other in reaches.items():
            if name not in costs and reach in ("fewer", "more"):
                continue
            slopes = np.empty(len(field))
            for sweep in (*SWEEPS, "k-means", "locally whitened cut"):
                own = np.flatnonzero(origin == sweep)
                own = own[np.argsort(counts[own], kind="stable")]
                known, heights = np.append(1, counts[own]), np.append(0, curve[own])
                asked = (origin == sweep) | (sweep == SWEEPS[0])
                if name in costs:
                    # Past the last count, cuts go on costing what they did on average.
                    there = np.interp(other, known, heights) * np.maximum(other / known[-1], 1)
                    change = np.log(((there - curve) / (other - counts)).clip(0) + CLEAN)
                    change -= measures[name]
                else:
                    change = np.interp(np.log(other), np.log(known), heights) - curve
                    change /= np.log(other / counts)
                slopes[asked] = np.arcsinh(change[asked])
            found[f"{name} to {reach}"] = slopes
    # How much dearer the next cut is than the dearest made, and whether a finer count beats that.
    following = np.sinh(np.minimum(found["conductance to more"], found["conductance to some more"]))
    step = np.logaddexp(following + measures["conductance"], np.log(CHANCE_CUT))
    step = (step - np.logaddexp(measures["worst conductance"], np.log(CHANCE_CUT))).clip(0)
    finer = counts > counts[:, None]
    found |= {"step": np.arcsinh(step), "finer step": np.arcsinh((finer * step).max(axis=1))}
    found["cleanest of its count"] = 1.0 * ~(
        (counts == counts[:, None])
        & (measures["conductance"] < measures["conductance"][:, None] - 0.1)
    ).any(axis=1)
    found["headroom"] = np.minimum(
        np.log(counts.max(where=origin == SWEEPS[0], initial=2) / counts), 1
    ).clip(-0.1)
    return found
