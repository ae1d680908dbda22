"""What sets each cluster apart from the table as a whole."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.files.columns import Column
from eigencut.files.preparation import Encoding, Preparation, encode_text

# A mean over this many rows is within 0.03 standard deviations.
_ROWS_PER_CLUSTER = 1000
_TRAITS_SHOWN = 5
_KEYWORDS_SHOWN = 8
# A smaller difference, in standard deviations, is not worth a reader's attention.
_MIN_EFFECT = 0.3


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
        words = self.keywords[:5] + [trait.label for trait in self.traits[:3]]
        return ", ".join(words) or "near the average"


def profile_clusters(
    columns: list[Column], preparation: Preparation, labels: np.ndarray, n_clusters: int
) -> list[Profile]:
    """One profile a cluster, or none if the columns have no meaning to describe."""
    if all(column.kind == "vector" for column in columns):
        return []
    sizes = np.bincount(labels, minlength=n_clusters)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    rows = np.concatenate([group[:: max(1, len(group) // _ROWS_PER_CLUSTER)] for group in groups])
    clusters = labels[rows]
    # Each sampled row stands for this many, so that large clusters count in full.
    weights = sizes[clusters] / np.bincount(clusters)[clusters]
    membership = sparse.csr_array(
        (weights, (clusters, np.arange(len(rows)))), shape=(n_clusters, len(rows))
    )

    traits: list[list[Trait]] = [[] for _ in range(n_clusters)]
    keywords: list[list[str]] = [[] for _ in range(n_clusters)]
    for column, encoding in zip(columns, preparation.encodings, strict=True):
        values = column.values.gather(rows)
        if column.kind == "text":
            for found, terms in zip(keywords, _keywords(encoding, values, membership), strict=True):
                found += terms
        elif column.kind != "vector":
            for cluster, trait in _traits(encoding, values, membership).items():
                traits[cluster].append(trait)
    return [
        Profile(sorted(found, key=lambda trait: -abs(trait.effect))[:_TRAITS_SHOWN], terms)
        for found, terms in zip(traits, keywords, strict=True)
    ]


def _traits(
    encoding: Encoding, values: pl.Series, membership: sparse.csr_array
) -> dict[int, Trait]:
    is_number = encoding.kind == "number"
    present = values.is_not_null().to_numpy().astype(float)
    if is_number:
        measures = values.fill_null(0).cast(pl.Float64).to_numpy()[:, None]
    else:
        matches = [values.eq_missing(level).to_numpy() for level in encoding.levels]
        measures = np.column_stack(matches).astype(float)
    counts, sums = membership @ present, membership @ measures
    if not counts.any():
        return {}
    overall = sums.sum(axis=0) / counts.sum()
    squares = membership @ (np.square(measures - overall) * present[:, None])
    deviation = np.sqrt(squares.sum(axis=0) / counts.sum())

    traits = {}
    for cluster in np.flatnonzero(counts):
        inside = sums[cluster] / counts[cluster]
        effects = (inside - overall) / np.where(deviation > 0, deviation, np.inf)
        best = int(effects.argmax())
        effect = float(effects[best])
        if abs(effect) < _MIN_EFFECT:
            continue
        if is_number:
            label = f"{'high' if effect > 0 else 'low'} {encoding.name}"
            shown = _rounded(inside[0]), _rounded(overall[0])
        else:
            label = f"{encoding.name}: {encoding.levels[best]}"
            shown = f"{inside[best]:.0%}", f"{overall[best]:.0%}"
        traits[int(cluster)] = Trait(label, *shown, effect)
    return traits


def _keywords(
    encoding: Encoding, texts: pl.Series, membership: sparse.csr_array
) -> list[list[str]]:
    sums, sizes = membership @ encode_text(encoding, texts), membership.sum(axis=1)
    overall = sums.sum(axis=0) / sizes.sum()
    keywords = []
    for cluster, size in enumerate(sizes):
        excess = sums[[cluster]].toarray()[0] / max(size, 1) - overall
        best = np.argsort(-excess, kind="stable")[:_KEYWORDS_SHOWN]
        keywords.append(encoding.levels[best[excess[best] > 0]].tolist())
    return keywords


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
