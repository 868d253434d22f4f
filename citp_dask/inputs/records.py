"""What a list or folder says about its images, before any of them is opened."""

import hashlib
import io
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import IO, Any

import numpy as np
from PIL import Image

from citp_dask.errors import ImageError, InputError
from citp_dask.inputs.markups import MARKUPS, Points, as_points, eyes_and_mouth
from citp_dask.inputs.pixels import as_png

# An image as Python callers may give it: where it is, its pixels, or its file's content.
ImageSource = str | os.PathLike[str] | np.ndarray | Image.Image | bytes | bytearray | IO[bytes]


@dataclass(frozen=True, slots=True, init=False)
class ImageRef:
    """An image, and what the user says about the face in it.

    ``path`` is a local path or an fsspec URL; or an array, a Pillow image, bytes or a binary file
    object. ``landmarks`` are (x, y) of the eye on the image's left, the other eye and the mouth's
    centre, or a mark-up of 5 or 68 points, in 0-based pixels after EXIF rotation. ``face`` chooses
    among several faces, counted from 1, left to right. ``corners`` are the four of a sheet of paper
    that was photographed at an angle.
    """

    path: str  # for an image in memory, a name that its content decides
    landmarks: Points | None  # always the three
    face: int | None
    corners: Points | None
    markup: Points | None = field(repr=False)  # the 5 or 68 points that the three came from
    data: bytes | None = field(repr=False, compare=False)  # an image in memory, as a file

    def __init__(
        self,
        path: ImageSource,
        landmarks: Any = None,
        face: int | None = None,
        corners: Any = None,
        *,
        markup: Points | None = None,
        data: bytes | None = None,
    ) -> None:
        # Callers give Path objects, lists and arrays, but a reference is hashed and kept as JSON.
        if not isinstance(path, str | os.PathLike):
            path, data = _hold(path)
        path = os.fspath(path)
        if landmarks is not None:
            problem = f"{path}: landmarks are three (x, y) points, or a mark-up of 5 or 68."
            given = as_points(landmarks, MARKUPS, problem)
            landmarks, markup = eyes_and_mouth(given), given if len(given) > 3 else markup
        if markup and eyes_and_mouth(markup) != landmarks:
            markup = None  # `dataclasses.replace` gave other landmarks
        if corners is not None:
            corners = as_points(corners, [4], f"{path}: corners are four (x, y) points.")
        values = path, landmarks, face, corners, markup, data
        for each, value in zip(fields(self), values, strict=True):
            object.__setattr__(self, each.name, value)


def as_ref(image: ImageSource | ImageRef) -> ImageRef:
    return image if isinstance(image, ImageRef) else ImageRef(image)


def as_refs(images: ImageSource | ImageRef | Iterable[ImageSource | ImageRef]) -> list[ImageRef]:
    return [as_ref(image) for image in one_or_many(images)]


def one_or_many(images: Any) -> list[Any]:
    """Take one image or several. Arrays, bytes and files can be iterated over, but are one."""
    if isinstance(images, np.ndarray):
        several = images.dtype.kind in "OU"  # a data frame's column of paths
    else:
        single = isinstance(images, str | bytes | bytearray | memoryview) or hasattr(images, "read")
        several = isinstance(images, Iterable) and not single
    return list(images) if several else [images]


def _hold(image: Any) -> tuple[str, bytes]:
    """Return a name for an image in memory, and its bytes as a file."""
    try:
        if isinstance(image, np.ndarray | Image.Image):
            data = as_png(image)
        elif hasattr(image, "read"):
            if isinstance(image, io.TextIOBase):
                raise ImageError('its file is open as text. Open it with mode "rb".')
            if getattr(image, "seekable", bool)():
                image.seek(0)  # it has often just been written, or been read before
            data = image.read()
        elif isinstance(image, bytes | bytearray | memoryview):
            data = bytes(image)
        else:
            raise ImageError(
                "give a path, an array, a Pillow image, bytes or a binary file, and not "
                f"{type(image).__name__}."
            )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the image: {error}") from error
    return f"<image {hashlib.sha256(data).hexdigest()[:12]}>", data


@dataclass(frozen=True, slots=True)
class Entry:
    """One image of a subject."""

    subject: str
    image: ImageRef
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Pair:
    """A photo and a sketch of the same subject."""

    subject: str
    photo: ImageRef
    sketch: ImageRef
    metadata: Mapping[str, str] = field(default_factory=dict)


def image_refs(lists: Sequence[Sequence[Pair]]) -> list[ImageRef]:
    return [image for pairs in lists for pair in pairs for image in (pair.photo, pair.sketch)]


def fold(name: str) -> str:
    """Return a name as it is compared: file systems differ in case and in storing accents."""
    return unicodedata.normalize("NFC", name).casefold()


def refuse(problems: Sequence[str]) -> None:
    """Raise one InputError for all the problems, if there are any."""
    if problems:
        raise InputError(listing(problems))


def listing(lines: Sequence[str], most: int = 20) -> str:
    rest = [f"... and {len(lines) - most:,} more."] if len(lines) > most else []
    return "\n".join([*lines[:most], *rest])
