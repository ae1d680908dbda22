"""The passes over all rows that give each its anchor, or its place in the embedding."""

from functools import partial
from typing import Any

from eigencut.compute.backend import Backend
from eigencut.compute.types import Floats, Indices, Labels, Matrix
from eigencut.model import membership
from eigencut.neighbors.spaces import Space
from eigencut.sources.rows import Rows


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


def anchor_block(space: Space, backend: Backend, labels: Labels, block: Matrix) -> Indices:
    return membership.anchors(space.search(block, space.voters, backend), labels)
