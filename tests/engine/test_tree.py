"""The tree of clusters: `linkage_`, `recut`, `split`, `merge` and `min_cluster_size`."""

import pickle
import time
from functools import cache, partial
from itertools import pairwise

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from engine_inputs import blobs, cliques, communities, documents, fit, fit_graph, same
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.exceptions import NotFittedError

import eigencut
from eigencut import (
    NHASC,
    AutoencoderClustering,
    GraphLearningClustering,
    SpectralClustering,
    TableClustering,
)

SIZES = (90, 80, 70, 60, 50, 40)
# Three pairs: the two of a pair touch, and the pairs are far apart.
CENTRES = [[0, 0], [5, 0], [40, 0], [45, 0], [0, 90], [5, 90]]
POINTS, TRUTH = blobs(SIZES, CENTRES)
NEW_POINTS = blobs(SIZES, CENTRES, seed=1)[0]
WORDS, NEW_WORDS = (documents(SIZES, seed=seed)[0] for seed in (0, 1))
GRAPH, NEW_NODES = (communities(SIZES, 0.3, 0.02, seed)[0] for seed in (0, 1))
AS_GRAPH = partial(SpectralClustering, affinity="precomputed")


def frame(points):
    return pd.DataFrame(points, columns=["a", "b"]).assign(side=np.where(TRUTH < 2, "l", "r"))


def with_blanks(matrix, columns=0):
    return sp.block_diag([matrix, sp.csr_array((7, columns))], format="csr")


KINDS = {
    "points": (SpectralClustering, POINTS, NEW_POINTS),
    "copies": (SpectralClustering, POINTS.round(), NEW_POINTS),
    "kernel": (partial(SpectralClustering, gamma=0.5), POINTS, NEW_POINTS),
    "sparse": (SpectralClustering, WORDS, NEW_WORDS),
    "blank rows": (SpectralClustering, with_blanks(WORDS), with_blanks(NEW_WORDS)),
    "sampled sparse": (SpectralClustering, WORDS, NEW_WORDS),
    "graph": (AS_GRAPH, GRAPH, NEW_NODES),
    "lone nodes": (AS_GRAPH, with_blanks(GRAPH, 7), with_blanks(NEW_NODES, 7)),
    "components": (AS_GRAPH, cliques(*SIZES)[0], NEW_NODES),
    "table": (TableClustering, frame(POINTS), frame(NEW_POINTS)),
    "file": (SpectralClustering, POINTS, NEW_POINTS),
    "dask": (SpectralClustering, da.from_array(POINTS, (100, 2)), NEW_POINTS),
    "nhasc": (NHASC, POINTS, NEW_POINTS),
    "graph learning": (GraphLearningClustering, POINTS, NEW_POINTS),
    "autoencoder": (partial(AutoencoderClustering, n_steps=30), POINTS, NEW_POINTS),
    "svd": (partial(AutoencoderClustering, solver="svd"), POINTS, NEW_POINTS),
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request, tmp_path_factory):
    """A function that fits, the rows that it fits on, and new rows."""
    estimator, rows, new = KINDS[request.param]
    if request.param == "file":
        np.save(rows := tmp_path_factory.mktemp("rows") / "rows.npy", POINTS)

    @cache
    def fitted(count=6, **options):
        with pytest.MonkeyPatch.context() as patch:
            if request.param in ("file", "dask", "sampled sparse"):
                patch.setattr("eigencut.neighbors.representatives.POOL_ROWS", 250)
                patch.setattr("eigencut.neighbors.representatives.MOST_SPARSE_NODES", 250)
            return estimator(count, random_state=0, **options).fit(rows)

    return fitted, rows, new


def labels(model):
    return np.asarray(model.labels_)


def nests(fine, broad):
    return len(np.unique([fine, broad], axis=1).T) == len(np.unique(fine))


