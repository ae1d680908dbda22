"""A table's features, with what is needed to explain its clusters."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eigencut.tables.columns import Column
from eigencut.tables.dataset import ColumnOptions, Table
from eigencut.tables.measures import Groups
from eigencut.tables.names import counted, listing
from eigencut.tables.preparation import Preparation
from eigencut.tables.profiles import Profile, profile_clusters
from eigencut.tables.roles import select_columns
from eigencut.tables.table_features import all_features
from eigencut.tables.treatment import Treatment, learn_preparation

# A table of up to this many rows and cells is profiled exactly, and a larger one from a sample.
_PROFILED_ROWS, _PROFILED_CELLS = 100_000, 10_000_000
# A mean over this many rows is within 0.03 standard deviations.
_FEWEST_ROWS = 1000


@dataclass(frozen=True)
class Sample:
    """Some rows of the columns: their numbers in the table, and how many each stands for."""

    columns: list[Column]
    described: list[Column]
    rows: np.ndarray
    weights: np.ndarray
    # The columns' names in the table's order.
    order: list[str]

    def profile(self, preparation: Preparation, labels: np.ndarray, n_clusters: int) -> Profile:
        """`labels` are those of the sample's rows."""
        groups = Groups.of(labels, self.weights, n_clusters)
        profile = profile_clusters(self.columns, self.described, preparation.encodings, groups)
        position = {name: at for at, name in enumerate(self.order)}
        return replace(
            profile,
            measures=sorted(profile.measures, key=lambda each: position[each.column]),
            typical_rows=[self.rows[rows].tolist() for rows in profile.typical_rows],
        )


@dataclass(frozen=True)
class PreparedTable:
    """`values` are the features of all rows, and the columns hold the rows that are in memory."""

    table: Table
    preparation: Preparation
    values: Any
    columns: list[Column]
    # For new rows, a sentence on each column that has moved far from the first table's.
    drift: list[str] = field(default_factory=list)
    # The rest is for the first table.
    described: list[Column] = field(default_factory=list)
    treatments: dict[str, Treatment] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, table: Table, options: ColumnOptions) -> "PreparedTable":
        chosen = select_columns(table, options)
        preparation, treatments = learn_preparation(chosen.used, options.scale, chosen.weights)
        treatments |= {each.name: Treatment("Described only") for each in chosen.described}
        values = all_features(table, preparation.prepare, preparation.encode(chosen.used))
        explanation = chosen.described, treatments, chosen.left_out
        return cls(table, preparation, values, chosen.used, [], *explanation)

    @classmethod
    def repeat(cls, table: Table, preparation: Preparation) -> "PreparedTable":
        columns = preparation.read_columns(table)
        values = all_features(table, preparation.prepare, preparation.encode(columns))
        drift = [sentence for sentence in preparation.drift(columns) if sentence]
        return cls(table, preparation, values, columns, drift)

    @property
    def n_incomplete_rows(self) -> int:
        gaps = [_is_empty(column) for column in self.columns if column.values.has_nulls()]
        return int(np.logical_or.reduce(gaps).sum())

    def fates(self) -> dict[str, str]:
        """What was done to each column, in the table's order."""
        fates = {name: f"Left out ({reason})" for name, reason in self.left_out.items()}
        fates |= {name: each.said_of(each.kind) for name, each in self.treatments.items()}
        return {name: fates[name] for name in self.table.cells.columns}

    def notes(self) -> list[str]:
        """What was done to each column, in sentences."""
        groups = defaultdict(list)
        for name, each in self.treatments.items():
            groups[each.kind].append(each.said_of(name))
        for name, reason in self.left_out.items():
            groups[f"Left out ({reason})"].append(name)
        notes = [f"{kind}: {listing(names)}." for kind, names in groups.items()]
        if n_incomplete := self.n_incomplete_rows:
            notes.append(
                f"Kept {counted(n_incomplete, 'row')} with empty cells. "
                "A missing number counts as its column's median, and a missing category as none."
            )
        return [*self.table.notes, *notes]

    def sample(self, labels: Any, sample_weight: np.ndarray | None = None) -> Sample:
        """A bounded number of rows, with enough of each cluster. `labels` are of all rows."""
        stream, n_held = self.table.stream, self.table.cells.height
        numbers = stream.sample_rows if stream else np.arange(n_held)
        width = sum(getattr(each.values.dtype, "size", 1) for each in self.columns)
        size = min(_PROFILED_ROWS, max(_FEWEST_ROWS, _PROFILED_CELLS // width))
        rows, weights = _stratified(np.asarray(labels[numbers]) + 1, size)
        weights *= self.table.n_rows / n_held
        if sample_weight is not None:
            weights *= sample_weight[numbers[rows]]
        columns, described = (
            [column.take(rows) for column in each] for each in (self.columns, self.described)
        )
        return Sample(columns, described, numbers[rows], weights, self.table.cells.columns)


def _stratified(groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, and the number of its group's rows that each stands for."""
    sizes = np.bincount(groups)
    floor = min(_FEWEST_ROWS, size / np.count_nonzero(sizes))
    chances = np.maximum(size / len(groups), floor / np.maximum(sizes, 1)).astype(np.float32)
    # Drawn at random, since a stride can fall in step with a pattern in the file.
    draws = np.random.default_rng(0).random(len(groups), dtype=np.float32)
    rows = np.flatnonzero(draws < chances[groups])
    return rows, sizes[groups[rows]] / np.bincount(groups[rows])[groups[rows]]


def _is_empty(column: Column) -> np.ndarray:
    if column.kind == "number":
        return np.isnan(column.values.to_numpy())  # a fraction of the cost of a call to Polars
    return column.values.is_null().to_numpy()
