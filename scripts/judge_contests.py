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
from eigencut.partition.counts import HEADROOM, NODES_PER_CLUSTER, first_top
from eigencut.partition.judge import Contest
from eigencut.partition.levels import propose_counts
from eigencut.partition.nodes import Nodes
from eigencut.partition.search import propose
from eigencut.tables.dataset import ColumnOptions
from eigencut.tables.frames import table_of
from eigencut.tables.prepared import PreparedTable

MISCOUNT = 0.2
# One large input in this many gets a wider contest that it does not need. Otherwise the judge would
# learn that a wide contest means many clusters.
NEEDLESSLY_WIDER = 4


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
            nodes = nodes if asked else default.as_drawn(nodes, source)
            y, weights, records = task.y[built.network.rows], built.network.weights, []
            for contest, partitions in _contests(nodes, count, asked is not None, seed):
                scores = [
                    accuracy(y, labels, weights, suite == "generated") for labels in partitions
                ]
                record = Record(
                    *(suite, group, task.is_whole_set, count, contest.kind, contest.names),
                    {name: np.float32(values) for name, values in contest.evidence.items()},
                    np.float32(contest.field.agreement),
                    np.array(scores),
                )
                records.append(record)
        if len(records) > 1 and count >= first_top(nodes, 1):
            credit_going_on(*records, first_top(nodes, 1))
        yield from records


def credit_going_on(first: Record, wider: Record, top: int) -> None:
    """A count near the highest tried leads to the wider contest, and is as good as its best."""
    goes_on = HEADROOM * np.exp(first.evidence["count"]).round() > top
    first.accuracy[goes_on] = first.accuracy[goes_on].clip(wider.accuracy.max())


def _contests(
    nodes: Nodes, count: int, is_given: bool, seed: int
) -> Iterator[tuple[Contest, Sequence[np.ndarray]]]:
    if is_given:
        made, contest, _ = propose(nodes, count, 1, np.random.default_rng(0))
        if contest is not None:
            yield contest, [one.finish() if one.finish else one.labels for one in made]
        return
    # Where the first counts tried fall short, the judge must learn to ask for more.
    tops = [first := first_top(nodes, 1)]
    if count >= first:
        tops.append(min(2 * count, len(nodes.graph)))
    elif (
        seed % NEEDLESSLY_WIDER == 0 and count > 1 and NODES_PER_CLUSTER * first < len(nodes.graph)
    ):
        tops.append(int(HEADROOM**2 * first))
    for top in tops:
        contest = propose_counts(nodes, top)
        yield contest, list(contest.field.labels[:, contest.field.atoms])
