"""The engine's errors and warnings, with options in place of Python's names."""

import re
import sys
import traceback
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from eigencut.cli.terminal import printable

OPTIONS = {
    "n_clusters": "-k",
    "min_clusters": "--min-clusters",
    "max_clusters": "--max-clusters",
    "metric": "--metric",
    "device": "--device",
    "n_jobs": "--jobs",
    "random_state": "--seed",
}
# Patterns for what is not a parameter with an option of its own.
_PHRASES = {
    r"^(Input )?X(?= )": "The data",
    r"(?<= )X(?= )": "the data",
    r"\w+(?= is expecting)": "the model",
    r"SpectralClustering": "--method default",
    r"affinity='precomputed'": "--graph",
    r"n_samples=": "",
    r" or None(?=\.)": "",
}
# Quoted text is matched only to be passed over: it is a value that the user gave.
_TERM = re.compile(
    "".join(f"(?P<phrase{number}>{pattern})|" for number, pattern in enumerate(_PHRASES))
    + r"""The '(?P<subject>\w+)' parameter|'[^']*'|"[^"]*"|"""
    + r"(?P<name>\w[\w']*)(?:=(?P<value>'[^']*'|\w+(?:\.\d+)?))?"
)
# These see only numbers. Streamed rows are read during a fit, by code that names files and columns.
_ENGINE = re.compile(
    r"sklearn|eigencut\.(estimators|methods|model|partition|eigen|graph|neighbors|pytorch|sources\.rows|compute\.(torch_device|extras))\b"
)


@contextmanager
def in_option_terms(model: Any) -> Iterator[None]:
    """Reword what `model` raises or warns of."""
    parameters = model.get_params()
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except (ValueError, ImportError) as error:
            *_, (origin, _line) = traceback.walk_tb(error.__traceback__)
            if not _ENGINE.match(origin.f_globals.get("__name__", "")):
                raise
            raise ValueError(reworded(str(error), parameters)) from error
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        is_engines = message in model.diagnostics_["warnings"]
        line = printable(reworded(message, parameters) if is_engines else message)
        print(f"eigencut: warning: {line}", file=sys.stderr)


def reworded(message: str, parameters: Collection[str]) -> str:
    def replacement(term: re.Match[str]) -> str:
        for number, wording in enumerate(_PHRASES.values()):
            if term[f"phrase{number}"]:
                return wording
        name, value = term["subject"] or term["name"], term["value"]
        # A bare "metric" or "landmarks" is plain English.
        if name not in parameters or (term[0] == name and "_" not in name):
            return term[0]
        if name not in OPTIONS:
            return f"{term[0]} (Python only)"
        return " ".join([OPTIONS[name], value.strip("'")]) if value else OPTIONS[name]

    return _TERM.sub(replacement, message)
