"""Choosing rows."""

import numpy as np

from eigencut.compute.types import Floats, Indices


def spread_sample(n_rows: int, size: int, rng: np.random.Generator) -> Indices:
    """Draw one row from each of `size` equal runs, so that no order of rows hides a group."""
    if n_rows <= size:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return rng.integers(edges[:-1], edges[1:])


def weighted_sample(
    n_rows: int, weights: Floats | None, size: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Return about `size` distinct rows at most, ascending, and the weight that each stands for."""
    if weights is None:
        rows = spread_sample(n_rows, size, rng)
        return rows, np.full(len(rows), n_rows / len(rows))
    if np.count_nonzero(weights) <= size:
        rows = np.flatnonzero(weights)
        return rows, weights[rows]
    totals = weights.cumsum()
    draws = (np.arange(size) + rng.random(size)) * (totals[-1] / size)
    rows, counts = np.unique(np.searchsorted(totals[:-1], draws, "right"), return_counts=True)
    return rows, counts * (totals[-1] / size)
