"""Data frames and arrays as tables."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.tables.dataset import Table
from eigencut.tables.names import unique_names


def is_pandas(X: Any) -> bool:
    return any(each.__module__.partition(".")[0] == "pandas" for each in type(X).__mro__)


def table_of(X: Any, names: list[str] | None = None) -> Table:
    """`names` are for the columns of an array. Rows are numbered from 0, as Python does."""
    if isinstance(X, pl.DataFrame):
        cells = X
    elif is_pandas(X) and X.ndim == 2:
        cells = pl.DataFrame(
            [_series(str(number), values) for number, (_, values) in enumerate(X.items())]
        )
    elif sparse.issparse(X) or hasattr(type(X), "columns") or np.ndim(X) != 2:
        raise TypeError(
            f"X must be a pandas or Polars DataFrame or a two-dimensional array, and is a "
            f"{type(X).__name__}. SpectralClustering takes sparse, lazy and stored rows."
        )
    else:
        cells = pl.DataFrame([_series(str(at), each) for at, each in enumerate(np.asarray(X).T)])
        if names and len(names) != cells.width:
            raise ValueError(
                f"X has {cells.width} features, but TableClustering is expecting {len(names)} "
                "features as input."
            )
    if 0 in cells.shape:
        raise ValueError(f"X has no cells: its shape is {np.shape(X)}.")
    names = list(map(str, X.columns)) if hasattr(X, "columns") else names or cells.columns
    renamed = [values.alias(name) for values, name in zip(cells, unique_names(names), strict=True)]
    rows = pl.int_range(cells.height, eager=True)
    return Table(pl.DataFrame(renamed), file_rows=rows, decimal=".")


def _series(name: str, values: Any) -> pl.Series:
    try:
        series = pl.Series(name, values)
        if series.dtype != pl.Object:
            return series
    except (TypeError, ValueError):
        pass
    # Objects of several types are read as the text that a file would hold.
    return pl.Series(name, [None if cell is None else str(cell) for cell in values], pl.String)
