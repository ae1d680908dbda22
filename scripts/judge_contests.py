"""Run the proposals on a labelled input, and record their measures and their accuracy."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from judge_inputs import Task

from eigencut import SpectralClustering
from eigencut.compute.errors import InputError
from eigencut.methods import default
from eigencut.partition.counts import first_top
from eigencut.partition.judge import Contest
from eigencut.partition.levels import propose_counts
from eigencut.partition.nodes import Nodes
from eigencut.partition.search import propose
from eigencut.tables.dataset import ColumnOptions
from eigencut.tables.frames import table_of
from eigencut.tables.prepared import PreparedTable

MISCOUNT = 0.2


@dataclass
class Record:
    """One contest. A `group` is a data set, or a generator; its records share a fold."""

    suite: str
    group: str
    is_whole_set: bool
    true_count: int
    kind: str
    names: list[str]
    evidence: dict[str, np.ndarray]
    agreement: np.ndarray
    accuracy: np.ndarray


def accuracy(y: np.ndarray, labels: np.ndarray, weights: np.ndarray, strict: bool) -> float:
    """The adjusted Rand index or, if `strict` and lower, the classes' mean best F1.

    A strict score notices one small class, and one cluster too many.
    """
    known = y >= 0
    table = sp.coo_array((weights[known], (y[known], labels[known]))).toarray()
    classes, clusters = table.sum(axis=1), table.sum(axis=0)
    both, one, other, every = (np.sum(n * (n - 1)) for n in (table, classes, clusters, table.sum()))
    chance = one * other / every
    index = (both - chance + 1e-9) / ((one + other) / 2 - chance + 1e-9)
    f1 = (2 * table / (classes[:, None] + clusters + 1e-9)).max(axis=1)[classes > 0].mean()
    miscounted = np.count_nonzero(classes) != np.count_nonzero(clusters)
    return float(min(index, f1) * (1 - MISCOUNT * miscounted) if strict else index)


def records_of(task: Task, suite: str, group: str, seed: int) -> Iterator[Record]:
    """The contest at the true count, and that between counts."""
    count = len(np.unique(task.y[task.y >= 0]))
    X = task.X
    if isinstance(X, pd.DataFrame):
        X = PreparedTable.learn(table_of(X), ColumnOptions()).values
    for asked in [count] * (count > 1) + [None] * (not task.has_levels):
        model = SpectralClustering(random_state=seed, n_jobs=1, **task.options)
        source = model._begin_fit(X, None)
        with model._working(), warnings.catch_warnings(action="ignore"):
            try:
                built = model._build(source, asked or 1, for_cutting=True)
            except InputError:  # a gamma under which nothing is linked
                return
            if len(built.network.graph) <= max(count, 3):
                return
            expected = asked or default.EXPECTED_CLUSTERS
            nodes = default.nodes_of(built, expected, default.Choices(), source)
            for contest, partitions in _contests(nodes, count, asked is not None):
                y, weights = task.y[built.network.rows], built.network.weights
                scores = [
                    accuracy(y, labels, weights, suite == "generated") for labels in partitions
                ]
                yield Record(
                    *(suite, group, task.is_whole_set, count, contest.kind, contest.names),
                    {name: np.float32(values) for name, values in contest.evidence.items()},
                    np.float32(contest.field.agreement),
                    np.array(scores),
                )


def _contests(
    nodes: Nodes, count: int, is_given: bool
) -> Iterator[tuple[Contest, Sequence[np.ndarray]]]:
    if is_given:
        made, contest, _ = propose(nodes, count, 1, np.random.default_rng(0))
        if contest is not None:
            yield contest, [one.finish() if one.finish else one.labels for one in made]
        return
    # Where the first counts tried fall short, the judge must learn to ask for more.
    first = first_top(nodes, 1)
    for top in [first] if count < first else [first, min(2 * count, len(nodes.graph))]:
        contest = propose_counts(nodes, top)
        yield contest, list(contest.field.labels[:, contest.field.atoms])
