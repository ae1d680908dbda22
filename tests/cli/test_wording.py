import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs

from eigencut.cli import main
from eigencut.cli.wording import for_command_line
from eigencut.compute.errors import DATA, DEFAULT_METHOD, InputError, Parameter, PythonOnly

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
    ("parts", "in_python", "expected"),
    [
        (["Use ", Parameter("device", "cpu")], "Use device='cpu'", "Use --device cpu"),
        ([Parameter("n_clusters", np.int64(5))], "n_clusters=5", "-k 5"),
        (["The metric of X, n_jobs=2"], "The metric of X, n_jobs=2", "The metric of X, n_jobs=2"),
        (["Use ", Parameter("pca", True)], "Use pca=True", "Use pca=True (Python only)"),
        ([DEFAULT_METHOD, " on ", DATA], "SpectralClustering on X", "--method default on the data"),
        ([DATA, " is 1", PythonOnly(" or None")], "X is 1 or None", "The data is 1"),
        ([Parameter("affinity", "precomputed")], "affinity='precomputed'", "--graph"),
    ],
)
def test_each_part_has_its_own_words(parts, in_python, expected):
    error = pickle.loads(pickle.dumps(InputError(*parts)))
    assert (str(error), for_command_line(error)) == (in_python, expected)


def test_a_bad_value_is_in_the_data(stderr):
    np.save("points.npy", np.vstack([X, [0, np.inf]]))
    assert stderr("cluster points.npy")[0].startswith("The data contains infinity at row 90")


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

    def damage_after_sampling(job, features):
        part.write_bytes(b"damaged")
        return features

    monkeypatch.setattr("eigencut.cli.job.Job.placed", damage_after_sampling)
    assert f"{part} is damaged" in stderr("cluster n_clusters -k 3")[0]


@pytest.mark.parametrize(
    ("option", "advice"), [("", "with --exclude."), ("--graph", "with --columns SOURCE,TARGET.")]
)
def test_a_bad_number_gets_advice_that_fits_how_the_file_was_read(run, option, advice):
    rows = "".join(f"{n % 7},{n % 5},{'1O' if n == 9 else n % 4}\n" for n in range(60))
    Path("narrow.csv").write_text("source,target,weight\n" + rows)
    printed = run(f"cluster narrow.csv {option}", 1)
    assert printed.startswith("eigencut: Row 11, column 'weight' holds '1O'")
    assert printed.strip().endswith(advice)
