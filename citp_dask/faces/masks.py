"""Telling the paint from the rest, in a mask as a paint program saves it."""

import cv2
import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces import visibility
from citp_dask.faces.chips import CHIP_SHAPE, Face
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import ImageRef

STRONG_COLOUR = 110  # between a pixel's highest and lowest channel; skin and lips have less
CHANGE = 24  # of a channel; saving a copy again changes it by less
_SIDE = 256  # at which a mask is compared with its sketch
_HOW = "Paint what to leave out on a clear layer, or on a copy of the sketch."


def read_paint(ref: ImageRef, sketch: Picture, face: Face | None) -> np.ndarray:
    """Which pixels of a mask are painted, at any scale. `face` is the sketch's, if one is found."""
    data = read_image(ref)
    try:
        mask = Picture(data)
        size, (width, height) = mask.size, sketch.size
        if abs(size[0] * height / (size[1] * width) - 1) > 0.03 + 1 / min(size):
            raise ImageError(
                f"it is {size[0]} x {size[1]} pixels, and must have the shape of the sketch, which "
                f"a viewer shows as {width} x {height}."
            )
        paint, is_sure = _paint(mask, sketch)
        return paint if is_sure or not paint.any() else _right_way_round(paint, face)
    except ImageError as error:
        raise ImageError(f"the mask {ref.path}: {error}") from error


def to_mask(face: Face, size: tuple[int, int]) -> np.ndarray:
    """The transform (3, 3) from the chip to a mask of this width and height."""
    across, down = np.divide(size, face.source_size)
    return [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]] @ face.to_source


def on_chip(paint: np.ndarray, face: Face) -> np.ndarray:
    """From 0 to 255."""
    return cv2.warpPerspective(
        paint.astype(np.uint8) * 255,
        to_mask(face, paint.shape[::-1]),
        CHIP_SHAPE[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _paint(mask: Picture, sketch: Picture) -> tuple[np.ndarray, bool]:
    """The likely paint, and whether it cannot be the page instead."""
    pixels, opacity = mask.pixels("RGB")[0], mask.opacity()
    size = [max(side * _SIDE // max(sketch.size), 1) for side in sketch.size]
    small, drawn = (_resized(each, size) for each in (pixels, sketch.pixels("RGB")[0]))
    if (changed := _changes(small, drawn)) is not None:
        if opacity is None or sketch.opacity() is not None:
            return changed, True
        return changed | (_resized(opacity, size) < 128), False  # A part was rubbed out.
    if opacity is not None:
        return opacity > opacity.max() / 8, True
    coloured = _coloured(pixels)
    is_picture = np.mean(cv2.absdiff(small, cv2.medianBlur(small, 5)) > 6) > 0.04
    # On a picture, a colour may be its own.
    if coloured.mean() > 0.005 * is_picture and not (is_picture and _coloured(drawn).any()):
        return coloured, bool(is_picture)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    low, high = int(grey.min()), int(grey.max())
    if is_picture and np.mean(abs(grey - (low + high) / 2) < (high - low) / 3) > 0.1:
        raise ImageError(f"it has many shades of grey, but is no copy of the sketch. {_HOW}")
    return grey > (low + high) / 2, high == 1  # Programs write labels as zeros and ones.


def _changes(mask: np.ndarray, sketch: np.ndarray) -> np.ndarray | None:
    """Where the mask differs from the sketch, or None if the rest is no true copy of it."""
    mask, sketch = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1) for each in (mask, sketch))
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (mask, sketch)]
    # The copy of a colour composite may be grey.
    change = np.minimum(*(abs(mask - each).max(axis=2) for each in (sketch, greys[1][..., None])))
    # Paint changes nothing where the sketch has the paint's own shade, so such gaps are closed.
    solid = cv2.morphologyEx((change > CHANGE).view(np.uint8), cv2.MORPH_CLOSE, np.ones((13, 13)))
    copied, drawn = (grey - cv2.GaussianBlur(grey, (0, 0), 2) for grey in greys)
    strokes = abs(drawn) > 2
    kept = strokes & (change < CHANGE / 4) & (abs(copied - drawn) < abs(drawn) / 2)
    showing = strokes & (solid == 0) & (abs(copied) > 1)
    if kept.sum() <= max(0.04 * strokes.sum(), 0.7 * showing.sum()):
        return None
    return cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((3, 3))) > 0


def _right_way_round(light: np.ndarray, face: Face | None) -> np.ndarray:
    """Of two tones, the one that is paint. That is the light one unless it fills the page."""
    share = light.mean()
    if face is not None and not np.isnan(face.points[:3]).any():
        inner_face = 1 - visibility.region("hair", face.points)
        share = np.average(on_chip(light, face), weights=inner_face) / 255
    is_page = light[0, 0] and light[0, -1]
    # A witness saw some of the inner face, whatever else was hidden.
    if share < (0.25 if is_page else 0.85):
        return light
    if is_page and share > 0.75:
        return ~light
    raise ImageError(
        f"either of its two tones could be the paint, as with black paint on white. {_HOW}"
    )


def _coloured(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    highest, lowest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    return highest - lowest > STRONG_COLOUR


def _resized(pixels: np.ndarray, size: list[int]) -> np.ndarray:
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
