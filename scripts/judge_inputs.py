"""The inputs that the judge is fitted on: parts of labelled data sets, and generated ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.feature_extraction.image import img_to_graph
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import kneighbors_graph

Random = np.random.Generator
GRAPH = {"affinity": "precomputed"}
DENSE_SUITES = ("real", "tables", "signals", "cells", "embeddings")


@dataclass
class Task:
    """y is -1 where a row has no class, and all zeros where the input has no structure.

    X may be a frame, which is prepared as a user's would be.
    """

    X: Any
    y: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)
    is_whole_set: bool = False
    # Whether more than one count is right, so that only a given count can be scored.
    has_levels: bool = False


def parts_of(path: Path, X: Any, y: np.ndarray, rng: Random, count: int) -> Iterator[Task]:
    """The whole set, then random subsets of its classes in uneven shares."""
    suite = path.parent.name
    yield Task(X, y, GRAPH if suite == "graphs" else {}, is_whole_set=True)
    for number in range(
        {"shapes": count // 4, "graphs": 2 * count, "sparse": 2 * count}.get(suite, count)
    ):
        n_classes = y.max() + 1
        classes = rng.permutation(n_classes)[: rng.integers(max(2, n_classes // 4), n_classes + 1)]
        shares = rng.uniform(rng.choice([0.2, 0.6, 1]), 1, len(classes))
        chance = np.zeros(n_classes + 1)
        chance[classes], chance[-1] = 0.9 * shares / shares.max(), 0.5
        rows = rng.permutation(np.flatnonzero(rng.random(len(y)) < chance[y]))
        rows = rows if suite == "graphs" else rows[: rng.choice([800, 2500, 7000])]
        labels = np.unique(np.append(y[rows], -1), return_inverse=True)[1][:-1] - 1
        if labels.max() < 1:
            continue
        if suite == "graphs":
            yield Task(X[rows][:, rows], labels, GRAPH)
            continue
        part = X.iloc[rows] if suite == "mixed" else X[rows]
        if suite == "tables" and number % 6 == 5:  # columns in units of their own
            part = part * rng.lognormal(0, 1.5, part.shape[1])
        yield Task(part, labels)
        if suite == "tables" and number % 3 == 1:
            yield Task(_with_categories(part[:2500, :60], rng), labels[:2500])
        if suite not in ("sparse", "mixed") and number % 6 == 0:
            yield _as_graph(Task(part[:1500], labels[:1500]), rng)


def _with_categories(X: np.ndarray, rng: Random) -> pd.DataFrame:
    """The same rows, with some or all columns cut into a few levels that have no order."""
    frame, share = pd.DataFrame(X), rng.choice([0.4, 0.8, 1])
    for name in frame.columns[rng.random(X.shape[1]) < share]:
        edges = np.quantile(frame[name], np.sort(rng.uniform(0.1, 0.9, rng.integers(1, 5))))
        frame[name] = np.array(list("abcde"))[np.searchsorted(edges, frame[name])]
    return frame


def _as_graph(task: Task, rng: Random) -> Task:
    """The same points, under an affinity that a caller might choose."""
    X, kind = task.X[:3000], rng.choice(4, p=[0.45, 0.2, 0.25, 0.1])
    y = task.y[:3000]
    if kind == 0:
        return Task(kneighbors_graph(X, min(rng.integers(5, 25), len(X) // 3)), y, GRAPH)
    if kind == 1:
        return Task(X, y, {"affinity": "nearest_neighbors"})
    if kind == 2 or X.shape[1] < 5:
        nearest = np.median(kneighbors_graph(X[:1500], 1, mode="distance").data) + 1e-9
        gamma = float(_between(rng, 0.1, 1) / nearest**2) if rng.random() < 0.4 else None
        return Task(X[:1500], y[:1500], {"affinity": "rbf", "gamma": gamma})
    return Task((1 + cosine_similarity(X[:1500])) / 2, y[:1500], GRAPH)


def _between(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sizes(rng: Random, least: int, most_rows: int = 6000, most_groups: int = 500) -> np.ndarray:
    """Even, uneven, heavy-tailed, or a few large groups beside tiny ones."""
    most_groups = max(min(most_groups, most_rows // least), 3)
    count = int(_between(rng, 2, min(rng.choice([7, 12, most_groups]), most_groups)))
    count = count if rng.random() > 0.06 else rng.integers(most_groups // 4 + 2, most_groups + 3)
    usual = _between(rng, least, max(most_rows / count, least + 1))
    match rng.integers(5):
        case 0 | 1:
            sizes = np.full(count, usual)
        case 2:
            sizes = usual * rng.lognormal(0, 0.7, count)
        case 3:
            sizes = least + usual / 4 * rng.pareto(1.2, count)
        case _:
            sizes = np.maximum(usual, 100) * rng.uniform(0.5, 2, min(count, 6))
            tiny = rng.integers(1, len(sizes))
            sizes[-tiny:] = np.log(sizes.sum()) * rng.uniform(1.2, 6, tiny)
    return sizes.clip(least, most_rows).astype(int)


def _blobs(rng: Random, sizes: np.ndarray, width: int, apart: float) -> Task:
    """Unit Gaussians, whose nearest centres are typically `apart`."""
    count, y = len(sizes), np.arange(len(sizes)).repeat(sizes)
    if width <= 3:
        side = int(np.ceil((rng.uniform(1, 2) * count) ** (1 / width)))
        cells = np.indices([side] * width).reshape(width, -1).T
        centres = apart * (
            rng.permutation(cells)[:count] + rng.uniform(-0.08, 0.08, (count, width))
        )
    else:
        centres = rng.normal(size=(count, width))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) + 1e9 * np.eye(count)
        centres *= apart / np.quantile(gaps.min(axis=1), 0.1)
    order = rng.permutation(len(y))
    return Task((centres[y] + rng.normal(size=(len(y), width)))[order], y[order])


def _width(rng: Random) -> int:
    return int(rng.choice([1, 2, 2, 2, 3, 5, 8, 12, 20, 40, 100, 200]))


def plain_blobs(rng: Random) -> Task:
    width = _width(rng)
    sizes = _sizes(rng, rng.choice([3, 8, 20]), rng.choice([20, 60, 1000, 6000, 8000]))
    task = _blobs(rng, sizes, width, _between(rng, 6, 20) + 1.2 * np.sqrt(width) * rng.random())
    if rng.random() < 0.2:  # outliers
        strays = rng.uniform(-2, 2, (rng.integers(1, min(len(task.y) // 12 + 2, 50)), width))
        strays *= np.abs(task.X).max() * _between(rng, 1, 5)
        strays = strays.repeat(rng.integers(1, 3), 0)
        strays += rng.normal(0, 0.1, strays.shape)
        return Task(
            np.vstack([task.X, strays]), np.pad(task.y, (0, len(strays)), constant_values=-1)
        )
    return task


def touching_blobs(rng: Random) -> Task:
    width = _width(rng)
    sizes = _sizes(rng, 40, most_groups=30)
    task = _blobs(rng, sizes.clip(sizes.max() // 8), width, _between(rng, 2.7, 6.5))
    if rng.random() < 0.3:
        task.X = task.X @ (np.eye(width) + rng.normal(0, 0.5 / np.sqrt(width), (width, width)))
    return task


def far_groups(rng: Random) -> Task:
    """One or two crowds, and a few handfuls far from them."""
    crowds = np.full(rng.choice([1, 1, 2]), int(_between(rng, 150, 25_000)))
    handfuls = np.log(crowds.sum()) * rng.uniform(1.1, 5, rng.integers(1, 4))
    width = int(rng.choice([2, 3, 6, 12, 25]))
    return _blobs(rng, np.append(crowds, handfuls.astype(int)), width, _between(rng, 10, 25))


def many_groups(rng: Random) -> Task:
    """Hundreds of small groups, which may be more than the first counts tried."""
    count, width = int(_between(rng, 60, 400)), int(_between(rng, 10, 300))
    sizes = np.full(count, int(_between(rng, 6, 9000 / count)))
    return _blobs(rng, sizes, width, _between(rng, 7, 14) + 0.6 * np.sqrt(width) * rng.random())


def populations(rng: Random) -> Task:
    """Types of very unequal abundance, each drawn out along a few directions of its own."""
    count, width = rng.integers(3, 13), rng.integers(6, 50)
    shares = rng.dirichlet(np.full(count, rng.uniform(0.4, 2)))
    sizes = (shares * _between(rng, 150, 4000)).astype(int) + 8
    task = _blobs(rng, sizes, width, _between(rng, 5, 14))
    for kind, size in enumerate(sizes):
        states = rng.normal(size=(size, 3))
        states[:, 0] += rng.choice([0, 1.5, 3]) * rng.integers(2, size=size)  # batches
        task.X[task.y == kind] += states @ rng.normal(0, 2 / np.sqrt(width), (3, width))
    return task


def identities(rng: Random) -> Task:
    """Embeddings of a few or of many things, some seen only twice."""
    sizes, width = _sizes(rng, 2, 1200), int(_between(rng, 48, 300))
    y = np.arange(len(sizes)).repeat(sizes)
    X = rng.normal(size=(len(sizes), width))[y] + rng.normal(
        0, rng.uniform(0.3, 0.9), (len(y), width)
    )
    return Task(X, y, {"metric": rng.choice(["cosine", "euclidean"]).item()})


def speakers(rng: Random) -> Task:
    """Embeddings of a few voices, of which the quietest is heard a handful of times."""
    sizes = np.geomspace(_between(rng, 60, 600), _between(rng, 3, 15), rng.integers(2, 9))
    y, width = np.arange(len(sizes)).repeat(sizes.astype(int)), int(_between(rng, 64, 400))
    X = rng.normal(size=(len(sizes), width))[y] + rng.normal(
        0, rng.uniform(0.5, 1.1), (len(y), width)
    )
    return Task(X, y, {"metric": "cosine"})


def modes(rng: Random) -> Task:
    """A few large groups in one or two columns, whose tails are full of chance gaps."""
    sizes = _between(rng, 150, 2000) * rng.uniform(0.5, 1, rng.integers(2, 6))
    return _blobs(rng, sizes.astype(int), rng.choice([1, 1, 2]), _between(rng, 4.5, 10))


def segments(rng: Random) -> Task:
    """A few small groups in two or three columns, each with its own size, spread and outline."""
    count, width = rng.integers(3, 9), rng.choice([2, 2, 3])
    sizes = (_between(rng, 20, 150) * rng.lognormal(0, 0.45, count)).astype(int) + 8
    reach, centres, spreads = 3.5 * count ** (1 / width), [], []
    apart = rng.uniform(1.5, 3)
    while len(centres) < count:
        centre, spread = rng.uniform(0, reach, width), rng.lognormal(0, 0.35, width)
        others = zip(centres, spreads, strict=True)
        if all(np.linalg.norm((centre - at) / (spread + own)) > apart for at, own in others):
            centres, spreads = [*centres, centre], [*spreads, spread]
        reach *= 1.002
    y = np.arange(count).repeat(sizes)
    shape = len(y), width
    offsets = rng.normal(size=shape) if rng.random() < 0.5 else rng.uniform(-1.73, 1.73, shape)
    return Task(np.array(centres)[y] + np.array(spreads)[y] * offsets, y)


def stripes(rng: Random) -> Task:
    """Groups that differ in one or two standardised columns, beside a few that are only noise."""
    sizes = _between(rng, 30, 600) * rng.uniform(0.5, 1, rng.choice([2, 2, 3, 4]))
    task = _blobs(rng, sizes.astype(int), rng.choice([1, 1, 2]), _between(rng, 7, 80))
    noise = rng.choice([rng.normal, rng.uniform])(size=(len(task.y), rng.choice([1, 1, 2, 3])))
    X = np.hstack([task.X, noise])
    return Task(X / X.std(axis=0), task.y)


def _lineage(rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Each row's kind, and each kind's family."""
    count = rng.choice([2, 2, 3, 4, 6])
    family = np.arange(count).repeat(rng.integers(2, 13 if count < 4 else 5, count))
    shares = rng.lognormal(0, rng.uniform(0.2, 1.2), len(family))
    shares *= (rng.uniform(0.5, 1, count) / np.bincount(family, shares))[family]
    return rng.choice(len(family), int(_between(rng, 400, 6000)), p=shares / shares.sum()), family


