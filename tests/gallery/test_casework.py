"""Many sketches at once, unsolved sketches, and the search log."""

import hashlib
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from citp_dask import Gallery, ImageRef, InputError, Model
from citp_dask.gallery import enrollment
from citp_dask.gallery.store import tables
from citp_dask.inputs.records import Entry
from tests.gallery.people import entries, entry, score_table, scores_in
from tests.gallery.test_commands import citp, search_arguments
from tests.storage.test_outputs import room_for

JANUARY, JUNE = (datetime(2020, month, 15, tzinfo=UTC).timestamp() for month in (1, 6))


@pytest.fixture
def sketch_folder(pairs, tmp_path, monkeypatch):
    """Sketches of the people 0 and 25, whose landmarks are known with no detector."""
    folder, points, face = tmp_path / "unsolved", {}, Model.face
    folder.mkdir()
    for pair in pairs[0], pairs[25]:
        points[shutil.copy(pair.sketch.path, str(folder))] = pair.sketch.landmarks

    def with_points(model, image, *rest):
        return face(model, ImageRef(image.path, points.get(image.path, image.landmarks)), *rest)

    monkeypatch.setattr(Model, "face", with_points)
    return folder


@pytest.fixture
def grown(gallery, pairs, monkeypatch):
    """Twenty people of January in revision 2, and ten of June in revision 3, in one segment."""
    monkeypatch.setattr(enrollment, "COMMIT_SECONDS", np.inf)
    for moment, some in (JANUARY, pairs[:20]), (JUNE, pairs[20:]):
        with monkeypatch.context() as patch:
            # Only this module's clock. On a false one, a running cluster sleeps for years.
            patch.setattr(tables, "time", SimpleNamespace(time=lambda moment=moment: moment))
            gallery.enroll(entries(some))
    assert gallery.info()["revision"] == 3
    return gallery


def new_in(gallery, sketch, since):
    return scores_in(gallery, sketch, since=since, strangers=np.inf)


def test_two_faces_of_one_file_both_count(gallery, model, pairs, tmp_path):
    left, right = (Image.open(pair.sketch.path) for pair in pairs[:2])
    sheet = Image.new(left.mode, (2 * left.width, left.height))
    sheet.paste(left), sheet.paste(right, (left.width, 0))
    sheet.save(tmp_path / "sheet.png")
    shifted = np.add(pairs[1].sketch.landmarks, (left.width, 0))
    faces = [ImageRef(tmp_path / "sheet.png", at) for at in (pairs[0].sketch.landmarks, shifted)]
    gallery.enroll(entries(pairs[:3]))
    expected = score_table(model.accepting(True), faces, [pair.photo for pair in pairs[:3]])
    found = scores_in(gallery, faces, together=True, allow_synthetic=True)
    assert [found[pair.subject] for pair in pairs[:3]] == expected.mean(axis=0).tolist()
    apart = gallery.search(faces, allow_synthetic=True, report=tmp_path / "report.html")
    assert apart.probe.nunique() == 2


def test_one_bad_sketch_does_not_stop_the_rest(gallery, pairs, sketch_folder, tmp_path):
    gallery.enroll(entries(pairs[:3]))
    (sketch_folder / "torn.png").write_text("not an image")
    report = tmp_path / "report.html"
    result = citp("search", gallery.url, sketch_folder, "--json", "--report", report, status=3)
    assert [len(search["matches"]) for search in json.loads(result.stdout)] == [3, 3]
    assert "torn.png" in result.stderr
    assert "torn.png" in report.read_text()


@pytest.mark.parametrize("since", [2, "2", "2020-03-01", date(2020, 3, 1), "2020-06-15T00:00Z"])
def test_new_photos_are_judged_against_the_whole_gallery(grown, pairs, since):
    whole = grown.search(pairs[25].sketch, top=30)
    new = grown.search(pairs[25].sketch, top=30, since=since, strangers=np.inf)
    expected = whole[whole.subject.isin([pair.subject for pair in pairs[20:]])]
    assert len(expected) == 10
    assert new.drop(columns="rank").values.tolist() == expected.drop(columns="rank").values.tolist()


def test_only_candidates_worth_a_look_are_printed(grown, pairs, sketch_folder, tmp_path):
    whole = grown.search(sketch_folder)
    new = whole[whole.subject.isin([pair.subject for pair in pairs[20:]])]
    assert len(new) > 1

    command = "search", grown.url, sketch_folder, "--report", tmp_path / "r.html", "--since"
    text = citp(*command, 2).stdout
    assert [pair for pair in pairs if pair.subject in text] == [pairs[25]]
    assert pairs[0].sketch.path not in (tmp_path / "r.html").read_text()
    assert "2 searched against 10 photos" in text.splitlines()[-1]
    (line,) = citp(*command, text.split()[-1]).stdout.splitlines()
    assert "against 0 photos" in line


def test_a_photo_keeps_its_date_until_it_is_encoded_anew(grown, model, pairs, tmp_path):
    june = {pair.subject for pair in pairs[21:]}
    grown.remove(pairs[20].subject)
    grown.enroll([entry(pairs[1], sex="F")])
    assert new_in(grown, pairs[0].sketch, "2020-03-01").keys() == june
    grown.reenroll(tmp_path / "new.zarr", model)
    assert new_in(Gallery.open(tmp_path / "new.zarr"), pairs[0].sketch, "2020-03-01").keys() == june

    revision, photo = grown.info()["revision"], pairs[2].photo
    moved = ImageRef(photo.path, np.add(photo.landmarks, 3))
    grown.enroll([Entry(pairs[2].subject, moved), entry(pairs[9], pairs[0].subject)])
    scores = score_table(model, [pairs[0].sketch], [moved, pairs[9].photo, pairs[0].photo])[0]
    assert scores[1] < scores[2]
    expected = {pairs[2].subject: scores[0], pairs[0].subject: scores[1]}
    assert new_in(grown, pairs[0].sketch, revision) == expected


