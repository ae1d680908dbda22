import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io, sparse

from eigencut.io import limits
from eigencut.io.reading import read
from eigencut.tables.dataset import ReadOptions

VALUES = np.array([[1.0, 0, 2], [0, 3, 0]])
TRIANGLE = [[0, 1.5, 1], [1.5, 0, 2], [1, 2, 0]]


def test_npy_is_memory_mapped(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(24).reshape(2, 3, 4))
    values = read(tmp_path / "a.npy", ReadOptions()).values
    assert isinstance(values, np.memmap)
    assert values.tolist() == np.arange(24).reshape(2, 12).tolist()


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="plain numbers"):
        read(tmp_path / "a.npy", ReadOptions())


def test_sparse_formats(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csc_array(VALUES))
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(VALUES))
    market = (tmp_path / "a.mtx").read_text()
    (tmp_path / "a.mtx.gz").write_bytes(gzip.compress(market.encode()))
    (tmp_path / "b.MTX").write_bytes(market.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "a.svm").write_bytes("1 0:1 2:2\r-1 1:3".encode("utf-8-sig"))
    for path in tmp_path.iterdir():
        matrix = read(path, ReadOptions())
        assert not matrix.is_graph
        assert matrix.values.toarray().tolist() == VALUES.tolist()


def test_an_archive_with_one_table(tmp_path):
    np.savez(tmp_path / "a.npz", X=VALUES, y=[0, 1])
    assert read(tmp_path / "a.npz", ReadOptions()).values.tolist() == VALUES.tolist()
    np.savez(tmp_path / "a.npz", train=VALUES, test=2 * VALUES)
    assert read(tmp_path / "a.npz", ReadOptions(array="test")).values.max() == 6
    with pytest.raises(ValueError, match="train, test"):
        read(tmp_path / "a.npz", ReadOptions())


def test_a_symmetric_sparse_matrix_is_a_graph(tmp_path):
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(TRIANGLE))
    assert read(tmp_path / "a.mtx", ReadOptions()).is_graph


@pytest.mark.parametrize("ending", ["npy", "npz", "svm", "mtx", "parquet", "xlsx", "h5ad", "pdf"])
def test_a_foreign_file_is_a_value_error(tmp_path, ending):
    (tmp_path / f"a.{ending}").write_text("some words, and no data\n")
    with pytest.raises(ValueError, match=r"a\.\w+|LIBSVM|Matrix Market"):
        read(tmp_path / f"a.{ending}", ReadOptions())


def test_files_that_unpack_too_far_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((1000, 1000)))
    pl.DataFrame(np.zeros((500_000, 2))).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n900000000 2 1\n1 1 1\n"
    )
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="limit"):
            read(path, ReadOptions())


