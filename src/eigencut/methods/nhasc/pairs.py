"""Distances and cosines between chosen pairs of points, and NHASC's weights from them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.sources.rows import to_dense


@dataclass(frozen=True)
class Pairs:
    """The squared distance and the cosine between point i and point `index[i, j]`.

    A point at the origin has a cosine of zero with every other.
    """

    squared: Floats
    cosines: Floats


def all_others(n_points: int) -> Indices:
    """For each point, the numbers of all the rest."""
    columns = np.arange(n_points - 1, dtype=np.int32)
    return columns + (columns >= np.arange(n_points)[:, None])


def measure_pairs(points: Matrix, index: Indices) -> Pairs:
    products = _products(points, index)
    own = _products(points, np.arange(len(index))[:, None])[:, 0]
    lengths = np.where(own > 0, np.sqrt(own), np.inf)
    squared = (own[:, None] + own[index] - 2 * products).clip(0)
    return Pairs(squared, products / lengths[:, None] / lengths[index])


def _products(points: Matrix, index: Indices) -> Floats:
    n_points, count = index.shape
    if count >= n_points - 1:
        return np.take_along_axis(to_dense(points @ points.T), index, axis=1)

    def of_block(rows: slice) -> Floats:
        if sp.issparse(points):
            return np.stack([(points[rows] * points[to]).sum(1) for to in index[rows].T], axis=1)
        return (points[index[rows]] @ points[rows, :, None])[..., 0]

    work = points.size / n_points * (1 if sp.issparse(points) else 8 * count)
    return fill_blocks(of_block, n_points, rows_per_block(work))


def gaussian(squared: Floats, scale: Floats | float) -> Floats:
    """exp(-squared / (2 scale^2)), and zero where the scale is not positive."""
    with np.errstate(all="ignore"):
        return np.where(scale > 0, np.nan_to_num(np.exp(squared / (-2 * scale * scale))), 0)


def heaviest(index: Indices, weights: Floats, count: int) -> tuple[Indices, Floats]:
    """Keep each row's `count` largest weights."""
    if count >= index.shape[1]:
        return index, weights
    kept = np.argpartition(-weights, count, axis=1)[:, :count]
    return np.take_along_axis(index, kept, axis=1), np.take_along_axis(weights, kept, axis=1)
