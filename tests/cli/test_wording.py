from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs

from eigencut.cli import main
from eigencut.cli.wording import reworded

X = make_blobs(90, random_state=0)[0]


@pytest.fixture
def stderr(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", X)

    def run(command, status=1):
        assert main(command.split()) == status
        lines = capsys.readouterr().err.splitlines()
        return [line.removeprefix("eigencut: ") for line in lines if not line.endswith("%")]

    return run


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("-k 91", "-k 91 is more than the number of rows, 90."),
        ("-k 91 --method nhasc", "-k 91 is more than"),
        ("--min-clusters 91", "--min-clusters 91 is more than"),
        ("--min-clusters 5 --max-clusters 3", "--max-clusters must be an integer of at least 5."),
        ("--device gpu", "--device must be 'cpu', "),
    ],
)
def test_errors_name_options(stderr, options, start):
    [line] = stderr(f"cluster points.npy {options}")
    assert line.startswith(start)


def test_a_warning_is_one_line_that_names_options(stderr):
    np.save("many.npy", make_blobs(3000, centers=30, cluster_std=0.01, random_state=0)[0])
    [line] = stderr("cluster many.npy --method nhasc --max-clusters 3", status=0)
    assert line.startswith("warning: ")
    assert "Raise --max-clusters, or n_neighbors (Python only)" in line


def test_predict_speaks_of_the_data_and_the_model(stderr):
    stderr("cluster points.npy -k 3 --save-model m", status=0)
    np.save("wide.npy", np.hstack([X, X]))
    [line] = stderr("predict m wide.npy")
    assert line.startswith("The data has 4 features, but the model is expecting 2")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Use device='cpu' to run.", "Use --device cpu to run."),
        ("It's over n_clusters=5, NHASC's limit.", "It's over -k 5, NHASC's limit."),
        ("No direction for the cosine metric.", "No direction for the cosine metric."),
        ("Use pca=True.", "Use pca=True (Python only)."),
        ("Use SpectralClustering, as X is large.", "Use --method default, as the data is large."),
    ],
)
def test_rewording(message, expected):
    assert reworded(message, ["n_clusters", "device", "metric", "pca"]) == expected


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("cluster n_clusters=3.csv", "n_clusters=3.csv does not exist"),
        ("cluster names.csv --columns n_jobs", "The columns are: n_clusters, X."),
        ("cluster points.npy --device n_clusters", "Got 'n_clusters'"),
    ],
)
def test_the_users_text_is_kept(stderr, command, text):
    pl.DataFrame(X, schema=["n_clusters", "X"]).write_csv("names.csv")
    assert text in stderr(command)[0]


def test_a_file_that_fails_during_the_fit_keeps_its_name(stderr, monkeypatch):
    Path("n_clusters").mkdir()
    part = Path("n_clusters/max_clusters=3.parquet")
    pl.DataFrame(X, schema=["a", "b"]).write_parquet(part)
    monkeypatch.setattr("eigencut.io.parquet_stream.SAMPLE_ROWS", 50)

    def damage_after_sampling(features, scheduler):
        part.write_bytes(b"damaged")
        return features

    monkeypatch.setattr("eigencut.cli.jobs._placed", damage_after_sampling)
    assert f"{part} is damaged" in stderr("cluster n_clusters -k 3")[0]
