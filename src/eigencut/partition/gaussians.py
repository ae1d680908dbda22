"""Mixtures of Gaussians, fitted by expectation-maximisation from a first labelling.

scikit-learn's takes no weights, and its set-up alone costs more than a whole small fit here.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigencut.compute.types import Array

MOST_ROUNDS = 12
# Rounds end when no membership moves by more than this.
SETTLED = 0.05
# Each covariance leans on the pooled one as if on this many rows a feature, and the pooled one
# on a sphere likewise.
POOLED_ROWS = 5
SPHERE_ROWS = 0.5
# Keeps a variance or a size from being zero.
TINY = 1e-40


@dataclass(frozen=True)
class Gaussians:
    """A cluster's offsets times its `whitener` have unit variance. Spheres share one number."""

    sizes: Array
    means: Array
    whiteners: Array | float

    def squared_distances(self, points: Array) -> Array:
        """Clusters by points, in each cluster's own units."""
        if isinstance(self.whiteners, float):
            lengths = np.add.outer(np.square(self.means).sum(1), np.square(points).sum(1))
            return (lengths - 2 * self.means @ points.T) * self.whiteners**2
        whitened = (points - self.means[:, None]) @ self.whiteners
        return np.einsum("ijk,ijk->ij", whitened, whitened)

    def log_densities(self, squared: Array) -> Array:
        """Each cluster's share of the density at those distances."""
        width = self.means.shape[1]
        if isinstance(self.whiteners, float):
            peaks = width * np.log(self.whiteners)
        else:
            peaks = np.log(self.whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        heights = np.log(self.sizes / self.sizes.sum()) + peaks - width / 2 * np.log(2 * np.pi)
        return heights[:, None] - squared / 2

    def label(self, points: Array) -> Array:
        squared = self.squared_distances(points.astype(np.float64))
        return self.log_densities(squared).argmax(axis=0).astype(np.int32)


@dataclass(frozen=True)
class Fit:
    """A mixture, the points' labels under it, and their mean log density."""

    gaussians: Gaussians
    labels: Array
    log_density: float


def fits(points: Array, weights: Array, labels: Array, spheres: bool) -> Iterator[Fit]:
    """Yield the fit after each round. The clusters are ellipsoids, or equal `spheres`."""
    points, weights = points.astype(np.float64), weights / weights.mean()
    n_points, width = points.shape
    shares = np.eye(labels.max() + 1)[:, labels]
    for _ in range(MOST_ROUNDS):
        own = shares * weights
        gaussians = _spheres(points, own) if spheres else _ellipsoids(points, own)
        squared, sizes = gaussians.squared_distances(points), gaussians.sizes[:, None]
        # Measure each point as if it were left out, or it would hold its own cluster in place.
        own = np.minimum(own, 1)
        if not spheres:
            prior = POOLED_ROWS * width
            squared /= (1 - own * squared * ((1 + prior / n_points) / (sizes + prior))).clip(0.1)
        logs = gaussians.log_densities(squared / np.square(1 - own / (sizes + 1)))
        highest = logs.max(axis=0)
        previous, shares = shares, np.exp(logs - highest)
        totals = shares.sum(axis=0)
        shares /= totals
        log_density = float(weights @ (highest + np.log(totals))) / n_points
        yield Fit(gaussians, logs.argmax(axis=0).astype(np.int32), log_density)
        if np.abs(shares - previous).max() < SETTLED:
            return


def _spheres(points: Array, shares: Array) -> Gaussians:
    sizes = shares.sum(axis=1) + TINY
    means = shares @ points / sizes[:, None]
    scatter = shares.sum(axis=0) @ np.square(points).sum(1) - sizes @ np.square(means).sum(1)
    return Gaussians(sizes, means, float(max(scatter / points.size, TINY)) ** -0.5)


def _ellipsoids(points: Array, shares: Array) -> Gaussians:
    n_points, width = points.shape
    sizes = shares.sum(axis=1) + TINY
    means = shares @ points / sizes[:, None]
    offsets = points - means[:, None]
    scatters = (offsets * shares[:, :, None]).transpose(0, 2, 1) @ offsets
    pooled = scatters.sum(axis=0) / n_points
    pooled += np.eye(width) * (pooled.trace() * SPHERE_ROWS / n_points + TINY)
    prior = POOLED_ROWS * width
    factors = np.linalg.cholesky((scatters + prior * pooled) / (sizes + prior)[:, None, None])
    return Gaussians(sizes, means, np.linalg.inv(factors).transpose(0, 2, 1))
