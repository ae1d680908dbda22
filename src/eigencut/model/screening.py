"""Finding the outliers among the nodes, so that the graph is built without them.

There are two kinds: a row that lies far out for its neighbourhood, and the rows of a thin, even
background that fills the space between the clusters.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigencut.compute.backend import Backend
from eigencut.compute.types import Floats, Indices, Mask
from eigencut.model import revision
from eigencut.model.remoteness import Fence, copies_of, in_full, radii
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.projection import Projection
from eigencut.neighbors.representatives import (
    PCA_ROWS,
    PCA_VALUES,
    Representatives,
    intrinsic_dimension,
)
from eigencut.neighbors.spaces import GRAPH_PROBES, DenseSpace
from eigencut.sources.rows import Rows

# A radius spans a quarter of the root of the number of nodes, within these bounds.
COUNTS = (6, 17)
# A row is far out beyond this many interquartile ranges of the log of its radius over its
# neighbourhood's, if its density is also this many times lower. The factor on the radius is kept
# within these bounds, as both vanish in many dimensions.
FAR_OUT = 5.0
THINNER = 20.0
FAR_FACTORS = (1.6, 6.0)
# Places, drawn evenly from the box that holds all but this share of the nodes at each end.
PLACES = 4000
BOX_MARGIN = 0.002
# The radius of the background is that of the emptier places.
EMPTIER = 0.8
# It must be this many times the usual node's, or there is no contrast to speak of.
LEAST_CONTRAST = 2.0
# In an even background, a place is about as far from the nearest row as a row is (Hopkins and
# Skellam). Beyond the tails of clusters, places are twice as far or more.
MOST_UNEVENNESS = 1.3
# The limit lies this share of the way, in logarithms, from the usual radius to the background's.
TOWARDS_BACKGROUND = 0.42
# It is never under this multiple of the usual radius, which the edge of an even cluster reaches.
LEAST_LIMIT = 1.65


@dataclass
class Screen:
    """Chooses nodes as `choose` does, but for the outliers, and keeps the `fence` around them.

    Nodes of rows before `first_row` are a model's own. They stay, and their rows are gone.
    Nor is a `known` row ever an outlier. The first `fence` holds the keys of those.
    """

    choose: Callable[..., Representatives]
    first_row: int
    known: Indices
    fence: Fence

    def __call__(
        self, rows: Rows, sample_weight: Floats | None, rng: np.random.Generator, **options: Any
    ) -> Representatives:
        chosen, backend = self.choose(rows, sample_weight, rng, **options), rows.backend
        count = int(np.clip(np.sqrt(len(chosen)) / 4 + 1, *COUNTS))
        if len(chosen) <= count:
            return chosen
        inside, limits = self._sift(chosen, rows, count)
        if not inside.all() and not self.first_row and (projection := _principal(chosen)):
            chosen = _along_axes_of(inside, chosen, projection, rows)
            inside, limits = self._sift(chosen, rows, count)
        limit_of_row = dict(zip(chosen.rows.tolist(), limits.tolist(), strict=True))
        if not inside.all():
            chosen = revision.subset(chosen, np.flatnonzero(inside), backend)
        limits = np.array([limit_of_row[row] for row in chosen.rows.tolist()])
        # With its outlying neighbours gone, a node's radius grows. It must still be inside.
        count = min(count, len(chosen))
        index, squared = self._neighbours(chosen, rows, count)
        own = radii(squared, copies_of(chosen.weights)[index])
        limits = np.maximum(limits, 1.01 * own).astype(np.float32)
        self.fence = replace(self.fence, count=count, limits=limits)
        return chosen

    def _neighbours(
        self, chosen: Representatives, rows: Rows, count: int
    ) -> tuple[Indices, Floats]:
        space, excess = chosen.space, np.zeros(len(chosen))
        order = np.argsort(chosen.rows)
        order = order[chosen.rows[order] >= self.first_row]
        if (projection := _principal(chosen)) and len(order):
            excess[order] = rows.take(chosen.rows[order], projection.excess)
        found = space.search_nodes(count, rows.backend)
        return found.index, in_full(space, found.squared, excess[:, None])

    def _sift(self, chosen: Representatives, rows: Rows, count: int) -> tuple[Mask, Floats]:
        """Which nodes are not outliers, and the limit on the radius at each."""
        index, squared = self._neighbours(chosen, rows, count)
        # A much-repeated row is no outlier, but says nothing of how far apart rows usually are.
        plain = np.sqrt(squared.mean(axis=1)) + 1e-30
        nearby = np.quantile(np.median(plain[index], axis=1)[index], 0.25, axis=1)
        low, middle, high = np.quantile(np.log(plain / nearby), [0.25, 0.5, 0.75])
        dimension = intrinsic_dimension(Neighbours(index, squared)[:, 1:])
        far = max(middle + FAR_OUT * (high - low), np.log(THINNER) / dimension)
        limits = nearby * np.exp(np.clip(far, *np.log(FAR_FACTORS)))
        limits = np.minimum(limits, _background_limit(chosen, squared, rows.backend))
        radius = radii(squared, copies_of(chosen.weights)[index])
        stays = (chosen.rows < self.first_row) | np.isin(chosen.rows, self.known)
        return (radius <= limits) | stays, limits


def _background_limit(chosen: Representatives, squared: Floats, backend: Backend) -> float:
    """The radius that parts the clusters from an even background. Infinite if there is none."""
    if not isinstance(chosen.space, DenseSpace):
        return np.inf
    count, radius = squared.shape[1], np.sqrt(squared[:, 1:].mean(axis=1))
    low, high = np.quantile(chosen.points, [BOX_MARGIN, 1 - BOX_MARGIN], axis=0)
    places = np.random.default_rng(0).uniform(low, high, (PLACES, len(low))).astype(np.float32)
    around = chosen.space.index.search(places, count - 1, GRAPH_PROBES, backend=backend).squared
    emptiness = np.sqrt(around.mean(axis=1))
    usual, background = np.median(radius), np.quantile(emptiness, EMPTIER)
    halfway = np.sqrt(usual * background)
    if not background > LEAST_CONTRAST * usual or np.count_nonzero(radius > halfway) < count:
        return np.inf
    from_places = np.quantile(around[emptiness > halfway, 0], EMPTIER)
    if from_places > MOST_UNEVENNESS**2 * np.quantile(squared[radius > halfway, 1], EMPTIER):
        return np.inf
    factor = max((background / usual) ** TOWARDS_BACKGROUND, LEAST_LIMIT)
    return float(factor * usual * np.sqrt(1 - 1 / count))  # a row is among its own neighbours


def _principal(chosen: Representatives) -> Projection | None:
    """The nodes' projection, if it is on principal components."""
    space = chosen.space
    on_axes = isinstance(space, DenseSpace) and space.projection.axes is not None
    return space.projection if isinstance(space, DenseSpace) and on_axes else None


def _along_axes_of(
    inside: Mask, chosen: Representatives, projection: Projection, rows: Rows
) -> Representatives:
    """All nodes, on the principal components of those `inside`: outliers take one each."""
    order, backend = np.argsort(chosen.rows), rows.backend
    size = min(PCA_ROWS, max(PCA_VALUES // rows.shape[1], 256))
    sampled = order[inside[order]][:: int(inside.sum()) // size + 1]
    centred = rows.take(chosen.rows[sampled], projection.centred)
    axes, centre = revision.principal_axes(centred, chosen.weights[sampled], chosen.points.shape[1])
    projection = projection.with_axes(axes, centred, centre)
    points = rows.take(chosen.rows[order], partial(projection, backend=backend))
    return revision.indexed(projection, points, chosen.weights[order], chosen.rows[order], backend)