def families(rng: Random) -> Task:
    """Groups that each hold several separate ones, so that many cuts are clean."""
    (kind, family), width = _lineage(rng), int(_between(rng, 5, 40))
    centres = rng.normal(0, rng.uniform(1.3, 2.5), (family.max() + 1, width))
    kinds = centres[family] + rng.normal(size=(len(family), width))
    X = kinds[kind] + rng.normal(0, rng.uniform(0.2, 0.7), (len(kind), width))
    return Task(X, family[kind], has_levels=True)


def _answered(rng: Random, usual: np.ndarray, faithful: np.ndarray, n_levels: np.ndarray) -> Any:
    """Each cell keeps its `usual` level with its column's chance, or else takes any."""
    levels = np.where(rng.random(usual.shape) < faithful, usual, rng.integers(60, size=usual.shape))
    return pd.DataFrame(np.array(list("abcdef"))[levels % n_levels])


def catalogues(rng: Random) -> Task:
    """Categories that are fixed within each kind of thing, and mostly shared within its family."""
    (kind, family), width = _lineage(rng), rng.integers(10, 40)
    n_levels = rng.integers(2, 7, width)
    usual = rng.integers(60, size=(family.max() + 1, width))[family]
    differs = rng.random(usual.shape) < rng.uniform(0.15, 0.5)
    usual = np.where(differs, rng.integers(60, size=usual.shape), usual)
    faithful = rng.choice([0, rng.uniform(0.7, 1), 1], width, p=[0.2, 0.3, 0.5])
    return Task(_answered(rng, usual[kind], faithful, n_levels), family[kind], has_levels=True)


