"""Running a function over fixed blocks of rows on a pool of threads.

Blocks never depend on the thread count, and BLAS is held to one thread, so every sum is taken in
one order and results are the same on any number of cores.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from eigencut.compute import progress
from eigencut.compute.types import Array

Result = TypeVar("Result")

# Arithmetic operations worth one hand-over to a thread: about half a millisecond's work.
BLOCK_WORK = 4_000_000

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)
_reports: ContextVar[bool] = ContextVar("reports", default=True)
_cores = cache(cpu_count)


def _is_limited_per_thread(blas: Any) -> bool:
    """Whether a limit binds only the thread that sets it, and not the whole process."""
    uses_openmp = blas.internal_api == "openblas" and blas.threading_layer == "openmp"
    return uses_openmp or blas.internal_api == "mkl"


@cache
def _loaded_blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limit_blas(per_thread: bool) -> list[tuple[Any, int]]:
    """Hold the libraries to one thread, and return the counts that they had."""
    libraries = [blas for blas in _loaded_blas() if _is_limited_per_thread(blas) == per_thread]
    counts = [(blas, blas.get_num_threads()) for blas in libraries]
    for blas, _ in counts:
        _set_threads(blas, 1)
    return counts


class _Shared:
    """The pool and the BLAS limit, which all concurrent fits of one process share."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), "eigencut", _limit_blas, (True,))
        self.lock = threading.Lock()
        self.users = 0
        self.blas_threads: list[tuple[Any, int]] = []


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)  # a child inherits none of the threads


def _set_threads(blas: Any, count: int) -> None:
    """From threadpoolctl 3.8, OpenBLAS obeys only the thread that set it last, until released."""
    release = getattr(blas, "clear_controlling_thread", lambda force: None)
    release(force=True)
    blas.set_num_threads(count)
    release(force=True)


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the block on `n_jobs` cores: None and -1 mean all, -2 all but one."""
    count = n_jobs if n_jobs and n_jobs > 0 else max(1, _cores() + 1 + (n_jobs or -1))
    with _shared.lock:
        if _shared.users == 0:
            _shared.blas_threads = _limit_blas(per_thread=False)
        _shared.users += 1
    own_threads = _limit_blas(per_thread=True)
    token = _thread_count.set(count)
    try:
        yield
    finally:
        _thread_count.reset(token)
        for blas, original in own_threads:
            _set_threads(blas, original)
        with _shared.lock:
            _shared.users -= 1
            if _shared.users == 0:
                for blas, original in _shared.blas_threads:
                    _set_threads(blas, original)


def thread_count() -> int:
    return _thread_count.get()


@contextmanager
def within_one_batch() -> Iterator[None]:
    """Blocks report no progress here, as the share of a batch is not that of the whole."""
    token = _reports.set(False)
    try:
        yield
    finally:
        _reports.reset(token)


def rows_per_block(work_per_row: float) -> int:
    return max(1, int(BLOCK_WORK / max(work_per_row, 1)))


def map_blocks(function: Callable[[slice], Result], length: int, block: int) -> list[Result]:
    """Return `function` of each slice of `block` rows, in order."""
    if length <= block:
        return [function(slice(0, length))]
    starts = range(0, length, block)
    results: list[Any] = [None] * len(starts)
    pending = deque(enumerate(starts))  # unlike an iterator, safe to share without the GIL
    errors: dict[int, BaseException] = {}

    def work(is_caller: bool) -> None:
        _thread_count.set(1)  # blocks inside a block run in place
        number = len(starts)
        try:
            while True:
                try:
                    number, start = pending.popleft()
                except IndexError:
                    break
                results[number] = function(slice(start, min(start + block, length)))
                if errors:
                    break
                if is_caller and _reports.get():
                    progress.report(number / len(starts))
        except BaseException as error:
            errors[number] = error

    helpers = []
    # Once the main thread has ended, the pool takes no work, and the caller does it all.
    with suppress(RuntimeError):
        for _ in range(min(_thread_count.get(), len(starts)) - 1):
            helpers.append(_shared.pool.submit(copy_context().run, work, False))
    copy_context().run(work, True)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]  # the first bad block, whichever thread met it
    return results


def map_each(function: Callable[..., Result], *items: Sequence[Any]) -> list[Result]:
    """Python's `map`, with each call as a block of its own."""
    calls = list(zip(*items, strict=True))
    return map_blocks(lambda one: function(*calls[one.start]), len(calls), 1) if calls else []


def fill_blocks(function: Callable[[slice], Array], length: int, block: int) -> Array:
    """Return the results of `function` on each slice as one array, without a second copy."""
    if length <= block:
        return function(slice(0, length))
    whole: list[Array] = []
    lock = threading.Lock()

    def fill(rows: slice) -> None:
        part = function(rows)
        with lock:
            if not whole:
                whole.append(np.empty((length, *part.shape[1:]), part.dtype))
        whole[0][rows] = part

    map_blocks(fill, length, block)
    return whole[0]
