"""The parts of a report that need a table's rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigencut.report.page import Report
from eigencut.tables.measures import Groups
from eigencut.tables.prepared import Sample

# What fits across a page.
_COLUMNS_SHOWN = 7


def with_rows(report: Report, sample: Sample, features: Any) -> Report:
    """Add the view, the confidence and the typical rows, given the sample's features."""
    model = report.model
    labels = np.asarray(model.labels_[sample.rows])
    groups = Groups.of(labels, sample.weights, model.n_clusters_)
    means = np.nan_to_num(groups.means(model.confidence(features)))
    return replace(
        report,
        clusters=[each | {"confidence": means[each["cluster"]]} for each in report.clusters],
        viewed=(features, labels),
        typical_cells=[_typical_cells(report, sample, each) for each in report.clusters],
    )


def _typical_cells(report: Report, sample: Sample, cluster: dict[str, Any]) -> dict[str, list[Any]]:
    """A report is made to be passed on, so it shows no column that was left out."""
    assert report.profile
    rows = np.array(cluster["typical_rows"], int)
    if not np.isin(rows, sample.rows).all():
        return {}
    positions = np.searchsorted(sample.rows, rows)
    shown = {each.name: each for each in sample.columns + sample.described if each.kind != "vector"}
    ranked = [
        *(name for name, column in shown.items() if column.kind == "text"),
        *(trait.column for trait in report.profile.traits(cluster["cluster"])),
        *(column.name for column in sample.described),
        *sample.order,
    ]
    names = [name for name in dict.fromkeys(ranked) if name in shown][:_COLUMNS_SHOWN]
    return {name: shown[name].cells[positions].to_list() for name in sample.order if name in names}
