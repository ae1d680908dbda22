"""What sets each cluster apart from the table as a whole."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.tables.columns import Column, common_levels, level_codes
from eigencut.tables.encoding import Encoding, encode_text
from eigencut.tables.measures import Groups, Measure, measure_column, standardised
from eigencut.tables.names import words

# What fits in a report's section, in one line of the terminal, and in a name.
_TRAITS_SHOWN, _TRAITS_IN_HEADLINE, _TRAITS_IN_NAME = 5, 3, 2
_KEYWORDS_SHOWN, _KEYWORDS_IN_HEADLINE = 8, 5
_TYPICAL_ROWS = 5
_PLAIN = "near the average"
# A smaller difference, in standard deviations, is not worth a reader's attention.
_MIN_EFFECT = 0.3
# In standard deviations: how far from typical an empty cell or another category is taken to be.
_MISMATCH = 2.0
# The first few other columns count this much beside a trait's effect, so that nothing odd shows.
_OTHER_COLUMNS, _OTHER_WEIGHT = 20, 0.05
# Keywords are as good from this many texts as from all.
_VOCABULARY_ROWS = 20_000


@dataclass(frozen=True)
class Profile:
    """For each cluster. `typical_rows` is empty for one that nothing describes."""

    sizes: list[float]
    measures: list[Measure]
    keywords: list[list[str]]
    typical_rows: list[list[int]]
    # The columns that were not clustered on. They describe a cluster, but do not name it.
    described: list[str]

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Profile":
        return replace(cls(**saved), measures=[Measure(**each) for each in saved["measures"]])

    def to_saved(self) -> dict[str, Any]:
        return vars(self) | {"measures": [vars(each) for each in self.measures]}

    def traits(self, cluster: int) -> list[Measure]:
        """The measures in which the cluster differs most, one a column."""
        best: dict[str, Measure] = {}
        for measure in sorted(self.measures, key=lambda each: -abs(each.effects[cluster])):
            effect = measure.effects[cluster]
            if abs(effect) < _MIN_EFFECT or len(best) == _TRAITS_SHOWN:
                break
            if effect > 0 or not measure.level:
                best.setdefault(measure.column, measure)
        return list(best.values())

    def added_to(self, clusters: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Each cluster with its name, description, traits, keywords and typical rows."""
        if not self.measures and not any(self.keywords):
            return clusters
        traits = [self.traits(cluster) for cluster in range(len(self.sizes))]
        summaries = []
        for cluster, name in enumerate(self._names(traits)):
            terms, found = self.keywords[cluster], traits[cluster]
            labels = [each.trait(cluster) for each in found]
            headline = terms[:_KEYWORDS_IN_HEADLINE] + labels[:_TRAITS_IN_HEADLINE]
            figures = [
                {
                    "label": label,
                    "inside": each.written(cluster),
                    "overall": each.written(-1),
                    "effect": each.effects[cluster],
                }
                for label, each in zip(labels, found, strict=True)
            ]
            added: dict[str, Any] = {
                "name": name,
                "description": ", ".join(headline) or _PLAIN,
                "traits": figures,
                "keywords": terms,
            }
            if self.typical_rows[cluster]:
                added["typical_rows"] = self.typical_rows[cluster]
            summaries.append(clusters[cluster] | (added if self.sizes[cluster] else {}))
        return summaries

    def _names(self, traits: list[list[Measure]]) -> list[str]:
        """The first few words of each description, and more where two would be the same."""
        parts = []
        for cluster, found in enumerate(traits):
            own = [each for each in found if each.column not in self.described] or found
            # After `cash_advance`, anything says more than `cash_advance_count`.
            stems = [words(each.column).partition(" ")[0] for each in own]
            own = [own[at] for at in sorted(range(len(own)), key=lambda i: stems[i] in stems[:i])]
            parts.append(self.keywords[cluster] + [each.trait(cluster) for each in own])
        lengths = [_TRAITS_IN_NAME + bool(terms) for terms in self.keywords]
        for _ in range(_TRAITS_SHOWN):
            names = [frozenset(each[:length]) for each, length in zip(parts, lengths, strict=True)]
            uses = Counter(names)
            lengths = [n + (uses[name] > 1) for n, name in zip(lengths, names, strict=True)]
        return [
            ", ".join(each[:length]) or _PLAIN for each, length in zip(parts, lengths, strict=True)
        ]

    def frame(self) -> pl.DataFrame:
        """A row for each measure, and a column for each cluster and for all rows."""
        values = np.array([[*self.sizes, sum(self.sizes)], *(m.values for m in self.measures)])
        labels = pl.Series("column", ["rows", *(each.label for each in self.measures)])
        headings = [*map(str, range(len(self.sizes))), "all"]
        return pl.DataFrame(values, headings, orient="row").insert_column(0, labels)


