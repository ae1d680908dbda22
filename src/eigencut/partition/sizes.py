"""Moving the boundaries between clusters until each has enough rows."""

import numpy as np

from eigencut.compute.types import Floats, Indices, Labels
from eigencut.neighbors.kmeans import group_means
from eigencut.partition.nodes import Nodes

# A shortage passes from neighbour to neighbour, and most have reached a surplus in this many turns.
TURNS_PER_CLUSTER = 20


def filled_up(
    nodes: Nodes, labels: Labels, least_rows: int, fixed: Indices | None = None
) -> Labels:
    """Let each small cluster take the nodes that cost least to move. Heavy nodes may defeat it.

    It is an auction: a cluster bids what it must, and those that it leaves short bid in turn.
    In the last turns it takes only what others can spare.
    """
    points = nodes.spectrum.vectors if nodes.points is None else nodes.points
    means, labels = group_means(points, nodes.rows, labels), labels.copy()
    costs, bids = _squared(points - means[labels]), np.zeros(len(means))
    for turn in range((TURNS_PER_CLUSTER + 1) * len(means)):
        spare = np.bincount(labels, nodes.rows, len(means)) - least_rows
        if spare[small := spare.argmin()] >= 0:
            break
        there = _squared(points - means[small])
        extra = there - (costs - bids[labels])
        order = np.argsort(extra, kind="stable")
        order = order[labels[order] != small]
        order = order if fixed is None else order[~np.isin(order, fixed)]
        if turn >= TURNS_PER_CLUSTER * len(means):
            order = order[_running_totals(labels[order], nodes.rows[order]) <= spare[labels[order]]]
        taken = order[: np.searchsorted(nodes.rows[order].cumsum(), -spare[small]) + 1]
        labels[taken], costs[taken] = small, there[taken]
        bids[small] = extra[taken].max(initial=bids[small])
    return labels


def _squared(offsets: Floats) -> Floats:
    return np.einsum("ij,ij->i", offsets, offsets)


def _running_totals(groups: Labels, weights: Floats) -> Floats:
    """Each weight, plus the earlier ones of its group."""
    order, totals = np.argsort(groups, kind="stable"), np.bincount(groups, weights)
    return (weights[order].cumsum() - (totals.cumsum() - totals)[groups[order]])[np.argsort(order)]
