import re
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from citp_dask.errors import InputError
from citp_dask.inputs.lists import read_entries


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the export"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, folder):
    book.save(folder / "list.xlsx")
    return folder / "list.xlsx"


def test_a_workbook_gives_what_its_csv_would(tmp_path):
    rows = [
        ["Bookings"],
        [],
        ["SID", "Photo", "Born", "Booked", "Height", "Glasses"],
        [12, "p\\1.jpg", date(1996, 2, 3), datetime(2016, 3, 4, 5, 6), 0.1 + 1.6, True],
        [],
        [123456789012.0, " 2.jpg "],
    ]
    book = workbook(People=rows, Old=rows)
    book["People"]["A4"].number_format = "00000"
    book["Old"].sheet_state = "hidden"
    (tmp_path / "list.csv").write_text(
        "subject,photo,born,booked,height,glasses\n"
        "00012,p/1.jpg,1996-02-03,2016-03-04 05:06:00,1.7,True\n123456789012,2.jpg"
    )
    found = read_entries(saved(book, tmp_path), columns={"subject": "SID"})
    assert found == read_entries(tmp_path / "list.csv")


def test_a_sheet_that_understates_its_size_loses_no_row(tmp_path):
    path = saved(workbook(A=[["subject", "photo"], ["a", "1"], ["b", "2"]]), tmp_path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b'ref="A1:B3"', b'ref="A1:B2"', old.read(name)))
    assert [one.subject for one in read_entries(tmp_path / "cut.xlsx")] == ["a", "b"]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": [["subject", "photo"], [], [None, "a"]]}, "sheet A, row 3: the subject is empty"),
        ({"A": [["subject", "photo"], [12345678901234567, "a"]]}, "spreadsheet rounded"),
        ({"A": [["subject", "file"]]}, "lacks photo"),
        ({"A": [["subject", "photo"]], "B": [["subject", "photo"]]}, "sheets A, B"),
    ],
)
def test_a_bad_sheet_names_the_cause(tmp_path, sheets, message):
    with pytest.raises(InputError, match=message):
        read_entries(saved(workbook(**sheets), tmp_path))


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "damaged"), ("a.xls", "Save it as")])
def test_other_files_are_refused(tmp_path, name, message):
    (tmp_path / name).write_text("subject,photo\n1,a")
    with pytest.raises(InputError, match=message):
        read_entries(tmp_path / name)
