"""Each primitive against plain NumPy, with the same expectations on every device."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from known_devices import DEVICES, one_pytorch_thread
from scipy.spatial.distance import cdist

from eigencut.compute.threads import use_threads
from eigencut.eigen.laplacian import Preconditioner, vector_block
from eigencut.eigen.multilevel import solve
from eigencut.estimators.checks import as_backend
from eigencut.graph.adjacency import regularised
from eigencut.graph.graph import Graph
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Panels, exact_neighbours
from eigencut.neighbors.distances import group_by
from eigencut.neighbors.kmeans import group_means, kmeans, lloyd, spread_seeds
from eigencut.neighbors.projection import FARTHEST, Projection, fit_projection
from eigencut.sources.rows import BadValue


@pytest.fixture(params=DEVICES)
def backend(request):
    backend = as_backend(request.param)
    with one_pytorch_thread(), use_threads(1), backend.in_use():
        yield backend


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cloud(rng, n_rows, width):
    return rng.standard_normal((n_rows, width), np.float32)


class TestProjection:
    @pytest.mark.parametrize("cosine", [False, True])
    @pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", "g", "u1", "u2", "i8", "?"])
    def test_matches_the_formula(self, backend, rng, dtype, cosine):
        rows = rng.integers(0, 9, (300, 60)).astype(dtype)[::-1, ::2]
        rows.flags.writeable = False
        origin, axes = rng.random(30), cloud(rng, 30, 5)
        exact = rows.astype(float)
        exact /= np.linalg.norm(exact, axis=1, keepdims=True) if cosine else 1
        for turn in (axes, None):
            features = Projection(cosine, origin, 0.25, turn)(rows, backend=backend)
            expected = (exact - origin) * 0.25 @ (np.eye(30) if turn is None else turn)
            assert features.dtype == np.float32
            np.testing.assert_allclose(features, expected, atol=1e-5)

    def test_a_block_of_several_copies_keeps_its_order(self, backend, rng):
        rows = rng.integers(0, 256, (13_000, 1000), np.uint8)
        features = Projection(False, np.zeros(1000), 1.0, np.eye(1000, 2, dtype="f4"))(
            rows, backend=backend
        )
        np.testing.assert_array_equal(features, rows[:, :2])

    @pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
    def test_scale_and_offset_keep_relative_distances(self, backend, rng, scale, offset):
        rows = rng.standard_normal((50, 4))
        moved = rows * scale + offset
        features = fit_projection(moved, np.ones(50), False, backend=backend)(
            moved, backend=backend
        )
        found, expected = cdist(features, features), cdist(rows, rows)
        np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-5)

    def test_cosine_handles_zero_huge_and_tiny_rows(self, backend):
        rows = np.array([[0, 0], [3e200, 4e200], [3e-200, 4e-200]])
        features = Projection(True, np.zeros(2), 1.0, None)(rows, backend=backend)
        np.testing.assert_allclose(features, [[np.nan] * 2, [0.6, 0.8], [0.6, 0.8]], rtol=1e-6)

    def test_distant_rows_are_clipped(self, backend):
        features = Projection(False, np.zeros(2), 1.0, None)(
            np.array([[1e300, -1e20]]), backend=backend
        )
        np.testing.assert_allclose(features, [[FARTHEST, -FARTHEST]], rtol=1e-6)

    @pytest.mark.parametrize("cosine", [False, True])
    @pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
    def test_names_the_first_bad_value(self, backend, rng, value, name, cosine):
        rows = cloud(rng, 40, 6)
        rows[[17, 30], [4, 0]] = value
        with pytest.raises(BadValue, match=f"{name} at row 17, column 4"):
            Projection(cosine, np.zeros(6), 1.0, cloud(rng, 6, 2))(rows, backend=backend)

    def test_axes_hold_as_much_variance_as_the_exact_ones(self, backend, rng):
        rows = cloud(rng, 600, 100) * 0.9 ** np.arange(100) @ np.linalg.qr(cloud(rng, 100, 100))[0]
        axes = fit_projection(rows, np.ones(600), False, backend=backend).axes
        np.testing.assert_allclose(axes.T @ axes, np.eye(axes.shape[1]), atol=1e-5)
        best = np.linalg.eigvalsh(np.cov(rows.T))[-axes.shape[1] :].sum()
        assert (rows @ axes).var(axis=0, ddof=1).sum() > 0.999 * best


def assert_nearest(found, squared):
    """`squared` holds all distances, infinite for the points that may not be chosen."""
    expected = np.sort(squared, axis=1)[:, : found.index.shape[1]]
    assert (found.index.dtype, found.squared.dtype) == (np.int32, np.float32)
    np.testing.assert_allclose(found.squared, expected, rtol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(squared, found.index, 1), expected, rtol=1e-5)
    assert np.diff(np.sort(found.index, axis=1)).all()


def cell_index(points, centres):
    cells = cdist(points, centres).argmin(axis=1)
    order, sizes = np.argsort(cells), np.bincount(cells, minlength=len(centres))
    index = CellIndex(Panels.pack(centres), Panels.pack(points[order], sizes))
    return index, points[order], cells[order]


class TestSearch:
    @pytest.mark.parametrize(
        ("n_queries", "n_points", "width", "count"),
        [(1, 1, 1, 1), (2, 16, 3, 16), (100, 17, 2, 1), (1000, 1500, 48, 10)],
    )
    def test_exact_search(self, backend, rng, n_queries, n_points, width, count):
        queries, points = cloud(rng, n_queries, width), cloud(rng, n_points, width)
        assert_nearest(
            exact_neighbours(queries, points, count, backend=backend), cdist(queries, points) ** 2
        )

    def test_distances_do_not_cancel_far_from_the_origin(self, backend, rng):
        points = cloud(rng, 400, 8) + np.repeat(np.float32([1e6, -1e6]), 200)[:, None]
        points[0] = FARTHEST
        assert_nearest(
            exact_neighbours(points[1:], points, 5, backend=backend), cdist(points[1:], points) ** 2
        )

    def test_ties_go_to_the_first_point(self, backend):
        points = np.float32([[5], [1], [-1], [1]])
        assert exact_neighbours(np.float32([[0]]), points, 1, backend=backend).index.tolist() == [
            [1]
        ]
        assert exact_neighbours(np.float32([[0]]), points, 3, backend=backend).index.tolist() == [
            [1, 2, 3]
        ]

    def test_of_more_ties_than_places_the_first_are_taken(self, backend, rng):
        points = rng.integers(-2, 3, (900, 2)).astype(np.float32)
        found = exact_neighbours(points[:50], points, 20, backend=backend)
        expected = np.argsort(cdist(points[:50], points), axis=1, kind="stable")[:, :20]
        np.testing.assert_array_equal(found.index, expected)

    def test_missing_neighbours(self, backend):
        found = exact_neighbours(
            np.float32([[0], [np.nan]]), np.float32([[2], [1]]), 3, backend=backend
        )
        assert found.index.tolist() == [[1, 0, -1], [-1, -1, -1]]
        assert found.squared.tolist() == [[1, 4, np.inf], [np.inf] * 3]

    def test_no_queries(self, backend, rng):
        index = cell_index(points := cloud(rng, 50, 2), points[:5])[0]
        assert exact_neighbours(points[:0], points, 2, backend=backend).index.shape == (0, 2)
        assert index.search(points[:0], 2, 2, backend=backend).index.shape == (0, 2)

    @pytest.mark.parametrize(("count", "probes"), [(1, 1), (1, 3), (10, 4), (10, 41)])
    def test_probing_is_exact_within_the_nearest_cells(self, backend, rng, count, probes):
        points, queries = cloud(rng, 3000, 6), cloud(rng, 2000, 6)
        centres = np.vstack([points[:40], np.full((1, 6), 99, np.float32)])  # one cell is empty
        index, points, cells = cell_index(points, centres)
        rank = cdist(queries, centres).argsort(axis=1).argsort(axis=1)
        squared = np.where(rank[:, cells] < probes, cdist(queries, points) ** 2, np.inf)
        assert_nearest(index.search(queries, count, probes, backend=backend), squared)

    def test_recall_against_exact_search(self, backend, rng):
        points = cloud(rng, 2500, 8)
        index, points, _ = cell_index(
            points, kmeans(points, np.ones(2500), 64, rng, rounds=3, backend=backend).points
        )
        squared = cdist(points, points) ** 2
        found = np.take_along_axis(squared, index.search(points, 10, 8, backend=backend).index, 1)
        assert np.mean(found <= np.partition(squared, 9)[:, 9:10]) > 0.9

    def test_small_cells_fall_back_on_all_points(self, backend, rng):
        points = cloud(rng, 60, 3)
        index, points, _ = cell_index(points, points[:30])
        found = index.search(
            np.vstack([points, np.full((1, 3), np.nan, np.float32)]), 25, 2, backend=backend
        )
        assert_nearest(found[:-1], cdist(points, points) ** 2)
        assert (found.index[-1] == -1).all()

    def test_a_query_does_not_depend_on_its_batch(self, backend, rng):
        points, queries = cloud(rng, 800, 20), cloud(rng, 200, 20)
        index = cell_index(points, points[:20])[0]
        together, alone = (
            index.search(queries, 4, 3, backend=backend)[7:8],
            index.search(queries[7:8], 4, 3, backend=backend),
        )
        np.testing.assert_array_equal(alone.index, together.index)
        np.testing.assert_array_equal(alone.squared, together.squared)


def test_group_by_is_a_stable_sort_without_negative_keys(rng):
    keys = rng.integers(-1, 7, 200)
    order, starts = group_by(keys, 9)
    np.testing.assert_array_equal(order[: starts[-1]], keys.argsort(stable=True)[sum(keys < 0) :])
    np.testing.assert_array_equal(np.diff(starts), np.bincount(keys[keys >= 0], minlength=9))


def test_seeds_are_drawn_by_weight_times_squared_distance(rng):
    points, weights = cloud(rng, 100, 5), rng.random(100)
    shares, chosen = weights, []
    for draw in np.random.default_rng(1).random(8):
        chosen.append(np.searchsorted(shares.cumsum(), draw * shares.sum()))
        shares = weights * cdist(points, points[chosen]).min(axis=1) ** 2
    seeds = spread_seeds(points, weights, 8, np.random.default_rng(1))
    np.testing.assert_array_equal(seeds, points[chosen])


def test_group_means_leave_out_labels_with_no_weight():
    points, weights = np.float32([[0], [4], [7], [9]]), np.array([3.0, 1, 0, 2])
    assert group_means(points, weights, np.int32([0, 0, 1, 3])).tolist() == [[1], [9]]


class TestKMeans:
    def test_rounds_match_plain_lloyd(self, backend, rng):
        points, weights = cloud(rng, 500, 4), rng.random(500)
        centres = points[:6]
        for _ in range(4):
            members = cdist(points, centres).argmin(axis=1) == np.arange(6)[:, None]
            centres = members * weights @ points / (members @ weights)[:, None]
        fitted = lloyd(points, weights, points[:6], 4, backend=backend)
        np.testing.assert_allclose(fitted.points, centres, atol=1e-5)
        np.testing.assert_array_equal(fitted.labels, cdist(points, centres).argmin(axis=1))

    def test_few_distinct_points_give_few_centres(self, backend, rng):
        points = cloud(rng, 3, 2).repeat(50, axis=0)
        fitted = kmeans(points, np.ones(150), 8, rng, rounds=5, sample_size=60, backend=backend)
        assert len(fitted.points) == 3
        np.testing.assert_allclose(fitted.points[fitted.labels], points)


def linked(sources, targets, weights, n_nodes):
    apart = sources != targets
    one_way = sp.csr_array((weights[apart], (sources[apart], targets[apart])), (n_nodes,) * 2)
    return Graph.of(one_way + one_way.T)


def random_graph(rng, n_nodes=400):
    return linked(*rng.integers(n_nodes, size=(2, 5 * n_nodes)), rng.random(5 * n_nodes), n_nodes)


def in_parts(rng, n_parts, n_nodes):
    parts = [random_graph(rng, n_nodes).adjacency() for _ in range(n_parts)]
    return Graph.of(sp.block_diag(parts, "csr"))


def with_hubs(rng):
    sources, targets = np.arange(500).repeat(3), (500 * rng.random(1500) ** 4).astype(int)
    return linked(sources, targets, 10 ** rng.uniform(-3, 3, 500)[sources], 500)


def ring(n_nodes):
    nodes = np.arange(n_nodes)
    return linked(nodes, np.roll(nodes, 1), np.ones(n_nodes), n_nodes)


GRAPHS = {
    "small": lambda rng: random_graph(rng, 40),
    "random": random_graph,
    "regularised": lambda rng: regularised(with_hubs(rng)),
    "three parts": lambda rng: in_parts(rng, 3, 150),
    "more parts than vectors": lambda rng: in_parts(rng, 40, 12),
    "lone nodes": lambda rng: Graph.of(sp.block_diag([ring(300).adjacency(), [[0]], [[0]]], "csr")),
    "no edges": lambda rng: Graph.of(sp.csr_array((300, 300))),
    "unequal degrees": with_hubs,
    "paired eigenvalues": lambda rng: ring(500),
    "one repeated eigenvalue": lambda rng: Graph.of(sp.csr_array(1 - np.eye(250))),
}


def dense_laplacian(graph):
    adjacency = graph.adjacency().toarray().astype(float)
    return np.diag(adjacency.sum(axis=1) + graph.regulariser) - adjacency


class TestEigenvectors:
    @pytest.mark.parametrize("kind", ["regularised", "lone nodes", "no edges"])
    def test_block_operations(self, backend, rng, kind):
        graph = GRAPHS[kind](rng)
        walk, start = dense_laplacian(graph) / graph.mass[:, None], cloud(rng, len(graph), 32)
        block = vector_block(graph, start.copy(), backend=backend)
        block.advance((0.5, 1.0, 0.0))
        block.advance((-2.0, 0.25, -1.0))
        first = 0.5 * walk @ start + start
        vectors = -2 * walk @ first + 0.25 * first - start
        np.testing.assert_allclose(block.result(), vectors, atol=1e-4)

        weighted = vectors.T * graph.mass
        products = np.vstack([weighted @ vectors, weighted @ walk @ vectors, weighted.sum(axis=1)])
        np.testing.assert_allclose(block.products(), products, atol=1e-5 * products.max())

        rotation, values = rng.standard_normal((32, 32)), rng.random(32)
        vectors = vectors @ rotation
        residuals = np.sqrt(graph.mass @ (walk @ vectors - vectors * values) ** 2)
        np.testing.assert_allclose(block.rotate(rotation, values), residuals, rtol=1e-4)
        np.testing.assert_allclose(block.result(), vectors, atol=1e-3)

    def test_a_preconditioned_step(self, backend, rng):
        graph = GRAPHS["regularised"](rng)
        start, mass = cloud(rng, len(graph), 32), graph.mass[:, None]
        by = Preconditioner(graph.mass + rng.random(len(graph)), rng.random(32, np.float32), 0.7)
        block = vector_block(graph, start.copy(), backend=backend)
        block.advance((0.5, 0.25, 0.0), by)
        errors = dense_laplacian(graph) @ start - by.values * mass * start
        image = errors / by.divisor[:, None] + 0.7 * by.values * start
        np.testing.assert_allclose(block.result(), 0.5 * image + 0.25 * start, atol=1e-4)

    @pytest.mark.parametrize("tolerance", [1e-4, 1e-16])
    @pytest.mark.parametrize("kind", GRAPHS)
    def test_pairs_match_a_dense_solve(self, backend, rng, kind, tolerance):
        graph, reached = GRAPHS[kind](rng), max(tolerance, 3e-6)
        laplacian, mass = dense_laplacian(graph), graph.mass[:, None]
        spectrum = solve(graph, 6, 14, tolerance, rng, backend=backend)
        values, vectors = spectrum.values[:6], spectrum.vectors[:, :6].astype(float)
        expected = scipy.linalg.eigh(laplacian, np.diag(graph.mass), eigvals_only=True)[:6]
        np.testing.assert_allclose(values, expected, atol=reached)
        np.testing.assert_allclose(vectors.T @ (mass * vectors), np.eye(6), atol=1e-4)
        errors = (laplacian @ vectors - mass * vectors * values) / np.sqrt(mass)
        assert np.linalg.norm(errors, axis=0).max() <= spectrum.residual + 1e-6
        assert spectrum.residual <= reached

    def test_the_constant_vector_leads_the_null_vectors(self, backend, rng):
        first = solve(GRAPHS["three parts"](rng), 3, 11, 1e-5, rng, backend=backend).vectors[:, 0]
        np.testing.assert_allclose(first, first.mean(), rtol=1e-2)
