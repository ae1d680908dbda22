"""The command line on input that stays on disk, and when it is stopped while writing."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import eigencut
from eigencut.cli import main
from eigencut.estimators.clusterer import Clusterer
from eigencut.io import parquet, parquet_stream
from eigencut.neighbors import representatives
from eigencut.sources import streams

X, TRUTH = make_blobs([2500, 1500, 1000], centers=[[0, 0], [15, 0], [0, 15]], random_state=0)
WORDS = ["parcel courier late box", "soft warm blanket wool", "screen battery cable charger"]
TABLE = pl.DataFrame(
    {
        "age": X[:, 0],
        "income": 1000 * X[:, 1],
        "ticket": np.arange(len(X)),
        "shop": pl.Series(["=north", "south"] * 2500, dtype=pl.Categorical),
        "review": [f"{WORDS[topic]} item{row % 40}" for row, topic in enumerate(TRUTH)],
    }
).with_columns(pl.col("age").cast(pl.Float32))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(representatives, "POOL_ROWS", 1500)
    monkeypatch.setattr("eigencut.compute.backend.MOST_BLOCK_ROWS", 256)
    monkeypatch.setattr(streams, "MOST_BATCH_ROWS", 700)
    monkeypatch.setattr(parquet_stream, "SAMPLE_ROWS", 900)
    monkeypatch.setattr(parquet_stream, "_SEARCHED_VALUES", 10_000)
    np.save("x.npy", X)
    for year, part in {2023: TABLE[:1234], 2024: TABLE[1234:]}.items():
        Path(f"table/year={year}").mkdir(parents=True)
        part.write_parquet(f"table/year={year}/part.parquet", row_group_size=500)


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        returned, printed = main(command.split()), capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize("source", ["x.npy", "x.zarr", "x.h5 --array b"])
def test_arrays_are_streamed_in_and_out(source, run):
    zarr.create_array("x.zarr", data=X)
    with h5py.File("x.h5", "w") as file:
        file["a"], file["b"] = X[:9], X
    summary = json.loads(run(f"cluster {source} -k 3 -o out.csv --save-model m --json"))
    run(f"predict m {source} -o again.parquet")
    model, written = eigencut.SpectralClustering(3, random_state=0).fit(X), pl.read_csv("out.csv")
    assert_array_equal(written["row"], np.arange(len(X)))
    assert_array_equal(written["cluster"], model.labels_)
    assert_allclose(written["confidence"], model.confidence(X), atol=1e-4)
    assert_frame_equal(pl.read_parquet("again.parquet"), written, check_dtypes=False)
    means = written.group_by("cluster").mean().sort("cluster")["confidence"]
    assert_allclose([each["confidence"] for each in summary["clusters"]], means, atol=1e-4)


@pytest.mark.parametrize("source", ["x.npy", "table --columns age,income"])
def test_streamed_levels_are_those_of_recut(source, run):
    summary = json.loads(run(f"cluster {source} --levels 3 -o a.parquet --save-model m --json"))
    source = source.split()[0]
    run(f"predict m {source} --levels 3 -o b.csv")
    model, rows = eigencut.load("m"), X if source == "x.npy" else TABLE
    assert len(summary["levels"]) == 3
    for number, count in enumerate(summary["levels"], 1):
        expected = model.recut(count).predict(rows)
        assert_array_equal(pl.read_parquet("a.parquet")[f"level_{number}"], expected)
        assert_array_equal(pl.read_csv("b.csv")[f"level_{number}"], expected)


def test_a_parquet_folder_comes_back_whole(run):
    printed = run("cluster table -k 3 --exclude year -o out.parquet --save-model m --report r.html")
    assert "(an id): ticket" in printed
    assert "high income" in printed
    written = pl.read_parquet("out.parquet")
    assert_frame_equal(written.select(TABLE.columns), TABLE)
    assert written["year"].to_list() == ["2023"] * 1234 + ["2024"] * 3766
    assert adjusted_rand_score(TRUTH, written["cluster"]) == 1
    assert "5,000 rows" in Path("r.html").read_text()
    assert "before 2,500 text" in run("predict m table -o out.csv.gz")
    assert_array_equal(pl.read_csv("out.csv.gz")["cluster"], written["cluster"])


def test_a_large_file_of_text_is_streamed(run, monkeypatch):
    monkeypatch.setattr(parquet, "_STREAMED_BYTES", 1000)
    TABLE.write_parquet("one.parquet")
    assert "Streamed" in run("cluster one.parquet --text review -k 3 -o out.npy")
    assert adjusted_rand_score(TRUTH, np.load("out.npy")) == 1


def test_a_model_of_an_array_labels_a_streamed_table(run):
    pl.DataFrame(X).write_parquet("bare/0.parquet", mkdir=True)
    run("cluster x.npy -k 3 -o fitted.npy --save-model m")
    run("predict m bare -o predicted.npy")
    assert_array_equal(np.load("predicted.npy"), np.load("fitted.npy"))


def test_a_bad_cell_is_named_by_its_row_in_the_folder(run):
    late = TABLE[1234:].with_columns(TABLE[1234:]["income"].scatter(3000, np.inf))
    late.write_parquet("table/year=2024/part.parquet")
    assert "Row 4235, column 'income'" in run("cluster table -k 3", status=1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cluster table -o table/out.parquet", "inside the input folder"),
        ("cluster table -o out.xlsx", "write .parquet or .csv"),
        ("cluster table --graph", "one file"),
        ("cluster x.npy --array a", "Zarr and HDF5"),
        ("cluster graph.npy --method nhasc --graph", "rows of features"),
        ("cluster x.npy --method nhasc --min-clusters 2", "does not take --min-clusters"),
        ("cluster x.npy --method graph-learning", "add -k"),
    ],
)
def test_refusals(command, cause, run):
    np.save("graph.npy", np.ones((9, 9)))
    assert cause in run(command, status=1)


@contextmanager
def room_for(n_bytes):
    """The system refuses writes past this size of file, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("source", ["x.npy", "table", "table/year=2023/part.parquet"])
