"""Known rows together with outliers, least sizes, updates and the tree."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from engine_inputs import agreement, blobs, communities, documents, same

import eigencut
from eigencut import NHASC, SpectralClustering

KINDS = {
    "points": (*blobs([100] * 3), {}),
    "wide": (*blobs([100] * 3, 9 * np.eye(3, 300)), {}),
    "sparse": (*documents([100] * 3), {}),
    "graph": (*communities([100] * 3, 0.3, 0.005), {"affinity": "precomputed"}),
}


def model(count, **options):
    return SpectralClustering(count, random_state=0, **options)


def some_labels(y, count=20, wrong=2):
    """The first few go against the data."""
    rows = np.random.default_rng(0).choice(len(y), count, replace=False)
    labels = np.full(len(y), -1)
    labels[rows] = (y[rows] + (np.arange(count) < wrong)) % (y.max() + 1)
    return labels


def holds(found, labels):
    found = np.asarray(found)[labels >= 0]
    return same(found, labels[labels >= 0]) and found.min() >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_labels_hold_through_every_option_a_file_and_an_update(kind, tmp_path):
    X, y, options = KINDS[kind]
    order = np.random.default_rng(0).permutation(300)
    X, labels = X[order], some_labels(y[order][:200])
    first, later = (X[:200, order[:200]], X[:, order]) if kind == "graph" else (X[:200], X[200:])
    fitted = model(3, outliers=True, min_cluster_size=20, **options)
    found = fitted.fit_predict(first, sample_weight=1 + np.arange(200) % 3, known_labels=labels)
    assert holds(found, labels)
    assert np.array_equal(fitted.predict_proba(first).argmax(axis=1)[found >= 0], found[found >= 0])
    fitted.save(tmp_path / "model")
    updated = eigencut.load(tmp_path / "model").partial_fit(later)
    assert holds(updated.labels_[:200] if kind == "graph" else updated.predict(first), labels)
    assert updated.known_classes_ == fitted.known_classes_


def test_a_known_row_is_no_outlier():
    X, y = blobs([400] * 3, 9 * np.eye(3, 300))
    X[:80] += np.random.default_rng(0).normal(0, 3, (80, 300))
    labels = some_labels(y)
    assert (model(3, outliers=True).fit(X).labels_[:80] < 0).any()
    labels[:80] = 0
    assert holds(model(3, outliers=True).fit(X, known_labels=labels).labels_, labels)


def test_a_known_row_of_a_dask_array_is_no_outlier():
    X, y = blobs([10_000] * 2)
    labels = some_labels(y)
    X[[5, 6]], labels[5], labels[6] = [[15, 90], [15, -90]], 1, -1
    found = model(2, outliers=True).fit_predict(da.from_array(X, (6000, 2)), known_labels=labels)
    assert holds(found, labels) and np.asarray(found)[6] == -1


@pytest.mark.parametrize("count", [3, "auto"])
def test_a_small_known_class_grows_to_the_least_size(count):
    X, y = blobs([100, 100, 8])
    labels = np.where(np.arange(208) % 4, -1, y)
    found = model(count, min_cluster_size=20).fit_predict(X, known_labels=labels)
    assert holds(found, labels) and np.bincount(found).min() >= 20 and agreement(found, y) > 0.8
    with pytest.raises(ValueError, match="known rows need a cluster smaller"):
        model(count, min_cluster_size=20).fit(X, known_labels=y)


def test_known_rows_outlast_an_updates_sampling(monkeypatch):
    monkeypatch.setattr("eigencut.model.growth.MOST_SPARSE_NODES", 200)
    X, y = documents([200] * 2)
    labels = some_labels(y, 30, wrong=6)
    fitted = model(2).fit(X, known_labels=labels).partial_fit(documents([200] * 2, seed=1)[0])
    assert holds(fitted.predict(X), labels)


def test_an_update_keeps_a_merge_or_a_split_of_known_classes():
    X, y, _ = KINDS["points"]
    fitted = model(3).fit(X, known_labels=some_labels(y, 60, wrong=0), cannot_link=[(0, 100)])
    for derived in (fitted.merge(fitted.labels_[[0, 100]]), fitted.recut(4)):
        before, classes = derived.labels_, derived.known_classes_
        assert agreement(derived.partial_fit(X + 0.01).labels_, before) > 0.9
        assert derived.known_classes_ == classes


def test_a_published_method_finds_room_for_the_known_classes():
    X, y = blobs([100] * 2)
    labels = np.where(np.arange(200) % 10, -1, 2 * y + (X[:, 1] > 0))
    fitted = NHASC(random_state=0).fit(X, known_labels=labels)
    assert holds(fitted.labels_, labels) and fitted.candidates_[0]["n_clusters"] == 4


def test_a_group_that_the_sample_missed_is_still_found():
    X, y = blobs([300_000, 300_000, 15], [[0, 0], [30, 0], [0, 300]])
    labels = some_labels(y, wrong=0)
    assert same(model("auto").fit_predict(X, known_labels=labels), y)


def test_a_known_wide_row_is_no_outlier_after_updates(tmp_path):
    X, y = blobs([400] * 3, 9 * np.eye(3, 300))
    X[::400] *= 1.5
    labels = np.where(np.arange(600) % 200 == 0, y[::2], -1)
    model(3, outliers=True).fit(X[::2], known_labels=labels).save(tmp_path / "model")
    fitted = eigencut.load(tmp_path / "model")
    for batch in X[1::4], X[3::4]:
        assert holds(fitted.partial_fit(batch).predict(X[::2]), labels)
    assert fitted.predict(X[:1] + 1e-2).tolist() == [-1]


@pytest.mark.parametrize(
    "estimator",
    [model("auto"), model("auto", assign_labels="kmeans"), NHASC(random_state=0)],
    ids=["search", "kmeans", "nhasc"],
)
def test_an_automatic_count_keeps_to_what_the_known_rows_leave_room_for(estimator):
    X, y = blobs([40] * 5)
    assert same(estimator.fit(X, known_labels=y % 2).labels_, y % 2)


def test_a_row_near_a_known_one_only_in_float32_is_an_outlier():
    X, y = blobs([100] * 3)
    X, labels = X + 2.0**40, some_labels(y, wrong=0)
    fitted = model(3, outliers=True).fit(X, known_labels=labels)
    assert fitted.predict(X[labels >= 0] + 1000).max() == -1


@pytest.mark.parametrize(
    ("spell", "classes"),
    [
        (lambda y, gaps: np.ma.masked_array(y, gaps), [0, 1]),
        (lambda y, gaps: pd.Series(y, dtype="Int64").mask(gaps), [0, 1]),
        (lambda y, gaps: pl.Series(np.where(gaps, None, y).tolist()), [0, 1]),
        (lambda y, gaps: np.where(gaps, b"", y.astype("S")), ["0", "1"]),
    ],
    ids=["masked", "pandas", "polars", "bytes"],
)
def test_gaps_in_known_labels_are_unknown(spell, classes):
    X, y = blobs([60, 50, 40])
    fitted = model(3).fit(X, known_labels=spell(y, ~np.isin(np.arange(150), [0, 70])))
    assert repr(fitted.known_classes_) == repr(dict(enumerate(classes)))
