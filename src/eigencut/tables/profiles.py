"""What sets each cluster apart from the table as a whole."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.tables.columns import Column
from eigencut.tables.groups import GroupMeans, membership_matrix, number_blocks
from eigencut.tables.preparation import Encoding, Preparation, encode_levels, encode_text

# A mean over this many rows is within 0.03 standard deviations.
_ROWS_PER_CLUSTER = 1000
# Hundreds of clusters share this many rows, so that describing them stays quick.
_MOST_ROWS = 200_000
# What fits in a report's section, and in one line of the terminal.
_TRAITS_SHOWN, _TRAITS_IN_HEADLINE = 5, 3
_KEYWORDS_SHOWN, _KEYWORDS_IN_HEADLINE = 8, 5
# A smaller difference, in standard deviations, is not worth a reader's attention.
_MIN_EFFECT = 0.3

# What a mean is of: a column's name and, if it is a category, one of its levels.
_Measure = tuple[str, str | None]


@dataclass(frozen=True)
class Trait:
    """A column in which a cluster differs, by `effect` standard deviations."""

    label: str
    inside: str
    overall: str
    effect: float


@dataclass(frozen=True)
class Profile:
    traits: list[Trait]
    keywords: list[str]

    def headline(self) -> str:
        labels = [trait.label for trait in self.traits[:_TRAITS_IN_HEADLINE]]
        return ", ".join(self.keywords[:_KEYWORDS_IN_HEADLINE] + labels) or "near the average"


def profile_clusters(
    columns: list[Column], preparation: Preparation, labels: np.ndarray, n_clusters: int
) -> list[Profile]:
    """One profile a cluster, or none if the columns have no meaning to describe."""
    if all(column.kind == "vector" for column in columns):
        return []
    rows, membership = _sample_clusters(labels, n_clusters)
    numbers = [column for column in columns if column.kind == "number"]
    means = [GroupMeans.of(block, membership) for block in number_blocks(numbers, rows)]
    effects = [_effects(each) for each in means]
    measures: list[_Measure] = [(column.name, None) for column in numbers]
    keywords: list[list[str]] = [[] for _ in range(n_clusters)]
    for column, encoding in zip(columns, preparation.encodings, strict=True):
        if column.kind == "category":
            means.append(GroupMeans.of(_indicators(encoding, column.values[rows]), membership))
            effects.append(_only_the_highest(_effects(means[-1])))
            measures += [(column.name, level) for level in encoding.levels]
        elif column.kind == "text":
            found = _keywords(encoding, column.values[rows], membership)
            keywords = [earlier + terms for earlier, terms in zip(keywords, found, strict=True)]
    if not measures:
        return [Profile([], terms) for terms in keywords]

    inside = np.hstack([each.inside for each in means])
    overall = np.hstack([each.overall for each in means])
    profiles = []
    for cluster, effect in enumerate(np.hstack(effects)):
        strongest = np.argsort(-abs(effect), kind="stable")[:_TRAITS_SHOWN]
        traits = [
            _trait(measures[at], inside[cluster, at], overall[at], float(effect[at]))
            for at in strongest
            if abs(effect[at]) >= _MIN_EFFECT
        ]
        profiles.append(Profile(traits, keywords[cluster]))
    return profiles


def _sample_clusters(labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Some rows of each cluster, weighted so that large clusters count in full."""
    sizes = np.bincount(labels, minlength=n_clusters)
    quota = min(_ROWS_PER_CLUSTER, _MOST_ROWS // n_clusters + 1)
    # Drawn at random, since a stride can fall in step with a pattern in the file.
    draws = np.random.default_rng(0).random(len(labels), dtype=np.float32)
    rows = np.flatnonzero(draws < (quota / np.maximum(sizes, 1)).astype(np.float32)[labels])
    clusters = labels[rows]
    weights = sizes[clusters] / np.bincount(clusters)[clusters]
    return rows, membership_matrix(clusters, n_clusters, weights)


def _indicators(encoding: Encoding, values: pl.Series) -> np.ndarray:
    return np.where(values.is_null().to_numpy()[:, None], np.nan, encode_levels(encoding, values))


def _effects(means: GroupMeans) -> np.ndarray:
    deviation = np.sqrt(means.variance)
    return (means.inside - means.overall) / np.where(deviation > 0, deviation, np.inf)


def _only_the_highest(effects: np.ndarray) -> np.ndarray:
    """Zero for all of a category's levels but the one most typical of each cluster."""
    return effects * (np.arange(effects.shape[1]) == effects.argmax(axis=1, keepdims=True))


def _trait(measure: _Measure, inside: float, overall: float, effect: float) -> Trait:
    name, level = measure
    if level is not None:
        return Trait(f"{name}: {level}", f"{inside:.0%}", f"{overall:.0%}", effect)
    label = f"{'high' if effect > 0 else 'low'} {name}"
    return Trait(label, _rounded(inside), _rounded(overall), effect)


def _keywords(
    encoding: Encoding, texts: pl.Series, membership: sparse.csr_array
) -> list[list[str]]:
    sums, sizes = membership @ encode_text(encoding, texts), membership.sum(axis=1)
    sums.sort_indices()
    overall = sums.sum(axis=0) / sizes.sum()
    keywords = []
    for size, (start, end) in zip(sizes, pairwise(sums.indptr), strict=True):
        terms = sums.indices[start:end]
        excess = sums.data[start:end] / size - overall[terms]
        best = np.argsort(-excess, kind="stable")[:_KEYWORDS_SHOWN]
        keywords.append(encoding.levels[terms[best[excess[best] > 0]]].tolist())
    return keywords


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
