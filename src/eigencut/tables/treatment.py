"""How each column is treated, by what it holds."""

from dataclasses import dataclass, replace

import numpy as np

from eigencut.neighbors.sampling import spread_sample
from eigencut.tables.columns import Column, common_levels, is_discrete, signal_among
from eigencut.tables.drift import usual_values
from eigencut.tables.encoding import Encoding, codes
from eigencut.tables.globe import Place, find_places
from eigencut.tables.names import canonical, counted
from eigencut.tables.numbers import sample
from eigencut.tables.preparation import Preparation
from eigencut.tables.scaling import Scale, ascending
from eigencut.tables.support import Discrete, learn_scores

# Scales and scores are as good from this many rows as from all.
_STATISTICS_ROWS = 20_000
# A wide table's scores are learnt from fewer rows, though never from too few to show a relation.
_SCORED_CELLS, _FEWEST_SCORED_ROWS = 1_000_000, 1000
# Columns in one unit have ranges within this factor of the typical range.
_SAME_UNIT_RATIO = 10

_BORNE_OUT = "Flags, codes and categories, weighed as far as other columns bear them out"
_UNRELATED = "Flags, codes and categories, all alike, as none bears another out"
_NOT_BORNE_OUT = "Given no weight, as no other column bears them out"


@dataclass(frozen=True)
class Treatment:
    """What was done to a column: the same `kind` for many, and any `detail` of its own."""

    kind: str
    detail: str = ""

    def said_of(self, subject: str) -> str:
        return f"{subject} ({self.detail})" if self.detail else subject


def learn_preparation(
    columns: list[Column], scale: bool | None, weights: dict[str, float]
) -> tuple[Preparation, dict[str, Treatment]]:
    if empty := [column.name for column in columns if not column.values.count()]:
        raise ValueError(f"Column {empty[0]!r} is empty.")
    numbers = [column for column in columns if column.kind == "number"]
    n_rows = len(columns[0].values)
    ordered = {each.name: ascending(_some(each.values.drop_nulls().to_numpy())) for each in numbers}
    counts = {name for name, values in ordered.items() if is_discrete(values, n_rows)}
    unit = 1.0
    if scale is None:
        scale = not numbers or not _share_a_unit(numbers)
        if not scale and len(numbers) < len(columns):
            # Beside other kinds of column, they vary as much as scaled numbers, on average.
            unit = float(np.sqrt(np.mean([values.var() for values in ordered.values()]))) or 1.0
    pairs = find_places(numbers) if scale else []
    placed = {name for pair in pairs for name in pair}
    n_plain = sum(column.kind in ("number", "category") for column in columns)

    encodings, treatments = {}, {}
    for column in columns:
        name, weight = column.name, weights.get(column.name, 1.0)
        if column.kind == "number":
            encodings[name], treatments[name] = _number(name, ordered[name], scale, weight / unit)
        elif column.kind == "category":
            encodings[name], treatments[name] = _category(column, weight)
        else:
            # Beside other columns, a text or an embedding counts as much as all of them.
            size = weight * float(np.sqrt(max(n_plain, 1))) if len(columns) > 1 else None
            learn = _text if column.kind == "text" else _vector
            encodings[name], treatments[name] = learn(column, size)
    for name in placed:
        encodings[name] = replace(encodings[name], weight=0.0)
        treatments[name] = Treatment("Places, measured on the globe")
    places = [_place(pair, columns, weights) for pair in pairs]
    preparation = Preparation(list(encodings.values()), scale, places)

    levels = {name: np.unique(ordered[name]).tolist() for name in counts - placed if scale}
    levels |= {name: each.levels for name, each in encodings.items() if each.kind == "category"}
    if levels := {name: each for name, each in levels.items() if name not in weights}:
        preparation, weighed = _with_scores(preparation, columns, levels)
        treatments |= weighed
    for name, weight in weights.items():
        detail = ", ".join(filter(None, [treatments[name].detail, f"weight {weight:g}"]))
        treatments[name] = replace(treatments[name], detail=detail)
    return preparation, treatments


def _some(values: np.ndarray) -> np.ndarray:
    if len(values) <= _STATISTICS_ROWS:
        return values
    return values[spread_sample(len(values), _STATISTICS_ROWS, np.random.default_rng(0))]


