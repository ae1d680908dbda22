import datetime
import gzip
import subprocess
import sys
from decimal import Decimal

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from eigencut.io.reading import read
from eigencut.io.writing import check_writable, write
from eigencut.tables.dataset import Annotated, Matrix, ReadOptions, Sheet, Table

LABELS, CONFIDENCE = np.array([0, 1], np.int32), np.array([0.9, 0.25], np.float32)


@pytest.fixture
def rewrite(tmp_path):
    def rewrite(source, name):
        if isinstance(source, bytes):
            (tmp_path / "in.csv").write_bytes(source)
            source = read(tmp_path / "in.csv", ReadOptions())
        check_writable(tmp_path / name, source)
        write(tmp_path / name, source, LABELS, CONFIDENCE)
        return tmp_path / name

    return rewrite


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_delimited_text_goes_back_as_it_came(rewrite, encoding):
    before = ';Größe;Größe\n007;1,50;"a;b"\n008;2,00;\n'
    after = ';Größe;Größe;cluster;confidence\n007;1,50;"a;b";0;0,9\n008;2,00;;1;0,25\n'
    assert rewrite(before.encode(encoding), "out.csv").read_bytes() == after.encode(encoding)


def test_the_extension_sets_the_separator_and_compression(rewrite):
    content = gzip.decompress(rewrite(b"a,b\n1,x\n2,y\n", "out.tsv.gz").read_bytes())
    assert content == b"a\tb\tcluster\tconfidence\n1\tx\t0\t0.9\n2\ty\t1\t0.25\n"


def test_only_plain_numbers_become_numbers(rewrite):
    source = b"id,n,x,card,phone,share\n007,1,1.5,1234567890123456789,+41,5%\n8,,2,1,+42,6%\n"
    assert pl.read_parquet(rewrite(source, "out.parquet")).rows() == [
        ("007", 1, 1.5, "1234567890123456789", "+41", "5%", 0, 0.9),
        ("8", None, 2.0, "1", "+42", "6%", 1, 0.25),
    ]


def test_a_name_that_looks_like_a_pattern(rewrite):
    path = rewrite(b"^a.*$,b\n1.5,2\n3,4\n", "out.parquet")
    again = rewrite(read(path, ReadOptions()), "out.csv")
    assert again.read_text().startswith("^a.*$,b,cluster,confidence,cluster_2,confidence_2\n1.5,2,")


def test_an_input_column_is_never_replaced(rewrite):
    cells = pl.DataFrame({"cluster": ["a", "b"], "vector": [[1.0], [2.0]]})
    result = pl.read_parquet(rewrite(Table(cells), "out.parquet"))
    assert result.columns == ["cluster", "vector", "cluster_2", "confidence_2"]
    assert result[:, :2].equals(cells)


@pytest.mark.parametrize("text", ["=1+1", "{=1+1}", "http://example.com", "007", "<r>&</r>"])
def test_text_stays_text_in_a_workbook(rewrite, text):
    sheet = openpyxl.load_workbook(
        rewrite(Table(pl.DataFrame({text: [text] * 2})), "a.xlsx")
    ).active
    for cell in sheet["A"]:
        assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


def test_text_does_not_become_a_formula_in_csv(rewrite):
    cells = pl.DataFrame({"=a": ["=1+1", "@SUM(A1)"], "b": ["-5", "@ann"], "c": [[1], [2]]})
    assert rewrite(Table(cells), "out.csv").read_text().splitlines() == [
        "'=a,b,c,cluster,confidence",
        "'=1+1,-5,[1],0,0.9",
        "'@SUM(A1),@ann,[2],1,0.25",
    ]


def test_what_a_worksheet_cannot_hold_is_refused_not_cut(rewrite, tmp_path):
    with pytest.raises(ValueError, match="32,767 characters"):
        rewrite(Table(pl.DataFrame({"a": ["x" * 40_000, "y"]})), "out.xlsx")
    with pytest.raises(ValueError, match="cannot hold 2,000,000 rows"):
        rewrite(Matrix(np.zeros((2_000_000, 1), bool)), "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_matrix_rows_are_numbered(rewrite):
    matrix = Matrix(np.eye(2))
    assert rewrite(matrix, "out.csv").read_text() == "row,cluster,confidence\n0,0,0.9\n1,1,0.25\n"
    assert np.load(rewrite(matrix, "out.NPY")).tolist() == [0, 1]


def test_the_annotations_of_cells_keep_their_values(rewrite):
    obs = {
        "type": pd.Categorical(["T", None]),
        "batch": pd.Categorical([3, 4]),
        "reads": pd.array([None, 7], "Int64"),
        "share": [np.nan, 0.5],
    }
    cells = Annotated(anndata.AnnData(obs=pd.DataFrame(obs, index=["a", "b"])))
    expected = [("a", "T", 3, None, None, 0, 0.9), ("b", None, 4, 7, 0.5, 1, 0.25)]
    assert pl.read_parquet(rewrite(cells, "out.parquet")).rows() == expected
    assert pl.read_csv(rewrite(cells, "out.csv")).rows() == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n1,2\n,\n3,4\n", [0, -1, 1]),
        ("a,b\r\n,\r\n\r\n1,2\r\n  \r\n3,4\r\n , \r\n,\r\n\r\n", [-1, 0, 1, -1, -1]),
        ('a,b\n1,"x\n\n,\ny"\n\n,\n3,z\n,', [0, -1, 1, -1]),
        ("\n\na\tb\n1\t2\n\t\n\n3\t4\n", [0, -1, 1]),
        ('a\n1\n""\n\n3\n', [0, -1, 1]),
        ("a,b,c\nkg,cm,s\n1,2,3\n3,4,5\n", [-1, 0, 1]),
        ("a,b\nx,2\ny,4\n,\nTotal,6\n", [0, 1, -1, -1]),
        (",\n1.5,2\n3.5,4\n", [-1, 0, 1]),
        ("a,b\n\n1,2\n\n3,4\n\n", [0, 1]),
    ],
)
def test_labels_alone_line_up_with_the_records(rewrite, tmp_path, content, expected):
    assert np.load(rewrite(content.encode(), "out.npy")).tolist() == expected
    options = {"sep": "\t" if "\t" in content else ",", "header": 0 if "a" in content else None}
    assert len(pd.read_csv(tmp_path / "in.csv", **options)) == len(expected)