def questionnaires(rng: Random) -> Task:
    """Latent classes: each has its usual answer to each question."""
    sizes, width = (
        _between(rng, 40, 600) * rng.uniform(0.4, 1, rng.integers(2, 7)),
        rng.integers(8, 40),
    )
    y = np.arange(len(sizes)).repeat(sizes.astype(int))
    usual = rng.integers(60, size=(len(sizes), width))[y]
    faithful = rng.uniform(rng.uniform(0.2, 0.6), 0.9, width)
    return Task(_answered(rng, usual, faithful, rng.integers(2, 7, width)), y)


def curves(rng: Random, sizes: tuple[int, int] = (60, 2000), blur: float | None = None) -> Task:
    count, size = rng.integers(2, 5), int(_between(rng, *sizes))
    y, along = np.arange(count).repeat(size), rng.random(count * size)
    if rng.random() < 0.4:  # evenly spaced
        along = np.tile(np.linspace(0, 1, size, endpoint=False), count)
    match rng.integers(4):
        case 0:
            place = (1 + rng.uniform(0.8, 2) * y) * np.exp(2j * np.pi * along)
        case 1:
            place = y + (-1.0) ** y * 1j * (np.sin(np.pi * along) - 0.25) + np.cos(np.pi * along)
            place += 0.15 * y * (count > 2)
        case 2:
            place = count / 2 * (0.5 + 2 * along) * np.exp(2j * np.pi * (along + y / count))
        case _:
            place = rng.uniform(2, 8) * along + 1j * (y + 0.2 * np.sin(9 * along))
    noise = rng.normal(0, blur or rng.choice([0.001, 0.03, 0.06, 0.1]), (len(y), 2))
    return Task(np.column_stack([place.real, place.imag]) + noise, y)


