"""Numbers as people write them."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

# A column that stays in this range may hold years, which are not grouped in thousands.
_YEARS = (1500, 2200)
# The days since 1970 that have a date.
_DAYS = (-700_000, 2_900_000)


@dataclass(frozen=True)
class Style:
    """How a column's figures are written: `spec` is a format specification, or "date"."""

    spec: str

    @classmethod
    def of(cls, spread: float, least: float, most: float) -> "Style":
        """To two digits of the column's spread, which is as finely as clusters can differ."""
        decimals = max(0, 1 - math.floor(math.log10(spread))) if spread else 0
        grouping = "" if _YEARS[0] <= least and most <= _YEARS[1] else ","
        return cls(f"z{grouping}.{decimals}f")

    def __call__(self, value: float) -> str:
        if math.isnan(value):
            return ""
        if self.spec != "date":
            return format(value, self.spec)
        return str(date(1970, 1, 1) + timedelta(min(max(round(value), _DAYS[0]), _DAYS[1])))


SHARE, DATE = Style(".0%"), Style("date")


def shortened(cell: object, most: int) -> str:
    text = "" if cell is None else f"{cell:.10g}" if isinstance(cell, float) else str(cell)
    return text if len(text) <= most else text[:most] + "…"
