"""What a caller knows of some rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eigencut.compute.types import Array, Indices, Labels
from eigencut.graph.network import Network


@dataclass(frozen=True)
class LabelledRows:
    """Known labels without a value for every row, of which a streamed table has too many."""

    rows: Indices
    values: Array


@dataclass(frozen=True)
class Knowledge:
    """Each of the `rows` has a place in `classes`, or -1. Pairs are places in `rows`.

    Rows that an earlier fit was given are gone, and `locate` finds their nodes instead.
    """

    rows: Indices
    codes: Labels
    classes: list[Any]
    together: Indices
    apart: Indices
    locate: Callable[[Network], Indices] | None = None


def with_classes(clusters: list[dict[str, Any]], classes: dict[int, Any]) -> list[dict[str, Any]]:
    if not classes:
        return clusters
    return [each | {"known_class": classes.get(each["cluster"])} for each in clusters]