@pytest.mark.parametrize(
    "content",
    [
        "ann bob 1.5\nbob 007 2\n007 ann 1\n",
        "# Nodes: 3\n# From\tTo\tWeight\nann\tbob\t1.5\nbob\t007\t2\n007\tann\t1\n",
        "who,knows,years\nann,bob,1.5\nbob,007,2\n007,ann,1\n",
        "Weight;Source;Target\n1,5;ann;bob\n2;bob;007\n1;007;ann\n",
        "ann, bob, 1\nbob, 007, 2\n007, ann, 1\nbob, ann, 0.5\n",
    ],
)
def test_edge_lists(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    graph = read(tmp_path / "a.txt", ReadOptions(graph=True))
    assert graph.is_graph
    assert graph.identity["node"].to_list() == ["ann", "bob", "007"]
    assert graph.values.toarray().tolist() == TRIANGLE


@pytest.mark.parametrize(
    ("content", "nodes"),
    [
        ("source,target\na,b\nb,c\n", "abc"),
        ("a,b\nb,c\n", "abc"),
        ("u,v\nv,w\n", "uvw"),
        ("0,1\n2,3\n", "0123"),
        ("x,y\n0,1\n2,3\n", "0123"),
        ("a,b\nb,1\n1,2\n2,3\n3,4\n", "ab1234"),
    ],
)
def test_the_first_edge_is_not_taken_for_a_header(tmp_path, content, nodes):
    (tmp_path / "a.edges").write_text(content)
    assert "".join(read(tmp_path / "a.edges", ReadOptions()).identity["node"]) == nodes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("person,friend\na,b\nb,c\n", "--header-row"),
        ("target,weight\na,1.5\nb,2\n", "two columns of node names"),
        ("a,b\nb,\nc,a\n", "Row 2.*two nodes"),
        ("a,b,1\nb,c,-1\n", "Row 2.*zero or more"),
    ],
)
def test_unclear_edge_lists(tmp_path, content, message):
    (tmp_path / "a.edges").write_text(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a.edges", ReadOptions())


def test_whole_floats_and_integers_name_the_same_nodes(tmp_path):
    pl.DataFrame({"source": [1, 2], "target": [2.0, 3.0]}).write_parquet(tmp_path / "a.parquet")
    graph = read(tmp_path / "a.parquet", ReadOptions(graph=True))
    assert graph.identity["node"].to_list() == ["1", "2", "3"]


def test_a_first_edge_between_words_is_not_taken_for_units(tmp_path):
    (tmp_path / "a.edges").write_text("source,target\nx,y\n1,2\n2,3\n3,4\n")
    assert "".join(read(tmp_path / "a.edges", ReadOptions()).identity["node"]) == "xy1234"


RING = np.roll(np.eye(6), 1, axis=0) * np.arange(1, 7)
RING += RING.T


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("nodes", ["abcdef", "012345"])
def test_an_adjacency_matrix_in_a_table(tmp_path, nodes, index, header):
    frame = pd.DataFrame(RING, [*nodes], [*nodes])
    frame.to_csv(tmp_path / "a.csv", index=index, header=header)
    graph = read(tmp_path / "a.csv", ReadOptions(graph=True))
    assert graph.values.toarray().tolist() == RING.tolist()
    assert "".join(map(str, graph.identity["node"])) == (nodes if index or header else "012345")


def test_the_columns_of_an_adjacency_matrix_are_matched_to_its_rows(tmp_path):
    frame = pd.DataFrame(RING, [*"abcdef"], [*"abcdef"]).replace(0, np.nan)
    frame[[*"fbcdea"]].to_excel(tmp_path / "a.xlsx")
    graph = read(tmp_path / "a.xlsx", ReadOptions(graph=True))
    assert graph.values.toarray().tolist() == RING.tolist()
    (tmp_path / "a.csv").write_text("A ring\n\n" + frame.assign(n=frame.index).to_csv(index=False))
    graph = read(tmp_path / "a.csv", ReadOptions(graph=True))
    assert graph.values.toarray().tolist() == RING.tolist()
    frame[:5].to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="must be square"):
        read(tmp_path / "a.csv", ReadOptions(graph=True))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.float64(3), "no rows"),
        (np.zeros((0, 2, 2)), "no rows"),
        (VALUES.astype(complex), "real numbers"),
        (VALUES.astype(str), "real numbers"),
        (VALUES, "--graph needs a square matrix"),
    ],
)
def test_an_unusable_array_gets_its_cause(tmp_path, values, message):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a.npy", ReadOptions(graph=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.svm", "1 0:1 2:2 # Köln\n-1 1:3\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n%ö\n2 3 3\n1 1 1\n1 3 2\n2 2 3"),
    ],
)
def test_bad_bytes_in_a_matrix_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode("cp1252"))
    with pytest.raises(ValueError, match=r"not utf-8 text.*--encoding"):
        read(tmp_path / name, ReadOptions())
    values = read(tmp_path / name, ReadOptions(encoding="cp1252")).values
    assert values.toarray().tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "a b {'weight': 1.5}\na c {}\nb c {'weight': 2}\n",
        "a b {'weight': np.float64(1.5)}\r\na c {'kind': 'x y'}\r\nb c {'weight': 2}",
        "a,b,{'on': date(2020, 1, 2), 'weight': 1.5}\na,c,{'x': {'weight': 9}}\nb,c,{'weight': 2}",
        "# made\na\tb\t{'k': 1, 'weight': np.float32(1.5)}\na\tc\t{}\nb\tc\t{'weight': 2}\n",
        'from,to,data\na,b,"{""weight"": 1.5, ""k"": 0}"\na,c,{}\nb,c,"{""weight"": 2}"\n',
        "".join(f"{edge}\t0\n" for edge in ["1\t2"] * 9) + "1\t2\t1.5\n1 3 1\n2\t3\t2\n",
    ],
)
def test_weights_as_other_programs_write_them(tmp_path, content):
    (tmp_path / "a.edges").write_bytes(content.encode())
    assert read(tmp_path / "a.edges", ReadOptions()).values.toarray().tolist() == TRIANGLE


@pytest.mark.parametrize("weight", ["'heavy'", "None", "-2", "<Weight at 0x1>", "[1, 2]"])
def test_an_attribute_that_is_no_weight_is_refused(tmp_path, weight):
    lines = ["a b {'weight': 1}", "b c {'weight': 2}", f"c d {{'weight': {weight}}}", "d a {}"]
    (tmp_path / "a.edges").write_text("\n".join(lines + 3 * lines[:2]))
    with pytest.raises(ValueError, match="Row 3"):
        read(tmp_path / "a.edges", ReadOptions())


def test_a_space_for_a_tab_far_down_an_edge_list(tmp_path):
    lines = [f"{node}\t{node + 1}" for node in range(300)]
    (tmp_path / "a.txt").write_text("\r\n".join(["# From\tTo", *lines, "300 0"]))
    graph = read(tmp_path / "a.txt", ReadOptions(graph=True)).values
    assert graph.sum(axis=0).tolist() == [2] * 301
