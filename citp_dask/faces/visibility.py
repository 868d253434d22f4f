"""Masks over a chip: what the image shows, where the head is, and the head's named regions.

A mask is float32 (256, 224), from 0 to 1. Shapes are laid out on a typical face, and then follow
each face's own eyes and mouth.
"""

from functools import cache

import cv2
import numpy as np

from citp_dask.faces.chips import CHIP_EYES, CHIP_SHAPE

TYPICAL_POINTS = np.array([*CHIP_EYES, [112, 163]], np.float32)
# Ovals: the height of the centre, the half-width, and the reach above and below the centre.
_HEAD = (118, 82, 104, 85)  # It takes in the hair and ears, and ends at the chin.
_INNER_FACE = (133, 44, 50, 63)  # what a hood or a wig leaves to be seen
_LOWER_FACE = (150, 57, 400, 66)  # The ears and long hair show beside a face mask.
_RIM = 4  # Filters at the edge of the head need these further pixels.
_LEVELS = 5


def inside(outline: np.ndarray) -> np.ndarray | None:
    """The mask of an image whose four corners lie at `outline`, or None if it fills the chip."""
    mask = np.zeros(CHIP_SHAPE, np.uint8)
    cv2.fillConvexPoly(mask, np.rint(outline).astype(np.int32), [1])
    return None if mask.all() else mask.astype(np.float32)


def head(points: np.ndarray, rim: bool = False) -> np.ndarray:
    """The head without neck, shoulders and background. With no landmarks it is everything."""
    if np.isnan(points[:3]).any():
        return np.ones(CHIP_SHAPE, np.float32)
    centre, *reaches = _HEAD
    return _fitted(_oval(centre, *(reach + rim * _RIM for reach in reaches)), points)


def region(name: str, points: np.ndarray) -> np.ndarray:
    """The "hair", "eyes" or "lower-face": all that a hood, sunglasses or a face mask would hide."""
    y, x = np.indices(CHIP_SHAPE, np.float32)
    shapes = {
        "hair": 1 - _oval(*_INNER_FACE),
        "eyes": _ramp(np.minimum(60 - abs(x - 112), 21 - abs(y - 112))),
        "lower-face": _ramp(y - 126 - np.minimum(abs(x - 112) / 4, 5)) * _oval(*_LOWER_FACE),
    }
    return _fitted(shapes[name], points)


def fill(chip: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Replace the unknown pixels by a smooth spread of the known ones, so that no edge is added.

    This is the pull-push method: a level of a pyramid takes what it lacks from the coarser one.
    """
    levels = [(chip * known, known)]
    for _ in range(_LEVELS):
        values, weights = levels[-1]
        levels.append((cv2.pyrDown(values), cv2.pyrDown(weights)))
    values, weights = levels.pop()
    mean = float(values.sum() / max(weights.sum(), 1e-6))
    filled = (values + 1e-4 * mean) / (weights + 1e-4)
    for values, weights in levels[:0:-1]:
        filled = (values + 0.05 * cv2.pyrUp(filled, dstsize=values.shape[::-1])) / (weights + 0.05)
    return levels[0][0] + (1 - known) * cv2.pyrUp(filled)


@cache
def _oval(centre: float, half_width: float, above: float, below: float) -> np.ndarray:
    y, x = np.indices(CHIP_SHAPE, np.float32)
    radius = np.hypot((x - 112) / half_width, (y - centre) / np.where(y < centre, above, below))
    return _ramp((1 - radius) * half_width / 2)


def _ramp(depth: np.ndarray) -> np.ndarray:
    """A mask with a soft edge, from how far inside it each pixel lies."""
    return (depth / 4 + 0.5).clip(0, 1).astype(np.float32)


def _fitted(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    matrix = cv2.getAffineTransform(TYPICAL_POINTS, points[:3].astype(np.float32))
    return cv2.warpAffine(mask, matrix, CHIP_SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
