"""What `cluster` and `predict` do, step by step."""

from pathlib import Path
from typing import Any

import eigencut
from eigencut.cli.destinations import Destinations
from eigencut.cli.features import Features, learn_features, repeat_features
from eigencut.cli.outcome import Outcome
from eigencut.cli.terminal import print_outcome, showing_progress
from eigencut.compute.extras import needs_extra
from eigencut.compute.progress import stage
from eigencut.files.dataset import ColumnOptions, Dataset, ReadOptions
from eigencut.files.formats import output_format
from eigencut.files.reading import read
from eigencut.files.writing import check_writable, write


def run_cluster(
    source: Path,
    reading: ReadOptions,
    columns: ColumnOptions,
    parameters: dict[str, Any],
    destinations: Destinations,
) -> None:
    destinations.check(source)
    if destinations.report:
        with needs_extra("cli", "--report"):
            from eigencut.cli.report import write_report
    seconds: dict[str, float] = {}
    with showing_progress():
        dataset = _read(source, reading, destinations, seconds)
        with stage("preparing columns", seconds):
            features = learn_features(dataset, columns)
        with stage("clustering", seconds):
            model = _estimator(features, parameters).fit(features.values)
        outcome = Outcome(source, dataset, features, model, model.labels_, True, seconds)
        _write_rows(outcome, destinations)
        if destinations.model:
            model.save(destinations.model, metadata=features.metadata())
        if destinations.report:
            with stage("drawing the report", seconds):
                write_report(destinations.report, outcome)
    print_outcome(outcome, destinations)


def run_predict(
    model_path: Path, source: Path, reading: ReadOptions, destinations: Destinations
) -> None:
    destinations.check(source, model_path)
    seconds: dict[str, float] = {}
    with showing_progress():
        model: Any = eigencut.load(model_path)
        if not hasattr(model, "predict"):
            raise ValueError(f"{model_path} holds a {type(model).__name__}, which has no clusters.")
        dataset = _read(source, reading, destinations, seconds)
        with stage("preparing columns", seconds):
            features = repeat_features(dataset, model)
        with stage("predicting", seconds):
            labels = model.predict(features.values)
        outcome = Outcome(source, dataset, features, model, labels, False, seconds)
        _write_rows(outcome, destinations)
    print_outcome(outcome, destinations)


def _estimator(features: Features, parameters: dict[str, Any]) -> Any:
    affinity = "precomputed" if features.is_graph else "auto"
    return eigencut.SpectralClustering(affinity=affinity, **parameters)


def _read(
    source: Path, reading: ReadOptions, destinations: Destinations, seconds: dict[str, float]
) -> Dataset:
    with stage("reading", seconds):
        dataset = read(source, reading)
        if destinations.output:
            check_writable(destinations.output, dataset)
    return dataset


def _write_rows(outcome: Outcome, destinations: Destinations) -> None:
    output = destinations.output
    # Confidence is another pass over the rows, so it is found only if something will hold it.
    if destinations.report or (output and output_format(output) != "npy"):
        with stage("confidence", outcome.seconds):
            outcome.confidence = outcome.model.confidence(outcome.features.values)
    if output:
        with stage("writing", outcome.seconds):
            notes = write(output, outcome.dataset, outcome.labels, outcome.confidence)
        outcome.writing_notes += notes
