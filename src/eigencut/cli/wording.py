"""The engine's errors and warnings, with options in place of Python's names."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from eigencut.cli.terminal import printable
from eigencut.compute.errors import Parameter, Part, PythonOnly, RowNumbers, Worded

OPTIONS = {
    "n_clusters": "-k",
    "min_clusters": "--min-clusters",
    "max_clusters": "--max-clusters",
    "min_cluster_size": "--min-cluster-size",
    "levels": "--levels",
    "method": "--method",
    "metric": "--metric",
    "device": "--device",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "use_rep": "--use-rep",
    **{name: f"--{name}" for name in ("columns", "describe", "exclude", "outliers", "text")},
}
# What has other words than an option and its value.
_PHRASES = {
    ("X", None): "the data",
    ("self", None): "the model",
    ("affinity", "precomputed"): "--graph",
}


@contextmanager
def in_option_terms(row_name: Callable[[int], object] = str) -> Iterator[None]:
    """Name options in what an estimator raises or warns of."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except Worded as error:
            raise ValueError(for_command_line(error, row_name)) from error
    for line in dict.fromkeys(for_command_line(warning.message) for warning in caught):
        print(f"eigencut: warning: {printable(line)}", file=sys.stderr)


def for_command_line(problem: Exception | str, row_name: Callable[[int], object] = str) -> str:
    if not isinstance(problem, Worded):
        return str(problem)
    first, *others = (_words(part, row_name) for part in problem.parts)
    return "".join([first.capitalize() if first in _PHRASES.values() else first, *others])


def _words(part: Part, row_name: Callable[[int], object]) -> str:
    match part:
        case RowNumbers():
            return part.named(row_name)
        case PythonOnly():
            return ""
        case Parameter(name, value) if (name, value) in _PHRASES:
            return _PHRASES[name, value]
        case Parameter(name, value) if name in OPTIONS:
            return OPTIONS[name] if value is None else f"{OPTIONS[name]} {value}"
        case Parameter():
            return f"{part} (Python only)"
        case _:
            return part
