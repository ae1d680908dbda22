"""Files that hold a matrix: NumPy, SciPy, LIBSVM and Matrix Market."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from eigencut.io.limits import check_archive, check_unpacked
from eigencut.sources.stores import check_has_rows, open_npy
from eigencut.tables.dataset import Matrix

# The least that a row, a column or an entry of a sparse matrix takes in memory.
_INDEX_BYTES = 4


def read_npy(path: Path, graph: bool) -> Matrix:
    return _dense(open_npy(path), graph)


def read_npz(path: Path, name: str | None, graph: bool) -> Matrix:
    check_archive(path)
    with np.load(path) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            return _sparse(sparse.load_npz(path), graph)
        found = [name] if name else [each for each in arrays if arrays[each].ndim >= 2]
        if len(found) != 1 or found[0] not in arrays:
            raise ValueError(f"Choose an array of {path} with --array: {', '.join(arrays)}.")
        return _dense(arrays[found[0]], graph, f"Used the array {found[0]!r}.")


def read_libsvm(content: bytes, encoding: str | None, graph: bool) -> Matrix:
    from sklearn.datasets import load_svmlight_file

    # Features count from zero, since a guess could number the columns of two files differently.
    zero_based = "auto" if graph else True
    lines = io.BytesIO(_with_unix_lines(content, encoding))
    try:
        values, targets = load_svmlight_file(lines, zero_based=zero_based)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The file is not in LIBSVM format: {error}") from None
    whole = np.array_equal(targets, np.round(targets))
    return Matrix(values, graph, {"label": targets.astype(np.int64) if whole else targets})


def read_market(content: bytes, encoding: str | None, graph: bool) -> Matrix:
    from scipy.io import mminfo, mmread

    content = _with_unix_lines(content, encoding)
    try:
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(content))
        check_unpacked(_INDEX_BYTES * (n_rows + n_columns + n_entries), len(content))
        values = mmread(io.BytesIO(content), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read the Matrix Market file: {error}") from None
    return _dense(values, graph) if isinstance(values, np.ndarray) else _sparse(values, graph)


def _with_unix_lines(content: bytes, encoding: str | None) -> bytes:
    """The text with Unix line ends and no byte-order mark, as the parsers expect."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding=encoding or "utf-8")
    return text.read().removeprefix("\ufeff").strip().encode() + b"\n"


def _dense(values: Any, graph: bool, *notes: str) -> Matrix:
    check_has_rows(values)
    if values.ndim == 1:
        values = values[:, None]
    elif values.ndim > 2:
        notes += (f"Flattened each {' x '.join(map(str, values.shape[1:]))} item into a row.",)
        values = values.reshape(len(values), -1)
    return Matrix(values, graph, notes=notes)


def _sparse(values: Any, graph: bool) -> Matrix:
    check_unpacked(_INDEX_BYTES * sum(values.shape))
    values = values.tocsr()
    # Kernels trust the indices, and a damaged file can hold any.
    values.check_format()
    if not graph and values.shape[0] == values.shape[1] and (values != values.T).nnz == 0:
        return Matrix(values, True, notes=("The matrix is symmetric, so it is read as a graph.",))
    return Matrix(values, graph)
