"""Small inputs whose groups are plain to see, and the labelled data that scikit-learn ships."""

import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, communities, fit
from sklearn import datasets
from sklearn.feature_extraction.image import img_to_graph
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

pytestmark = pytest.mark.filterwarnings("ignore:Graph is not fully connected")
GRAPH, COSINE = {"affinity": "precomputed"}, {"metric": "cosine"}


def apart(count, width, distance):
    return np.eye(count, width) * distance / 2**0.5


def small_far_groups(rng):
    return *blobs([5000, 20, 20], apart(3, 10, 13), seed=rng), {}


def more_groups_than_the_usual_components(rng):
    return *blobs([20] * 100, apart(100, 100, 14), seed=rng), {}


def identities_with_few_photos(rng):
    sizes = np.minimum(2 + 4 * rng.pareto(1.2, 40), 100).astype(int)
    return *blobs(sizes, rng.normal(size=(40, 128)) / 0.6, seed=rng), COSINE


def quiet_speakers(rng):
    return *blobs([300, 40, 20, 10, 6], rng.normal(size=(5, 192)) / 0.8, seed=rng), COSINE


def three_modes_in_one_column(rng):
    return *blobs([700] * 3, [[0], [7], [14]], seed=rng), {}


def a_tight_centre_and_four_loose_corners(rng):
    y = np.repeat(np.arange(5), [80, 40, 35, 25, 20])
    centres = 4 * np.array([[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])
    return centres[y] + np.where(y, 1.8, 1.2)[:, None] * rng.uniform(-1, 1, (len(y), 2)), y, {}


def one_column_of_groups_and_one_of_noise(rng):
    y = np.arange(200) // 100
    return scale(np.column_stack([15 * y + rng.random(200), rng.normal(size=200)])), y, {}


def purchases_stored_dense(rng):
    y, X = rng.integers(4, size=800), np.zeros((800, 400))
    for row, group in zip(X, y, strict=True):
        chance = np.where(np.arange(400) % 4 == group, 25, 1)
        row[rng.choice(400, 5 + rng.poisson(6), False, chance / chance.sum())] = 1
    return X, y, {}


def a_large_and_a_small_component(rng):
    large, small = (communities([size], 12 / size, seed=rng)[0] for size in (1500, 30))
    return sp.block_diag([large, small], "csr"), np.repeat([0, 1], [1500, 30]), GRAPH


def one_heavy_edge(rng):
    matrix, y = communities([200] * 4, 0.06, 0.001, rng)
    matrix[0, -1] = matrix[-1, 0] = 1e4
    return matrix, y, GRAPH


def communities_beside_fragments(rng):
    matrix, y = communities([200, 200], 0.05, 0.003, rng)
    matrix = sp.block_diag([matrix] + [1 - np.eye(n) for n in rng.integers(2, 5, 130)], "csr")
    return matrix, np.pad(y, (0, matrix.shape[0] - 400), constant_values=-1), GRAPH


def discs_in_an_image(rng):
    row, column = np.indices((50, 60))
    y = (np.hypot(row - 14, column - 15) < 10) + 2 * (np.hypot(row - 33, column - 40) < 12)
    pixels = img_to_graph((y > 0) + rng.normal(0, 0.1, y.shape))
    pixels.data = np.exp(-pixels.data / pixels.data.std())
    return pixels, y.ravel(), GRAPH


def a_hundred_topics(rng):
    y, zipf = np.arange(100).repeat(30), 1 / np.arange(1, 5001)
    common = rng.choice(5000, (len(y), 40), p=zipf / zipf.sum())
    own = 5000 + 100 * y[:, None] + rng.integers(100, size=common.shape)
    words = np.where(rng.random(common.shape) < 0.5, own, common).ravel()
    counts = sp.csr_matrix((np.ones(len(words)), (np.arange(len(y)).repeat(40), words)))
    return TfidfTransformer().fit_transform(counts), y, {}


def small_far_group_with_named_neighbours(rng):
    return *blobs([2000, 20], apart(2, 2, 12), seed=rng), {"affinity": "nearest_neighbors"}


def small_far_groups_with_named_kernel(rng):
    return *blobs([4000, 20, 20], apart(3, 10, 14), seed=rng), {"affinity": "rbf", "gamma": 0.1}


def many_groups_in_a_plane(rng):
    return *blobs([30] * 400, 10 * np.indices((20, 20)).reshape(2, -1).T, seed=rng), {}


def repeated_measurements(rng):
    X, y = blobs([100] * 3, apart(3, 5, 8), seed=rng)
    return X.repeat(20, 0) + rng.normal(0, 0.05, (6000, 5)), y.repeat(20), {}


def thousands_of_near_copies(rng):
    X, y = blobs([100] * 3, apart(3, 2, 14), seed=rng)
    return np.vstack([X, X[0] + rng.normal(0, 1e-4, (3000, 2))]), np.pad(y, (0, 3000)), {}


def rare_types_in_a_neighbour_graph(rng):
    X, y = blobs([1200, 700, 400, 150, 30, 15], 1.6 * rng.normal(size=(6, 30)), seed=rng)
    return kneighbors_graph(X, 15), y, GRAPH


def noisy_bits(rng):
    y = rng.integers(4, size=20_000)
    codes = np.tile([[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]], 2)
    return codes[y] ^ (rng.random((len(y), 8)) < 0.05), y, {}


COUNTABLE = [
    small_far_groups,
    more_groups_than_the_usual_components,
    identities_with_few_photos,
    quiet_speakers,
    three_modes_in_one_column,
    a_tight_centre_and_four_loose_corners,
    one_column_of_groups_and_one_of_noise,
    purchases_stored_dense,
    a_large_and_a_small_component,
    one_heavy_edge,
    communities_beside_fragments,
    discs_in_an_image,
    a_hundred_topics,
    rare_types_in_a_neighbour_graph,
]
OTHERS = [
    small_far_group_with_named_neighbours,
    small_far_groups_with_named_kernel,
    many_groups_in_a_plane,
    repeated_measurements,
    thousands_of_near_copies,
    noisy_bits,
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("make", "is_given"),
    [*((make, True) for make in COUNTABLE + OTHERS), *((make, False) for make in COUNTABLE)],
)
def test_plain_groups_are_found(make, is_given, seed):
    X, y, options = make(np.random.default_rng(seed))
    labels = fit(X, y.max() + 1 if is_given else "auto", **options).labels_[y >= 0]
    table = contingency_matrix(y[y >= 0], labels)
    best_f1 = (2 * table / (table.sum(axis=1, keepdims=True) + table.sum(axis=0))).max(axis=1)
    assert agreement(y[y >= 0], labels) > 0.9 and best_f1.mean() > 0.9


@pytest.mark.parametrize(
    ("name", "prepare", "given", "automatic"),
    [
        ("iris", np.array, 0.75, 0.55),
        ("wine", scale, 0.85, 0.7),
        ("breast_cancer", scale, 0.7, 0.6),
        ("digits", np.array, 0.8, 0.75),
    ],
)
def test_accuracy_on_real_data(name, prepare, given, automatic):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert agreement(y, fit(prepare(X), y.max() + 1).labels_) > given
    assert agreement(y, fit(prepare(X)).labels_) > automatic


def test_nothing_looks_behind_a_named_kernel():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = fit(scale(X), 2, affinity="rbf")
    assert agreement(y, model.labels_) > 0.6
    assert all("cut" in name or "spectral" in name for name in model.diagnostics_["proposals"])


def test_the_diagnostics_rank_the_proposals():
    facts = fit(datasets.load_iris().data, 3).diagnostics_
    names, scores = zip(*facts["proposals"].items(), strict=True)
    assert names[0] == facts["proposal"] and len(names) > 5
    assert list(scores) == sorted(scores, reverse=True)


def test_a_separate_cluster_is_more_stable_than_the_parts_of_a_cloud():
    X, y = blobs([900, 300], [[0] * 6, [15] + [0] * 5])
    model = fit(X, 4)
    stability = np.array([cluster["stability"] for cluster in model.summary_])
    separate = np.bincount(model.labels_[y == 1]).argmax()
    assert stability[separate] > 0.9 > np.delete(stability, separate).max()


@pytest.mark.parametrize("seed", range(3))
def test_the_heavy_tails_of_sampled_rows_are_no_clusters(seed):
    X, y = np.random.default_rng(seed).standard_t(3, (40_000, 5)), np.arange(40_000) % 2
    X[:, 0] += 12 * y
    assert agreement(y, fit(X, 2, random_state=seed).labels_) > 0.95
