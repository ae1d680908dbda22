"""Rows that lie apart from all clusters: their scores, and `outliers=True`."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, communities, documents, fit, fit_graph, rings, same
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from eigencut import NHASC, GraphLearningClustering, SpectralClustering, load

DIGITS = load_digits().data


@pytest.mark.parametrize("value", [1e3, 1e6, 1e30])
def test_confidence_sees_a_column_that_the_components_leave_out(value, tmp_path):
    SpectralClustering(10, random_state=0).fit(DIGITS).save(tmp_path / "model")
    model, moved = load(tmp_path / "model"), DIGITS.copy()
    moved[:, 0] = value
    assert model.confidence(DIGITS).mean() > 0.9
    assert model.confidence(moved).max() < 0.01


def noisy_rings(n_noise=80):
    X, y = rings(800)
    noise = np.random.default_rng(1).uniform(-4, 4, (n_noise, 2))
    apart = np.abs(np.hypot(*noise.T)[:, None] - [1, 2.5]).min(axis=1) > 0.4
    return np.vstack([X, noise[apart]]), np.append(y, np.full(apart.sum(), -1))


@pytest.mark.parametrize("kind", [SpectralClustering, NHASC, GraphLearningClustering])
def test_a_background_is_left_out_of_the_clusters(kind, tmp_path):
    X, y = noisy_rings()
    model = kind(2, outliers=True, random_state=0).fit(X)
    assert np.mean((model.labels_ < 0) == (y < 0)) > 0.99
    assert agreement(model.labels_, y) > 0.98
    assert sum(each["size"] for each in model.summary_) == np.count_nonzero(model.labels_ >= 0)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), model.labels_)
    assert_array_equal(model.recut(3).labels_ < 0, model.labels_ < 0)
    assert_array_equal(model.probabilities_ == 0, model.labels_ < 0)


@pytest.mark.parametrize("width", [2, 10, 100])
def test_clean_clusters_have_next_to_no_outliers(width):
    X, y = blobs([700, 500, 200], width=width)
    model = fit(X * np.array([1, 1, 3])[y, None], 3, outliers=True)
    new, y = blobs([700, 500, 200], width=width, seed=1)
    assert np.mean(model.labels_ < 0) <= 0.01
    assert np.mean(model.predict(new * np.array([1, 1, 3])[y, None]) < 0) <= 0.01


def test_wild_rows_take_neither_clusters_nor_components():
    X, y = blobs([300, 300], 10 * np.eye(200)[:2])
    wild = 300 * np.random.default_rng(1).normal(size=(60, 200))
    labels = fit(np.vstack([X, wild]), 2, outliers=True).labels_
    assert (labels[600:] == -1).all()
    assert same(labels[:600], y)


def test_a_much_repeated_row_is_no_outlier():
    X = np.vstack([blobs([200, 200])[0], np.full((100, 2), 300), [[-300, 300]]])
    assert fit(X, 3, outliers=True).labels_[400:].tolist() == [2] * 100 + [-1]


def test_a_document_with_words_of_its_own():
    X, y = documents()
    X = sp.block_diag([X, np.ones((1, 20))], "csr")
    model = fit(X, 3, outliers=True)
    assert same(model.labels_, np.append(y, -1))
    assert model.labels_[-1] == -1
    assert model.outlier_score(X).argmax() == len(y)


def test_nodes_with_no_edges_or_few():
    links, y = communities()
    links = np.pad(links, (0, 2))
    links[-2, 0] = links[0, -2] = 1
    model = fit_graph(links, 2, outliers=True)
    assert model.labels_.tolist() == model.predict(links).tolist() == [*y, 0, -1]
    assert np.argsort(model.outlier_score(links))[-2:].tolist() == [100, 101]


def test_scores_grow_with_distance_from_the_data():
    model = fit(blobs([300, 300])[0], 2)
    scores = model.outlier_score([[0, 0], [0, 5], [0, 50], [0, 1e30]])
    assert scores[0] < 1 < scores[1] < scores[2] < scores[3] < np.inf


def test_too_few_rows_to_tell_and_a_bad_value():
    assert fit([[0.0], [1], [50]], 2, outliers=True).labels_.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="'outliers' parameter must be True or False"):
        fit(DIGITS, outliers=0.1)


def test_rows_on_disk_and_in_dask(tmp_path):
    X, _ = noisy_rings()
    np.save(tmp_path / "X.npy", X)
    model = fit(X, 2, outliers=True)
    for rows in (tmp_path / "X.npy", da.from_array(X, (300, 2))):
        other = fit(rows, 2, outliers=True)
        assert_array_equal(other.labels_, model.labels_)
        assert_array_equal(other.predict(rows), model.labels_)
        assert_allclose(other.outlier_score(rows), model.outlier_score(X), rtol=1e-5)
        assert_allclose(other.probabilities_, model.probabilities_, atol=1e-5)
