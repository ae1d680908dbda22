"""`update`, `--outliers` and `--score`."""

import json
from pathlib import Path

import anndata
import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs

from eigencut import SpectralClustering, load


def customers(sizes, seed):
    centres = [[0, 0], [15, 15], [30, 0]][: len(sizes)]
    X, y = make_blobs(sizes, centers=centres, shuffle=False, random_state=seed)
    return pl.DataFrame(X, ["age", "spend"]), y.tolist()


def test_a_table_gains_a_cluster(run):
    customers([120, 80], 0)[0].write_csv("may.csv")
    june, y = customers([10, 90, 250], 1)
    june.write_csv("june.csv")
    run("cluster may.csv --save-model model")
    before = Path("model").read_bytes()
    assert "Cluster 2 is new." in run("update model june.csv --save-model other")
    assert "is an input" in run("update model june.csv --save-model june.csv", 1)
    assert "Cannot write" in run("update model june.csv -o missing/out.csv", 1)
    assert Path("model").read_bytes() == before
    printed = run("update model june.csv -o out.csv --json")
    changes = json.JSONDecoder().raw_decode(printed)[0]["changes"]
    assert [each["change"] for each in changes] == ["grew", "grew", "appeared"]
    assert pl.read_csv("out.csv")["cluster"].to_list() == load("model").labels_.tolist() == y


def test_a_graphs_nodes_are_matched_by_name(run):
    graph = nx.random_partition_graph([30, 20, 50], 0.6, 0.01, seed=0)
    nx.write_edgelist(graph.subgraph(range(50)), "old.edges", data=False)
    Path("new.edges").write_text("".join(f"{a} {b}\n" for a, b in list(graph.edges)[::-1]))
    run("cluster old.edges --save-model model")
    run("update model new.edges -o out.csv")
    assert (
        pl.read_csv("out.csv").sort("node")["cluster"].to_list() == [0] * 30 + [1] * 20 + [2] * 50
    )
    assert "lacks 50 nodes" in run("update model old.edges", 1)


@pytest.mark.parametrize("name", ["in.csv", "in.npy"])
def test_outliers_and_scores(run, name):
    frame = pl.concat([customers([120, 80], 0)[0], pl.DataFrame({"age": -9.0, "spend": 24.0})])
    frame.write_csv("in.csv")
    np.save("in.npy", frame.to_numpy())
    printed = run(f"cluster {name} -k 2 --outliers -o a.csv --save-model model --report a.html")
    assert "Outliers, with the label -1: 1." in printed
    assert pl.read_csv("a.csv")["cluster"].to_list() == [0] * 120 + [1] * 80 + [-1]
    run(f"predict model {name} -o b.csv --score outlier_score")
    assert pl.read_csv("b.csv")["outlier_score"].arg_max() == 200
    run(f"update model {name} -o c.csv --score probability")
    assert pl.read_csv("c.csv")["probability"].to_list() == [1] * 200 + [0]


def test_a_graph_is_read_again_from_the_same_columns(run):
    graph = nx.random_partition_graph([30, 20, 50], 0.6, 0.01, seed=0)
    edges = pl.DataFrame(list(graph.edges), ["caller", "called"], orient="row")
    calls = edges.select(pl.int_range(pl.len()).alias("call") + 1000, pl.all())
    calls.filter(pl.col("called") < 50).write_csv("old.csv")
    calls.write_csv("new.csv")
    run("cluster old.csv --graph --columns caller,called --save-model model")
    for _ in range(2):
        assert "from 'caller' to 'called', unweighted" in run("update model new.csv")
    assert np.bincount(load("model").labels_).tolist() == [30, 20, 50]


def test_the_cells_of_a_graph_must_keep_their_order(run):
    graph = nx.random_partition_graph([30, 20, 50], 0.6, 0.01, seed=0)
    links = nx.to_scipy_sparse_array(graph, range(100), float)
    cells = anndata.AnnData(shape=(100, 0), obsp={"connectivities": links})
    files = {"old": slice(50), "new": slice(None), "back": slice(None, None, -1)}
    for name, rows in files.items():
        cells[rows].copy().write_h5ad(f"{name}.h5ad")
    run("cluster old.h5ad --save-model model")
    assert "must start with the model's 50 cells" in run("update model back.h5ad", 1)
    run("update model new.h5ad")
    assert load("model").labels_.tolist() == [0] * 30 + [1] * 20 + [2] * 50


def test_a_report_gives_the_confidence_whatever_the_score(run):
    np.save("in.npy", customers([20, 20], 0)[0].to_numpy())
    run("cluster in.npy -k 2 --score probability -o a.csv --report a.html")
    assert ">Confidence<" in Path("a.html").read_text()


def test_a_model_from_python_matches_nodes_by_name_or_not_at_all(run):
    graph = nx.random_partition_graph([30, 20, 50], 0.6, 0.01, seed=0)
    Path("new.edges").write_text("".join(f"{a} {b}\n" for a, b in list(graph.edges)[::-1]))
    old = graph.subgraph(range(50))
    SpectralClustering().fit(old).save("named")
    run("update named new.edges -o out.csv")
    clusters = pl.read_csv("out.csv").sort("node")["cluster"]
    assert clusters.to_list() == [0] * 30 + [1] * 20 + [2] * 50
    SpectralClustering(affinity="precomputed").fit(nx.to_numpy_array(old)).save("unnamed")
    assert "no names to match" in run("update unnamed new.edges", 1)
