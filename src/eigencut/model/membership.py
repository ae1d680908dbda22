"""What a row takes from its nearest nodes: a label, an embedding and a confidence."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices, Labels, Mask
from eigencut.graph.cuts import cut_weights
from eigencut.graph.graph import Graph
from eigencut.neighbors.dense_search import Neighbours
from eigencut.sources.rows import look_up

# Nodes that a row's embedding and confidence are averaged over.
NEARBY = 8
# Steps of the walk that must stay in a node's cluster: enough to feel a boundary two hops off.
WALK_STEPS = 2
# A node is inside its cluster if a step from it is this likely to stay there.
INSIDE = 0.999
# Confidence halves when the nearest node is this many of its own spacings away.
FAR = 3.0


def closeness(found: Neighbours) -> Floats:
    """Weights of 1 / distance^2 that sum to one. A row that lies on a node takes only that."""
    with np.errstate(invalid="ignore"):
        shares = (found.squared[:, :1] + np.float32(1e-37)) / (found.squared + np.float32(1e-37))
    shares[found.index < 0] = 0
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)


def anchors(found: Neighbours, labels: Labels, power: int) -> Indices:
    """Each row's nearest node among those with the label that its neighbours vote for."""
    if found.index.shape[1] == 1:
        return found.index[:, 0]
    chosen = np.empty(len(found.index), np.int32)
    shares = closeness(found) ** power
    _vote(np.ascontiguousarray(found.index), shares, labels, chosen)
    return chosen


@kernel
def _vote(index: Indices, shares: Floats, labels: Labels, chosen: Indices) -> None:
    votes = np.empty(index.shape[1], labels.dtype)
    for row in range(len(index)):
        chosen[row], most, total = index[row, 0], -1.0, shares[row].sum()
        if 2 * shares[row, 0] > total:
            continue
        for place in range(len(votes)):
            votes[place] = labels[index[row, place]]
        for place in range(len(votes)):
            if index[row, place] >= 0:
                support = 0.0
                for other in range(len(votes)):
                    support += shares[row, other] * (votes[other] == votes[place])
                if support > most:
                    chosen[row], most = index[row, place], support
                if 2 * support > total:
                    break


def interpolate(found: Neighbours, vectors: Floats) -> Floats:
    return np.einsum("ij,ijk->ik", closeness(found).astype(vectors.dtype), vectors[found.index])


@kernel
def _walk(
    starts: Indices, targets: Indices, weights: Floats, labels: Labels, staying: Floats, out: Floats
) -> None:
    for node in range(len(labels)):
        kept = total = 0.0
        for edge in range(starts[node], starts[node + 1]):
            other = targets[edge]
            total += weights[edge]
            kept += weights[edge] * staying[other] * (labels[other] == labels[node])
        out[node] = kept / total if total > 0 else 1.0


def certainty(graph: Graph, labels: Labels) -> Floats:
    """The chance that a short random walk from each node never leaves its cluster."""
    staying = np.ones(len(graph), np.float32)
    for _ in range(WALK_STEPS):
        previous, staying = staying, np.empty_like(staying)
        _walk(graph.starts, graph.targets, graph.weights, labels, previous, staying)
    return staying


def leaving_shares(graph: Graph, labels: Labels) -> Floats:
    """The share of each cluster's edges that leave it."""
    return cut_weights(graph, labels) / (np.bincount(labels, graph.degree) + 1e-300)


def is_inside(graph: Graph, labels: Labels) -> Mask:
    """Which nodes have only neighbours of their own cluster, but for the faintest."""
    staying = np.empty(len(graph), np.float32)
    _walk(graph.starts, graph.targets, graph.weights, labels, np.ones_like(staying), staying)
    return staying > INSIDE


def confidence(
    found: Neighbours, anchor: Indices, labels: Labels, certain: Floats, spacing: Floats | None
) -> Floats:
    """The certainty of the nearby nodes that share the anchor's label, fading with distance."""
    exists = found.index >= 0
    agrees = exists & (look_up(labels, found.index) == labels[anchor][:, None])
    pull = exists.astype(np.float32)
    if spacing is not None:
        # Nodes far beyond the nearest, as another cluster's are for a tiny one, have no say.
        reach = np.square(FAR * spacing[anchor])[:, None] + np.float32(1e-37)
        with np.errstate(invalid="ignore", over="ignore"):
            pull = np.nan_to_num(np.exp((found.squared[:, :1] - found.squared) / reach))
            fading = 1 / (1 + np.square(found.squared[:, 0] / reach[:, 0]))
    share = (pull * agrees * look_up(certain, found.index)).sum(1) / np.maximum(pull.sum(1), 1)
    return (share if spacing is None else share * fading).astype(np.float32)
