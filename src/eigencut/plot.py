"""Figures of a fitted model: its spectrum, its tree, and its clusters in two dimensions."""

import textwrap
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import leaves_list
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from eigencut.compute.backend import HOST
from eigencut.compute.extras import needs_extra
from eigencut.sources.graph_objects import adjacency_of, is_graph_object
from eigencut.sources.opening import outside_rows
from eigencut.sources.rows import ArrayRows, Rows

with needs_extra("cli", "eigencut.plot"):
    from matplotlib import patheffects
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import hsv_to_rgb, to_hex
    from matplotlib.ticker import MaxNLocator

__all__ = ["clusters", "colours", "spectrum", "tree"]

# Tableau's ten, with grey replaced so that no cluster looks like noise.
_PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1"),
    *("#76b7b2", "#edc948", "#9c755f", "#ff9da7", "#3d3b8e"),
)
# Steps of this share of the colour wheel never land close to an earlier one.
_GOLDEN_STEP = 0.381966
_INK, _FAINT = "#25303b", "#aab2bb"

# More points than this only hide each other.
_PROJECTED_ROWS = 20_000
# Fewer are taken from wide data, to keep the sample within 80 MB.
_PROJECTED_CELLS = 10_000_000
# t-SNE takes a few seconds on this many.
_TSNE_ROWS = 2_000
# A third of the usual steps, and coarser ones: clusters have parted by then.
_TSNE_ITERATIONS, _TSNE_ANGLE = 350, 0.8
# So that a rare cluster can be seen.
_MIN_ROWS_PER_CLUSTER = 20
# A flat projection that keeps this share of the variance is the most truthful picture.
_FLAT_SHARE = 0.5
# t-SNE needs more rows than its perplexity of 30.
_MIN_TSNE_ROWS = 50
# The number of principal components that its authors advise.
_TSNE_WIDTH = 50
# Past this many, the numbers would cover the points.
_NUMBERED_CLUSTERS = 40
# The share of the figure that one number takes up.
_NUMBER_WIDTH = 0.04
# Small beside the distance between clusters in the embedding, which is about 1.4.
_JITTER = 0.05
# A tree's leaves that can be read one above another, and the inches that each takes.
_LEAVES, _LEAF_HEIGHT = 40, 0.24
_NAME_CHARACTERS = 44
# Candidates whose lines are drawn across a tree.
_MARKED_LEVELS = 4


def colours(n_clusters: int) -> list[str]:
    """The colour of each cluster in these figures."""
    further = [
        to_hex(tuple(hsv_to_rgb((step * _GOLDEN_STEP % 1, 0.7 - step % 3 / 6, 0.9 - step % 2 / 4))))
        for step in range(n_clusters - len(_PALETTE))
    ]
    return [*_PALETTE, *further][:n_clusters]


def spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the Laplacian's eigenvalues, with the chosen number of clusters marked.

    Parameters
    ----------
    model : a fitted estimator
    ax : Axes, optional
        Where to draw. The default is a new figure.
    """
    eigenvalues, k = np.asarray(model.eigenvalues_), model.n_clusters_
    ax = ax or _new_axes()
    ranks = np.arange(1, len(eigenvalues) + 1)
    ax.plot(ranks, eigenvalues, color=_FAINT, linewidth=1, zorder=1)
    shades = np.where(ranks <= k, _PALETTE[0], _FAINT)
    ax.scatter(ranks, eigenvalues, c=shades, s=np.clip(900 / max(len(ranks), 1), 6, 36), zorder=2)
    _mark_count(ax, k + 0.5, k)
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot how the clusters merge, with each one's size, stability and any name.

    A long branch is a clean cut. Dashed lines mark the broader counts among `candidates_`.
    Of over 40 clusters, only the 40 broadest branches are drawn.

    Parameters
    ----------
    model : a fitted estimator
    ax : Axes, optional
        Where to draw. The default is a new figure.
    """
    merges, k, summary = model.linkage_, model.n_clusters_, model.summary_
    ax = ax or _new_axes(8, tree_height(k))
    hidden = max(k - _LEAVES, 0)
    # Each branch's clusters, in the order in which no lines cross.
    branches = {cluster: [cluster] for cluster in range(k)}
    for step, pair in enumerate(merges[:hidden, :2].astype(int)):
        branches[k + step] = branches.pop(pair[0]) + branches.pop(pair[1])
    places = np.argsort(leaves_list(merges)) if k > 1 else [0]
    leaves = sorted(branches, key=lambda branch: places[branches[branch][0]])
    heights = np.append(0, merges[hidden:, 2] - (merges[hidden - 1, 2] if hidden else 0))
    tips, lines = {leaf: (0.0, float(row)) for row, leaf in enumerate(leaves)}, []
    for step, x in enumerate(heights[1:], hidden):
        one, other = (tips[branch] for branch in merges[step, :2].astype(int))
        lines.append([one, (x, one[1]), (x, other[1]), other])
        tips[k + step] = x, (one[1] + other[1]) / 2
    ax.add_collection(LineCollection(lines, colors=_INK, linewidths=1, zorder=1))

    palette, rows = colours(k), np.arange(len(leaves))
    shades = [palette[leaf] if leaf < k else _FAINT for leaf in leaves]
    ax.scatter(0 * rows, rows, c=shades, s=45, zorder=2, clip_on=False)
    names = [_leaf_name([summary[cluster] for cluster in branches[leaf]]) for leaf in leaves]
    ax.set_yticks(rows, names, color=_INK, fontsize="small", parse_math=False)
    for count in [each["n_clusters"] for each in model.candidates_[:_MARKED_LEVELS]]:
        if 1 < count < len(leaves):
            _mark_count(ax, heights[len(leaves) - count :][:2].mean(), count)
    ax.set(xticks=[], xlim=(0, 1.02 * heights[-1] or 1), ylim=(len(leaves) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0, pad=8)
    ax.spines[:].set_visible(False)
    return ax


def tree_height(n_clusters: int) -> float:
    return 0.9 + _LEAF_HEIGHT * min(n_clusters, _LEAVES)


def _leaf_name(members: list[dict[str, Any]]) -> str:
    size, first = f"{sum(each['size'] for each in members):,.0f}", members[0]
    if len(members) > 1:
        return f"{len(members):,} clusters (size {size})"
    name = textwrap.shorten(first.get("name") or "", _NAME_CHARACTERS, placeholder="…")
    facts = f"(size {size}, stability {first['stability']:.2f})"
    return f"{first['cluster']}: {name} {facts}" if name else f"{first['cluster']} {facts}"


def _mark_count(ax: Axes, x: float, count: int) -> None:
    ax.axvline(x, color=_INK, linestyle="--", linewidth=1)
    ax.annotate(
        f"k = {count}",
        (x, 1),
        xycoords=("data", "axes fraction"),
        xytext=(0, 4),
        textcoords="offset points",
        horizontalalignment="center",
        color=_INK,
    )


def clusters(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the rows that `model` was fitted on in two dimensions, coloured by cluster.

    Two columns are drawn as they are. Wider data is projected on its principal components if
    two of them hold most of its variance, and is laid out by t-SNE if not, which shows who is
    near whom but not how far apart clusters are. The clusters have no part in the layout.
    Large data is sampled, in a way that keeps small clusters in view.

    Parameters
    ----------
    model : a fitted estimator
    X : any input of `fit`
        What `model` was fitted on.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    """
    if hasattr(model, "clusterer_"):
        model, X = model.clusterer_, model._features(X)
    X = adjacency_of(X, model.nodes_) if is_graph_object(X) else X
    labels = np.asarray(model.labels_)
    return draw_rows(model, X, labels, len(labels), ax)


def draw_rows(model: Any, X: Any, labels: np.ndarray, n_rows: int, ax: Axes | None) -> Axes:
    """`clusters`, where X and its labels may be a sample of `n_rows`."""
    source = outside_rows(X, HOST) or ArrayRows(
        sparse.csr_array(X) if sparse.issparse(X) else _numbers(np.asarray(X))
    )
    if (found := source.shape[0]) != len(labels):
        raise ValueError(f"X has {found:,} rows, but the model was fitted on {len(labels):,}.")
    # Threads meet at every small step, and on a busy machine run ten times slower than one.
    with threadpool_limits(1):
        rows, points, method = _lay_out(model, source, labels)
    shown = labels[rows]

    ax = ax or _new_axes()
    palette = np.array([*colours(model.n_clusters_), _FAINT])  # the last for the label -1
    size = np.clip(20_000 / len(rows), 2, 30)
    x, y = points.T
    ax.scatter(x, y, c=palette[shown], s=size, alpha=0.8, linewidths=0, rasterized=True)
    _number_clusters(ax, points, shown)
    sampled = f"\n{len(rows):,} of {n_rows:,} rows" if len(rows) < n_rows else ""
    ax.set(xticks=[], yticks=[], xlabel=method + sampled)
    ax.spines[:].set_visible(False)
    if method.startswith("principal"):
        ax.set_aspect("equal", "datalim")  # stretching the weaker one would widen its gaps
    return ax


def _numbers(values: np.ndarray) -> np.ndarray:
    """A frame of nullable or mixed columns gives an array of objects."""
    return values.astype(float) if values.dtype == object else values


def _taken(source: Rows, rows: np.ndarray) -> Any:
    """A source gives its rows only in ascending order."""
    ascending = np.sort(rows)
    return source.take(ascending)[np.searchsorted(ascending, rows)].astype(float)


def _new_axes(*size: float) -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size or None, layout="constrained")[1]


def _number_clusters(ax: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Put each number on a central member, since the middle of a ring is not in it."""
    relative = points / np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny)
    is_covered = np.zeros(len(points), bool)
    outline = patheffects.withStroke(linewidth=3, foreground="white")
    style: dict[str, Any] = {"ha": "center", "va": "center", "path_effects": [outline]}
    for cluster in np.unique(labels[labels >= 0])[:_NUMBERED_CLUSTERS]:
        members = np.flatnonzero(labels == cluster)
        offsets = np.square(relative[members] - np.median(relative[members], axis=0)).sum(axis=1)
        best = members[np.lexsort((offsets, is_covered[members]))[0]]
        is_covered |= np.abs(relative - relative[best]).max(axis=1) < _NUMBER_WIDTH
        ax.annotate(str(cluster), points[best], color=_INK, weight="bold", **style)


def _lay_out(model: Any, X: Rows, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """A sample of the rows, their positions, and the name of the method."""
    is_graph = model.diagnostics_.get("affinity") == "precomputed"
    if not is_graph and not X.is_sparse:
        rows = _sample(labels, min(_PROJECTED_ROWS, _PROJECTED_CELLS // X.shape[1]))
        values = _taken(X, rows)
        if X.shape[1] == 1:
            return rows, np.column_stack([values, rows]), "the column, by row number"
        if X.shape[1] == 2:
            return rows, values, "the two columns"
        flat = _components(values, 2)
        shown, whole = flat.var(axis=0).sum(), values.var(axis=0).sum()
        if shown >= _FLAT_SHARE * whole:
            share = shown / whole if whole else 1
            return rows, flat, f"principal components, with {share:.0%} of the variance"

    rows = _sample(labels, _TSNE_ROWS)
    if is_graph:
        # A graph has no features. Its embedding shrinks a cluster to a dot, which needs spreading.
        embedding = normalize(np.asarray(model.transform(_taken(X, rows))))
        spread = _JITTER * np.random.default_rng(0).normal(size=(len(rows), 2))
        values, subject = np.hstack([embedding, spread]), "the spectral embedding, jittered"
    else:
        # Not the embedding, which pulls clusters apart even where they touch.
        features = normalize(_taken(X, rows)) if X.is_sparse else _taken(X, rows)
        values, subject = _components(features, _TSNE_WIDTH), "the features"
    if len(rows) < _MIN_TSNE_ROWS:
        return rows, _components(values, 2), f"principal components of {subject}"
    from sklearn.manifold import TSNE

    tsne = TSNE(max_iter=_TSNE_ITERATIONS, angle=_TSNE_ANGLE, random_state=0)
    points = np.asarray(tsne.fit_transform(values))
    return rows, points, f"t-SNE of {subject}: gaps are not to scale"


def _components(values: Any, width: int) -> np.ndarray:
    """The leading directions of the rows, padded with zeros to `width`."""
    if not sparse.issparse(values):
        values = values - values.mean(axis=0)
    left, strengths, _ = randomized_svd(values, width, n_iter=2, random_state=0)
    return np.pad(left * strengths, ((0, 0), (0, width - len(strengths))))


def _sample(labels: np.ndarray, size: int) -> np.ndarray:
    """About `size` rows in random order, so that no cluster is painted over another."""
    random = np.random.default_rng(0)
    labels = labels + 1
    sizes = np.bincount(labels)
    floor = min(_MIN_ROWS_PER_CLUSTER, size / np.count_nonzero(sizes))
    chances = np.maximum(size / len(labels), floor / np.maximum(sizes, 1)).astype(np.float32)
    draws = random.random(len(labels), dtype=np.float32)
    return random.permutation(np.flatnonzero(draws < chances[labels]))
