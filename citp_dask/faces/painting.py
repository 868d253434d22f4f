"""Masks from the strokes of a brush, as clear layers over a sketch."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from citp_dask.faces import visibility
from citp_dask.faces.chips import Face
from citp_dask.faces.masks import read_paint, to_mask
from citp_dask.inputs.images import Picture, content_hash
from citp_dask.inputs.records import ImageRef

Stroke = Mapping[str, Any]  # "points" and "radius" in the sketch's pixels, and perhaps "erases"

_SIDE = 768  # A mask is used on a chip, which has far fewer pixels.
_COLOUR = (112, 72, 190)
_FRACTION_BITS = 4


class Canvas:
    """For a sketch, which may come with painted `masks`."""

    def __init__(self, sketch: Picture, face: Face | None, masks: Sequence[ImageRef]) -> None:
        self._given, self._scale = list(masks), _SIDE / max(sketch.size)
        width, height = (max(round(side * self._scale), 1) for side in sketch.size)
        self._size = width, height
        self._start = np.zeros((height, width), np.uint8)
        for mask in masks:
            paint = read_paint(mask, sketch, face).astype(np.uint8)
            resized = cv2.resize(paint, self._size, interpolation=cv2.INTER_NEAREST_EXACT)
            self._start[resized > 0] = 255

    def masks(self, strokes: Sequence[Stroke]) -> list[ImageRef]:
        """What to ignore after these strokes."""
        if not strokes:
            return self._given
        if not (paint := self._painted(strokes)).any():
            return []
        data = _clear_layer(paint)
        return [ImageRef(f"<brush {content_hash(data)[:12]}>", data=data)]

    def layer(self, strokes: Sequence[Stroke]) -> bytes:
        """The paint as a PNG file."""
        return _clear_layer(self._painted(strokes))

    def region_layer(self, names: Sequence[str], face: Face) -> bytes:
        """Where named regions lie on the sketch, as a PNG file."""
        mask = np.max([visibility.region(name, face.points) for name in names], axis=0)
        to_layer = to_mask(face, self._size)
        moved = cv2.warpPerspective(mask, to_layer, self._size, borderMode=cv2.BORDER_REPLICATE)
        return _clear_layer(np.rint(255 * moved).astype(np.uint8))

    def _painted(self, strokes: Sequence[Stroke]) -> np.ndarray:
        paint = self._start.copy()
        for stroke in strokes:
            points = (np.array(stroke["points"], float) + 0.5) * self._scale - 0.5
            # OpenCV draws nothing for a single point, but a dot for a line of no length.
            line = np.rint(points * 2**_FRACTION_BITS).astype(np.int32).repeat(2, axis=0)
            width = int(np.clip(round(2 * stroke["radius"] * self._scale), 1, 4 * _SIDE))
            value = 0 if stroke.get("erases") else 255
            cv2.polylines(paint, [line], False, [value], width, cv2.LINE_8, _FRACTION_BITS)
        return paint


def _clear_layer(opacity: np.ndarray) -> bytes:
    image, file = Image.new("RGBA", opacity.shape[::-1], _COLOUR), io.BytesIO()
    image.putalpha(Image.fromarray(opacity))
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
