import csv
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner
from PIL import Image

from citp_dask.cli import options
from citp_dask.cli.main import main
from citp_dask.inputs.records import Entry
from tests.gallery.people import copy_photo, entries, entry, typed, write_list


def citp(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def search_arguments(store, pair):
    return ["search", store, pair.sketch.path, "--landmarks", typed(pair.sketch)]


def verify_arguments(store, pair):
    points = "--photo-landmarks", typed(pair.photo), "--sketch-landmarks", typed(pair.sketch)
    return ["verify", store, pair.photo.path, pair.sketch.path, *points]


def test_an_analysts_day(model_store, other_model, pairs, tmp_path):
    store, folder = tmp_path / "g.zarr", tmp_path / "photos"
    for i, pair in enumerate(pairs[:6]):
        copy_photo(pair, folder / f"{i:05}.png")
    enroll_folder = "enroll", model_store, folder, "--landmarks", folder, "-o", store
    first = citp(*enroll_folder)
    assert "6 added" in first.stdout
    assert "Dashboard" not in first.stderr

    (found,) = json.loads(citp(*search_arguments(store, pairs[0]), "--top", 6, "--json").stdout)
    verified = json.loads(citp(*verify_arguments(model_store, pairs[0]), "--json").stdout)
    scores = [match["score"] for match in found["matches"]]
    assert (found["probe"], scores) == (pairs[0].sketch.path, sorted(scores, reverse=True))
    own = {match["subject"]: match for match in found["matches"]}["00000"]
    assert (verified["score"], verified["far"]) == (own["score"], None)
    assert f"{verified['score']:.3f}" in citp(*verify_arguments(model_store, pairs[0])).stdout

    citp("remove", store, "00000")
    assert "1 left out as removed" in citp(*enroll_folder).stdout
    text = citp(*search_arguments(store, pairs[0]), "--report", tmp_path / "r.html").stdout
    assert "5 searched, 0 filtered out, 0 failed" in text
    assert " 00000 " not in text
    assert text.count("not identifications") == 1
    assert "00001" in (tmp_path / "r.html").read_text()
    citp("restore", store, "00000")
    citp(*enroll_folder)

    other, new = tmp_path / "other.zarr", tmp_path / "new.zarr"
    other_model.save(other)
    assert "citp reenroll" in citp("enroll", other, *enroll_folder[2:], status=2).stderr
    citp("reenroll", store, other, "-o", new)
    info = json.loads(citp("info", new, "--json").stdout)
    assert (info["subjects"], info["photos"], info["model_identity"]) == (
        6,
        6,
        other_model.identity,
    )
    assert other_model.identity in citp("info", other).stdout


def test_a_large_enrollment_starts_a_cluster_and_lists_bad_files(
    model_store, pairs, tmp_path, monkeypatch
):
    monkeypatch.setattr(options, "FEW_IMAGES", 3)
    bad = copy_photo(pairs[5], tmp_path / "bad.png")
    (tmp_path / "bad.png").write_text("not an image")
    listed = write_list(tmp_path / "list.csv", [*entries(pairs[:5]), Entry("=1+1", bad)])
    result = citp("enroll", model_store, listed, "-o", tmp_path / "g.zarr", status=3)
    assert "Dashboard" in result.stderr
    assert "5 added, 1 skipped" in result.stdout
    with open(tmp_path / "g-skipped.csv", encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["subject"], row["photo"]) == ("'=1+1", bad.path)
    assert "bad.png" in row["cause"]


def test_bad_input_is_one_message_and_leaves_nothing(gallery, model_store, pairs, tmp_path):
    gallery.enroll([entry(pairs[0], sex="F")])
    Image.open(pairs[0].photo.path).save(tmp_path / "real.png")
    real = replace(pairs[0], photo=replace(pairs[0].photo, path=str(tmp_path / "real.png")))
    new, searching = tmp_path / "new.zarr", search_arguments(gallery.url, pairs[0])
    for arguments, message in [
        (["enroll", model_store, tmp_path / "absent", "-o", new], "absent"),
        (["enroll", model_store, tmp_path / "real.png", "-o", new], "--allow-synthetic"),
        (verify_arguments(model_store, real), "--allow-synthetic"),
        (search_arguments(new, pairs[0]), "no gallery"),
        (search_arguments(model_store, pairs[0]), "is a model"),
        (["search", gallery.url, tmp_path / "absent.png"], "absent.png"),
        ([*searching, "--where", "hair=red"], "no column 'hair'"),
        ([*searching, "--landmarks", "1,2,3"], "1,2,3"),
        ([*searching, "--report", tmp_path], "cannot be written"),
        ([*searching, pairs[1].sketch.path], "single sketch"),
        (["remove", gallery.url, "nobody"], "nobody"),
        (["info", tmp_path], "no complete model or gallery"),
    ]:
        result = citp(*arguments, status=2)
        assert message in result.stderr
        assert not result.stdout
    assert not new.exists()


def test_a_record_cannot_forge_a_line_of_the_table(gallery, pairs):
    gallery.enroll([entry(pairs[0], note="a\n   2  forged\x1b[2J")])
    text = citp(*search_arguments(gallery.url, pairs[0])).stdout
    assert r"note=a\n   2  forged\x1b[2J" in text


@pytest.mark.parametrize("arguments", [search_arguments, verify_arguments])
def test_quick_commands_import_nothing_heavy(gallery, model_store, pairs, arguments):
    gallery.enroll(entries(pairs[:2]))
    store = gallery.url if arguments is search_arguments else model_store
    command = [sys.executable, "-X", "importtime", "-m", "citp_dask", *arguments(store, pairs[0])]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "zarr" in imported
    assert not imported & {"distributed", "sklearn", "matplotlib", "pooch", "rich", "pandas"}
