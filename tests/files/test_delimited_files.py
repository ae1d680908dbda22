import gzip
import io
from pathlib import Path

import pytest

from eigencut.io import limits
from eigencut.io.reading import read
from eigencut.tables.dataset import ReadOptions
from eigencut.tables.numbers import read_numbers

CLEAN = """\
id,city,income,age
001,Zürich,52000.5,34
002,Köln,1200.25,51
003,Köln,-310,22
004,München,999.5,45
"""
INCOMES = [52000.5, 1200.25, -310, 999.5]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, ReadOptions(**options))

    return load


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": GERMAN,
    "thousands points": GERMAN.replace("52000", "52.000").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("52000.5", '"52,000.5"'),
    "thousands spaces": GERMAN.replace("52000", "52\u00a0000"),
    "currency": CLEAN.replace("999.5", "$999.50").replace("-310", "($310)"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "trailing minus": CLEAN.replace("-310", "310-"),
    "title": "Customers, by region\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "title in quotes": 'The "best" customers\n' + GERMAN,
    "comments": "# Exported: 2024-03-03\n# Rows: 4\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Who,,Money,\n" + CLEAN,
    "units": CLEAN.replace("age\n", "age\n,,EUR,years\n"),
    "totals": CLEAN + "Total,,53890.25,152\n",
    "blank rows": CLEAN.replace("003", "\n  \n,,,\n003") + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows only": CLEAN.replace("\n", ",\n").replace("age,", "age"),
    "space before quotes": CLEAN.replace(",Köln", ', "Köln"'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(load, form):
    table = load(SAVED_AS[form])
    assert table.cells.columns == ["id", "city", "income", "age"]
    assert table.cells["id"].to_list() == ["001", "002", "003", "004"]
    assert table.cells["city"].to_list() == ["Zürich", "Köln", "Köln", "München"]
    assert read_numbers(table, "income").to_list() == INCOMES


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        (CLEAN.split("\n", 1)[1], ["column_1", "column_2", "column_3", "column_4"], 4),
        ("1.5,\n2.5,1\n3.5,4\n0.5,2\n", ["column_1", "column_2"], 4),
        ("A title\n1.5,2,3\n2.5,1,3\n3.5,4,1\n", ["column_1", "column_2", "column_3"], 3),
        (",a\n0,1.5\n1,2.5\n2,0.5\n", ["column_1", "a"], 3),
        ("0,1\n0.5,1.5\n1.5,2.5\n", ["0", "1"], 2),
        (",0,1\n0,7,3\n1,4,9\n", ["column_1", "0", "1"], 2),
        ("name,1,2\nAl,0.5,1.5\nBo,1.5,2.5\n", ["name", "1", "2"], 2),
        ("Al,2020\nBo,2021\n", ["column_1", "column_2"], 2),
        ("a\tb\nr1\t1\t2\nr2\t3\t4\nr3\t5\t6\n", ["column_1", "a", "b"], 3),
        ("a,b,\nr1,1,2\nr2,3,4\nr3,5,6\n", ["a", "b", "column_3"], 3),
        ("a,b\nr1,1,\nr2,3,late\nr3,5,\n", ["a", "b", "column_3"], 3),
        ("land,2019,2020\nA,1,2\nB,4,3\n", ["land", "2019", "2020"], 2),
        ("a,a,\n1,2,3\n4,5,6\n", ["a", "a_2", "column_3"], 2),
        ("#,size\n1,2.5\n2,3.5\n", ["#", "size"], 2),
        ("a,b,note\n1,2\n3,4\n5,6,late\n", ["a", "b", "note"], 3),
        ("review\nGood value\nBad, and late\nFine by me\n", None, None),
        ("firm,sales\nShell,5\nBP,4\nTotal,3\n", ["firm", "sales"], 3),
        ("a,b,c\n?,NA,\n1,2,x\n3,4,y\n5,6,x\n", ["a", "b", "c"], 4),
        ("1.5,,3\n2.5,,1\n", ["column_1", "column_2", "column_3"], 2),
        ("name,a,b\nAl,NA,NA\nBo,1,2\nCy,3,4\nDi,5,6\n", ["name", "a", "b"], 4),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(load, content, names, n_rows):
    table = load(content)
    assert (table.cells.columns, table.cells.height) == (names or ["review"], n_rows or 3)


@pytest.mark.parametrize(
    ("content", "name", "last_row"),
    [
        ("Tags, by film\nid,tags\n" + "1,a|b\n" * 5, "a.csv", ("1", "a|b")),
        ("id\ttext\n" + "1\tyes, and no\n" * 5, "a.txt", ("1", "yes, and no")),
        ("id,town\n" + "1,'s-Hertogenbosch\n2,'t Zandt'\n", "a.csv", ("2", "'t Zandt'")),
        ("Title\na;b;c\n" + "1,5;2\n3;4;x\n" * 9, "a.csv", ("3", "4", "x")),
        ("a,b\n" + "1\n2,3\n4,5\n" * 9, "a.csv", ("4", "5")),
        ("post\n" + "Good\nFine by me\nLate, but good\n" * 9, "a.txt", ("Late, but good",)),
        ("a;b;c\n" + "1,5;2\n3,5;4;x\n" * 9, "a.csv", ("3,5", "4", "x")),
        ("Key: a, b\n" * 12 + "x\ty\n" + "1.5\t2\n" * 60, "a.txt", ("1.5", "2")),
        ("1,a;b\n2,a;b;c\n3,a;b\n", "a.csv", ("3", "a;b")),
        ("1.5 2 3\n4.5 5\n7.5 8 9\n" * 9, "a.txt", ("7.5", "8", "9")),
        ("a b c\n" + "1,5 -2,25 3\n" * 9, "a.txt", ("1,5", "-2,25", "3")),
        ("Results\nx y\n" + "1.5  2.5\n" * 5, "a.dat", ("1.5", "2.5")),
    ],
)
def test_the_separator_is_found(load, content, name, last_row):
    assert load(content, name).cells.row(-1) == last_row


def test_columns_lined_up_with_spaces(load):
    table = load("# from a script\n 1.5   2.5\n10.5\t3.5 \n", "data.txt")
    assert table.cells.rows() == [("1.5", "2.5"), ("10.5", "3.5")]


def test_a_stray_quotation_mark_is_text(load):
    table = load('item,price\n5" disk,1\n3" disk,2\n"a, b",3\n')
    assert table.cells["item"].to_list() == ['5" disk', '3" disk', "a, b"]


def test_tabs_without_quoting(load):
    table = load('post\tlikes\n"Hi" he said\t1\n"never closed\t2\nplain\t3\n', "data.tsv")
    assert table.cells["post"].to_list() == ['"Hi" he said', '"never closed', "plain"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(GERMAN.encode()))))
    assert read_numbers(read(Path("-"), ReadOptions()), "income").to_list() == INCOMES


