"""Graph and sparse kernels against plain NumPy."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import same
from scipy.cluster.hierarchy import fcluster, single
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from eigencut.graph import affinity
from eigencut.graph.cuts import cut_weights
from eigencut.graph.graph import Graph, components, contract, tight_groups
from eigencut.model import membership
from eigencut.neighbors.dense_search import exact_neighbours
from eigencut.neighbors.projection import fit_projection
from eigencut.neighbors.selection import group_count, heaviest_columns, least_in_rows, select_least
from eigencut.neighbors.spaces import KnownRows
from eigencut.neighbors.sparse_search import InvertedIndex
from eigencut.partition import moves
from eigencut.partition.field import Field
from eigencut.partition.linkage import SpanningTree
from eigencut.sources.rows import look_up

PENALTY = 0.5


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def random_graph(rng, n_nodes=60, density=0.15):
    shape = n_nodes, n_nodes
    upper = np.triu(rng.random(shape, np.float32) * (rng.random(shape) < density), 1)
    return Graph.of(sp.csr_array(upper + upper.T))


def random_labels(rng, graph, count):
    return (rng.permutation(len(graph)) % count).astype(np.int32)


def cuts_and_masses(graph, labels):
    members = np.eye(labels.max() + 1)[labels]
    return (members * (graph.dense() @ (1 - members))).sum(0), graph.mass @ members


def cost(graph, labels):
    cuts, masses = cuts_and_masses(graph, labels)
    return np.sum((cuts + PENALTY) / masses)


def test_contract(rng):
    graph = random_graph(rng)
    groups = random_labels(rng, graph, 17)
    members, coarse = np.eye(17)[groups], contract(graph, groups)
    expected = members.T @ graph.dense() @ members * (1 - np.eye(17))
    np.testing.assert_allclose(coarse.dense(), expected, rtol=1e-6)
    np.testing.assert_allclose(coarse.degree, expected.sum(1), rtol=1e-6)
    np.testing.assert_allclose(coarse.mass, graph.mass @ members)
    np.testing.assert_allclose(cut_weights(graph, groups), expected.sum(1), rtol=1e-6)


def test_tight_groups_are_connected_and_cross_no_weak_edge(rng):
    side, links = rng.integers(2, size=60), random_graph(rng, density=0.5).dense()
    links *= np.where(side[:, None] == side, 1, 1e-3)
    groups = tight_groups(Graph.of(sp.csr_array(links)), 6)
    assert groups.min() == 0 and groups.max() < 30
    for group in range(groups.max() + 1):
        inside = groups == group
        assert len(set(side[inside])) == 1
        assert sp.csgraph.connected_components(links[inside][:, inside])[0] == 1


def test_polish_lowers_the_cost_and_keeps_true_tallies(rng):
    graph = random_graph(rng)
    labels = random_labels(rng, graph, 4)
    before = cost(graph, labels)
    tallies = moves.polish(graph, labels, PENALTY, 50)
    np.testing.assert_allclose(tallies, cuts_and_masses(graph, labels), rtol=1e-5)
    assert cost(graph, labels) < before
    for _ in range(10):  # a call revisits only the neighbours of nodes that moved
        moves.polish(graph, labels, PENALTY, 50)
    for node, other in zip(graph.sources(), graph.targets, strict=True):
        moved = labels.copy()
        moved[node] = labels[other]
        assert cost(graph, moved) >= cost(graph, labels) - 1e-6


def test_search_finds_the_cheapest_cut_of_a_small_graph(rng):
    graph = random_graph(rng, 8, 0.6)
    every = (np.array([0, *rest]) for rest in itertools.product(range(3), repeat=7))
    cheapest = min(cost(graph, labels) for labels in every if len(set(labels)) == 3)
    found = moves.search_cut(graph, np.arange(8), 3, PENALTY, 60, rng)
    assert cost(graph, found) == pytest.approx(cheapest)


def neighbours(rng):
    points = rng.standard_normal((300, 2), np.float32)
    found = exact_neighbours(points, points, 13)[:, 1:]
    return type(found)(found.index.copy(), found.squared.copy())


def test_overlaps(rng):
    index = neighbours(rng).index
    around = np.eye(300)
    np.put_along_axis(around, index, 1, axis=1)
    shared = affinity.overlaps(index, slice(40, 200))
    np.testing.assert_allclose(shared, np.take_along_axis(around @ around.T / 13, index, 1)[40:200])


def test_relative_density(rng):
    found, linked = neighbours(rng), np.eye(300, dtype=bool)
    np.put_along_axis(linked, found.index[:, : affinity.SCALE_NEIGHBOURS], True, axis=1)
    least = radius = np.sqrt(found.squared.mean(1))
    for _ in range(affinity.PEAK_HOPS):
        least = np.where(linked | linked.T, least, np.inf).min(1)
    np.testing.assert_allclose(affinity.relative_density(found), least / radius, rtol=1e-5)


def test_sparse_search(rng):
    rows = sp.random_array((260, 500), density=0.03, format="csr", dtype=np.float32, rng=rng)
    found = InvertedIndex.of(rows[:200]).search(rows[170:], 7)
    squared = cdist(rows[170:].toarray(), rows[:200].toarray(), "sqeuclidean")
    np.testing.assert_allclose(found.squared, np.sort(squared)[:, :7], atol=1e-5)
    np.testing.assert_allclose(
        found.squared, np.take_along_axis(squared, found.index, 1), atol=1e-5
    )


def test_certainty(rng):
    graph = random_graph(rng, density=0.3)
    labels = random_labels(rng, graph, 3)
    step = graph.dense() / graph.degree[:, None] * (labels[:, None] == labels)
    expected = np.linalg.matrix_power(step, membership.WALK_STEPS).sum(1)
    np.testing.assert_allclose(membership.certainty(graph, labels), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_selection_takes_the_least_scores_and_the_first_of_ties(seed):
    rng = np.random.default_rng(seed)
    n_scores, wanted = int(rng.choice([3, 50, 3000])), int(rng.choice([1, 13, 70]))
    n_groups = group_count(wanted)
    scores = np.full(-(-n_scores // n_groups) * n_groups, np.inf, np.float32)
    scores[:n_scores] = rng.random(n_scores).round(seed % 5)
    expected = np.argsort(scores, kind="stable")[: min(wanted, n_scores)]
    chosen = np.full(wanted, -1, np.int32)
    select_least(scores, np.empty(n_groups, np.int32), np.empty(len(scores) + 1, np.int32), chosen)
    assert sorted(chosen[chosen >= 0]) == sorted(expected)


@pytest.mark.parametrize("shape", [(1500, 300), (300, 3000), (40, 3000)])
def test_principal_axes_are_orthonormal_and_hold_the_leading_variance(shape):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(shape[0], 20)) @ rng.normal(size=(20, shape[1]))
    rows += rng.normal(size=shape) + 5
    axes = fit_projection(rows, np.ones(len(rows)), False).axes
    centred = rows - rows.mean(axis=0)
    leading = np.square(np.linalg.svd(centred, compute_uv=False)[:20]).sum()
    np.testing.assert_allclose(axes.T @ axes, np.eye(axes.shape[1]), atol=1e-4)
    assert np.square(centred @ axes[:, :20]).sum() > 0.999 * leading


@pytest.mark.parametrize("seed", range(5))
def test_components_are_scipys(seed):
    links = sp.random_array((300, 300), density=(1 + seed) / 1000, rng=np.random.default_rng(seed))
    graph = Graph.of(sp.csr_array(sp.triu(links, 1) + sp.triu(links, 1).T))
    np.testing.assert_array_equal(components(graph), connected_components(graph.adjacency())[1])


@pytest.mark.parametrize("shape", [(2, 1), (17, 3), (200, 40)])
def test_the_spanning_tree_is_single_linkages(shape, rng):
    points = rng.random(shape, "f4")
    tree, merges = SpanningTree.of(points, np.ones(len(points))), single(points)
    np.testing.assert_allclose(tree.lengths, merges[:, 2], rtol=1e-5)
    assert same(tree.cut(2, 1), fcluster(merges, 2, "maxclust"))


def test_a_fields_agreement_is_the_adjusted_rand_index(rng):
    first = rng.integers(4, size=20_000)
    partitions = [first, first // 2, np.where(rng.random(20_000) < 0.3, 4, first)]
    field = Field.of(partitions, np.ones(20_000))
    expected = [[adjusted_rand_score(one, other) for other in partitions] for one in partitions]
    np.testing.assert_allclose(field.agreement, expected, atol=1e-3)
    np.testing.assert_allclose(field.recurrence(0), np.tile([[1], [0.5], [0.7]], 4), atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_each_greedy_merge_is_the_cheapest(seed):
    weights = np.triu(np.random.default_rng(seed).random((12, 12)) ** 4, 1)
    graph, labels = Graph.of(sp.csr_array(weights + weights.T)), np.arange(12)

    def after(pair):
        return np.unique(np.where(labels == pair[1], pair[0], labels), return_inverse=True)[1]

    for kept, gone in moves.greedy_merges(graph, labels, 2, PENALTY)[0]:
        least = min(cost(graph, after(pair)) for pair in itertools.combinations(set(labels), 2))
        assert cost(graph, after((kept, gone))) == pytest.approx(least, rel=1e-5)
        labels = np.where(labels == gone, kept, labels)


def test_symmetric_graph(rng, monkeypatch):
    monkeypatch.setattr("eigencut.compute.threads.BLOCK_WORK", 20_000)
    found, node_weights = neighbours(rng), rng.random(300) + 0.5
    roots = np.sqrt(node_weights / (2 * node_weights.mean()))
    one_way = affinity.directed_graph(found.index, found.squared).toarray() * np.outer(roots, roots)
    links = affinity.symmetric_graph(found.index, found.squared, node_weights)
    np.testing.assert_allclose(links.toarray(), one_way + one_way.T, rtol=1e-5)
    assert links.nnz == np.count_nonzero(one_way + one_way.T)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_links_among_some_nodes_are_scipys(rng, share, monkeypatch):
    monkeypatch.setattr("eigencut.compute.threads.BLOCK_WORK", 1000)
    graph = random_graph(rng)
    mask = rng.random(len(graph)) < share
    for keep in (mask, np.flatnonzero(mask)):
        expected = graph.adjacency()[keep][:, keep]
        np.testing.assert_array_equal(graph.links_among(keep).toarray(), expected.toarray())


@pytest.mark.parametrize("count", [0, 1, 4, 30])
def test_least_in_rows_is_a_stable_sort_of_the_stored_values(rng, count):
    dense = rng.integers(-3, 4, (40, 20)) * (rng.random((40, 20)) < rng.random((40, 1)))
    columns, values = least_in_rows(sp.csr_array(dense), count)
    stored = np.pad(np.where(dense, dense, np.inf), [(0, 0), (0, 10)], constant_values=np.inf)
    order = np.argsort(stored, axis=1, kind="stable")[:, :count]
    np.testing.assert_array_equal(values, np.take_along_axis(stored, order, 1))
    np.testing.assert_array_equal(columns, np.where(np.isinf(values), -1, order))


def test_heaviest_columns_are_the_first_of_ties_and_none_for_no_weight(rng):
    dense = rng.integers(3, size=(60, 3))
    expected = np.where(dense.any(axis=1), dense.argmax(axis=1), -1)
    np.testing.assert_array_equal(heaviest_columns(sp.csr_array(dense)), expected)


def test_known_rows_that_are_the_same_find_the_first_ones_node(rng):
    keys = rng.integers(300, size=1000).astype(np.uint64)
    asked = np.arange(320, dtype=np.uint64)[::-1]
    places, nodes = KnownRows.of(keys, np.arange(1000)).among(asked)
    firsts = dict(zip(*np.unique(keys, return_index=True), strict=True))
    assert dict(zip(asked[places], nodes, strict=True)) == firsts


@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_look_up_is_indexing_even_in_place_on_a_view(rng, shape):
    table = rng.integers(99, size=shape).astype(np.int32)
    places = rng.integers(-1, 50, (20, 8)).astype(np.int32)[:, ::2]
    expected = table[places]
    found = look_up(table, places, places if table.ndim == 1 else None)
    np.testing.assert_array_equal(found, expected)
