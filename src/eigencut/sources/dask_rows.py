"""Rows in a Dask array. Block functions go to the rows, and results stay lazy."""

# Most of Dask is not annotated.
# mypy: allow-untyped-calls

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.base import compute
from dask.delayed import delayed

from eigencut.compute.backend import Backend
from eigencut.compute.errors import DATA, InputError
from eigencut.compute.threads import use_threads
from eigencut.compute.types import Array, Floats, Indices, Mask, Matrix
from eigencut.sources.rows import (
    ArrayRows,
    BadValue,
    BlockFunction,
    apply_at,
    check_block,
    greatest,
    greatest_pairs,
    look_up,
    naming_first_bad_row,
    sample_block_rows,
    tally,
)
from eigencut.sources.streams import Part, StreamedRows, among, joined

# A function of one chunk and the number of its first row.
ChunkFunction = Callable[[Any, int], Any]

# Results that are fetched at a time: 64 MB of float32, and a chunk each for many workers.
FETCHED_ROWS = 2**24


@contextmanager
def _sending_on_purpose() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _over_chunks(array: Any, function: ChunkFunction, like: Any, lengths: Any = None) -> Any:
    """`function` of each chunk, lazily. Results resemble `like`, and have `lengths` rows."""
    # The function is one task's result, so each worker fetches it once. Unlike scattered data,
    # it can be made again when the workers that held it are lost.
    with _sending_on_purpose():
        sent = delayed(_itself)(delayed(function, traverse=False)).persist()
    sizes = array.chunks[0]
    starts = da.from_array(np.cumsum([0, *sizes[:-1]]), chunks=1)
    axes = "ik"[: like.ndim]
    return da.blockwise(
        *(_call, axes, sent, None, array, "ij"[: array.ndim], starts, "i"),
        new_axes=dict(zip(axes[1:], like.shape[1:], strict=True)),
        adjust_chunks={"i": tuple(sizes if lengths is None else lengths)},
        align_arrays=False,
        concatenate=True,
        meta=like[:0],
    )


def _itself(value: Any) -> Any:
    return value


def _call(function: ChunkFunction, chunk: Any, start: Array) -> Any:
    # Dask already runs a task on each of a worker's cores.
    with use_threads(1):
        return function(sp.csr_array(chunk) if sp.issparse(chunk) else chunk, int(start[0]))


def _apply(
    function: BlockFunction, backend: Backend, empty: Array, chunk: Matrix, start: int
) -> Array:
    if not chunk.shape[0]:
        return empty
    return apply_at(lambda rows: ArrayRows(rows, backend).map(function), chunk, start)


def _pick(indices: Indices, chunk: Matrix, start: int) -> Matrix:
    rows = among(indices, start, chunk.shape[0])
    return chunk if len(rows) == chunk.shape[0] else chunk[rows]


def _is_bad(chunk: Matrix, start: int) -> Mask:
    try:
        ArrayRows(chunk).map(check_block)
    except BadValue:
        return np.ones(1, bool)
    return np.zeros(1, bool)


