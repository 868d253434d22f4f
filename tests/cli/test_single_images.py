"""A single image may be given in memory, or with the corners of its sheet."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import citp_dask as citp
from citp_dask.cli.main import main
from citp_dask.inputs.records import Entry


@pytest.fixture(scope="module")
def pairs(demo_data):
    return citp.read_pairs(demo_data.test)[:8]


@pytest.fixture(scope="module")
def gallery(model, pairs, tmp_path_factory):
    gallery = citp.Gallery.create(tmp_path_factory.mktemp("single") / "gallery.zarr", model)
    gallery.enroll([Entry(pair.subject, pair.photo) for pair in pairs])
    return gallery


def in_memory(path):
    data = Path(path).read_bytes()
    return [data, io.BytesIO(data), Image.open(path), np.asarray(Image.open(path))]


def test_an_image_in_memory_scores_as_its_file(model, gallery, pairs, tmp_path):
    photo, sketch = pairs[0].photo, pairs[0].sketch
    expected = model.verify(photo, sketch)["score"]
    for image in in_memory(sketch.path):
        ref = citp.ImageRef(image, sketch.landmarks)
        assert model.verify(photo, ref, allow_synthetic=True)["score"] == expected
    found = gallery.search(ref, 2, allow_synthetic=True, report=tmp_path / "report.html")
    assert found.score[0] == pytest.approx(expected)
    assert "&lt;image " in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("detector")
def test_an_image_in_memory_needs_no_wrapping(model, gallery, pairs):
    path, model = pairs[0].sketch.path, model.accepting(True)
    expected = gallery.search(path, 1).score[0]
    for image in in_memory(path):
        assert gallery.search(image, 1, allow_synthetic=True).score[0] == expected
        np.testing.assert_array_equal(model.face(image).chip, model.face(path).chip)
    np.testing.assert_array_equal(model.explain(image, image), model.explain(path, path))


def test_corners_on_the_command_line(model, gallery, pairs, tmp_path):
    photo, sketch = pairs[0].photo, pairs[0].sketch
    # Tilted back so far that the sheet's lower edge is half as wide.
    tilt = np.array([[1, 0.41, 0], [0, 1.2, 0], [0, 0.0038, 1]])
    tilted = Image.open(sketch.path).transform(
        (216, 264), Image.Transform.PERSPECTIVE, np.linalg.inv(tilt).ravel()[:8], Image.BICUBIC
    )
    tilted.save(path := tmp_path / "tilted.png")

    def typed(points, move=tilt):
        moved = np.column_stack([points, np.ones(len(points))]) @ move.T
        return ",".join(map(str, (moved[:, :2] / moved[:, 2:]).ravel()))

    def run(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--json", "--allow-synthetic"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    corners, marks = typed([(0, 0), (216, 0), (216, 264), (0, 264)]), typed(sketch.landmarks)
    [search] = run("search", gallery.url, path, "--landmarks", marks, "--corners", corners)
    assert search["matches"][0]["subject"] == pairs[0].subject
    model.save(store := tmp_path / "model.zarr")
    given = "--photo-landmarks", typed(photo.landmarks, np.eye(3)), "--sketch-landmarks", marks
    straight = run("verify", store, photo.path, path, *given, "--sketch-corners", corners)
    assert straight["score"] == pytest.approx(search["matches"][0]["score"])
    assert straight["score"] > run("verify", store, photo.path, path, *given)["score"]
