"""The result of a command, as the terminal, --json and the report all tell it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigencut.cli.features import Features
from eigencut.cli.placement import in_batches
from eigencut.sources.rows import tally
from eigencut.tables.dataset import STANDARD_STREAM, Dataset, Table
from eigencut.tables.names import counted, listing

if TYPE_CHECKING:
    from eigencut.tables.profiles import Profile

_ALTERNATIVES_SHOWN = 3


@dataclass
class Outcome:
    source: Path
    dataset: Dataset
    features: Features
    model: Any
    labels: np.ndarray
    # False if the rows were placed in the clusters of a saved model.
    is_fit: bool
    seconds: dict[str, float]
    # Each cluster's total, once `confidences` has been run through.
    confidence: np.ndarray | None = None
    writing_notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "standard input" if str(self.source) == STANDARD_STREAM else self.source.name

    @property
    def unit(self) -> str:
        return "nodes" if self.features.is_graph else "rows"

    @property
    def size(self) -> str:
        return counted(len(self.labels), self.unit.removesuffix("s"))

    @cached_property
    def profiles(self) -> list[Profile]:
        columns, preparation = self.features.columns, self.features.preparation
        if preparation is None:
            return []
        from eigencut.tables.profiles import profile_clusters

        stream = self.dataset.stream if isinstance(self.dataset, Table) else None
        labels = self.labels[stream.sample_rows] if stream else self.labels
        return profile_clusters(columns, preparation, labels, self.model.n_clusters_)

    def confidences(self) -> Iterator[np.ndarray]:
        """Each row's confidence, in batches."""
        k, start = self.model.n_clusters_, 0
        self.confidence = np.zeros(k)
        for batch in in_batches(self.model.confidence, self.features.values):
            self.confidence += tally(self.labels[start : start + len(batch)], k, batch)[:k]
            start += len(batch)
            yield batch

    def input_notes(self) -> list[str]:
        by_reason = defaultdict(list)
        for name, reason in self.features.left_out.items():
            by_reason[reason].append(name)
        left_out = [f"Left out ({why}): {listing(names)}." for why, names in by_reason.items()]
        notes = [*self.dataset.notes, *self.features.notes, *left_out]
        if not self.features.is_graph and self.features.preparation is None:
            notes.append(f"Used {counted(self.features.values.shape[1], 'column')}, not scaled.")
        return notes

    def choice_of_k(self) -> str:
        k = self.model.n_clusters_
        if not self.is_fit:
            return f"The model has k = {k}."
        if self.model.n_clusters != "auto":
            return f"k = {k}, as asked."
        ranked = [str(each["n_clusters"]) for each in self.model.candidates_]
        others = [other for other in ranked if other != str(k)][:_ALTERNATIVES_SHOWN]
        return f"Chose k = {k}" + (f"; next best: {', '.join(others)}." if others else ".")

    def clusters(self) -> list[dict[str, Any]]:
        k = self.model.n_clusters_
        sizes = tally(self.labels, k, None)[:k]
        clusters: list[dict[str, Any]] = [
            {"cluster": number, "size": int(size), "share": float(size / len(self.labels))}
            for number, size in enumerate(sizes)
        ]
        if self.confidence is not None:
            means = self.confidence / np.maximum(sizes, 1)
            for cluster, mean in zip(clusters, means, strict=True):
                cluster["confidence"] = float(mean)
        for summary in self.model.summary_ if self.is_fit else ():
            clusters[summary["cluster"]] |= {
                "conductance": float(summary["conductance"]),
                "typical_rows": [int(row) for row in summary["typical_rows"]],
            }
        for cluster, profile in zip(clusters, self.profiles, strict=False):
            if cluster["size"]:
                cluster |= {"description": profile.headline(), **asdict(profile)}
        return clusters

    def as_json(self, written: list[Path]) -> dict[str, Any]:
        features = self.features
        fit = {"candidates": self.model.candidates_, "diagnostics": self.model.diagnostics_}
        return {
            "input": str(self.source),
            "n_rows": len(self.labels),
            "n_clusters": int(self.model.n_clusters_),
            "columns": {column.name: column.kind for column in features.columns},
            "left_out": features.left_out,
            "scaled": bool(features.preparation and features.preparation.scaled),
            "n_incomplete_rows": features.n_incomplete_rows,
            "notes": self.input_notes() + self.writing_notes,
            "clusters": self.clusters(),
            **(fit if self.is_fit else {}),
            "written": [str(path) for path in written],
            "seconds": self.seconds,
        }
