"""Input that is not a NumPy or SciPy array in memory: which `Rows` reads it."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.compute.backend import Backend
from eigencut.compute.extras import needs_extra
from eigencut.sources import stores
from eigencut.sources.formats import format_of
from eigencut.sources.rows import ArrayRows, Rows, is_lazy
from eigencut.sources.streams import StreamedRows


def outside_rows(X: Any, backend: Backend) -> Rows | None:
    """The rows of a tensor, a Dask collection, a path or a stored array. None for other input."""
    # Whoever holds a tensor has imported PyTorch already.
    if (torch := sys.modules.get("torch")) and isinstance(X, torch.Tensor):
        from eigencut.sources.tensor_rows import rows_of

        return rows_of(X, backend)
    if is_lazy(X):
        from eigencut.sources.dask_rows import DaskRows

        return DaskRows.of(X, backend)
    stream = _stream_of(X)
    return None if stream is None else replace(stream, backend=backend)


def _stream_of(X: Any) -> StreamedRows | None:
    if isinstance(X, StreamedRows):
        return X
    if isinstance(X, str | os.PathLike):
        return _rows_at(Path(X))
    if type(X).__module__.startswith(("zarr.", "h5py.")):
        if getattr(X, "ndim", None) != 2:
            raise ValueError(f"Expected a 2D array of rows and columns, got {X}.")
        return stores.stream_array(lambda: X)
    return None


def _rows_at(path: Path) -> StreamedRows:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    file_format = format_of(path)
    if stream := stores.STREAMS.get(file_format):
        return stream(path, None)
    if file_format == "parquet":
        with needs_extra("cli", "Reading Parquet"):
            from eigencut.sources.parquet_parts import stream_parquet
        return stream_parquet(path)
    raise ValueError(
        f"Cannot stream {path}: a path must name .npy, .zarr, .h5 or Parquet data. "
        "Read other files first, or use the command line."
    )


def is_on_disk(rows: Rows) -> bool:
    is_mapped = isinstance(rows, ArrayRows) and isinstance(rows.array, np.memmap)
    return is_mapped or isinstance(rows, StreamedRows)
