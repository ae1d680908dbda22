"""What a fitted table clusterer says of its clusters: the profile, the summary and the report.

Whatever needs Polars is imported on use, so that a model file opens without the extras.
"""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.extras import needs_extra

if TYPE_CHECKING:
    from eigencut.report.page import Report
    from eigencut.tables.preparation import Preparation
    from eigencut.tables.prepared import Sample
    from eigencut.tables.profiles import Profile


class DescribedTable(BaseEstimator):
    clusterer_: Any
    # What the model file holds of the table, and rows to profile, which it does not hold.
    _recipe: dict[str, Any]
    _sample: Sample | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "clusterer_" in vars(self)

    def report(self, path: str | os.PathLike[str], *, title: str = "the table") -> None:
        """Write one self-contained HTML page about the clusters in `title`."""
        with needs_extra("cli", "A report"):
            from eigencut.report.page import write_report
            from eigencut.report.table import with_rows

        report = self._report(title)
        if self._sample:
            report = with_rows(report, self._sample, self._preparation.encode(self._sample.columns))
        write_report(path, report)

    @property
    def profile_(self) -> Any:
        """Means and shares for each cluster and for all rows, in the library that was fitted on."""
        if self._profile is None:
            raise AttributeError("profile_ needs the training rows, which a model file lacks.")
        frame = self._profile.frame()
        if not self._recipe["pandas"]:
            return frame
        numbers = {str(cluster): cluster for cluster in range(self.clusterer_.n_clusters_)}
        return frame.to_pandas().set_index("column").rename(columns=numbers)

    @property
    def summary_(self) -> list[dict[str, Any]]:
        """The clusterer's summary, with each cluster's name, description, traits and keywords."""
        summary = self.clusterer_.summary_
        return self._profile.added_to(summary) if self._profile else summary

    @property
    def columns_(self) -> dict[str, str]:
        """What was done to each column."""
        check_is_fitted(self)
        encodings = self._recipe["preparation"]["encodings"]
        return self._recipe.get("columns") or {each["name"]: each["kind"] for each in encodings}

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return super()._repr_html_()
        from eigencut.report.page import notebook_summary

        return notebook_summary(self._report("the table"))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _preparation(self) -> Preparation:
        from eigencut.tables.preparation import Preparation

        return Preparation.from_saved(self._recipe["preparation"])

    @cached_property
    def _profile(self) -> Profile | None:
        check_is_fitted(self)
        if self._sample:
            labels = np.asarray(self.clusterer_.labels_[self._sample.rows])
            return self._sample.profile(self._preparation, labels, self.clusterer_.n_clusters_)
        if not self._recipe.get("profile"):
            return None
        with needs_extra("cli", "A table's profile"):
            from eigencut.tables.profiles import Profile
        return Profile.from_saved(self._recipe["profile"])

    def _report(self, title: str) -> Report:
        from eigencut.report.page import Report

        check_is_fitted(self)
        notes = self._recipe.get("notes", [])
        return Report(title, "row", self.clusterer_, self.summary_, notes, self._profile)
