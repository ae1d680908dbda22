"""Eigencut and its peers behind one call: method(X, k, is_graph, seed) -> labels.

k is None where the method must choose it. Each peer gets the settings its own docs advise
for this work. A peer is imported only when it runs.
"""

import random
from functools import partial

import numpy as np
import scipy.sparse as sp


def is_table(X):
    return hasattr(X, "columns")


def encoded(X):
    """What an analyst does to a mixed table: fill gaps, standardise and one-hot encode."""
    if not is_table(X):
        return X
    import pandas as pd

    numbers = X.select_dtypes("number")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return np.hstack([scaled, pd.get_dummies(X.drop(columns=numbers.columns), dtype=float)])


def reduced(X, width=50):
    """Principal components, or unit-length LSA for sparse rows."""
    from sklearn.decomposition import PCA, TruncatedSVD
    from sklearn.preprocessing import normalize

    X = encoded(X)
    if sp.issparse(X):
        return normalize(TruncatedSVD(2 * width, random_state=0).fit_transform(X))
    return X if min(X.shape) <= width else PCA(width, random_state=0).fit_transform(X)


def eigencut(X, k, is_graph, seed):
    import eigencut

    if is_table(X):
        return eigencut.TableClustering(k or "auto", random_state=seed).fit_predict(X)
    options = {"affinity": "precomputed"} if is_graph else {}
    return eigencut.SpectralClustering(k or "auto", random_state=seed, **options).fit_predict(X)


def published(X, k, is_graph, seed, name, **options):
    import eigencut

    return getattr(eigencut, name)(k or "auto", random_state=seed, **options).fit_predict(X)


def sklearn(X, k, is_graph, seed, solver):
    from sklearn.cluster import SpectralClustering

    affinity = "precomputed" if is_graph else "nearest_neighbors"
    model = SpectralClustering(
        k, affinity=affinity, eigen_solver=solver, n_jobs=-1, random_state=seed
    )
    return model.fit_predict(encoded(X))


def uspec(X, k, is_graph, seed):
    from uspec import uspec

    return uspec(X, k, seed)


def kmeans(X, k, is_graph, seed):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=seed).fit_predict(encoded(X))


def best_kmeans(X, k, is_graph, seed):
    """k-means with restarts on reduced rows; where k is not given, the best silhouette's."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    X = reduced(X)
    if k:
        return KMeans(k, n_init=10, random_state=seed).fit_predict(X)
    counts = [2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 80, 130]
    tried = (kmeans(X, count, False, seed) for count in counts if count < len(X) / 4)
    return max(tried, key=lambda y: silhouette_score(X, y, sample_size=2000, random_state=seed))


def faiss_kmeans(X, k, is_graph, seed):
    from faiss import Kmeans

    model = Kmeans(X.shape[1], k, seed=seed)
    model.train(X)
    return model.assign(X)[1]


def mixture(X, k, is_graph, seed):
    from sklearn.mixture import GaussianMixture

    X = reduced(X, int(np.clip(2 * k, 8, 32))).astype(float)
    return GaussianMixture(k, reg_covar=0.01 * X.var(), random_state=seed).fit_predict(X)


def leiden(X, k, is_graph, seed):
    """igraph's Leiden, on 15 neighbours among 50 principal components unless X is a graph."""
    import igraph
    from sklearn.neighbors import kneighbors_graph

    igraph.set_random_number_generator(random.Random(seed))
    links = sp.coo_array(sp.triu(X) if is_graph else kneighbors_graph(reduced(X), 15))
    graph = igraph.Graph(links.shape[0], np.column_stack([links.row, links.col]))
    return graph.community_leiden("modularity", weights=links.data.tolist()).membership


def networkit(X, k, is_graph, seed):
    """NetworKit's parallel Louvain."""
    import networkit as nk

    links = sp.triu(X).tocoo()
    graph = nk.GraphFromCoo(
        (links.row.astype(np.uint64), links.col.astype(np.uint64)), n=X.shape[0]
    )
    return np.unique(nk.community.PLM(graph).run().getPartition().getVector(), return_inverse=True)[
        1
    ]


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
    layout = UMAP(n_components=8, min_dist=0, metric=metric).fit_transform(encoded(X))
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


PEERS = (uspec, kmeans, best_kmeans, faiss_kmeans, mixture, leiden, dask_ml, evoc, umap_kmeans)
METHODS = {f.__name__: f for f in (eigencut, *PEERS, networkit, genie, hdbscan, sknetwork)} | {
    f"sklearn_{s}": partial(sklearn, solver=s) for s in ("arpack", "amg", "lobpcg")
}
METHODS |= {
    "nhasc": partial(published, name="NHASC"),
    "nhasc_raw": partial(published, name="NHASC", variant="raw"),
    "njw": partial(published, name="NHASC", variant="njw", n_neighbors="all"),
    "graph_learning": partial(published, name="GraphLearningClustering"),
    "autoencoder": partial(published, name="AutoencoderClustering"),
    "landmark_svd": partial(published, name="AutoencoderClustering", solver="svd"),
}
