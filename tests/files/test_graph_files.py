import gzip
import json
import subprocess
import sys

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from eigencut.io.reading import read
from eigencut.tables.dataset import ReadOptions

TOWNS = nx.Graph([("Köln", "Bonn", {"weight": 2.5}), ("Bonn", "Łódź")])
WEIGHTS = [[0, 2.5, 0], [2.5, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("ending", ["gml", "gml.gz", "graphml", "graphml.gz"])
def test_what_networkx_writes(tmp_path, ending):
    path = tmp_path / f"towns.{ending}"
    (nx.write_gml if "gml" in ending else nx.write_graphml)(TOWNS, path)
    graph = read(path, ReadOptions())
    assert graph.is_graph and graph.identity == {"node": list(TOWNS)}
    assert graph.values.toarray().tolist() == WEIGHTS


@pytest.mark.parametrize("ending", ["gml", "graphml"])
def test_what_igraph_writes(tmp_path, ending):
    towns = igraph.Graph.TupleList([("Ulm", "Bonn", 2.5), ("Bonn", "Kiel", 1)], weights=True)
    towns.write(str(tmp_path / f"towns.{ending}"))
    graph = read(tmp_path / f"towns.{ending}", ReadOptions())
    assert graph.identity["name"] == ["Ulm", "Bonn", "Kiel"]
    assert graph.values.toarray().tolist() == WEIGHTS


def test_gml_with_accents_and_repeated_edges_and_labels(tmp_path):
    nodes = "".join(f'node [ id {number} label "Köln" ]\n' for number in (7, 8, 9))
    edges = "edge [ source 7 target 8 value 1.5 ] edge [ source 8 target 7 ]"
    text = f'Creator "me"\ngraph\n[\n{nodes}{edges} edge [ source 8 target 9 ]\n]\n'
    (tmp_path / "a.gml").write_text(text, "utf-8-sig")
    graph = read(tmp_path / "a.gml", ReadOptions())
    assert graph.identity == {"node": ["7", "8", "9"], "name": ["Köln"] * 3}
    assert graph.values.toarray().tolist() == WEIGHTS


@pytest.mark.parametrize("name", ["a.gml", "a.graphml"])
@pytest.mark.parametrize("content", [b"<graphml><graph>", b"graph [ node 3 ]", b"<html/>"])
def test_a_broken_file_gets_its_cause(tmp_path, name, content):
    (tmp_path / name).write_bytes(gzip.compress(content))
    with pytest.raises(ValueError, match=r"Cannot read the G\w+ file"):
        read(tmp_path / name, ReadOptions())


def cluster(*arguments):
    command = [sys.executable, "-m", "eigencut.cli", "cluster", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_summary_gives_the_modularity(tmp_path):
    graph = nx.ring_of_cliques(4, 8)
    nx.write_gml(graph, tmp_path / "ring.gml")
    summary = json.loads(cluster(tmp_path / "ring.gml", "-k", "4", "--json").stdout)
    cliques = [range(start, start + 8) for start in range(0, 32, 8)]
    assert summary["modularity"] == pytest.approx(nx.community.modularity(graph, cliques))


def test_an_edge_list_without_graph_gets_advice(tmp_path):
    edges = "".join(f"{node}\t{(node * 7) % 30}\n" for node in range(30))
    (tmp_path / "links.txt").write_text("# FromNodeId\tToNodeId\n" + edges)
    assert "add --graph" in cluster(tmp_path / "links.txt").stderr


def test_a_long_edge_list_numbers_its_nodes_by_first_mention_however_they_are_spelt(tmp_path):
    rng = np.random.default_rng(0)
    ends = rng.integers(10_000, size=(30_000, 2))
    spellings = ["é{}", " é{}", "e\u0301{} "]
    cells = [[rng.choice(spellings).format(node) for node in edge] for edge in ends]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [["from", "to"], *cells])), "utf-8")
    graph = read(tmp_path / "a.csv", ReadOptions(graph=True))
    number = {node: at for at, node in enumerate(dict.fromkeys(ends.ravel()))}
    assert graph.identity["node"].to_list() == [f"é{node}" for node in number]
    one_way = sp.csr_array(
        (np.ones(len(ends)), np.vectorize(number.get)(ends).T), graph.values.shape
    )
    assert not (graph.values != one_way + one_way.T).nnz


def test_the_first_edge_with_an_empty_end_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("from,to\na,b\nb, \n,c\n")
    with pytest.raises(ValueError, match=r"Row 3.*'to'.* is empty"):
        read(tmp_path / "a.csv", ReadOptions(graph=True))
