"""`predict_proba` and `probabilities_`."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from engine_inputs import blobs, communities, documents, fit, fit_graph, rings
from numpy.testing import assert_allclose, assert_array_equal

from eigencut import NHASC, SpectralClustering, load

FITS = {
    "points": lambda: (X := blobs([200, 150, 100], 3 * np.eye(3))[0], fit(X, 3)),
    "sparse": lambda: (X := documents()[0], fit(X, 3)),
    "graph": lambda: (X := communities(between=0.1)[0], fit_graph(X, 2)),
    "one cluster": lambda: (X := blobs([50])[0], fit(X, 1)),
    "nhasc": lambda: (X := rings()[0], NHASC(2, random_state=0).fit(X)),
    "split": lambda: (X := rings()[0], fit(X, 2).recut(12)),
}


@pytest.mark.parametrize("name", FITS)
def test_they_sum_to_one_and_agree_with_the_labels(name, tmp_path):
    X, model = FITS[name]()
    chances = model.predict_proba(X)
    assert chances.shape == (X.shape[0], model.n_clusters_)
    assert chances.min() >= 0
    assert_allclose(chances.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(chances.argmax(axis=1), model.labels_)
    assert_allclose(model.probabilities_, chances.max(axis=1), atol=1e-4)
    assert_array_equal(model.predict_proba(X, sparse=True).toarray(), chances)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), chances)


@pytest.mark.parametrize(
    ("count", "width", "apart"), [(2, 2, 1.5), (3, 3, 2), (4, 8, 2.5), (5, 20, 2.3), (8, 20, 2.3)]
)
def test_calibration_on_overlapping_gaussians(count, width, apart):
    centres = apart * np.eye(width)[:count]
    model, (X, y) = (
        fit(blobs([900] * count, centres)[0], count),
        blobs([2000] * count, centres, seed=1),
    )
    chances = model.predict_proba(X)
    right, claimed = chances.argmax(axis=1) == model.predict(centres)[y], chances.max(axis=1)
    assert right.mean() < 0.95
    assert_array_equal(chances.argmax(axis=1), model.predict(X))
    assert np.abs(np.bincount((10 * claimed).astype(int), claimed - right)).sum() < 0.05 * len(y)


def test_new_rows_in_many_dimensions_are_labelled_nearly_as_well_as_training_rows(tmp_path):
    centres = 2.3 * np.eye(5, 20)
    (X, y), (new, truth) = blobs([800] * 5, centres), blobs([800] * 5, centres, seed=1)
    model = fit(X, 5)
    numbers, found = model.predict(centres), model.predict(new)
    assert np.mean(found == numbers[truth]) > np.mean(model.labels_ == numbers[y]) - 0.06
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(new), found)


def test_a_tiny_cluster_is_not_outvoted():
    centres = 6 * np.eye(3, 50)
    X, y = blobs([200, 200, 3], centres)
    model = SpectralClustering(3, random_state=0).fit(X, known_labels=y)
    assert np.mean(model.predict(blobs([100], centres[2:], seed=1)[0]) == 2) > 0.9


def test_shapes_that_no_gaussian_fits_are_certain_if_apart():
    assert fit(rings(600)[0], 2).probabilities_.min() > 0.99


def test_a_row_that_cannot_be_placed_gets_the_clusters_shares():
    X, _ = documents()
    assert_allclose(fit(X, 3).predict_proba(0 * X[:1]), [[12 / 27, 9 / 27, 6 / 27]], rtol=1e-5)


def test_dask_results_stay_lazy():
    X, model = FITS["points"]()
    rows, expected = da.from_array(X, (100, 3)), model.predict_proba(X)
    assert_allclose(model.predict_proba(rows).compute(), expected)
    assert_allclose(model.predict_proba(rows, sparse=True).compute().toarray(), expected)


def test_memory_does_not_grow_with_the_clusters():
    places = np.indices((40, 50)).reshape(2, -1).T * 100.0
    X, _ = blobs([6] * 2000, places)
    model = fit(X, 2000, n_neighbors=3)
    model.predict_proba(X[:1], sparse=True)
    tracemalloc.start()
    chances = model.predict_proba(X, sparse=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(X) * 2000 / 5
    assert_array_equal(chances.argmax(axis=1), model.labels_)
