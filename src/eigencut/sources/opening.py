"""Input that is not in this process's memory: which `Rows` reads it, and where results stay."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.compute.extras import needs_extra
from eigencut.sources import stores
from eigencut.sources.rows import ArrayRows, Rows, is_lazy
from eigencut.sources.streams import StreamedRows


def outside_rows(X: Any, device: str) -> Rows | None:
    """The rows of a path, a stored array or a Dask collection, or None for any other input."""
    if isinstance(X, StreamedRows):
        return X
    if isinstance(X, str | os.PathLike):
        return _rows_at(Path(X))
    if is_lazy(X):
        from eigencut.sources.dask_rows import DaskRows

        return DaskRows.of(X, device)
    if type(X).__module__.startswith(("zarr.", "h5py.")):
        if getattr(X, "ndim", None) != 2:
            raise ValueError(f"Expected a 2D array of rows and columns, got {X}.")
        return stores.stream_array(lambda: X)
    return None


def _rows_at(path: Path) -> Rows:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    ending = path.suffix.lower()
    if ending == ".npy":
        return stores.stream_npy(path)
    if ending == ".zarr":
        return stores.stream_zarr(path)
    if ending in stores.HDF5_ENDINGS:
        return stores.stream_hdf5(path)
    if not (path.is_dir() or ending in (".parquet", ".pq")):
        raise ValueError(
            f"Cannot stream {path}: a path must name .npy, .zarr, .h5 or Parquet data. "
            "Read other files first, or use the command line."
        )
    with needs_extra("cli", "Reading Parquet"):
        from eigencut.sources.parquet_parts import stream_parquet
    return stream_parquet(path)


def is_on_disk(rows: Rows) -> bool:
    is_mapped = isinstance(rows, ArrayRows) and isinstance(rows.array, np.memmap)
    return is_mapped or isinstance(rows, StreamedRows)


def kept(rows: Any, values: Any) -> Any:
    """Results for all rows, held where the rows are: on the workers, for Dask input."""
    return rows.keep(values) if hasattr(rows, "keep") else values