def multitudes(rng: Random) -> Task:
    """So many rows that the nodes are means of a sample."""
    width, count = int(rng.choice([2, 3, 8, 30])), int(_between(rng, 2, 20))
    match rng.integers(4):
        case 0:
            sizes = _between(rng, 50_000, 500_000) * rng.dirichlet(np.full(count, 4))
            return _blobs(rng, sizes.astype(int), width, _between(rng, 4.5, 10))
        case 1:
            X = rng.choice([rng.normal, rng.uniform])(size=(int(_between(rng, 5e4, 5e5)), width))
            return Task(X, np.zeros(len(X), int))
    return curves(rng, (20_000, 300_000), rng.uniform(0.05, 0.14))


def figures(rng: Random) -> Task:
    """Discs, bars, rings and waves of their own sizes and densities, close but not touching."""
    gap, parts = rng.uniform(0.02, 0.08), []
    density, unequal = _between(rng, 1500, 25_000), rng.uniform(0, 0.8)
    for _ in range(int(_between(rng, 3, 60))):
        size, kind = _between(rng, 0.06, 0.4), rng.integers(5)
        thickness = size * rng.uniform(0.02, 0.3) if kind > 1 else size * rng.uniform(0.3, 1)
        count = int(np.clip(2 * size * thickness * density * rng.lognormal(0, unequal), 40, 2500))
        along, across = rng.uniform(-1, 1, (2, count))
        place = (
            [
                (size * rng.normal(size=count) + 1j * thickness * rng.normal(size=count)) / 3,
                size * along + 1j * thickness * across * (1 - along**2) ** rng.choice([0, 0.5]),
                size * along + 1j * thickness * across / 2,
                (size + thickness * across / 2)
                * np.exp(1j * along * rng.choice([1.5, 2.5, np.pi])),
                size * along + 1j * (size / 3 * np.sin(5 * along) + thickness * across / 2),
            ][kind]
            * np.exp(2j * np.pi * rng.random())
            + rng.random()
            + 1j * rng.random()
        )
        points = np.column_stack([place.real, place.imag])
        if all(KDTree(other).query(points)[0].min() > gap for other in parts):
            parts.append(points)
    y = np.arange(len(parts)).repeat([len(part) for part in parts])
    noise = rng.uniform(-0.2, 1.2, (int(rng.choice([0, 0, 0.05, 0.12]) * len(y)), 2))
    task = Task(np.vstack([*parts, noise]), np.pad(y, (0, len(noise)), constant_values=-1))
    return task if len(parts) > 1 else figures(rng)


