"""Galleries on a real S3 server, where there is no rename and no lock."""

import json
import os

import fsspec
import pytest
from click.testing import CliRunner

from citp_dask import CitpError, Gallery
from citp_dask.cli.main import main
from citp_dask.gallery.store import tables
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Entry, ImageRef
from tests.gallery import writers
from tests.gallery.people import entries, scores_in, traces, typed, write_list

pytestmark = pytest.mark.systems


@pytest.fixture
def pairs(demo_data):
    return read_pairs(demo_data.test)


def test_killed_enrollment(minio, model, pairs, tmp_path):
    writers.check_killed_enrollment(f"{minio}/g.zarr", model, pairs, tmp_path)


def test_killed_removal(minio, model, pairs):
    writers.check_killed_removal(f"{minio}/g.zarr", model, pairs)


def test_racing_writers(minio, model, pairs, tmp_path):
    model.save(f"{minio}/m.zarr")
    writers.check_racing_writers(f"{minio}/g.zarr", model, f"{minio}/m.zarr", pairs, tmp_path)


def test_writer_overtaken(minio, model, pairs):
    writers.check_writer_overtaken(f"{minio}/g.zarr", model, pairs)


def test_the_loser_of_a_conditional_put_starts_again(minio, model, pairs, monkeypatch):
    """Its segment held a person who has been removed since, and has been swept away."""
    url = f"{minio}/g.zarr"
    gallery = Gallery.create(url, model)
    gallery.enroll(entries(pairs[:2]))
    write = tables.write_segment

    def write_then_lose(*arguments):
        monkeypatch.setattr(tables, "write_segment", write)
        columns = write(*arguments)
        Gallery.open(url).remove(pairs[0].subject)
        return columns

    monkeypatch.setattr(tables, "write_segment", write_then_lose)
    assert gallery.enroll(entries(pairs[2:4])).added == 2
    assert scores_in(gallery, pairs[0].sketch).keys() == {pair.subject for pair in pairs[1:4]}
    assert traces(model, pairs[0])[0] not in writers.stored_bytes(url)


def test_a_removal_that_may_not_delete_says_so(minio, model, pairs, monkeypatch):
    gallery = Gallery.create(f"{minio}/g.zarr", model)
    gallery.enroll(entries(pairs[:2]))
    s3 = fsspec.get_filesystem_class("s3")
    call = s3._call_s3

    async def refuse_deletes(self, method, *arguments, **options):
        if method == "delete_object":
            raise PermissionError("Access Denied")
        if method == "delete_objects":
            return {"Errors": [{"Code": "AccessDenied"}]}
        return await call(self, method, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(s3, "_call_s3", refuse_deletes)
        with pytest.raises(CitpError, match="could not be erased"):
            gallery.remove(pairs[0].subject)
    gallery.remove(pairs[0].subject)
    assert traces(model, pairs[0])[0] not in writers.stored_bytes(gallery.url)


def test_commands_with_photos_model_and_gallery_in_a_bucket(minio, model, pairs, tmp_path):
    fs, listed = fsspec.filesystem("s3"), []
    for pair in pairs[:5]:
        url = f"{minio}/photos/{pair.subject}.png"
        fs.put_file(pair.photo.path, url)
        listed.append(Entry(pair.subject, ImageRef(url, pair.photo.landmarks)))
    model.save(f"{minio}/m.zarr")
    url, sketch, report = f"{minio}/g.zarr", pairs[0].sketch, tmp_path / "report.html"

    def citp(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    photos = write_list(tmp_path / "photos.csv", listed)
    citp("enroll", f"{minio}/m.zarr", photos, "-o", url, "--workers", 1)
    found = citp(
        "search", url, sketch.path, "--landmarks", typed(sketch), "--json", "--report", report
    )
    scores = {match["subject"]: match["score"] for match in json.loads(found)[0]["matches"]}
    assert scores == writers.true_scores(model, pairs[:5])
    assert report.read_text().count("The regions that support") == 5
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in writers.stored_bytes(url)
