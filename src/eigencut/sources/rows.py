"""Sources of rows. A fit touches its input only through `Rows.take` and `Rows.map`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from eigencut.compute.backend import BLOCK_VALUES, HOST, Backend
from eigencut.compute.errors import InputError, Parameter, Part
from eigencut.compute.jit import kernel
from eigencut.compute.threads import fill_blocks, map_blocks
from eigencut.compute.types import Array, Floats, Indices, Matrix
from eigencut.sources.halves import widened

# A pure function of one block of rows, with one result a row.
BlockFunction = Callable[[Matrix], Array]

MOST_SPARSE_BLOCK_ROWS = 2**13
VIEW_BLOCK_ROWS = 2**16
# Enough blocks to keep the threads evenly busy.
LEAST_BLOCKS = 48


class BadValue(InputError):
    """A value that cannot be used. A source corrects `row` from its block to the whole input."""

    def __init__(self, what: str, row: int, column: int) -> None:
        super().__init__(what, row, column)

    @property
    def parts(self) -> tuple[Part, ...]:
        what, row, column = self.args
        place = f" contains {what} at row {row}, column {column}. "
        return Parameter("X", spelt="Input X"), place, "Drop or impute such values."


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


def check_block(block: Matrix) -> Array:
    """The block function that only looks for bad values."""
    require_finite(block)
    return np.empty((block.shape[0], 0))


def apply_at(function: BlockFunction, block: Matrix, first_row: int) -> Array:
    """Call `function` on a block that starts at `first_row` of the input."""
    try:
        return function(block)
    except BadValue as error:
        what, row, column = error.args
        raise BadValue(what, first_row + row, column) from None


@contextmanager
def naming_first_bad_row(check_all: Callable[[], object]) -> Iterator[None]:
    """After a bad value, check all rows: an earlier one may have been passed over."""
    try:
        yield
    except BadValue as error:
        found = error
    else:
        return
    check_all()
    raise found


def sample_block_rows(width: int, backend: Backend) -> int:
    """Smaller, so that a sample too is shared among threads.

    A device's product rounds a row by its place in its block, and a fit can magnify that. So every
    source cuts a sample into these same blocks.
    """
    return backend.block_rows(width) // 4 + 1


def _standard(block: Matrix) -> Matrix:
    return block if sp.issparse(block) else np.ascontiguousarray(widened(block))


class Rows(Protocol):
    @property
    def backend(self) -> Backend:
        """Where the rows are worked on, which sets the size of their blocks."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def is_sparse(self) -> bool: ...

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        """Return the rows at ascending `indices`, or `function` of them. They must be finite."""

    def map(self, function: BlockFunction) -> Any:
        """Return `function` of all rows."""


@dataclass(frozen=True)
class ArrayRows:
    """A NumPy array, a memory map or a CSR array."""

    array: Matrix
    backend: Backend = HOST

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.array)

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        whole = len(indices) == self.shape[0]
        with naming_first_bad_row(lambda: self.map(check_block)):
            if function is None:
                require_finite(taken := widened(self.array if whole else self.array[indices]))
                return taken
            return fill_blocks(
                lambda rows: function(_standard(self.array[rows if whole else indices[rows]])),
                len(indices),
                sample_block_rows(self.shape[1], self.backend),
            )

    def map(self, function: BlockFunction) -> Array:
        if self.shape[0] <= self._block():
            return function(_standard(self.array))
        return fill_blocks(
            lambda rows: apply_at(function, _standard(self.array[rows]), rows.start),
            self.shape[0],
            self._block(),
        )

    def _block(self) -> int:
        if self.is_sparse:  # a sparse value costs about a hundred dense ones to search
            rows = BLOCK_VALUES // 16 * self.shape[0] // (self.array.nnz + 1) + 1
            return min(rows, MOST_SPARSE_BLOCK_ROWS)
        usual = self.backend.block_rows(self.shape[1])
        if (
            self.array.dtype.kind != "f"
            or self.array.itemsize < 4
            or not self.array.flags.c_contiguous
        ):
            return usual
        # Blocks that are only views can be larger, so that a search has more rows for each cell.
        return max(usual, min(self.shape[0] // LEAST_BLOCKS, 4 * usual, VIEW_BLOCK_ROWS))


def tally(anchors: Indices, n_nodes: int, weights: Floats | None) -> Floats:
    """The weight of the rows at each node, followed by that of the rows at -1."""
    totals = np.zeros(n_nodes + 1)
    _add_up(anchors, weights, totals)
    return totals


@kernel
def _add_up(anchors: Indices, weights: Floats | None, totals: Floats) -> None:
    for row in range(len(anchors)):
        totals[anchors[row]] += 1.0 if weights is None else weights[row]


def greatest(values: Indices, least: int, count: int, first_row: int = 0) -> Indices:
    """Pairs of row and value: the `count` greatest from `least` up, and of equals the first."""
    found = np.empty((0, 2), np.int64)
    for start in range(0, len(values), BLOCK_VALUES):
        if (block := values[start : start + BLOCK_VALUES]).max() >= least:
            places = np.flatnonzero(block >= least)
            pairs = np.column_stack([first_row + start + places, block[places]])
            found = greatest_pairs([found, pairs], count)
            least = found[-1, 1] + 1 if len(found) == count else least
    return found


def greatest_pairs(parts: Sequence[Indices], count: int) -> Indices:
    pairs = np.concatenate(parts)
    return pairs[np.argsort(-pairs[:, 1], kind="stable")[:count]]


def look_up(table: Array, anchors: Indices, out: Array | None = None) -> Array:
    """`table[anchors]`, without the 64-bit copy of all anchors that NumPy would make.

    `out` may be `anchors` itself.
    """
    found = np.empty((*anchors.shape, *table.shape[1:]), table.dtype) if out is None else out

    def fill(rows: slice) -> None:
        if table.ndim == 1:
            _gather(table, anchors[rows], found[rows])
        else:
            table.take(anchors[rows].astype(np.intp), 0, found[rows], "wrap")

    map_blocks(fill, len(anchors), BLOCK_VALUES // 16)
    return found


@kernel
def _gather(table: Array, places: Indices, out: Array) -> None:
    for at in np.ndindex(places.shape):
        out[at] = table[places[at]]


def is_lazy(values: Any) -> bool:
    """Whether `values` is a Dask collection, found without importing Dask."""
    return type(values).__module__.startswith("dask.")
