"""From dense rows to the float32 features in which distances are measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.threads import fill_blocks, map_blocks
from eigencut.compute.types import Array, Floats, Matrix
from eigencut.neighbors.dense_search import Panels, exact_neighbours
from eigencut.neighbors.kmeans import group_totals
from eigencut.neighbors.products import project
from eigencut.sources.rows import require_finite, sample_block_rows, to_dense

# Search time grows with the width, and later principal components are mostly noise.
MOST_WIDTH = 48
# The width doubles while more than this share of what neighbours have in common lies beyond it,
# as measured on this many rows. It is 0.07 for handwriting, and 0 if the rest is noise.
MOST_UNSEEN = 0.2
UNSEEN_PROBES = 128
# Even a random projection this wide keeps all distances to about a tenth.
WIDEST = 384
# Fewer components do if they hold this share of the variance found, but never fewer than this:
# a few strong directions must not hide the rest.
VARIANCE_KEPT = 0.92
LEAST_WIDTH = 32
# Spare directions that make the randomised PCA accurate enough for neighbours.
SPARE_DIRECTIONS = 16
# Values converted at a time: they stay in cache for the product that follows.
TILE_VALUES = 2**17
# Features are clipped here so that squared distances cannot overflow float32.
FARTHEST = 1e15
# Rows beyond this multiple of nearly all the others are wild, and set neither scale nor axes.
WILD = 1e3
# The origin and that multiple are gauged on this many rows: the fewer, the wider they are.
GAUGE_ROWS = (32, 256)
GAUGE_VALUES = 2**20
# An ordinary row is at most this many times as far from the axes as the median row.
THICKEST = 2.0
# Rows, or columns, in each thread's share of a product.
PRODUCT_BLOCK = 1024


@dataclass(frozen=True)
class Projection:
    """features = (row - origin) * scale @ axes, with rows made unit length first if `cosine`.

    A row of zeros has no direction, so under `cosine` its features are NaN. Ordinary rows lie
    within `thickness` of the axes through `centre`, which is measured as `centred` rows are.
    """

    cosine: bool
    origin: Floats
    scale: float
    axes: Floats | None
    centre: Floats | None = None
    thickness: float = 0.0

    def __call__(self, block: Matrix, *, backend: Backend = HOST) -> Floats:
        return np.asarray(self.for_search(block, backend))

    def for_search(self, block: Matrix, backend: Backend) -> Matrix:
        """The features, left on the back end's device, where a search will want them."""
        return backend.version_of(Projection.on_host)(self, to_dense(block))

    @cached_property
    def _packed_axes(self) -> Floats | None:
        return None if self.axes is None else Panels.pack(self.axes.T).values

    def on_host(self, block: Array) -> Floats:
        width = block.shape[1] if self.axes is None else self.axes.shape[1]
        features = np.empty((len(block), width), np.float32)
        # float32 is enough unless the input or the scale holds more digits or is beyond its range.
        plain_scale = math.frexp(self.scale)[0] == 0.5 and 1 / FARTHEST < self.scale < FARTHEST
        dtype = np.float32 if plain_scale and np.can_cast(block.dtype, np.float32) else np.float64
        is_converted = self.cosine or block.dtype != dtype
        step = max(16, TILE_VALUES // block.shape[1] // 16 * 16) if is_converted else len(block)
        with np.errstate(all="ignore"):
            origin: Array = self.origin.astype(dtype)
            for start in range(0, len(block), step):
                tile, out = block[start : start + step], features[start : start + step]
                tile = unit_rows(tile) if self.cosine else tile
                project(tile, origin, self.scale, self._packed_axes, out)
        if not (features.max() < FARTHEST and features.min() > -FARTHEST):
            require_finite(block)
            np.nan_to_num(features, copy=False).clip(-FARTHEST, FARTHEST, out=features)
        if self.cosine:
            features[~block.any(axis=1)] = np.nan
        return features

    def centred(self, block: Matrix) -> Floats:
        """The features before they are taken along the axes."""
        return replace(self, axes=None).on_host(to_dense(block))

    def with_axes(self, axes: Floats, centred: Floats, centre: Floats) -> "Projection":
        """Gauge the thickness on a sample of `centred` rows."""
        offsets = centred[:: len(centred) // GAUGE_ROWS[1] + 1] - centre
        usual, most = np.quantile(_residuals(offsets, axes), [0.5, 0.99])
        thickness = float(min(most, THICKEST * usual))
        return replace(self, axes=axes, centre=centre, thickness=thickness)

    def excess(self, block: Matrix) -> Floats:
        """The squared distance of rows from the axes, beyond that of ordinary ones."""
        if self.axes is None or self.centre is None:
            return np.zeros(block.shape[0], np.float32)
        residuals = _residuals(self.centred(block) - self.centre, self.axes)
        return np.square(np.nan_to_num(residuals - self.thickness).clip(0, FARTHEST))


def _residuals(offsets: Floats, axes: Floats) -> Floats:
    offsets -= (offsets @ axes) @ axes.T
    with np.errstate(over="ignore"):
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def unit_rows(block: Array) -> Floats:
    """Scale rows to unit length. A row of zeros stays at the origin."""
    block = block.astype(np.result_type(block.dtype, np.float32), copy=False)
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
        extreme = (lengths < 1 / FARTHEST) | (lengths > FARTHEST)
        units = block / lengths[:, None]
        if extreme.any():  # their squares may have left the type's range
            lengths = np.hypot.reduce(block[extreme], axis=1, keepdims=True, dtype=float, initial=0)
            units[extreme] = block[extreme] / np.where(lengths > 0, lengths, 1)
    return units


def line_keys(points: Floats) -> Floats:
    """Each point's place along one fixed line in general position."""
    direction = np.sin(np.arange(1.0, points.shape[1] + 1) ** 2)
    return np.einsum("ij,j->i", points, direction / np.linalg.norm(direction))


def fit_projection(
    sample: Array,
    weights: Floats,
    cosine: bool,
    width: int = MOST_WIDTH,
    unit_free: bool = False,
    *,
    backend: Backend = HOST,
) -> Projection:
    """Centre and scale, and keep the leading principal components of wide data.

    If `unit_free`, the input's unit does not even change how features are rounded, which can tip
    a close cut. Otherwise the scale is a power of two, and narrow types are measured faster.
    """
    sample = unit_rows(sample) if cosine else sample
    # A middling row, unlike the mean, is not dragged away by an outlier or moved by repeats.
    gauged = int(np.clip(GAUGE_VALUES // sample.shape[1], *GAUGE_ROWS))
    some = sample if unit_free else sample[:: len(sample) // gauged + 1]
    in_line = np.unique(line_keys(some), return_index=True)[1]
    origin = some[in_line[len(in_line) // 2]].astype(np.float64)
    distinct = some[in_line[:: len(in_line) // (gauged + 1) + 1]]
    extent = np.maximum(sample.max(0) - origin, origin - sample.min(0)).max()
    usual = float(np.quantile(np.abs(distinct - origin).max(axis=1), 0.99, method="lower"))
    has_wild = 0 < WILD * usual < extent
    extent = max(float(WILD * usual if has_wild else extent) or 1.0, 1e-300)
    plain = Projection(
        False, origin, 1 / extent if unit_free else 2.0 ** -math.frexp(extent)[1], None
    )
    if sample.shape[1] <= width:
        return replace(plain, cosine=cosine)
    if unit_free:  # nor does the rows' order, or whether copies are given as a weight
        copy_of = np.unique(line_keys(sample), return_inverse=True)[1]
        sample, weights = sample[in_line], group_totals(copy_of, weights)
    block = sample_block_rows(sample.shape[1], backend)
    points = fill_blocks(lambda rows: plain.on_host(sample[rows]), len(sample), block)
    points = points.clip(-1, 1) if has_wild else points
    gauge, centre = points[:: len(points) // GAUGE_ROWS[1] + 1].copy(), points.mean(axis=0)
    axes = _principal_axes(points, weights, width, backend)
    return replace(plain, cosine=cosine).with_axes(axes, gauge, centre)


def covariance_product(points: Floats) -> Callable[[Floats], Floats]:
    """The function that multiplies a basis by points.T @ points."""

    def times(basis: Floats) -> Floats:
        def of_rows(rows: slice) -> Floats:
            return points[rows].T @ (points[rows] @ basis)

        return np.sum(map_blocks(of_rows, len(points), PRODUCT_BLOCK), axis=0)

    return times


def _principal_axes(points: Floats, weights: Floats, width: int, backend: Backend) -> Floats:
    shares = (weights / weights.sum()).astype(np.float32)
    points -= shares @ points
    points *= np.sqrt(shares)[:, None]
    axes = _leading_axes(points, width, backend)
    while width < min(*points.shape, WIDEST) and _unseen_share(points, axes) > MOST_UNSEEN:
        width *= 2
        axes = _leading_axes(points, width, backend)
    return axes


def _unseen_share(points: Floats, axes: Floats) -> float:
    """The share of the covariance between nearest neighbours that the axes leave out."""
    seen = fill_blocks(lambda rows: points[rows] @ axes, len(points), PRODUCT_BLOCK)
    probes = np.arange(0, len(points), len(points) // UNSEEN_PROBES + 1)
    found = exact_neighbours(seen[probes], seen, 2)
    # A copy shares its noise too.
    probes, nearest = probes[found.squared[:, 1] > 0], found.index[found.squared[:, 1] > 0, 1]
    shared = float(np.vdot(points[probes], points[nearest]))
    return 1 - float(np.vdot(seen[probes], seen[nearest])) / shared if shared > 0 else 0.0


def _leading_axes(points: Floats, width: int, backend: Backend) -> Floats:
    n_rows, n_columns = points.shape
    if not width + SPARE_DIRECTIONS < n_rows < n_columns:
        return _leading_directions(points, width, backend)
    # Mixes of the rows are then the smaller problem.
    mixes = _leading_directions(points.T, width, backend)
    axes = fill_blocks(lambda columns: points[:, columns].T @ mixes, n_columns, PRODUCT_BLOCK)
    return _orthonormal(axes)


def _orthonormal(basis: Floats) -> Floats:
    return np.ascontiguousarray(scipy.linalg.qr(basis, mode="economic", check_finite=False)[0])


def _leading_directions(points: Floats, width: int, backend: Backend) -> Floats:
    covariance_times = backend.version_of(covariance_product)(points)
    n_directions = min(width + SPARE_DIRECTIONS, points.shape[1])
    # Any start in general position will do, and one for all seeds gives them the same axes.
    start = np.random.default_rng(0).standard_normal((points.shape[1], n_directions), np.float32)
    basis = _orthonormal(covariance_times(start))
    images = covariance_times(basis)
    variances, rotation = np.linalg.eigh((basis.T @ images).astype(np.float64))
    held = variances[::-1].cumsum()
    enough = np.searchsorted(held, VARIANCE_KEPT * held[-1]) + 1
    width = np.clip(enough, LEAST_WIDTH * width // MOST_WIDTH, width)
    # The images are one step nearer to the true directions than the basis is.
    return _orthonormal(images @ rotation[:, ::-1][:, :width].astype(np.float32))
