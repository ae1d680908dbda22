"""Checking the known labels and pairs that a fit is given."""

from typing import Any

import numpy as np

from eigencut.compute.errors import DATA, InputError, Parameter
from eigencut.compute.types import Array, Indices, Mask
from eigencut.graph.building import Source
from eigencut.graph.knowledge import Knowledge, LabelledRows

UNKNOWN = ("", "-1", "-1.0")


def as_knowledge(labels: Any, must_link: Any, cannot_link: Any, source: Source) -> Knowledge | None:
    n_rows = source.rows.shape[0]
    together, apart = (
        _pairs("must_link", must_link, n_rows),
        _pairs("cannot_link", cannot_link, n_rows),
    )
    labelled, classes, codes = np.empty(0, np.int64), [], np.empty(0, np.int64)
    if labels is not None:
        labelled, values = _labelled(labels, n_rows)
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(one, len(places)) for one in values.tolist()])
        classes = [one.item() if isinstance(one, np.generic) else one for one in places]
        classes = [one if isinstance(one, str | int | float) else str(one) for one in classes]
    if not len(rows := np.unique(np.concatenate([labelled, together.ravel(), apart.ravel()]))):
        return None
    if source.sample_weight is not None and not (weights := source.sample_weight[rows]).all():
        raise InputError(f"Row {rows[weights.argmin()]} is known, but its sample_weight is zero.")
    every_code = np.full(len(rows), -1)
    every_code[np.searchsorted(rows, labelled)] = codes
    pairs = np.searchsorted(rows, together), np.searchsorted(rows, apart)
    return Knowledge(rows, every_code, classes, *pairs)


def _labelled(labels: Any, n_rows: int) -> tuple[Indices, Array]:
    """The rows whose label is known, and those labels."""
    if isinstance(labels, LabelledRows):
        is_known = _is_known(labels.values)
        return labels.rows[is_known], labels.values[is_known]
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if values.shape != (n_rows,):
        raise InputError(
            Parameter("known_labels"),
            f" has shape {values.shape}, but ",
            DATA,
            f" has {n_rows} rows.",
        )
    values = values.astype(str) if values.dtype.kind == "S" else values
    is_masked = np.ma.getmask(labels) if isinstance(labels, np.ma.MaskedArray) else np.False_
    rows = np.flatnonzero(_is_known(values) & ~is_masked)
    # NumPy turns a column of integers with gaps into floats.
    was_whole = str(getattr(labels, "dtype", "")).startswith(("Int", "UInt"))
    return rows, values[rows].astype(np.int64) if was_whole else values[rows]


def _is_known(values: Array) -> Mask:
    """-1, an empty text and any kind of missing value are unknown."""
    if values.dtype.kind in "biuf":
        return (values != -1) & (values == values)
    # NaN, and pandas's own missing values, do not equal themselves.
    return np.array(
        [
            one is not None and str(one == one) == "True" and str(one).strip() not in UNKNOWN
            for one in values.tolist()
        ],
        bool,
    )


def _pairs(name: str, given: Any, n_rows: int) -> Indices:
    if given is None:
        return np.empty((0, 2), np.int64)
    wanted = Parameter(name), " must hold pairs of row numbers, such as [(3, 9), (4, 7)]."
    try:
        pairs = np.asarray(given if hasattr(given, "__array__") else list(given))
    except (TypeError, ValueError):
        raise InputError(*wanted) from None
    if not pairs.size:
        return np.empty((0, 2), np.int64)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise InputError(*wanted)
    if (outside := pairs[(pairs < 0) | (pairs >= n_rows)]).size:
        raise InputError(
            Parameter(name), f" names row {outside[0]}, but the rows are 0 to {n_rows - 1}."
        )
    return pairs.astype(np.int64)
