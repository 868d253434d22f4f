import cv2
import numpy as np

from citp_dask.config import Pattern, SampleSettings
from citp_dask.faces.chips import load_face
from citp_dask.features.pairing import pair_by_flow, pair_by_landmarks, pair_in_place
from citp_dask.features.patterns import Chip, sample_pairs
from citp_dask.features.sampling import difference_of_gaussians
from citp_dask.inputs.records import ImageRef

SHAPE = (80, 64)


def test_flow_follows_a_shift_whatever_the_contrast():
    photo = difference_of_gaussians(np.random.default_rng(0).uniform(0, 255, SHAPE), (1.5, 3))
    sketch = 0.2 * np.roll(photo, (1, -2), axis=(0, 1))
    expected = np.roll(pair_in_place(SHAPE).reshape(SHAPE), (1, -2), axis=(0, 1))
    agree = pair_by_flow(photo, sketch).reshape(SHAPE) == expected
    assert agree[5:-5, 5:-5].mean() > 0.98


def test_blank_images_pair_in_place():
    blank = np.zeros(SHAPE, np.float32)
    np.testing.assert_array_equal(pair_by_flow(blank, blank), np.arange(80 * 64))


def test_landmarks_pair_with_each_other_and_unknown_ones_are_ignored():
    sketch = np.array([[20, 35], [44, 35], [32, 60], [32, 50]], float)
    photo = np.array([[22, 35], [44, 32], [30, 90], [np.nan, np.nan]])
    index = pair_by_landmarks(photo, sketch, SHAPE).reshape(SHAPE)
    assert [index[35, 20], index[35, 44], index[60, 32]] == [
        35 * 64 + 22,
        32 * 64 + 44,
        79 * 64 + 30,
    ]


def test_no_known_landmark_pairs_in_place():
    unknown = np.full((6, 2), np.nan)
    np.testing.assert_array_equal(pair_by_landmarks(unknown, unknown, SHAPE), np.arange(80 * 64))


def test_all_68_given_points_decide_the_pairing():
    """The sketch is the photo with its jaw widened, which moves neither the eyes nor the mouth."""

    def widened(points):
        x, y = np.moveaxis(points, -1, 0)
        return np.stack([112 + (x - 112) * (1 + 0.2 * np.exp(-(((y - 160) / 25) ** 2))), y], -1)

    rng = np.random.default_rng(0)
    marks = np.stack(np.meshgrid(np.linspace(55, 169, 7), np.linspace(50, 200, 10)), -1)
    marks = marks.reshape(-1, 2)[:68]
    marks[36:48] = np.repeat([[88, 112], [136, 112]], 6, axis=0)
    spare = np.stack(np.meshgrid([60, 80, 102, 122, 144, 164], [140, 160, 180]), -1).reshape(-1, 2)
    marks[48:] = [*spare, [112, 160], [112, 160]]
    photo = cv2.GaussianBlur(rng.normal(128, 200, (256, 224)).astype(np.float32), (0, 0), 3)
    grid = np.indices((256, 224), np.float32)[::-1].transpose(1, 2, 0)
    sketch = cv2.remap(photo, widened(grid), None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)

    def mismatch(count):
        refs = ImageRef(photo, widened(marks)), ImageRef(sketch, marks)
        refs = refs if count == 68 else [ImageRef(ref.data, ref.landmarks) for ref in refs]
        chips = [Chip.of(load_face(ref)) for ref in refs]
        one, other = sample_pairs(*chips, Pattern(), SampleSettings(pairing="landmarks"))
        return np.abs(one.astype(int) - other).reshape(*SHAPE, -1)[50:70].mean()

    assert mismatch(68) < 0.5 * mismatch(3)
