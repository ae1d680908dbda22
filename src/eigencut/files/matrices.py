"""Files that hold a matrix: NumPy, SciPy, LIBSVM and Matrix Market."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.compute.stores import open_npy
from eigencut.files.dataset import Matrix
from eigencut.files.limits import check_archive, check_unpacked


def read_npy(path: Path, graph: bool) -> Matrix:
    return _dense(open_npy(path), graph)


def read_npz(path: Path, graph: bool) -> Matrix:
    from scipy.sparse import load_npz

    check_archive(path)
    with np.load(path) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            return _sparse(load_npz(path), graph)
        tables = {name: array for name, array in arrays.items() if array.ndim >= 2}
    if len(tables) != 1:
        raise ValueError(
            f"{path} must hold one SciPy sparse matrix or one 2-d array, "
            f"but has {', '.join(tables) or 'neither'}."
        )
    ((name, values),) = tables.items()
    return _dense(values, graph, f"Used the array {name!r}.")


def read_libsvm(content: bytes, graph: bool) -> Matrix:
    from sklearn.datasets import load_svmlight_file

    try:
        # Always from zero: guessing could number the columns of two files differently.
        values, targets = load_svmlight_file(_lines(content), zero_based=not graph or "auto")
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The file is not in LIBSVM format: {error}") from None
    whole = np.array_equal(targets, np.round(targets))
    return Matrix(values, graph, {"label": targets.astype(np.int64) if whole else targets})


def read_market(content: bytes, graph: bool) -> Matrix:
    from scipy.io import mminfo, mmread

    try:
        n_rows, n_columns, n_entries, *_ = mminfo(_lines(content))
        check_unpacked(4 * (n_rows + n_columns + n_entries), len(content))
        values = mmread(_lines(content))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read the Matrix Market file: {error}") from None
    return _dense(values, graph) if isinstance(values, np.ndarray) else _sparse(values, graph)


def _lines(content: bytes) -> io.BytesIO:
    """The text with Unix line ends and no byte-order mark, as the parsers expect."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    return io.BytesIO(text.read().strip().encode() + b"\n")


def _dense(values: Any, graph: bool, *notes: str) -> Matrix:
    if values.ndim == 1:
        values = values[:, None]
    elif values.ndim > 2:
        notes += (f"Flattened each {' x '.join(map(str, values.shape[1:]))} item into a row.",)
        values = values.reshape(len(values), -1)
    return Matrix(values, graph, notes=notes)


def _sparse(values: Any, graph: bool) -> Matrix:
    check_unpacked(4 * sum(values.shape))
    values = values.tocsr()
    # Kernels trust the indices, and a damaged file can hold any.
    values.check_format()
    if not graph and values.shape[0] == values.shape[1] and (values != values.T).nnz == 0:
        return Matrix(values, True, notes=("The matrix is symmetric, so it is read as a graph.",))
    return Matrix(values, graph)
