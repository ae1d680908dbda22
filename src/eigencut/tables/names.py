"""Column names, matched as people type them and listed as they read them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# A longer list would not be read.
_NAMES_LISTED = 40


def canonical(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words(name: str) -> str:
    """The name in lower-case words: CustomerID and customer_id both give "customer id"."""
    return canonical(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


def find_columns(wanted: Iterable[str], names: list[str]) -> list[str]:
    """The real names behind an option's values, each of which may be a list with commas."""
    real = _spellings(names)
    found = []
    for item in wanted:
        for name in [item] if _look_up(item, real) else item.split(","):
            match = _look_up(name, real)
            if match is None:
                close = difflib.get_close_matches(canonical(name), real, n=1)
                hint = f" Did you mean {real[close[0]]!r}?" if close else ""
                raise ValueError(
                    f"No column is called {name!r}.{hint} "
                    f"The columns are: {listing(names, _NAMES_LISTED)}."
                )
            found.append(match)
    return list(dict.fromkeys(found))


def find_column(wanted: str, names: list[str]) -> str:
    first, *others = find_columns([wanted], names)
    if others:
        raise ValueError(f"Give one column, not {wanted!r}.")
    return first


def match_columns(needed: list[str], names: list[str]) -> list[str]:
    """The real name of each column that a model needs."""
    real = _spellings(names)
    found = {name: _look_up(name, real) for name in needed}
    if absent := [name for name, match in found.items() if match is None]:
        raise ValueError(
            f"The model needs columns that the table lacks: {listing(absent)}. "
            f"The table has: {listing(names)}."
        )
    matches = [match for match in found.values() if match]
    if shared := [name for name, count in Counter(matches).items() if count > 1]:
        raise ValueError(f"The model needs two columns called {shared[0]!r}, but there is one.")
    return matches


def _spellings(names: list[str]) -> dict[str, str]:
    """Each name under its canonical form, where the first wins, and under its exact one."""
    return {canonical(name): name for name in reversed(names)} | {name: name for name in names}


def _look_up(name: str, spellings: dict[str, str]) -> str | None:
    return spellings.get(name) or spellings.get(canonical(name))


def listing(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def column_names(headings: list[str]) -> list[str]:
    """Names for headings that were typed, with line breaks and stray spaces."""
    return unique_names(" ".join(heading.split()) for heading in headings)


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for number, heading in enumerate(names, 1):
        name = heading or f"column_{number}"
        # Polars would take these for patterns.
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            name += " "
        candidate, copy = name, 1
        while candidate in taken:
            copy += 1
            candidate = f"{name}_{copy}"
        taken[candidate] = None
    return list(taken)
