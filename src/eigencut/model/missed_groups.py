"""Small groups that the sample missed. The labelling pass meets them far from every node.

That pass grades each row by its remoteness. If the most remote hold a group with empty space around
it, the fit is made again with those rows among its nodes. `small_groups.py` makes it a cluster.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from eigencut.compute.types import Floats, Indices, Mask
from eigencut.graph.building import Source
from eigencut.graph.network import Network
from eigencut.neighbors.dense_search import Neighbours, exact_neighbours
from eigencut.neighbors.spaces import DenseSpace
from eigencut.sources.results import greatest, look_up

# A row is remote beyond this many times a spacing that this share of the nodes stay within.
REMOTE_SPACINGS = 3.0
USUAL_SHARE = 0.9
# Each grade of remoteness starts twice as far out, in squared distance, as the one before.
GRADES = 24
# The most remote rows that are looked at.
MOST_REMOTE = 2048
# Fewer rows together are outliers, as they would be among the nodes.
LEAST_GROUP = 10
# A group's distance from the nodes is this many times its own width.
APART = 3
# A band as wide around it may hold this share as many rows. In a cluster's tail it holds more.
MOST_IN_MOAT = 0.1
# Only remote rows are seen. For that band to be in sight, a group lies this many times as far out.
IN_SIGHT = 2


@dataclass(frozen=True)
class Remoteness:
    """A row is as far out as its node's `spacing` at least: one node does not make a cluster."""

    spacing: Floats
    limit: float

    @classmethod
    def of(cls, network: Network) -> Self | None:
        if network.spacing is None or network.space.kind != "points":
            return None
        usual = float(np.quantile(network.spacing, USUAL_SHARE))
        return cls(network.spacing, REMOTE_SPACINGS * usual)

    @property
    def usual_nodes(self) -> Mask:
        return self.spacing <= self.limit

    def marks(self, found: Neighbours) -> Indices:
        """What to add to the rows' anchors: the number of nodes, times the grade."""
        nearest = found.index[:, 0]
        gaps = np.maximum(np.sqrt(found.squared[:, 0]), self.spacing[nearest], dtype=float)
        grades = 2 * np.log2(np.where(nearest < 0, 1, gaps / self.limit).clip(1))
        return np.ceil(grades.clip(max=GRADES)).astype(np.int32) * np.int32(len(self.spacing))

    def unmarked(self, marked: Any) -> tuple[Any, Indices]:
        """The anchors, in place of the marked ones, and the most remote rows."""
        n_nodes = len(self.spacing)
        remote = greatest(marked, n_nodes, MOST_REMOTE)
        if not len(remote):
            return marked, remote
        nodes = np.tile(np.arange(n_nodes, dtype=np.int32), GRADES + 1)
        return look_up(np.append(nodes, np.int32(-1)), marked, marked), remote


def missed_rows(source: Source, network: Network, remote: Indices) -> Indices:
    """Those of the `remote` rows that lie in groups."""
    if source.sample_weight is not None:
        remote = remote[source.sample_weight[remote] > 0]
    space, remoteness = network.space, Remoteness.of(network)
    if len(remote) < LEAST_GROUP or remoteness is None:
        return remote[:0]
    assert isinstance(space, DenseSpace)
    points = source.rows.take(remote, space.projection)
    # Rows at a remote node in a cluster's tail are graded too, though they are near the cluster.
    usual = space.points()[remoteness.usual_nodes]
    gaps = np.sqrt(exact_neighbours(points, usual, 1).squared[:, 0])
    radii = np.sqrt(exact_neighbours(points, points, LEAST_GROUP).squared[:, -1])
    cores = np.flatnonzero(np.maximum(APART * radii, IN_SIGHT * remoteness.limit) < gaps)
    bands = APART * cdist(points[cores], points) / gaps[cores, None]
    close, in_moat = bands < 1, (bands >= 1) & (bands < 2)
    is_group = in_moat.sum(axis=1) < MOST_IN_MOAT * close.sum(axis=1)
    if len(remote) == MOST_REMOTE:  # nearer rows were left out, and might fill the band
        is_group &= (gaps[cores] > IN_SIGHT * gaps.min()) | close.all(axis=1)
    return remote[close[is_group].any(axis=0)]
