"""GML and GraphML, read through NetworkX."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from eigencut.io.edges import WEIGHT_NAMES
from eigencut.io.encoding import as_utf8
from eigencut.sources.graph_objects import adjacency_of
from eigencut.tables.dataset import Matrix
from eigencut.tables.names import canonical, counted

_GML_OPENING = re.compile(r"(?m)^\s*graph\s*\[")
_FAULTS = (nx.NetworkXError, ParseError, AttributeError, LookupError, TypeError, ValueError)


def read_gml(content: bytes, encoding: str | None) -> Matrix:
    text = as_utf8(content, encoding)[0].decode()
    # NetworkX refuses two things that other programs write: accents, and repeated edges.
    text = text.encode("ascii", "xmlcharrefreplace").decode()
    if not re.search(r"\bmultigraph\s+\d", text):
        text = _GML_OPENING.sub(r"\g<0> multigraph 1 ", text, count=1)
    with _parsing("GML"):
        graph = nx.parse_gml(text, label=None)
    # Its ids are only serial numbers, so labels name the nodes where they can.
    labels = _node_values(graph, "label")
    if labels and None not in labels and len(set(labels)) == len(labels):
        return _as_matrix(graph, {"node": labels}, "name")
    return _as_matrix(graph, {}, "name", "label")


def read_graphml(content: bytes) -> Matrix:
    with _parsing("GraphML"):
        graph = nx.read_graphml(io.BytesIO(content))
    return _as_matrix(graph, {}, "name", "label")


@contextmanager
def _parsing(format_name: str) -> Iterator[None]:
    try:
        # Its warnings are about ports and untyped attributes, which make no difference here.
        with warnings.catch_warnings(action="ignore"):
            yield
    except _FAULTS as error:
        raise ValueError(f"Cannot read the {format_name} file: {error}") from None


def _node_values(graph: Any, attribute: str) -> list[str | None]:
    return [None if value is None else str(value) for _, value in graph.nodes(data=attribute)]


def _as_matrix(graph: Any, identity: dict[str, Any], *name_attributes: str) -> Matrix:
    identity = {"node": [str(node) for node in graph]} | identity
    for attribute in reversed(name_attributes):
        if any(names := _node_values(graph, attribute)):
            identity["name"] = names
    present = {canonical(key): key for *_, data in graph.edges(data=True) for key in data}
    weight = next((present[name] for name in WEIGHT_NAMES if name in present), None)
    if weight in (defaults := graph.graph.get("edge_default", {})):
        for *_, data in graph.edges(data=True):
            data.setdefault(weight, defaults[weight])
    weighting = f"weighted by {weight!r}" if weight else "unweighted"
    note = f"Read {counted(graph.number_of_edges(), 'edge')}, {weighting}."
    keys = dict.fromkeys(key for _, data in graph.nodes(data=True) for key in data)
    attributes = {str(key): _node_values(graph, key) for key in keys}
    return Matrix(
        adjacency_of(graph, weight=weight or "weight"), True, identity, (note,), attributes
    )
