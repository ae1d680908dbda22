"""Weighted k-means on the distance kernels.

scikit-learn's costs milliseconds a call and sums in an order that depends on the thread count.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, fill, load, multiply_add, store, subtract
from eigencut.compute.threads import map_blocks
from eigencut.compute.types import Floats, Indices, Labels, Matrix
from eigencut.neighbors.dense_search import Neighbours, Panels, exact_neighbours
from eigencut.neighbors.distances import pack_panels, scan_cells

# Up to this many distance terms a round, Python's part would be most of it, so one kernel runs all.
SMALL_WORK = 2_000_000
# Inertias that differ by less than this share are those of one optimum.
SAME_INERTIA = 1e-4
# Labels whose sums are held at a time, in a few MB.
SUMMED_LABELS = 8192


@dataclass(frozen=True)
class Centres:
    """Centres, each point's nearest, and its squared distance from it."""

    points: Floats
    labels: Labels
    squared: Floats


@kernel
def _draw_spread(
    points: Floats, panels: Floats, weights: Floats, draws: Floats, work: Floats, chosen: Indices
) -> int:
    """A negative draw takes the point with the greatest chance."""
    width, total, farthest = points.shape[1], 0.0, 0
    for point in range(len(points)):
        work[0, point] = 1.0
        total += weights[point]
        if weights[point] > weights[farthest]:
            farthest = point
    for number in range(len(draws)):
        if total <= 0:
            return number
        remaining, pick = draws[number] * total, 0
        if remaining < 0:
            pick = farthest
        for point in range(len(points) * (remaining >= 0)):
            share = weights[point] * work[0, point]
            if share > 0:
                pick, remaining = point, remaining - share
                if remaining < 0:
                    break
        chosen[number] = pick
        for panel in range(len(panels)):
            sums = fill(0.0)
            for axis in range(width):
                gap = subtract(
                    load(panels, (panel * width + axis) * WIDTH), fill(points[pick, axis])
                )
                sums = multiply_add(gap, gap, sums)
            store(work, work.shape[1] + panel * WIDTH, sums)
        total = greatest = 0.0
        for point in range(len(points)):
            work[0, point] = work[1, point] if number == 0 else min(work[0, point], work[1, point])
            share = weights[point] * work[0, point]
            total += share
            if share > greatest:
                farthest, greatest = point, share
    return len(draws)


