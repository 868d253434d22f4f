import csv
import io

import fsspec
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citp_dask.errors import InputError
from citp_dask.inputs.lists import read_entries, read_pairs
from citp_dask.inputs.records import Entry, ImageRef, Pair
from citp_dask.inputs.tables import write_csv

CLEAN = "subject,photo,sketch\n00012,p/é 1.jpg,s/1.jpg\nNA,p/2.jpg,s/2.jpg\n"
POINTS = ",".join(f"sketch_{p}_{a}" for p in ("left_eye", "right_eye", "mouth") for a in "xy")


def write(folder, text, name="list.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        'Photo, sketch and "subject list\n\n' + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("00012", '="00012"').replace("p/", "./s/../p/"),
        CLEAN.replace("NA", "\ufeffsubject,photo,sketch\nNA"),
        'SKETCH,Subject,"Photo"\n"s/1.jpg","00012", "p/é 1.jpg"\ns/2.jpg,NA,p/2.jpg',
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    assert read_pairs(write(tmp_path, text)) == [
        Pair("00012", ImageRef(f"{tmp_path}/p/é 1.jpg"), ImageRef(f"{tmp_path}/s/1.jpg")),
        Pair("NA", ImageRef(f"{tmp_path}/p/2.jpg"), ImageRef(f"{tmp_path}/s/2.jpg")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("subject,photo,sketch\n", "no rows"),
        ("subject;photo;drawing\n1;a;b", "'subject, photo, drawing' and lacks sketch"),
        ("subject,photo,Photo,sketch\n1,a,b,c", "2 columns called photo"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN + "Doe, J,a,b", "line 4: there are more cells"),
        (CLEAN + '3,"a,b\n4,c,d', "line 4: a quotation mark"),
        (CLEAN + "1.23457E+11,a,b", "spreadsheet rounded"),
        (CLEAN + ",a,b\n\n5,a", "line 4: the subject is empty.\n.*line 6: the sketch is not"),
        ("subject,photo,sketch,photo_mouth_x\n1,a,b,3", "lacks photo_left_eye_x"),
        ("subject,photo,sketch,mouth_x\n1,a,b,3", "photo_ or sketch_"),
        (f"subject,photo,sketch,{POINTS}\n1,a,b,1,2,3,4,5,", "only some"),
        (f"subject,photo,sketch,{POINTS}\n1,a,b,1,2,3,4,5,inf", "'inf' is not a number"),
        ("subject,photo,sketch,photo_face\n1,a,b,0", "count from 1"),
    ],
)
def test_a_bad_list_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        read_pairs(write(tmp_path, text))
    assert "list.csv" in str(error.value)


def test_landmarks_faces_and_metadata(tmp_path):
    header = f"subject,photo,sketch,Photo Face,Eye Colour,{POINTS}".replace(",", ";")
    rows = "1;a;b;2;blue;10,5;20;1.030,5;20;1 020;40\n2;c;d;;;;;;;;"
    first, second = read_pairs(write(tmp_path, f"{header}\n{rows}"))
    assert first.photo == ImageRef(f"{tmp_path}/a", face=2)
    assert first.sketch.landmarks == ((10.5, 20), (1030.5, 20), (1020, 40))
    assert first.metadata == {"eye_colour": "blue"}
    assert second.sketch == ImageRef(f"{tmp_path}/d")


def test_data_frames_and_pairs_are_relative_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"Subject": [7], "photo": ["a"], "sketch": ["b"], "age": [None]})
    expected = [Pair("7", ImageRef(f"{tmp_path}/a"), ImageRef(f"{tmp_path}/b"), {"age": ""})]
    assert read_pairs(frame) == read_pairs(frame.set_index("Subject")) == expected
    assert read_pairs([Pair("7", ImageRef("a"), ImageRef("b"), {"age": ""})]) == expected


@pytest.mark.posix
def test_parent_paths_follow_a_linked_folder(tmp_path):
    (tmp_path / "data/lists").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "data/lists")
    path = write(tmp_path / "link", "subject,photo\n1,../a.jpg")
    assert read_entries(path)[0].image.path == f"{tmp_path}/data/a.jpg"


def test_gallery_sources_mix_and_missing_photos_stay(tmp_path):
    listed = write(tmp_path, "subject,photo,sex\n007,gone.jpg,F")
    ready = Entry("x", ImageRef("/x.jpg"))
    assert read_entries([listed, ready, write(tmp_path, "", "Ann.JPG")]) == [
        Entry("007", ImageRef(f"{tmp_path}/gone.jpg"), {"sex": "F"}),
        ready,
        Entry("Ann", ImageRef(f"{tmp_path}/Ann.JPG")),
    ]
    with pytest.raises(InputError, match="no such file or folder"):
        read_entries(tmp_path / "absent")


def test_a_list_may_have_its_own_column_names(tmp_path):
    path = write(tmp_path, "SID,Image File,Subject\nA1,a.jpg,theft")
    with pytest.raises(InputError, match=r"lacks photo\. Say which to use with --photo-column"):
        read_entries(path)
    expected = [Entry("A1", ImageRef(f"{tmp_path}/a.jpg"), {"listed_subject": "theft"})]
    columns = {"subject": "sid", "photo": ["File", "IMAGE FILE"], "sketch": "Drawing"}
    assert read_entries(path, columns=columns) == expected
    frame = pd.DataFrame({"SID": ["A1"], "File": ["/a"], "Drawing": ["/b"]})
    assert read_pairs(frame, columns=columns) == [Pair("A1", ImageRef("/a"), ImageRef("/b"))]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"subject": "SDI"}, "lacks sdi"),
        ({"subject": "photo"}, "a column each"),
        ({"SID": "subject"}, "maps subject, photo or sketch"),
    ],
)
def test_a_wrong_column_name_is_never_passed_over(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read_entries(write(tmp_path, "SID,photo,subject\nA1,a.jpg,theft"), columns=columns)


def test_lists_and_folders_by_url(tmp_path):
    root = f"memory://{tmp_path.name}"
    files = {"l/a.csv": b"subject,photo\n1,..\\p\\1.jpg", "p/1.jpg": b"", "p/.old/2.jpg": b""}
    fsspec.filesystem("memory").pipe({f"{root}/{name}": data for name, data in files.items()})
    expected = [Entry("1", ImageRef(f"{root}/p/1.jpg"))]
    assert read_entries(f"{root}/l/a.csv") == read_entries(f"{root}/p/") == expected


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text('=+-@ab1é,;" ', min_size=1).map(str.strip).filter(bool))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(pd.DataFrame({"subject": [text], "photo": ["a"], "=score": [-1.5]}), path)
    header, row = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    assert row[0][0] not in "=+-@"
    assert (header[2], row[2]) == ("'=score", "-1.5")
    assert read_entries(path)[0].subject == text
