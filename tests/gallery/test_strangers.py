import json
from dataclasses import replace

import pytest

from citp_dask import Gallery, InputError
from citp_dask.cli.search_table import search_text
from tests.gallery.people import copy_photo, entries, entry, typed, write_list
from tests.gallery.test_commands import citp


def verify_arguments(model_store, pair):
    points = "--photo-landmarks", typed(pair.photo), "--sketch-landmarks", typed(pair.sketch)
    return "verify", model_store, pair.photo.path, pair.sketch.path, *points


def test_a_search_says_when_nobody_stands_out(gallery, pairs):
    gallery.enroll(entries(pairs[:20]))
    searches = gallery.rank([pair.sketch for pair in pairs])
    present, absent = searches[:20], searches[20:]
    assert sum(search.stands_out for search in present) >= 10
    assert sum(search.stands_out for search in absent) <= 1
    assert search_text(searches).count("No candidate") == sum(
        not one.stands_out for one in searches
    )


def test_a_gallery_of_three_gives_only_bounds_and_says_why(gallery, pairs):
    gallery.enroll(entries(pairs[:3]))
    (search,) = gallery.rank(pairs[0].sketch)
    figures = [(one.expected_strangers, one.far, one.far_is_bound) for one in search.candidates]
    assert figures == [(rank, rank / 3, True) for rank in (1, 2, 3)]
    assert "<0.33" in search_text([search])
    assert "upper bounds" in search_text([search])
    exact = [replace(one, far_is_bound=False) for one in search.candidates]
    assert "upper bounds" not in search_text([replace(search, candidates=exact)])


def test_two_images_alone_have_no_rate(model, model_store, pairs):
    assert model.verify(pairs[0].photo, pairs[0].sketch)["far"] is None
    arguments = verify_arguments(model_store, pairs[0])
    text, as_json = citp(*arguments), citp(*arguments, "--json")
    assert "FAR" not in text.stdout
    assert text.stdout.count("--reference") == as_json.stderr.count("--reference") == 1
    assert json.loads(as_json.stdout)["far"] is None


def test_every_form_of_a_reference_gives_one_rate(gallery, model, model_store, pairs, tmp_path):
    gallery.enroll(entries(pairs[:20]))
    listed, pair = write_list(tmp_path / "list.csv", entries(pairs[:20])), pairs[25]
    expected = model.verify(pair.photo, pair.sketch, reference=gallery)
    assert expected["score"] == model.verify(pair.photo, pair.sketch)["score"]
    assert (
        expected["far"]
        < 0.01
        < model.verify(pairs[26].photo, pair.sketch, reference=gallery)["far"]
    )
    for reference in gallery.url, listed:
        assert model.verify(pair.photo, pair.sketch, reference=reference) == pytest.approx(expected)
    arguments = *verify_arguments(model_store, pair), "--reference", gallery.url
    assert json.loads(citp(*arguments, "--json").stdout) == expected
    assert f"{expected['far']:.2g}" in citp(*arguments).stdout

    gallery.enroll([entry(pair), entry(pair, "an alias")])
    again = model.verify(pair.photo, pair.sketch, reference=gallery)["far"]
    assert again == pytest.approx(expected["far"], rel=0.5)


def test_a_folder_serves_as_its_gallery_does(gallery, model, pairs, detector, tmp_path, caplog):
    for i, pair in enumerate(pairs[:10]):
        copy_photo(pair, tmp_path / f"photos/{i}.png")
    (tmp_path / "photos/torn.png").write_text("not an image")
    images = pairs[25].photo, pairs[25].sketch
    found = model.verify(*images, reference=tmp_path / "photos")
    assert "torn.png" in caplog.text
    gallery.enroll(tmp_path / "photos")
    assert found["far"] == pytest.approx(model.verify(*images, reference=gallery)["far"])


def test_a_reference_that_cannot_serve(gallery, model, model_store, other_model, pairs, tmp_path):
    pair = pairs[0]
    gallery.enroll(entries(pairs[:4]))
    text = citp(*verify_arguments(model_store, pair), "--reference", gallery.url).stdout
    assert "fewer than five" in text
    (tmp_path / "empty").mkdir()
    for reference, fault in (
        (Gallery.create(tmp_path / "other.zarr", other_model), "another model"),
        (model_store, "model"),
        (tmp_path / "empty", "empty"),
        (tmp_path / "missing", "missing"),
    ):
        with pytest.raises(InputError, match=fault):
            model.verify(pair.photo, pair.sketch, reference=reference)


def test_a_gallery_logs_its_use_as_a_reference(gallery, model_store, pairs, tmp_path):
    gallery.enroll(entries(pairs[:8]))
    gallery.set_log(log := tmp_path / "log.jsonl")
    arguments = *verify_arguments(model_store, pairs[0]), "--reference", gallery.url
    citp(*arguments, "--case", "26-0142")
    line = json.loads(log.read_text())
    assert (line["purpose"], line["case"], line["searched"]) == ("verify", "26-0142", 8)
    assert pairs[0].photo.path not in log.read_text()
    log.unlink()
    log.mkdir()
    assert not citp(*arguments, status=2).stdout