def assert_sound(model, count, rows):
    """What holds for any fitted model."""
    sizes = np.bincount(labels(model))
    assert model.n_clusters_ == len(sizes) == count
    assert (np.diff(sizes) <= 0).all()
    assert [each["size"] for each in model.summary_] == sizes.tolist()
    assert all(0 <= each["stability"] <= 1 + 1e-6 for each in model.summary_)
    for each in model.summary_:
        assert set(labels(model)[each["typical_rows"]]) == {each["cluster"]}
    assert_array_equal(model.predict(rows), labels(model))
    chances = np.asarray(model.predict_proba(rows))
    assert_array_equal(chances[np.arange(len(chances)), labels(model)], chances.max(axis=1))
    assert model.linkage_.shape == (count - 1, 4)
    if count > 1:
        assert hierarchy.is_valid_linkage(model.linkage_, throw=True)
        assert (np.diff(model.linkage_[:, 2], prepend=0) > 0).all()
        assert hierarchy.to_tree(model.linkage_).count == count


def derived(model):
    return model.recut(2), model.recut(11), model.split(1), model.merge([0, 3, 5])


def test_scipy_cuts_the_linkage_where_recut_does(kind):
    fitted, _, _ = kind
    for model in (fitted(), *derived(fitted())):
        for count in range(1, model.n_clusters_ + 1):
            flat = hierarchy.fcluster(model.linkage_, count, "maxclust")
            assert same(flat[labels(model)], labels(model.recut(count)))


def test_all_levels_nest_for_training_rows_and_for_new_ones(kind):
    fitted, rows, new = kind
    levels = {count: fitted().recut(count) for count in (1, 2, 3, 5, 6, 7, 12, 25)}
    assert_array_equal(labels(levels[6]), labels(fitted()))
    for count, level in levels.items():
        assert_sound(level, count, rows)
        assert level.get_params()["n_clusters"] == count
    for broad, fine in pairwise(levels.values()):
        assert nests(labels(fine), labels(broad))
        assert nests(fine.predict(new), broad.predict(new))


def test_the_way_to_a_level_does_not_matter(kind):
    model = kind[0]()
    assert same(labels(model.recut(15).recut(6)), labels(model))
    for steps in ((15, 3), (4, 2), (9, 15), (15, 9)):
        stepwise = model.recut(steps[0]).recut(steps[1])
        assert same(labels(stepwise), labels(model.recut(steps[1])))


@pytest.mark.parametrize("cluster", [0, np.int64(5)])
def test_split_changes_one_cluster(kind, cluster):
    fitted, rows, _ = kind
    before, after = labels(fitted()), fitted().split(cluster)
    assert_sound(after, 7, rows)
    assert nests(labels(after), before)
    assert len(set(labels(after)[before == cluster])) == 2
    assert same(labels(after.recut(6)), before)


def test_merge_changes_only_the_named_clusters(kind):
    fitted, rows, _ = kind
    before = labels(fitted())
    for named in ([4, 1], {0, 2, 5}, np.arange(6)):
        after = fitted().merge(named)
        assert_sound(after, 7 - len(named), rows)
        assert same(labels(after), np.where(np.isin(before, list(named)), 9, before))


def test_the_first_model_is_left_as_it_was(kind):
    model = kind[0]()
    before = labels(model).copy(), model.linkage_, model.summary_, model.get_params()
    for other in derived(model):
        assert type(other) is type(model)
        assert other.summary_ != model.summary_
    np.testing.assert_equal(
        (labels(model), model.linkage_, model.summary_, model.get_params()), before
    )


