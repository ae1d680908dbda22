"""What --report shows."""

from pathlib import Path
from typing import Any

import numpy as np

from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import is_streamed
from eigencut.estimators.checks import as_rows
from eigencut.io.batches import as_table
from eigencut.neighbors.sampling import spread_sample
from eigencut.report import page
from eigencut.tables.dataset import Matrix

# Streamed rows that the view chooses from: more than it draws, within 64 MB of float32.
_VIEWED_ROWS = 200_000
_VIEWED_VALUES = 2**24


def write_report(path: Path, outcome: Outcome) -> None:
    if outcome.features.table:
        outcome.model.report(path, title=outcome.name)
        return
    clusters = outcome.clusters()
    report = page.Report(
        outcome.name,
        outcome.unit,
        outcome.model,
        clusters,
        outcome.input_notes(),
        viewed=_viewed(outcome),
        typical_cells=_names_of_typical_rows(outcome, clusters),
    )
    page.write_report(path, report)


def _viewed(outcome: Outcome) -> tuple[Any, np.ndarray]:
    values = outcome.features.values
    if not is_streamed(values):
        return values, outcome.labels
    n_rows, width = values.shape
    size = n_rows if outcome.features.is_graph else min(_VIEWED_ROWS, _VIEWED_VALUES // width + 1)
    rows = spread_sample(n_rows, size, np.random.default_rng(0))
    return as_rows(values).take(rows), outcome.labels[rows]


def _names_of_typical_rows(
    outcome: Outcome, clusters: list[dict[str, Any]]
) -> list[dict[str, list[Any]]]:
    if isinstance(outcome.dataset, Matrix) and not outcome.dataset.identity:
        return []
    names = as_table(outcome.dataset).cells.to_series()
    return [{names.name: names[each["typical_rows"]].to_list()} for each in clusters]
