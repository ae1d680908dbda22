"""What `update` does: add a file's rows to a saved model, and say what changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eigencut.cli.commands import load_clusterer
from eigencut.cli.destinations import Destinations
from eigencut.cli.features import (
    Features,
    is_of_a_graph,
    learn_features,
    node_names,
    reading_like,
    recipe_of,
    repeat_features,
)
from eigencut.cli.job import Job
from eigencut.cli.outcome import Outcome
from eigencut.cli.placement import gathered
from eigencut.cli.terminal import print_outcome
from eigencut.cli.wording import in_option_terms
from eigencut.compute.progress import stage
from eigencut.tables.dataset import Annotated, ColumnOptions, Dataset, Matrix
from eigencut.tables.names import counted, listing


def run_update(job: Job, model_path: Path) -> None:
    saved_as = job.destinations.model or model_path
    with job.running(model_path):
        if job.destinations.model is None:
            Destinations(model=model_path, force=True).check(job.source)
        model = load_clusterer(model_path)
        is_graph = is_of_a_graph(model)
        dataset = job.read(reading_like(model, replace(job.reading, graph=is_graph)))
        with stage("preparing columns", job.seconds):
            if is_graph:
                dataset, features = _enlarged_graph(dataset, model)
            else:
                features = job.placed(repeat_features(dataset, model))
        # The columns have been matched, and scikit-learn would warn that an array has no names.
        names = vars(model).pop("feature_names_in_", None)
        with stage("clustering", job.seconds), in_option_terms():
            labels = gathered(model.partial_fit(features.input).labels_)
        outcome = Outcome(job.source, dataset, features, model, labels, False, job.seconds)
        outcome.changes = model.changes_
        outcome.writing_notes += _sentences(model.changes_)
        job.write_rows(outcome)
        if names is not None:
            model.feature_names_in_ = names
        if is_graph:
            model._preparation = features.recipe
        # Last, so that a command that failed can be run again without adding its rows twice.
        model.save(saved_as)
    print_outcome(outcome, replace(job.destinations, model=saved_as))


def _enlarged_graph(dataset: Dataset, model: Any) -> tuple[Dataset, Features]:
    """Named nodes are put in the model's order, with the new ones last."""
    recipe, options = recipe_of(model), ColumnOptions()
    known = recipe.get("nodes")
    if known is None and hasattr(model, "nodes_"):
        known = np.array(list(map(str, model.nodes_)))
    if isinstance(dataset, Matrix) and "node" in dataset.identity:
        import polars as pl

        from eigencut.io.numbering import numbered

        names = node_names(dataset)
        if known is None:
            if names.tolist() != list(map(str, range(len(names)))):
                raise ValueError(
                    "The model has no names to match the file's nodes by. "
                    "Give the enlarged graph as a matrix, with the model's nodes first."
                )
            known = names
        (numbers,), _ = numbered(pl.concat([pl.Series(known), pl.Series(names)]))
        earlier, places = np.split(numbers, [len(known)])
        if len(missing := known[~np.isin(earlier, places)]):
            raise ValueError(
                f"The file lacks {counted(len(missing), 'node')} of the model's, such as "
                f"{missing[0]}. To update a graph's model, give the whole enlarged graph."
            )
        if (np.diff(places) < 0).any():
            order = np.argsort(places, kind="stable")
            identity = {key: pl.Series(column)[order] for key, column in dataset.identity.items()}
            dataset = replace(dataset, values=dataset.values[order][:, order], identity=identity)
        options = ColumnOptions(tuple(recipe.get("edge_columns", ())))
    features = learn_features(dataset, options)
    if isinstance(dataset, Annotated):
        if not features.is_graph:
            raise ValueError("This model was fitted on a neighbour graph, and the file has none.")
        # They are not reordered, as the file goes back out whole.
        if known is not None and not np.array_equal(node_names(dataset)[: len(known)], known):
            raise ValueError(
                f"The file must start with the model's {counted(len(known), 'cell')}, "
                "under the same names and in the same order."
            )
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