def crowded_blobs(rng: Random) -> Task:
    """Many blobs of one size in a plane or in space, scattered until they nearly touch."""
    count, width, apart = int(_between(rng, 4, 60)), rng.choice([2, 2, 3]), rng.uniform(3.2, 5.5)
    reach, centres = apart * count ** (1 / width) * rng.uniform(1.2, 2), np.zeros((1, width))
    for centre in rng.uniform(0, reach, (20 * count, width)):
        if len(centres) < count and np.linalg.norm(centres - centre, axis=1).min() > apart:
            centres = np.vstack([centres, centre])
    y = np.arange(len(centres)).repeat(int(_between(rng, 40, 350)))
    return Task(centres[y] + rng.normal(size=(len(y), width)), y)


def copies(rng: Random) -> Task:
    """Every row, or one, is repeated with a little noise or none."""
    width = int(rng.choice([2, 3, 6, 20]))
    task = _blobs(
        rng, np.full(rng.integers(2, 7), rng.integers(30, 200)), width, _between(rng, 7, 16)
    )
    rows = np.arange(len(task.y))
    if rng.random() < 0.5:
        rows = rows.repeat(rng.integers(3, 25))
    else:
        rows = np.append(rows, np.zeros(int(_between(rng, 50, 6000)), int))
    noise = rng.normal(0, rng.choice([0, 1e-4, 0.01, 0.05]), (len(rows), width))
    return Task(task.X[rows] + noise, task.y[rows])


def codes(rng: Random) -> Task:
    """Bits, of which some are flipped."""
    count, width = rng.integers(2, 7), int(_between(rng, 6, 24))
    y = rng.integers(count, size=int(_between(rng, 300, 20_000)))
    patterns = max((rng.random((count, width)) < 0.5 for _ in range(30)), key=_least_difference)
    return Task(1.0 * (patterns[y] ^ (rng.random((len(y), width)) < rng.uniform(0.01, 0.1))), y)


def _least_difference(patterns: np.ndarray) -> int:
    return (patterns[:, None] != patterns).sum(axis=2)[np.triu_indices(len(patterns), 1)].min()