def _with_scores(
    direct: Preparation, columns: list[Column], levels: dict[str, list[object]]
) -> tuple[Preparation, dict[str, Treatment]]:
    """Put scores in the place of the discrete columns, whose `levels` are given by name."""
    encodings = [
        replace(each, weight=0.0, levels=levels[each.name]) if each.name in levels else each
        for each in direct.encodings
    ]
    size = np.clip(_SCORED_CELLS // len(columns), _FEWEST_SCORED_ROWS, _STATISTICS_ROWS)
    rows = spread_sample(len(columns[0].values), int(size), np.random.default_rng(0))
    some = [column.take(rows) for column in columns]
    measured = replace(direct, encodings=encodings).encode_measured(some)
    at = [number for number, each in enumerate(encodings) if each.name in levels]
    scores = learn_scores(measured, [_discrete(encodings[i], some[i]) for i in at])
    treatments = {}
    for i, support, of_levels in zip(at, scores.support, scores.of_levels, strict=True):
        name = encodings[i].name
        # A lone column is predicted wholly by the numbers, so its levels add nothing.
        if support or of_levels.any():
            encodings[i] = replace(encodings[i], scores=of_levels)
            share = f"{max(support, 0.01):.0%}"
            treatments[name] = Treatment(_BORNE_OUT, share) if support else Treatment(_UNRELATED)
        else:
            encodings[i] = replace(encodings[i], usual=None)
            treatments[name] = Treatment(_NOT_BORNE_OUT)
    return replace(direct, encodings=encodings, number_scores=scores.of_numbers), treatments


def _discrete(encoding: Encoding, column: Column) -> Discrete:
    n_levels = len(encoding.levels)
    # A count has a step between each value and the next: they have an order, but may be codes.
    steps = np.tri(n_levels, max(n_levels - 1, 1), -1)
    coordinates = np.eye(n_levels + 1, n_levels) if column.kind == "category" else steps
    return Discrete(codes(encoding, column.values), coordinates)


def _share_a_unit(numbers: list[Column]) -> bool:
    if not signal_among(numbers) and not {canonical(each.name) for each in numbers} <= {*"xyz"}:
        return False
    ranges = np.ptp(np.array([(each.values.min(), each.values.max()) for each in numbers]), axis=1)
    return bool(ranges.max() <= _SAME_UNIT_RATIO * np.median(ranges))


def _number(
    name: str, ordered: np.ndarray, scaled: bool, weight: float
) -> tuple[Encoding, Treatment]:
    median = float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    encoding = Encoding(name, "number", weight, fill=median, usual=usual_values(ordered))
    if not scaled:
        return encoding, Treatment("Numbers, left in their own units")
    scale = Scale.of(ordered)
    weight /= scale.spread
    fences = [(fence - scale.centre) * weight for fence in scale.fences]
    encoding = replace(encoding, weight=weight, centre=scale.centre, knee=scale.knee, fences=fences)
    return encoding, Treatment(
        "Numbers with heavy tails, on a log scale"
        if scale.knee
        else "Numbers, scaled to unit variance",
        f"{counted(scale.n_wild, 'wild cell')} drawn in" if scale.n_wild else "",
    )


def _place(names: tuple[str, str], columns: list[Column], weights: dict[str, float]) -> Place:
    named = {column.name: column.values for column in columns}
    degrees = np.column_stack([named[name].to_numpy() for name in names])
    degrees = _some(degrees[~np.isnan(degrees).any(axis=1)])
    return Place.learn(names, degrees, max((weights[n] for n in names if n in weights), default=1))


def _category(column: Column, weight: float) -> tuple[Encoding, Treatment]:
    levels, counts = common_levels(column.values)
    shares = counts / len(column.values)
    # So that it varies as much as one number.
    spread = float(np.sqrt(shares @ (1 - shares))) or 1.0
    is_complete = bool(counts.sum() == column.values.count())
    encoding = Encoding(column.name, "category", weight / spread, levels=levels, usual=is_complete)
    return encoding, Treatment("Categories, one-hot encoded")


def _vector(column: Column, size: float | None) -> tuple[Encoding, Treatment]:
    vectors = sample(column.values, _STATISTICS_ROWS).to_numpy()
    vectors = np.where(np.isfinite(vectors), vectors, 0)
    weight = size / (float(np.sqrt(vectors.var(axis=0).sum())) or 1.0) if size else 1.0
    return Encoding(column.name, "vector", weight, fill=vectors.mean(0)), Treatment("Embeddings")


def _text(column: Column, size: float | None) -> tuple[Encoding, Treatment]:
    from eigencut.tables.tfidf import Vocabulary

    words = Vocabulary.learn(column.values, column.name)
    encoding = Encoding(
        column.name, "text", size or 1.0, levels=words.terms, idf=words.idf, whole_words=True
    )
    return encoding, Treatment("Text, as tf-idf")