def test_labels_alone_line_up_with_a_worksheet(rewrite, tmp_path):
    pd.DataFrame({"a": [1.5, None, 3], "b": [2, None, 4]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    table = read(tmp_path / "a.xlsx", ReadOptions())
    assert np.load(rewrite(table, "out.npy")).tolist() == [0, -1, 1]


def test_a_worksheet_counts_an_emoji_as_two_characters(rewrite):
    longest = "😀" * 100 + "x" * 32_567
    path = rewrite(Table(pl.DataFrame({"a": [longest, "y"]})), "out.xlsx")
    assert openpyxl.load_workbook(path).active["A2"].value == longest
    for cells in ({"a": [longest + "x", "y"]}, {longest + "x": [1, 2]}):
        with pytest.raises(ValueError, match="32,767 characters"):
            rewrite(Table(pl.DataFrame(cells)), "out.xlsx")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.date(1900, 1, 1), datetime.datetime(1900, 1, 1)),
        (datetime.datetime(1900, 1, 1), None),
        (datetime.datetime(1900, 1, 1, 6), None),
        (datetime.datetime(1900, 2, 28, 6), None),
        (datetime.datetime(1900, 3, 1), None),
        (0.1 + 0.2, None),
        (1.2345678901234567e-30, None),
        (Decimal("12.500000000000000000"), 12.5),
        (Decimal("1234567890.123456789"), "1234567890.123456789"),
        (Decimal("0.00000001234567890123456789"), "0.00000001234567890123456789"),
    ],
)
def test_a_worksheet_keeps_the_value(rewrite, value, expected):
    path = rewrite(Table(pl.DataFrame({"a": [value] * 2})), "out.xlsx")
    assert openpyxl.load_workbook(path).active["A2"].value == (expected or value)


def test_digits_that_no_float_holds_stay_text(rewrite):
    long = ["0.12345678901234567891", "999999999999999.99"]
    floats = ["0.30000000000000004", "0.10000000000000001", f"{0.1:.18e}", "1.50000000000000000"]
    source = f"a,b,c,d,e,f\n{','.join(long + floats)}\n{','.join(['1.5'] * 6)}\n"
    row = pl.read_parquet(rewrite(source.encode(), "out.parquet")).row(0)
    assert row[:6] == (*long, 0.1 + 0.2, 0.1, 0.1, 1.5)


def test_a_sheet_name_that_excel_refuses(rewrite):
    table = Table(pl.DataFrame({"a": [1, 2]}), sheet=Sheet("2023/24 " + "x" * 40))
    assert openpyxl.load_workbook(rewrite(table, "out.xlsx")).sheetnames == ["2023_24 " + "x" * 23]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_workbook_on_a_full_disk_leaves_nothing(tmp_path):
    code = """
import pathlib, resource, sys, tempfile, numpy as np
from eigencut.io import workbook_writing, writing
from eigencut.tables.dataset import Matrix
tempfile.tempdir = sys.argv[1]
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
for n in (2, 5000):  # one fails as it is packed, and the other among its rows
    rows = np.ones(n)
    try:
        writing.write(pathlib.Path(sys.argv[1], "a.xlsx"), Matrix(rows), rows, rows)
    except OSError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-Bc", code, tmp_path], capture_output=True, text=True)
    assert (result.stdout.count("disk may be full"), result.stderr) == (2, "")
    assert not list(tmp_path.iterdir())


def test_nullable_strings_go_back_to_h5ad(rewrite, tmp_path):
    cells = anndata.AnnData(obs=pd.DataFrame({"type": ["T", None]}, ["a", "b"], dtype="string"))
    cells.obs.index = cells.obs.index.astype("string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "in.h5ad", convert_strings_to_categoricals=False)
    obs = anndata.read_h5ad(rewrite(read(tmp_path / "in.h5ad", ReadOptions()), "out.h5ad")).obs
    assert obs["cluster"].to_dict() == {"a": "0", "b": "1"}
    assert obs["type"].fillna("none").tolist() == ["T", "none"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "action", "left"),
    [("SIGHUP", "SIG_DFL", []), ("SIGTERM", "SIG_DFL", []), ("SIGHUP", "SIG_IGN", ["a.csv"])],
)
def test_a_stop_while_writing_leaves_no_partial_file(tmp_path, name, action, left):
    code = f"""
import signal, sys
from eigencut.cli import main
from eigencut.compute.atomic import atomic_path
signal.signal(signal.{name}, signal.{action})
sys.argv[1:] = ["--version"]
main()
with atomic_path({str(tmp_path / "a.csv")!r}) as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.{name})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ("KeyboardInterrupt" in result.stderr) == (not left)
    assert [path.name for path in tmp_path.iterdir()] == left
