"""--levels, --min-cluster-size, and data without clusters."""

import json
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

import eigencut
from eigencut.cli import main

CENTRES = [[far + near, side] for far in (0, 40) for near in (0, 6) for side in (0, 14)]
X, _ = make_blobs(480, centers=CENTRES, random_state=0)
LEVELS = ["level_1", "level_2", "level_3"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    pl.DataFrame(X, schema=["a", "b"]).write_csv("x.csv")


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        returned, printed = main(command.split()), capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return run


def labels_in(path):
    """The cluster and the levels, a column each."""
    if path.endswith("npy"):
        return np.load(path)
    if path.endswith("xlsx"):
        header, *rows = openpyxl.load_workbook(path).active.values
        frame = pl.DataFrame(rows, schema=header, orient="row")
    elif path.endswith("h5ad"):
        obs = anndata.read_h5ad(path).obs
        assert all(obs[name].dtype == "category" for name in LEVELS)
        frame = pl.DataFrame({name: np.array(obs[name], float) for name in obs})
    else:
        frame = pl.read_parquet(path) if path.endswith("parquet") else pl.read_csv(path)
    assert frame.columns[-5:] == ["cluster", "confidence", *LEVELS]
    return frame.select("cluster", *LEVELS).to_numpy()


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        *(("x.csv", ending) for ending in ("csv", "parquet", "xlsx", "npy")),
        ("x.npy", "csv.gz"),
        ("x.h5ad", "h5ad"),
    ],
)
def test_the_three_best_levels_in_each_format(run, source, ending):
    anndata.AnnData(X).write_h5ad("x.h5ad")
    summary = json.loads(run(f"cluster {source} --levels 3 -o a.{ending} --save-model m --json"))
    counts = [each["n_clusters"] for each in summary["candidates"] if each["n_clusters"] > 1]
    assert summary["levels"] == sorted(counts[:3])
    model = eigencut.load("m")
    rows = pl.read_csv(source) if source == "x.csv" else X
    expected = [model.recut(k).predict(rows) for k in (model.n_clusters_, *summary["levels"])]
    written = labels_in(f"a.{ending}")
    assert_array_equal(written.T, expected)
    assert len(np.unique(written, axis=0)) == summary["levels"][-1]
    run(f"predict m {source} --levels 3 -o b.{ending}")
    assert_array_equal(labels_in(f"b.{ending}"), written)


def test_levels_overwrite_no_column_and_keep_their_rows(run):
    lines = Path("x.csv").read_text().replace("a,b", "a,Level_2").splitlines()
    Path("x.csv").write_text("\n".join([*lines[:3], ",", *lines[3:]]))
    assert "confidence_2, level_1_2 and level_2_2" in run("cluster x.csv --levels 2 -o a.csv")
    run("cluster x.csv --levels 2 -o a.npy")
    labels, named = np.load("a.npy"), pl.read_csv("a.csv")
    assert labels[2].tolist() == [-1] * 3
    assert_array_equal(np.delete(labels, 2, 0), named["cluster_2", "level_1_2", "level_2_2"])


def test_too_few_levels_are_counted(run):
    printed = run("cluster x.npy --levels 3 --min-clusters 4 --max-clusters 4 -o a.csv")
    assert "1 distinct level, not 3" in printed
    assert pl.read_csv("a.csv").columns[-2:] == ["confidence", "level_1"]


def test_levels_need_a_free_count(run):
    assert "has -k 4." in run("cluster x.npy -k 4 --levels 3 -o a.csv", status=1)
    assert not Path("a.csv").exists()
    run("cluster x.npy -k 4 --save-model m")
    assert "--levels needs" in run("predict m x.npy --levels 3", status=1)


@pytest.mark.parametrize("options", ["x.csv", "x.npy --method nhasc"])
def test_no_cluster_of_any_level_is_too_small(run, options):
    run(f"cluster {options} --min-cluster-size 100 --levels 3 -o a.npy")
    labels = np.load("a.npy")
    assert labels.shape[1] > 1
    assert min(np.bincount(level).min() for level in labels.T) >= 100


def test_an_impossible_size_is_named_as_an_option(run):
    message = run("cluster x.csv -k 5 --min-cluster-size 100", status=1)
    assert "--min-cluster-size 100 needs 500 rows" in message


def test_data_without_clusters_is_called_that_and_can_still_be_split(run):
    np.save("cloud.npy", np.random.default_rng(0).normal(size=(1000, 8)))
    printed = run("cluster cloud.npy --report r.html")
    for text in (printed, Path("r.html").read_text()):
        assert "no more clustered than chance, so k = 1. Its best splits: k = " in text
    assert "To split it anyway, add -k " in printed
    run("cluster cloud.npy --levels 2 -o a.npy")
    cluster, broad, fine = np.load("a.npy").max(axis=0)
    assert 0 == cluster < broad < fine


@pytest.mark.parametrize("option", ["-k 1", "--max-clusters 1", "--min-cluster-size 400"])
def test_one_cluster_that_was_forced_is_not_called_chance(run, option):
    printed = run(f"cluster x.npy {option}")
    assert "k = 1" in printed
    assert "chance" not in printed
