"""What `cluster` and `predict` do, step by step."""

from functools import partial
from pathlib import Path
from typing import Any

import eigencut
from eigencut.cli.features import learn_features, reading_like, repeat_features
from eigencut.cli.job import Job
from eigencut.cli.known import known_rows, row_name
from eigencut.cli.methods import MethodChoice
from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import gathered
from eigencut.cli.terminal import print_outcome
from eigencut.cli.wording import in_option_terms
from eigencut.compute.extras import needs_extra
from eigencut.compute.progress import stage
from eigencut.sources.formats import format_of
from eigencut.tables.dataset import ColumnOptions


def run_cluster(job: Job, columns: ColumnOptions, method: MethodChoice) -> None:
    destinations, seconds = job.destinations, job.seconds
    with job.running():
        _check_levels(destinations.levels, method.parameters["n_clusters"])
        if columns.columns and format_of(job.source) in ("gml", "graphml"):
            raise ValueError(
                "--columns is for tables. GML and GraphML name their own ends and weights."
            )
        if destinations.report:
            with needs_extra("cli", "--report"):
                from eigencut.cli.report import write_report
        dataset = job.read(job.reading)
        with stage("preparing columns", seconds):
            known = None if columns.known is None else known_rows(dataset, columns.known)
            features = job.placed(learn_features(dataset, columns))
        if job.reading.graph and not features.is_graph:
            raise ValueError(f"--graph needs a neighbour graph in {job.source}, and no --use-rep.")
        model = method.for_table(columns) if features.table else method.estimator(features.is_graph)
        with stage("clustering", seconds), in_option_terms(partial(row_name, dataset)):
            labels = gathered(model.fit(features.input, known_labels=known).labels_)
        outcome = Outcome(job.source, dataset, features, model, labels, True, seconds)
        if known is not None:
            outcome.suggest()
        job.write_rows(outcome)
        if destinations.model:
            if features.recipe:
                model._preparation = features.recipe
            model.save(destinations.model)
        if destinations.report:
            with stage("drawing the report", seconds):
                write_report(destinations.report, outcome)
    print_outcome(outcome, destinations)


def run_predict(job: Job, model_path: Path) -> None:
    with job.running(model_path):
        model = load_clusterer(model_path)
        _check_levels(job.destinations.levels, model.n_clusters)
        dataset = job.read(reading_like(model, job.reading))
        with stage("preparing columns", job.seconds):
            features = job.placed(repeat_features(dataset, model))
        # The columns have been matched, and scikit-learn would warn that an array has no names.
        vars(model).pop("feature_names_in_", None)
        with stage("predicting", job.seconds), in_option_terms():
            labels = gathered(model.predict(features.input))
        outcome = Outcome(job.source, dataset, features, model, labels, False, job.seconds)
        job.write_rows(outcome)
    print_outcome(outcome, job.destinations)


def load_clusterer(path: Path) -> Any:
    model = eigencut.load(path)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no clusters.")
    return model


def _check_levels(levels: int | None, n_clusters: int | str) -> None:
    from eigencut.estimators.checks import check_levels

    check_levels(levels, n_clusters)
