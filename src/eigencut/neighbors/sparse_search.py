"""Nearest neighbours among sparse rows, through an inverted index."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, load, prefetch, store
from eigencut.compute.threads import map_blocks
from eigencut.compute.types import Floats, Indices, Sparse
from eigencut.neighbors.dense_search import Neighbours
from eigencut.neighbors.selection import group_count, select_least

# A query reads the rows of its rarest columns until it has read this many. Common columns cost
# the most and say the least.
LEAST_POSTINGS = 8_000
# Small inputs can afford to read everything: the postings that one pass over them may read.
PASS_POSTINGS = 150_000_000
# Candidates that are measured exactly, as a multiple of the neighbours wanted plus a minimum.
CANDIDATE_FACTOR = 1.25
LEAST_CANDIDATES = 12
QUERY_BLOCK = 1024
# Up to this many columns are renumbered through a table of them all, and more by a search.
TABLE_COLUMNS = 2**22
# Postings and candidates lie scattered, so their first entries are fetched a few lists ahead.
LISTS_AHEAD = 3
ENTRIES_AHEAD = 64


@kernel
def _prefetch_list(indices: Indices, values: Floats, start: int) -> None:
    for entry in range(start, start + ENTRIES_AHEAD, WIDTH):
        prefetch(indices, entry)
        prefetch(values, entry)


@kernel
def _shortlist(
    starts: Indices,
    columns: Indices,
    values: Floats,
    posting_starts: Indices,
    posting_rows: Indices,
    posting_values: Floats,
    lengths: Floats,
    budget: int,
    scores: Floats,
    n_groups: int,
    nearest: Indices,
) -> None:
    minima, rows = np.empty(n_groups, np.int32), np.empty(len(scores) + 1, np.int32)
    for query in range(len(nearest)):
        for offset in range(0, len(lengths), WIDTH):
            store(scores, offset, load(lengths, offset))
        read = 0
        for entry in range(starts[query], starts[query + 1]):
            soon = columns[min(entry + LISTS_AHEAD, len(columns) - 1)]
            _prefetch_list(posting_rows, posting_values, posting_starts[soon])
            low, high = posting_starts[columns[entry]], posting_starts[columns[entry] + 1]
            twice = np.float32(2) * values[entry]
            for posting in range(np.uint64(low), np.uint64(high)):
                scores[np.uint32(posting_rows[posting])] -= twice * posting_values[posting]
            read += high - low
            if read > budget:
                break
        select_least(scores, minima, rows, nearest[query])


@kernel
def _measure(
    starts: Indices,
    columns: Indices,
    values: Floats,
    row_starts: Indices,
    row_columns: Indices,
    row_values: Floats,
    lengths: Floats,
    spread: Floats,
    squared: Floats,
    nearest: Indices,
) -> None:
    listed = nearest.ravel()
    for query in range(len(nearest)):
        length = 0.0
        for entry in range(starts[query], starts[query + 1]):
            spread[columns[entry]] = values[entry]
            length += values[entry] * values[entry]
        for place, row in enumerate(nearest[query]):
            soon = listed[min(query * nearest.shape[1] + place + LISTS_AHEAD, len(listed) - 1)]
            _prefetch_list(row_columns, row_values, row_starts[soon])
            if row >= 0:
                product = np.float32(0)
                for entry in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
                    product += row_values[entry] * spread[np.uint32(row_columns[entry])]
                squared[query, place] = max(length + lengths[row] - 2 * product, 0.0)
        for entry in range(starts[query], starts[query + 1]):
            spread[columns[entry]] = 0


def csr_parts(matrix: Sparse) -> tuple[Indices, Indices, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data


def squared_lengths(rows: Sparse) -> Floats:
    # Not `dtype=`, which rounds by SciPy's version, and so would break a saved model's ties anew.
    return rows.power(2).sum(axis=1).astype(np.float64)


@dataclass(frozen=True)
class InvertedIndex:
    """Rows over the `columns` that they use, rarest column first, and their transpose."""

    columns: Indices
    rank: Indices
    rows: Sparse
    postings: Sparse
    lengths: Floats

    @classmethod
    def of(cls, rows: Sparse) -> Self:
        columns, counts = np.unique(rows.indices, return_counts=True)
        rank = np.argsort(np.argsort(counts, kind="stable")).astype(np.int32)
        ranked = _in_order(
            _with_columns(rows, rank[np.searchsorted(columns, rows.indices)], len(rank))
        )
        return cls(columns, rank, ranked, ranked.T.tocsr(), squared_lengths(rows))

    @cached_property
    def _rank_of_column(self) -> Indices:
        """-1 for a column that is not used, as all from the last entry on are."""
        table = np.full(self.columns.max(initial=0) + 2, -1, np.int32)
        table[self.columns] = self.rank
        return table

    def renumbered(self, rows: Sparse) -> Sparse:
        """Rows over this index's columns, in no order, and without those that it does not hold."""
        if self.columns.max(initial=0) < TABLE_COLUMNS:
            ranks = self._rank_of_column.take(rows.indices, mode="clip")
        else:
            place = np.searchsorted(self.columns[:-1], rows.indices)
            ranks = np.where(self.columns[place] == rows.indices, self.rank[place], np.int32(-1))
        return _with_columns(rows, ranks, len(self.columns))

    def points(self, n_columns: int) -> Sparse:
        """The rows over their original columns."""
        rows, columns = self.rows, self.columns[np.argsort(self.rank)]
        parts = rows.data, columns[rows.indices], rows.indptr
        return sp.csr_array(parts, (rows.shape[0], n_columns)).sorted_indices()

    def search(self, queries: Sparse, count: int) -> Neighbours:
        """`queries` has the original columns, or is this index's own `rows`."""
        budget = max(LEAST_POSTINGS, PASS_POSTINGS // len(self.lengths))
        postings, rows = csr_parts(self.postings), csr_parts(self.rows)
        # The shift keeps scores positive for the kernel, given that no query is longer than it.
        shift = 4 * self.lengths.max() + 1e-30
        listed = int(CANDIDATE_FACTOR * count) + LEAST_CANDIDATES
        n_groups = group_count(listed)
        padded = np.full(-(-len(self.lengths) // n_groups) * n_groups, np.inf, np.float32)
        padded[: len(self.lengths)] = self.lengths + shift
        found = Neighbours.none(queries.shape[0], count)

        def search_block(block: slice) -> None:
            own = queries is self.rows
            asked = queries[block] if own else _in_order(self.renumbered(queries[block]))
            starts, columns, values = csr_parts(asked)
            lengths = squared_lengths(asked)
            shrink = np.sqrt(shift / 4 / np.maximum(lengths, shift / 4)).astype(np.float32)
            short = Neighbours.none(asked.shape[0], listed)
            bounded = values * shrink.repeat(np.diff(starts))
            scratch = padded.copy(), n_groups
            _shortlist(starts, columns, bounded, *postings, padded, budget, *scratch, short.index)
            spread = np.zeros(len(self.columns), np.float32)
            _measure(
                starts, columns, values, *rows, self.lengths, spread, short.squared, short.index
            )
            order = np.argsort(short.squared, axis=1, kind="stable")[:, :count]
            unseen = ((lengths if own else squared_lengths(queries[block])) - lengths).clip(0)
            found.index[block] = np.take_along_axis(short.index, order, 1)
            found.squared[block] = np.take_along_axis(short.squared, order, 1) + unseen[:, None]

        map_blocks(search_block, queries.shape[0], min(QUERY_BLOCK, queries.shape[0] // 8 + 128))
        return found


def _with_columns(rows: Sparse, columns: Indices, width: int) -> Sparse:
    """The same values in other columns, where -1 drops one."""
    if not width:
        return sp.csr_array((rows.shape[0], 0), dtype=np.float32)
    parts = rows.data * (columns >= 0), np.maximum(columns, 0), rows.indptr.copy()
    moved = sp.csr_array(parts, shape=(rows.shape[0], width))
    moved.eliminate_zeros()
    return moved


def _in_order(rows: Sparse) -> Sparse:
    """Transposing twice sorts the columns in linear time."""
    return rows.tocsc().tocsr()
