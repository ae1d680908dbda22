"""Nearest neighbours among sparse rows, through an inverted index."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, load, store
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
QUERY_BLOCK = 256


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
    for query in range(len(nearest)):
        length = 0.0
        for entry in range(starts[query], starts[query + 1]):
            spread[columns[entry]] = values[entry]
            length += values[entry] * values[entry]
        for place, row in enumerate(nearest[query]):
            if row >= 0:
                product = np.float32(0)
                for entry in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
                    product += row_values[entry] * spread[np.uint32(row_columns[entry])]
                squared[query, place] = max(length + lengths[row] - 2 * product, 0.0)
        for entry in range(starts[query], starts[query + 1]):
            spread[columns[entry]] = 0


def _parts(matrix: Sparse) -> tuple[Indices, Indices, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data


def squared_lengths(rows: Sparse) -> Floats:
    return rows.power(2).sum(axis=1, dtype=np.float64)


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
        ranked = _by_rank(rows, columns, rank)
        return cls(columns, rank, ranked, ranked.T.tocsr(), squared_lengths(rows))

    def points(self, n_columns: int) -> Sparse:
        """The rows over their original columns."""
        rows, columns = self.rows, self.columns[np.argsort(self.rank)]
        parts = rows.data, columns[rows.indices], rows.indptr
        return sp.csr_array(parts, (rows.shape[0], n_columns)).sorted_indices()

    def search(self, queries: Sparse, count: int) -> Neighbours:
        """`queries` has the original columns, or is this index's own `rows`."""
        budget = max(LEAST_POSTINGS, PASS_POSTINGS // len(self.lengths))
        postings, rows = _parts(self.postings), _parts(self.rows)
        # The shift keeps scores positive for the kernel, given that no query is longer than it.
        shift = 4 * self.lengths.max() + 1e-30
        listed = int(CANDIDATE_FACTOR * count) + LEAST_CANDIDATES
        n_groups = group_count(listed)
        padded = np.full(-(-len(self.lengths) // n_groups) * n_groups, np.inf, np.float32)
        padded[: len(self.lengths)] = self.lengths + shift
        found = Neighbours.none(queries.shape[0], count)

        def search_block(block: slice) -> None:
            own = queries is self.rows
            asked = queries[block] if own else _by_rank(queries[block], self.columns, self.rank)
            starts, columns, values = _parts(asked)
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

        map_blocks(search_block, queries.shape[0], QUERY_BLOCK)
        return found


def _by_rank(rows: Sparse, columns: Indices, rank: Indices) -> Sparse:
    """Renumber the columns by rank, dropping those that the index does not hold."""
    if not len(columns):
        return sp.csr_array((rows.shape[0], 0), dtype=np.float32)
    if rows.shape[1] <= 8 * rows.nnz:  # a table of all columns is then cheaper than searching
        place = np.searchsorted(columns, np.arange(rows.shape[1])).take(rows.indices)
    else:
        place = np.searchsorted(columns, rows.indices)
    place = place.clip(max=len(columns) - 1)
    parts = rows.data * (columns[place] == rows.indices), rank[place], rows.indptr.copy()
    ranked = sp.csr_array(parts, shape=(rows.shape[0], len(columns)))
    ranked.eliminate_zeros()
    # Transposing twice sorts the columns in linear time.
    return ranked.tocsc().tocsr()
