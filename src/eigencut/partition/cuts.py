"""The refined cut, for each kind of node: points, documents, and those of a caller's graph.

Each over-clusters the embedding into pieces, merges them along the cheapest tolled cut, and then
consults a model of whole clusters that suits its kind.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigencut.compute.types import Array, Matrix
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.affinity import tempered
from eigencut.graph.graph import Graph
from eigencut.graph.network import Network
from eigencut.partition import balanced_cut, block_model, mixture
from eigencut.partition.topics import smooth_topics

# The heavy toll is not tried if the smallest cluster has this share of an average one's mass.
EVEN = 0.5


class Cut(NamedTuple):
    labels: Array
    toll: float


def refined_cut(
    network: Network, spectrum: Spectrum, count: int, runs: int, rng: np.random.Generator
) -> Cut:
    """The best of `runs` cuts into `count` clusters."""
    graph, space = network.graph, network.space
    if space.kind == "points":
        cuts = [_cut_points(network, spectrum, count, rng) for _ in range(runs)]
        return _least(cuts, lambda cut: balanced_cut.cut_cost(graph, *cut))
    cuts = [cut for _ in range(runs) for cut in _cuts_by_toll(graph, spectrum, count, rng)]
    labels, toll = _least(cuts, lambda cut: -block_model.explained(graph, cut.labels))
    if space.kind == "sparse":
        labels = smooth_topics(graph, space.points(), network.weights, labels, toll)
    return Cut(labels, toll)


def _least(cuts: list[Cut], cost: Callable[[Cut], float]) -> Cut:
    return cuts[0] if len(cuts) == 1 else min(cuts, key=cost)


def _cuts_by_toll(
    graph: Graph, spectrum: Spectrum, count: int, rng: np.random.Generator
) -> Iterator[Cut]:
    pieces = balanced_cut.make_pieces(graph, spectrum, count, rng)
    for multiple in (balanced_cut.LIGHT_TOLL, balanced_cut.HEAVY_TOLL):
        toll = multiple * balanced_cut.toll_for(graph, spectrum.values, count)
        labels = balanced_cut.merge_pieces(graph, pieces, count, toll, rng)
        labels = balanced_cut.polish_in_groups(graph, labels, toll)
        yield Cut(labels, toll)
        masses = np.bincount(labels, graph.mass)
        if masses.min() > EVEN * masses.mean():
            return


def _cut_points(network: Network, spectrum: Spectrum, count: int, rng: np.random.Generator) -> Cut:
    graph, islands, weights = network.graph, network.islands, network.weights
    whole_toll = balanced_cut.toll_for(graph, spectrum.values, count)
    labels = np.full(len(graph), -1, np.int32)
    # 1. Where empty space alone gives enough clusters, distances decide.
    if islands is not None and len(islands.bridges):
        if (merged := islands.merged(weights, count)) is not None:
            return Cut(merged, whole_toll)
        labels[:] = islands.outposts(weights, count)
    # 2. Small distant groups are clusters as they stand, and the rest is cut.
    n_outposts, rest = int(labels.max()) + 1, labels < 0
    if rest.sum() < count - n_outposts:
        n_outposts, rest[:] = 0, True
    if n_outposts:
        graph = graph.subgraph(rest)
        spectrum = replace(spectrum, vectors=spectrum.vectors[rest])
    pieces = balanced_cut.make_pieces(graph, spectrum, count, rng)
    toll = balanced_cut.toll_for(graph, spectrum.values, count - n_outposts)
    inner = balanced_cut.merge_in_stages(graph, pieces, count - n_outposts, toll, rng)
    inner = balanced_cut.polish_in_groups(graph, inner, toll)
    # 3. A mixture of Gaussians redraws boundaries that rest on few or unreliable edges.
    if network.spacing is not None:
        parts: tuple[Matrix, ...] = network.space.points(), tempered(weights), network.spacing
        cloud = mixture.Cloud(*(part[rest] for part in parts))
        inner = mixture.reconsider(graph, cloud, inner, toll, rng)
    labels[rest] = n_outposts + inner
    return Cut(labels, whole_toll)
