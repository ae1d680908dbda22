"""Where the rows are worked on: in this process, or on the workers of --scheduler."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import numpy as np

from eigencut.compute.extras import needs_extra
from eigencut.compute.threads import within_one_batch
from eigencut.compute.types import Array
from eigencut.sources.rows import is_lazy
from eigencut.sources.stores import stream_array
from eigencut.sources.streams import StreamedRows

# Long enough for a cluster that is still starting.
_WORKER_WAIT_SECONDS = 60


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    with needs_extra("dask", "--scheduler"):
        from distributed import Client, KilledWorker

    with Client(scheduler) as client:  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        try:
            yield
        except KilledWorker:
            raise ValueError(
                "Workers died again and again on the same rows. They may be short of memory: "
                "see their logs."
            ) from None
        except CancelledError as error:
            raise ConnectionError(f"The scheduler dropped the work: {error}") from None


def on_workers(values: Any) -> Any:
    if not isinstance(values, StreamedRows):
        raise ValueError("--scheduler needs rows in .npy, Zarr, HDF5 or Parquet.")
    from eigencut.sources.dask_rows import as_dask_array

    return as_dask_array(values)


def is_streamed(values: Any) -> bool:
    return is_lazy(values) or isinstance(values, StreamedRows | np.memmap)


def in_batches(method: Callable[[Any], Any], values: Any) -> Iterator[Array]:
    """The results of an estimator's method, of which streamed rows get a part at a time."""
    if is_lazy(values):
        from eigencut.sources.dask_rows import fetched

        yield from fetched(method(values))
    elif is_streamed(values):
        rows = values if isinstance(values, StreamedRows) else stream_array(lambda: values)
        for batch in rows.batches():
            with within_one_batch():
                results = method(batch)
            yield results
    else:
        yield method(values)


def gathered(labels: Any) -> Array:
    """Labels in this process, fetched without a second copy if they are on workers."""
    if not is_lazy(labels):
        return labels
    from eigencut.sources.dask_rows import fetched

    whole, start = np.empty(len(labels), labels.dtype), 0
    for batch in fetched(labels):
        whole[start : start + len(batch)] = batch
        start += len(batch)
    return whole
