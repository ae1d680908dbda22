"""Mixtures of Gaussians, fitted by expectation-maximisation from a first labelling.

scikit-learn's takes no weights, and its set-up alone costs more than a whole small fit here.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices, Labels

MOST_ROUNDS = 15
# Rounds end when less than this share of the points changes cluster.
SETTLED = 0.002
# Each covariance leans on the pooled one as if on this many rows a feature.
POOLED_ROWS = 0.5
# This share of the pooled variance is added in every direction, as some are flat.
RIDGE = 0.02


@cache
def _pairs(width: int) -> tuple[Indices, Indices]:
    first, second = np.triu_indices(width + 1)
    return first, second


def _monomials(points: Floats) -> Floats:
    """Every product of two of (features, 1), by points. Both steps are linear in these."""
    first, second = _pairs(points.shape[1])
    columns = np.vstack([points.T, np.ones(len(points))])
    return columns[first] * columns[second]


@dataclass(frozen=True)
class Mixture:
    """Each cluster's share of the density, as a quadratic form for its logarithm."""

    coefficients: Floats

    def log_densities(self, points: Floats) -> Floats:
        """Clusters by points."""
        return self.coefficients @ _monomials(points)

    def label(self, points: Floats) -> Labels:
        return fill_blocks(
            lambda rows: self.log_densities(points[rows]).argmax(axis=0).astype(np.int32),
            len(points),
            rows_per_block(self.coefficients.size + 16 * self.coefficients.shape[1]),
        )


def fit_mixture(
    points: Floats,
    weights: Floats,
    labels: Labels,
    rounds: int = MOST_ROUNDS,
    settled: float = SETTLED,
) -> tuple[Mixture, Labels]:
    """Return the mixture, and the points' labels under it."""
    monomials, weights = _monomials(points), weights / weights.mean()
    shares = np.equal.outer(np.arange(labels.max() + 1), labels) * weights
    for _ in range(rounds):
        mixture = _maximise(shares @ monomials.T, points.shape[1])
        logs = mixture.coefficients @ monomials
        previous, labels = labels, logs.argmax(axis=0).astype(np.int32)
        if np.count_nonzero(previous != labels) <= settled * len(labels):
            break
        logs -= logs.max(axis=0)
        shares = np.exp(logs.clip(-60, out=logs), out=logs)  # denormal numbers are slow
        shares *= weights / shares.sum(axis=0)
    return mixture, labels


def _maximise(sums: Floats, width: int) -> Mixture:
    first, second = _pairs(width)
    moments = np.empty((len(sums), width + 1, width + 1))
    moments[:, first, second] = moments[:, second, first] = sums
    sizes = moments[:, -1:, -1:] + 1e-9
    means = moments[:, :-1, -1:] / sizes
    scatters = moments[:, :-1, :-1] - means * moments[:, -1:, :-1]
    pooled, prior = scatters.sum(axis=0) / sizes.sum(), POOLED_ROWS * width
    # The second term stays above the rounding of the moments.
    ridge = RIDGE * abs(pooled.trace()) / width + 1e-12 * (np.square(means).max() + 1e-40)
    covariances = (scatters + prior * pooled) / (sizes + prior) + ridge * np.eye(width)
    precisions = np.linalg.inv(covariances)
    pulls = precisions @ means
    heights = 2 * np.log(sizes / sizes.sum()).ravel() - np.linalg.slogdet(covariances)[1]
    moments[:, :-1, :-1], moments[:, :-1, -1:] = -precisions, pulls
    moments[:, -1, -1] = heights - (pulls * means).sum(axis=(1, 2)) - width * np.log(2 * np.pi)
    return Mixture(moments[:, first, second] * np.where(first == second, 0.5, 1))
