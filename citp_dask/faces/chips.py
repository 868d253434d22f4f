"""The standard chip of an image, from which all crops are cut."""

import io
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from citp_dask.errors import ImageError, InputError
from citp_dask.faces.geometry import Pyramid, apply, fade_outside, shrunk, similarity, step
from citp_dask.faces.locate import LATEST, METHODS
from citp_dask.faces.placing import Placed, place
from citp_dask.faces.sheets import Sheet, given_corners
from citp_dask.inputs.images import Picture, content_hash, read_image
from citp_dask.inputs.markups import N_POINTS
from citp_dask.inputs.records import ImageRef

CHIP_SHAPE = (256, 224)
CHIP_EYES = np.array([[88.0, 112.0], [136.0, 112.0]])
OVERVIEW_SIDE = 96
_THUMBNAIL_SHAPE = (160, 128)
_THUMBNAIL_EYES = np.array([[46.0, 72.0], [81.0, 72.0]])


@dataclass(frozen=True)
class Face:
    """An aligned face, or with align="none" a whole image, whose points are then NaN."""

    chip: np.ndarray  # (256, 224) uint8 grey, with the eyes at CHIP_EYES
    # (6, 2) in the chip: eyes, mouth centre; nose, mouth corners or NaN. Then the 68, if given.
    points: np.ndarray
    landmarks: np.ndarray  # (3, 2) eyes and mouth centre in the source, after EXIF rotation
    sha256: str  # of the file
    synthetic: bool  # the file has the demo's mark
    overview: np.ndarray  # (96, 96) the whole image or sheet, by which copies are known
    to_overview: np.ndarray  # (2, 3) from the chip
    outline: np.ndarray  # (4, 2) in the chip: the corners of the image or sheet
    to_source: np.ndarray  # (3, 3) the homography from the chip to the source
    source_size: tuple[int, int]  # width and height
    ignored: np.ndarray | None = None  # a mask of what the user left out, and the chip hides
    corners: np.ndarray | None = None  # (4, 2) in the source, of a sheet that was straightened
    thumbnail: bytes | None = None  # a small colour JPEG


def load_face(
    ref: ImageRef,
    align: str = "auto",
    detector: bytes | None = None,
    thumbnail: bool = False,
    detection: int = LATEST,
    masked: bool = False,
) -> Face:
    """Read and align one image, or raise an ImageError that names it. Thread-safe.

    The detector is used only where `ref` has no landmarks, and defaults to `detector_bytes()`.
    With `masked`, it allows for a face mask over the nose and mouth.
    """
    if align not in ("auto", "none"):
        raise InputError(f'align is "auto" or "none", not {align!r}.')
    data = read_image(ref)
    try:
        picture = Picture(data)
        if align == "none":
            placed = _whole(picture, ref)
            chip, points = placed.image.level(0), placed.points
            to_overview, outline = np.full((2, 3), np.nan), _corners(CHIP_SHAPE[::-1])
        else:
            placed = place(picture, ref, detector, replace(METHODS[detection], masked=masked))
            frame, size = similarity(CHIP_EYES, placed.points[:2]), placed.source.size
            chip = placed.image.cut(shrunk(frame, placed.factor), CHIP_SHAPE)
            chip = fade_outside(chip, frame, size, METHODS[detection].sharp)
            points = apply(cv2.invertAffineTransform(frame), placed.points)
            to_overview = frame * OVERVIEW_SIDE / np.array(size)[:, None]
            outline = apply(cv2.invertAffineTransform(frame), _corners(size))
        small = _thumbnail(placed.source, placed.points[:2]) if thumbnail else None
    except ImageError as error:
        raise ImageError(f"{ref.path}: {error}") from error
    sheet = placed.source.corners if isinstance(placed.source, Sheet) else None
    in_source = _corners(picture.size) if sheet is None else sheet
    return Face(
        chip=chip,
        points=points.astype(np.float32),
        landmarks=placed.landmarks.astype(np.float32),
        sha256=content_hash(data),
        synthetic=picture.synthetic,
        overview=placed.image.squeezed(OVERVIEW_SIDE),
        to_overview=to_overview,
        outline=outline.astype(np.float32),
        to_source=cv2.getPerspectiveTransform(*np.array([outline, in_source], np.float32)),
        source_size=picture.size,
        corners=sheet,
        thumbnail=small,
    )


def _corners(size: tuple[int, int]) -> np.ndarray:
    """Those of an image of this width and height, clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size - 0.5


def _whole(picture: Picture, ref: ImageRef) -> Placed:
    """Take the whole picture, or the whole sheet, as the chip."""
    source = Sheet(picture, given_corners(ref.corners, picture.size)) if ref.corners else picture
    chip = _resized(source, "L", CHIP_SHAPE[::-1])
    return Placed(source, Pyramid(chip), 1, np.full((N_POINTS, 2), np.nan))


def _resized(picture: Picture | Sheet, mode: str, size: tuple[int, int]) -> np.ndarray:
    (width, height), (new_width, new_height) = picture.size, size
    pixels, factor = picture.pixels(mode, min(width / new_width, height / new_height) / 2)
    box = (0, 0, width / factor, height / factor)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, box))


def _thumbnail(picture: Picture | Sheet, eyes: np.ndarray) -> bytes:
    if np.isnan(eyes).any():
        width, height = (max(1, side * 160 // max(picture.size)) for side in picture.size)
        pixels = _resized(picture, "RGB", (width, height))
    else:
        frame = similarity(_THUMBNAIL_EYES, eyes)
        pixels, factor = picture.pixels("RGB", 1.25 * step(frame))
        pixels = Pyramid(pixels).cut(shrunk(frame, factor), _THUMBNAIL_SHAPE, 0.8, sharp=False)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return file.getvalue()
