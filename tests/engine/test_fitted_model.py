"""Choosing the count, recutting, placing new rows, weights and the summary."""

import numpy as np
import pytest
from engine_inputs import agreement, blobs, communities, documents, fit, fit_graph, rings, same
from sklearn.datasets import load_digits

from eigencut import SpectralEmbedding
from eigencut.sources.rows import to_dense

pytestmark = pytest.mark.filterwarnings("error")
X, Y = blobs([200, 150, 100, 50], [[0, 0], [20, 0], [100, 0], [100, 40]])
KINDS = {
    "dense": (X, {}),
    "wide": (load_digits().data[:700], {}),
    "condensed": (blobs([7000, 6000], [[0, 0], [4, 0]])[0], {}),
    "cosine": (X + 1, {"metric": "cosine"}),
    "kernel": (X, {"affinity": "rbf"}),
    "sparse": (documents()[0], {}),
    "graph": (communities((60, 50, 40), 0.2, 0.05)[0], {"affinity": "precomputed"}),
}


def test_the_count_is_found_and_its_rivals_are_ranked():
    model = fit(X)
    assert np.array_equal(model.labels_, Y)
    scores = [candidate["score"] for candidate in model.candidates_]
    assert model.candidates_[0]["n_clusters"] == 4 and scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(("least", "most"), [(1, 1), (1, 3), (2, 2), (6, 9), (7, None), (1, 9999)])
def test_the_count_keeps_to_its_bounds(least, most):
    model = fit(X, min_clusters=least, max_clusters=most)
    counts = [model.n_clusters_] + [candidate["n_clusters"] for candidate in model.candidates_]
    assert least <= min(counts) and max(counts) <= (most or len(X))


def test_bounds_that_cross_are_refused():
    with pytest.raises(ValueError, match=r"max_clusters.*at least 5"):
        fit(X, min_clusters=5, max_clusters=3)


def test_a_hundred_blobs_are_found_unprompted():
    data, y = blobs([40] * 100, 15 * np.indices((10, 10)).reshape(2, -1).T)
    assert same(fit(data).labels_, y)


