"""The result of a command, as the terminal, --json and the report all tell it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.cli.features import Features
from eigencut.cli.known import row_name
from eigencut.cli.placement import gathered, in_batches
from eigencut.graph.knowledge import with_classes
from eigencut.report.count import choice_of_k
from eigencut.sources.rows import tally
from eigencut.tables.dataset import STANDARD_STREAM, Dataset
from eigencut.tables.names import counted

# A few minutes of labelling.
_ROWS_SUGGESTED = 10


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
    # Each cluster's total, once `scores` has run through the confidence.
    confidence: np.ndarray | None = None
    writing_notes: list[str] = field(default_factory=list)
    # The rows' labels by the number of clusters, broad to fine.
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    # What an update did to the clusters.
    changes: list[dict[str, Any]] | None = None
    # The rows most worth labelling next, as the file's user counts them.
    suggested: list[int | str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "standard input" if str(self.source) == STANDARD_STREAM else self.source.name

    @property
    def unit(self) -> str:
        return "node" if self.features.is_graph else "row"

    @property
    def size(self) -> str:
        return counted(len(self.labels), self.unit)

    @property
    def modularity(self) -> float | None:
        return self.model.modularity_ if self.is_fit and self.features.is_graph else None

    @property
    def clusterer(self) -> Any:
        return self.model.clusterer_ if self.features.table else self.model

    def suggest(self) -> None:
        rows = self.model.suggest(_ROWS_SUGGESTED).tolist()
        self.suggested = [row_name(self.dataset, row) for row in rows]

    def find_levels(self, how_many: int) -> None:
        best = self.clusterer._best_levels(how_many, None if self.is_fit else self.features.values)
        self.levels = {count: gathered(labels) for count, labels in best.items()}
        if best:
            self.writing_notes.append(f"Levels, broad to fine: k = {', '.join(map(str, best))}.")
        if len(best) < how_many:
            found = counted(len(best), "distinct level")
            self.writing_notes.append(f"The model has {found}, not {how_many}.")

    @property
    def n_outliers(self) -> int:
        return int(tally(self.labels, self.model.n_clusters_, None)[-1])

    def scores(self, score: str) -> Iterator[np.ndarray]:
        """Each row's confidence, or another score, in batches."""
        if score != "confidence":
            clusterer = self.clusterer
            method = (
                clusterer._own_probability if score == "probability" else clusterer.outlier_score
            )
            yield from in_batches(method, self.features.values)
            return
        k, start = self.model.n_clusters_, 0
        self.confidence = np.zeros(k)
        for batch in in_batches(self.clusterer.confidence, self.features.values):
            self.confidence += tally(self.labels[start : start + len(batch)], k, batch)[:k]
            start += len(batch)
            yield batch

    def input_notes(self) -> list[str]:
        features = self.features
        if features.table:
            return features.table.notes()
        notes = [*self.dataset.notes, *features.notes]
        if not features.is_graph:
            notes.append(f"Used {counted(features.values.shape[1], 'column')}, not scaled.")
        return notes

    def choice_of_k(self) -> str:
        if self.is_fit:
            return choice_of_k(self.model)
        return f"The model has k = {self.model.n_clusters_}."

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
        if self.is_fit:
            return [each | clusters[each["cluster"]] for each in self.model.summary_]
        clusters = with_classes(clusters, self.model.known_classes_)
        if table := self.features.table:
            sample = table.sample(self.labels)
            profile = sample.profile(table.preparation, self.labels[sample.rows], k)
            return profile.added_to(clusters)
        return clusters

    def as_json(self, written: list[Path]) -> dict[str, Any]:
        table = self.features.table
        fit = {"candidates": self.model.candidates_, "diagnostics": self.model.diagnostics_}
        return {
            "input": str(self.source),
            "n_rows": len(self.labels),
            "n_clusters": int(self.model.n_clusters_),
            "n_outliers": self.n_outliers,
            "columns": {column.name: column.kind for column in table.columns} if table else {},
            "left_out": table.left_out if table else {},
            "scaled": bool(table and table.preparation.scaled),
            "n_incomplete_rows": table.n_incomplete_rows if table else 0,
            "drift": table.drift if table else [],
            "notes": self.input_notes() + self.writing_notes,
            "clusters": self.clusters(),
            "levels": list(self.levels),
            "modularity": self.modularity,
            **(fit if self.is_fit else {}),
            **({} if self.changes is None else {"changes": self.changes}),
            **({"suggested": self.suggested} if self.suggested else {}),
            "written": [str(path) for path in written],
            "seconds": self.seconds,
        }
