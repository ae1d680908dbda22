"""Small seeded inputs, and shorthands, for the tests of the default method."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score as agreement

from eigencut import SpectralClustering


def fit(X, n_clusters="auto", sample_weight=None, **options):
    model = SpectralClustering(n_clusters, **{"random_state": 0} | options)
    return model.fit(X, sample_weight=sample_weight)


def fit_graph(matrix, n_clusters="auto", **options):
    return fit(matrix, n_clusters, affinity="precomputed", **options)


def same(first, second):
    return agreement(first, second) == 1


def blobs(sizes, centres=None, width=2, seed=0):
    """Unit Gaussians, by default 30 apart along a line."""
    y = np.arange(len(sizes)).repeat(sizes)
    centres = (
        30.0 * np.outer(np.arange(len(sizes)), np.eye(width)[0]) if centres is None else centres
    )
    centres = np.asarray(centres, float)
    return centres[y] + np.random.default_rng(seed).normal(size=(len(y), centres.shape[1])), y


def rings(n_rows=200, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    angles = np.linspace(0, 2 * np.pi, n_rows, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return circle * (1 + 1.5 * y[:, None]) + rng.normal(0, 0.05, (n_rows, 2)), y


def documents(sizes=(120, 90, 60), n_words=900, seed=0):
    """Word counts: each topic has its own third of the words, and a few are anyone's."""
    rng, y = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    own = n_words // len(sizes)
    topical = own * y[:, None] + rng.integers(own // 2, size=(len(y), 20))
    words = np.hstack([topical, rng.integers(n_words, size=(len(y), 4))])
    places = np.arange(len(y)).repeat(words.shape[1]), words.ravel()
    return sp.csr_array((np.ones(words.size), places), (len(y), n_words)), y


def communities(sizes=(60, 40), inside=0.4, between=0.01, seed=0):
    y = np.arange(len(sizes)).repeat(sizes)
    chance = np.where(y[:, None] == y, inside, between)
    upper = np.triu(np.random.default_rng(seed).random(chance.shape) < chance, 1)
    return (upper | upper.T).astype(float), y


def cliques(*sizes):
    return communities(sizes, inside=1, between=0)
