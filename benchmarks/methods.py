"""Eigencut and its peers behind one call: method(X, k, is_graph, seed) -> labels.

k is None where the method must choose it. Each peer gets the settings its own docs advise
for this work. A peer is imported only when it runs.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp


def eigencut(X, k, is_graph, seed):
    from eigencut import SpectralClustering

    options = {"affinity": "precomputed"} if is_graph else {}
    return SpectralClustering(k or "auto", random_state=seed, **options).fit_predict(X)


def published(X, k, is_graph, seed, name, **options):
    import eigencut

    return getattr(eigencut, name)(k or "auto", random_state=seed, **options).fit_predict(X)


def sklearn(X, k, is_graph, seed, solver):
    from sklearn.cluster import SpectralClustering

    affinity = "precomputed" if is_graph else "nearest_neighbors"
    model = SpectralClustering(
        k, affinity=affinity, eigen_solver=solver, n_jobs=-1, random_state=seed
    )
    return model.fit_predict(X)


def uspec(X, k, is_graph, seed):
    from uspec import uspec

    return uspec(X, k, seed)


def kmeans(X, k, is_graph, seed):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=seed).fit_predict(X)


def dask_ml(X, k, is_graph, seed):
    import dask.array as da
    from dask_ml.cluster import SpectralClustering

    gamma = float(1 / X[:10_000].var(0).sum())
    model = SpectralClustering(k, gamma=gamma, persist_embedding=True, random_state=seed)
    return np.asarray(model.fit(da.from_array(X, chunks=(len(X) // 4 + 1, -1))).labels_)


def evoc(X, k, is_graph, seed):
    from evoc import EVoC

    return EVoC(approx_n_clusters=k).fit_predict(X)


def umap_kmeans(X, k, is_graph, seed):
    from umap import UMAP

    metric = "cosine" if sp.issparse(X) else "euclidean"
    layout = UMAP(n_components=8, min_dist=0, metric=metric).fit_transform(X)
    return kmeans(layout, k, False, seed)


def genie(X, k, is_graph, seed):
    from genieclust import Genie

    return Genie(n_clusters=k).fit_predict(X)


def hdbscan(X, k, is_graph, seed):
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(min_cluster_size=max(5, len(X) // 100), copy=True).fit_predict(X)


def sknetwork(X, k, is_graph, seed):
    """Regularised spectral embedding and k-means; Leiden where k is not given."""
    from sknetwork.clustering import Leiden
    from sknetwork.embedding import Spectral

    if k is None:
        return Leiden(random_state=seed).fit_predict(X)
    return kmeans(Spectral(k).fit_transform(X), k, False, seed)


METHODS = {
    f.__name__: f
    for f in (eigencut, uspec, kmeans, dask_ml, evoc, umap_kmeans, genie, hdbscan, sknetwork)
} | {f"sklearn_{s}": partial(sklearn, solver=s) for s in ("arpack", "amg", "lobpcg")}
METHODS |= {
    "nhasc": partial(published, name="NHASC"),
    "nhasc_raw": partial(published, name="NHASC", variant="raw"),
    "njw": partial(published, name="NHASC", variant="njw", n_neighbors="all"),
    "graph_learning": partial(published, name="GraphLearningClustering"),
    "autoencoder": partial(published, name="AutoencoderClustering"),
    "landmark_svd": partial(published, name="AutoencoderClustering", solver="svd"),
}
