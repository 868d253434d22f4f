"""Leaving out of a face what the witness did not see."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces import visibility
from citp_dask.faces.chips import CHIP_SHAPE, Face
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import ImageRef

LEAST_LEFT = 0.12  # of the head
STRONG_COLOUR = 110  # between a pixel's highest and lowest channel; skin and lips have less
_MARGIN = np.ones((5, 5), np.uint8)  # The edge of a drawn hood lies just outside the paint.
_HOW = "Paint what to leave out in white on black, on a clear layer, or in a bright colour."


def ignored_mask(face: Face, ignore: Sequence[str | ImageRef]) -> np.ndarray:
    """A mask over the chip, from regions' names and from masks that were painted on the image."""
    aligned = not np.isnan(face.points[:3]).any()
    if not aligned and any(isinstance(each, str) for each in ignore):
        raise ImageError(
            "this model does not look for faces, so only a painted mask can be ignored."
        )
    masks = [
        visibility.region(each, face.points) if isinstance(each, str) else _painted(each, face)
        for each in ignore
    ]
    mask = np.max(masks, axis=0)
    if np.average(1 - mask, weights=visibility.head(face.points)) < LEAST_LEFT:
        raise ImageError("too little of the face is left once the ignored regions are taken out.")
    return mask


def ignoring(face: Face, mask: np.ndarray) -> Face:
    """The face with that part blurred away, so that nothing drawn there reaches a descriptor."""
    chip = visibility.fill(face.chip.astype(np.float32), 1 - mask)
    return replace(face, chip=np.rint(chip).clip(0, 255).astype(np.uint8), ignored=mask)


def read_paint(ref: ImageRef, sketch_size: tuple[int, int]) -> tuple[np.ndarray, bool]:
    """Which pixels of a mask are painted, and whether that was told from black and white alone."""
    data = read_image(ref)
    try:
        paint, is_white = _paint(Picture(data))
    except ImageError as error:
        raise ImageError(f"the mask {ref.path}: {error}") from error
    size, (width, height) = paint.shape[::-1], sketch_size
    if abs(size[0] * height / (size[1] * width) - 1) > 0.03:
        raise ImageError(
            f"the mask {ref.path} is {size[0]} x {size[1]} pixels, and must have the shape of the "
            f"sketch, which is {width} x {height}."
        )
    return paint, is_white


def to_mask(face: Face, size: tuple[int, int]) -> np.ndarray:
    """The transform (3, 3) from the chip to a mask of this width and height."""
    across, down = np.divide(size, face.source_size)
    return [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]] @ face.to_source


def _painted(ref: ImageRef, face: Face) -> np.ndarray:
    paint, is_white = read_paint(ref, face.source_size)
    mask = cv2.warpPerspective(
        paint.astype(np.uint8) * 255,
        to_mask(face, paint.shape[::-1]),
        CHIP_SHAPE[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if not np.vdot(mask, visibility.head(face.points, rim=True)):
        raise ImageError(f"the mask {ref.path} covers nothing of the head.{f' {_HOW}' * is_white}")
    # Black paint on a white page would leave out just what the witness saw.
    if is_white and paint[[0, 0, -1, -1], [0, -1, 0, -1]].all() and _is_on_paper(mask, face):
        raise ImageError(f"the mask {ref.path} seems to be black paint on white. {_HOW}")
    return cv2.blur(cv2.dilate(mask, _MARGIN), (3, 3)) / np.float32(255)


def _paint(picture: Picture) -> tuple[np.ndarray, bool]:
    if (opacity := picture.opacity()) is not None:
        return opacity > 32, False
    pixels = picture.pixels("RGB")[0]
    red, green, blue = cv2.split(pixels)
    highest, lowest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    if (coloured := highest - lowest > STRONG_COLOUR).any():
        return coloured, False
    if highest.max() == 1:  # an array of zeros and ones
        return highest == 1, True
    if np.mean((highest > 48) & (lowest < 208)) > 0.1:
        raise ImageError(f"it has many shades of grey, so the paint cannot be told apart. {_HOW}")
    return highest > 127, True


def _is_on_paper(mask: np.ndarray, face: Face) -> bool:
    """Whether the white reaches far into the face, as the page does and a hood does not."""
    if np.isnan(face.points[:3]).any():
        return False
    return bool(np.average(mask, weights=1 - visibility.region("hair", face.points)) > 0.4 * 255)
