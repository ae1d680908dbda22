"""Choosing the number of clusters: the pieces are cut into every count in turn, and compared."""

from typing import Any, NamedTuple

import numpy as np

from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.errors import FitWarning, Parameter
from eigencut.compute.types import Array
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph import adjacency
from eigencut.graph.graph import Graph
from eigencut.graph.islands import LEAST_ROWS
from eigencut.graph.network import Network
from eigencut.partition.balanced_cut import LIGHT_TOLL
from eigencut.partition.block_count import block_scores, has_more_blocks
from eigencut.partition.count_sweep import Sweep, sweep_counts
from eigencut.partition.jump_count import jump_scores

# Unless asked for more, no finer cut is tried: each costs more than the last.
MOST_UNPROMPTED = 150
MOST_CANDIDATES = 10
# A cluster usually has this many nodes or more, but a few are looked for even in tiny data.
NODES_PER_CLUSTER = 24
FEW_CLUSTERS = 14
# Clusters down to this size are looked for only while cuts are still cheap, or if a later
# eigenvalue is this many times the one before.
LEAST_NODES_PER_CLUSTER = 4
CHEAP_CUT = 0.015
EIGENVALUE_LEAP = 2.0
# Counts beyond this are tried only while cuts are cheap, or no count well below it is good.
USUAL_COUNT = 24
# Cuts of less conductance cross nothing but the faintest edges.
FREE_CUT = 1e-5
# A graph has no geometry if its last eigenvalue found is above this: no cluster splits cheaply.
RANDOM_EIGENVALUE = 0.2
# The lead of a count that the rows show but the graph cannot, over the graph's best.
LEAD = 1.0


class Scored(NamedTuple):
    """The scores of 1, 2, 3 ... clusters, and whether the graph plainly holds more."""

    sweep: Sweep
    scores: Array
    holds_more: bool = False


def plainer_graph(network: Network) -> Graph | None:
    """A graph to count on, if this one's weights are the caller's and would mislead."""
    if network.dimension is not None or network.space.kind == "sparse":
        return None
    return adjacency.with_plain_weights(network.graph)


def rank_counts(
    network: Network,
    spectrum: Spectrum,
    allowed: range,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> list[dict[str, Any]]:
    """The counts worth considering, best first."""
    least, most = allowed[0], max(allowed[-1], MOST_UNPROMPTED)
    dimension = network.dimension
    sweep, scores, holds_more = _score(network.graph, spectrum, dimension, least, most, rng)
    if holds_more and allowed[-1] >= len(scores) == most:
        diagnostics.warnings.append(
            FitWarning(
                f"The data seems to hold more than {most} clusters. Raise ",
                Parameter("max_clusters"),
                " to look further.",
            )
        )
    # Too many clusters are not one, so look past the caller's bound before applying it.
    if holds_more or scores.argmax() >= allowed[-1]:
        least = max(least, min(2, allowed[-1], len(scores)))
    order = least + np.argsort(-scores[least - 1 : allowed[-1]], kind="stable")
    ranked = {int(count): float(scores[count - 1]) for count in order} or {least: 0.0}
    best = next(iter(ranked))
    corrected = min(_with_plain_groups(network, sweep.labels(best), best), allowed[-1])
    ranked[corrected] = ranked[best] + LEAD * (corrected != best)
    counts = sorted(ranked, key=lambda count: -ranked[count])[:MOST_CANDIDATES]
    return [{"n_clusters": count, "score": ranked[count]} for count in counts]


def _with_plain_groups(network: Network, labels: Array, count: int) -> int:
    """A graph sees neither that a small island is far away, nor that a node is many rows."""
    weights, islands = network.weights, network.islands
    if count == 1 and len(weights) <= FEW_CLUSTERS and weights.min() >= LEAST_ROWS:
        return len(weights)
    if islands is not None and len(islands.bridges):
        return count + islands.count_missed(weights, labels)
    return count


def _score(
    graph: Graph,
    spectrum: Spectrum,
    dimension: float | None,
    least: int,
    most: int,
    rng: np.random.Generator,
) -> Scored:
    """Score ever more counts, until the best is likely to be among them."""
    widest = min(max(len(graph) // LEAST_NODES_PER_CLUSTER + 1, least), most)
    usual = min(max(len(graph) // NODES_PER_CLUSTER, FEW_CLUSTERS, least), widest)
    if 2 * least < USUAL_COUNT < usual / 2:
        scored = _score_up_to(USUAL_COUNT, graph, spectrum, dimension, rng)
        if _is_settled(scored) and 0 < scored.scores.argmax() < 2 * USUAL_COUNT / 3 - 1:
            return scored
    scored = _score_up_to(usual, graph, spectrum, dimension, rng)
    later = spectrum.values[usual:]
    leaps = (later[1:] > EIGENVALUE_LEAP * later[:-1]).any()
    if (_is_settled(scored) and not leaps) or usual == widest:
        return scored
    return _score_up_to(widest, graph, spectrum, dimension, rng)


def _is_settled(scored: Scored) -> bool:
    return not scored.holds_more and scored.sweep.finest_conductance() > CHEAP_CUT


def _score_up_to(
    most: int, graph: Graph, spectrum: Spectrum, dimension: float | None, rng: np.random.Generator
) -> Scored:
    values, holds_more = spectrum.values * graph.mass.sum() / (graph.degree.sum() or 1), False
    if dimension is None and values[-1] > RANDOM_EIGENVALUE:
        sweep = sweep_counts(graph, spectrum, most, LIGHT_TOLL, rng)
        if (scores := block_scores(sweep, values, len(graph), most)) is not None:
            return Scored(sweep, scores)
        holds_more = has_more_blocks(sweep, most)
    sweep = sweep_counts(graph, spectrum, most, 1.0, rng)
    holds_more |= bool(graph.degree.any()) and sweep.finest_conductance() < FREE_CUT
    return Scored(sweep, jump_scores(sweep, values, dimension, len(graph), most), holds_more)
