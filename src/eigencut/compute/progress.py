"""Progress reports, and the seconds that each stage takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with the stage's name and the share of it that is done.
Listener = Callable[[str, float], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_stage: ContextVar[str] = ContextVar("stage", default="working")
_verbose: ContextVar[bool] = ContextVar("verbose", default=False)


@contextmanager
def printing(verbose: bool) -> Iterator[None]:
    """If `verbose`, print each stage inside the block as it ends."""
    token = _verbose.set(verbose)
    try:
        yield
    finally:
        _verbose.reset(token)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def report(share_done: float) -> None:
    for listener in _listeners.get():
        listener(_stage.get(), share_done)


@contextmanager
def stage(name: str, seconds: dict[str, float]) -> Iterator[None]:
    """Announce a stage, and add its duration to `seconds`."""
    token, start = _stage.set(name), time.perf_counter()
    try:
        report(0.0)
        yield
        report(1.0)
        if _verbose.get():
            print(f"{name}: {time.perf_counter() - start:.3f} s", flush=True)
    finally:
        seconds[name] = seconds.get(name, 0.0) + time.perf_counter() - start
        _stage.reset(token)
