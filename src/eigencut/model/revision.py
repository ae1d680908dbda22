"""Representatives made from others: fewer of them, or measured along other axes."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from eigencut.compute.backend import Backend
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.neighbors.projection import Projection
from eigencut.neighbors.representatives import Representatives, among_sparse, index_points
from eigencut.neighbors.spaces import DenseSpace, SparseSpace

# Neighbours need the span of the axes, not each one, so a few power steps do.
SVD_STEPS = 3


def subset(chosen: Representatives, kept: Indices, backend: Backend) -> Representatives:
    """Only the nodes `kept`. Rows are left to find their anchors among them."""
    space, points = chosen.space, chosen.points[kept]
    weights, rows = chosen.weights[kept], chosen.rows[kept]
    if isinstance(space, SparseSpace):
        return replace(among_sparse(points, weights, rows, space.cosine, space.scale), anchors=None)
    assert isinstance(space, DenseSpace)
    return indexed(space.projection, points, weights, rows, backend)


def indexed(
    projection: Projection, points: Matrix, weights: Floats, rows: Indices, backend: Backend
) -> Representatives:
    index, order, points = index_points(points, backend=backend)
    space = DenseSpace(projection, index)
    return Representatives(space, points, weights[order], rows[order], None)


def principal_axes(centred: Floats, weights: Floats, width: int) -> tuple[Floats, Floats]:
    """The leading axes of weighted rows, and their mean."""
    shares = (weights / weights.sum()).astype(np.float32)
    centre = shares @ centred
    spread = (centred - centre) * np.sqrt(shares)[:, None]
    spread /= np.abs(spread).max() or 1
    axes = randomized_svd(spread, min(width, *spread.shape), n_iter=SVD_STEPS, random_state=0)[2]
    return np.ascontiguousarray(axes.T, np.float32), centre
