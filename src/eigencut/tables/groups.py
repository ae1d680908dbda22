"""The means of many columns within groups of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eigencut.tables.columns import Column

# Enough to spread the cost of a call, and few enough to stay in the processor's cache.
_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class GroupMeans:
    """`sizes` and `inside` have a row for each group. A mean of nothing is the overall one."""

    sizes: np.ndarray
    inside: np.ndarray
    overall: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, membership: sparse.csr_array) -> "GroupMeans":
        """Of the columns of `values`, without their NaNs."""
        present = ~np.isnan(values)
        sizes = membership @ present.astype(float)
        total = np.maximum(sizes.sum(axis=0), 1)
        # Counted from a value of its own, a constant column has no variance, even by rounding.
        origin = np.fmax.reduce(values)
        overall = origin + (membership @ np.where(present, values - origin, 0)).sum(axis=0) / total
        deviations = np.where(present, values - overall, 0)
        inside = overall + membership @ deviations / np.maximum(sizes, 1)
        return cls(sizes, inside, overall, (membership @ deviations**2).sum(axis=0) / total)


def membership_matrix(groups: np.ndarray, n_groups: int, weights: np.ndarray) -> sparse.csr_array:
    """The matrix whose product with a column gives its weighted sum in each group."""
    n_rows = len(groups)
    return sparse.csr_array((weights, (groups, np.arange(n_rows))), shape=(n_groups, n_rows))


def number_blocks(numbers: list[Column], rows: np.ndarray) -> Iterator[np.ndarray]:
    """These rows of the columns, a few columns at a time, with NaN for empty cells."""
    width = _BLOCK_VALUES // len(rows) + 1
    for start in range(0, len(numbers), width):
        block = [column.values.to_numpy()[rows] for column in numbers[start : start + width]]
        yield np.array(block, float).T
