"""S = W D^(-1/2), for the landmarks' similarities W to the points and the degrees D of W^T W.

A dense W is only ever made for a block of points, and W^T W is never made. Here a point is a row,
so these matrices are the transposes of the published ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from types import ModuleType
from typing import Any, Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from eigencut.compute.rows import to_dense
from eigencut.compute.threads import fill_blocks, map_blocks
from eigencut.compute.types import Array, Matrix, Sparse
from eigencut.stages.eigenvectors import Spectrum

# Points in a block of a dense W: a few megabytes.
BLOCK_POINTS = 1024
# The median distance is taken over about this many points.
MEDIAN_POINTS = 1000
# A point's similarities are at least exp(-FARTHEST), or an outlier's degree would underflow.
FARTHEST = 30.0
# The squared eigenvalues of a power of the Gram matrix sum to the number of groups that it still
# tells apart. Diffusion stops within this factor of the clusters wanted, and never goes below them.
SETTLED = 1.1
# A walk of 2^14 steps crosses any chain of a thousand landmarks that is worth calling connected.
MOST_SQUARINGS = 14
# Products of smaller entries are subnormal in float32, and a hundred times slower.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Gaussian:
    """W between all points and all landmarks, which are in units of sqrt(2) sigma."""

    points: Any
    landmarks: Any

    @classmethod
    def at_median(cls, points: Array, landmarks: Array) -> Self:
        some = points[:: len(points) // MEDIAN_POINTS + 1]
        unit = np.float32(np.sqrt(2) * np.median(cdist(some, landmarks)) or 1)
        return cls(points / unit, landmarks / unit)

    def block(self, rows: Any, xp: ModuleType = np) -> Any:
        """W at `rows`. The arrays are NumPy's or, with `xp`, PyTorch's."""
        points, landmarks = self.points[rows], self.landmarks
        lengths = (points * points).sum(1)[:, None] + (landmarks * landmarks).sum(1)
        return xp.exp((2 * points @ landmarks.T - lengths).clip(-FARTHEST, 0))


@dataclass(frozen=True)
class Similarity:
    """S is `w` with each point's row times its `scale`. A point counts as `copies` of itself."""

    w: Gaussian | Sparse
    scale: Array
    copies: Array

    @classmethod
    def normalised(cls, w: Gaussian | Sparse, copies: Array) -> Self:
        """The degrees are W^T (W 1): two passes over the points."""
        plain = cls(w, np.ones(len(copies)), copies)
        totals = plain.sum_blocks(lambda block, rows: copies[rows] @ block)
        return replace(plain, scale=plain.times(totals) ** -0.5)

    def _block(self, rows: slice) -> Matrix:
        if isinstance(self.w, Gaussian):
            return self.w.block(rows) * self.scale[rows, None]
        return sp.diags_array(self.scale[rows]) @ self.w[rows]

    def _block_size(self) -> int:
        return BLOCK_POINTS if isinstance(self.w, Gaussian) else len(self.scale)

    def times(self, vectors: Array) -> Array:
        """From vectors over the landmarks to vectors over the points."""
        size = self._block_size()
        return fill_blocks(lambda rows: self._block(rows) @ vectors, len(self.scale), size)

    def sum_blocks(self, term: Callable[[Matrix, slice], Array]) -> Array:
        """Sum a term over the blocks of S, in at most eight runs so that few sums are held."""
        n_points, size = len(self.scale), self._block_size()

        def of_run(run: slice) -> Any:
            blocks = (slice(start, start + size) for start in range(run.start, run.stop, size))
            return sum(term(self._block(rows), rows) for rows in blocks)

        return reduce(np.add, map_blocks(of_run, n_points, size * (n_points // (8 * size) + 1)))

    def gram(self) -> Array:
        """Landmarks by landmarks, with the squared singular values of S as its eigenvalues."""

        def term(block: Matrix, rows: slice) -> Array:
            weighted = sp.diags_array(np.sqrt(self.copies[rows])) @ block
            return to_dense(weighted.T @ weighted)

        return self.sum_blocks(term)

    def singular(self, count: int) -> Spectrum:
        """The leading singular vectors over the points, as a spectrum of W^T W's Laplacian."""
        # Asking LAPACK for a subset can fail where eigenvalues repeat.
        squares, vectors = np.linalg.eigh(self.gram())
        squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
        points = self.times(vectors / np.sqrt(squares.clip(NEGLIGIBLE)))
        return Spectrum((1 - squares).clip(0), points.astype(np.float32), 0.0)

    def ritz(self, code: Array) -> Spectrum:
        """`code`, with the estimates of the Laplacian's eigenvalues that its span gives."""
        roots = np.sqrt(self.copies)[:, None]
        basis = scipy.linalg.orth(code * roots / self.scale[:, None]) * roots
        images = self.sum_blocks(lambda block, rows: block.T @ basis[rows])
        squares, rotation = np.linalg.eigh(images.T @ images)
        errors = self.times(images @ rotation) * roots - basis / roots @ rotation * squares
        residual = float(np.linalg.norm(errors, axis=0).max(initial=0))
        return Spectrum((1 - squares[::-1]).clip(0), code, residual)


def diffusion(gram: Array, n_clusters: int) -> tuple[Array, int]:
    """Square `gram` until little more than the clusters is left. Return the power and its exponent.

    S times this has S's singular vectors, but the wanted ones now stand far above the rest.
    """
    power, exponent = gram.astype(np.float32), 1
    for _ in range(MOST_SQUARINGS):
        power[power < NEGLIGIBLE] = 0
        if np.square(power).sum() <= SETTLED * n_clusters:
            break
        squared = power @ power.T
        if np.square(squared).sum() < n_clusters:
            break
        power, exponent = squared, 2 * exponent
    return power, exponent
