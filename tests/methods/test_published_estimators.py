"""What the three published methods promise as estimators."""

import pickle
import subprocess
import sys
from functools import partial

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import eigencut
from eigencut import NHASC, AutoencoderClustering, GraphLearningClustering

QUICK_AUTOENCODER = partial(AutoencoderClustering, n_steps=30)
EXACT_SVD = partial(AutoencoderClustering, solver="svd")
METHODS = {
    "nhasc": NHASC,
    "graph": GraphLearningClustering,
    "autoencoder": QUICK_AUTOENCODER,
    "svd": EXACT_SVD,
}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
BLOBS, BLOB_LABELS = make_blobs(300, n_features=5, centers=3, random_state=1)
MOONS, MOON_LABELS = make_moons(400, noise=0.05, random_state=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [NHASC(), GraphLearningClustering(2), AutoencoderClustering(2, n_steps=5)], ids=str
)
def test_scikit_learn_contract(estimator):
    # scikit-learn's sparse checks take whatever has predict_proba for a classifier.
    expected = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
    results = check_estimator(
        estimator, expected_failed_checks=dict.fromkeys(expected, "assumes a classifier")
    )
    assert sum(result["status"] == "passed" for result in results) > 40


@each_method
def test_the_fitted_model(method, tmp_path):
    model = method(2, random_state=0).fit(MOONS)
    assert adjusted_rand_score(MOON_LABELS, model.labels_) == 1
    model.save(tmp_path / "model")
    for copy in (eigencut.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(MOONS), model.labels_)
        np.testing.assert_array_equal(copy.transform(MOONS), model.transform(MOONS))
        assert copy.recut(5).n_clusters_ == 5
    assert [cluster["size"] for cluster in model.summary_] == [200, 200]
    assert np.median(model.confidence(MOONS)) > 0.9 > model.confidence([[30.0, 30.0]])[0]


@each_method
def test_threads_and_dask_do_not_change_the_labels(method):
    X = make_blobs(4000, n_features=60, centers=6, cluster_std=9, random_state=0)[0]
    one = method(6, n_jobs=1, random_state=0).fit(X)
    for given in (X, da.from_array(X, chunks=(1500, 60))):
        two = method(6, n_jobs=2, random_state=0).fit(given)
        np.testing.assert_array_equal(one.labels_, np.asarray(two.labels_))


@each_method
def test_sparse_rows_with_a_blank_one(method):
    topics = np.arange(600) % 3
    rates = np.where(np.arange(450) // 150 == topics[:, None], 0.4, 0.01)
    counts = np.random.default_rng(0).poisson(rates) * (np.arange(600) > 0)[:, None]
    model = method(3, random_state=0).fit(sp.csr_array(counts))
    assert adjusted_rand_score(topics[1:], model.labels_[1:]) > 0.95
    assert model.diagnostics_["n_unplaced"] == 1


@each_method
@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (2, 1), (2, 2), (3, 2), (6, 6)])
def test_a_few_rows(method, n_rows, k):
    assert len(set(method(k, random_state=0).fit_predict(BLOBS[:n_rows]))) == k


@each_method
def test_too_few_distinct_rows(method):
    with pytest.raises(ValueError, match=r"3 clusters.* 2 distinct"):
        method(3).fit(BLOBS[:2].repeat(10, axis=0))


