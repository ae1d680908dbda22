"""One self-contained HTML page about a clustering."""

from __future__ import annotations

import base64
import io
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eigencut import plot
from eigencut.compute.atomic import atomic_path
from eigencut.report.count import choice_of_k
from eigencut.tables.figures import shortened
from eigencut.tables.names import counted

if TYPE_CHECKING:
    from eigencut.tables.measures import Measure
    from eigencut.tables.profiles import Profile

# What fits on a page, and in a glance.
_CELL_CHARACTERS = 240
_CANDIDATES_SHOWN = 6
_LINES_PROFILED, _LEVELS_PROFILED = 36, 8
# Sharp on a high-density screen.
_DOTS_PER_INCH = 160
# A bar is full, and a shade is darkest, at this many standard deviations.
_FULL_EFFECT = 2.5


@dataclass(frozen=True)
class Report:
    """`clusters` are the model's summary, with whatever else is known of each."""

    title: str
    unit: str
    model: Any
    clusters: list[dict[str, Any]]
    notes: list[str]
    profile: Profile | None = None
    # Features and their labels, for the 2-d view.
    viewed: tuple[Any, np.ndarray] | None = None
    # For each cluster, the cells of its typical rows by heading. Without them, rows go by number.
    typical_cells: list[dict[str, list[Any]]] = field(default_factory=list)

    @property
    def size(self) -> str:
        return counted(self.model.diagnostics_["n_rows"], self.unit)


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    page = _rendered(
        "report.html",
        report,
        candidates=report.model.candidates_[:_CANDIDATES_SHOWN],
        view=report.viewed and _picture(lambda ax: _draw_view(report, ax), 9.6, 5.0),
        tree=_tree(report),
        modularity=getattr(report.model, "modularity_", None),
        spectrum=_picture(lambda ax: plot.spectrum(report.model, ax=ax), 5.6, 2.9),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def notebook_summary(report: Report) -> str:
    return _rendered("notebook.html", report)


def _rendered(template: str, report: Report, **parts: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("eigencut.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["cell"] = lambda cell: shortened(cell, _CELL_CHARACTERS)
    return pages.get_template(template).render(
        report=report,
        clusters=report.clusters,
        total=sum(cluster["size"] for cluster in report.clusters),
        colours=plot.colours(len(report.clusters)),
        choice_of_k=choice_of_k(report.model),
        measures=_most_telling(report.profile) if report.profile else [],
        full_effect=_FULL_EFFECT,
        **parts,
    )


def _most_telling(profile: Profile) -> list[Measure]:
    """In their own order, without the lines that differ least if there are many."""
    ranked = sorted(
        profile.measures,
        key=lambda each: (each.column not in profile.described, -max(map(abs, each.effects))),
    )
    shown, lines = set[int](), Counter[str]()
    for measure in ranked:
        lines[measure.column] += 1
        if lines[measure.column] <= _LEVELS_PROFILED and len(shown) < _LINES_PROFILED:
            shown.add(id(measure))
    return [measure for measure in profile.measures if id(measure) in shown]


def _tree(report: Report) -> str | None:
    """Two clusters have only one way to merge."""
    if len(report.clusters) <= 2:
        return None
    # Names stay out of the picture, whose font lacks most scripts.
    return _picture(
        lambda ax: plot.tree(report.model, ax=ax), 9.6, plot.tree_height(len(report.clusters))
    )


def _draw_view(report: Report, ax: Axes) -> None:
    assert report.viewed
    plot.draw_rows(report.model, *report.viewed, report.model.diagnostics_["n_rows"], ax)


def _picture(draw: Callable[[Axes], object], width: float, height: float) -> str:
    figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
