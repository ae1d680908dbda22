"""Mixtures of Gaussians, fitted by expectation-maximisation from a first labelling.

scikit-learn's takes no weights, and its set-up alone costs more than a whole small fit here.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from eigencut.compute.jit import kernel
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
    labels, width = labels.astype(np.int32), points.shape[1]
    for _ in range(rounds):
        mixture = Mixture(shares @ monomials.T)
        _maximise(mixture.coefficients, np.zeros((len(shares) + 1, width, width)))
        shares = mixture.coefficients @ monomials
        if _expect(shares, weights, labels) <= settled * len(labels):
            break
    return mixture, labels


@kernel
def _expect(logs: Floats, weights: Floats, labels: Labels) -> int:
    """Turn log densities into weighted shares, in place. Return how many labels changed."""
    changed = 0
    for point in range(len(labels)):
        best, total = 0, 0.0
        for cluster in range(len(logs)):
            best = cluster if logs[cluster, point] > logs[best, point] else best
        highest = logs[best, point]
        for cluster in range(len(logs)):
            below = logs[cluster, point] - highest
            logs[cluster, point] = math.exp(below) if below > -30 else 0.0
            total += logs[cluster, point]
        for cluster in range(len(logs)):
            logs[cluster, point] *= weights[point] / total
        changed += labels[point] != best
        labels[point] = best
    return changed


@kernel
def _invert(matrix: Floats) -> float:
    """Gauss-Jordan, in place, for a positive definite matrix. Return its log determinant."""
    log_volume = 0.0
    for pivot in range(len(matrix)):
        value = max(matrix[pivot, pivot], 1e-300)
        log_volume += math.log(value)
        matrix[pivot, pivot] = 1
        for column in range(len(matrix)):
            matrix[pivot, column] /= value
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return log_volume


@kernel
def _maximise(sums: Floats, scatters: Floats) -> None:
    """Turn each cluster's sums of monomials into its coefficients, in place.

    `scatters` is zeroed scratch for each cluster's matrix, and then the pooled one.
    """
    count, width = len(sums), scatters.shape[1]
    means, pooled, total, farthest = np.zeros((count, width)), scatters[count], 0.0, 1e-40
    for cluster in range(count):
        size, place = sums[cluster, -1] + 1e-9, 0
        total += size
        for row in range(width):
            place += width + 1 - row
            means[cluster, row] = sums[cluster, place - 1] / size
            farthest = max(farthest, means[cluster, row] ** 2)
        place = 0
        for row in range(width):
            for column in range(row, width):
                value = sums[cluster, place] - size * means[cluster, row] * means[cluster, column]
                scatters[cluster, row, column] = value
                pooled[row, column] += value
                place += 1
            place += 1
    trace, prior = 0.0, POOLED_ROWS * width
    for row in range(width):
        trace += pooled[row, row] / total
    # The second term stays above the rounding of the moments.
    ridge = RIDGE * abs(trace) / width + 1e-12 * farthest
    for cluster in range(count):
        size, matrix = sums[cluster, -1] + 1e-9, scatters[cluster]
        for row in range(width):
            for column in range(row, width):
                value = (matrix[row, column] + prior * pooled[row, column] / total) / (size + prior)
                matrix[row, column] = matrix[column, row] = value + ridge * (row == column)
        height = 2 * math.log(size / total) - _invert(matrix) - width * math.log(2 * math.pi)
        place = 0
        for row in range(width):
            pull = 0.0
            for column in range(width):
                pull += matrix[row, column] * means[cluster, column]
                if column >= row:
                    sums[cluster, place] = -matrix[row, column] * (0.5 if row == column else 1)
                    place += 1
            sums[cluster, place] = pull
            height -= pull * means[cluster, row]
            place += 1
        sums[cluster, place] = height / 2