@each_method
def test_units_do_not_matter(method):
    for X in (MOONS * 1e-6, MOONS + 1e6):
        assert adjusted_rand_score(MOON_LABELS, method(2, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("method", [GraphLearningClustering, EXACT_SVD])
@pytest.mark.parametrize("landmarks", ["kmeans", "kdtree", "random", BLOBS[:40]])
def test_landmark_choices(method, landmarks):
    model = method(3, landmarks=landmarks, n_landmarks=40, random_state=0).fit(BLOBS)
    assert adjusted_rand_score(BLOB_LABELS, model.labels_) == 1
    assert len(model.landmark_rows_) == 40
    if not isinstance(landmarks, str):
        np.testing.assert_array_equal(model.landmark_rows_, np.arange(40))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (NHASC(variant="linear"), "'variant'"),
        (NHASC(sigma=1e-9, variant="njw"), "Try sigma="),
        (NHASC(max_clusters=501), "limit of 500"),
        (NHASC(n_neighbors=0), "'n_neighbors'"),
        (GraphLearningClustering("auto"), "'n_clusters'"),
        (GraphLearningClustering(3, n_candidates=2), "'n_candidates'"),
        (GraphLearningClustering(3, n_landmarks=2), "'n_landmarks'"),
        (GraphLearningClustering(3, n_landmarks=5001), "limit of 5,000"),
        (GraphLearningClustering(3, landmarks=np.ones((9, 2))), "5 columns"),
        (AutoencoderClustering(3, landmarks="grid"), "'kdtree'"),
        (AutoencoderClustering(3, hidden_layers=64), "'hidden_layers'"),
        (AutoencoderClustering(3, learning_rate=1e30, n_steps=5), "Lower learning_rate"),
    ],
)
def test_bad_parameters(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(BLOBS)


@pytest.mark.parametrize("method", [NHASC, AutoencoderClustering])
def test_too_many_clusters_are_refused(method):
    with pytest.raises(ValueError, match="limit of 500"):
        method(501).fit(np.ones((600, 2)))


@pytest.mark.parametrize(
    ("X", "y"),
    [(BLOBS, BLOB_LABELS), make_circles(600, noise=0.04, factor=0.4, random_state=0)],
    ids=["blobs", "circles"],
)
def test_the_eigenvalue_jump_gives_the_count_and_is_drawn(X, y):
    model = NHASC(random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.candidates_[0]["n_clusters"] == y.max() + 1
    axes = eigencut.plot.spectrum(model)
    np.testing.assert_array_equal(axes.collections[0].get_offsets()[:, 1], model.eigenvalues_)
    plt.close(axes.figure)


@pytest.mark.parametrize("gap", [6, 20])
def test_stray_pairs_in_the_tails_of_blobs_are_not_clusters(gap):
    X, y = make_blobs(10_000, centers=[[0, 0], [gap, 0], [0, gap]], random_state=0)
    model = NHASC(random_state=0).fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(y, model.labels_) > 0.98


def test_more_parts_than_max_clusters_is_reported():
    X = make_blobs(600, centers=100 * np.eye(12), random_state=0)[0]
    with pytest.warns(UserWarning, match="Raise max_clusters"):
        assert NHASC(max_clusters=5, random_state=0).fit(X).n_clusters_ == 5
    assert NHASC(max_clusters=12, random_state=0).fit(X).n_clusters_ == 12


def test_fourier_noise_does_not_choose_the_neighbours_of_a_few_documents():
    topics = np.arange(40) % 2
    rates = np.where(np.arange(5000) // 2500 == topics[:, None], 0.05, 0.002)
    counts = sp.csr_array(np.random.default_rng(0).poisson(rates))
    assert adjusted_rand_score(topics, NHASC(2, random_state=0).fit_predict(counts)) == 1


@each_method
def test_clusters_of_three_rows(method):
    X, y = make_blobs(60, n_features=10, centers=20, random_state=1)
    assert adjusted_rand_score(y, method(20, random_state=0).fit_predict(X)) == 1


@each_method
def test_counts_may_be_numpy_integers(method):
    model = method(100, n_neighbors=5, random_state=0)
    counts = {name: value for name, value in model.get_params().items() if type(value) is int}
    narrow = {name: np.int8(value) for name, value in counts.items() if value < 128}
    expected = model.fit_predict(BLOBS)
    np.testing.assert_array_equal(model.set_params(**narrow).fit_predict(BLOBS), expected)


def test_the_autoencoder_separates_many_clusters_of_many_dimensions():
    rng = np.random.default_rng(0)
    sizes = 3000 // np.arange(3, 33)
    X, y = make_blobs(sizes, centers=rng.normal(0, 1, (30, 48)), random_state=0)
    assert adjusted_rand_score(y, AutoencoderClustering(30, random_state=0).fit_predict(X)) > 0.99


def test_a_callers_autocast_does_not_reach_training():
    expected = QUICK_AUTOENCODER(2, random_state=0).fit_transform(MOONS)
    with torch.autocast("cpu"):
        found = QUICK_AUTOENCODER(2, random_state=0).fit_transform(MOONS)
    np.testing.assert_array_equal(found, expected)


def test_a_row_with_no_cosine_follows_its_neighbours():
    X = np.vstack([np.zeros(2), make_blobs(90, centers=[[2, 1], [2, 12]], random_state=0)[0]])
    labels = NHASC(2, variant="raw", random_state=0).fit_predict(X)
    np.testing.assert_array_equal(labels == labels[0], X[:, 1] < 6)


def test_outliers_lose_their_anchors_but_a_small_group_stays():
    X, y = make_blobs([1000, 1000, 60], centers=[[0, 0], [6, 0], [30, 30]], random_state=0)
    model = GraphLearningClustering(3, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.97
    model = GraphLearningClustering(2, min_share=0.5, random_state=0).fit(X)
    assert model.diagnostics_["n_retired"] > 0
    assert not model.diagnostics_["fallback"]
    assert adjusted_rand_score(y[y < 2], model.labels_[y < 2]) > 0.95
    np.testing.assert_allclose(model.graph_.sum(axis=1), 1)


def along_a_line(sizes, gap, width, seed):
    rng, y = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    way = rng.normal(size=width)
    return rng.normal(size=(len(y), width)) + gap * np.outer(y, way / np.linalg.norm(way)), y


@pytest.mark.parametrize(
    "method", [NHASC, GraphLearningClustering, AutoencoderClustering, EXACT_SVD], ids=METHODS
)
@pytest.mark.parametrize(
    ("sizes", "gap", "width", "seed"),
    [
        *(((5000, 50), 12, width, seed) for width in (2, 10) for seed in (0, 1)),
        ((5000, 50), 12, 1, 0),
        ((5000, 50), 12, 50, 2),
        ((2000, 2000, 30), 14, 2, 0),
        ((5000, 15), 25, 10, 0),
    ],
)
def test_a_small_distant_group_is_kept(method, sizes, gap, width, seed):
    X, y = along_a_line(sizes, gap, width, seed)
    assert adjusted_rand_score(y, method(len(sizes), random_state=seed).fit_predict(X)) == 1


@each_method
def test_spare_components_join_the_nearest(method):
    centres = [[0, 0], [20, 0], [0, 20], [200, 0], [220, 0], [200, 20]]
    X, y = make_blobs(600, centers=centres, random_state=0)
    assert adjusted_rand_score(y // 3, method(2, random_state=0).fit_predict(X)) == 1


def test_a_few_outliers_close_by_do_not_use_up_a_cluster():
    X, y = make_blobs([2000, 2000, 20], centers=[[0, 0], [6, 0], [3, 9]], random_state=0)
    model = GraphLearningClustering(2, random_state=0).fit(X)
    assert adjusted_rand_score(y[y < 2], model.labels_[y < 2]) > 0.95


def test_the_learned_graph_of_streamed_rows(tmp_path):
    X = make_moons(20_000, noise=0.05, random_state=0)[0]  # more than are solved on
    np.save(tmp_path / "rows.npy", X)
    held, streamed = (
        GraphLearningClustering(2, random_state=0).fit(rows) for rows in (X, tmp_path / "rows.npy")
    )
    assert (held.graph_ != streamed.graph_).nnz == 0
    with pytest.raises(AttributeError, match="graph_ needs the training rows"):
        _ = pickle.loads(pickle.dumps(streamed)).graph_


def test_too_many_components_fall_back():
    model = GraphLearningClustering(2, random_state=0).fit(BLOBS)
    assert (model.diagnostics_["fallback"], model.diagnostics_["n_components"]) == (True, 3)
    assert model.n_clusters_ == 2


@pytest.mark.parametrize("n_neighbors", [3, "all"])
@pytest.mark.parametrize("diffuse", [True, False])
def test_training_lowers_the_error_and_leaves_pytorch_alone(n_neighbors, diffuse):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    model = AutoencoderClustering(3, n_neighbors=n_neighbors, diffuse=diffuse, n_steps=100)
    with torch.no_grad():
        device = "torch:cpu" if diffuse and n_neighbors == 3 else "cpu"
        model.set_params(device=device, random_state=0).fit(BLOBS)
    assert model.loss_curve_[1] < model.loss_curve_[0]
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


WITHOUT_PYTORCH = """
import sys, pytest, eigencut

class Missing:
    def find_spec(self, name, *rest):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Missing())
assert len(eigencut.load(sys.argv[1]).predict([[0.0, 1.0]])) == 1
with pytest.raises(ImportError, match=r"\\[torch\\] extra"):
    eigencut.AutoencoderClustering(1).fit([[0.0, 1.0]])
"""


def test_a_fitted_autoencoder_needs_no_pytorch(tmp_path):
    QUICK_AUTOENCODER(2).fit(MOONS).save(tmp_path / "model")
    subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH, tmp_path / "model"], check=True)


def test_numpy_flags_and_a_frame_of_landmarks_are_taken_and_saved(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2)) + np.arange(200)[:, None] % 2 * 20
    model = GraphLearningClustering(2, landmarks=pd.DataFrame(X[:40]), pca=np.False_).fit(X)
    model.save(tmp_path / "model")
    assert np.array_equal(eigencut.load(tmp_path / "model").fit(X).landmarks, X[:40])
