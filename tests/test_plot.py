import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from eigencut import SpectralClustering, TableClustering, plot

WIDE, _ = make_blobs(240, n_features=30, centers=6, random_state=0)


def drawn(model, X):
    """The points of the figure, and the cluster that each one's colour stands for."""
    ax = plot.clusters(model, X, ax=Figure().subplots())
    points, palette = ax.collections[0], plot.colours(model.n_clusters_)
    labels = [palette.index(to_hex(colour)) for colour in points.get_facecolors()]
    return np.asarray(points.get_offsets()), np.array(labels)


def test_the_spectrum_marks_k():
    model = SpectralClustering(6, random_state=0).fit(WIDE)
    ax = plot.spectrum(model, ax=Figure().subplots())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.eigenvalues_)
    assert ax.lines[1].get_xdata() == [6.5, 6.5]


@pytest.mark.parametrize(
    ("X", "affinity"),
    [
        (WIDE, "auto"),
        (sparse.csr_matrix(WIDE), "auto"),
        (kneighbors_graph(WIDE, 10), "precomputed"),
        (nx.DiGraph(kneighbors_graph(WIDE, 10)), "auto"),
    ],
)
def test_separate_clusters_are_drawn_apart(X, affinity):
    points, labels = drawn(SpectralClustering(6, affinity=affinity, random_state=0).fit(X), X)
    assert len(points) == 240
    assert KNeighborsClassifier().fit(points, labels).score(points, labels) == 1


def test_one_cloud_is_drawn_as_one_however_it_is_cut():
    cloud = np.random.default_rng(0).normal(size=(300, 10))
    halves, fifths = (SpectralClustering(k, random_state=0).fit(cloud) for k in (2, 5))
    points, labels = drawn(fifths, cloud)
    np.testing.assert_array_equal(points, drawn(halves, cloud)[0])
    assert KNeighborsClassifier().fit(points, labels).score(points, labels) < 0.95


def test_frames_as_output_do_not_matter():
    graph = kneighbors_graph(WIDE, 10)
    model = SpectralClustering(6, affinity="precomputed", random_state=0).fit(graph)
    with config_context(transform_output="pandas"):
        assert drawn(model, graph)[0].shape == (240, 2)


def test_a_sample_of_large_data_keeps_a_rare_cluster():
    X, _ = make_blobs([100_000, 15], centers=[[0, 0], [80, 80]], random_state=0)
    model = SpectralClustering(2, random_state=0).fit(X)
    model.labels_ = (X[:, 0] > 40).astype(np.int32)
    points, labels = drawn(model, X)
    assert len(points) < 25_000
    assert sorted(points[labels == 1].tolist()) == sorted(X[X[:, 0] > 40].tolist())


@pytest.mark.parametrize("X", [WIDE[:1], WIDE[:3], WIDE[:60, :1]])
def test_tiny_data(X):
    points, _ = drawn(SpectralClustering(1).fit(X), X)
    assert points.shape == (len(X), 2)


def test_other_rows_are_refused():
    with pytest.raises(ValueError, match="10 rows, but the model was fitted on 240"):
        drawn(SpectralClustering(2).fit(WIDE), WIDE[:10])


@pytest.mark.parametrize("kind", ["path", "dask", "nullable"])
def test_any_input_is_drawn_as_its_array_is(tmp_path, kind):
    np.save(tmp_path / "rows.npy", WIDE)
    X = {
        "path": tmp_path / "rows.npy",
        "dask": da.from_array(WIDE, (100, -1)),
        "nullable": pd.DataFrame(WIDE).astype("Float64"),
    }[kind]
    model = SpectralClustering(2, random_state=0)
    found, expected = (drawn(model.fit(each), each) for each in (X, WIDE))
    np.testing.assert_allclose(found[0], expected[0])


def test_every_cluster_has_its_own_colour():
    assert len(set(plot.colours(200))) == 200


def leaves(model):
    ax = plot.tree(model, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax, [label.get_text() for label in ax.get_yticklabels()]


def test_the_tree_joins_near_clusters_first():
    centres = [[0, 0], [200, 0], [20, 0], [230, 0]]
    X, _ = make_blobs([80, 70, 60, 50], centers=centres, random_state=0)
    model = SpectralClustering(4, random_state=0).fit(X)
    ax, names = leaves(model)
    assert {names[0][0], names[1][0]} in ({"0", "2"}, {"1", "3"})
    assert "0 (size 80, stability 1.00)" in names
    np.testing.assert_allclose(
        [line[1, 0] for line in ax.collections[0].get_segments()], model.linkage_[:, 2]
    )


@pytest.mark.parametrize("count", [1, 2, 40, 41, 90])
def test_a_tree_of_any_size_shows_all_rows_in_few_leaves(count):
    _, names = leaves(SpectralClustering(count, random_state=0).fit(WIDE))
    assert len(names) == min(count, 40)
    assert sum(int(name.split("size ")[1].split(",")[0].rstrip(")")) for name in names) == 240


def test_a_tree_names_the_clusters_of_a_table_as_plain_text():
    frame = pl.DataFrame({r"$\a$": [9.5, 11, 10, 480, 510, 495]})
    _, names = leaves(TableClustering(2, random_state=0).fit(frame))
    assert any(r"high $\a$" in name for name in names)
