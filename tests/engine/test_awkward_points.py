"""Rows of features that have tripped other libraries."""

import re
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, documents, fit, rings, same
from sklearn.datasets import make_moons

from eigencut import SpectralEmbedding

pytestmark = pytest.mark.filterwarnings("error")
# Both sides of the switches to a multilevel solve, to cells, to landmarks and to condensing.
SIZES = [200, 201, 512, 513, 3000, 3001, 12_000, 12_001]


@pytest.mark.parametrize("n_rows", [*SIZES, 200_000, 200_001])
def test_rings_are_separated_and_predicted_at_every_size(n_rows):
    X, y = rings(n_rows)
    model = fit(X, 2)
    assert same(model.labels_, y)
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize("n_clusters", [2, "auto"])
def test_moons(n_rows, n_clusters):
    X, y = make_moons(n_rows, noise=0.05, random_state=0)
    assert same(fit(X, n_clusters).labels_, y)


@pytest.mark.parametrize("n_rows", [200, 13_000])
@pytest.mark.parametrize(
    ("factor", "shift"), [(1e3, 0), (1e-6, 0), (1, 1e6), (1e200, 0), (1e-200, 0)]
)
def test_units_do_not_matter(n_rows, factor, shift):
    X, y = rings(n_rows)
    assert same(fit(X * factor + shift, 2).labels_, y)


@pytest.mark.parametrize("affinity", ["rbf", "laplacian"])
@pytest.mark.parametrize(("n_rows", "gamma"), [(200, 1e3), (200, 10), (3001, 1e5)])
def test_underflowing_gamma_is_refused_with_a_value_that_works(affinity, n_rows, gamma):
    X, y = rings(n_rows)
    with pytest.raises(ValueError, match="gamma") as error:
        fit(X * 1e5, 2, affinity=affinity, gamma=gamma)
    suggested = float(re.search(r"gamma=([-+.e\d]+)", str(error.value))[1])
    assert same(fit(X * 1e5, 2, affinity=affinity, gamma=suggested).labels_, y)


@pytest.mark.parametrize("gamma", [0.02, 0.1, 1])
def test_gamma_that_links_almost_nothing_is_refused(gamma):
    X, _ = blobs([100, 100])
    X[1] = X[0] + 1e-4
    with pytest.raises(ValueError, match="gamma="):
        fit(X * 1e4, 2, gamma=gamma)


def test_large_rbf_is_approximated_in_bounded_memory():
    X, y = blobs([30_000, 27_600])
    tracemalloc.start()
    model = fit(X, 2, affinity="rbf")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert same(model.labels_, y)
    assert "representatives" in model.diagnostics_["approximation"]
    assert peak < 600e6


@pytest.mark.parametrize("size", [40, 400, 5000])
def test_three_distant_blobs(size):
    X, y = blobs([size] * 3, [[0, 0], [40, 0], [200, 0]])
    assert same(fit(X, 2).labels_, y == 2)
    assert same(fit(X, 3).labels_, y)
    labels = fit(X, 5).labels_
    assert len(set(labels)) == len(set(zip(labels, y, strict=True))) == 5


@pytest.mark.parametrize("size", [150, 1000, 7000])
@pytest.mark.parametrize("seed", range(3))
def test_stray_pairs_use_up_no_cluster(size, seed):
    X, y = blobs([size, size], seed=seed)
    rng = np.random.default_rng(seed)
    strays = rng.uniform(-300, 300, (20, 2)).repeat(2, axis=0) + rng.normal(0, 0.1, (40, 2))
    assert same(fit(np.vstack([X, strays]), 2).labels_[: len(y)], y)


@pytest.mark.parametrize("sizes", [(500, 300, 8), (100, 60, 8), (9000, 5000, 30)])
@pytest.mark.parametrize("width", [2, 20])
def test_a_tiny_group_is_a_cluster(sizes, width):
    X, y = blobs(sizes, width=width)
    assert np.array_equal(fit(X, 3).labels_, y)