def test_an_ambiguous_mark_names_the_cell_and_the_option(load):
    content = "a;b\n1.234;5\n999;6\n"
    with pytest.raises(ValueError, match=r"Row 2, column 'a' holds '1\.234'.*--decimal"):
        read_numbers(load(content), "a")
    assert read_numbers(load(content, decimal=","), "a").to_list() == [1234, 999]
    assert read_numbers(load(content, decimal="."), "a").to_list() == [1.234, 999]


def test_other_columns_settle_an_ambiguous_mark(load):
    assert read_numbers(load("a;b\n1.234;5,5\n999;6\n"), "a").to_list() == [1234, 999]


def test_missing_values_and_percentages(load):
    table = load("a,b\n40%,1\nn/a,2\n#DIV/0!,3\n,4\nNaN,5\n7.5 %,6\n")
    assert read_numbers(table, "a").to_list() == [0.4, None, None, None, None, 0.075]


def test_options_settle_the_header(load):
    content = "0,1\n3,4\n5,2\n"
    with pytest.raises(ValueError, match="--header-row"):
        load(content)
    assert load(content, header_row=0).cells.height == 3
    assert load(content, header_row=1).cells.columns == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        ("a,b\n", "names but no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Row 4 has 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "Row 3 has a quotation mark"),
        ('a,b\n1,x\n3,"say \\"hi\\" now"\n5,y\n', "Row 3 has a quotation mark"),
        ('a,b\n1,x\n3,"a 5" or 3" disk"\n5,y\n', "Row 3 has a quotation mark"),
        ("land,2020\nA,1.5\nB,2.5\n", "--header-row"),
        ("The parcel came two days late\nA soft blanket\nNice colour\n", "--header-row"),
        (f"```csv\n{CLEAN}```\n", "code fence"),
        ("size\n1,5\n2,5\n", "--separator"),
        (bytes(range(32)) * 20, "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
    ],
)
def test_a_broken_file_gets_its_cause(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_a_cell_past_the_limit_is_refused(load):
    assert load(f"a,b\n1,{'x' * 200_000}\n2,y\n").cells.height == 2
    with pytest.raises(ValueError, match="limit of 10 MiB"):
        load(f"a,b\n1,{'x' * (limits.MAX_CELL_BYTES + 1)}\n2,y\n")


def test_a_file_that_unpacks_too_far_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 2**20)
    with pytest.raises(ValueError, match="500 times its size"):
        load(gzip.compress(b"0" * 2**23), "data.csv.gz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_wrong_encoding_is_refused_not_garbled(load, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        load((CLEAN + "005,Ré,1,2").encode("cp1252") + b"\xd8\xd8", encoding=encoding)


def test_an_accent_far_down_a_file(load, monkeypatch):
    monkeypatch.setattr("eigencut.io.encoding._DETECTED_BYTES", 100)
    content = "city,n\n" + "Bern,1\n" * 50 + "Köln,2\n"
    assert load(content).cells["city"][-1] == "Köln"
    with pytest.raises(ValueError, match="--encoding"):
        load(content.encode("cp1252"))
    assert load(content.encode("cp1252"), encoding="cp1252").cells["city"][-1] == "Köln"


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp874", ["กรุงเทพมหานคร", "เชียงใหม่", "ภูเก็ต", "ขอนแก่น"]),
        ("cp1257", ["Šiauliai", "Panevėžys", "Klaipėda", "Marijampolė", "Kėdainiai"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("koi8-r", ["Москва", "Казань", "Новосибирск", "Екатеринбург"]),
    ],
)
def test_the_encodings_of_other_languages(load, encoding, cities):
    content = "city,size\n" + "".join(f"{city},1.5\n" for city in cities)
    assert load(content.encode(encoding)).cells["city"].to_list() == cities


@pytest.mark.parametrize(
    ("top", "separator", "names"),
    [
        ("Results of the second run in March\nx y\n", " ", ["x", "y"]),
        ("2024 results of the second run\n\nBy the lab upstairs\nx y\n", " ", ["x", "y"]),
        ("Results of the second run in March\n", " ", ["column_1", "column_2"]),
        ("Sales, by region, in euros\nx,y\n", ",", ["x", "y"]),
        ("x,y,note\n", ",", ["x", "y", "note"]),
        ("x, y, note\n", ", ", ["x", "y", "note"]),
    ],
)
def test_a_title_with_more_words_than_the_table_has_columns(load, top, separator, names):
    table = load(top + "".join(f"{n}.5{separator}{n % 3}\n" for n in range(20)), "data.txt")
    assert (table.cells.columns, table.cells.height) == (names, 20)
