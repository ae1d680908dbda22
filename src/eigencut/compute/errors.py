"""Errors and warnings that carry the parameters which they concern.

A message is a run of parts, so that the command line can name its own options in their place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

ROWS_NAMED = 8


@dataclass(frozen=True)
class Parameter:
    """It reads as `name`, or `name=value`, unless it is `spelt` otherwise."""

    name: str
    value: Any = None
    spelt: str | None = None

    def __str__(self) -> str:
        value = repr(self.value) if isinstance(self.value, str) else self.value
        return self.spelt or (self.name if value is None else f"{self.name}={value}")


@dataclass(frozen=True)
class PythonOnly:
    """Words that mean nothing outside Python."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class RowNumbers:
    """Rows of X, from 0. The user of a file counts them otherwise."""

    rows: Sequence[int]

    def named(self, name: Callable[[int], object]) -> str:
        more = f" and {len(self.rows) - ROWS_NAMED:,} more" * (len(self.rows) > ROWS_NAMED)
        return ", ".join(str(name(int(row))) for row in self.rows[:ROWS_NAMED]) + more

    def __str__(self) -> str:
        return self.named(str)


Part = str | Parameter | PythonOnly | RowNumbers

DATA = Parameter("X")
DEFAULT_METHOD = Parameter("method", "default", spelt="SpectralClustering")


class Worded(Exception):
    """Its arguments are the parts of its message."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.args

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


class InputError(Worded, ValueError):
    """The data or a parameter cannot be used."""


class MissingExtra(Worded, ImportError):
    """An optional dependency is not installed."""


class FitWarning(Worded, UserWarning):
    """A fit ended, but another setting would serve better."""