@pytest.mark.parametrize("shape", [(30, 2), (400, 2), (2000, 2), (1000, 10), (500, 100)])
def test_one_cloud_is_one_cluster(shape):
    assert fit(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


def test_the_count_of_a_graph_and_of_text():
    graph, y = communities((60, 50, 40))
    assert same(fit_graph(graph).labels_, y)
    counts, y = documents()
    assert same(fit(counts).labels_, y)


@pytest.mark.parametrize("rounding", ["auto", "kmeans"])
def test_recut_gives_a_new_model_without_a_search(rounding):
    model = fit(X, 4, assign_labels=rounding)
    summary = model.summary_
    for count in [1, 2, 4, 9, 80]:
        other = model.recut(count)
        assert other.n_clusters == other.n_clusters_ == len(other.summary_) == count
        assert np.array_equal(other.predict(X), other.labels_)
        assert "neighbours" not in other.diagnostics_["seconds"]
    assert np.array_equal(model.labels_, Y) and model.summary_ == summary
    with pytest.raises(ValueError, match="501"):
        model.recut(501)


def test_a_coarser_recut_joins_the_nearest():
    assert same(fit(X).recut(2).labels_, Y > 1)


def test_a_refit_forgets_the_old_summary():
    model = fit(X, 4)
    assert len(model.summary_) == 4
    assert len(model.set_params(n_clusters=2).fit(X).summary_) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_placed_alone_as_in_a_batch(kind):
    data, options = KINDS[kind]
    model = fit(data, 3, **options)
    assert np.array_equal(model.predict(data), model.labels_)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    new = to_dense(0.55 * data[:24] + 0.45 * data[-24:])  # a midpoint would be an exact tie
    for rows in (data[:24], new):
        for method in (model.predict, model.confidence, model.transform):
            alone = np.concatenate([method(rows[[row]]) for row in range(24)])
            np.testing.assert_allclose(alone, method(rows), atol=1e-4)
    assert 0 <= model.confidence(new).min() <= model.confidence(new).max() <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_transform_returns_the_training_embedding(kind):
    data, options = KINDS[kind]
    model = SpectralEmbedding(3, random_state=0, **options).fit(data)
    scale = np.abs(model.embedding_).max()
    np.testing.assert_allclose(model.transform(data), model.embedding_, atol=1e-3 * scale)


def test_confidence_is_low_on_boundaries_and_far_away():
    data, _ = blobs([1000, 1000], [[-2.5, 0], [2.5, 0]])
    model = fit(data, 2)
    line = np.column_stack([np.linspace(-2.5, 2.5, 101), np.zeros(101)])
    confidence, labels = model.confidence(line), model.predict(line)
    assert min(confidence[[0, -1]]) > 0.9 and confidence[np.argmax(labels != labels[0])] < 0.6
    assert model.confidence([[0, 50], [1e30, 0], [-1e300, 1e300]]).max() < 0.01


@pytest.mark.parametrize("kind", ["dense", "wide", "sparse", "kernel"])
def test_weights_act_as_repeats(kind):
    data, options = KINDS[kind]
    weights = np.random.default_rng(0).integers(4, size=data.shape[0])
    copies = np.arange(len(weights)).repeat(weights)
    weighted, repeated = fit(data, 3, weights, **options), fit(data[copies], 3, **options)
    assert np.array_equal(weighted.labels_[copies], repeated.labels_)
    assert [c["size"] for c in weighted.summary_] == [c["size"] for c in repeated.summary_]
    assert np.array_equal(weighted.predict(data), weighted.labels_)


def test_graph_nodes_without_weight_follow_their_links():
    graph, y = communities((60, 40))
    model = fit_graph(graph, 2, sample_weight=np.arange(100) % 10 > 0)
    assert np.array_equal(model.labels_, y) and np.array_equal(model.predict(graph), y)
    assert model.diagnostics_["n_isolated"] == 0


@pytest.mark.parametrize("weight", [1e-30, 1e-3, 1e4, 1e30])
def test_the_unit_of_the_weights_does_not_matter(weight):
    data, y = rings(600)
    assert same(fit(data, 2, np.full(600, weight)).labels_, y)


@pytest.mark.parametrize(
    "weights", [-np.ones(500), np.zeros(500), np.ones(3), np.full(500, np.nan)]
)
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(X, 2, weights)


def test_the_summary_of_a_graph():
    graph, y = communities((60, 40), 0.5, 0.03)
    volumes = np.bincount(y, graph.sum(1))
    for number, cluster in enumerate(fit_graph(graph, 2).summary_):
        assert (cluster["cluster"], cluster["size"]) == (number, np.sum(y == number))
        assert cluster["conductance"] == pytest.approx(graph[:60, 60:].sum() / volumes.min())
        assert y[cluster["typical_rows"]].tolist() == [number] * 5


@pytest.mark.parametrize("kind", KINDS)
def test_typical_rows_belong_to_their_cluster(kind):
    data, options = KINDS[kind]
    model = fit(data, 3, **options)
    for number, cluster in enumerate(model.summary_):
        assert set(model.labels_[cluster["typical_rows"]]) == {number}


@pytest.mark.parametrize("place", ["first", "last", "periodic", "scattered"])
def test_a_distant_group_of_one_row_in_ten_thousand(place):
    n_rows, rng = 1_000_000, np.random.default_rng(0)
    data, y = rng.standard_normal((n_rows, 2), np.float32), np.arange(n_rows) // 600_000
    rare = {
        "first": slice(100),
        "last": slice(-100, None),
        "periodic": slice(1, None, 10_000),
        "scattered": rng.choice(n_rows, 100, replace=False),
    }
    y[rare[place]] = 2
    data += np.float32([[0, 0], [14, 0], [7, 60]])[y]
    labels = fit(data, 3).labels_
    assert np.array_equal(labels == 2, y == 2) and agreement(labels[::50], y[::50]) > 0.999


@pytest.mark.parametrize("weight", [1 / 808, 100])
def test_a_tiny_group_is_kept_under_any_unit_of_weight(weight):
    data, y = blobs([500, 300, 8])
    assert np.array_equal(fit(data, 3, np.full(808, weight)).labels_, y)
