"""A records system's export is enrolled as it is, and searched."""

import html
import json
import re
import shutil

import pytest
from click.testing import CliRunner

from citp_dask import Age, Gallery, InputError
from citp_dask.cli.main import main
from tests.gallery.filters.tables import table
from tests.gallery.people import copy_photo, score_table, typed

EXPORT = """\
Person No,Mugshot,Booking Date,Date of Birth,Age,Height,Glasses,Marks,View
young,1.png,05/17/2015,04/30/1995,20,"5'9\"\"",N,SCAR BROW; TAT HAND,Front
young,2.png,05/17/2015,04/30/1995,20,"5'9\"\"",N,SCAR BROW; TAT HAND,Left
range,3.png,10/03/2024,,28-33,"6'2\"\"",Y,,Front
vague,4.png,08/29/2023,,about 30,None,Y,MOLE,Left
old,5.png,02/06/2011,11/02/1958,52,"5'5\"\"",N,TAT HAND,Front
old,6.png,06/19/2025,11/02/1958,66,"5'5\"\"",Y,TAT HAND,
"""


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def enrolled(folder, names, pairs, model_store, subject, photo):
    for pair, name in zip(pairs, names, strict=False):
        copy_photo(pair, folder / name)
    options = ["--subject-column", subject, "--photo-column", photo, "--landmarks", folder]
    done = cli("enroll", model_store, folder / "export.csv", "-o", folder / "g.zarr", *options)
    assert done.exit_code == 0, done.output
    return Gallery.open(folder / "g.zarr")


@pytest.fixture(scope="module")
def booked(tmp_path_factory, pairs, model_store):
    folder = tmp_path_factory.mktemp("export")
    (folder / "export.csv").write_text(EXPORT)
    names = [f"{number}.png" for number in range(1, 7)]
    return enrolled(folder, names, pairs, model_store, "Person No", "Mugshot")


def search(gallery, pairs, *options):
    sketch = pairs[1].sketch
    return cli("search", gallery.url, sketch.path, "--landmarks", typed(sketch), *options)


def kept(gallery, pairs, *options):
    (found,) = json.loads(search(gallery, pairs, "--json", *options).stdout)
    assert found["searched"] == len(found["matches"])
    return " ".join(sorted(match["subject"] for match in found["matches"]))


@pytest.mark.parametrize(
    ("options", "people"),
    [
        (["--age", "30", "--age-on", "2025-07-01"], "range vague young"),
        (["--age", "20..22", "--age-on", "2015-07", "--age-margin", "0"], "range vague young"),
        (["--age", "50", "--age-on", "2010", "--birth-column", "Date of Birth"], "old vague"),
        (["--where", "glasses=yes", "--where", "booking_date<2012"], "old"),
        (["--where", "height>=5'9\"", "--photo-where", "view=front"], "range young"),
    ],
)
def test_searches(booked, pairs, options, people):
    assert kept(booked, pairs, *options) == people


def test_the_shared_export_gives_its_answers(shared, tmp_path, pairs, model_store):
    export = shutil.copy(shared / "faults/bookings.csv", tmp_path / "export.csv")
    names = [line.split(",")[2] for line in export.read_text().splitlines()[1:]]
    gallery = enrolled(tmp_path, names, pairs, model_store, "SID", "Image File")
    for options, people in [
        (["--where", "age=30"], "A2 A3"),
        (["--age", "30", "--age-on", "2026-06-01"], "A1 A2 A3"),
        (["--where", "dob=1991-01-01..2001-12-31"], "A1 A2 A3"),
        (["--where", "marks=TAT NECK"], "A1 A2 A4"),
        (["--where", "glasses=yes"], "A2 A3 A4"),
        (["--where", "height=5'8\"..6'0\""], "A1 A3"),
        (["--photo-where", "view=front"], "A1 A2 A3 A4"),
    ]:
        assert kept(gallery, pairs, *options) == people, options


def test_a_filter_on_photos_keeps_the_others_from_scoring(booked, model, pairs):
    sketch = pairs[1].sketch
    front, side = score_table(model, [sketch], [pairs[0].photo, pairs[1].photo])[0]
    for filters, score in ({"where": "view=front"}, side), ({"photo_where": "view=front"}, front):
        assert booked.search(sketch, **filters).set_index("subject").score["young"] == score


def test_a_filter_that_leaves_nobody_says_just_that(booked, pairs, tmp_path):
    options = ["--where", "glasses=no", "--where", "height>6'", "--report", tmp_path / "r.html"]
    done = search(booked, pairs, *options)
    said = "The filters leave nobody to search: glasses=no; height>6'."
    assert (done.exit_code, done.stderr) == (0, f"Warning: {said}\n")
    report = html.unescape((tmp_path / "r.html").read_text())
    assert said in report
    assert "stands out" not in report + done.stdout


def test_every_warning_is_in_the_result_and_its_report(booked, pairs, tmp_path, caplog):
    where = ["age=30", "marks=ear<b>piercing"]
    result = booked.search(pairs[0].sketch, where=where, report=tmp_path / "r.html")
    warnings = result.searches[0].to_dict()["warnings"]
    assert len(warnings) == 3  # a vague age, no such mark, and age at the offence
    assert all(map(str.startswith, caplog.messages, warnings)) and len(caplog.messages) == 3
    for page in (tmp_path / "r.html").read_text(), result._repr_html_():
        assert "<b>piercing" not in page
        assert all(message in html.unescape(page) for message in warnings)


@pytest.mark.parametrize(
    ("where", "cell"),
    [
        (["age=30", "glasses=yes", "height>6'"], "about 30"),
        (["marks=ear"], "MOLE"),
        (["height<5'"], "6'2"),
    ],
)
def test_cells_that_a_warning_quotes_are_not_filed(booked, pairs, tmp_path, caplog, where, cell):
    options = {"where": where, "photo_where": "view=front", "report": tmp_path / "r.html"}
    [search] = booked.search(pairs[0].sketch, **options).searches
    assert cell in caplog.text.replace("\\", "")
    assert search.coverage.warnings
    page = re.sub('"data:[^"]*', "", html.unescape((tmp_path / "r.html").read_text()))
    assert cell not in page + str(search.to_dict()).replace("\\", "")


def test_an_age_needs_its_day_and_dated_records(booked, pairs):
    assert "--age-on" in search(booked, pairs, "--age", "30").stderr
    for age, message in [
        (Age(30, "01/06/2026"), "day or the month first"),
        (Age(30, "soon"), "Cannot read the day"),
        (30, "with its day"),
    ]:
        with pytest.raises(InputError, match=message):
            booked.rank(pairs[0].sketch, age=age)
    with pytest.raises(InputError, match="--age-date-column"):
        Age(30, "2026").apply(table(age=["20"]), None)


def test_an_age_that_contradicts_the_date_of_birth_counts_too():
    photos = table(dob=["1960-01-01"] * 3, age=["30", "66", "999"], booked=["2026-02-02"] * 3)
    assert Age(30, "2026-06-01").apply(photos, None).passes.tolist() == [True, False, False]
