"""The shortcuts of the labelling pass, and the groups that only it meets."""

from copy import copy
from dataclasses import replace
from functools import cache

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score as agreement

from eigencut import SpectralClustering, load
from eigencut.compute.backend import HOST
from eigencut.model.labelling import anchor_block
from eigencut.model.small_groups import _far_groups
from eigencut.sources.rows import greatest


def rings(n_rows=60_000):
    return make_circles(n_rows, noise=0.07, factor=0.4, random_state=0)


def sheets():
    """Three touching discs in 60 columns."""
    rng, y = np.random.default_rng(0), np.arange(45_000) % 3
    flat = rng.normal(size=(len(y), 2)) + 6 * np.array([[0, 0], [1, 0], [0, 1]])[y]
    return (flat @ rng.normal(size=(2, 60))).astype(np.float32), y


def documents():
    rng, y = np.random.default_rng(0), np.arange(12_000) % 3
    words = rng.integers(3000, size=(len(y), 20))
    words[:, :8] = 1000 * y[:, None] + rng.integers(300, size=(len(y), 8))
    places = np.arange(len(y)).repeat(20), words.ravel()
    return sp.csr_array((np.ones(words.size), places), (len(y), 3000)), y


def fit(X, n_clusters, **options):
    return SpectralClustering(n_clusters, random_state=0, **options).fit(X)


@cache
def fitted(make):
    X, y = make()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("eigencut.neighbors.representatives.MOST_SPARSE_NODES", 3000)
        return X, y, fit(X, int(y.max()) + 1)


