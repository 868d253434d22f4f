"""Galleries on a real S3 server, where there is no rename and no lock."""

import json
import os

import fsspec
import pytest
from click.testing import CliRunner

from citp_dask.cli.main import main
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Entry, ImageRef
from tests.gallery import writers
from tests.gallery.people import typed, write_list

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
