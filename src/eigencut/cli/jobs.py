"""What `cluster` and `predict` do, step by step."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import eigencut
from eigencut.cli.destinations import Destinations
from eigencut.cli.features import Features, learn_features, reading_like, repeat_features
from eigencut.cli.known import known_rows, row_name
from eigencut.cli.methods import MethodChoice
from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import connected, gathered, is_streamed, on_workers
from eigencut.cli.start_up import import_sklearn_without_pandas
from eigencut.cli.terminal import print_outcome, showing_progress
from eigencut.cli.wording import in_option_terms
from eigencut.compute.extras import needs_extra
from eigencut.compute.progress import stage
from eigencut.io.reading import read
from eigencut.io.writing import check_writable, output_format, write
from eigencut.tables.dataset import ColumnOptions, Dataset, ReadOptions, Table


def run_cluster(
    source: Path,
    reading: ReadOptions,
    columns: ColumnOptions,
    method: MethodChoice,
    destinations: Destinations,
    scheduler: str | None = None,
) -> None:
    destinations.check(source)
    import_sklearn_without_pandas()
    _check_levels(destinations, method.parameters["n_clusters"])
    if destinations.report:
        with needs_extra("cli", "--report"):
            from eigencut.cli.report import write_report
    seconds: dict[str, float] = {}
    reading = replace(reading, streamed=scheduler is not None)
    with showing_progress(), connected(scheduler):
        dataset = read_input(source, reading, destinations, seconds)
        with stage("preparing columns", seconds):
            known = None if columns.known is None else known_rows(dataset, columns.known)
            features = placed(learn_features(dataset, columns), scheduler)
        model = method.for_table(columns) if features.table else method.estimator(features.is_graph)
        with stage("clustering", seconds), in_option_terms(partial(row_name, dataset)):
            labels = gathered(model.fit(features.input, known_labels=known).labels_)
        outcome = Outcome(source, dataset, features, model, labels, True, seconds)
        if known is not None:
            outcome.suggest()
        write_rows(outcome, destinations)
        if destinations.model:
            if features.recipe:
                model._preparation = features.recipe
            model.save(destinations.model)
        if destinations.report:
            with stage("drawing the report", seconds):
                write_report(destinations.report, outcome)
    print_outcome(outcome, destinations)


def run_predict(
    model_path: Path,
    source: Path,
    reading: ReadOptions,
    destinations: Destinations,
    scheduler: str | None = None,
) -> None:
    destinations.check(source, model_path)
    import_sklearn_without_pandas()
    seconds: dict[str, float] = {}
    reading = replace(reading, streamed=scheduler is not None)
    with showing_progress(), connected(scheduler):
        model = load_clusterer(model_path)
        _check_levels(destinations, model.n_clusters)
        dataset = read_input(source, reading_like(model, reading), destinations, seconds)
        with stage("preparing columns", seconds):
            features = placed(repeat_features(dataset, model), scheduler)
        # The columns have been matched, and scikit-learn would warn that an array has no names.
        vars(model).pop("feature_names_in_", None)
        with stage("predicting", seconds), in_option_terms():
            labels = gathered(model.predict(features.input))
        outcome = Outcome(source, dataset, features, model, labels, False, seconds)
        write_rows(outcome, destinations)
    print_outcome(outcome, destinations)


def load_clusterer(path: Path) -> Any:
    model = eigencut.load(path)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no clusters.")
    return model


def _check_levels(destinations: Destinations, n_clusters: int | str) -> None:
    from eigencut.estimators.checks import check_levels

    with in_option_terms():
        check_levels(destinations.levels, n_clusters)


def placed(features: Features, scheduler: str | None) -> Features:
    return features if scheduler is None else replace(features, values=on_workers(features.values))


def read_input(
    source: Path, reading: ReadOptions, destinations: Destinations, seconds: dict[str, float]
) -> Dataset:
    with stage("reading", seconds):
        dataset = read(source, reading)
        if destinations.output:
            check_writable(destinations.output, dataset, destinations.levels or 0)
        if isinstance(dataset, Table) and dataset.dialect:
            from eigencut.tables.columns import compacted

            return replace(dataset, cells=compacted(dataset.cells))
    return dataset


def write_rows(outcome: Outcome, destinations: Destinations) -> None:
    output = destinations.output
    if destinations.levels:
        with stage("levels", outcome.seconds):
            outcome.find_levels(destinations.levels)
    # Confidence is another pass over the rows, so it is found only if something will show it.
    # For streamed rows, that pass runs as they are written.
    confidence: Iterable[Any] = outcome.confidences(destinations.score)
    is_written = output is not None and output_format(output) != "npy"
    if is_written and not is_streamed(outcome.features.values):
        with stage("confidence", outcome.seconds):
            confidence = list(confidence)
    elif destinations.report and not is_written and not outcome.features.table:
        with stage("confidence", outcome.seconds):
            deque(confidence, maxlen=0)
    if output:
        with stage("writing", outcome.seconds):
            labels, levels = outcome.labels, list(outcome.levels.values())
            columns = labels, confidence, levels, destinations.score
            outcome.writing_notes += write(output, outcome.dataset, *columns)
