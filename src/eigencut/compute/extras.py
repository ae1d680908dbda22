"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from eigencut.compute.errors import MissingExtra, Part


@contextmanager
def needs_extra(extra: str, purpose: Part) -> Iterator[None]:
    """Turn a failed import inside the block into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            purpose,
            f" needs {error.name}: install Eigencut with its [{extra}] extra, "
            f'as in pip install ".[{extra}]"',
        ) from None