def _random_graph(rng: Random, sizes: np.ndarray, inside: float, outside: float) -> Task:
    y, starts = np.arange(len(sizes)).repeat(sizes), np.append(0, sizes.cumsum())
    pull = 1 + rng.pareto(rng.choice([2.2, 4, 100]), len(y)).clip(0, 30)
    totals = np.append(0, pull.cumsum())
    source = rng.choice(len(y), int(len(y) * (inside + outside) / 2), p=pull / pull.sum())
    stays = rng.random(len(source)) < inside / (inside + outside)
    low = np.where(stays, totals[starts[y[source]]], 0)
    high = np.where(stays, totals[starts[y[source] + 1]], totals[-1])
    target = np.searchsorted(totals, rng.uniform(low, high), "right") - 1
    links = sp.csr_array((np.ones(len(source)), (source, target)), shape=(len(y), len(y)))
    return Task((links + links.T > 0) * 1.0, y, GRAPH)


def communities(rng: Random) -> Task:
    inside = _between(rng, 5, 30)
    outside = inside * rng.choice([0, 0.03, 0.1, 0.25, 0.5, 0.8]) * rng.uniform(0.6, 1.2)
    sizes = _sizes(rng, 20, 6000, 150)
    if rng.random() < 0.2:
        sizes, inside = rng.integers(12, 40, rng.integers(2, 5)), rng.uniform(4, 9)
        outside = inside * rng.uniform(0.05, 0.3)
    task = _random_graph(rng, sizes.clip(int(sizes.max() * outside / inside / 4)), inside, outside)
    if rng.random() < 0.25:
        upper = sp.triu(task.X).tocsr()
        upper.data = rng.lognormal(0, rng.uniform(0.2, 2), upper.nnz)
        upper.data[rng.integers(upper.nnz)] *= _between(rng, 1, 1e4)
        task.X = upper + upper.T
    return task


def faint_communities(rng: Random) -> Task:
    """Even communities, a little above the threshold at which they can be detected."""
    count, degree = rng.integers(2, 9), _between(rng, 5, 20)
    inside = min(rng.uniform(1.3, 2.4) * degree**0.5, 0.8 * degree)
    return _random_graph(rng, np.full(count, rng.integers(150, 700)), inside, degree - inside)


def with_twigs(rng: Random) -> Task:
    """Communities from which chains and trees hang."""
    sizes, inside = rng.integers(120, 500, rng.choice([2, 2, 3, 5])), rng.uniform(6, 14)
    task = _random_graph(rng, sizes, inside, inside * rng.uniform(0.1, 0.6))
    n_core, length = len(task.y), rng.integers(3, 20)
    twigs = n_core + np.arange(int(rng.uniform(0.2, 0.8) * n_core))
    place = (twigs - n_core) % length
    parents = twigs - 1 - (rng.choice([0, 0, 1]) * place * rng.random(len(twigs))).astype(int)
    parents = np.where(place > 0, parents, rng.integers(n_core, size=len(twigs)))
    links = sp.csr_array((np.ones(len(twigs)), (twigs, parents)), (twigs[-1] + 1,) * 2)
    task.X.resize(links.shape)
    return Task(
        task.X + links + links.T, np.pad(task.y, (0, len(twigs)), constant_values=-1), GRAPH
    )


def motifs(rng: Random) -> Task:
    """Cliques or stars, apart or in a ring."""
    sizes, are_stars = _sizes(rng, 5, 1200).clip(0, 250), rng.random() < 0.3
    y, firsts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
    links = sp.block_diag(
        [
            np.tri(size)[:, : 1 if are_stars else size] @ np.eye(1 if are_stars else size, size)
            for size in sizes
        ],
        "lil",
    )
    if rng.random() < 0.6:
        links[firsts, np.roll(firsts, 1) + 1] = 1
    return Task(sp.csr_array(links + links.T), y, GRAPH)


def pixels(rng: Random) -> Task:
    """Patches of their own brightness, in a grid whose edges weaken with contrast."""
    shape = rng.integers(25, 80, 2)
    places = np.indices(shape).reshape(2, -1).T
    y = np.zeros(len(places), int)
    for patch in range(1, rng.integers(2, 7)):
        radius = rng.uniform(0.1, 0.3) * shape.min()
        reach = np.linalg.norm(places - rng.uniform(0, shape), rng.choice([1, 2, 8]), axis=1)
        if not y[reach < radius + 3].any():
            y[reach < radius] = patch
    image = (y > 0) * rng.uniform(0.8, 1.2, 7)[y] + rng.normal(0, rng.uniform(0.03, 0.15), len(y))
    links = img_to_graph(image.reshape(shape))
    links.data = np.exp(-rng.uniform(0.8, 2) * links.data / links.data.std())
    return Task(links, np.unique(y, return_inverse=True)[1], GRAPH)


