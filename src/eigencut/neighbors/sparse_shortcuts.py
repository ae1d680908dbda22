"""A shortcut for sparse rows, in the sense of `shortcuts.py`.

A row that is much more like one cluster's mean than any other's joins that cluster. Its node is the
one there that best matches its rarest columns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from eigencut.compute.jit import kernel
from eigencut.compute.types import Floats, Indices, Labels, Matrix, Sparse
from eigencut.neighbors.sparse_search import InvertedIndex, csr_parts
from eigencut.sources.rows import to_dense

# The margin that settles a row is the one below which the means get more than one node in this
# many wrong. Votes of neighbours are wrong more often than that.
RIGHT_FOR_EACH_WRONG = 30
# The postings that are read to find a settled row's node.
POSTINGS = 500
# Means of up to this many values are held as a dense table, which is quicker to read.
DENSE_VALUES = 2**23
# The margins are gauged on as many nodes as have this many scores.
GAUGED_SCORES = 2**22


@kernel
def _best_match(
    starts: Indices,
    columns: Indices,
    values: Floats,
    posting_starts: Indices,
    posting_rows: Indices,
    posting_values: Floats,
    labels: Labels,
    wanted: Labels,
    out: Indices,
) -> None:
    scores, touched = np.zeros(len(labels), np.float32), np.empty(POSTINGS, np.int32)
    costs = np.empty(65, np.int64)
    for query in range(len(out)):
        out[query] = -1
        if wanted[query] < 0:
            continue
        # Columns are classed by their postings, in steps of about 1.4, to save sorting them.
        costs[:] = 0
        for column in columns[starts[query] : starts[query + 1]]:
            size = posting_starts[column + 1] - posting_starts[column]
            costs[_size_class(size)] += size
        affordable, read = 0, costs[0]
        while read <= POSTINGS and affordable < 64:
            affordable += 1
            read += costs[affordable]
        read = 0
        for entry in range(starts[query], starts[query + 1]):
            low, high = posting_starts[columns[entry]], posting_starts[columns[entry] + 1]
            if _size_class(high - low) < affordable:
                for posting in range(np.uint64(low), np.uint64(high)):
                    touched[np.uint64(read)] = node = posting_rows[posting]
                    scores[np.uint32(node)] += values[entry] * posting_values[posting]
                    read += 1
        best, chosen = np.float32(0), np.int32(-1)
        for node in touched[:read]:
            score = scores[np.uint32(node)] * np.float32(labels[np.uint32(node)] == wanted[query])
            scores[np.uint32(node)] = 0
            if score > best:
                best, chosen = score, node
        out[query] = chosen


@kernel
def _size_class(size: int) -> int:
    """Twice the logarithm to base two, roughly: a float's exponent and its first bit."""
    return max(int(np.float32(size).view(np.int32) >> 22) - 254, 0)


def _best_and_margin(scores: Floats) -> tuple[Labels, Floats]:
    """The margin is the share of the best score by which it leads. Spoils the scores."""
    best, rows = scores.argmax(axis=1), np.arange(len(scores))
    top = scores[rows, best]
    scores[rows, best] = 0
    second = scores[rows, scores.argmax(axis=1)]
    return best.astype(np.int32), (top - second) / np.maximum(top, np.float32(1e-30))


def _sums(index: InvertedIndex, labels: Labels) -> tuple[Sparse, Floats]:
    """Each cluster's sum of nodes, as a column, and its length."""
    members = sp.csr_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)))
    sums = index.postings @ members
    return sums, np.sqrt(sums.power(2).sum(axis=0)) + np.float32(1e-30)


@dataclass(frozen=True)
class SparseShortcuts:
    """The fit's `labels`, its clusters' unit `means`, and the margin by which each must lead."""

    labels: Labels
    margins: Floats
    means: Matrix

    @classmethod
    def of(cls, index: InvertedIndex, labels: Labels, margins: Floats | None = None) -> Self:
        sums, lengths = _sums(index, labels)
        means = sp.csr_array(sums @ sp.diags_array(1 / lengths))
        means = means.toarray() if np.prod(means.shape) <= DENSE_VALUES else means
        if margins is None:
            margins = _safe_margins(index, labels, means, lengths)
        return cls(labels, margins, means)

    def settle(self, index: InvertedIndex, rows: Sparse) -> Indices:
        """Each row's node, or -1 if it needs the full search."""
        rows, found = index.renumbered(rows), np.empty(rows.shape[0], np.int32)
        best, margin = _best_and_margin(to_dense(rows @ self.means))
        best[~(margin > self.margins[best])] = -1
        _best_match(*csr_parts(rows), *csr_parts(index.postings), self.labels, best, found)
        return found


def _safe_margins(index: InvertedIndex, labels: Labels, means: Matrix, lengths: Floats) -> Floats:
    """Try the means on the nodes, each left out of its own cluster's."""
    some = np.arange(0, len(labels), len(labels) * len(lengths) // GAUGED_SCORES + 1)
    scores, own, squared = to_dense(index.rows[some] @ means), labels[some], index.lengths[some]
    products = scores[np.arange(len(some)), own] * lengths[own] - squared
    rest = np.square(lengths[own]) - 2 * products - squared
    scores[np.arange(len(some)), own] = products / np.sqrt(np.maximum(rest, squared + 1e-30))
    best, margin = _best_and_margin(scores)
    # A node of a small cluster counts for more, so that a large one cannot swallow them all.
    sizes = np.bincount(labels)
    loss = RIGHT_FOR_EACH_WRONG * np.maximum(sizes[best] / sizes[own], 1)
    gain, margins = np.where(best == own, 1, -loss), np.ones(len(lengths), np.float32)
    for cluster in np.unique(best):
        members = np.flatnonzero(best == cluster)
        members = members[np.argsort(-margin[members], kind="stable")]
        gains = gain[members].cumsum()
        if gains.max() > RIGHT_FOR_EACH_WRONG:
            margins[cluster] = margin[members[gains.argmax()]]
    return margins