def profile_clusters(
    columns: list[Column], described: list[Column], encodings: list[Encoding], groups: Groups
) -> Profile:
    """`typical_rows` count within the columns."""
    measures = [each for column in columns + described for each in measure_column(column, groups)]
    texts = [
        encode_text(encoding, column.values) / encoding.weight
        for column, encoding in zip(columns, encodings, strict=True)
        if column.kind == "text"
    ]
    terms = [each.levels for each in encodings if each.kind == "text"]
    for column in described:
        if column.kind == "text" and (found := _described_text(column)):
            texts.append(found[0])
            terms.append(found[1])
    keywords: list[list[str]] = [[] for _ in range(groups.count)]
    fit = np.zeros(len(groups.labels))
    if texts:
        keywords, fit = _keywords(sparse.hstack(texts, "csr"), np.concatenate(terms), groups)
    sizes = np.bincount(groups.labels, groups.weights, groups.count + 1)[:-1]
    profile = Profile(sizes.tolist(), measures, keywords, [], [each.name for each in described])
    named = {column.name: column for column in columns + described}
    order = np.argsort(groups.labels, kind="stable")
    members = np.split(order, np.bincount(groups.labels, minlength=groups.count).cumsum())
    positions: dict[str, np.ndarray] = {}
    measured = list(dict.fromkeys(each.column for each in measures))
    others = dict.fromkeys(measured[:_OTHER_COLUMNS], _OTHER_WEIGHT)
    for cluster, rows in enumerate(members[: groups.count]):
        traits, misfit = profile.traits(cluster), -fit[rows]
        weights = others | {each.column: abs(each.effects[cluster]) for each in traits}
        for name, weight in weights.items():
            if name not in positions:
                positions[name] = _positions(named[name])
            offsets = _offsets(positions[name][rows], named[name].kind == "number")
            misfit = misfit + weight * offsets**2
        is_described = bool(traits or keywords[cluster])
        best = rows[np.argsort(misfit, kind="stable")[: _TYPICAL_ROWS * is_described]]
        profile.typical_rows.append(best.tolist())
    return profile


def _positions(column: Column) -> np.ndarray:
    if column.kind == "number":
        return standardised(column)[0]
    codes = level_codes(column.values, common_levels(column.values)[0])
    return np.where(column.values.is_null().to_numpy(), np.nan, codes)


def _offsets(positions: np.ndarray, is_number: bool) -> np.ndarray:
    """How far each of a cluster's rows is from its median, or from its commonest level."""
    present = positions[~np.isnan(positions)]
    if not len(present):
        return np.zeros(len(positions))
    if is_number:
        return np.nan_to_num(positions - np.median(present), nan=_MISMATCH)
    return _MISMATCH * (positions != np.bincount(present.astype(int)).argmax())


def _described_text(column: Column) -> tuple[Any, np.ndarray] | None:
    """Its tf-idf and terms, or None if no two rows share a word."""
    from eigencut.tables.tfidf import Vocabulary

    texts = column.values.fill_null("")
    try:
        vocabulary = Vocabulary.learn(texts[:: len(texts) // _VOCABULARY_ROWS + 1], column.name)
    except ValueError:
        return None
    return vocabulary.encode(texts), vocabulary.terms


def _keywords(tfidf: Any, terms: np.ndarray, groups: Groups) -> tuple[list[list[str]], np.ndarray]:
    """Each cluster's keywords, and how much of each row's text is its own cluster's keywords."""
    n_rows = tfidf.shape[0]
    entries = groups.weights, (groups.labels, np.arange(n_rows))
    membership = sparse.csr_array(entries, shape=(groups.count + 1, n_rows))
    sums, sizes = membership @ tfidf, membership.sum(axis=1)
    sums.sort_indices()
    overall = sums.sum(axis=0) / sizes.sum()
    keywords, chosen = [], sparse.lil_array(sums.shape)
    for cluster, (start, end) in enumerate(pairwise(sums.indptr[:-1])):
        used = sums.indices[start:end]
        excess = sums.data[start:end] / sizes[cluster] - overall[used]
        best = np.argsort(-excess, kind="stable")[:_KEYWORDS_SHOWN]
        best = best[excess[best] > 0]
        keywords.append(list(dict.fromkeys(terms[used[best]].tolist())))
        chosen[cluster, used[best]] = excess[best] / excess[best].max(initial=0)
    return keywords, tfidf.multiply(chosen.tocsr()[groups.labels]).sum(axis=1)
