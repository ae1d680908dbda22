import io
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import anndata
import networkx as nx
import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_blobs
from sklearn.metrics import adjusted_rand_score

from eigencut import SpectralClustering
from eigencut.cli import main

X, TRUTH = make_blobs([70, 50, 30], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
CUSTOMERS = pl.DataFrame(
    {
        "id": [f"{row:04}" for row in range(len(X))],
        "age": 40 + 2 * X[:, 0].round(1),
        "income": 50_000 + 3_000 * X[:, 1].round(3),
        "region": np.random.default_rng(0).choice(["north", "south"], len(X)),
    }
)
TOPICS = ["parcel courier late delivery tracking box", "soft warm blanket wool cosy winter"]
REVIEWS = [
    " ".join(np.random.default_rng(row).choice(TOPICS[row % 2].split(), 5)) for row in range(80)
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CUSTOMERS.write_csv("customers.csv")
    np.save("points.npy", X)


@pytest.fixture
def run(capsys):
    def run(command):
        status = main(command.split())
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


def recovers(labels, truth=TRUTH):
    return adjusted_rand_score(truth, labels) == 1


def test_a_file_name_is_enough(run):
    printed = run("cluster customers.csv")
    for fact in (
        "150 rows",
        "unit variance: age, income",
        "(an id): id",
        "Chose k = ",
        "high age",
    ):
        assert fact in printed
    assert sorted(os.listdir()) == ["customers.csv", "points.npy"]


def test_rows_come_back_unchanged_with_their_clusters(run):
    run("cluster customers.csv -k 3 -o out.csv")
    lines = Path("out.csv").read_text().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == CUSTOMERS.write_csv().splitlines()
    result = pl.read_csv("out.csv")
    assert recovers(result["cluster"])
    assert result["confidence"].is_between(0, 1).all()


def test_a_saved_model_repeats_its_preparation(run):
    CUSTOMERS.write_excel("customers.xlsx")
    run("cluster customers.xlsx -k 3 -o out.xlsx --save-model m.eigencut")
    fitted = list(openpyxl.load_workbook("out.xlsx").active.values)[1:]
    assert recovers([row[4] for row in fitted])
    for n_rows in (1, 20):
        new = CUSTOMERS[:n_rows, ::-1].rename(str.upper)
        new.write_csv("new.csv", separator=";", decimal_comma=True)
        run("predict m.eigencut new.csv -o new.parquet --force")
        predicted = pl.read_parquet("new.parquet").select("ID", "cluster").rows()
        assert predicted == [(row[0], row[4]) for row in fitted[:n_rows]]


def test_json_counts_rows_with_empty_cells(run):
    CUSTOMERS.with_columns(CUSTOMERS["age"].scatter([3, 4], None)).write_csv("gaps.csv")
    summary = json.loads(run("cluster gaps.csv -k 3 --exclude region --json"))
    assert summary["n_incomplete_rows"] == 2
    assert summary["columns"] == {"age": "number", "income": "number"}
    assert summary["left_out"] == {"id": "an id", "region": "excluded"}
    assert sum(cluster["size"] for cluster in summary["clusters"]) == 150


def test_a_weight_and_a_described_column(run):
    summary = json.loads(run("cluster customers.csv -k 2 --weight region=20 --describe age --json"))
    assert {each["name"] for each in summary["clusters"]} == {"region: north", "region: south"}
    assert "Described only: age." in summary["notes"]


def test_long_columns_of_words_come_back_as_text(run):
    words = pl.concat([CUSTOMERS] * 8).with_columns(pl.col("region").replace("north", "n, e"))
    words.write_csv("long.csv")
    run("cluster long.csv -k 3 -o out.csv")
    run("cluster long.csv -k 3 -o out.parquet")
    lines = Path("out.csv").read_text().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == words.write_csv().splitlines()
    assert pl.read_parquet("out.parquet")["region"].equals(words["region"], check_dtypes=True)


def test_a_pipeline(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CUSTOMERS.write_csv().encode())))
    assert recovers(pl.read_csv(run("cluster - -k 3 -o -").encode())["cluster"])


def test_text(run):
    pl.DataFrame({"stars": range(80), "review": REVIEWS}).write_csv("reviews.csv")
    run("cluster reviews.csv --text review -k 2 -o a.npy --save-model m")
    assert recovers(np.load("a.npy"), np.arange(80) % 2)
    Path("new.csv").write_text("review\nA warm wool blanket\n")
    summary = json.loads(run("predict m new.csv --json"))
    assert summary["clusters"][np.load("a.npy")[1]]["size"] == 1


def test_embeddings(run):
    pl.DataFrame({"title": CUSTOMERS["id"], "vector": X.tolist()}).write_parquet("a.parquet")
    run("cluster a.parquet -k 3 -o b.parquet")
    result = pl.read_parquet("b.parquet")
    assert result["vector"].to_list() == X.tolist()
    assert recovers(result["cluster"])


