"""Graphs that the caller supplies."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
from engine_inputs import agreement, blobs, cliques, communities, fit, fit_graph, same
from sklearn.feature_extraction import img_to_graph
from sklearn.metrics import pairwise_distances

from eigencut import SpectralEmbedding, spectral_clustering
from eigencut.compute.progress import listen

pytestmark = pytest.mark.filterwarnings("error")
SOLVERS = [None, "amg", "arpack", "lobpcg"]
ROUNDINGS = ["auto", "kmeans", "discretize", "cluster_qr"]


def faintly_joined(n_groups=60):
    graph, y = cliques(*[8] * n_groups)
    ends = np.arange(7, len(y) - 1, 8)
    graph[ends, ends + 1] = graph[ends + 1, ends] = 1e-14
    return sp.csr_array(graph), y


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("count", [5, 60])
def test_tight_groups_joined_by_almost_nothing(solver, count):
    graph, y = faintly_joined()
    model = fit_graph(graph, count, eigen_solver=solver)
    assert len(set(zip(model.labels_, y, strict=True))) == 60
    assert model.n_clusters_ == count and model.diagnostics_["residual"] < 5e-3


def test_an_interrupted_fit_leaves_no_model_and_can_be_repeated():
    def interrupt(stage, share):
        if stage == "eigenvectors":
            raise KeyboardInterrupt

    graph, y = faintly_joined()
    model = fit_graph(graph, 60)
    with listen(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(graph)
    assert not hasattr(model, "labels_")
    assert same(model.fit(graph).labels_, y)


@pytest.mark.parametrize("sizes", [(8, 5, 1), (150, 100, 1)])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_node_without_edges_joins_the_least_linked(sizes, form, rounding):
    graph = form(cliques(*sizes)[0])
    model = fit_graph(graph, 2, assign_labels=rounding)
    assert model.labels_.tolist() == [0] * sizes[0] + [1] * (sizes[1] + 1)
    assert model.diagnostics_["n_isolated"] == 1
    assert np.array_equal(model.predict(graph), model.labels_)
    assert [cluster["size"] for cluster in model.summary_] == [sizes[0], sizes[1] + 1]
    assert np.isfinite(model.transform(graph)).all() and model.confidence(graph)[-1] == 0
    assert np.isfinite(SpectralEmbedding(affinity="precomputed").fit_transform(graph)).all()


def test_nodes_without_edges_count_when_clusters_are_numbered():
    model = fit_graph(cliques(8, 5, *[1] * 6)[0], 2)
    assert model.labels_.tolist() == [1] * 8 + [0] * 11
    assert model.recut(2).labels_.tolist() == [1] * 8 + [0] * 11


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("n_nodes", [1, 5, 300])
def test_a_graph_without_edges(rounding, n_nodes):
    count = min(n_nodes, 3)
    labels = spectral_clustering(np.eye(n_nodes), n_clusters=count, assign_labels=rounding)
    assert set(labels) == set(range(count))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_random_graph(solver):
    graph = sp.random_array((1000, 1000), density=0.05, rng=np.random.default_rng(0))
    assert set(fit_graph(graph + graph.T, 7, eigen_solver=solver).labels_) == set(range(7))


def star(n_nodes):
    graph = np.zeros((n_nodes, n_nodes))
    graph[0, 1:] = graph[1:, 0] = 1
    return graph


REPEATED = {
    "complete": lambda n: np.ones((n, n)),
    "star": star,
    "cycle": lambda n: np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0),
    "pairs": lambda n: cliques(*[2] * (n // 2))[0],
    "bipartite": lambda n: 1 - np.kron(np.eye(2), np.ones((n // 2, n // 2))),
}


@pytest.mark.parametrize("name", REPEATED)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("n_nodes", "counts"), [(12, range(1, 13)), (260, [2, 9, 40])])
def test_repeated_eigenvalues(name, rounding, n_nodes, counts):
    for count in counts:
        model = fit_graph(REPEATED[name](n_nodes), count, assign_labels=rounding, n_init=1)
        assert set(model.labels_) == set(range(count))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("tolerance", [0, 1e-16])
def test_a_tolerance_near_machine_precision(solver, tolerance):
    graph, y = communities((200, 150))
    model = fit_graph(graph.astype("f4"), 2, eigen_solver=solver, eigen_tol=tolerance)
    assert same(model.labels_, y) and model.diagnostics_["residual"] < 1e-5


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_nodes", [200, 600])
def test_unequal_degrees_satisfy_the_generalised_eigen_equation(solver, n_nodes):
    scale = np.random.default_rng(0).lognormal(0, 2, n_nodes)
    graph = communities([n_nodes // 4] * 4, 0.3, 0.02)[0] * np.outer(scale, scale)
    model = SpectralEmbedding(3, affinity="precomputed", eigen_solver=solver, random_state=0)
    vectors, degrees = model.fit_transform(graph), np.diag(graph.sum(1))
    expected = scipy.linalg.eigh(degrees - graph, degrees, eigvals_only=True)[1:4]
    np.testing.assert_allclose(model.eigenvalues_, expected, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ degrees @ vectors, np.eye(3), atol=1e-4)
    residual = (degrees - graph) @ vectors - degrees @ vectors * expected
    assert np.linalg.norm(residual / np.sqrt(graph.sum(1))[:, None], axis=0).max() < 1e-4


def wide_indices(graph):
    graph = sp.csr_array(graph)
    graph.indices, graph.indptr = graph.indices.astype("i8"), graph.indptr.astype("i8")
    return graph


def untidy(graph):
    """Each row's entries in reverse and twice over, with the zeros stored."""
    n = len(graph)
    columns = np.tile(np.arange(n)[::-1], 2 * n)
    return sp.csr_array((np.tile(graph[:, ::-1], 2).ravel(), columns, np.arange(n + 1) * 2 * n))