def affinities(rng: Random) -> Task:
    task = rng.choice(
        [plain_blobs, plain_blobs, far_groups, far_groups, populations, touching_blobs, curves]
    )(rng)
    return _as_graph(task, rng) if 30 <= len(task.y) <= 1500 else affinities(rng)


def _documents(rng: Random, sizes: np.ndarray, topical: float) -> Task:
    y, n_common = np.arange(len(sizes)).repeat(sizes), int(_between(rng, 300, 20_000))
    zipf, n_own = 1 / np.arange(3, n_common + 3) ** rng.uniform(0.6, 1.1), rng.integers(20, 200)
    row = np.arange(len(y)).repeat(2 + rng.poisson(_between(rng, 8, 80), len(y)))
    own = rng.integers(n_common + 2 * n_own * len(sizes), size=(len(sizes), n_own))
    words = np.where(
        rng.random(len(row)) < topical,
        own[y[row], (n_own * rng.random(len(row)) ** rng.uniform(1, 2.5)).astype(int)],
        rng.choice(n_common, len(row), p=zipf / zipf.sum()),
    )
    counts = sp.csr_matrix((np.ones(len(row)), (row, words)))
    return Task(
        TfidfTransformer().fit_transform(counts) if rng.random() < 0.7 else counts.sign(), y
    )


def topics(rng: Random) -> Task:
    return _documents(
        rng, _sizes(rng, 25, rng.choice([3000, 3000, 10_000])), rng.uniform(0.25, 0.85)
    )


def one_cloud(rng: Random, shape: tuple[int, int] | None = None) -> Task:
    shape = shape or (int(_between(rng, 8, rng.choice([60, 300, 3000, 25_000]))), _width(rng))
    match rng.integers(8):
        case 0:
            X = rng.random(shape)
        case 1:
            X = rng.standard_t(rng.uniform(3, 10), shape)
        case 2:
            X = rng.gamma(rng.uniform(1, 6), size=shape)
        case 3 if shape[1] > 2:
            X = rng.normal(rng.choice([0, 3]), size=shape)
            X /= np.linalg.norm(X, axis=1, keepdims=True)
        case _:
            X = rng.normal(size=shape)
    if rng.random() < 0.4:
        X = X * np.arange(1, shape[1] + 1) ** -rng.uniform(0, 1.2)
    return Task(X, np.zeros(len(X), int))


def one_handful(rng: Random) -> Task:
    """So few rows, in so few columns, that chance leaves clumps and gaps."""
    return one_cloud(rng, (int(_between(rng, 20, 150)), rng.integers(1, 5)))


def one_community(rng: Random) -> Task:
    size = np.array([int(_between(rng, 30, 4000))])
    match rng.integers(3):
        case 0:
            return _random_graph(rng, size, _between(rng, 3, min(40, size[0] / 3)), 0)
        case 1:
            return _documents(rng, size, rng.uniform(0, 0.5))
    cloud = one_cloud(rng)
    return (
        _as_graph(cloud, rng) if len(cloud.y) >= 30 and cloud.X.shape[1] > 1 else one_community(rng)
    )


# Each generator, and its share of the generated inputs.
GENERATORS: dict[Callable[[Random], Task], int] = {
    plain_blobs: 6,
    touching_blobs: 2,
    far_groups: 5,
    many_groups: 2,
    multitudes: 3,
    modes: 2,
    speakers: 4,
    populations: 2,
    identities: 3,
    segments: 5,
    stripes: 2,
    families: 2,
    catalogues: 3,
    questionnaires: 2,
    curves: 2,
    figures: 3,
    crowded_blobs: 2,
    copies: 1,
    codes: 2,
    one_cloud: 7,
    one_handful: 4,
    communities: 4,
    motifs: 2,
    faint_communities: 2,
    with_twigs: 3,
    pixels: 3,
    affinities: 4,
    topics: 2,
    one_community: 5,
}
