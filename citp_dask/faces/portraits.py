"""Pictures for people to compare: the head from its source, in one frame for photo and sketch."""

import math

import cv2
import numpy as np

from citp_dask.faces.chips import CHIP_SHAPE, Face
from citp_dask.faces.geometry import Pyramid, shrunk
from citp_dask.inputs.images import Picture

_HEAD = (26, 10, 172, 215)  # left, top, width and height in the chip
_ZOOM = 3
_BEYOND = (238, 240, 243)  # what the source does not show


def portrait(picture: Picture, face: Face) -> np.ndarray:
    """The head, upright and in colour: uint8 (h, w, 3). `picture` is the face's source."""
    to_chip, size = _frame(face)
    to_source = face.to_source @ to_chip
    pixel = np.add(size, [[[0, 0], [2, 0]]]) / 2
    step = math.dist(*cv2.perspectiveTransform(pixel, to_source)[0])
    pixels, factor = picture.pixels("RGB", step)
    level = max(0, round(math.log2(step / factor)))
    to_level = np.vstack([shrunk(np.eye(2, 3), factor * 2**level), [0, 0, 1]])
    return _warped(Pyramid(pixels).level(level), to_level @ to_source, size, cv2.INTER_CUBIC)


def as_portrait(values: np.ndarray, face: Face) -> np.ndarray:
    """A map over the face's chip, in the frame of its `portrait`."""
    return _warped(values, *_frame(face), cv2.INTER_LINEAR)


def _frame(face: Face) -> tuple[np.ndarray, tuple[int, int]]:
    """The transform (3, 3) from the portrait to the chip, and the portrait's width and height."""
    is_aligned = not np.isnan(face.landmarks).any()
    left, top, width, height = _HEAD if is_aligned else (0, 0, *CHIP_SHAPE[::-1])
    to_chip = shrunk(np.eye(2, 3), _ZOOM) + np.array([[0, 0, left], [0, 0, top]])
    return np.vstack([to_chip, [0, 0, 1]]), (width * _ZOOM, height * _ZOOM)


def _warped(image: np.ndarray, to_image: np.ndarray, size: tuple[int, int], how: int) -> np.ndarray:
    border = cv2.BORDER_CONSTANT if image.ndim == 3 else cv2.BORDER_REPLICATE
    flags = how | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, to_image, size, None, flags, border, _BEYOND)
