"""The passes over all rows that give each its anchor, or its place in the embedding."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigencut.compute.backend import Backend
from eigencut.compute.types import Floats, Indices, Labels, Matrix
from eigencut.graph.network import Network
from eigencut.model import membership
from eigencut.model.missed_groups import Remoteness
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.spaces import Located, Space
from eigencut.sources.results import kept
from eigencut.sources.rows import Rows

# With fewer rows for each node, the full search is the lesser part of a fit.
SHORTCUT_ROWS_A_NODE = 3


def embed_rows(space: Space, rows: Rows, vectors: Floats) -> Any:
    """Carry vectors over the nodes to any rows."""
    # Block functions may be sent to workers, so none refers to the rows or the whole model.
    backend, count = rows.backend, max(membership.NEARBY, space.voters)
    return rows.map(
        lambda block: membership.interpolate(space.search(block, count, backend), vectors)
    )


def anchor_rows(space: Space, rows: Rows, labels: Labels) -> Any:
    """The node that gives each row its label, or -1 for a row that cannot be placed."""
    return rows.map(partial(anchor_block, space, rows.backend, labels))


def anchor_training_rows(network: Network, rows: Rows, labels: Labels) -> tuple[Any, Indices]:
    """`anchor_rows`, worked out now, and the rows that lie farthest from the nodes."""
    if (remoteness := Remoteness.of(network)) is None:
        return kept(rows, anchor_rows(network.space, rows, labels)), np.empty(0, np.int64)
    marked = rows.map(partial(_marked_anchors, network.space, rows.backend, labels, remoteness))
    anchors, remote = remoteness.unmarked(kept(rows, marked))
    return kept(rows, anchors) if len(remote) else anchors, remote


def _marked_anchors(
    space: Space, backend: Backend, labels: Labels, remoteness: Remoteness, block: Matrix
) -> Indices:
    located = space.locate(block, backend)
    anchors = _after_votes(located, labels, space)
    anchors[located.searched] += remoteness.marks(located.voters)
    return anchors


def anchor_block(space: Space, backend: Backend, labels: Labels, block: Matrix) -> Indices:
    return _after_votes(space.locate(block, backend), labels, space)


def anchors_beside(
    found: Neighbours, space: Space, backend: Backend, labels: Labels, block: Matrix
) -> Indices:
    """`anchor_block` for rows whose nearest nodes are `found`.

    A shortcut may pass those over, and so may the narrower search for a single node.
    """
    if space.shortcuts is None and space.voters > 1:
        return membership.anchors(found[:, : space.voters], labels, space.vote_power)
    return anchor_block(space, backend, labels, block)


def _after_votes(located: Located, labels: Labels, space: Space) -> Indices:
    labels = labels if located.labels is None else located.labels
    located.anchors[located.searched] = membership.anchors(located.voters, labels, space.vote_power)
    return located.anchors


def with_shortcuts(network: Network, labels: Labels, known: Indices, rows: Rows) -> Network:
    """The network, with shortcuts for these labels if the rows are enough to repay them.

    The rows of `known` nodes still find those very nodes.
    """
    if network.spacing is None or rows.shape[0] < SHORTCUT_ROWS_A_NODE * len(labels):
        return network
    inside = membership.is_inside(network.graph, labels)
    inside[known] = False
    if (remoteness := Remoteness.of(network)) is not None:
        inside &= remoteness.usual_nodes
    space = network.space.with_shortcuts(labels, inside, network.spacing, rows.backend)
    return replace(network, space=space)
