"""S = W D^(-1/2), for the landmarks' similarities W to the points and the degrees D of W^T W.

A dense W is only ever made for a block of points, and W^T W is never made. Here a point is a row,
so these matrices are the transposes of the published ones.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from eigencut.compute.threads import fill_blocks, map_blocks
from eigencut.compute.types import Floats, Indices, Matrix, Sparse
from eigencut.eigen.multilevel import Spectrum
from eigencut.neighbors.projection import unit_rows
from eigencut.sources.rows import to_dense

# What an autoencoder is shown for the points with these numbers, in float32.
Inputs = Callable[[Indices], Floats]

# Points in a block of a dense W: a few megabytes.
BLOCK_POINTS = 1024
# A block of a sparse W is larger, as each costs SciPy a fraction of a millisecond.
SPARSE_BLOCK_POINTS = 8192
# Threads sum this many runs of blocks, so that few partial sums are held at once.
MOST_RUNS = 8
# The median distance is taken over about this many points.
MEDIAN_POINTS = 1000
# A point's similarities are at least exp(-FARTHEST), or an outlier's degree would underflow.
FARTHEST = 30.0
# Diffusion fades the first unwanted direction to about this share. At a third, long clusters are
# still cut in two; at a thirtieth, those that touch start to merge.
FADED = 0.1
# A tenth of a large cluster's length still outweighs a small one. So while the wanted directions
# keep this much, and no clusters can merge, the unwanted one fades on to GONE.
INTACT, GONE = 0.9, 0.001
# A walk this long crosses any chain of a thousand landmarks that is worth calling connected.
MOST_STEPS = 2**14
# Products of smaller entries are subnormal in float32, and a hundred times slower.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Gaussian:
    """W between all points and all landmarks, which are in units of sqrt(2) sigma."""

    points: Floats
    landmarks: Floats

    @classmethod
    def at_median(cls, points: Floats, landmarks: Floats) -> Self:
        some = points[:: len(points) // MEDIAN_POINTS + 1]
        unit = np.float32(np.sqrt(2) * np.median(cdist(some, landmarks)) or 1)
        return cls(points / unit, landmarks / unit)

    def block(self, rows: slice | Indices) -> Floats:
        points, landmarks = self.points[rows], self.landmarks
        lengths = (points * points).sum(1)[:, None] + (landmarks * landmarks).sum(1)
        return np.exp((2 * points @ landmarks.T - lengths).clip(-FARTHEST, 0))


@dataclass(frozen=True)
class Similarity:
    """S is `w` with each point's row times its `scale`. A point counts as `copies` of itself."""

    w: Gaussian | Sparse
    scale: Floats
    copies: Floats

    @classmethod
    def normalised(cls, w: Gaussian | Sparse, copies: Floats) -> Self:
        """The degrees are W^T (W 1): two passes over the points."""
        plain = cls(w, np.ones(len(copies)), copies)
        totals = plain.sum_blocks(lambda block, rows: copies[rows] @ block)
        return replace(plain, scale=plain.times(totals) ** -0.5)

    def block(self, rows: slice | Indices) -> Matrix:
        if isinstance(self.w, Gaussian):
            return self.w.block(rows) * self.scale[rows, None]
        return self._sparse[rows]

    @cached_property
    def _sparse(self) -> Sparse:
        return sp.diags_array(self.scale) @ self.w

    def _block_size(self) -> int:
        return BLOCK_POINTS if isinstance(self.w, Gaussian) else SPARSE_BLOCK_POINTS

    def times(self, vectors: Floats) -> Floats:
        """From vectors over the landmarks to vectors over the points."""
        size = self._block_size()
        return fill_blocks(lambda rows: self.block(rows) @ vectors, len(self.scale), size)

    def sum_blocks(self, term: Callable[[Matrix, slice], Matrix]) -> Matrix:
        """Sum a term over the blocks of S."""
        n_points, size = len(self.scale), self._block_size()

        def of_run(run: slice) -> Any:
            blocks = (slice(start, start + size) for start in range(run.start, run.stop, size))
            return sum(term(self.block(rows), rows) for rows in blocks)

        return reduce(
            operator.add, map_blocks(of_run, n_points, size * (n_points // (MOST_RUNS * size) + 1))
        )

    def gram(self) -> Floats:
        """Landmarks by landmarks, with the squared singular values of S as its eigenvalues."""

        def term(block: Matrix, rows: slice) -> Matrix:
            weighted = sp.diags_array(np.sqrt(self.copies[rows])) @ block
            return weighted.T @ weighted

        return to_dense(self.sum_blocks(term))

    def singular(self, count: int) -> Spectrum:
        """The leading singular vectors over the points, as a spectrum of W^T W's Laplacian."""
        # Asking LAPACK for a subset can fail where eigenvalues repeat.
        squares, vectors = np.linalg.eigh(self.gram())
        squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
        points = self.times(vectors / np.sqrt(squares.clip(NEGLIGIBLE)))
        return Spectrum((1 - squares).clip(0), points.astype(np.float32), 0.0)

    def ritz(self, code: Floats) -> Spectrum:
        """`code`, with the estimates of the Laplacian's eigenvalues that its span gives."""
        # The span is that of D^(1/2) code. It is made orthonormal through its small Gram matrix.
        roots, weights = np.sqrt(self.copies) / self.scale, self.copies / self.scale

        def overlaps(block: Matrix, rows: slice) -> Floats:
            spanning = code[rows] * roots[rows, None]
            return spanning.T @ spanning

        sizes, axes = np.linalg.eigh(self.sum_blocks(overlaps))
        kept = sizes > NEGLIGIBLE * sizes[-1]
        images = self.sum_blocks(lambda block, rows: block.T @ (code[rows] * weights[rows, None]))
        images = images @ (axes[:, kept] / np.sqrt(sizes[kept]))
        squares, rotation = np.linalg.eigh(images.T @ images)
        images = images @ rotation
        # For a unit vector v with the estimate t, |A v - t v|^2 = |A v|^2 - t^2.
        lengths = self.sum_blocks(lambda block, rows: self.copies[rows] @ (block @ images) ** 2)
        residual = float(np.sqrt((lengths - squares**2).max(initial=0)))
        return Spectrum((1 - squares[::-1]).clip(0), code, residual)


def centred(s: Similarity) -> Inputs:
    """Rows of S, centred and of total variance one.

    A wide Gaussian's rows differ little from their mean, and only that is worth learning.
    """
    shares = s.copies / s.copies.sum()
    energy = s.sum_blocks(lambda block, rows: shares[rows] @ (block * block).sum(axis=1))
    mean = s.sum_blocks(lambda block, rows: shares[rows] @ block)
    spread = np.sqrt(max(energy - mean @ mean, np.finfo(np.float32).eps * (mean @ mean)))
    return lambda rows: ((to_dense(s.block(rows)) - mean) / spread).astype(np.float32)


def diffused(s: Similarity, n_clusters: int) -> tuple[Inputs, int]:
    """Rows of S times a power of its Gram matrix, at unit length, and that power's exponent.

    They have S's singular vectors, but the first `n_clusters` now stand far above the rest.
    """
    power, exponent = s.gram().astype(np.float32), 1
    values = np.linalg.eigvalsh(power).clip(0, 1)
    wanted, unwanted = values[-n_clusters:].min(), values[:-n_clusters].max(initial=0)
    while exponent < MOST_STEPS:
        # Doubling stops at the exponent whose logarithm is nearest to the one that fades enough.
        enough = GONE if wanted ** (2 * exponent) > INTACT else FADED
        if unwanted ** (exponent * np.sqrt(2)) <= enough:
            break
        power[power < NEGLIGIBLE] = 0
        power, exponent = power @ power.T, 2 * exponent
    power[power < NEGLIGIBLE] = 0
    return lambda rows: unit_rows(s.block(rows).astype(np.float32) @ power), exponent
