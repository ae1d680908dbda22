"""Data frames and arrays as tables."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import check_array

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
    elif hasattr(type(X), "columns") or hasattr(X, "dask"):
        raise TypeError(f"X must be a pandas or Polars frame in memory. Got a {type(X).__name__}.")
    else:
        array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        cells = pl.DataFrame([_series(str(at), each) for at, each in enumerate(array.T)])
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
    series = _typed(name, values)
    if series is None:  # Polars takes lists among gaps, but not arrays
        values = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values]
        series = _typed(name, [None if cell is np.nan else cell for cell in values])
    if series is not None:
        return series
    # Periods, intervals and objects of several types are read as the text that a file would hold.
    return pl.Series(name, [None if cell is None else str(cell) for cell in values], pl.String)


def _typed(name: str, values: Any) -> pl.Series | None:
    try:
        series = pl.Series(name, values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return None
    is_opaque = series.dtype == pl.Object or isinstance(series.dtype, pl.BaseExtension)
    return None if is_opaque else series
