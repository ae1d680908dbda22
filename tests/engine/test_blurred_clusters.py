"""Clusters that overlap or differ in size, where the cheapest cut alone goes wrong."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, fit, fit_graph
from scipy.stats import multivariate_normal
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph

from eigencut.compute.lanes import aligned_zeros
from eigencut.eigen.laplacian import HostVectors
from eigencut.graph.graph import Graph
from eigencut.partition.gaussians import POOLED_ROWS, RIDGE, fit_mixture
from eigencut.partition.measures import of_cuts


def planted(sizes, inside, outside):
    """A random graph whose nodes have about that many edges inside and outside their group."""
    y = np.repeat(range(len(sizes)), sizes)
    chances = np.where(y[:, None] == y, inside / np.array(sizes)[y], outside / len(y))
    edges = np.triu(np.random.default_rng(0).random(chances.shape) < chances, 1)
    return sp.csr_array(edges | edges.T), y


UNEVEN = [
    ([1000, 200, 60], 20, 2),
    ([500, 300, 100, 50], 12, 3),
    ([900, 100], 8, 1),
    ([1000, 300, 100], 14, 7),
    ([100] * 20, 14, 5),
]


@pytest.mark.parametrize(("sizes", "inside", "outside"), UNEVEN)
def test_communities_keep_their_uneven_sizes(sizes, inside, outside):
    graph, y = planted(sizes, inside, outside)
    assert agreement(y, fit_graph(graph, len(sizes)).labels_) > 0.97


@pytest.mark.parametrize(
    ("sizes", "inside", "outside"),
    [*UNEVEN, ([500] * 4, 5, 4), ([1500], 6, 0), ([1500], 20, 0), ([40] * 50, 12, 4)],
)
def test_blurred_communities_are_counted(sizes, inside, outside):
    assert fit_graph(planted(sizes, inside, outside)[0]).n_clusters_ == len(sizes)


def test_a_neighbour_graph_of_points_in_a_plane_is_not_tiled():
    data, y = blobs([1000, 1000], [[0, 0], [7, 0]])
    assert agreement(y, fit_graph(kneighbors_graph(data, 10)).labels_) > 0.99


@pytest.mark.parametrize("count", [3, "auto"])
def test_topics_keep_their_uneven_sizes(count):
    rng, y = np.random.default_rng(0), np.repeat(range(3), [1200, 300, 100])
    common = 1 / np.arange(5, 3005)
    topics = 0.7 * common / common.sum() + 0.3 * rng.dirichlet(np.full(3000, 0.05), 3)
    rows = TfidfTransformer().fit_transform(sp.csr_array(rng.multinomial(80, topics[y])))
    assert agreement(y, fit(rows, count).labels_) > 0.95


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("width", [2, 30])
def test_overlapping_gaussians_are_parted_about_as_well_as_their_true_centres_do(width, seed):
    centres = 2.8 * np.eye(3, width)
    data, y = blobs([700] * 3, centres, seed=seed)
    ideal = np.square(data[:, None] - centres).sum(axis=2).argmin(axis=1)
    assert agreement(y, fit(data, 3, random_state=seed).labels_) > agreement(y, ideal) - 0.03


def test_a_mixtures_densities_are_scipys():
    data, y = blobs([200, 100], [[0, 0, 0], [3, 1, 0]])
    logs = fit_mixture(data, np.ones(300), y, rounds=1)[0].log_densities(data)
    scatters = [np.cov(data[y == cluster].T, ddof=0) * np.sum(y == cluster) for cluster in (0, 1)]
    pooled, prior = sum(scatters) / 300, 3 * POOLED_ROWS
    for cluster, size in enumerate([200, 100]):
        covariance = (scatters[cluster] + prior * pooled) / (size + prior)
        covariance += RIDGE * pooled.trace() / 3 * np.eye(3)
        normal = multivariate_normal(data[y == cluster].mean(0), covariance)
        np.testing.assert_allclose(logs[cluster], np.log(size / 300) + normal.logpdf(data))


def test_a_block_model_gains_the_labels_entropy_at_most_and_nothing_by_chance():
    volumes = np.array([[30.0, 10.0]] * 2)
    shares = volumes[0] / 40
    gains = of_cuts(volumes * [[0, 0], 1 - shares], volumes, volumes)["block gain"]
    assert gains == pytest.approx([-shares @ np.log(shares), 0])


def test_products_of_many_vectors_take_less_memory_than_a_few_copies_of_them():
    graph = Graph.of(sp.csr_array(sp.eye_array(8000, k=1) + sp.eye_array(8000, k=-1)))
    block = HostVectors(graph, aligned_zeros(8000, 256))
    block.advance((1.0, 0.0, 0.0))  # compiles
    tracemalloc.start()
    block.products()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * block.vectors.nbytes
