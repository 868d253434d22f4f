"""Image files of every common kind, to upright 8-bit pixels."""

import hashlib
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from citp_dask.errors import AccessError, ImageError, InputError
from citp_dask.inputs.decoders import open_image
from citp_dask.inputs.files import read_file
from citp_dask.inputs.pixels import SYNTHETIC_MARK, flatten, stretch, too_large
from citp_dask.inputs.records import ImageRef

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".gif"),
    *(".tif", ".tiff", ".webp", ".jp2", ".j2k", ".avif", ".heic", ".heif", ".hif", ".pdf"),
    *(".ppm.bz2", ".pgm.bz2", ".tif.bz2"),  # as FERET is distributed
)

# What the decoders raise for a file that they cannot make sense of.
_DAMAGE = (
    *(OSError, SyntaxError, ValueError, EOFError, TypeError),
    *(RuntimeError, LookupError, ZeroDivisionError, struct.error),
)

# Pillow warns from 89 million pixels on; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_bytes(path: str) -> bytes:
    """Return an image file's bytes, or raise an ImageError that names it."""
    try:
        return read_file(path)
    except AccessError:
        raise  # The whole bucket is out of reach, and not this one image.
    except InputError as error:
        raise ImageError(str(error)) from error


def read_image(ref: ImageRef) -> bytes:
    """Return the bytes of an image, whether it is in a file or was given in memory."""
    return read_bytes(ref.path) if ref.data is None else ref.data


def content_hash(data: bytes) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


class Picture:
    """An image file that is decoded on request. Its errors leave the naming to the caller."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        with _explained():
            image = open_image(self._data)
            # A JPEG decodes faster in grey or smaller, so it waits until that is known.
            waits = image.format in ("JPEG", "MPO") and stretch(image) == (1, 1)
            self._decoded = None if waits else flatten(image)
            self._orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        self.synthetic = SYNTHETIC_MARK in image.info
        stored = image.size[::-1] if self._orientation in (5, 6, 7, 8) else image.size
        self.size = stored if self._decoded is None else self._decoded.size

    def pixels(self, mode: str = "L", shrink: float = 1) -> tuple[np.ndarray, int]:
        """Return upright pixels, (h, w) for "L" or (h, w, 3) for "RGB", and how much they shrank.

        They shrink by at most `shrink`, and only where that saves time.
        """
        image, factor = self._decoded, 1
        if image is None:
            with _explained():
                image = open_image(self._data)
                factor = max(f for f in (1, 2, 4, 8) if f == 1 or self._may_shrink(f, shrink))
                image.draft(mode, (image.width // factor, image.height // factor))
                image = flatten(image)
        return np.asarray(image if image.mode == mode else image.convert(mode)), factor

    def opacity(self) -> np.ndarray | None:
        """Return (h, w) from 0 to 255, or None if no pixel is clear."""
        with _explained():
            image = open_image(self._data)
            if not image.has_transparency_data:
                return None
            alpha = np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))
        return alpha if alpha.min() < 32 else None

    def _may_shrink(self, factor: int, limit: float) -> bool:
        # A partial last pixel would come first after a flip, and shift all the others.
        exact = self._orientation == 1 or not any(side % factor for side in self.size)
        return factor <= limit and exact and min(self.size) >= 8 * factor


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large() from error
    except UnidentifiedImageError as error:
        raise ImageError(
            "the file is empty, damaged, or not an image of a kind that can be read. Save it as "
            "JPEG, PNG or TIFF."
        ) from error
    except _DAMAGE as error:
        raise ImageError(f"the file is truncated or damaged ({error}). Copy it again.") from error