@pytest.mark.parametrize("jitter", [0, 1e-9])
@pytest.mark.parametrize("copies", [60, 20_000])
def test_copies_share_a_label_and_a_node(jitter, copies):
    X, y = blobs([150, 150])
    extra = X[0] + jitter * np.random.default_rng(0).normal(size=(copies, 2))
    model = fit(np.vstack([X, extra]), 2)
    assert same(model.labels_, np.append(y, [0] * copies))
    assert model.diagnostics_["n_representatives"] == 300


@pytest.mark.parametrize("affinity", ["auto", "rbf", "nearest_neighbors"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("copies", [10, 1100])
def test_more_clusters_than_distinct_rows(affinity, form, copies):
    X = form(np.eye(3, 300).repeat(copies, axis=0))
    with pytest.raises(ValueError, match=r"5 clusters.* 3 distinct"):
        fit(X, 5, affinity=affinity)


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("affinity", ["auto", "rbf", "nearest_neighbors", "poly"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_very_few_rows(affinity, form, n_rows):
    X = form(np.random.default_rng(0).random((n_rows, 300)))
    for count in ["auto", *range(1, n_rows + 1)]:
        model = fit(X, count, affinity=affinity)
        assert set(model.labels_) == set(range(model.n_clusters_ if count == "auto" else count))
        assert np.array_equal(model.predict(X), model.labels_)
        assert np.isfinite(model.transform(X)).all() and np.isfinite(model.confidence(X)).all()
        assert sum(cluster["size"] for cluster in model.summary_) == n_rows
        assert model.affinity_matrix_.shape == (n_rows, n_rows)
    embedding = SpectralEmbedding(affinity=affinity).fit_transform(X)
    assert embedding.shape == (n_rows, 2) and np.isfinite(embedding).all()


@pytest.mark.parametrize("options", [{}, {"n_neighbors": 50}, {"affinity": "rbf"}])
def test_two_groups_of_three(options):
    X, y = blobs([3, 3])
    assert same(fit(X, 2, **options).labels_, y)


@pytest.mark.parametrize("value", [0, 7.5])
def test_identical_rows_are_one_cluster(value):
    assert not fit(np.full((40, 60), value)).labels_.any()


@pytest.mark.parametrize("form", [sp.csr_array, lambda X: X.toarray(), lambda X: X[:, ::4]])
@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors", "cosine"])
def test_zero_rows_join_the_largest_cluster_under_cosine(form, affinity):
    X, _ = documents()
    X = form(sp.vstack([X, sp.csr_array((2, X.shape[1]))], format="csr"))
    model = fit(X, 3, metric="cosine", affinity=affinity, n_neighbors=70)
    assert model.diagnostics_["n_unplaced"] >= 2
    assert not model.labels_[-2:].any() and not model.predict(X[-2:]).any()
    assert not model.confidence(X[-2:]).any() and not model.transform(X[-2:]).any()


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_only_zero_rows_under_cosine(form):
    with pytest.raises(ValueError, match="all zeros"):
        fit(form(np.zeros((9, 300))), 2, metric="cosine")


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sp.csc_array, pd.DataFrame])
@pytest.mark.parametrize("shape", [(50, 4), (50, 300), (210_000, 4)])
def test_the_first_bad_value_is_named(value, name, form, shape):
    X = np.random.default_rng(0).random(shape)
    model = fit(form(X[:30]), 2)
    X[37, 2] = X[-1, 0] = X[41, 1] = value
    for call in (model.predict, model.transform, model.confidence, model.fit):
        with pytest.raises(ValueError, match=f"{name} at row 37, column 2"):
            call(form(X))


def test_a_bad_value_is_found_in_a_row_without_weight():
    X, _ = blobs([20, 20])
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="row 5, column 1"):
        fit(X, 2, sample_weight=np.arange(40) != 5)


def read_only(X):
    X.flags.writeable = False
    return X


FORMS = {
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[:, ::-1],
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "Polars": pl.DataFrame,
    "sparse": sp.csr_matrix,
    "sparse bool": lambda X: sp.coo_array(X > 0),
    "sparse uint8": lambda X: sp.csr_array(X.astype("u1")),
} | {
    dtype: lambda X, dtype=dtype: X.astype(dtype)
    for dtype in ["f2", "f4", ">f8", "longdouble", "u1", "i8", "bool", "object"]
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"affinity": "rbf"}, {"affinity": "poly"}]
)
@pytest.mark.parametrize("width", [40, 300])
def test_any_form_is_accepted_and_left_alone(form, options, width):
    y = np.arange(80) % 2
    chance = np.where(np.arange(width) % 2 == y[:, None], 0.9, 0.1)
    values = 200.0 * (np.random.default_rng(0).random(chance.shape) < chance)
    X, before = FORMS[form](values.copy()), FORMS[form](values.copy())
    model = fit(X, 2, **options)
    assert same(model.labels_, y) and same(model.predict(X), y)
    assert (before != X).nnz == 0 if sp.issparse(X) else np.array_equal(X, before)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), "0 sample"),
        (np.empty((3, 0)), "0 feature"),
        (np.arange(5.0), "2D array"),
        (np.ones((3, 3, 3)), "dim 3"),
        ([["a", "b"], ["c", "d"]], "text"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "text"),
        (np.ones((4, 2), complex), "Complex"),
        (np.ma.masked_equal(np.eye(3), 1), "row 0, column 0"),
    ],
)
def test_input_that_is_no_table_of_numbers(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X, 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [3, 32, 256])
def test_one_cloud_of_unit_vectors(metric, width):
    X, _ = blobs([50], [np.full(width, 3)])
    assert fit(X / np.linalg.norm(X, axis=1, keepdims=True), metric=metric).n_clusters_ == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("sizes", [(9, 9, 9, 9), (14, 10, 7, 5)])