def spread_seeds(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw k-means++ seeds: fewer than `count` where fewer points differ."""
    return _seeds(points, weights, rng.random(count))


def farthest_seeds(points: Floats, weights: Floats, count: int) -> Floats:
    """Each seed is the point whose weighted squared distance from those before is greatest."""
    return _seeds(points, weights, np.full(count, -1.0))


def _seeds(points: Floats, weights: Floats, draws: Floats) -> Floats:
    panels = Panels.pack(points)
    work, chosen = np.empty((2, panels.ids.size), np.float32), np.empty(len(draws), np.int32)
    drawn = _draw_spread(points, panels.values, weights, draws, work, chosen)
    return points[chosen[:drawn]]


@kernel
def _means(
    points: Floats, weights: Floats, labels: Labels, first: int, sums: Floats, means: Floats
) -> int:
    """Of as many labels from `first` on as `sums` has rows."""
    width, used = points.shape[1], 0
    for point in range(len(points)):
        row, weight = np.uint32(labels[point] - first), weights[point]
        if row < len(sums):
            sums[row, width] += weight
            for axis in range(width):
                sums[row, axis] += weight * points[point, axis]
    for label in range(len(sums)):
        if sums[label, width] > 0:
            for axis in range(width):
                means[used, axis] = sums[label, axis] / sums[label, width]
            used += 1
    return used


def group_totals(labels: Labels, weights: Floats, n_groups: int = 0) -> Floats:
    return np.asarray(np.bincount(labels, weights, n_groups), np.float64)


def group_means(points: Floats, weights: Floats, labels: Labels) -> Floats:
    """Return the weighted mean of each label that has any weight. The label -1 is left out."""
    count, width = labels.max() + 1, points.shape[1]
    means, is_used = np.empty((count, width), np.float32), np.zeros(count, bool)

    def of_block(some: slice) -> None:
        sums = np.zeros((some.stop - some.start, width + 1))
        is_used[some][: _means(points, weights, labels, some.start, sums, means[some])] = True

    map_blocks(of_block, count, SUMMED_LABELS)
    return means if is_used.all() else means[is_used]


def assign(points: Matrix, centres: Floats, *, backend: Backend = HOST) -> Centres:
    nearest = exact_neighbours(points, centres, 1, backend=backend)
    return Centres(centres, nearest.index[:, 0], nearest.squared[:, 0])


@kernel
def _rounds(
    points: Floats,
    weights: Floats,
    centres: Floats,
    rounds: int,
    panels: Floats,
    squared: Floats,
    nearest: Labels,
) -> int:
    asking, starts = np.empty(len(points), np.int32), np.zeros(2, np.int32)
    ids, cells = np.empty((len(panels), WIDTH), np.int32), np.zeros(2, np.int64)
    labels, sizes, count = np.empty(len(points), np.int32), np.empty(1, np.int64), len(centres)
    starts[1] = len(points)
    for number in range(rounds + 1):
        if number:
            sums = np.zeros((count, points.shape[1] + 1))
            count = _means(points, weights, labels, 0, sums, centres)
        for point in range(len(points)):
            asking[point], squared[point, 0], nearest[point, 0] = point, np.inf, -1
        sizes[0], cells[1], changed = count, (count + WIDTH - 1) // WIDTH, number == 0
        pack_panels(centres, sizes, panels, ids)
        scan_cells(points, asking, starts, panels, ids, cells, squared, nearest)
        for point in range(len(points)):
            changed |= labels[point] != nearest[point, 0]
            labels[point] = max(nearest[point, 0], 0)
        if not changed:
            break
    return count


def _small_lloyd(points: Floats, weights: Floats, seeds: Floats, rounds: int) -> Centres:
    centres, found = np.array(seeds, np.float32, order="C"), Neighbours.none(len(points), 1)
    scratch = Panels.pack(centres).values, found.squared, found.index
    count = _rounds(points, np.require(weights, np.float64, ["C", "W"]), centres, rounds, *scratch)
    return Centres(centres[:count], found.index[:, 0], found.squared[:, 0])


def lloyd(
    points: Floats, weights: Floats, seeds: Floats, rounds: int, *, backend: Backend = HOST
) -> Centres:
    """Improve the seeds by at most `rounds` steps. A centre that loses all its points goes."""
    if backend is HOST and points.size * len(seeds) <= SMALL_WORK:
        return _small_lloyd(np.require(points, np.float32, ["C", "W"]), weights, seeds, rounds)
    # A device gets the points once. The means are cheap, and the host sums them in a fixed order.
    queries = backend.keep(points)
    fitted = assign(queries, seeds, backend=backend)
    for _ in range(rounds):
        means = group_means(points, weights, fitted.labels)
        previous, fitted = fitted, assign(queries, means, backend=backend)
        if np.array_equal(previous.labels, fitted.labels):
            break
    return fitted


def tightest(
    points: Floats,
    weights: Floats,
    starts: Iterable[Floats],
    rounds: int,
    *,
    until_repeated: bool = False,
    backend: Backend = HOST,
) -> Centres:
    """The run with the least inertia. `until_repeated` stops once two have reached the best."""
    runs = (lloyd(points, weights, seeds, rounds, backend=backend) for seeds in starts)
    best = next(runs)
    for run in runs:
        inertia, least = weights @ run.squared, weights @ best.squared
        if until_repeated and abs(inertia - least) <= SAME_INERTIA * least:
            break
        best = run if inertia < least else best
    return best


def kmeans(
    points: Floats,
    weights: Floats,
    count: int,
    rng: np.random.Generator,
    *,
    rounds: int,
    sample_size: int | None = None,
    backend: Backend = HOST,
) -> Centres:
    """Fit at most `count` centres, on a sample if its size is given, and label all points."""
    points = np.ascontiguousarray(points, np.float32)
    if sample_size is None or len(points) <= sample_size:
        seeds = spread_seeds(points, weights, count, rng)
        return lloyd(points, weights, seeds, rounds, backend=backend)
    sample = np.sort(rng.choice(len(points), sample_size, replace=False))
    fitted = kmeans(points[sample], weights[sample], count, rng, rounds=rounds, backend=backend)
    return assign(points, fitted.points, backend=backend)
