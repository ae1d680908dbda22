"""The paths that only many nodes take: the search in int16, and seeding the eigensolver."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from eigencut.compute.threads import use_threads
from eigencut.eigen.multilevel import solve, solve_densely
from eigencut.graph import affinity
from eigencut.graph.graph import Graph
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.kmeans import group_means
from eigencut.neighbors.projection import FARTHEST, Projection
from eigencut.neighbors.representatives import index_points


def cloud(n_points, width, seed=0):
    return np.random.default_rng(seed).standard_normal((n_points, width), np.float32)


def both_indexes(points, monkeypatch):
    """The index that rounds, the one that does not, and the points in their order."""
    plain, _, points = index_points(points)
    assert plain._rounded is None
    monkeypatch.setattr("eigencut.neighbors.rounded_search.LEAST_POINTS", 0)
    return CellIndex(plain.centres, plain.members), plain, points


class TestRoundedSearch:
    @pytest.mark.parametrize("width", [4, 7, 48, 129])
    @pytest.mark.parametrize(("count", "probes"), [(1, 2), (1, 3), (14, 7), (40, 7)])
    def test_it_finds_what_float32_does(self, monkeypatch, width, count, probes):
        rounded, plain, points = both_indexes(cloud(6000, width) * 1e-3, monkeypatch)
        assert rounded._rounded is not None
        queries = cloud(1001, width, 1) * 1e-3
        found, expected = (one.search(queries, count, probes) for one in (rounded, plain))
        true = np.take_along_axis(cdist(queries, points), found.index, axis=1)
        assert np.mean(true <= 1.0005 * np.sqrt(expected.squared)) > 0.99
        np.testing.assert_allclose(np.sqrt(found.squared), true, rtol=0.01)
        assert (np.diff(found.squared) >= 0).all() and np.diff(np.sort(found.index)).all()

    def test_every_point_finds_itself_though_any_other_would_settle_it(self, monkeypatch):
        rounded, _, points = both_indexes(cloud(15_000, 30), monkeypatch)
        found = rounded.search(points, 1, 3, np.full(len(points), np.inf, np.float32))
        np.testing.assert_array_equal(found.index[:, 0], range(len(points)))
        assert not found.squared.any()

    def test_a_clump_finer_than_the_lattice_keeps_its_neighbours(self, monkeypatch):
        points = cloud(6000, 10)
        points[:300] = 1 + 1e-5 * points[:300]
        rounded, plain, _ = both_indexes(points, monkeypatch)
        assert rounded._rounded is not None
        found, expected = (one.search(points[:300], 5, 3) for one in (rounded, plain))
        np.testing.assert_array_equal(found.index, expected.index)

    def test_queries_off_the_lattice(self, monkeypatch):
        rounded, plain, _ = both_indexes(cloud(6000, 10), monkeypatch)
        scales = np.float32([[10], [1e3], [FARTHEST], [np.nan], [0]])
        found, expected = (one.search(cloud(5, 10) * scales, 3, 3) for one in (rounded, plain))
        np.testing.assert_array_equal(found.index, expected.index)
        np.testing.assert_array_equal(found.squared, expected.squared)

    def test_a_wild_point_leaves_the_search_to_float32(self, monkeypatch):
        points = cloud(6000, 10)
        points[0] = FARTHEST
        assert both_indexes(points, monkeypatch)[0]._rounded is None

    def test_more_neighbours_than_the_cells_hold(self, monkeypatch):
        rounded, _, points = both_indexes(cloud(600, 10), monkeypatch)
        assert rounded.search(points[:9], 200, 2).index.min() >= 0

    def test_no_result_depends_on_its_batch(self, monkeypatch):
        rounded, queries = both_indexes(cloud(6000, 10), monkeypatch)[0], cloud(3001, 10, 1)
        with use_threads(2):
            whole = rounded.search(queries, 5, 3)
        for rows in (slice(0, 1), slice(7, 1500)):
            part = rounded.search(queries[rows], 5, 3)
            np.testing.assert_array_equal(part.index, whole.index[rows])
            np.testing.assert_array_equal(part.squared, whole.squared[rows])


@pytest.mark.parametrize("n_axes", [3, 48, 100])
def test_skipping_empty_columns_changes_no_row(n_axes):
    rows, axes = cloud(50, 203) * (cloud(50, 203, 1) > 1.3), cloud(203, n_axes, 2)
    projection = Projection(False, rows[0].astype(float), 0.5, axes)
    np.testing.assert_allclose(projection(rows), (rows - rows[0]) * 0.5 @ axes, atol=1e-4)
    np.testing.assert_array_equal(projection(rows), [projection(row[None])[0] for row in rows])


def test_means_of_many_groups(monkeypatch):
    monkeypatch.setattr("eigencut.neighbors.kmeans.SUMMED_LABELS", 2)
    points, labels = cloud(40, 3), np.resize(np.int32([-1, 0, 1, 3, 6]), 40)
    expected = [points[labels == label].mean(axis=0) for label in (0, 1, 3, 6)]
    np.testing.assert_allclose(group_means(points, np.ones(40), labels), expected, atol=1e-6)


@pytest.mark.parametrize("n_isolated", [0, 2])
@pytest.mark.parametrize("wanted", [3, 8])
def test_vectors_on_loosely_tied_nodes_are_found(monkeypatch, wanted, n_isolated):
    monkeypatch.setattr("eigencut.eigen.multilevel.PRECONDITIONED_NODES", 1000)
    points = cloud(1200, 20)
    found = exact_neighbours(points, points, 11).without_selves()
    graph = affinity.adaptive_graph(found, 15, np.ones(len(points)))
    links = sp.block_diag([graph.adjacency(), sp.csr_array((n_isolated, n_isolated))], "csr")
    whole = Graph.of(links)
    whole.mass[: len(graph)] = graph.mass
    spectrum = solve(whole, wanted, wanted + 8, 1e-5, np.random.default_rng(0))
    expected = solve_densely(whole, wanted).values
    np.testing.assert_allclose(spectrum.values[:wanted], expected, atol=1e-6)
    vectors = spectrum.vectors[:, :wanted]
    np.testing.assert_allclose(vectors.T * whole.mass @ vectors, np.eye(wanted), atol=1e-4)
