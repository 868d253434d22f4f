import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from citp_dask.errors import ImageError
from citp_dask.faces.chips import load_face
from citp_dask.features.patterns import Chip
from citp_dask.inputs.records import ImageRef


def photograph(ref, pitch, yaw, roll=0, desk=70):
    """The drawing through a pinhole camera: the photo with its landmarks, and the corners in it."""
    paper = np.asarray(Image.open(ref.path))
    height, width = paper.shape
    turn = Rotation.from_euler("xyz", [pitch, yaw, roll], degrees=True).as_matrix()
    camera = np.array([[700, 0, 400], [0, 700, 300], [0, 0, 1]])
    centred = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    homography = camera @ np.column_stack([turn[:, :2], [10, -15, 480]]) @ centred
    photo = np.random.default_rng(0).normal(desk, 6, (600, 800)).clip(0, 255).astype(np.uint8)
    cv2.warpPerspective(
        paper, homography, (800, 600), photo, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    )
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    points = cv2.perspectiveTransform(np.vstack([ref.landmarks, corners])[None], homography)[0]
    return ImageRef(photo, points[:3]), points[3:]


def difference(one, other):
    return np.abs(one.chip.astype(float) - other.chip)[60:190, 62:162].mean()


@pytest.mark.parametrize("pose", [(-55, 0), (10, 50), (-45, 30, 20), (-40, -20, 100, 190)])
def test_a_photographed_sheet_gives_the_chip_of_its_scan(drawn, pose):
    scan, (ref, corners) = load_face(drawn[0].sketch), photograph(drawn[0].sketch, *pose)
    found = load_face(ref, thumbnail=True)
    given = load_face(replace(ref, corners=corners[[2, 0, 3, 1]]), detection=1)
    crooked = load_face(ref, detection=1)
    assert crooked.corners is None
    assert np.linalg.norm(found.corners[:, None] - corners, axis=2).min(axis=0).max() < 6
    for face in (found, given):
        np.testing.assert_allclose(face.landmarks, ref.landmarks, atol=0.01)
        np.testing.assert_allclose(face.points[:3], scan.points[:3], atol=3)
        assert difference(face, scan) < 0.6 * difference(crooked, scan)


@pytest.mark.usefixtures("detector")
def test_the_detector_works_on_the_straightened_sheet(drawn):
    ref, _ = photograph(drawn[1].sketch, -60, 25)
    face = load_face(replace(ref, landmarks=None))
    assert face.corners is not None
    np.testing.assert_allclose(face.landmarks, ref.landmarks, atol=7)


def test_the_face_settles_the_shape_of_a_sheet_that_no_camera_would_see(drawn):
    ref = drawn[0].sketch
    squashed = Image.open(ref.path).resize((216, 132))
    corners = [(0, 0), (216, 0), (216, 132), (0, 132)]
    face = load_face(ImageRef(squashed, np.multiply(ref.landmarks, [1, 0.5]), corners=corners))
    np.testing.assert_allclose(face.points[:3], load_face(ref).points[:3], atol=6)


def test_nothing_else_is_straightened(drawn):
    refs = [ref for pair in drawn for ref in (pair.photo, pair.sketch)]
    refs.append(photograph(drawn[0].sketch, 0, 0, 20)[0])
    poster = Image.open(drawn[0].photo.path).crop((0, 0, 1016, 600))
    poster.paste(Image.open(io.BytesIO(photograph(refs[1], -45, 30)[0].data)), (216, 0))
    refs.append(ImageRef(poster, drawn[0].photo.landmarks))
    for ref in refs:
        # The first way never straightens. Its blur beyond the image differs a little.
        face, plain = load_face(ref), load_face(ref, detection=1)
        assert face.corners is None
        shown = Chip.of(face).shown > 0
        np.testing.assert_allclose(face.chip[shown], plain.chip[shown].astype(int), atol=1)


@pytest.mark.parametrize(
    ("corners", "message"),
    [
        ([(0, 0), (200, 0), (200, 900), (0, 250)], "far outside"),
        ([(0, 0), (1, 0), (1, 1), (0, 1)], "shape of a sheet"),
        ([(0, 0), (100, 100), (200, 200), (0, 200)], "shape of a sheet"),
        ([(0, 0), (50, 0), (50, 50), (0, 50)], "not between the corners"),
    ],
)
def test_impossible_corners(drawn, corners, message):
    with pytest.raises(ImageError, match=message):
        load_face(replace(drawn[0].sketch, corners=corners))


def test_a_sheet_is_found_though_the_drawing_cuts_its_paper_in_two(drawn, tmp_path):
    pixels = np.array(Image.open(drawn[0].sketch.path))
    pixels[:, 70:150] //= 4
    Image.fromarray(pixels).save(tmp_path / "dark.png")
    ref, corners = photograph(replace(drawn[0].sketch, path=tmp_path / "dark.png"), -45, 20)
    np.testing.assert_allclose(load_face(ref).corners, corners, atol=6)
