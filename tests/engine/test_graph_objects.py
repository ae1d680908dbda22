import subprocess
import sys

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

import eigencut
from eigencut import NHASC, SpectralClustering, SpectralEmbedding

TEAM = {f"n{number}": number % 3 for number in range(30)}


def teams(kind=nx.Graph):
    """A complete graph, so that only the weights tell the teams apart."""
    graph = kind()
    graph.add_nodes_from(TEAM)
    for u, v in nx.complete_graph(TEAM).edges:
        graph.add_edge(u, v, **({"weight": 40} if TEAM[u] == TEAM[v] else {}))
    return graph


def in_igraph(graph):
    return igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
@pytest.mark.parametrize("library", [lambda graph: graph, in_igraph])
def test_labels_come_back_by_node(kind, library):
    graph = library(teams(kind))
    model = SpectralClustering(3, random_state=0).fit(graph)
    assert model.labels_.dtype == np.int32
    assert model.labels_by_node_ == dict(zip(TEAM, model.labels_, strict=True))
    assert adjusted_rand_score(list(TEAM.values()), model.labels_) == 1
    assert (model.predict(graph) == model.labels_).all()
    groups = [{node for node in TEAM if TEAM[node] == team} for team in range(3)]
    assert model.modularity_ == pytest.approx(nx.community.modularity(teams(), groups))


def test_new_nodes_are_placed_by_their_edges(tmp_path):
    graph = teams()
    graph.add_node("alone")
    SpectralClustering(3, random_state=0).fit(graph).save(tmp_path / "model")
    model = eigencut.load(tmp_path / "model")
    later = nx.Graph([("new", "n4"), ("new", "n7"), ("new", "newer")])
    assert model.predict(later)[0] == model.labels_by_node_["n1"]


def test_nodes_that_a_file_cannot_hold(tmp_path):
    graph = nx.relabel_nodes(nx.grid_2d_graph(4, 12), lambda place: complex(*place))
    model = SpectralClustering(2, random_state=0).fit(graph)
    assert model.labels_by_node_[0] != model.labels_by_node_[3 + 11j]
    model.save(tmp_path / "model")
    loaded = eigencut.load(tmp_path / "model")
    assert (loaded.labels_ == model.labels_).all() and not hasattr(loaded, "nodes_")


def test_numpy_nodes_are_saved(tmp_path):
    graph = nx.relabel_nodes(nx.karate_club_graph(), np.int64)
    SpectralClustering(2).fit(graph).save(tmp_path / "model")
    assert eigencut.load(tmp_path / "model").nodes_ == list(range(34))


def test_a_later_fit_on_rows_forgets_the_graph():
    model = SpectralClustering(2).fit(teams()).fit(np.random.default_rng(0).random((40, 2)))
    assert not hasattr(model, "labels_by_node_") and not hasattr(model, "modularity_")


def test_a_graph_is_embedded():
    assert SpectralEmbedding().fit_transform(igraph.Graph.Ring(20)).shape == (20, 2)


@pytest.mark.parametrize(
    ("model", "graph", "message"),
    [
        (NHASC(), teams(), "needs rows of features"),
        (SpectralClustering(affinity="rbf"), teams(), "leave affinity unset"),
        (SpectralClustering(), nx.Graph(), "no nodes"),
        (SpectralClustering(), nx.Graph([(0, 1, {"weight": "high"})]), "'weight' must be a number"),
    ],
)
def test_what_cannot_be_fitted(model, graph, message):
    with pytest.raises(ValueError, match=message):
        model.fit(graph)


def test_no_graph_library_is_imported():
    code = (
        "import sys, numpy, eigencut; eigencut.SpectralClustering(2).fit(numpy.eye(9)); "
        "assert not {'networkx', 'igraph'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(4))
def test_cosines_count_speakers_who_say_little(seed):
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(6), [280, 150, 60, 14, 10, 8])
    X = rng.normal(size=(6, 192))[speaker] + rng.normal(size=(len(speaker), 192))
    model = SpectralClustering(affinity="cosine", random_state=0).fit(X)
    assert adjusted_rand_score(speaker, model.labels_) == 1


def test_cosines_below_zero():
    rng = np.random.default_rng(0)
    speaker = np.repeat(np.arange(4), [60, 40, 30, 20])
    X = rng.normal(size=(4, 64))[speaker] + rng.normal(size=(150, 64))
    model = SpectralClustering(affinity="cosine", random_state=0).fit(X)
    assert adjusted_rand_score(speaker, model.labels_) == 1
    with pytest.raises(ValueError, match=r"pass \(1 \+ S\) / 2"):
        SpectralClustering(affinity="precomputed").fit(np.corrcoef(X))


def test_a_trillion_sparse_columns():
    topic = np.arange(60) % 2
    words = np.random.default_rng(0).integers(0, 12, (60, 8)) + topic[:, None] * 2**39
    X = sp.csr_array((np.ones(480), (np.arange(480) // 8, words.ravel())), shape=(60, 2**40))
    model = SpectralClustering(2, random_state=0).fit(X)
    assert adjusted_rand_score(topic, model.predict(X)) == 1


def test_nodes_named_by_tuples_are_saved(tmp_path):
    graph = nx.grid_2d_graph(4, 9)
    model = SpectralClustering(2, random_state=0).fit(graph)
    model.save(tmp_path / "model")
    assert eigencut.load(tmp_path / "model").labels_by_node_ == model.labels_by_node_


def test_a_graph_objects_model_takes_a_matrix_for_the_enlarged_graph():
    model = SpectralClustering(2, random_state=0).fit(nx.barbell_graph(8, 0))
    larger, before = nx.barbell_graph(8, 0), model.labels_.tolist()
    larger.add_edges_from([(16, 0), (16, 1)])
    model.partial_fit(nx.to_numpy_array(larger))
    assert model.labels_.tolist() == [*before, before[0]]
    assert model.modularity_ > 0.4
