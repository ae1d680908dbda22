"""TableClustering as an estimator: frames, files, profiles and reports."""

import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigencut import NHASC, SpectralClustering, TableClustering, load
from eigencut.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
GROUP = RNG.permutation(np.repeat(np.arange(3), [120, 80, 40]))
N = len(GROUP)
FRAME = pd.DataFrame(
    {
        "ssn": [f"123-45-{row:04}" for row in range(N)],
        "born": np.array([1960, 1990, 1990])[GROUP] + RNG.integers(-4, 5, N),
        "income": (np.array([30_000, 30_000, 80_000])[GROUP] + RNG.normal(0, 3000, N)).round(),
        "plan": np.array(["Basic", "Plus", "Plus"])[GROUP],
        "churned": (RNG.random(N) < np.array([0.1, 0.1, 0.9])[GROUP]).astype(int),
    }
)
VERSION_1 = Path(__file__).parents[1] / "engine" / "version_1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return TableClustering(3, describe="churned", random_state=0).fit(FRAME)


def test_it_has_all_that_spectral_clustering_has(model):
    plain = SpectralClustering(3, random_state=0).fit(FRAME[["born", "income"]])
    # The rest are the graph's own parameters, which `clusterer` sets.
    names = {name for name in dir(plain) if not name.startswith("_")} - plain.get_params().keys()
    assert {name for name in names if not hasattr(model, name)} == set()


@parametrize_with_checks(
    [TableClustering(2, random_state=0)],
    expected_failed_checks=lambda _: {"check_fit2d_1sample": "One row's columns are constant."},
)
def test_scikit_learns_checks(estimator, check):
    warnings.simplefilter("ignore")
    check(estimator)


def test_a_lone_category_that_the_numbers_predict_is_said_to_count(model):
    assert "as far as other columns bear them out (7" in model.columns_["plan"]


def test_rows_are_placed_by_the_names_of_their_columns(model):
    assert_array_equal(model.labels_, GROUP)
    new = pl.from_pandas(FRAME[["plan", "income", "born"]])
    assert_array_equal(model.predict(new), GROUP)
    assert_array_equal(model.predict(FRAME.to_numpy()), GROUP)
    assert_allclose(model.confidence(new[:1]), model.confidence(FRAME)[:1], atol=1e-6)
    with pytest.raises(ValueError, match="lacks: income"):
        model.predict(FRAME.drop(columns="income"))


def test_transform_keeps_a_frames_index(model):
    embedded = model.set_output(transform="pandas").transform(FRAME[10:20])
    assert (embedded.shape, embedded.index[0]) == ((10, 3), 10)


def test_pandas_types_and_gaps():
    frame = FRAME.astype({"born": "Int64", "plan": "category", "churned": "boolean"})
    frame["mixed"] = [[1, "two", None, np.nan, pd.NA][row % 5] for row in range(N)]
    frame["seen"] = pd.date_range("2024-01-01", periods=N, tz="UTC")
    frame["band"] = pd.cut(frame["income"], 2)
    frame.loc[0, ["plan", "churned"]] = None
    frame = frame.rename(columns={"income": 7})
    before = frame.copy()
    model = TableClustering(3, describe="seen", random_state=0).fit(frame)
    assert adjusted_rand_score(GROUP, model.labels_) == 1
    assert {"mixed: 1", "mixed: two", "7"} <= {*model.profile_.index}
    assert sum(label.startswith("mixed") for label in model.profile_.index) == 2
    assert "2024-04-" in model._repr_html_()
    pd.testing.assert_frame_equal(frame, before)


def test_the_profile_is_in_the_tables_units(model):
    profile, means = model.profile_, FRAME.groupby(GROUP).mean(numeric_only=True)
    assert_allclose(profile.loc[means.columns, [0, 1, 2]], means.T)
    assert profile.loc["rows"].tolist() == [120, 80, 40, 240]
    assert profile.loc["plan: Basic"].tolist() == [1, 0, 0, 0.5]
    polars = clone(model).fit(pl.from_pandas(FRAME)).profile_
    assert polars.columns == ["column", "0", "1", "2", "all"]
    assert_allclose(polars.drop("column"), profile)


def test_a_column_with_wild_cells_is_profiled_by_its_median():
    frame = FRAME.assign(born=FRAME["born"].mask(FRAME.index == 3, -999))
    profile = TableClustering(3, random_state=0).fit(frame).profile_
    assert_allclose(profile.loc["born (median)", [0, 1, 2]], [1960, 1990, 1990], atol=1)


def test_described_columns_do_not_steer_or_name_the_clusters(model):
    without = TableClustering(3, exclude="churned", random_state=0).fit(FRAME)
    assert_array_equal(model.transform(FRAME), without.transform(FRAME))
    assert "churned: yes" in [trait["label"] for trait in model.summary_[2]["traits"]]
    assert model.summary_[2]["name"].startswith("high income")
    assert "churned" not in model.summary_[2]["name"]


def test_text_beside_an_embedding_gives_keywords():
    words = np.array(["parcel late", "soft blanket", "flat battery"])[GROUP]
    frame = pd.DataFrame({"body": [f"{each} once more n{row}" for row, each in enumerate(words)]})
    frame["vector"] = list(np.eye(8)[GROUP] + RNG.normal(0, 0.05, (N, 8)))
    frame.at[0, "vector"] = None
    summary = TableClustering(3, describe="body", random_state=0).fit(frame).summary_
    assert set(summary[1]["keywords"][:2]) == {"soft", "blanket"}


