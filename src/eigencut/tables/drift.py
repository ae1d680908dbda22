"""Whether a column of new rows has moved far from the training table's."""

import numpy as np

from eigencut.tables.scaling import ends

# Fewer values can all be rare ones by chance, so they must lie this many ranges outside.
_FEW_VALUES, _FEW_MARGIN = 10, 3
# The usual range leaves out this share at each end.
_USUAL_TAIL = 0.01
# Amounts can span so much that cents or thousands still fall in their range, but not at their size.
_SIZE_RATIO = 50


def usual_values(ordered: np.ndarray) -> list[float] | None:
    """The usual range and size of ascending values. Zero is left out: it is zero in any unit."""
    values = ordered[ordered != 0]
    return [*ends(values, _USUAL_TAIL), _size(values)] if len(values) else None


def number_drift(name: str, usual: list[float], values: np.ndarray) -> str | None:
    low, high, size = usual
    values = values[abs(values) > 0]
    if not len(values):
        return None
    are_few = len(values) < _FEW_VALUES
    margin = _FEW_MARGIN * (high - low or size) * are_few
    is_outside = ((values < low - margin) | (values > high + margin)).mean() > 0.5
    if not is_outside and (are_few or 1 / _SIZE_RATIO < _size(values) / size < _SIZE_RATIO):
        return None
    return (
        f"Column {name!r} has moved far from the training table: its values are around "
        f"{np.median(values):,.6g}, and were {low:,.6g} to {high:,.6g}. Has its unit changed?"
    )


def category_drift(name: str, is_new: np.ndarray) -> str | None:
    if len(is_new) < _FEW_VALUES or is_new.mean() <= 0.5:
        return None
    return (
        f"Column {name!r} has moved far from the training table: {is_new.mean():.0%} of its "
        "values are new, and count as empty. Has their spelling changed?"
    )


def _size(values: np.ndarray) -> float:
    middle = len(values) // 2
    return float(np.partition(abs(values), middle)[middle])
