"""Each method's published form against a literal, dense transcription of its formulas."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from eigencut import NHASC, AutoencoderClustering, GraphLearningClustering
from eigencut.methods.landmarks.choices import kdtree_landmarks
from eigencut.methods.nhasc import recipe
from eigencut.methods.nhasc.fourier import fourier_features
from eigencut.partition.rounding import kmeans_labels


def three_groups(n=40, spread=0.6):
    centres = np.repeat([[3.0, 0, 0], [0, 3, 0], [-1, -1, 2]], n, axis=0)
    return centres + np.random.default_rng(0).normal(0, spread, centres.shape)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def cosine_scaled(Z, sigma=1.0):
    c = unit(Z) @ unit(Z).T
    W = np.where(c > 0, np.exp(-euclidean_distances(Z, squared=True) / (2 * (sigma * c) ** 2)), 0)
    return W * (1 - np.eye(len(Z)))


def largest(W, K):
    W = np.where(np.sort(W, axis=1)[:, [-K]] <= W, W, 0)
    return W + W.T


def assert_is_njw_on(W, model):
    np.testing.assert_allclose(model.affinity_matrix_.toarray(), W, atol=2e-4)
    scale = W.sum(1) ** -0.5
    values, vectors = np.linalg.eigh(np.eye(len(W)) - scale[:, None] * W * scale)
    np.testing.assert_allclose(model.eigenvalues_[:3], values[:3], atol=1e-4)
    labels = KMeans(3, n_init=10, random_state=0).fit_predict(unit(vectors[:, :3]))
    assert adjusted_rand_score(labels, model.labels_) == 1


def test_njw():
    X = three_groups()
    W = np.exp(-cdist(X, X, "sqeuclidean") / (2 * 0.8**2)) - np.eye(len(X))
    assert_is_njw_on(W, NHASC(3, variant="njw", n_neighbors="all", sigma=0.8).fit(X))


@pytest.mark.parametrize("K", ["all", 7])
@pytest.mark.parametrize("sparse", [False, True])
def test_nhasc_on_raw_features(K, sparse):
    X = three_groups()
    given = sp.csr_array(np.pad(X, [(0, 0), (0, 300)])) if sparse else X
    model = NHASC(3, variant="raw", n_neighbors=K, sigma=1.0, metric="euclidean", random_state=0)
    W = cosine_scaled(X)
    assert_is_njw_on(W if K == "all" else largest(W, K), model.fit(given))


@pytest.mark.parametrize("n", [40, 200])
def test_nhasc(n, monkeypatch):
    made = []

    def recorded(*arguments):
        made.append(fourier_features(*arguments))
        return made[0]

    monkeypatch.setattr(recipe, "fourier_features", recorded)
    X = three_groups(n)
    model = NHASC(3, sigma=1.5, n_neighbors=8, n_fourier=4096, random_state=0).fit(X)
    Z = made[0][model._anchors].astype(float)
    assert np.abs(Z @ Z.T - np.exp(-cdist(X, X, "sqeuclidean") / (2 * 1.5**2))).max() < 0.08
    assert_is_njw_on(largest(cosine_scaled(Z), 8), model)


def adaptive(E, K):
    e = np.sort(E, axis=1)
    denominator = K * e[:, [K]] - e[:, :K].sum(1, keepdims=True)
    return np.maximum(e[:, [K]] - E, 0) / denominator, denominator.mean() / 2


def simplex(v):
    v = v - v.max()
    return np.maximum(v - brentq(lambda t: np.maximum(v - t, 0).sum() - 1, -2, 0), 0)


def literal_graph_learning(X, U, c, K, beta, rounds, equal_lengths):
    n, m = len(X), len(U)
    Z1 = adaptive(cdist(X, U, "sqeuclidean"), K)[0]
    Z2 = adaptive(cdist(U, U, "sqeuclidean") + np.diag(np.full(m, np.inf)), K)[0]
    objective, apart = [], 0
    for number in range(rounds):
        Z = np.vstack([Z1, Z2])
        H = np.linalg.svd(Z / np.sqrt(Z.sum(0)), full_matrices=False)[0][:, :c]
        H = unit(H) * np.sqrt(c / (n + m)) if equal_lengths else H
        E = cdist(H[:n], H[n:], "sqeuclidean")
        gamma = adaptive(E, K)[1]
        if number == 0:
            penalty = gamma
        P = np.array([simplex(-row / (2 * gamma)) for row in E + penalty * apart])
        objective.append(np.sum(E * P + gamma * P**2 + penalty * apart * P))
        A = np.block([[np.zeros((n, n)), P], [P.T, np.zeros((m, m))]])
        parts = connected_components(A)[1][:n]
        if len(set(parts)) >= c:
            break
        scale = A.sum(1) ** -0.5
        Q = np.linalg.eigh(np.eye(n + m) - scale[:, None] * A * scale)[1][:, :c] * scale[:, None]
        apart = cdist(Q[:n], Q[n:], "sqeuclidean")
        penalty *= 2 if number else 1
        Z1 = (Z1 + beta * P) / (1 + beta)
    return P, objective, parts


@pytest.mark.parametrize("rounds", [1, 3, 30])
@pytest.mark.parametrize("equal_lengths", [False, True])
def test_graph_learning(rounds, equal_lengths):
    X = three_groups(spread=1.1)
    U = KMeans(20, n_init=1, random_state=0).fit(X).cluster_centers_
    P, objective, parts = literal_graph_learning(X, U, 3, 5, 0.1, rounds, equal_lengths)
    published = {"n_candidates": 20, "rank_penalty": "gamma", "min_share": 0}
    model = GraphLearningClustering(
        3, landmarks=U, n_neighbors=5, feedback=0.1, max_iter=rounds, **published
    )
    model.set_params(equal_lengths=equal_lengths).fit(X)
    assert len(objective) >= min(rounds, 3)
    np.testing.assert_allclose(model.objective_, objective, rtol=1e-3)
    np.testing.assert_allclose(model.graph_.toarray(), P, atol=2e-3)
    assert model.diagnostics_["fallback"] == (len(set(parts)) != 3)
    if rounds == 30:
        assert adjusted_rand_score(parts, model.labels_) == 1


def literal_kdtree(X, owed, directions):
    if owed == 1:
        return [X.mean(0)]
    left = max(2**j for j in range(owed) if 2**j < owed)
    X, cut = X[np.argsort(X[:, directions[0]])], len(X) // owed * left
    turned = np.roll(directions, -1)
    return literal_kdtree(X[:cut], left, turned) + literal_kdtree(X[cut:], owed - left, turned)


@pytest.mark.parametrize("count", [1, 2, 7, 16, 21])
def test_kdtree_landmarks(count):
    X = np.random.default_rng(0).normal(0, [1, 0, 9, 3], (5 * count, 4)).astype(np.float32)
    expected = literal_kdtree(X, count, np.argsort(-X.var(0))[:3])
    found = kdtree_landmarks(X, np.ones(len(X)), count, None)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_kdtree_spreads_the_remainder_and_splits_ties():
    X = np.repeat([0, 1], [9, 2]).astype(np.float32)[:, None]
    np.testing.assert_allclose(kdtree_landmarks(X, np.ones(11), 3, None).ravel(), [0, 0, 0.5])


def literal_w(X, p):
    distances = cdist(literal_kdtree(X, p, np.argsort(-X.var(0))), X)
    return np.exp(-(distances**2) / (2 * np.median(distances) ** 2))


def literal_s(X, p):
    W = literal_w(X, p)
    return W / np.sqrt((W.T @ W).sum(1))


def test_exact_svd():
    X = three_groups()
    _, values, vectors = np.linalg.svd(literal_s(X, 12), full_matrices=False)
    model = AutoencoderClustering(
        3, landmarks="kdtree", n_landmarks=12, n_neighbors="all", solver="svd"
    ).fit(X)
    np.testing.assert_allclose(model.eigenvalues_, 1 - values[:3] ** 2, atol=1e-5)
    np.testing.assert_allclose(np.abs(model.transform(X)), np.abs(vectors[:3].T), atol=1e-4)


def test_autoencoder_reaches_the_least_error_on_s():
    X = three_groups()
    S = literal_s(X, 12).T
    W = literal_w(X, 12)
    affinity, degrees = S @ S.T, (W.T @ W).sum(1)
    S /= np.sqrt(S.var(0).sum())
    vectors, values, _ = np.linalg.svd(S - S.mean(0), full_matrices=False)
    model = AutoencoderClustering(
        3,
        landmarks="kdtree",
        n_landmarks=12,
        n_neighbors="all",
        diffuse=False,
        n_components=2,
        n_steps=600,
        learning_rate=0.02,
        random_state=0,
    ).fit(X)
    assert model.loss_curve_[-1] == pytest.approx(np.square(values[2:]).sum() / len(X), rel=0.15)
    code = model.transform(X)
    basis = scipy.linalg.orth(code * degrees[:, None] ** 0.5)
    estimates, rotation = np.linalg.eigh(basis.T @ affinity @ basis)
    errors = affinity @ basis @ rotation - basis @ rotation * estimates
    np.testing.assert_allclose(model.eigenvalues_, 1 - estimates[::-1], atol=1e-4)
    residual = np.linalg.norm(errors, axis=0).max()
    assert model.diagnostics_["residual"] == pytest.approx(residual, abs=1e-4)
    assert scipy.linalg.subspace_angles(code - code.mean(0), vectors[:, :2]).max() < 0.05
    labels = KMeans(3, n_init=10, random_state=0).fit_predict(vectors[:, :2] * values[:2])
    assert adjusted_rand_score(labels, model.labels_) == 1


def test_kmeans_keeps_a_cluster_too_small_for_its_sample():
    truth = np.repeat([0, 1, 2], [30_000, 30_000, 2])
    rng = np.random.default_rng(0)
    points = np.eye(3)[truth] + rng.normal(0, 0.001, (len(truth), 3))
    assert adjusted_rand_score(truth, kmeans_labels(points, np.ones(len(truth)), 3, rng)) == 1
