"""The steps that every command with a data file takes: reading, placing and writing its rows."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eigencut.cli.destinations import Destinations
from eigencut.cli.features import Features
from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import connected, is_streamed, on_workers
from eigencut.cli.start_up import import_sklearn_without_pandas
from eigencut.cli.terminal import showing_progress
from eigencut.compute.progress import stage
from eigencut.io.reading import read
from eigencut.io.writing import check_writable, output_format, write
from eigencut.tables.dataset import Dataset, ReadOptions, Table


@dataclass(frozen=True)
class Job:
    source: Path
    reading: ReadOptions
    destinations: Destinations
    scheduler: str | None
    # The time of each stage.
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def running(self, *other_inputs: Path) -> Iterator[None]:
        self.destinations.check(self.source, *other_inputs)
        import_sklearn_without_pandas()
        with showing_progress(), connected(self.scheduler):
            yield

    def read(self, options: ReadOptions) -> Dataset:
        output, levels = self.destinations.output, self.destinations.levels
        with stage("reading", self.seconds):
            dataset = read(self.source, replace(options, streamed=self.scheduler is not None))
            if output:
                check_writable(output, dataset, levels or 0)
            if isinstance(dataset, Table) and dataset.dialect:
                from eigencut.tables.columns import compacted

                return replace(dataset, cells=compacted(dataset.cells))
        return dataset

    def placed(self, features: Features) -> Features:
        if self.scheduler is None:
            return features
        return replace(features, values=on_workers(features.values))

    def write_rows(self, outcome: Outcome) -> None:
        destinations, output = self.destinations, self.destinations.output
        if destinations.levels:
            with stage("levels", self.seconds):
                outcome.find_levels(destinations.levels)
        # A score is another pass over the rows, so it is found only if something will show it.
        if output:
            scores: Iterable[Any] = outcome.scores(destinations.score)
            # For streamed rows, that pass runs as they are written.
            if output_format(output) != "npy" and not is_streamed(outcome.features.values):
                with stage("confidence", self.seconds):
                    scores = list(scores)
            with stage("writing", self.seconds):
                columns = outcome.labels, scores, list(outcome.levels.values()), destinations.score
                outcome.writing_notes += write(output, outcome.dataset, *columns)
        # A table's report finds its own, on a sample.
        if destinations.report and outcome.confidence is None and not outcome.features.table:
            with stage("confidence", self.seconds):
                deque(outcome.scores("confidence"), maxlen=0)
