"""Geometric rectification: cutting the crops that trees encode out of a face chip.

A crop is described by its 2x3 chip-to-crop matrix. Coordinates are 0-based (x, y) of pixel
centres, and shapes are (height, width).
"""

import math
from typing import Literal

import cv2
import numpy as np

from citp_dask.faces.geometry import similarity

PAPER_SHAPE = (80, 64)
# The left eye, right eye and mouth centre in the paper's crop.
PAPER_POINTS = np.array([[20.0, 35.0], [44.0, 35.0], [32.0, 60.0]])
_PAPER_CENTRE = np.array([32.0, 40.0])


def crop_matrix(
    points: np.ndarray,
    chip_shape: tuple[int, ...],
    shape: tuple[int, int] = PAPER_SHAPE,
    *,
    fit: Literal["affine", "similarity"] = "affine",
    zoom: float | tuple[float, float] = 1.0,
    shift: tuple[float, float] = (0.0, 0.0),
) -> np.ndarray:
    """Return the (2, 3) matrix that takes chip coordinates to crop coordinates.

    `points` (n, 2) starts with the eyes and the mouth centre. "affine" puts those exactly where
    the paper does; "similarity" gets as near as it can while keeping the face's proportions.
    The crop's height spans 1 / `zoom` of the paper's crop, whatever `shape` is, and `shift`
    moves its centre over the face, in pixels of the paper's crop. Two zooms are across and down.

    Where the points are NaN there is no face to frame, and the whole chip fills the crop.
    """
    size = np.array(shape[::-1], dtype=float)
    source = np.asarray(points[:3], dtype=float)
    if np.isnan(source).any():
        scale = size / chip_shape[1::-1]
        return np.column_stack([np.diag(scale), (scale - 1) / 2])
    target = (PAPER_POINTS - _PAPER_CENTRE - shift) * zoom * shape[0] / PAPER_SHAPE[0]
    return (_fit_affine if fit == "affine" else similarity)(source, target + size / 2)


def cut(chip: np.ndarray, matrix: np.ndarray, shape: tuple[int, int] = PAPER_SHAPE) -> np.ndarray:
    """Return the anti-aliased float32 crop of `shape`; beyond the chip, its edge is repeated."""
    # Warping does not filter, so warp at about the chip's resolution and average down from there.
    factor = min(4, math.ceil(0.8 / max(np.linalg.norm(matrix[:, :2], axis=1).min(), 1e-6)))
    fine = matrix * factor
    fine[:, 2] += (factor - 1) / 2
    height, width = shape
    warped = cv2.warpAffine(
        chip.astype(np.float32, copy=False),
        fine,
        (width * factor, height * factor),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(warped, (width, height), interpolation=cv2.INTER_AREA)


def paste(crop: np.ndarray, matrix: np.ndarray, chip_shape: tuple[int, ...]) -> np.ndarray:
    """Draw a map over a crop's pixels back on the chip, as float32 that is zero outside it."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(crop.astype(np.float32), matrix, chip_shape[1::-1], flags=flags)


def _fit_affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0].T.copy()