@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.npy"])
def test_a_full_disk_leaves_the_old_output(source, name, run):
    command = f"cluster {source} -k 3 -o {name} --force"
    run(command)
    files, old = sorted(os.listdir()), Path(name).read_bytes()
    with room_for(len(old) // 2):
        assert f"Cannot write {name}" in run(command, status=1)
    assert (sorted(os.listdir()), Path(name).read_bytes()) == (files, old)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_ctrl_c_while_writing_leaves_nothing(name, run, monkeypatch):
    confidence, files = Clusterer.confidence, sorted(os.listdir())

    def interrupting(model, batch):
        if any(path.stat().st_size for path in Path().glob(f".*.{name}")):
            signal.raise_signal(signal.SIGINT)
        return confidence(model, batch)

    monkeypatch.setattr(Clusterer, "confidence", interrupting)
    # Python 3.14's buffer would hold the whole of so small a file.
    monkeypatch.setattr(Path, "open", partialmethod(Path.open, buffering=8192))
    run(f"cluster table -k 3 -o {name}", status=130)
    assert sorted(os.listdir()) == files


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("nhasc", "NHASC"),
        ("graph-learning", "GraphLearningClustering"),
        ("autoencoder", "AutoencoderClustering"),
    ],
)
def test_a_published_method_by_name(method, name, run):
    if method == "autoencoder":
        pytest.importorskip("torch")
    np.save("few.npy", X[:300])
    run(f"cluster few.npy --method {method} -k 3 -o out.csv --save-model m")
    model = eigencut.load("m")
    assert type(model).__name__ == name
    assert_array_equal(pl.read_csv("out.csv")["cluster"], model.labels_)
    assert adjusted_rand_score(TRUTH[:300], model.labels_) == 1


def test_a_damaged_chunk_is_reported(run):
    zarr.create_array("x.zarr", data=X, chunks=(500, 2))
    Path("x.zarr/c/3/0").write_bytes(b"not a chunk")
    assert "rows 1500 to 1999" in run("cluster x.zarr", status=1)