FORMATS = [
    f"{name}_{kind}"
    for name in ["csr", "csc", "coo", "lil", "dok", "bsr"]
    for kind in ["array", "matrix"]
]


@pytest.mark.parametrize(
    "form",
    [
        *(getattr(sp, name) for name in FORMATS),
        sp.dia_array,
        wide_indices,
        untidy,
        np.array,
        pd.DataFrame,
    ],
)
@pytest.mark.parametrize("dtype", ["bool", "u1", "i8", "f4"])
def test_any_format_and_weight_type(form, dtype):
    graph, y = communities((25, 20), 0.6)
    given = form(graph.astype(dtype))
    before = given.copy()
    model = fit_graph(given, 2)
    assert np.array_equal(model.labels_, y) and np.array_equal(model.predict(given), y)
    if getattr(given, "format", None) == "csr":
        assert np.array_equal(given.indices, before.indices)
        assert np.array_equal(given.data, before.data)


@pytest.mark.parametrize("factor", [1e-300, 1e-30, 1e-5, 1e5, 1e30, 1e300])
def test_the_unit_of_the_weights_does_not_matter(factor):
    graph, y = communities((150, 100))
    model = fit_graph(graph * factor, 2)
    assert np.array_equal(model.labels_, y) and np.array_equal(model.predict(graph * factor), y)


def test_rounding_noise_is_averaged_and_direction_is_reported():
    graph, y = communities()
    noisy = fit_graph(graph + 1e-12 * np.random.default_rng(0).random(graph.shape), 2)
    directed = fit_graph(np.triu(graph), 2)
    assert same(noisy.labels_, y) and not noisy.diagnostics_["symmetrised"]
    assert same(directed.labels_, y) and directed.diagnostics_["symmetrised"]
    senders = np.triu(graph).any(axis=1)  # the other nodes' rows are empty, and so all alike
    assert np.array_equal(directed.predict(np.triu(graph)[senders]), directed.labels_[senders])


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("size", [10, 200])
def test_matrices_that_are_not_affinities(form, size):
    X, _ = blobs([size, size], [[-5, 0], [5, 0]])
    with pytest.raises(ValueError, match=r"Negative.*\(1 \+ S\) / 2.*Clip"):
        fit_graph(form(X @ X.T), 2)
    with pytest.raises(ValueError, match=r"square.*leave affinity unset"):
        fit_graph(form(np.abs(X)), 2)
    for metric in ["euclidean", "sqeuclidean", "cosine", "manhattan"]:
        with pytest.raises(ValueError, match=r"distances.*precomputed_nearest_neighbors"):
            fit_graph(form(pairwise_distances(X, metric=metric)), 2)
    graph = cliques(size, size)[0]
    graph[3, 4] = np.nan
    with pytest.raises(ValueError, match="row 3, column 4"):
        fit_graph(form(graph), 2)


def test_dangling_trees_do_not_become_clusters():
    core, y = communities((200, 200), 0.05, 0.01)
    graph = np.pad(core, (0, 200))
    for node in range(400, 600):
        parent = node - 1 if node % 10 else 2 * (node - 400)
        graph[node, parent] = graph[parent, node] = 1
    model = fit_graph(sp.csr_array(graph), 2)
    assert model.diagnostics_["regularised"] and agreement(model.labels_[:400], y) > 0.9


def test_a_pixel_graph_is_segmented():
    down, across = np.indices((80, 80))
    disc = np.hypot(down - 30, across - 35) < 20
    graph = img_to_graph(disc + np.random.default_rng(0).normal(0, 0.05, disc.shape))
    graph.data = np.exp(-graph.data / graph.data.std())
    assert agreement(spectral_clustering(graph, n_clusters=2, random_state=0), disc.ravel()) > 0.99


def test_new_nodes_are_placed_by_their_links():
    graph, y = communities((90, 60))
    model = fit_graph(graph[::2, ::2], 2)
    assert np.array_equal(model.predict(graph[1::2, ::2]), y[1::2])


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda D: np.rint(D * 4).astype("u1")])
def test_precomputed_distances(form):
    X, y = blobs([60, 40])
    distances = form(pairwise_distances(X))
    with pytest.warns(UserWarning, match="it has 2 parts"):
        model = fit(distances, 2, affinity="precomputed_nearest_neighbors")
    assert np.array_equal(model.labels_, y) and np.array_equal(model.predict(distances), y)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_rounding_below_zero_is_not_a_negative_weight(form):
    graph, y = communities()
    noisy = form(graph + np.random.default_rng(0).normal(0, 1e-12, graph.shape))
    model = fit_graph(noisy, 2)
    assert np.array_equal(model.labels_, y) and np.array_equal(model.predict(noisy), y)
    assert not model.diagnostics_["symmetrised"]
    with pytest.raises(ValueError, match="Negative"):
        model.predict(-graph)
