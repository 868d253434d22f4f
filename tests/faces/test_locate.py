from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from citp_dask.errors import ImageError
from citp_dask.faces.chips import load_face
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import ImageRef

pytestmark = pytest.mark.usefixtures("detector")


@pytest.fixture
def found(tmp_path):
    def landmarks(image, name="a.bmp", face=None):
        image.save(tmp_path / name)
        return load_face(ImageRef(str(tmp_path / name), face=face)).landmarks

    return landmarks


def error(points, truth):
    """The mean distance of the points, in eye distances."""
    truth = np.asarray(truth)
    return np.linalg.norm(points - truth, axis=1).mean() / np.linalg.norm(truth[1] - truth[0])


def test_landmarks_are_near_those_that_the_faces_were_drawn_with(drawn):
    refs = [ref for pair in drawn for ref in (pair.photo, pair.sketch)]
    assert np.mean([error(load_face(ImageRef(r.path)).landmarks, r.landmarks) for r in refs]) < 0.08


def test_landmarks_are_near_those_of_the_makers_of_cufsf(shared):
    pairs = read_pairs(shared / "data/cufsf/train-0.csv", shared / "data/cufsf/sketch_points")
    refs = [pair.sketch for pair in pairs[-40:]]
    assert np.mean([error(load_face(ImageRef(r.path)).landmarks, r.landmarks) for r in refs]) < 0.05


@pytest.mark.parametrize("side", ["photo", "sketch"])
@pytest.mark.parametrize("angle", [90, 180, 270, 25])
def test_turned_faces(found, drawn, side, angle):
    image = ImageOps.pad(Image.open(getattr(drawn[0], side).path), (300, 300), color="white")
    turn = cv2.getRotationMatrix2D((149.5, 149.5), angle, 1)
    expected = found(image) @ turn[:, :2].T + turn[:, 2]
    turned = image.rotate(angle, Image.Resampling.BICUBIC, fillcolor="white")
    assert error(found(turned), expected) < 0.05


def test_a_tight_crop(found, drawn):
    image = Image.open(drawn[0].photo.path)
    points = found(image)
    left, top = points.min(axis=0).astype(int) - 30
    right, bottom = points.max(axis=0).astype(int) + 30
    assert error(found(image.crop((left, top, right, bottom))), points - (left, top)) < 0.08


def test_a_small_face_on_an_a4_page_at_600_dpi(found, drawn):
    image, page = Image.open(drawn[0].sketch.path), Image.new("L", (4961, 7016), "white")
    page.paste(ImageOps.scale(image, 3), (3000, 900))
    assert error(found(page, "a.jpg"), found(image) * 3 + (3001, 901)) < 0.04


def test_several_faces(found, drawn):
    one, other = (Image.open(pair.photo.path) for pair in drawn[:2])
    both = Image.new("L", (2 * one.width, one.height), "grey")
    both.paste(one)
    both.paste(ImageOps.scale(other, 0.45), (one.width, 0))
    assert error(found(both), found(one)) < 0.04

    both.paste(other, (one.width, 0))
    with pytest.raises(ImageError, match=r"a\.bmp: 2 faces.*--face.*landmarks"):
        found(both)
    assert error(found(both, face=1), found(one)) < 0.04
    assert error(found(both, face=2) - (one.width, 0), found(other)) < 0.04
    with pytest.raises(ImageError, match="no face 3"):
        found(both, face=3)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (300, 200)])
def test_no_face(found, size):
    noise = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    with pytest.raises(ImageError, match=r"a\.bmp: no face.*landmarks"):
        found(Image.fromarray(noise))


def test_chips_depend_on_neither_order_nor_threads(drawn):
    refs = [ImageRef(pair.sketch.path) for pair in drawn]
    threads = cv2.getNumThreads()
    try:
        cv2.setNumThreads(1)
        expected = [load_face(ref).chip for ref in refs]
        cv2.setNumThreads(4)
        with ThreadPoolExecutor(3) as pool:
            chips = [face.chip for face in pool.map(load_face, refs[::-1])]
    finally:
        cv2.setNumThreads(threads)
    np.testing.assert_array_equal(chips[::-1], expected)


def has_face(path, **how):
    try:
        return bool(load_face(ImageRef(path), **how))
    except ImageError as problem:
        return "no face" not in str(problem)


def test_odd_faces_are_found_and_road_scenes_have_none(shared):
    data = shared / "data"
    odd = [data / f"caricature/sketches/{name}.jpg" for name in ("145-1", "085-1", "097-1")]
    assert not any(has_face(path, detection=1) for path in odd)
    assert all(map(has_face, [*odd, data / "fs2k/sketch/sketch3/sketch0054.jpg"]))
    assert not any(map(has_face, sorted(data.glob("roadscene/*/*"))[::60]))


def test_both_ways_of_detection_agree(drawn):
    for pair in drawn[:3]:
        old, new = (load_face(ImageRef(pair.photo.path), detection=d).landmarks for d in (1, 2))
        assert 0 < error(new, old) < 0.05
