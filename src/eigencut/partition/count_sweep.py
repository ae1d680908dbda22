"""The cheapest cut that can be found quickly, for every number of clusters up to a top one."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.compute.types import Array
from eigencut.eigen.multilevel import Spectrum
from eigencut.graph.graph import Graph, contract
from eigencut.partition import balanced_cut
from eigencut.partition.block_model import saving
from eigencut.partition.moves import cuts_and_masses, polish, search

# Attempts at a better cut for each count, and the bound on the pairs that they visit.
MOST_ATTEMPTS = 24
ATTEMPT_WORK = 80_000
# A cut is made of at least this many pieces a cluster, and this many in all.
SLACK = 3.0
FEWEST_PIECES = 24
# A cluster's size is mostly its volume: by mass alone, cuts through thin outskirts look cheap.
VOLUME_POWER = 0.7
# The next cuts are averaged over this share of the count, as single ones are noisy.
LOOK_AHEAD = 0.17


@dataclass(frozen=True)
class Sweep:
    """Entry k of each field describes the cut into k clusters.

    A cut is each node's piece and each piece's cluster. `conductance` is the sum over clusters.
    `smallest` and `evenness` are 1 for equal sizes. `savings` are those of a block model.
    """

    cuts: dict[int, tuple[Array, Array]]
    conductance: Array
    smallest: Array
    evenness: Array
    savings: Array

    def counts(self, most: int) -> Array:
        """The counts from 2 to `most` that have a finer cut to be compared with."""
        return np.arange(2, min(len(self.conductance) - 2, most) + 1)

    def labels(self, count: int) -> Array:
        pieces, labels = self.cuts[count]
        return labels[pieces]

    def cost_between(self, first: Array | int, last: Array | int) -> Array:
        """The mean conductance that each cut adds from one count to another."""
        first, last = np.maximum(first, 1), np.minimum(last, len(self.conductance) - 1)
        return (self.conductance[last] - self.conductance[first]) / (last - first)

    def finest_conductance(self) -> float:
        return float(self.conductance[-1] / len(self.cuts))

    def last_few(self, counts: Array) -> Array:
        return self.cost_between(counts - _reach(counts), counts)

    def next_few(self, counts: Array) -> Array:
        return self.cost_between(counts, counts + _reach(counts))


def _reach(counts: Array) -> Array:
    return 1 + (LOOK_AHEAD * counts).astype(int)


def sweep_counts(
    graph: Graph, spectrum: Spectrum, most: int, toll_multiple: float, rng: np.random.Generator
) -> Sweep:
    """Merge down from a little beyond `most` clusters to one, improving the cut at each count."""
    top = min(int(most * (1 + LOOK_AHEAD)) + 2, len(graph))
    pieces = balanced_cut.make_pieces(graph, spectrum, top, rng, count=5 * top // 2 + FEWEST_PIECES)
    coarse, volume = contract(graph, pieces), np.bincount(pieces, graph.degree)
    labels = np.arange(len(coarse))
    conductance, smallest, evenness, savings = np.zeros((4, top + 1))
    cuts_made, finer = {1: (pieces, np.zeros_like(labels))}, None
    for count in range(top, 1, -1):
        toll = toll_multiple * balanced_cut.toll_for(graph, spectrum.values, count)
        if finer is not None and SLACK * count <= finer.max():
            # Continue on the pieces of an earlier cut: they are fewer, and their edges polished.
            votes = sp.csr_array((graph.mass, (finer, labels[pieces])))
            pieces, finer = finer, None
            coarse, volume = contract(graph, pieces), np.bincount(pieces, graph.degree)
            labels = np.unique(votes.toarray().argmax(axis=1), return_inverse=True)[1]
            labels = labels if labels.max() >= count else np.arange(len(coarse))
        attempts = min(3 * count, MOST_ATTEMPTS, ATTEMPT_WORK // (len(coarse.targets) + count**2))
        labels = search(coarse, labels, count, toll, attempts, rng)
        if finer is None and FEWEST_PIECES <= count <= len(coarse) / SLACK:
            finer = labels[pieces]
            polish(graph, finer, toll, balanced_cut.SWEEPS)
        cuts_made[count] = pieces, labels
        cuts, masses = cuts_and_masses(coarse, labels)
        shares, volumes = masses / masses.sum(), np.bincount(labels, volume)
        sizes = volumes**VOLUME_POWER * (shares * volumes.sum()) ** (1 - VOLUME_POWER)
        conductance[count] = (cuts / (sizes + 1e-300)).sum()
        smallest[count], evenness[count] = count * shares.min(), 1 / (count * shares @ shares)
        savings[count] = saving(graph, cuts, volumes, shares)
    # The best cut cannot cost more than a finer one.
    conductance = np.minimum.accumulate(conductance[::-1])[::-1]
    return Sweep(cuts_made, conductance, smallest, evenness, savings)