def test_an_array_model_takes_arrays_and_tables(run):
    run("cluster points.npy -k 3 -o labels.npy --save-model m")
    assert recovers(np.load("labels.npy"))
    np.savetxt("points.txt", X)
    for name in ("points.npy", "points.txt"):
        run(f"predict m {name} -o again.npy --force")
        assert np.array_equal(np.load("again.npy"), np.load("labels.npy"))


@pytest.mark.filterwarnings("error")
def test_a_model_of_a_data_frame_finds_its_columns_by_name(run, capsys):
    frame = pl.DataFrame(X, schema=["a", "b"])
    model = SpectralClustering(3, random_state=0).fit(frame)
    model.save("m")
    frame[:, ::-1].write_csv("swapped.csv")
    run("predict m swapped.csv -o labels.npy")
    assert np.array_equal(np.load("labels.npy"), model.labels_)
    Path("gap.csv").write_text("a,b\n1,2\n3,\n")
    assert main(["predict", "m", "gap.csv"]) == 1
    assert "Row 3, column 'b' is empty" in capsys.readouterr().err


def test_a_model_lends_its_decimal_mark_only_to_files_saved_like_its_own(run, capsys):
    CUSTOMERS.write_csv("german.tsv", separator="\t", decimal_comma=True)
    run("cluster german.tsv -k 3 --columns age,income --save-model german")
    Path("new.tsv").write_text("age\tincome\n40\t77.000\n")
    run("predict german new.tsv -o new.parquet")
    assert pl.read_parquet("new.parquet").select("income", "cluster").rows() == [(77_000, 2)]

    run("cluster customers.csv -k 3 --columns age,income --save-model english")
    Path("new.csv").write_text("age;income\n40,125;50000\n")
    assert main(["predict", "english", "new.csv"]) == 1
    assert "--decimal" in capsys.readouterr().err


def test_libsvm_files_of_different_widths(run):
    words = np.kron(np.eye(2), np.ones((30, 6))) * np.random.default_rng(0).random((60, 12))
    dump_svmlight_file(words, np.arange(60) // 30, "a.svm", zero_based=False)
    run("cluster a.svm -k 2 -o a.csv --save-model m")
    fitted = pl.read_csv("a.csv")
    assert recovers(fitted["cluster"], fitted["label"])
    Path("b.svm").write_text("0 1:1 2:1 3:1\n")
    run("predict m b.svm -o b.npy")
    assert np.load("b.npy").tolist() == [fitted["cluster"][0]]


def test_an_edge_list(run, capsys):
    edges = [f"{side}{a} {side}{b}" for side in "lr" for a in range(6) for b in range(a)]
    Path("friends.txt").write_text("\n".join([*edges, "l0 r0"]))
    run("cluster friends.txt --graph -k 2 -o nodes.csv --save-model m --report r.html")
    nodes = pl.read_csv("nodes.csv")
    assert recovers(nodes["cluster"], nodes["node"].str.head(1))
    assert main(["predict", "m", "friends.txt"]) == 1
    assert "fitted on a graph" in capsys.readouterr().err


def test_single_cells(run):
    cells = anndata.AnnData(sparse.csr_matrix((150, 4)), obsm={"X_pca": X}, obs={"donor": TRUTH})
    cells.write_h5ad("cells.h5ad")
    assert "obsm['X_pca']" in run("cluster cells.h5ad -k 3 -o out.h5ad --save-model m")
    obs = anndata.read_h5ad("out.h5ad").obs
    assert list(obs["cluster"].cat.categories) == ["0", "1", "2"]
    run("predict m cells.h5ad -o out.csv")
    result = pl.read_csv("out.csv")
    assert result.columns == ["cell", "donor", "cluster", "confidence"]
    assert recovers(result["cluster"])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cluster absent.csv", "does not exist"),
        ("cluster customers.csv -o customers.csv --force", "never overwritten"),
        ("cluster customers.csv --report link.csv --force", "never overwritten"),
        ("cluster customers.csv -o points.npy", "--force"),
        ("cluster customers.csv -o a.csv --save-model a.csv", "two different results"),
        ("cluster customers.csv -o nowhere/a.csv", "folder does not exist"),
        ("cluster customers.csv -o a.doc", ".parquet"),
        ("cluster customers.csv -o a.h5ad", "only an .h5ad input"),
        ("cluster customers.csv -o - --json", "standard output"),
        ("cluster customers.csv --columns agee", "id, age, income, region"),
        ("cluster customers.csv -k many", "whole number"),
        ("cluster customers.csv -k 500 -o a.csv", "500"),
        ("cluster customers.csv --encoding zip", "text encoding"),
        ("cluster customers.csv --colour", "--colour"),
        ("cluster customers.csv --weight age", "as in income=2"),
        ("cluster customers.csv --exclude age,income,region", "with --columns or --text."),
        ("cluster points.npy --text a", "for tables"),
        ("cluster club.gml --columns a,b,calls", "--columns is for tables"),
        ("cluster cells.h5ad --graph", "--graph needs a neighbour graph"),
        ("predict customers.csv customers.csv", "customers.csv"),
    ],
)
def test_an_expected_error_is_one_line_and_changes_nothing(capsys, command, cause):
    os.link("customers.csv", "link.csv")
    nx.write_gml(nx.karate_club_graph(), "club.gml")
    anndata.AnnData(X).write_h5ad("cells.h5ad")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) != 0
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_cells_cannot_command_the_terminal(run):
    CUSTOMERS.rename({"age": "\x1b[2J[bold]age"}).write_csv("odd.csv")
    printed = run("cluster odd.csv -k 3")
    assert "\x1b" not in printed
    assert "high ?[2J[bold]age" in printed


