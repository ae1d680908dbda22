"""The estimators inside scikit-learn's tools, and its options with their meanings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.cluster
import sklearn.manifold
from engine_inputs import agreement, blobs, communities, documents, fit, same
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags, estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencut import (
    NHASC,
    AutoencoderClustering,
    GraphLearningClustering,
    SpectralClustering,
    SpectralEmbedding,
)
from eigencut.sources.rows import to_dense

pytestmark = pytest.mark.filterwarnings("ignore:Graph is not fully connected")
X, Y = blobs([120, 80, 50], 12 * np.eye(3) + 5)


# These two take whatever has predict_proba for a classifier, and expect four classes of it.
FOR_CLASSIFIERS = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"], "assumes a classifier"
)


@parametrize_with_checks([SpectralClustering(), SpectralClustering(3), SpectralEmbedding()])
def test_estimator_checks(estimator, check):
    if check.func.__name__ in FOR_CLASSIFIERS and hasattr(estimator, "predict_proba"):
        with pytest.raises(AssertionError) as caught:
            check(estimator)
        assert "'multi_class'" in str(caught.value.__cause__)
    else:
        check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FOR_CLASSIFIERS)
@pytest.mark.parametrize(
    "kind", [SpectralClustering, NHASC, GraphLearningClustering, AutoencoderClustering]
)
def test_the_sparse_checks_pass_given_what_they_assume(kind, name):
    class WithFourClasses(kind):
        def __sklearn_tags__(self):
            return replace(super().__sklearn_tags__(), classifier_tags=ClassifierTags())

    options = {"n_steps": 5} if kind is AutoencoderClustering else {}
    getattr(estimator_checks, name)(kind.__name__, WithFourClasses(4, **options))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (SpectralClustering, sklearn.cluster.SpectralClustering),
        (SpectralEmbedding, sklearn.manifold.SpectralEmbedding),
    ],
)
def test_every_parameter_and_attribute_is_offered(ours, theirs):
    expected = theirs(2).fit(X)
    model = ours(**expected.get_params()).fit(X)
    assert all(hasattr(model, name) for name in vars(expected) if not name.startswith("_"))


def test_a_pipeline_is_cloned_and_searched():
    pipeline = make_pipeline(StandardScaler(), SpectralEmbedding(), SpectralClustering())
    grid = {"spectralclustering__n_clusters": [2, 3]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(clone(pipeline), grid, scoring="adjusted_rand_score", cv=folds)
    assert same(search.fit(X, Y).predict(X), Y)


def test_a_precomputed_graph_is_searched():
    graph, y = communities((90, 60))
    model, folds = (
        SpectralClustering(affinity="precomputed"),
        KFold(2, shuffle=True, random_state=0),
    )
    search = GridSearchCV(model, {"n_clusters": [2, 4]}, scoring="adjusted_rand_score", cv=folds)
    assert search.fit(graph, y).best_params_ == {"n_clusters": 2}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("kind", [SpectralClustering, SpectralEmbedding])
def test_frames_keep_their_names(library, kind):
    frame = library.DataFrame(dict(zip("abc", X.T, strict=True)))
    model = kind(3).set_output(transform=library.__name__)
    output = model.fit_transform(frame)
    assert isinstance(output, library.DataFrame)
    assert list(output.columns) == [f"{kind.__name__.lower()}{i}" for i in range(3)]
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        model.transform(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_a_frame_of_float32_gives_float32():
    assert SpectralEmbedding().fit_transform(pd.DataFrame(X.astype("f4"))).dtype == np.float32


@pytest.mark.parametrize("solver", [None, "amg", "arpack", "lobpcg"])
@pytest.mark.parametrize("rounding", ["auto", "kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("affinity", ["auto", "rbf", "nearest_neighbors"])
def test_solvers_and_roundings(solver, rounding, affinity):
    model = fit(X, 3, eigen_solver=solver, assign_labels=rounding, affinity=affinity)
    assert np.array_equal(model.labels_, Y)


@pytest.mark.parametrize("rounding", ["auto", "kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("n_components", [1, 2, 7, 300])
def test_any_number_of_components(rounding, n_components):
    model = fit(X, 3, assign_labels=rounding, n_components=n_components, n_init=2)
    assert set(model.labels_) == {0, 1, 2} and len(set(model.recut(5).labels_)) == 5
    assert model.transform(X).shape == (len(X), min(n_components, len(X)))


def overlap(first, second, power=1):
    return np.minimum(first, second).sum() ** power


@pytest.mark.parametrize(
    "options",
    [
        {"affinity": "rbf", "gamma": 0.1},
        {"affinity": "laplacian", "gamma": 0.3},
        {"affinity": "chi2", "gamma": 0.2},
        {"affinity": "poly", "gamma": 0.01, "degree": 2, "coef0": 0.5},
        {"affinity": "sigmoid", "gamma": 0.001, "coef0": 0},
        {"affinity": "linear"},
        {"affinity": "cosine"},
        {"affinity": overlap, "kernel_params": {"power": 2}},
        {"affinity": "nearest_neighbors", "n_neighbors": 7},
        {"affinity": "nearest_neighbors"},
        {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 7},
    ],
    ids=lambda options: getattr(options["affinity"], "__name__", options["affinity"]),
)
@pytest.mark.parametrize("sparse", [False, True])
def test_affinity_matrix_is_scikit_learns(options, sparse):
    needs_dense = options["affinity"] in ("chi2", overlap)
    data = sp.csr_array(X[::2]) if sparse and not needs_dense else X[::2]
    data = pairwise_distances(data) if "precomputed" in str(options["affinity"]) else data
    expected = sklearn.cluster.SpectralClustering(3, **options).fit(data).affinity_matrix_
    found = fit(data, 3, **options).affinity_matrix_
    assert sp.issparse(found) == sp.issparse(expected)
    np.testing.assert_allclose(to_dense(found), to_dense(expected), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"affinity": "rbf", "gamma": 0.5}, {"affinity": "nearest_neighbors", "n_neighbors": 12}],
)
def test_embedding_is_scikit_learns(options):
    data = np.random.default_rng(0).random((300, 2)) * [5, 3]
    expected = sklearn.manifold.SpectralEmbedding(random_state=0, **options).fit_transform(data)
    found = SpectralEmbedding(random_state=0, **options).fit_transform(data)
    np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("n_rows", [3000, 3001])
@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
def test_named_affinities_on_both_sides_of_exactness(n_rows, affinity):
    data, y = blobs([n_rows - 1000, 1000], width=60)
    model = fit(data, 2, affinity=affinity)
    assert np.array_equal(model.labels_, y) and model.affinity_matrix_.shape == (n_rows, n_rows)


@pytest.mark.parametrize("n_words", [255, 900, 30_000])
@pytest.mark.parametrize("metric", ["auto", "euclidean"])
def test_sparse_rows(n_words, metric):
    counts, y = documents(n_words=min(n_words, 900))
    counts.resize((len(y), n_words))
    model = fit(counts[::2], 3, metric=metric)
    assert model.diagnostics_["metric"] == metric.replace("auto", "cosine")
    assert agreement(model.labels_, y[::2]) > 0.95
    assert agreement(model.predict(counts[1::2]), y[1::2]) > 0.95
    assert np.array_equal(model.predict(counts[::2].toarray()), model.labels_)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_clusters", value) for value in [0, 2.5, True, "many", None, 251]),
        *((name, "wrong") for name in SpectralClustering().get_params() if name != "verbose"),
        *(
            (name, 0)
            for name in ["n_neighbors", "n_init", "n_components", "n_jobs", "max_clusters"]
        ),
        ("gamma", -1),
        ("eigen_tol", np.nan),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SpectralClustering(**{name: value}).fit(X)


def test_numpy_integers_serve_as_parameters():
    small = np.uint8
    model = fit(X, small(3), n_neighbors=small(12), n_init=small(2), n_components=small(3))
    assert np.array_equal(model.labels_, Y) and model.recut(small(130)).n_clusters_ == 130
    assert fit(X, min_clusters=small(2), max_clusters=small(255)).n_clusters_ == 3


def test_an_unfitted_model_says_so(tmp_path):
    model = SpectralClustering()
    calls = [(model.predict, X), (model.confidence, X), (model.recut, 2), (model.save, tmp_path)]
    for method, argument in calls:
        with pytest.raises(NotFittedError):
            method(argument)


def test_verbose_prints_each_stage(capsys):
    model = fit(X, 3, verbose=True)
    printed = capsys.readouterr().out
    stages = {line.partition(":")[0] for line in printed.splitlines()}
    assert stages == set(model.diagnostics_["seconds"])


@pytest.mark.parametrize(
    "options", [{"affinity": "rbf", "metric": "cosine"}, {"affinity": "cosine"}]
)
def test_kernels_of_directions_ignore_lengths(options):
    lengths = np.random.default_rng(0).lognormal(0, 2, (2, len(X), 1))
    model = fit(X * lengths[0], 3, **options)
    assert np.array_equal(model.labels_, Y) and np.array_equal(model.predict(X * lengths[1]), Y)


def test_a_polars_frames_names_are_checked():
    frame = pl.DataFrame(X[:, :2], schema=["a", "b"])
    model = fit(frame, 3)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.select("b", "a"))


@pytest.mark.parametrize("kind", [SpectralClustering, GraphLearningClustering])
def test_listing_or_showing_a_streamed_model_reads_no_rows(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("eigencut.neighbors.representatives.POOL_ROWS", len(X) // 2)
    np.save(tmp_path / "X.npy", X)
    model = kind(3, random_state=0).fit(tmp_path / "X.npy")
    (tmp_path / "X.npy").unlink()
    assert {"labels_", "summary_", "predict"} <= set(dir(model))
    assert kind.__name__ in model._repr_html_()
    with pytest.raises(ValueError, match="Cannot read rows"):
        _ = model.affinity_matrix_
