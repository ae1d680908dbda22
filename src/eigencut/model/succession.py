"""From a model's clusters to those after more rows: which changes stand, and under what numbers.

A fresh search would often swap one partition for another that is about as good. So the earlier
clusters carry on, and a split or merge is taken only where the graph clearly bears it out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from eigencut.compute.types import Floats, Indices, Labels, Mask, Sparse
from eigencut.graph.graph import Graph, overlay
from eigencut.model.fitted import Model
from eigencut.model.membership import leaving_shares
from eigencut.model.probability import one_hot
from eigencut.neighbors.selection import heaviest_columns
from eigencut.sources.rows import tally

# Two clusters are kin if they share this much of the smaller one.
KIN = 0.25
# A cluster is a new group if its odds of a new row to an earlier one are this many times all rows'.
NEWNESS = 4.0
# Clusters are regrouped if that leaves at most this share of their conductance.
CLEARLY_BETTER = 0.8
# Clusters merge once their boundary is this many times as blurred as any that would remain, and
# more than this conductance: one lasting cluster has no boundary to compare with.
MERGED = 2.0
LEAST_BLUR = 0.01
# Fewer clusters are always cleaner. So the new rows must also be a reason: they have blurred a
# boundary by this factor, or multiplied the rows by it.
CHANGED = 1.5


@dataclass(frozen=True)
class Succession:
    """The `model` under the lasting numbers, and where the earlier rows are in it.

    `earlier` is their weight at each node, then at none. `overlaps` is clusters by earlier ones.
    """

    model: Model
    earlier: Floats
    overlaps: Sparse
    appeared: Mask

    @classmethod
    def of(
        cls, before: Model, homes: Indices, fresh: Model, counts: range, least_rows: int
    ) -> "Succession":
        """`homes` is the node of `fresh` for each node of `before`, or -1.

        The result has one of `counts` clusters, each of `least_rows`, as `fresh` has, and
        honours the same known rows.
        """
        graph, weights, placed = fresh.network.graph, fresh.network.weights, homes >= 0
        entries = before.network.weights[placed], (homes[placed], before.labels[placed])
        held, labels = sp.csr_array(entries, (len(graph), before.n_clusters)), fresh.labels
        carried = _spread(graph, heaviest_columns(held))
        is_new = _is_new(labels, held, weights)[labels] | (carried < 0)
        carried = np.where(is_new, before.n_clusters + labels, carried)
        names, carried = np.unique(carried, return_inverse=True)
        blur = np.append(leaving_shares(before.network.graph, before.labels), np.inf)
        in_doubt = leaving_shares(graph, carried) > CHANGED * blur[names.clip(max=len(blur) - 1)]
        in_doubt |= weights.sum() >= CHANGED * held.sum()
        lasting = _reconciled(graph, weights, carried, labels, in_doubt, len(counts) > 1)
        fits = (
            int(lasting.max()) + 1 in counts and np.bincount(lasting, weights).min() >= least_rows
        )
        if fits and replace(fresh, labels=lasting).honours_known_rows:
            labels = lasting
        appeared = _is_new(labels, held, weights)
        numbers = _numbers(_by_cluster(labels, held), appeared)
        earlier, labels = tally(np.append(homes, -1), len(graph), before.sizes), numbers[labels]
        jury = fresh.jury if len(numbers) == fresh.n_clusters else None
        model = replace(fresh, labels=labels, known_tree=None, known_stability=None, jury=jury)
        return cls(model, earlier, _by_cluster(labels, held), appeared[np.argsort(numbers)])

    def changes(self, sizes: Floats, sizes_before: Floats) -> list[dict[str, Any]]:
        """For each cluster that changed: how, and which earlier clusters it came from."""
        links = self.overlaps.tocoo()
        largest = self.overlaps.argmax(axis=1)[links.row] == links.col
        kin = largest | (links.data >= KIN * self.overlaps.sum(axis=0)[links.col])
        kin &= ~self.appeared[links.row]
        heirs, changes = np.bincount(links.col[kin], minlength=len(sizes_before)), []
        for cluster, size in enumerate(sizes.tolist()):
            sources = np.sort(links.col[kin & (links.row == cluster)])
            if not len(sources):
                kind = "appeared"
            elif len(sources) > 1:
                kind = "merged"
            elif heirs[sources[0]] > 1:
                kind = "split"
            elif sources[0] != cluster:
                kind = "renumbered"
            elif size != sizes_before[cluster]:
                kind = "grew" if size > sizes_before[cluster] else "shrank"
            else:
                continue
            changes.append(change(cluster, kind, sources.tolist(), size))
        return changes


def change(cluster: int, kind: str, sources: list[int], size: float) -> dict[str, Any]:
    rows = int(size) if size.is_integer() else float(size)
    return {"cluster": cluster, "change": kind, "from": sources, "size": rows}


def _by_cluster(labels: Labels, values: Sparse) -> Sparse:
    return sp.csr_array(one_hot(labels, int(labels.max()) + 1).T @ values)


def _is_new(labels: Labels, held: Sparse, weights: Floats) -> Mask:
    """Clusters that are mostly new rows, and are not just an earlier one that has grown."""
    overlaps = _by_cluster(labels, held)
    earlier = overlaps.sum(axis=1)
    later = (np.bincount(labels, weights) - earlier).clip(0)
    is_odd = (later > earlier) & (later * earlier.sum() > NEWNESS * earlier * later.sum())
    inherited = (overlaps @ sp.diags_array(1 / (held.sum(axis=0) + 1e-300))).max(axis=1)
    return (is_odd & (inherited.toarray().ravel() < 0.5)) | (earlier == 0)


def _spread(graph: Graph, labels: Labels) -> Labels:
    """Nodes at -1 take the label that they have most edges to, ring by ring, if any reaches."""
    links, labels, count = graph.adjacency(), labels.copy(), int(labels.max()) + 1
    ring = np.flatnonzero(labels < 0)
    while len(ring) and count:
        edges = links[ring].tocoo()
        has_label = labels[edges.col] >= 0
        entries = edges.data[has_label], (edges.row[has_label], labels[edges.col[has_label]])
        labels[ring] = heaviest_columns(sp.csr_array(entries, (len(ring), count)))
        reached = labels[ring] >= 0
        ring = np.unique(edges.col[reached[edges.row]])
        ring = ring[labels[ring] < 0]
    return labels


def _reconciled(
    graph: Graph, weights: Floats, carried: Labels, fresh: Labels, in_doubt: Mask, may_recount: bool
) -> Labels:
    """The fresh clusters in each family of kin where they stand, and elsewhere the carried ones.

    Only a family with a carried cluster `in_doubt` may merge.
    """
    shared = sp.csr_array((weights, (carried, fresh)))
    links, (n_carried, n_fresh) = shared.tocoo(), shared.shape
    smaller = np.minimum(shared.sum(axis=1)[links.row], shared.sum(axis=0)[links.col])
    kin = links.data >= KIN * smaller
    kin |= (shared.argmax(axis=1)[links.row] == links.col) | (
        shared.argmax(axis=0)[links.col] == links.row
    )
    entries = links.data[kin], (links.row[kin], n_carried + links.col[kin])
    n_families, family = connected_components(
        sp.csr_array(entries, (n_carried + n_fresh,) * 2), directed=False
    )
    then, now = family[:n_carried], family[n_carried:]
    gained = np.bincount(now) - np.bincount(then)
    blur_then, blur_now = leaving_shares(graph, carried), leaving_shares(graph, fresh)
    cost_then, cost_now = np.bincount(then, blur_then), np.bincount(now, blur_now)
    is_same = (gained == 0) & (np.bincount(now) == 1)
    if may_recount:
        worst_then, worst_now = np.zeros(n_families), np.zeros(n_families)
        np.maximum.at(worst_then, then, blur_then)
        np.maximum.at(worst_now, now, blur_now)
        splits = (worst_now <= max(blur_then.max(), LEAST_BLUR)) | (n_carried == 1)
        merges = worst_then > max(MERGED * blur_now.max(), LEAST_BLUR)
        merges &= np.bincount(then, in_doubt) > 0
        regroups = cost_now < CLEARLY_BETTER * cost_then
        stands = is_same | np.select([gained > 0, gained < 0], [splits, merges], regroups)
    else:
        stands = is_same | (cost_now[~is_same].sum() < CLEARLY_BETTER * cost_then[~is_same].sum())
    # A node that the fresh search took from a family that stands into one that does not, or the
    # other way, stays with its carried cluster, or with that cluster's heir.
    stays = np.where(stands[then], shared.argmax(axis=1), n_fresh + np.arange(n_carried))
    return overlay(np.where(stands[now[fresh]] & stands[then[carried]], fresh, stays[carried]))


def _numbers(overlaps: Sparse, appeared: Mask) -> Labels:
    """Each earlier number goes to the cluster with most of its rows. Numbers leave no gaps."""
    links, count = overlaps.tocoo(), len(appeared)
    numbers, is_free = np.full(count, -1, np.int32), np.ones(count, bool)
    for link in np.lexsort((-links.data, appeared[links.row])):
        cluster, number = links.row[link], links.col[link]
        if number < count and is_free[number] and numbers[cluster] < 0:
            numbers[cluster], is_free[number] = number, False
    numbers[numbers < 0] = np.flatnonzero(is_free)
    return numbers