def test_four_speakers_with_a_shared_offset(metric, sizes):
    rng = np.random.default_rng(1)
    X, y = blobs(sizes, 20 * rng.normal(size=256) + 1.5 * rng.normal(size=(4, 256)))
    assert same(fit(X, metric=metric).labels_, y)


@pytest.mark.parametrize("far", [1e4, 1e9, 1e30])
@pytest.mark.parametrize("width", [2, 60])
def test_one_wild_row_does_not_hide_the_clusters(far, width):
    X, y = blobs([150, 150], width=width)
    X[7] = far
    assert agreement(fit(X, 2).labels_, y) > 0.98


def test_a_silenced_warning_is_kept_in_the_diagnostics():
    X, _ = blobs([50, 50])
    with pytest.warns(UserWarning) as caught:
        fit(X, 2, affinity="nearest_neighbors")
    with warnings.catch_warnings(action="ignore"):
        model = fit(X, 2, affinity="nearest_neighbors")
    assert model.diagnostics_["warnings"] == [str(warning.message) for warning in caught]


@pytest.mark.parametrize("affinity", ["rbf", "laplacian"])
def test_one_wild_row_does_not_set_gamma(affinity):
    X, y = blobs([150, 150])
    assert same(fit(np.vstack([X, [1e9, 1e9]]), 2, affinity=affinity).labels_[:-1], y)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [5, 100])
def test_multiples_of_a_row_are_copies_under_cosine(dtype, width):
    X = np.outer(np.arange(1, 200), np.random.default_rng(0).random(width)).astype(dtype)
    with pytest.raises(ValueError, match="only 1 distinct"):
        fit(X, 3, metric="cosine")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_constant", [9, 10, 499])
def test_constant_columns_change_no_label(n_constant, seed):
    X, _ = blobs([100] * 3, [[0], [4], [8]], seed=seed)
    assert agreement(fit(np.pad(X, [(0, 0), (0, n_constant)]), 3).labels_, fit(X, 3).labels_) > 0.95


def test_a_document_of_unseen_words_has_no_confidence():
    X, _ = documents()
    model = fit(sp.hstack([X, sp.csr_array((X.shape[0], 5))], "csr"), 3)
    assert model.confidence(sp.csr_array(np.eye(1, X.shape[1] + 5, X.shape[1]))) == [0]


def test_a_kernel_names_its_limit_on_clusters():
    with pytest.raises(ValueError, match="at most 3,000 rows"):
        fit(blobs([4000])[0], 3001, affinity="rbf")


@pytest.mark.parametrize("seed", range(3))
def test_the_default_gamma_parts_small_noisy_moons(seed):
    X, y = make_moons(200, noise=0.08, random_state=seed)
    assert agreement(fit(X, 2, affinity="rbf").labels_, y) > 0.95
