"""`partial_fit` and `changes_`."""

import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from engine_inputs import blobs, communities, documents, fit, fit_graph, same
from numpy.testing import assert_array_equal

from eigencut import NHASC, GraphLearningClustering, SpectralClustering, TableClustering, load
from eigencut.graph import building


def kinds(model):
    return [(each["cluster"], each["change"], each["from"]) for each in model.changes_]


@pytest.mark.parametrize("kind", [SpectralClustering, NHASC, GraphLearningClustering])
def test_clusters_keep_their_numbers_when_their_order_by_size_turns(kind, tmp_path):
    first, (more, y) = blobs([150, 100, 50])[0], blobs([10, 100, 400], seed=1)
    model = kind(3, random_state=0).partial_fit(first)
    assert kinds(model) == [(number, "appeared", []) for number in range(3)]
    labels = model.labels_
    model.save(tmp_path / "model")
    load(tmp_path / "model").partial_fit(more).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(model.labels_, y)
    assert_array_equal(model.predict(first), labels)
    assert kinds(model) == [(number, "grew", [number]) for number in range(3)]
    assert [each["size"] for each in model.summary_] == [160, 200, 450]
    assert model.probabilities_.shape == y.shape
    assert model.recut(2).n_clusters_ == len(model.linkage_) == 2


@pytest.mark.parametrize("width", [3, 200])
def test_a_new_group_gets_a_new_number_though_the_old_components_miss_it(width):
    centres = 25 * np.eye(width)[:3]
    first, y = blobs([200, 150], centres[:2])
    first[:, 2] = 0
    more, later = blobs([30, 30, 400], centres, seed=1)
    model = fit(first).partial_fit(more)
    assert_array_equal(model.predict(first), y)
    assert_array_equal(model.labels_, later)
    assert kinds(model)[2] == (2, "appeared", [])


def test_a_cluster_splits():
    model = fit(blobs([40], [[0, 0]])[0] * [6, 1] + [15, 0], max_clusters=1)
    model.set_params(max_clusters=2).partial_fit(blobs([300, 200], [[7, 0], [23, 0]])[0])
    assert kinds(model) == [(0, "split", [0]), (1, "split", [0])]


def test_clusters_merge_and_the_last_fills_the_gap():
    model = fit(blobs([300, 200, 100], [[0, 0], [9, 0], [60, 0]])[0], 3)
    bridge = blobs([1500], [[0, 0]], seed=1)[0] * [3, 1] + [4.5, 0]
    model.set_params(n_clusters="auto", max_clusters=2).partial_fit(bridge)
    assert kinds(model) == [(0, "merged", [0, 1]), (1, "renumbered", [2])]


def test_a_few_rows_do_not_merge_clusters_that_a_fresh_search_would():
    X, _ = blobs([600, 400], [[0, 0], [30, 0]])
    model = fit(X, 3)
    labels = model.labels_
    model.set_params(n_clusters="auto").partial_fit(X[:10] + 0.01)
    assert fit(X).n_clusters_ == 2
    assert model.n_clusters_ == 3
    assert np.mean(model.predict(X) == labels) > 0.98


def test_one_row_at_a_time_and_with_weights():
    X, y = blobs([60, 40])
    model = fit(X, 2).partial_fit(X[-1:] + 0.1, sample_weight=[5])
    assert model.changes_ == [{"cluster": 1, "change": "grew", "from": [1], "size": 45}]
    assert_array_equal(model.predict(X), y)
    assert not hasattr(model, "affinity_matrix_")


def test_the_nodes_stay_bounded(monkeypatch):
    monkeypatch.setattr(building, "MOST_NODES", 500)
    model = SpectralClustering(2, random_state=0)
    for seed in range(5):
        X, y = blobs([400, 300], seed=seed)
        assert_array_equal(model.partial_fit(X).labels_, y)
        assert model.diagnostics_["n_representatives"] <= 500
    assert [each["size"] for each in model.summary_] == [2000, 1500]


def test_a_new_topic_in_sparse_rows():
    X, y = documents((120, 90, 200))
    model = fit(X[y < 2]).partial_fit(X[y == 2])
    assert_array_equal(model.predict(X), y)
    assert kinds(model) == [(2, "appeared", [])]


def test_an_enlarged_graph():
    links, y = communities((60, 40, 90))
    model = fit_graph(links[:100, :100]).partial_fit(links)
    assert_array_equal(model.labels_, y)
    with pytest.raises(ValueError, match="whole enlarged graph"):
        model.partial_fit(links[100:])


def test_a_graph_objects_nodes_are_matched_by_name():
    links, y = communities((60, 40, 90))
    whole = nx.from_numpy_array(links[::-1, ::-1], nodelist=list(range(189, -1, -1)))
    model = fit(nx.from_numpy_array(links[:100, :100])).partial_fit(whole)
    assert model.labels_by_node_ == dict(enumerate(y))


def test_rows_on_disk_and_in_dask(tmp_path):
    first, (more, y) = blobs([150, 100], width=60)[0], blobs([50, 50, 300], width=60, seed=1)
    np.save(tmp_path / "more.npy", more)
    for rows in (tmp_path / "more.npy", da.from_array(more, (150, 60))):
        model = fit(first).partial_fit(rows)
        assert_array_equal(model.labels_, y)
        assert model.probabilities_.shape == y.shape


def test_outliers_among_the_new_rows():
    X, y = blobs([200, 150], seed=1)
    model = fit(blobs([200, 150])[0], 2, outliers=True).partial_fit(np.vstack([X, [[15, 90]]]))
    assert model.labels_[-1] == -1
    assert np.mean(model.labels_[:-1] == y) > 0.99


def test_a_table(tmp_path):
    (first, _), (more, y) = (
        blobs([100, 80], [[0, 0], [20, 20]]),
        blobs([20, 150], [[0, 0], [20, 20]], seed=1),
    )
    TableClustering(2, random_state=0).partial_fit(pd.DataFrame(first, columns=["a", "b"])).save(
        tmp_path / "model"
    )
    more = pd.DataFrame(more, columns=["a", "b"])[["b", "a"]]
    model = load(tmp_path / "model").partial_fit(more)
    assert_array_equal(model.labels_, y)
    assert_array_equal(model.predict_proba(more).argmax(axis=1), y)
    assert model.outlier_score(more).max() < 10
    assert [each["size"] for each in model.summary_] == [120, 230]
    assert model.profile_.loc["rows"].tolist() == [20, 150, 170]


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ({}, [[0, np.nan]], "NaN at row 0, column 1"),
        ({}, [[0, 1, 2]], "has 3 features"),
        ({"gamma": 0.1}, [[0, 1]], "A kernel needs the earlier rows"),
    ],
)
def test_a_failed_update_leaves_the_model_as_it_was(options, more, message):
    X, y = blobs([60, 40])
    model = fit(X, 2, **options)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(more)
    assert same(model.labels_, y)
    assert model.diagnostics_["n_rows"] == 100


def test_a_batch_of_wide_rows_that_cannot_be_placed_changes_no_label():
    X, _ = blobs([60, 40], 9 * np.eye(2, 100))
    model = fit(X, 2, metric="cosine")
    before = model.labels_
    assert model.partial_fit(0 * X[:5]).labels_.tolist() == [0] * 5
    assert np.array_equal(model.predict(X), before)
