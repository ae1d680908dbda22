"""What a profile says of one column: means, medians or shares, in each cluster and overall."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from eigencut.tables.columns import YES, Column, common_levels, is_date, is_flag, level_codes
from eigencut.tables.figures import DATE, SHARE, Style, shortened
from eigencut.tables.scaling import Scale, ascending

# A longer value would not fit in a cluster's name.
_LEVEL_CHARACTERS = 40


@dataclass(frozen=True)
class Measure:
    """A number's mean or median, or the share of a category's level. `level` is "" for a flag.

    `values` has one for each cluster and then the whole table's. `effects` are the clusters'
    differences from that, in standard deviations.
    """

    column: str
    level: str | None
    statistic: str
    spec: str
    values: list[float]
    effects: list[float]

    @property
    def label(self) -> str:
        if self.level:
            return f"{self.column}: {self.level}"
        return f"{self.column} (median)" if self.statistic == "median" else self.column

    def written(self, cluster: int) -> str:
        return Style(self.spec)(self.values[cluster])

    def trait(self, cluster: int) -> str:
        is_high = self.effects[cluster] > 0
        if self.level is not None:
            return self.label if self.level else f"{self.column}: {'yes' if is_high else 'no'}"
        words = ("early", "late") if self.spec == DATE.spec else ("low", "high")
        return f"{words[is_high]} {self.column}"


@dataclass(frozen=True)
class Groups:
    """Each row's cluster, and how many rows it stands for. Rows in no cluster have `count`."""

    labels: np.ndarray
    weights: np.ndarray
    count: int

    @classmethod
    def of(cls, labels: np.ndarray, weights: np.ndarray, count: int) -> "Groups":
        return cls(np.where(labels < 0, count, labels), weights, count)

    def means(self, values: np.ndarray) -> np.ndarray:
        """In each cluster and then overall, without NaN."""
        is_present = ~np.isnan(values)
        sums, sizes = (
            self._totals(self.weights * each) for each in (np.nan_to_num(values), is_present)
        )
        return np.divide(sums, sizes, out=np.full(len(sums), np.nan), where=sizes > 0)

    def medians(self, values: np.ndarray) -> np.ndarray:
        is_usable = ~np.isnan(values) & (self.weights > 0)
        groups = [is_usable & (self.labels == each) for each in range(self.count)]
        return np.array(
            [
                np.quantile(values[rows], 0.5, method="inverted_cdf", weights=self.weights[rows])
                if rows.any()
                else np.nan
                for rows in (*groups, is_usable)
            ]
        )

    def _totals(self, values: np.ndarray) -> np.ndarray:
        totals = np.bincount(self.labels, values, self.count + 1)
        totals[-1] = totals.sum()
        return totals


def measure_column(column: Column, groups: Groups) -> list[Measure]:
    if not column.values.count():
        return []
    if column.kind == "number":
        return [_of_number(column, groups)]
    return _of_category(column, groups) if column.kind == "category" else []


def standardised(column: Column) -> tuple[np.ndarray, Scale]:
    values = column.values.to_numpy().astype(float, copy=False)
    scale = Scale.of(ascending(values))
    return scale.standardised(values), scale


def _of_number(column: Column, groups: Groups) -> Measure:
    standard, scale = standardised(column)
    values = column.values.to_numpy()
    # One wild cell would carry a mean off with it.
    centres = groups.medians(values) if scale.n_wild else groups.means(values)
    means = groups.means(standard)
    effects = np.nan_to_num(means[:-1] - means[-1])
    # The figures that are shown must bear out the word "high" or "low".
    effects *= np.sign(centres[:-1] - centres[-1]) == np.sign(effects)
    spread = scale.spread * (scale.knee * np.cosh(scale.centre) if scale.knee else 1)
    style = Style.of(spread, np.fmin.reduce(centres), np.fmax.reduce(centres))
    spec = (DATE if _is_calendar(column.cells) else style).spec
    statistic = "median" if scale.n_wild else "mean"
    return Measure(column.name, None, statistic, spec, centres.tolist(), effects.tolist())


def _is_calendar(cells: pl.Series) -> bool:
    return is_date(cells) and cells.dtype not in (pl.Time, pl.Duration)


def _of_category(column: Column, groups: Groups) -> list[Measure]:
    levels, _ = common_levels(column.values)
    codes = level_codes(column.values, levels).astype(np.intp)
    # An empty cell is no answer, unless the only other is a tick.
    weights = groups.weights * (column.values.is_not_null().to_numpy() | (len(levels) == 1))
    width = len(levels) + 1
    counts = np.bincount(groups.labels * width + codes, weights, (groups.count + 1) * width)
    table = counts.reshape(-1, width)
    table[-1] = table.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = table / table.sum(axis=1, keepdims=True)
        effects = (shares[:-1] - shares[-1]) / np.sqrt(shares[-1] * (1 - shares[-1]))
    effects = np.nan_to_num(effects, posinf=0, neginf=0)
    ticked = [at for at, level in enumerate(levels) if level in YES]
    names: dict[int, str] = dict.fromkeys(ticked, "")
    if not (is_flag(levels) and len(ticked) == 1):
        first_rows = np.unique(codes, return_index=True)[1][: len(levels)]
        spellings = [shortened(cell, _LEVEL_CHARACTERS) for cell in column.cells[first_rows]]
        names = {at: spelling.strip() for at, spelling in enumerate(spellings)}
    return [
        Measure(
            column.name, name, "share", SHARE.spec, shares[:, at].tolist(), effects[:, at].tolist()
        )
        for at, name in names.items()
    ]
