"""Column names, matched as people type them."""

import difflib
import unicodedata
from collections.abc import Iterable

# A longer list would not be read.
_NAMES_LISTED = 40


def canonical(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_columns(wanted: Iterable[str], names: list[str]) -> list[str]:
    """The real names behind `wanted`, where an item may be a list with commas."""
    real = {canonical(name): name for name in reversed(names)} | {name: name for name in names}
    found = []
    for item in wanted:
        is_one_name = item in real or canonical(item) in real
        for name in [item] if is_one_name else item.split(","):
            match = real.get(name, real.get(canonical(name)))
            if match is None:
                close = difflib.get_close_matches(canonical(name), real, n=1)
                hint = f" Did you mean {real[close[0]]!r}?" if close else ""
                raise ValueError(
                    f"No column is called {name!r}.{hint} "
                    f"The columns are: {listing(names, _NAMES_LISTED)}."
                )
            found.append(match)
    return list(dict.fromkeys(found))


def listing(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        # Polars would take ^this$ for a pattern.
        name += " " if name.startswith("^") and name.endswith("$") else ""
        candidate, copy = name, 1
        while candidate in taken:
            copy += 1
            candidate = f"{name}_{copy}"
        taken[candidate] = None
    return list(taken)
