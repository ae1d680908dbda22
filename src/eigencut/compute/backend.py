"""Where the heavy primitives run. This is the host; `pytorch/backend.py` has the devices."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import ParamSpec, TypeVar

from eigencut.compute.threads import thread_count
from eigencut.compute.types import Matrix

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A block is large enough to hide Python's overhead and small enough to stay in cache.
BLOCK_VALUES = 2**22
MOST_BLOCK_ROWS = 2**15


class Backend:
    """The CPU. It travels inside block functions, so a subclass must pickle."""

    def in_use(self) -> AbstractContextManager[None]:
        """Surrounds one call of an estimator. What the back end holds is released at its end."""
        return nullcontext()

    def version_of(self, primitive: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """What does the work of the host's `primitive` here."""
        return primitive

    def keep(self, array: Matrix) -> Matrix:
        """The array, placed where several primitives can read it without another copy."""
        return array

    def reads_tensors_on(self, device_type: str) -> bool:
        return False

    def block_rows(self, width: int) -> int:
        """How many dense rows to work on at a time."""
        return min(BLOCK_VALUES // width + 1, MOST_BLOCK_ROWS)

    def blocks_at_once(self) -> int:
        return thread_count()


HOST = Backend()
