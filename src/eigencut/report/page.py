"""One self-contained HTML page about a clustering."""

import base64
import copy
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eigencut import plot
from eigencut.compute.atomic import atomic_path
from eigencut.estimators.checks import as_rows
from eigencut.io.batches import as_table
from eigencut.neighbors.sampling import spread_sample
from eigencut.sources.rows import is_lazy
from eigencut.sources.streams import StreamedRows
from eigencut.tables.dataset import Matrix, Table

# What fits across a page, and in a glance.
_COLUMNS_SHOWN = 12
_CELL_CHARACTERS = 240
_CANDIDATES_SHOWN = 6
# Sharp on a high-density screen.
_DOTS_PER_INCH = 160
# A bar is full at this many standard deviations.
_FULL_EFFECT = 2.5
# Streamed rows that the view chooses from: more than it draws, within 64 MB of float32.
_VIEWED_ROWS = 200_000
_VIEWED_VALUES = 2**24


def write_report(path: Path, outcome: Any) -> None:
    model, clusters = outcome.model, outcome.clusters()
    headings, typical_rows = _typical_rows(outcome, clusters)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("eigencut.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("report.html").render(
        outcome=outcome,
        clusters=clusters,
        colours=plot.colours(len(clusters)),
        candidates=model.candidates_[:_CANDIDATES_SHOWN],
        headings=headings,
        typical_rows=typical_rows,
        full_effect=_FULL_EFFECT,
        view=_picture(lambda ax: _draw_view(outcome, ax), 9.6, 5.4),
        spectrum=_picture(lambda ax: plot.spectrum(model, ax=ax), 5.6, 2.9),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _draw_view(outcome: Any, ax: Axes) -> None:
    model, values = _viewed(outcome)
    plot.clusters(model, values, ax=ax)
    if values.shape[0] < len(outcome.labels):
        # The caption would give the size of the sample as that of the file.
        method, points = (
            ax.get_xlabel().splitlines()[0],
            np.asarray(ax.collections[0].get_offsets()),
        )
        ax.set_xlabel(f"{method}\n{len(points):,} of {outcome.size}")


def _viewed(outcome: Any) -> tuple[Any, Any]:
    """The model and the rows for the 2-d view, which for streamed rows are a sample."""
    values = outcome.features.values
    if not (is_lazy(values) or isinstance(values, StreamedRows | np.memmap)):
        return outcome.model, values
    n_rows, width = values.shape
    size = n_rows if outcome.features.is_graph else min(_VIEWED_ROWS, _VIEWED_VALUES // width + 1)
    rows = spread_sample(n_rows, size, np.random.default_rng(0))
    model = copy.copy(outcome.model)
    model.labels_ = outcome.labels[rows]
    return model, as_rows(values).take(rows)


def _picture(draw: Callable[[Axes], object], width: float, height: float) -> str:
    figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _typical_rows(
    outcome: Any, clusters: list[dict[str, Any]]
) -> tuple[list[str], list[list[list[str]]]]:
    """Headings, and the cells of each cluster's typical rows.

    A report is made to be passed on, so it shows only what was clustered on.
    """
    dataset, features = outcome.dataset, outcome.features
    by_number = ["row"], [[[str(row)] for row in each["typical_rows"]] for each in clusters]
    is_numbered = isinstance(dataset, Matrix) and not dataset.identity
    if is_numbered or (isinstance(dataset, Table) and dataset.stream):
        return by_number
    cells = as_table(dataset).cells
    names = cells.columns
    if features.preparation:
        used = {column.name for column in features.columns if column.kind != "vector"}
        names = [name for name in names if name in used]
    else:
        names = names[:1]
    names = names[:_COLUMNS_SHOWN]
    if not names:
        return by_number
    rows = (cells[each["typical_rows"], names].rows() for each in clusters)
    return names, [[[_shortened(cell) for cell in row] for row in each] for each in rows]


def _shortened(cell: object) -> str:
    text = "" if cell is None else f"{cell:.10g}" if isinstance(cell, float) else str(cell)
    return text if len(text) <= _CELL_CHARACTERS else text[:_CELL_CHARACTERS] + "…"