@dataclass(frozen=True)
class DaskRows:
    """An array in chunks of whole rows and known sizes. `header` names a frame's columns."""

    array: Any
    backend: Backend
    header: Any = None

    @classmethod
    def of(cls, X: Any, backend: Backend) -> "DaskRows":
        header = None
        if hasattr(X, "columns"):
            X, header = _frame_values(X)
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D array of rows and columns, got a {X.ndim}D one.")
        if X.dtype.kind not in "biuf":
            raise InputError(DATA, f" holds {X.dtype} values, but must hold real numbers.")
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        if 0 in X.shape:
            raise InputError(DATA, f" has shape {X.shape}, so it holds no rows.")
        if isinstance(da.utils.meta_from_array(X), np.ma.MaskedArray):
            X = da.ma.filled(X.astype(np.float64), np.nan)
        return cls(X.rechunk({1: -1}), backend, header)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.array.shape[0]), int(self.array.shape[1])

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(da.utils.meta_from_array(self.array))

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        counts = np.diff(np.searchsorted(indices, np.cumsum([0, *self.array.chunks[0]])))
        picked = _over_chunks(self.array, partial(_pick, indices), self._one_row(), counts.tolist())
        picked = picked.blocks[np.flatnonzero(counts)]
        with naming_first_bad_row(self._check_all):
            if function is None:
                taken = joined(compute(*picked.to_delayed().ravel()))
                return ArrayRows(taken).take(np.arange(len(indices)))
            blocks = picked.rechunk(
                {0: sample_block_rows(self.shape[1], self.backend)}, method="tasks"
            )
            return replace(self, array=blocks).map(function).compute()

    def map(self, function: BlockFunction) -> Any:
        empty = function(self._one_row())[:0]
        return _over_chunks(self.array, partial(_apply, function, self.backend, empty), empty)

    def keep(self, values: Any) -> Any:
        """Work out a result for each row now, and leave it on the workers in the rows' chunks."""
        if isinstance(values, np.ndarray):
            return da.from_array(values, (self.array.chunks[0], *values.shape[1:]))
        with naming_first_bad_row(self._check_all):
            kept = values.persist()
            kept.any().compute()  # waits, and raises what a worker raised
            return kept

    def _one_row(self) -> Matrix:
        row = np.ones((1, self.shape[1]), np.result_type(self.array.dtype, np.float32))
        return sp.csr_array(row) if self.is_sparse else row

    def _check_all(self) -> None:
        """Chunks fail in any order, so the first bad one is found before it is let fail."""
        ones = [1] * self.array.numblocks[0]
        is_bad = _over_chunks(self.array, _is_bad, np.empty(0, bool), ones).compute()
        self.map(check_block).blocks[int(is_bad.argmax())].compute()


def _frame_values(frame: Any) -> tuple[Any, Any]:
    from dask.dataframe.dispatch import make_meta

    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(
                f"Column {name!r} holds {dtype} values, but X must hold numbers. "
                "Drop or encode it first."
            )
    # A nullable column needs a type that has NaN.
    common = np.result_type(*(t if isinstance(t, np.dtype) else float for t in frame.dtypes))
    # One chunk a partition, so that results can be assigned to the frame. `to_dask_array` would
    # merge the partitions of a few columns of Parquet. Simplifying still reads only those columns.
    simplified = frame.simplify()
    if simplified.npartitions == frame.npartitions:
        frame = simplified
    chunks = [
        da.from_delayed(partition.astype(common).to_numpy(), (np.nan, frame.shape[1]), common)
        for partition in frame.to_delayed(optimize_graph=False)
    ]
    return da.concatenate(chunks), make_meta(frame)


def look_up_lazily(table: Array, anchors: Any) -> Any:
    return _over_chunks(anchors, lambda chunk, _: look_up(table, chunk), table)


def tally_on_workers(anchors: Any, n_nodes: int, weights: Floats | None) -> Floats:
    chunks = None if weights is None else da.from_array(weights, anchors.chunks)
    totals = da.map_blocks(
        lambda nodes, weights: tally(nodes, n_nodes, weights),
        anchors,
        chunks,
        chunks=(n_nodes + 1,),
        meta=np.empty(0),
    )
    with _sending_on_purpose():
        return totals.reshape(-1, n_nodes + 1).sum(axis=0).compute()


def greatest_on_workers(values: Any, least: int, count: int) -> Indices:
    chunks = zip(values.to_delayed(), np.cumsum([0, *values.chunks[0][:-1]]), strict=True)
    parts = [delayed(greatest)(chunk, least, count, int(start)) for chunk, start in chunks]
    return greatest_pairs(compute(*parts), count)


def as_dask_array(rows: StreamedRows) -> Any:
    """An array whose chunks the workers read for themselves."""
    chunks = [
        da.from_delayed(
            delayed(_read_whole)(delayed(part, traverse=False)),
            (part.n_rows, rows.shape[1]),
            meta=rows.example,
        )
        for part in rows.parts
    ]
    return da.concatenate(chunks)


def _read_whole(part: Part) -> Matrix:
    return joined(list(part.read()))


def fetched(values: Any) -> Iterator[Array]:
    """Compute a lazy result in runs of chunks, so that the caller never holds all of it."""
    step = max(1, FETCHED_ROWS // max(values.chunks[0]))
    for start in range(0, values.numblocks[0], step):
        yield values.blocks[start : start + step].compute()
