"""A scale for a column of numbers that withstands heavy tails and wild cells."""

import math
from dataclasses import dataclass

import numpy as np

# The core of a column is what remains without this share at each end.
_CORE_TAIL = 0.05
# A cell this many widths of the core beyond it is wild: 11 standard deviations, if it is normal.
_FENCE_WIDTHS = 3
# The logarithm is judged without this share at each end, so that one cell cannot decide.
_JUDGED_TAIL = 0.01
# The logarithm is linear below this quantile of the positive values, so zeros stay near them.
_KNEE_QUANTILE = 0.25
# In nats a row: the gain in Gaussian likelihood of an exponential distribution, or a heavier one.
_LOG_GAIN = 0.25


@dataclass(frozen=True)
class Scale:
    """`centre`, `spread` and `fences` apply after the logarithm, which a `knee` of 0 turns off."""

    knee: float
    centre: float
    spread: float
    fences: tuple[float, float]
    n_wild: int

    @classmethod
    def of(cls, ordered: np.ndarray) -> "Scale":
        """Of ascending values."""
        knee = _knee(ordered)
        values = np.arcsinh(ordered / knee) if knee else ordered
        low, high = ends(values, _CORE_TAIL)
        if low == high:
            low, high = ends(np.unique(values), _CORE_TAIL)
        margin = _FENCE_WIDTHS * (high - low) or math.inf
        fences = low - margin, high + margin
        tame = values[values.searchsorted(fences[0]) : values.searchsorted(fences[1], "right")]
        spread = float(tame.std()) if tame[0] < tame[-1] else 1.0
        return cls(knee, float(tame.mean()), spread, fences, len(values) - len(tame))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        values = np.arcsinh(values / self.knee) if self.knee else values
        low, high = (np.array(self.fences) - self.centre) / self.spread
        return drawn_in((values - self.centre) / self.spread, low, high)


def ascending(values: np.ndarray) -> np.ndarray:
    """The values in order, without NaN."""
    return np.sort(values[~np.isnan(values)]).astype(float, copy=False)


def ends(ordered: np.ndarray, tail: float) -> tuple[float, float]:
    """The extremes without a share `tail` at each end, which is a cell at least out of five."""
    skipped = min(math.ceil(tail * len(ordered)), len(ordered) // 5)
    return float(ordered[skipped]), float(ordered[-1 - skipped])


def drawn_in(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Values past a fence keep their order, but go only the logarithm of their excess beyond."""
    fenced = np.clip(values, low, high)
    if (is_wild := fenced != values).any():
        excess = values[is_wild] - fenced[is_wild]
        fenced[is_wild] += np.copysign(np.log1p(abs(excess)), excess)
    return fenced


def _knee(ordered: np.ndarray) -> float:
    """Where a logarithm of amounts should start, or 0 if it would not make them more normal."""
    amounts = ordered[ordered.searchsorted(0) :]
    positive = amounts[amounts.searchsorted(0, "right") :]
    if ends(ordered, _CORE_TAIL)[0] < 0 or not len(positive):
        return 0.0
    knee = float(positive[int(_KNEE_QUANTILE * len(positive))])
    low, high = ends(amounts, _JUDGED_TAIL)
    ratios = amounts.clip(low, high) / knee
    logs = np.arcsinh(ratios)
    if logs[0] == logs[-1]:
        return 0.0
    gain = math.log(ratios.std() / logs.std()) - np.log(np.hypot(ratios, 1)).mean()
    return knee if gain > _LOG_GAIN else 0.0
