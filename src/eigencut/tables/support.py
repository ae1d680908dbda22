"""Flags, codes, small counts and categories, as far as the other columns bear them out.

A neighbour graph falls apart along any such column, however irrelevant. So each is replaced by
what the other columns predict of it, which is smooth, and nothing if it is unrelated. They predict
through the factors that columns share beyond chance, as in joint correspondence analysis.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh
from threadpoolctl import threadpool_limits

# More factors than the engine compares rows in would be lost there.
_MOST_FACTORS = 48
# Up to this width, all eigenvectors cost less than iterating for a few.
_DENSE_WIDTH = 200
# Factors need only be told from chance, which is known to a few percent.
_TOLERANCE = 1e-3
# Beside a column's variance of 1. It steadies a factor that the other columns hardly hold.
_RIDGE = 0.05
# Chance explains a share of factors / rows, and seldom this many times as much.
_TIMES_CHANCE = 3
# Directions this much weaker than the strongest are rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Discrete:
    """A column as each row's level, and the coordinates of each level."""

    codes: np.ndarray
    coordinates: np.ndarray

    def shares(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.coordinates)) / len(self.codes)

    def standardised(self) -> np.ndarray:
        """The coordinates, with mean 0 and a total variance of 1 over the rows."""
        shares = self.shares()
        centred = self.coordinates - shares @ self.coordinates
        return centred / (np.sqrt((shares @ centred**2).sum()) or 1)


@dataclass(frozen=True)
class Scores:
    """A row's scores are `numbers @ of_numbers`, plus `of_levels` at each column's level.

    `support` is the share of each discrete column's variance that the others explain.
    """

    support: np.ndarray
    of_numbers: np.ndarray
    of_levels: list[np.ndarray]


def learn_scores(numbers: np.ndarray, columns: list[Discrete]) -> Scores:
    """Where there are no numbers and no support, the scores are plain principal components."""
    n_rows, n_numbers = numbers.shape
    spreads = numbers.std(axis=0, dtype=float)
    spreads[spreads == 0] = 1
    standard = (numbers - numbers.mean(axis=0, dtype=float)) / spreads
    bases = [column.standardised() for column in columns]
    own = [base.T * column.shares() @ base for base, column in zip(bases, columns, strict=True)]
    blocks = [slice(*pair) for pair in pairwise(np.cumsum([n_numbers, *map(len, own)]))]
    within = aslinearoperator(
        sparse.block_diag([sparse.diags_array(standard.var(axis=0)), *own], format="csr")
    )
    codes = np.column_stack([column.codes for column in columns])
    rng = np.random.default_rng(0)

    # With one thread, the number of cores cannot change a score.
    with threadpool_limits(1):
        shuffled = rng.permuted(standard, axis=0), rng.permuted(codes, axis=0)
        chance = _leading(_covariance(*shuffled, bases) - within, 1, rng)[0][0]
        covariance = _covariance(standard, codes, bases)
        values, factors = _leading(covariance - within, _MOST_FACTORS, rng)
        factors = factors[:, values > max(chance, _NEGLIGIBLE)]
        support, _ = _regress(covariance, factors, own, blocks)
        is_kept = support > _TIMES_CHANCE * factors.shape[1] / n_rows
        # A column that nothing bears out must not reach the scores through the others either.
        factors[n_numbers:] *= np.repeat(is_kept, list(map(len, own)))[:, None]
        support, slopes = _regress(covariance, factors, own, blocks)
        is_kept &= support > _NEGLIGIBLE
        if is_kept.any():
            slopes = [slope * kept for slope, kept in zip(slopes, is_kept, strict=True)]
            loadings = _predictions(factors, slopes, blocks)
        elif n_numbers:
            loadings = factors[:, :0]
        else:
            values, loadings = _leading(covariance, _MOST_FACTORS, rng)
            loadings = loadings[:, values > _NEGLIGIBLE * values[-1]]
    return Scores(
        support * is_kept,
        loadings[:n_numbers] / spreads[:, None],
        [base @ loadings[block] for base, block in zip(bases, blocks, strict=True)],
    )


def _covariance(numbers: np.ndarray, codes: np.ndarray, bases: list[np.ndarray]) -> LinearOperator:
    """Of the numbers and the levels' coordinates, without a dense copy of either."""
    (n_rows, n_columns), n_numbers = codes.shape, numbers.shape[1]
    levels = sparse.block_diag([sparse.coo_array(base) for base in bases], format="csr")
    starts = np.cumsum([0, *map(len, bases[:-1])])
    indicators = sparse.csr_array(
        (np.ones(codes.size), (codes + starts).ravel(), np.arange(n_rows + 1) * n_columns),
        shape=(n_rows, levels.shape[0]),
    )

    def times(vectors: np.ndarray) -> np.ndarray:
        rows = numbers @ vectors[:n_numbers] + indicators @ (levels @ vectors[n_numbers:])
        return np.concatenate([numbers.T @ rows, levels.T @ (indicators.T @ rows)]) / n_rows

    width = n_numbers + levels.shape[1]
    return LinearOperator((width, width), times, matmat=times, dtype=float)


def _leading(
    matrix: LinearOperator, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    width = matrix.shape[0]
    if width <= _DENSE_WIDTH:
        values, vectors = np.linalg.eigh(matrix @ np.eye(width))
    else:
        values, vectors = eigsh(matrix, count, which="LA", v0=rng.random(width), tol=_TOLERANCE)
    return values[-count:], vectors[:, -count:]


def _regress(
    covariance: LinearOperator, factors: np.ndarray, own: list[np.ndarray], blocks: list[slice]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each column on the factors without its own part: the variance explained, and the slopes."""
    with_factors = covariance @ factors
    among_factors = factors.T @ with_factors
    support, slopes = [], []
    for variance, block in zip(own, blocks, strict=True):
        part = factors[block]
        with_rest = with_factors[block] - variance @ part
        among_rest = among_factors - part.T @ with_factors[block] - with_rest.T @ part
        slope = np.linalg.solve(among_rest + _RIDGE * np.eye(len(among_rest)), with_rest.T)
        support.append(np.trace(slope.T @ among_rest @ slope))
        slopes.append(slope)
    return np.array(support), slopes


def _predictions(factors: np.ndarray, slopes: list[np.ndarray], blocks: list[slice]) -> np.ndarray:
    """The map from a row to all predictions, in the few directions that they span."""
    left, strengths, _ = np.linalg.svd(np.hstack(slopes), full_matrices=False)
    rank = np.count_nonzero(strengths > _NEGLIGIBLE * strengths[0])
    axes = left[:, :rank] / strengths[:rank]
    loadings = factors @ (left * strengths)[:, :rank]
    for slope, block in zip(slopes, blocks, strict=True):
        loadings[block] -= factors[block] @ (slope @ slope.T) @ axes
    return loadings
