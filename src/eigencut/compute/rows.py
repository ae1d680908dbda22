"""Sources of rows. A fit touches its input only through `Rows.take` and `Rows.map`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from eigencut.compute.threads import fill_blocks
from eigencut.compute.types import Array, Matrix

# A pure function of one block of rows, with one result a row.
BlockFunction = Callable[[Matrix], Array]

# A block is large enough to hide Python's overhead and small enough to stay in cache.
BLOCK_VALUES = 2**22
MOST_BLOCK_ROWS = 2**15


class BadValue(ValueError):
    """A value that cannot be used. A source corrects `row` from its block to the whole input."""

    def __init__(self, what: str, row: int, column: int) -> None:
        super().__init__(what, row, column)

    def __str__(self) -> str:
        what, row, column = self.args
        return f"Input X contains {what} at row {row}, column {column}. Drop or impute such values."


def to_dense(block: Matrix) -> Array:
    return block.toarray() if sp.issparse(block) else block


def require_finite(block: Matrix) -> None:
    """Raise `BadValue` for the first NaN or infinity."""
    values = block.data if sp.issparse(block) else block
    if np.isfinite(values).all():
        return
    first = int(np.isfinite(values).argmin())
    what = "NaN" if np.isnan(values.flat[first]) else "infinity"
    if sp.issparse(block):
        row = int(np.searchsorted(block.indptr, first, "right")) - 1
        raise BadValue(what, row, int(block.indices[first]))
    raise BadValue(what, *divmod(first, block.shape[1]))


def apply_at(function: BlockFunction, block: Matrix, first_row: int) -> Array:
    """Call `function` on a block that starts at `first_row` of the input."""
    try:
        return function(block)
    except BadValue as error:
        what, row, column = error.args
        raise BadValue(what, first_row + row, column) from None


class Rows(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def is_sparse(self) -> bool: ...

    def take(self, indices: Array, function: BlockFunction | None = None) -> Matrix:
        """Return the rows at ascending `indices`, or `function` of them. They must be finite."""

    def map(self, function: BlockFunction) -> Any:
        """Return `function` of all rows."""


@dataclass(frozen=True)
class ArrayRows:
    """A NumPy array, a memory map or a CSR array."""

    array: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.array)

    def take(self, indices: Array, function: BlockFunction | None = None) -> Matrix:
        whole = len(indices) == self.shape[0]
        if function is not None and whole:
            return self.map(function)
        try:
            if function is None:
                require_finite(taken := self.array if whole else self.array[indices])
                return taken
            return fill_blocks(
                lambda rows: function(self.array[indices[rows]]),
                len(indices),
                self._block() // 4 + 1,
            )
        except BadValue:
            self.map(_checked)  # an earlier row, outside the sample, may be the first bad one
            raise

    def map(self, function: BlockFunction) -> Array:
        if self.shape[0] <= self._block():
            return function(self.array)
        return fill_blocks(
            lambda rows: apply_at(function, self.array[rows], rows.start),
            self.shape[0],
            self._block(),
        )

    def _block(self) -> int:
        if self.is_sparse:  # a sparse value costs about a hundred dense ones to search
            return min(BLOCK_VALUES // 32 * self.shape[0] // (self.array.nnz + 1) + 1, 4096)
        return min(BLOCK_VALUES // self.shape[1] + 1, MOST_BLOCK_ROWS)


def _checked(block: Matrix) -> Array:
    require_finite(block)
    return np.empty((block.shape[0], 0))


def tally(anchors: Array, n_nodes: int, weights: Array | None) -> Array:
    """The weight of the rows at each node, followed by that of the rows at -1."""
    totals = np.zeros(n_nodes + 1)
    for start in range(0, len(anchors), BLOCK_VALUES):
        rows = slice(start, start + BLOCK_VALUES)
        block_weights = None if weights is None else weights[rows]
        totals += np.bincount(anchors[rows] + 1, block_weights, n_nodes + 1)
    return np.roll(totals, -1)


def look_up(table: Array, anchors: Array) -> Array:
    """`table[anchors]`, without the 64-bit copy of all anchors that NumPy would make."""
    return fill_blocks(lambda rows: table[anchors[rows]], len(anchors), BLOCK_VALUES // 16)
