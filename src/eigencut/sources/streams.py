"""Rows that are read from first to last, a bounded number at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute import progress
from eigencut.compute.backend import HOST, Backend
from eigencut.compute.threads import within_one_batch
from eigencut.compute.types import Array, Indices, Matrix
from eigencut.sources.rows import (
    ArrayRows,
    BlockFunction,
    apply_at,
    check_block,
    naming_first_bad_row,
    sample_block_rows,
)

# Values read at a time: 32 MB of float32, which is enough for a disk's full speed.
BATCH_VALUES = 2**23
# Narrow rows cost more in what is worked out for them than in their own values.
MOST_BATCH_ROWS = 2**20
# Sparse rows of text hold some hundreds of values.
SPARSE_BATCH_ROWS = 2**15


def batch_rows(width: int) -> int:
    return min(BATCH_VALUES // width + 1, MOST_BATCH_ROWS)


@dataclass(frozen=True)
class Part:
    """A run of rows that can be read without the others. `read` yields it in pieces."""

    n_rows: int
    read: Callable[[], Iterable[Any]]

    def converted(self, convert: Callable[[Any], Any]) -> "Part":
        return replace(self, read=partial(_converted, self.read, convert))


def _converted(read: Callable[[], Iterable[Any]], convert: Callable[[Any], Any]) -> Iterator[Any]:
    return map(convert, read())


def joined(pieces: Sequence[Matrix]) -> Matrix:
    if len(pieces) == 1:
        return pieces[0]
    return sp.vstack(pieces, format="csr") if sp.issparse(pieces[0]) else np.concatenate(pieces)


def regrouped(
    pieces: Iterable[Any], size: int, join: Callable[[list[Any]], Any] = joined
) -> Iterator[Any]:
    """The same rows in groups of exactly `size`, and then any that are left."""
    held: list[Any] = []
    room = size
    for piece in pieces:
        start = 0
        while piece.shape[0] - start >= room:
            yield join([*held, piece[start : start + room]])
            held, start, room = [], start + room, size
        if start < piece.shape[0]:
            held.append(piece[start:])
            room -= piece.shape[0] - start
    if held:
        yield join(held)


def among(indices: Indices, first_row: int, n_rows: int) -> Indices:
    """The ascending `indices` that lie in a run of rows, counted from its start."""
    low, high = np.searchsorted(indices, [first_row, first_row + n_rows])
    return indices[low:high] - first_row


def numbered(parts: Sequence[Part]) -> Iterator[tuple[int, Any]]:
    """One pass: each piece, after the number of its first row."""
    first_row, n_rows = 0, sum(part.n_rows for part in parts)
    for part in parts:
        stop = first_row + part.n_rows
        for piece in part.read():
            yield first_row, piece
            first_row += piece.shape[0]
            progress.report(first_row / n_rows)
        if first_row != stop:
            raise ValueError("The input changed while it was being read.")


@dataclass(frozen=True)
class StreamedRows:
    """`example` is a block of no rows, and `header` a frame of none that names the columns."""

    parts: Sequence[Part]
    example: Matrix
    header: Any = None
    backend: Backend = HOST

    @property
    def shape(self) -> tuple[int, int]:
        return sum(part.n_rows for part in self.parts), self.example.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.example.dtype

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.example)

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        picked = (piece[among(indices, at, piece.shape[0])] for at, piece in numbered(self.parts))
        size = self._batch(sample_block_rows(self.shape[1], self.backend))
        with naming_first_bad_row(lambda: self.map(check_block)):
            groups = (ArrayRows(group, self.backend) for group in regrouped(picked, size))
            return joined([group.take(np.arange(group.shape[0]), function) for group in groups])

    def batches(self) -> Iterator[Matrix]:
        pieces = (piece for _, piece in numbered(self.parts))
        return regrouped(pieces, self._batch(self.backend.block_rows(self.shape[1])))

    def map(self, function: BlockFunction) -> Array:
        whole, first_row = np.empty(0), 0
        for batch in self.batches():
            with within_one_batch():
                found = apply_at(
                    lambda rows: ArrayRows(rows, self.backend).map(function), batch, first_row
                )
            if not first_row:
                whole = np.empty((self.shape[0], *found.shape[1:]), found.dtype)
            whole[first_row : first_row + len(found)] = found
            first_row += len(found)
        return whole

    def _batch(self, block: int) -> int:
        """Whole blocks, as an array in memory is cut, and as many for each thread."""
        wanted = SPARSE_BATCH_ROWS if self.is_sparse else batch_rows(self.shape[1])
        round_of_blocks = block * self.backend.blocks_at_once()
        return max(1, wanted // round_of_blocks) * round_of_blocks
