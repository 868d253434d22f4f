"""Leaving out of a face what the witness did not see."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces import visibility
from citp_dask.faces.chips import Face
from citp_dask.faces.masks import on_chip, read_paint
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import ImageRef

LEAST_LEFT = 1600  # pixels of the chip: a strip that holds both eyes
_MARGIN = np.ones((5, 5), np.uint8)  # The edge of a drawn hood lies just outside the paint.


def ignored_mask(
    face: Face, ignore: Sequence[str | ImageRef], sketch: ImageRef | None = None
) -> np.ndarray:
    """A mask over the chip, from regions' names and from masks that were painted on `sketch`."""
    aligned = not np.isnan(face.points[:3]).any()
    if not aligned and any(isinstance(each, str) for each in ignore):
        raise ImageError(
            "this model does not look for faces, so only a painted mask can be ignored."
        )
    masks = [
        visibility.region(each, face.points)
        if isinstance(each, str)
        else _painted(each, sketch, face)
        for each in ignore
    ]
    mask = np.max(masks, axis=0)
    if np.vdot(1 - mask, visibility.head(face.points)) < LEAST_LEFT:
        raise ImageError("too little of the face is left once the ignored regions are taken out.")
    return mask


def ignoring(face: Face, mask: np.ndarray) -> Face:
    """The face with that part blurred away, so that nothing drawn there reaches a descriptor."""
    chip = visibility.fill(face.chip.astype(np.float32), 1 - mask)
    return replace(face, chip=np.rint(chip).clip(0, 255).astype(np.uint8), ignored=mask)


def _painted(ref: ImageRef, sketch: ImageRef | None, face: Face) -> np.ndarray:
    assert sketch
    mask = on_chip(read_paint(ref, Picture(read_image(sketch)), face), face)
    if not np.vdot(mask, visibility.head(face.points, rim=True)):
        raise ImageError(f"the mask {ref.path} covers nothing of the head.")
    return cv2.blur(cv2.dilate(mask, _MARGIN), (3, 3)) / np.float32(255)
