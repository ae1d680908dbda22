"""Figures of a fitted model: its spectrum, and its clusters in two dimensions."""

from typing import Any

import numpy as np
from scipy import sparse

from eigencut.compute.extras import needs_extra

with needs_extra("cli", "eigencut.plot"):
    from matplotlib import patheffects
    from matplotlib.axes import Axes
    from matplotlib.colors import hsv_to_rgb, to_hex
    from matplotlib.ticker import MaxNLocator

__all__ = ["clusters", "colours", "spectrum"]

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
# t-SNE takes a few seconds on this many.
_TSNE_ROWS = 2_000
_TSNE_ITERATIONS = 400
# So that a rare cluster can be seen.
_MIN_ROWS_PER_CLUSTER = 20
# A flat projection that keeps this share of the variance is the most truthful picture.
_FLAT_SHARE = 0.8
# t-SNE needs more rows than its perplexity of 30.
_MIN_TSNE_ROWS = 50
_TSNE_WIDTH = 50
# Past this many, the numbers would cover the points.
_NUMBERED_CLUSTERS = 40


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
    ax.axvline(k + 0.5, color=_INK, linestyle="--", linewidth=1)
    ax.annotate(
        f"k = {k}",
        (k + 0.5, 1),
        xycoords=("data", "axes fraction"),
        xytext=(0, 4),
        textcoords="offset points",
        horizontalalignment="center",
        color=_INK,
    )
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def clusters(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the rows that `model` was fitted on in two dimensions, coloured by cluster.

    Two columns are drawn as they are. Wider data is projected on its principal components if
    two of them hold most of its variance, and is laid out by t-SNE if not. Large data is
    sampled, in a way that keeps small clusters in view.

    Parameters
    ----------
    model : a fitted estimator
    X : array, data frame or sparse matrix
        What `model` was fitted on.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    """
    labels = model.labels_
    X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    if X.shape[0] != len(labels):
        raise ValueError(f"X has {X.shape[0]:,} rows, but the model was fitted on {len(labels):,}.")
    rows, points, method = _lay_out(model, X)
    shown = labels[rows]

    ax = ax or _new_axes()
    palette = np.array(colours(model.n_clusters_))
    size = np.clip(12_000 / len(rows), 2, 30)
    x, y = points.T
    ax.scatter(x, y, c=palette[shown], s=size, alpha=0.8, linewidths=0, rasterized=True)
    for cluster in np.unique(shown)[:_NUMBERED_CLUSTERS]:
        members = points[shown == cluster]
        # On a member, since the middle of a ring is not in it.
        central = np.square(members - np.median(members, axis=0)).sum(axis=1).argmin()
        outline = patheffects.withStroke(linewidth=3, foreground="white")
        style: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "weight": "bold",
            "path_effects": [outline],
        }
        ax.annotate(str(cluster), members[central], color=_INK, **style)
    sampled = f", {len(rows):,} of {len(labels):,} rows" if len(rows) < len(labels) else ""
    ax.set(xticks=[], yticks=[], xlabel=method + sampled)
    ax.spines[:].set_visible(False)
    return ax


def _new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _lay_out(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray, str]:
    """A sample of the rows, their positions, and the name of the method."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    labels = model.labels_
    is_graph = getattr(model, "affinity", None) == "precomputed"
    if X.shape[1] <= 2 and not is_graph and not sparse.issparse(X):
        rows = _sample(labels, _PROJECTED_ROWS)
        if X.shape[1] == 2:
            return rows, X[rows].astype(float), "the two columns"
        return rows, np.column_stack([X[rows, 0], rows]).astype(float), "the column, by row number"

    rows = _sample(labels, _TSNE_ROWS)
    if is_graph or sparse.issparse(X):
        from sklearn.preprocessing import normalize

        embedding = model.transform(X)[rows] if is_graph else model.transform(X[rows])
        values, subject = normalize(embedding), "the spectral embedding"
    else:
        values, subject = X[rows].astype(float), "the features"
    if min(values.shape) < 2 or not np.ptp(values, axis=0).any():
        return rows, np.column_stack([values[:, 0], rows]), f"{subject}, by row number"

    pca = PCA(min(_TSNE_WIDTH, *values.shape), random_state=0)
    components = pca.fit_transform(values)
    if pca.explained_variance_ratio_[:2].sum() >= _FLAT_SHARE or len(rows) < _MIN_TSNE_ROWS:
        return rows, components[:, :2], f"principal components of {subject}"
    tsne = TSNE(max_iter=_TSNE_ITERATIONS, angle=0.8, random_state=0)
    return rows, tsne.fit_transform(components), f"t-SNE of {subject}"


def _sample(labels: np.ndarray, size: int) -> np.ndarray:
    """About `size` rows in random order, so that no cluster is painted over another."""
    random = np.random.default_rng(0)
    sizes = np.bincount(labels)
    floor = min(_MIN_ROWS_PER_CLUSTER, size / len(sizes))
    chances = np.maximum(size / len(labels), floor / np.maximum(sizes, 1)).astype(np.float32)
    draws = random.random(len(labels), dtype=np.float32)
    return random.permutation(np.flatnonzero(draws < chances[labels]))
