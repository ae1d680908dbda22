"""Other ways to measure the same points. Each is fitted on the sample, and applies to any."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eigencut.compute.types import Floats, Labels
from eigencut.graph import affinity
from eigencut.graph.graph import Graph
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.projection import unit_rows
from eigencut.neighbors.representatives import intrinsic_dimension
from eigencut.partition.sample import Sample

# Whitening adds this share of the mean variance to each, so that flat directions stay flat.
LOCAL_RIDGE = 0.02
GLOBAL_RIDGE = 0.001
# A direction with this share of the greatest variance holds only rounding.
FLAT = 1e-11
# The points whose neighbours give the local covariance.
LOCAL_PROBES = 1200
# Nearest points of the sample that vote on another's label.
VOTERS = 5


@dataclass(frozen=True)
class View:
    sample: Sample
    transform: Callable[[Floats], Floats]
    _graph: list[Graph] = field(default_factory=list)

    @cached_property
    def points(self) -> Floats:
        return np.ascontiguousarray(self.transform(self.sample.tame_points), np.float32)

    @property
    def graph(self) -> Graph:
        # Python 3.11's cached_property has one lock for all views, which are built side by side.
        if not self._graph:
            count = min(affinity.neighbour_count(len(self.points)) + 1, len(self.points))
            found = exact_neighbours(self.points, self.points, count).without_selves()
            dimension = intrinsic_dimension(found)
            self._graph.append(affinity.adaptive_graph(found, dimension, self.sample.weights))
        return self._graph[0]

    def measure(self, points: Floats) -> Floats:
        return np.ascontiguousarray(self.transform(self.sample.tamed(points)), np.float32)

    def spread(self, labels: Labels, points: Floats) -> Labels:
        """Give any points the label of most of their nearest in the sample."""
        votes = labels[exact_neighbours(self.measure(points), self.points, VOTERS).index]
        support = (votes[:, :, None] == votes[:, None]).sum(axis=2)
        return votes[np.arange(len(votes)), support.argmax(axis=1)]


def _axes(offsets: Floats) -> tuple[Floats, Floats]:
    """Principal axes, greatest first, and their variances as multiples of the mean one."""
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    return variances[::-1].clip(0) / (variances.mean() + 1e-300), axes[:, ::-1]


def _local_whitener(steps: Floats, known_steps: Floats) -> Floats:
    """Neighbours differ along the directions in which a cluster itself varies.

    So do points known to belong together, which count for up to as much if there are enough.
    """
    say = np.sqrt(len(steps) / (len(known_steps) + 2 * steps.shape[1]))
    variances, axes = _axes(np.vstack([unit_rows(steps), say * unit_rows(known_steps)]))
    return axes / np.sqrt(variances + LOCAL_RIDGE)


def views_of(sample: Sample, pairs: Floats | None = None) -> dict[str, View]:
    """Each view's features are its principal components. `pairs` of points belong together."""
    points, shares = sample.tame_points, sample.weights / sample.weights.sum()
    mean = shares @ points
    offsets = (points - mean) * np.sqrt(shares)[:, None]
    variances, axes = _axes(offsets)
    axes = axes[:, : max(np.count_nonzero(variances > FLAT * variances[0]), 1)]
    variances = variances[: axes.shape[1]] / (variances[: axes.shape[1]].mean() + 1e-300)
    points, offsets = points @ axes, offsets @ axes
    known = points[:0]
    if pairs is not None:
        known = (sample.tamed(pairs[:, 0]) - sample.tamed(pairs[:, 1])) @ axes
    # Neighbours found after one whitening are truer ones for the second.
    ends = points[sample.tree.ends]
    once = np.ascontiguousarray(
        points @ _local_whitener(ends[:, 0] - ends[:, 1], known), np.float32
    )
    asking = np.arange(0, len(once), len(once) // LOCAL_PROBES + 1)
    nearest = exact_neighbours(once[asking], once, min(3, len(once))).index[:, 1:]
    local = _local_whitener(np.concatenate(points[nearest.T] - points[asking]), known)
    local = axes @ local @ _axes(offsets @ local)[1]
    whole = axes / np.sqrt(variances + GLOBAL_RIDGE)
    transforms: dict[str, Callable[[Floats], Floats]] = {
        "principal": lambda points: (points - mean) @ axes,
        "locally whitened": lambda points: (points - mean) @ local,
        "whitened": lambda points: (points - mean) @ whole,
    }
    return {name: View(sample, transform) for name, transform in transforms.items()}