@pytest.mark.parametrize("make", [rings, sheets, documents])
class TestShortcuts:
    def test_most_rows_are_settled_as_the_full_search_would(self, make):
        X, y, model = fitted(make)
        space, labels = model._network.space, model._model.label_of_anchor
        assert len(space.locate(X, HOST).searched) < 0.25 * len(y)
        in_full = labels[anchor_block(replace(space, shortcuts=None), HOST, labels, X)]
        assert np.mean(in_full == model.labels_) > 0.99
        assert agreement(y, model.labels_) > agreement(y, in_full) - 0.001
        assert agreement(y, model.labels_) > 0.98

    def test_a_row_gets_its_label_in_any_batch_and_at_any_level(self, make):
        X, y, model = fitted(make)
        for cut in (model, model.recut(9), model.split(0), model.merge([0, 1])):
            for n_jobs in (1, 2):
                np.testing.assert_array_equal(cut.set_params(n_jobs=n_jobs).predict(X), cut.labels_)
            for row in range(0, len(y), len(y) // 20):
                assert cut.predict(X[row : row + 1])[0] == cut.labels_[row]

    def test_a_large_update_has_shortcuts_of_its_own(self, make, monkeypatch):
        monkeypatch.setattr("eigencut.model.labelling.SHORTCUT_ROWS_A_NODE", 0)
        X, y, model = fitted(make)
        updated = copy(model).partial_fit(X[:9000])
        assert updated._network.space.shortcuts is not None
        np.testing.assert_array_equal(updated.predict(X[:9000]), updated.labels_)
        assert agreement(y[:9000], updated.labels_) > 0.98

    def test_known_rows_keep_their_own_nodes(self, make, monkeypatch):
        monkeypatch.setattr("eigencut.neighbors.representatives.MOST_SPARSE_NODES", 3000)
        X, y, model = fitted(make)
        known = np.where(np.arange(len(y)) < 60, y, -1)
        known[0] = (y[0] + 1) % model.n_clusters_
        steered = clone(model).fit(X, known_labels=known)
        assert steered._network.space.shortcuts is not None
        np.testing.assert_array_equal(steered._network.rows[steered._anchors[:60]], range(60))
        assert agreement(known[:60], steered.labels_[:60]) == 1

    def test_the_likeliest_cluster_is_the_label(self, make):
        X, _, model = fitted(make)
        finer = model.recut(9)
        np.testing.assert_array_equal(finer.predict_proba(X).argmax(axis=1), finer.labels_)

    def test_nearly_every_node_anchors_rows_so_finer_cuts_stay_sharp(self, make):
        sizes = fitted(make)[2]._model.sizes
        assert np.mean(sizes > 0) > 0.8

    def test_a_saved_model_anchors_alike(self, make, tmp_path):
        X, _, model = fitted(make)
        model.save(tmp_path / "model.eigencut")
        finer = load(tmp_path / "model.eigencut").recut(9)
        np.testing.assert_array_equal(finer.predict(X), finer.labels_)


@pytest.mark.parametrize("make", [rings, sheets])
def test_shortcuts_serve_dask_and_pytorch(make):
    X, _, model = fitted(make)
    lazy = fit(da.from_array(X, (17_000, -1)), model.n_clusters_)
    np.testing.assert_array_equal(lazy.labels_.compute(), model.labels_)
    pytest.importorskip("torch")
    there = lazy.set_params(device="torch:cpu").predict(X[:5000])
    np.testing.assert_array_equal(there, model.labels_[:5000])


def test_rows_off_the_grid_are_searched():
    model = fitted(rings)[2]
    outer = model.predict([[1.0, 0]])[0]
    assert model.predict([[50.0, 0], [0, -1e30]])[0] == outer


def with_far_group(places, spread=0.02):
    X, y = rings(100_000)
    X[places] = [4, 3] + spread * np.random.default_rng(0).normal(size=(len(places), 2))
    y[places] = 2
    return X, y


@pytest.fixture
def small_pool(monkeypatch):
    monkeypatch.setattr("eigencut.neighbors.representatives.POOL_ROWS", 2000)


@pytest.mark.usefixtures("small_pool")
class TestMissedGroups:
    @pytest.mark.parametrize("spread", [0.02, 0])
    @pytest.mark.parametrize("places", [range(50), range(99_975, 100_000), range(7, 100_000, 2000)])
    def test_a_far_group_is_a_cluster_in_any_order(self, places, spread):
        X, y = with_far_group(np.array(places), spread)
        model = fit(X, 3)
        np.testing.assert_array_equal(np.flatnonzero(model.labels_ == 2), places)
        assert agreement(y, model.labels_) > 0.99
        np.testing.assert_array_equal(model.predict(X), model.labels_)

    @pytest.mark.parametrize("pool", [2000, 30_000])
    def test_beside_clusters_that_touch(self, monkeypatch, pool):
        monkeypatch.setattr("eigencut.neighbors.representatives.POOL_ROWS", pool)
        y = np.arange(100_000) % 2
        X = np.random.default_rng(0).beta(3, 3, (len(y), 2)) + np.outer(y, [0.9, 0])
        X[::2000], y[::2000] = 40 + X[::2000] / 20, 2
        for model in (fit(X, 3), fit(X, "auto")):
            last = model.n_clusters_ - 1
            np.testing.assert_array_equal(model.labels_ == last, y == 2)
        assert agreement(y, fit(X, 3).labels_) > 0.95
        assert fit(X, 1).n_clusters_ == 1
        assert np.bincount(fit(X, 3, min_cluster_size=100).labels_).min() >= 100

    @pytest.mark.parametrize("places", [range(50), range(7, 100_000, 2000)])
    def test_a_far_group_only_adds_one_to_a_free_count(self, places):
        X, y = with_far_group(np.array(places))
        model = fit(X, "auto")
        assert model.n_clusters_ == model.candidates_[0]["n_clusters"] == 3
        assert agreement(y, model.labels_) > 0.99
        lazy = fit(da.from_array(X, (30_000, -1)), "auto")
        np.testing.assert_array_equal(lazy.labels_, model.labels_)

    def test_a_group_of_more_rows_than_are_looked_at(self, monkeypatch):
        monkeypatch.setattr("eigencut.model.missed_groups.MOST_REMOTE", 20)
        X, y = with_far_group(np.arange(7, 100_000, 4000))
        np.testing.assert_array_equal(fit(X, 3).labels_ == 2, y == 2)

    def test_from_a_file_and_on_dask(self, tmp_path):
        X, _ = with_far_group(np.arange(7, 100_000, 4000))
        np.save(tmp_path / "X.npy", X)
        expected = fit(X, 3).labels_
        np.testing.assert_array_equal(fit(tmp_path / "X.npy", 3).labels_, expected)
        np.testing.assert_array_equal(fit(da.from_array(X, (30_000, -1)), 3).labels_, expected)

    @pytest.mark.parametrize("width", [1, 2, 5])
    def test_a_heavy_tail_is_no_group(self, monkeypatch, width):
        fits, cluster = [], SpectralClustering._cluster
        monkeypatch.setattr(
            SpectralClustering, "_cluster", lambda *a: fits.append(1) or cluster(*a)
        )
        model = fit(np.random.default_rng(0).standard_t(3, (100_000, width)), 2)
        assert _far_groups(model._model, np.empty(0, int)) == []
        assert len(fits) == 1


@pytest.mark.parametrize("seed", [2, 3])
def test_the_thin_edge_of_a_large_cluster_is_no_missed_group(seed, monkeypatch):
    monkeypatch.setattr("eigencut.neighbors.representatives.POOL_ROWS", 30_000)
    monkeypatch.setattr("eigencut.model.known_rows.with_nodes_for", lambda *_: pytest.fail())
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=3_000_000)
    places = (1 + y + 0.13 * rng.normal(size=len(y))) * np.exp(2j * np.pi * rng.random(len(y)))
    assert fit(places.view(float).reshape(-1, 2), 3).n_clusters_ == 3


def test_greatest_keeps_the_first_of_equals_across_blocks(monkeypatch):
    monkeypatch.setattr("eigencut.sources.rows.BLOCK_VALUES", 3)
    found = greatest(np.array([5, 0, 7, 5, 9, 5, 7, 1]), 5, 4, first_row=10)
    assert found.tolist() == [[14, 9], [12, 7], [16, 7], [10, 5]]