def run_without(modules, *commands):
    """Run the commands in a new process that cannot import `modules`."""
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
        "from eigencut.cli import main\n"
        f"print([main(command.split()) for command in {commands!r}])"
    )
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_the_version_is_the_installed_one():
    assert run_without(["numpy"], "--version").stdout == f"eigencut {version('eigencut')}\n[0]\n"


def test_help_loads_no_numerical_library():
    assert run_without(["numpy"], "--help", "cluster --help").stdout.endswith("[0, 0]\n")


def test_a_table_does_not_load_pandas_but_anndata_still_can():
    anndata.AnnData(X).write_h5ad("cells.h5ad")
    script = (
        "import sys; from eigencut.cli import main\n"
        "assert main('cluster customers.csv -o a.csv'.split()) == 0\n"
        "assert 'pandas' not in sys.modules\n"
        "assert main('cluster cells.h5ad -k 3 -o b.csv'.split()) == 0"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert recovers(pl.read_csv("b.csv")["cluster"])


def test_arrays_need_no_extras():
    extras = ["polars", "matplotlib", "jinja2", "chardet", "anndata", "openpyxl", "xlsxwriter"]
    done = run_without(
        extras,
        "cluster points.npy -k 3 -o labels.npy",
        "cluster customers.csv",
        "cluster points.npy -o a.csv",
        "cluster points.npy --report a.html",
    )
    assert done.stdout.endswith("[0, 1, 1, 1]\n")
    assert done.stderr.count("[cli] extra") == 3
    assert recovers(np.load("labels.npy"))


def test_demo(run):
    rows = [line.split() for line in run("demo").splitlines() if line.strip().startswith("two")]
    assert len(rows) == 2
    for *_, ours, _seconds, k_means in rows:
        assert float(ours) > 0.95 > float(k_means)


def test_the_view_of_streamed_rows_counts_the_whole_file(run, monkeypatch):
    figures = []
    monkeypatch.setattr("eigencut.cli.report._VIEWED_ROWS", 60)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda f, *_, **__: figures.append(f))
    run("cluster points.npy -k 3 --report report.html")
    assert figures[0].axes[0].get_xlabel() == "the two columns\n60 of 150 rows"


def test_a_report_holds_no_value_of_a_column_that_was_left_out(run):
    ssn = [f"123-45-{row:04}" for row in range(len(X))]
    CUSTOMERS.drop("id").with_columns(ssn=pl.Series(ssn)).write_csv("staff.csv")
    assert "(an id): ssn" in run("cluster staff.csv -k 3 --report report.html")
    assert "123-45-" not in Path("report.html").read_text()


def test_the_report_in_a_browser(run, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed")
    markup = "<script>document.title='taken'</script><img src=x>"
    CUSTOMERS.rename({"age": markup}).with_columns(
        id=pl.col("id") + markup, email=pl.format("{}@example.com", "id")
    ).write_csv("odd.csv")
    run("cluster odd.csv --max-clusters 3 --min-clusters 3 --report report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    profile, address = f"--user-data-dir={tmp_path}/profile", (tmp_path / "report.html").as_uri()
    page = subprocess.check_output(
        [chromium, *flags.split(), profile, address], encoding="utf-8", timeout=120
    )
    assert "<title>Clusters in odd.csv</title>" in page
    assert page.count('<section class="cluster"') == 3
    assert page.count("<img") == page.count('<img src="data:image/png') == 3
    assert "high &lt;script&gt;" in page
    assert "<script" not in page
    assert "@example.com" not in page


def test_a_graph_report_gives_modularity_stability_and_the_tree(run):
    edges = [f"{side}{a} {side}{b}" for side in "lmr" for a in range(6) for b in range(a)]
    Path("friends.txt").write_text("\n".join([*edges, "l0 m0", "m1 r0"]))
    summary = json.loads(run("cluster friends.txt --graph -k 3 --report r.html --json"))
    page = Path("r.html").read_text()
    assert summary["modularity"] == pytest.approx(45 / 47 - (2 * 31**2 + 32**2) / 94**2)
    assert f"Modularity: {summary['modularity']:.3f}" in page
    assert ">Stability<" in page
    assert 'id="tree"' in page
