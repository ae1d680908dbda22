import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pytest

from eigencut.io.reading import read
from eigencut.io.writing import write
from eigencut.tables.dataset import ReadOptions
from eigencut.tables.numbers import read_numbers

ROWS = [
    ["id", "joined", "spend", "note"],
    [7, datetime.datetime(2024, 1, 31), 1.234, "fine"],
    [8, datetime.datetime(2024, 2, 1, 12, 30), "n/a", 12],
    [9, datetime.datetime(2024, 2, 2), "2,5", True],
    [10, None, 4, None],
]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "00000"
    book.save(path)
    return path


def test_a_table_under_a_title_on_a_later_sheet(tmp_path):
    rows = [["Customers"], [], *ROWS]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["Made in May"]], Data=rows)
    table = read(path, ReadOptions())
    assert table.cells.columns == ROWS[0]
    assert table.cells["id"].to_list() == ["00007", "00008", "00009", "00010"]
    assert read_numbers(table, "spend").to_list() == [1.234, None, 2.5, 4]
    assert table.place(0, "id") == "Row 4, column 'id'"


def test_two_tables_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", First=ROWS, Second=ROWS[:-1])
    with pytest.raises(ValueError, match=r"--sheet.*First.*Second"):
        read(path, ReadOptions())
    with pytest.raises(ValueError, match=r"'Third'.*First.*Second"):
        read(path, ReadOptions(sheet="Third"))
    assert read(path, ReadOptions(sheet="Second")).cells.height == 3


def test_cells_go_back_with_their_types_and_formats(tmp_path):
    table = read(workbook(tmp_path / "a.xlsx", Data=ROWS), ReadOptions())
    write(tmp_path / "b.xlsx", table, np.array([0, 1, 0, 1]), np.full(4, 0.5))
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx")["Data"]
    rows = [list(row) for row in sheet.values]
    assert [row[:4] for row in rows] == ROWS
    assert [row[4:] for row in rows[:3]] == [["cluster", "confidence"], [0, 0.5], [1, 0.5]]
    assert sheet["A2"].number_format == "00000"


def test_an_empty_sheet(tmp_path):
    with pytest.raises(ValueError, match="no rows"):
        read(workbook(tmp_path / "a.xlsx", Data=[]), ReadOptions())


TRANSITIONAL, STRICT = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"<fill>.*?</fill>", b"<fill/>"),
        (TRANSITIONAL + rb"(spreadsheetml|officeDocument)/2006/", STRICT + rb"\1/"),
    ],
)
def test_styles_that_cannot_be_read_cost_no_rows(tmp_path, old, new):
    plain = workbook(tmp_path / "plain.xlsx", Data=ROWS)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as changed:
        for name in source.namelist():
            changed.writestr(name, re.sub(old, new, source.read(name)))
    table = read(tmp_path / "a.xlsx", ReadOptions())
    assert table.cells["id"].cast(int).to_list() == [7, 8, 9, 10]
    assert read_numbers(table, "spend").to_list() == [1.234, None, 2.5, 4]
