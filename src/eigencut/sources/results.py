"""Results with one value a row, which stay where the rows are: on the workers, for Dask input."""

from typing import Any

import numpy as np

from eigencut.compute.types import Array, Floats, Indices
from eigencut.sources import rows


def kept(source: Any, values: Any) -> Any:
    """Work the values out now, and hold them beside the rows of `source`."""
    return source.keep(values) if hasattr(source, "keep") else values


def tally(anchors: Any, n_nodes: int, weights: Floats | None) -> Floats:
    """`rows.tally`, for anchors that may be lazy."""
    if not rows.is_lazy(anchors):
        return rows.tally(anchors, n_nodes, weights)
    from eigencut.sources.dask_rows import tally_on_workers

    return tally_on_workers(anchors, n_nodes, weights)


def greatest(values: Any, least: int, count: int) -> Indices:
    """The rows of `rows.greatest`, ascending, for values that may be lazy."""
    if not rows.is_lazy(values):
        return np.sort(rows.greatest(values, least, count)[:, 0])
    from eigencut.sources.dask_rows import greatest_on_workers

    return np.sort(greatest_on_workers(values, least, count)[:, 0])


def look_up(table: Array, anchors: Any, out: Array | None = None) -> Any:
    """`rows.look_up`, but lazy anchors give a lazy result."""
    if not rows.is_lazy(anchors):
        return rows.look_up(table, anchors, out)
    from eigencut.sources.dask_rows import look_up_lazily

    return look_up_lazily(table, anchors)