def test_each_saves_loads_and_predicts(kind, tmp_path):
    fitted, rows, new = kind
    for model in (fitted(), *derived(fitted()), fitted(4, min_cluster_size=65)):
        model.save(tmp_path / "model")
        for copy in (eigencut.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert_array_equal(copy.predict(rows), labels(model))
            assert_array_equal(copy.predict(new), model.predict(new))
            assert_allclose(copy.linkage_, model.linkage_)
            assert (copy.summary_, copy.candidates_) == (model.summary_, model.candidates_)
            finer = model.n_clusters_ + (copy.min_cluster_size is None)
            assert_array_equal(copy.recut(finer).predict(new), model.recut(finer).predict(new))


@pytest.mark.parametrize(("count", "least"), [(6, 20), (4, 65), (3, 85), (2, 150), (5, 55)])
def test_a_given_count_of_clusters_that_are_all_large_enough(kind, count, least):
    fitted, rows, _ = kind
    model = fitted(count, min_cluster_size=least)
    assert_sound(model, count, rows)
    assert np.bincount(labels(model)).min() >= least


@pytest.mark.parametrize("least", [1, 55, 100, 200, 390])
def test_a_chosen_count_of_clusters_that_are_all_large_enough(kind, least):
    fitted, rows, _ = kind
    if type(fitted())().n_clusters != "auto":
        pytest.skip("the method takes its count")
    model = fitted("auto", min_cluster_size=least)
    assert_sound(model, model.n_clusters_, rows)
    assert np.bincount(labels(model)).min() >= least
    counts = [each["n_clusters"] for each in model.candidates_]
    assert counts[0] == model.n_clusters_
    assert len(set(counts)) == len(counts)
    # Every candidate is an offer that recut can keep.
    for count in counts:
        assert np.bincount(labels(model.recut(count))).min() >= least


def test_near_clusters_merge_first_and_a_pair_splits_in_its_two():
    assert same(fit(POINTS, 6).recut(3).labels_, TRUTH // 2)
    assert same(fit(POINTS, 6).recut(2).labels_, TRUTH // 4)
    X, y = blobs((60, 50, 40, 30), [[0, 0], [12, 0], [90, 0], [102, 0]])
    assert same(fit(X, 2).recut(4).labels_, y)
    assert same(fit(X, 1).recut(4).labels_, y)
    assert same(fit(X, 2).split(1).labels_, np.where(y == 1, 0, y))


def test_a_small_group_joins_its_neighbour():
    X, y = blobs((100, 90, 8), [[0, 0], [60, 0], [80, 0]])
    assert same(fit(X, 3).labels_, y)
    assert same(fit(X, min_cluster_size=9).labels_, y > 0)
    assert same(fit(X, 3, min_cluster_size=8).labels_, y)


def test_outliers_stay_outside_at_every_level():
    X = np.vstack([POINTS, [[900, 900], [-700, 300]]])
    model = fit(X, 6, outliers=True)
    assert model.labels_[-2:].tolist() == [-1, -1]
    for other in (*derived(model), fit(X, 4, outliers=True, min_cluster_size=90)):
        assert_array_equal(other.labels_ < 0, model.labels_ < 0)
        assert_array_equal(other.predict(X), other.labels_)


def test_a_weight_counts_as_rows():
    X, y = blobs((100, 90, 8), [[0, 0], [60, 0], [90, 0]])
    weights = np.where(y == 2, 10.0, 1.0)
    assert same(fit(X, 3, weights, min_cluster_size=80).labels_, y)
    light = fit(X, 3, np.where(y == 2, 0.5, 1.0), min_cluster_size=8)
    assert np.bincount(light.labels_, np.where(y == 2, 0.5, 1.0)).min() >= 8
    with pytest.raises(ValueError, match="needs 200 rows for 2 clusters, but X has 99"):
        fit(X, 2, 0.5, min_cluster_size=100)


def test_rows_of_no_weight_fill_no_cluster():
    X, y = blobs((100, 90, 50))
    weights = np.where(y == 2, 0.0, 1.0)
    for model in (fit(X, 3, weights, min_cluster_size=20), fit(X, 2, weights).recut(9)):
        assert np.bincount(model.labels_, weights, model.n_clusters_).min() > 0


@pytest.mark.parametrize(("count", "least"), [(2, 195), (3, 130), (6, 65), (10, 30), (20, 15)])
@pytest.mark.parametrize("name", ["points", "sparse", "graph", "components"])
def test_a_tight_size_is_met_where_it_can_be(name, count, least):
    estimator, rows, _ = KINDS[name]
    model = estimator(count, min_cluster_size=least, random_state=0).fit(rows)
    assert model.n_clusters_ == count
    assert np.bincount(model.labels_).min() >= least


def test_min_clusters_holds_beside_a_size():
    model = fit(POINTS, min_clusters=5, min_cluster_size=60)
    assert model.n_clusters_ >= 5
    assert np.bincount(model.labels_).min() >= 60


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: fit(POINTS, 4, min_cluster_size=100), "needs 400 rows for 4 clusters"),
        (lambda: fit(POINTS, min_cluster_size=391), "needs 391 rows for 1 cluster,"),
        (lambda: fit(POINTS, min_clusters=4, min_cluster_size=100), "min_cluster_size=100"),
        (lambda: fit(POINTS, min_cluster_size=0), "at least 1"),
        (lambda: fit(POINTS, min_cluster_size=0.1), "an integer"),
        (lambda: fit([[0]] * 9 + [[1]], 2, min_cluster_size=2), "only 1 cluster"),
        (lambda: fit(POINTS, 3, min_cluster_size=80).recut(5), "min_cluster_size=80"),
        (lambda: fit(POINTS, 3, min_cluster_size=80).split(2), "min_cluster_size=80"),
        (lambda: fit([[0]] * 9 + [[1]], 2).split(0), "one distinct row"),
        (lambda: fit([[0]] * 9 + [[1]], 2).recut(3), "only 2 distinct rows"),
        (lambda: fit(POINTS, 3).recut(0), "at least 1"),
        (lambda: fit(POINTS, 3).recut("auto"), "an integer"),
        (lambda: fit(POINTS, 3).recut(391), "more than the number of rows"),
        (lambda: fit(POINTS, 3).split(3), "clusters are 0 to 2"),
        (lambda: fit(POINTS, 3).split(-1), "clusters are 0 to 2"),
        (lambda: fit(POINTS, 3).split([0, 1]), "clusters are 0 to 2"),
        (lambda: fit(POINTS, 3).merge([1, 1]), "2 or more different"),
        (lambda: fit(POINTS, 3).merge(1), "2 or more different"),
        (lambda: fit(POINTS, 3).merge([0, 1.0]), "names 1.0"),
    ],
)
def test_an_impossible_request_names_its_cause(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


@pytest.mark.parametrize("estimator", [SpectralClustering(), TableClustering(), NHASC()], ids=str)
def test_there_is_no_tree_before_a_fit(estimator):
    assert not hasattr(estimator, "linkage_")
    for method, argument in (("recut", 2), ("split", 0), ("merge", [0, 1])):
        with pytest.raises(NotFittedError):
            getattr(estimator, method)(argument)


@pytest.mark.parametrize(
    "model", [lambda: fit(POINTS[:30], 2), lambda: fit_graph(cliques(9, 6)[0], 2)]
)
def test_the_tree_goes_down_to_single_rows(model):
    n_rows = len(model().labels_)
    single = model().recut(n_rows)
    assert sorted(single.labels_) == list(range(n_rows))
    assert hierarchy.is_valid_linkage(single.linkage_)


def test_thousands_of_clusters_take_seconds():
    centres = 8 * np.indices((50, 40)).reshape(2, -1).T
    X = blobs([6] * len(centres), centres)[0]
    few, many = fit(X, 2), fit(X, 2000)
    few.recut(3), fit(X[:600], 20, min_cluster_size=25).linkage_  # compiles
    attempts = {
        "linkage_": lambda: many.linkage_,
        "up": lambda: many.recut(10),
        "down": lambda: few.recut(2000),
        "split": lambda: many.split(0),
        "merge": lambda: many.merge([0, 1]).linkage_,
    }
    for name, attempt in attempts.items():
        start = time.process_time()
        attempt()
        assert time.process_time() - start < 10, name