def test_a_photo_of_version_1_is_new_unless_it_is_known_to_be_older(pairs, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/version-1.zip", tmp_path)
    for path in (tmp_path / "gallery.zarr").rglob("*"):
        os.utime(path, (JUNE, JUNE))
    gallery = Gallery.open(tmp_path / "gallery.zarr")

    def counts():
        moments = 2, 3, "2020-06-01", "2020-07-01"
        searches = [gallery.rank(pairs[0].sketch, since=since)[0] for since in moments]
        return [(one.coverage.new.photos, one.coverage.new.undated) for one in searches]

    assert counts() == [(2, 2), (0, 0), (2, 2), (0, 0)]
    gallery.enroll([entry(pairs[0], "newcomer")])  # which rewrites their segment
    assert counts() == [(3, 2), (1, 0), (3, 2), (1, 0)]


@pytest.mark.parametrize(
    "since", ["01/02/2020", "yesterday", "2999-01-01", "20200301", -1, 1.5, ""]
)
def test_a_moment_that_could_hide_new_photos_is_refused(gallery, pairs, since):
    with pytest.raises(InputError, match=r"2026-06-01|future"):
        gallery.rank(pairs[0].sketch, since=since)


def lines_of(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_every_way_of_searching_is_logged(gallery, model, pairs, sketch_folder, tmp_path):
    log, sketch = tmp_path / "audit/searches.jsonl", pairs[0].sketch
    gallery.enroll([entry(pair, sex="F") for pair in pairs[:3]])
    gallery.rank(sketch)
    assert str(log) in citp("log", gallery.url, log).stdout

    about = "--case", "26-0142", "--examiner", "Ö. Demir", "--note", 'line one\n"two"'
    text = citp(*search_arguments(gallery.url, pairs[0]), *about, "--where", "sex=F", "--json")
    (line,), (result,) = lines_of(log), json.loads(text.stdout)
    for facts in line, result:
        assert (facts["case"], facts["examiner"], facts["note"]) == about[1::2]
        assert facts["filters"] == ["sex=F"]
    assert (
        line["sketches"][0]["sha256"] == hashlib.sha256(Path(sketch.path).read_bytes()).hexdigest()
    )
    assert line["user"] == subprocess.check_output(["id", "-un"], text=True).strip()
    assert abs(datetime.fromisoformat(line["time"]).timestamp() - time.time()) < 300

    assert gallery.search(sketch, case=7).searches[0].case.number == "7"
    gallery.rank(sketch_folder, since=2)
    gallery.rank(sketch_folder, together=True)
    gallery.reenroll(tmp_path / "new.zarr", model)
    Gallery.open(tmp_path / "new.zarr").rank(sketch)
    assert [len(line["sketches"]) for line in lines_of(log)] == [1, 1, 1, 1, 2, 1]
    assert pairs[1].subject not in log.read_text()

    with pytest.raises(InputError, match="would be lost"):
        gallery.write_report([], log)
    citp("log", gallery.url, "--off")
    gallery.rank(sketch)
    assert len(lines_of(log)) == 6


def test_a_search_that_cannot_be_logged_is_refused(gallery, pairs, tmp_path):
    log, report = tmp_path / "audit/searches.jsonl", tmp_path / "report.html"
    gallery.enroll(entries(pairs[:3]))
    gallery.set_log(log)
    gallery.rank(pairs[0].sketch)
    with pytest.raises(InputError, match="refused"), room_for(log.stat().st_size + 20):
        gallery.rank(pairs[0].sketch)
    gallery.rank(pairs[0].sketch, case="after")
    assert json.loads(log.read_text().splitlines()[-1])["case"] == "after"

    shutil.rmtree(log.parent)
    result = citp(*search_arguments(gallery.url, pairs[0]), "--report", report, status=2)
    assert str(log) in result.stderr
    assert not result.stdout
    assert not report.exists()


def test_searches_at_once_keep_their_lines_whole(gallery, pairs, tmp_path):
    gallery.set_log(tmp_path / "log")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: gallery.rank(pairs[0].sketch, note=str(n) * 9000), range(8)))
    assert sorted(line["note"] for line in lines_of(tmp_path / "log")) == [
        str(n) * 9000 for n in range(8)
    ]


def test_a_log_takes_no_other_files_place(gallery, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for file in tmp_path / "notes.txt", tmp_path, os.devnull, f"{gallery.url}/log", "memory://log":
        with pytest.raises(InputError):
            gallery.set_log(file)
    assert (gallery.log, (tmp_path / "notes.txt").read_text()) == (None, "mine")


def test_a_logged_gallery_has_a_format_that_the_first_release_refuses(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/version-1.zip", tmp_path)
    Gallery.open(tmp_path / "gallery.zarr").set_log(tmp_path / "log")
    root = json.loads((tmp_path / "gallery.zarr/zarr.json").read_text())
    assert root["attributes"]["citp_format_version"] == 2
