import numpy as np
import pytest

from citp_dask.features.augmentation import augment, distort, redraw, relight, trim, turn_head
from citp_dask.features.patterns import Chip

CHIP = np.random.default_rng(0).integers(0, 256, (256, 224)).astype(np.float32)
POINTS = np.array([[88, 112], [136, 112], [112, 163]], np.float32)


@pytest.mark.parametrize("side", ["photo", "sketch"])
def test_an_augmentation_is_a_chip_that_depends_on_the_seed_alone(side):
    first, again, other = (
        augment(Chip(CHIP, POINTS), side, np.random.default_rng(s)).chip for s in (1, 1, 2)
    )
    assert (first.dtype, first.shape) == (np.float32, CHIP.shape)
    np.testing.assert_array_equal(first, again)
    assert (first != other).mean() > 0.1


@pytest.mark.parametrize("side", ["photo", "sketch"])
def test_a_black_chip_stays_blank(side):
    assert np.ptp(augment(Chip(0 * CHIP, POINTS), side, np.random.default_rng(0)).chip) == 0


def test_a_turn_moves_the_nose_and_the_outline_but_not_the_eyes_and_mouth():
    x = np.indices(CHIP.shape, dtype=np.float32)[1]
    moved = x - turn_head(x, np.array([10.0, 0.0]))
    np.testing.assert_allclose(moved[[112, 112, 165], [88, 136, 112]], 0, atol=0.5)
    assert moved[138, 112] > 3
    assert moved[138, 40] < -9


def test_relighting_changes_brightness_and_adds_no_edge():
    lit = relight(np.full(CHIP.shape, 128, np.float32), np.random.default_rng(0))
    assert np.ptp(lit) > 30
    assert np.abs(np.gradient(lit)).max() < 4


def test_redrawing_keeps_a_stroke_and_drops_shading():
    chip = np.tile(np.linspace(120, 220, 224, dtype=np.float32), (256, 1))
    chip[100:102] -= 60
    drawn = redraw(chip, np.random.default_rng(0))
    assert drawn[100:102].max() < 100
    assert drawn[130:, 20:-20].min() > 254


def test_a_distortion_is_of_the_stated_size_and_does_not_fold():
    x = np.indices(CHIP.shape, dtype=np.float32)[1]
    warped = distort(x, 3, np.random.default_rng(0))
    assert (warped - x).std() == pytest.approx(3, rel=0.3)
    assert (np.diff(warped[:, 20:-20]) > 0).all()


def test_trimming_keeps_the_middle_and_forgets_the_margins():
    middle = np.s_[60:206, 40:184]
    blanked = np.zeros_like(CHIP)
    blanked[middle] = CHIP[middle]
    face = trim(Chip(CHIP, POINTS), 40, 60, 50)
    trimmed = face.chip
    assert face.shown.sum() == face.shown[middle].sum() == 146 * 144
    np.testing.assert_array_equal(trimmed[middle], CHIP[middle])
    np.testing.assert_array_equal(trimmed, trim(Chip(blanked, POINTS), 40, 60, 50).chip)
    assert np.abs(np.diff(trimmed[:30].astype(int))).max() < 30  # no streaks from the cut edge
