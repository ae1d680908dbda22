"""Where the heavy stages run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eigencut.compute.rows import Rows


@contextmanager
def use_device(name: str) -> Iterator[None]:
    if name != "cpu":
        raise ValueError(f"The 'device' parameter must be 'cpu'. Got {name!r} instead.")
    yield


def tensor_rows(X: Any) -> Rows | None:
    """The rows of a tensor that lives on a device, or None for any other input."""
    return None
