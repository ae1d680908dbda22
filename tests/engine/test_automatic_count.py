"""The automatic number of clusters, on input whose answer is plain."""

import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, cliques, communities, documents, fit, fit_graph, same
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel


def ring_of_cliques(count, size):
    matrix, y = cliques(*[size] * count)
    ends = np.arange(count) * size
    matrix[ends, np.roll(ends, 1) + 1] = 1
    return np.maximum(matrix, matrix.T), y


@pytest.mark.parametrize(("count", "size"), [(20, 20), (20, 10), (30, 5)])
@pytest.mark.parametrize("make", [lambda count, size: cliques(*[size] * count), ring_of_cliques])
def test_many_small_cliques_are_all_found(make, count, size):
    matrix, y = make(count, size)
    assert same(fit_graph(matrix).labels_, y)


def test_many_small_blobs_are_all_found():
    X, y = make_blobs(200, 32, centers=20, random_state=0)
    assert same(fit(X).labels_, y)


def test_the_count_has_no_ceiling_of_its_own():
    matrix = sp.block_diag([np.ones((12, 12))] * 220, "csr")
    assert fit_graph(matrix).n_clusters_ == fit_graph(matrix, max_clusters=300).n_clusters_ == 220


def test_one_cluster_still_offers_the_best_splits():
    first, *others = fit(np.random.default_rng(0).normal(size=(600, 8))).candidates_
    assert first["n_clusters"] == 1 and len(others) >= 2


def test_candidates_really_differ():
    candidates = fit(load_digits().data).candidates_
    counts = np.sort([candidate["n_clusters"] for candidate in candidates])
    assert len(counts) >= 3 and (counts[1:] / counts[:-1]).min() > 1.25
    assert all(0 <= candidate["stability"] <= 1 for candidate in candidates)


@pytest.mark.parametrize("most", [2, 3])
def test_a_bound_below_the_true_count_does_not_give_one_cluster(most):
    for matrix, _ in (communities([100] * 4, 0.3, 0.03), cliques(*[30] * 10)):
        assert 1 < fit_graph(matrix, max_clusters=most).n_clusters_ <= most
    assert 1 < fit(documents([100] * 4, 1200)[0], max_clusters=most).n_clusters_ <= most


@pytest.mark.parametrize(
    "kernel",
    [
        lambda X, y: 0.5 + 0.5 * (y[:, None] == y),
        lambda X, y: (1 + cosine_similarity(X)) / 2,
        lambda X, y: rbf_kernel(X, gamma=1e-3),
        lambda X, y: rbf_kernel(X, gamma=0.1),
    ],
)
def test_a_floor_under_all_affinities_hides_no_cluster(kernel):
    X, y = make_blobs(400, 10, centers=5, random_state=0)
    assert same(fit_graph(kernel(X, y)).labels_, y)


def test_heavy_tailed_weights_hide_no_community():
    matrix, _ = communities([100] * 4, 0.3, 0.03)
    weights = np.triu(np.random.default_rng(0).lognormal(0, 2, matrix.shape))
    assert fit_graph(matrix * (weights + weights.T)).n_clusters_ == 4


@pytest.mark.parametrize("rows", [np.array([[0.0, 0], [9, 9]]), np.eye(3), sp.eye_array(3, 900)])
def test_a_few_much_repeated_rows_are_a_cluster_each(rows):
    y = np.arange(rows.shape[0]).repeat(50)
    model = fit(rows.tocsr()[y] if sp.issparse(rows) else rows[y])
    assert same(model.labels_, y)
    assert model.candidates_[0]["score"] > model.candidates_[1]["score"]


@pytest.mark.parametrize("count", [3, "auto"])
def test_a_much_repeated_row_stays_in_its_cluster(count):
    X, y = blobs([100] * 3, 6 * np.eye(3, 10))
    drawn = np.append(np.arange(300), np.zeros(5000, int))
    assert agreement(fit(X[drawn], count).labels_[:300], y) > 0.98
