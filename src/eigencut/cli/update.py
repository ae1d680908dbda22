"""What `update` does: add a file's rows to a saved model, and say what changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.cli import jobs
from eigencut.cli.destinations import Destinations
from eigencut.cli.features import Features, learn_features, reading_like, repeat_features
from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import connected, gathered
from eigencut.cli.start_up import import_sklearn_without_pandas
from eigencut.cli.terminal import print_outcome, showing_progress
from eigencut.cli.wording import in_option_terms
from eigencut.compute.progress import stage
from eigencut.tables.dataset import Annotated, ColumnOptions, Dataset, Matrix, ReadOptions
from eigencut.tables.names import counted, listing


def run_update(
    model_path: Path,
    source: Path,
    reading: ReadOptions,
    destinations: Destinations,
    scheduler: str | None = None,
) -> None:
    destinations.check(source, model_path)
    if destinations.model is None:
        Destinations(model=model_path, force=True).check(source)
    import_sklearn_without_pandas()
    seconds: dict[str, float] = {}
    with showing_progress(), connected(scheduler):
        model = jobs.load_clusterer(model_path)
        is_graph = model.diagnostics_.get("affinity") == "precomputed"
        reading = replace(reading, streamed=scheduler is not None, graph=is_graph)
        dataset = jobs.read_input(source, reading_like(model, reading), destinations, seconds)
        with stage("preparing columns", seconds):
            if is_graph:
                dataset, features = _enlarged_graph(dataset, model)
            else:
                features = jobs.placed(repeat_features(dataset, model), scheduler)
        # The columns have been matched, and scikit-learn would warn that an array has no names.
        names = vars(model).pop("feature_names_in_", None)
        with stage("clustering", seconds), in_option_terms():
            labels = gathered(model.partial_fit(features.input).labels_)
        outcome = Outcome(source, dataset, features, model, labels, False, seconds)
        outcome.changes = model.changes_
        outcome.writing_notes += _sentences(model.changes_)
        jobs.write_rows(outcome, destinations)
        if names is not None:
            model.feature_names_in_ = names
        if is_graph:
            model._preparation = features.recipe
        # Last, so that a command that failed can be run again without adding its rows twice.
        model.save(destinations.model or model_path)
    print_outcome(outcome, replace(destinations, model=destinations.model or model_path))


def _enlarged_graph(dataset: Dataset, model: Any) -> tuple[Dataset, Features]:
    """Named nodes are put in the model's order, with the new ones last."""
    known = (model._preparation or {}).get("nodes")
    if isinstance(dataset, Matrix) and "node" in dataset.identity and known is not None:
        import polars as pl

        names = np.asarray(dataset.identity["node"]).astype(str)
        if len(missing := np.setdiff1d(known, names)):
            raise ValueError(
                f"The file lacks {counted(len(missing), 'node')} of the model's, such as "
                f"{missing[0]}. To update a graph's model, give the whole enlarged graph."
            )
        place = {name: at for at, name in enumerate(known)}
        order = np.argsort([place.get(name, len(known)) for name in names], kind="stable")
        identity = {key: pl.Series(column)[order] for key, column in dataset.identity.items()}
        dataset = replace(dataset, values=dataset.values[order][:, order], identity=identity)
    features = learn_features(dataset, ColumnOptions())
    if not features.is_graph and isinstance(dataset, Annotated):
        raise ValueError("This model was fitted on a neighbour graph, and the file has none.")
    return dataset, features


def _sentences(changes: list[dict[str, Any]]) -> list[str]:
    wordings = {
        "appeared": "is new",
        "split": "is a part of the earlier {}",
        "merged": "joins rows of the earlier {}",
        "renumbered": "is the earlier {}",
    }
    sentences = [
        f"Cluster {each['cluster']} {wording.format(listing(list(map(str, each['from']))))}."
        for each in changes
        if (wording := wordings.get(each["change"]))
    ]
    return sentences or ["No cluster appeared, split or merged."]
