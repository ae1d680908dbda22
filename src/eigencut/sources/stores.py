"""Arrays on disk: .npy, Zarr and HDF5."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.compute.extras import needs_extra
from eigencut.compute.types import Array
from eigencut.sources.streams import Part, StreamedRows, batch_rows

# A stored chunk is decoded whole. One that spans more batches than this is decoded again for
# each run of them, as a chunk may be a whole column.
MOST_BATCHES_A_READ = 8


def check_has_rows(array: Any) -> None:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The array holds {array.dtype} values, but must hold real numbers.")
    if not array.shape or 0 in array.shape:
        raise ValueError(f"The array has shape {array.shape}, so it holds no rows.")


def stream_array(open_array: Callable[[], Any]) -> StreamedRows:
    """The rows of an array that is read by slices. Items of several axes are flattened."""
    array = open_array()
    check_has_rows(array)
    n_rows, width = array.shape[0], math.prod(array.shape[1:])
    chunk, batch = (getattr(array, "chunks", None) or (1,))[0], batch_rows(width)
    step = min(max(1, batch // chunk) * chunk, MOST_BATCHES_A_READ * batch)
    runs = (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))
    parts = [Part(run.stop - run.start, partial(_read, open_array, run)) for run in runs]
    return StreamedRows(parts, np.empty((0, width), array.dtype))


def _read(open_array: Callable[[], Any], rows: slice) -> Iterator[Array]:
    try:
        values = np.asarray(open_array()[rows])
    except (OSError, RuntimeError, ValueError) as error:
        raise ValueError(
            f"Cannot read rows {rows.start} to {rows.stop - 1}, which may be damaged: {error}"
        ) from None
    yield values.reshape(len(values), -1)


def open_npy(path: Path) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .npy file of plain numbers: {error}") from None


def stream_npy(path: Path) -> StreamedRows:
    return stream_array(partial(open_npy, path.resolve()))


def stream_zarr(path: Path, name: str | None) -> StreamedRows:
    with needs_extra("cli", "Reading Zarr"):
        import zarr

    try:
        store = zarr.open(path.resolve(), mode="r")
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is damaged or not a Zarr store: {error}") from None
    if isinstance(store, zarr.Array):
        return stream_array(lambda: store)
    members = dict(store.members(max_depth=None))
    array = members[_chosen(path, members, name)]
    return stream_array(lambda: array)


def stream_hdf5(path: Path, name: str | None) -> StreamedRows:
    with needs_extra("cli", "Reading HDF5"):
        import h5py

    try:
        with h5py.File(path) as file:
            members = dict(_hdf5_members(file))
            name = _chosen(path, members, name)
    except OSError as error:
        raise ValueError(f"{path} is damaged or not an HDF5 file: {error}") from None
    whole_path = path.resolve()
    # Opened for each read, as an open file cannot be sent to a worker.
    return stream_array(lambda: h5py.File(whole_path)[name])


def _hdf5_members(group: Any, above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each name in the group. h5py's own visit leaves out links, to this file or to others."""
    for name in group:
        member = group.get(name)  # None if the link is broken
        if not hasattr(member, "keys"):
            yield name, member
        elif member not in (chain := (*above, group)):
            yield from ((f"{name}/{key}", item) for key, item in _hdf5_members(member, chain))


def _chosen(path: Path, members: dict[str, Any], name: str | None) -> str:
    """The name that was asked for, or that of the only array with rows and columns."""
    tables = sorted(key for key, member in members.items() if getattr(member, "ndim", 0) >= 2)
    wanted = tables if name is None else [key for key in tables if key == name.strip("/")]
    # Links can give one array several names.
    if len({getattr(members[key], "id", key) for key in wanted}) == 1:
        return wanted[0]
    if not tables:
        raise ValueError(f"{path} holds no array with rows and columns.")
    raise ValueError(
        f"{path} holds the arrays {', '.join(tables)}. "
        "Choose one with --array or, in Python, pass the array itself."
    )


# By format. Each takes the path and, if the file can hold several, the array's name.
STREAMS: dict[str | None, Callable[[Path, str | None], StreamedRows]] = {
    "npy": lambda path, _: stream_npy(path),
    "zarr": stream_zarr,
    "hdf5": stream_hdf5,
}
