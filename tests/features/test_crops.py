import numpy as np

from citp_dask.faces.geometry import apply
from citp_dask.features.crops import (
    PAPER_POINTS,
    crop_matrix,
    cut,
    paste,
)
from citp_dask.features.patterns import Crop

CHIP = (256, 224)
POINTS = np.array([[88.0, 112.0], [136.0, 112.0], [115.0, 168.0]])
UNKNOWN = np.full((6, 2), np.nan)


def spot(x, y):
    rows, columns = np.indices(CHIP)
    return 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 32)


def centroid(image):
    rows, columns = np.indices(image.shape)
    return np.array([(image * columns).sum(), (image * rows).sum()]) / image.sum()


def test_eyes_and_mouth_land_where_the_paper_puts_them():
    matrix = crop_matrix(POINTS, CHIP)
    found = [centroid(cut(spot(*point), matrix)) for point in POINTS]
    np.testing.assert_allclose(found, PAPER_POINTS, atol=0.03)


def test_similarity_agrees_with_scikit_image():
    from skimage.transform import estimate_transform

    expected = estimate_transform("similarity", POINTS, PAPER_POINTS).params[:2]
    np.testing.assert_allclose(crop_matrix(POINTS, CHIP, fit="similarity"), expected, atol=1e-9)


def test_zoom_shift_and_size():
    matrix = crop_matrix(POINTS, CHIP, (160, 100), zoom=0.5, shift=(0, -5))
    np.testing.assert_allclose(apply(matrix, POINTS), [[38, 80], [62, 80], [50, 105]])


def test_without_points_the_whole_chip_is_averaged_down():
    chip = np.random.default_rng(0).integers(0, 256, CHIP, dtype=np.uint8)
    expected = chip.reshape(64, 4, 56, 4).mean(axis=(1, 3))
    crop = cut(chip, crop_matrix(UNKNOWN, CHIP, (64, 56)), (64, 56))
    np.testing.assert_allclose(crop, expected, atol=1e-3)


def test_fine_hatching_does_not_alias():
    hatching = np.tile(np.array([0, 255], np.uint8), (256, 112))
    assert cut(hatching, crop_matrix(POINTS, CHIP)).std() < 1


def test_paste_puts_a_map_back():
    matrix = crop_matrix(POINTS, CHIP, zoom=1.2)
    pasted = paste(cut(spot(100, 140), matrix), matrix, CHIP)
    np.testing.assert_allclose(centroid(pasted), [100, 140], atol=0.05)


def test_a_mirrored_view_still_maps_to_the_chip():
    matrix = crop_matrix(POINTS, CHIP)
    seen = Crop(matrix, *[cut(spot(100, 140), matrix)] * 2).mirrored()
    np.testing.assert_allclose(seen.filtered, cut(spot(100, 140), matrix)[:, ::-1])
    pasted = paste(seen.filtered, seen.matrix, CHIP)
    np.testing.assert_allclose(centroid(pasted), [100, 140], atol=0.05)


def test_two_zooms_are_across_and_down():
    matrix = crop_matrix(POINTS, CHIP, zoom=(0.5, 2))
    np.testing.assert_allclose(apply(matrix, POINTS), [[26, 30], [38, 30], [32, 80]])
