"""`--known`, and a table's column of known labels."""

import json
import re
from pathlib import Path

import anndata
import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs

from eigencut import TableClustering, load

# Four groups, of which the labels pair the far ones.
CENTRES = [[0, 0], [20, 0], [0, 20], [20, 20]]
X, CORNER = make_blobs([60] * 4, centers=CENTRES, shuffle=False, random_state=0)
CLASSES = np.array(["Keep", "<b>Drop", "<b>Drop", "Keep"], object)[CORNER]
TAGS = np.where(np.arange(240) % 20 == 1, CLASSES, None).tolist()
FRAME = pl.DataFrame(X, ["age", "spend"]).with_columns(tag=pl.Series(TAGS))


def summary(printed):
    return json.JSONDecoder().raw_decode(printed)[0]


def classes_of_rows(found, path="out.npy"):
    return [found["clusters"][label]["known_class"] for label in np.load(path)]


def write(name, frame=FRAME):
    if name.endswith(".h5ad"):
        cells = anndata.AnnData(frame.drop("tag").to_numpy())
        cells.obs_names = [f"cell{row}" for row in range(len(frame))]
        cells.obs["tag"] = frame["tag"].to_list()
        with anndata.settings.override(allow_write_nullable_strings=True):
            cells.write_h5ad(name)
    elif name == "folder":
        Path(name).mkdir()
        for number, part in enumerate(frame.iter_slices(100)):
            part.write_parquet(f"{name}/{number}.parquet")
    else:
        writers = {".csv": frame.write_csv, ".xlsx": frame.write_excel}
        writers.get(Path(name).suffix, frame.write_parquet)(name)


# What the user of each kind of file calls a row, given its number from 0.
NAMES = {
    "in.csv": lambda row: row + 2,
    "in.xlsx": lambda row: row + 2,
    "in.parquet": lambda row: row + 1,
    "folder": lambda row: row + 1,
    "in.h5ad": "cell{}".format,
}


@pytest.fixture(autouse=True)
def stream_folders(monkeypatch):
    monkeypatch.setattr("eigencut.io.parquet_stream.SAMPLE_ROWS", 50)


@pytest.mark.parametrize("name", NAMES)
def test_a_column_steers_the_clusters(run, name):
    write(name)
    found = summary(run(f"cluster {name} -k 2 --known TAG -o out.npy --save-model model --json"))
    assert classes_of_rows(found) == CLASSES.tolist()
    assert "tag" not in found["columns"]
    assert found["suggested"] == [NAMES[name](row) for row in load("model").suggest(10).tolist()]
    again = summary(run(f"predict model {name} -o again.npy --json"))
    assert classes_of_rows(again, "again.npy") == CLASSES.tolist()


@pytest.mark.parametrize("name", NAMES)
def test_errors_name_rows_as_the_file_does(run, name):
    frame = FRAME.clone()
    frame[141, "age"], frame[141, "spend"] = X[1]
    write(name, frame)
    printed = run(f"cluster {name} -k 2 --known tag", 1)
    assert f"Rows {NAMES[name](1)} and {NAMES[name](61)} must be in different" in printed
    assert "must-link" not in printed


def test_the_summary_and_the_report_name_the_classes(run):
    write("in.csv")
    printed = run("cluster in.csv -k 2 --known tag --report page.html")
    assert "Left out (the known labels): tag." in printed
    assert re.search(r"known class.*<b>Drop", printed, re.DOTALL)
    assert re.search(r"Most worth labelling next, best first: rows \d+, ", printed)
    page = Path("page.html").read_text("utf-8")
    assert "<td>&lt;b&gt;Drop</td>" in page and "Known as Keep" in page and "<b>Drop" not in page


def test_an_empty_column_gets_the_first_suggestions(run):
    write("in.csv", FRAME.with_columns(tag=None))
    found = summary(run("cluster in.csv -k 4 --known tag --json"))
    assert set(CORNER[np.array(found["suggested"]) - 2]) == {0, 1, 2, 3}


@pytest.mark.parametrize("name", ["in.gml", "in.graphml"])
def test_a_node_attribute_steers_a_graph(run, name):
    graph = nx.Graph(nx.random_partition_graph([60] * 4, 0.3, 0.005, seed=0).edges)
    nx.set_node_attributes(graph, {node: tag for node, tag in enumerate(TAGS) if tag}, "tag")
    (nx.write_gml if name == "in.gml" else nx.write_graphml)(graph, name)
    found = summary(run(f"cluster {name} -k 2 --known tag -o out.npy --json"))
    assert np.mean(classes_of_rows(found) == CLASSES[list(graph)]) > 0.95
    assert not any(TAGS[int(node)] for node in found["suggested"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("in.csv --known tags", "Did you mean 'tag'"),
        ("in.csv --known tag,age", "Give one column"),
        ("in.csv --known tag --columns tag,age", "cannot be clustered on"),
        ("in.csv --known tag -k 1", "rows 3, 63 apart as asked with -k 1"),
        ("in.npy --known tag", "--known needs a table's column"),
    ],
)
def test_bad_requests(run, options, message):
    write("in.csv")
    np.save("in.npy", X)
    assert message in run(f"cluster {options}", 1)


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_a_frames_column_by_name(convert):
    frame = FRAME.clone()
    frame[21, "tag"], frame[2, "tag"], frame[3, "tag"], frame[4, "tag"] = "keep ", " ", "NA", "-1"
    model = TableClustering(2, random_state=0).fit(convert(frame), known_labels="tag")
    assert [model.summary_[one]["known_class"] for one in model.labels_] == CLASSES.tolist()
    assert model.columns_["tag"] == "Left out (the known labels)"
    assert np.array_equal(model.predict(convert(frame.drop("tag"))), model.labels_)
    assert "Known class" in model._repr_html_()


def test_classes_that_are_numbers_stay_numbers():
    tags = [{"Keep": 0.0, None: np.nan}.get(tag, 7.0) for tag in TAGS]
    model = TableClustering(2).fit(FRAME.with_columns(tag=pl.Series(tags)), known_labels="tag")
    assert sorted(model.known_classes_.values()) == [0, 7]