def test_typical_rows_are_typical_in_the_traits(model):
    rows = model.summary_[2]["typical_rows"]
    assert (GROUP[rows] == 2).all()
    assert FRAME["churned"][rows].all()
    assert abs(FRAME["income"][rows] - 80_000).max() < 3000


def test_the_report_and_the_notebook(model):
    model.report("report.html")
    for page in (Path("report.html").read_text(), model._repr_mimebundle_()["text/html"]):
        assert model.summary_[2]["name"] in page
        assert ">1960<" in page
        assert f">{FRAME['income'].mean():,.0f}<" in page
        assert "123-45" not in page
    assert "TableClustering" in TableClustering()._repr_html_()


def test_a_mean_of_zero_is_written_as_zero():
    frame = FRAME.assign(income=(FRAME["income"] - FRAME["income"].mean()) / 20_000)
    traits = TableClustering(3, random_state=0).fit(frame).summary_[2]["traits"]
    assert next(each for each in traits if each["label"] == "high income")["overall"] == "0.00"


def test_a_recut_has_its_own_profile(model):
    assert model.profile_.shape[1] == 4
    coarser = model.recut(2)
    assert (coarser.n_clusters, coarser.profile_.shape[1], model.n_clusters_) == (2, 3, 3)
    assert_array_equal(coarser.predict(FRAME), coarser.labels_)


def test_a_saved_or_pickled_model(model):
    model.save("m", metadata={"by": "us"})
    loaded = load("m")
    assert loaded.metadata_ == {"by": "us"}
    assert b"123-45" not in Path("m").read_bytes() + pickle.dumps(model)
    for other in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(FRAME)):
        assert_array_equal(other.predict(FRAME), model.labels_)
        pd.testing.assert_frame_equal(other.profile_, model.profile_)
        other.report("report.html")
        assert model.summary_[2]["name"] in Path("report.html").read_text()
    with pytest.raises(AttributeError, match="training rows"):
        _ = loaded.recut(2).profile_


def test_a_model_file_opens_without_polars(model):
    model.save("m")
    script = "import sys; sys.modules['polars'] = None; import eigencut as e; e.load('m').labels_"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_one_model_file_serves_python_and_the_command_line(model):
    FRAME.to_csv("in.csv", index=False)
    model.save("python")
    assert (
        main(["cluster", "in.csv", "-k", "3", "--describe", "churned", "--save-model", "shell"])
        == 0
    )
    assert main(["predict", "python", "in.csv", "-o", "labels.npy"]) == 0
    assert_array_equal(np.load("labels.npy"), model.labels_)
    assert_allclose(load("shell").confidence(FRAME), model.confidence(FRAME), atol=1e-5)
    assert_allclose(load("shell").profile_.drop("column"), model.profile_)


def test_a_version_1_file_of_the_command_line_takes_a_frame():
    model, then = load(VERSION_1 / "table.eigencut"), pd.read_csv(VERSION_1 / "table_predicted.csv")
    assert_array_equal(model.predict(then), then["cluster"])
    model.save("m")
    assert_allclose(load("m").confidence(then), then["confidence"], atol=1e-3)


@pytest.mark.parametrize(
    "moved",
    [
        FRAME.assign(income=FRAME["income"] / 1000),
        FRAME.assign(income=FRAME["income"] * 100)[:1],
        FRAME.assign(plan="Gold"),
    ],
)
def test_predict_says_when_a_column_has_moved(model, moved, capsys):
    with pytest.warns(UserWarning, match="'(income|plan)' has moved far") as caught:
        model.predict(moved)
    assert [each.filename for each in caught] == [__file__]
    model.save("m")
    moved.to_csv("new.csv", index=False)
    warnings.simplefilter("always")
    assert main(["predict", "m", "new.csv", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["drift"] == [str(caught[0].message)]
    assert "warning: Column" in printed.err


def test_rows_of_one_cluster_or_the_most_extreme_row_have_not_moved(model):
    assert set(model.predict(FRAME[GROUP == 2])) == {2}
    assert model.predict(FRAME.nlargest(1, "income")).tolist() == [2]


def test_another_clusterer_and_sample_weights():
    model = TableClustering(3, clusterer=NHASC(), random_state=0)
    model.fit(FRAME, sample_weight=np.full(N, 2))
    assert (type(model.clusterer_), model.n_clusters_) == (NHASC, 3)
    assert model.profile_.loc["rows", "all"] == 2 * N


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": {"born": -1}}, "weight of 'born'"),
        ({"weights": ["born"]}, "must be a dict"),
        ({"describe": "born", "columns": "born"}, "given to describe="),
        ({"exclude": ["born", "income", "plan", "churned"]}, "Name some with columns="),
        ({"describe": "brn"}, "Did you mean 'born'"),
        ({"clusterer": "nhasc"}, "clusterer must be"),
    ],
)
def test_errors_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        TableClustering(**options).fit(FRAME)


def test_misuse_points_the_way():
    with pytest.raises(ValueError, match="TableClustering"):
        SpectralClustering().fit(FRAME)
    with pytest.raises(TypeError, match="Got a LazyFrame"):
        TableClustering().fit(pl.from_pandas(FRAME).lazy())
    with pytest.raises(NotFittedError):
        TableClustering().predict(FRAME)
