"""Decoded images of any depth and colour model, to 8-bit grey or RGB on white paper."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageFilter, ImageOps, PngImagePlugin

from citp_dask.errors import ImageError

# An A4 page at 600 dpi has 35 million pixels, and at 1200 dpi 139 million.
MAX_PIXELS = 170_000_000
SYNTHETIC_MARK = "citp-synthetic"
# A fax's pixels are about 2 or 4 times as long one way. Far more is a mistake in the file.
_LEAST_STRETCH, _MOST_STRETCH = 1.05, 4.5


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_large()


def too_large() -> ImageError:
    return ImageError(
        f"the image is past the limit of {MAX_PIXELS // 10**6} million pixels. Shrink it."
    )


def flatten(image: Image.Image) -> Image.Image:
    """Return the image upright, with square pixels, on white paper, in 8-bit grey or RGB."""
    across, down = stretch(image)
    if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        across, down = down, across
    ImageOps.exif_transpose(image, in_place=True)
    size = round(image.width * across), round(image.height * down)
    check_size(*size)
    image = _opaque(image)
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)


def stretch(image: Image.Image) -> tuple[float, float]:
    """Return by how much the stored width and height must grow for the pixels to be square."""
    stated = (image.info[key] for key in ("dpi", "aspect", "resolution") if key in image.info)
    across, down = map(float, next(stated, (1, 1)))
    coarser, finer = sorted((across, down))
    if _LEAST_STRETCH * coarser < finer < _MOST_STRETCH * coarser:
        return finer / across, finer / down
    return 1, 1


def eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale 16-bit values, and stretch those of no known range: 12-bit, thermal, floating-point."""
    scaled = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(scaled.min()), float(scaled.max())
    if low >= 0 and high < 2**16 and high - low >= 2**14:
        if values.ndim == 3 and values.dtype == np.uint16:
            return (values >> 8).astype(np.uint8)  # as Pillow reads 16-bit colour
        low, high = 0, 2**16 - 1
    scaled -= low
    scaled *= 255 / (high - low or 1)
    return np.rint(scaled, out=scaled).astype(np.uint8)


def from_samples(
    colour: np.ndarray, alpha: np.ndarray | None = None, mode: str | None = None
) -> Image.Image:
    """Make an image of `colour` (h, w, channel) and `alpha` (h, w), each of any numeric type."""
    colour = colour[..., 0] if colour.shape[2] == 1 else colour
    colour = colour if colour.dtype == np.uint8 else eight_bits(colour)
    mode = mode or ("L" if colour.ndim == 2 else "RGB")
    image = Image.frombytes(mode, colour.shape[1::-1], colour.tobytes())
    if alpha is not None:
        image = image.convert("L" if mode == "L" else "RGB")
        opacity = np.rint(alpha.astype(np.float32) * (255 / full_scale(alpha))).clip(0, 255)
        image.putalpha(Image.fromarray(opacity.astype(np.uint8)))
    return image


def from_channels(values: np.ndarray) -> Image.Image:
    """Make an image of (h, w) grey, or of (h, w, channel): grey or RGB, and then perhaps alpha."""
    values = np.atleast_3d(values)
    if values.shape[2] % 2:
        return from_samples(values)
    return from_samples(values[..., :-1], values[..., -1])


def full_scale(values: np.ndarray) -> float:
    """Return the value that stands for white, or for opaque, in an array of this type."""
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0


def as_png(image: np.ndarray | Image.Image) -> bytes:
    """Return an array or a Pillow image as a file, so that it is read as all other images are."""
    whole = _from_array(image) if isinstance(image, np.ndarray) else image
    check_size(*whole.size)
    if 0 in whole.size:
        raise ImageError("the image has no pixels.")
    file, text = io.BytesIO(), PngImagePlugin.PngInfo()
    if SYNTHETIC_MARK in whole.info:
        text.add_text(SYNTHETIC_MARK, whole.info[SYNTHETIC_MARK])
    # What is clear stays so, since that is how a mask may be painted.
    kept = ImageOps.exif_transpose(whole) if whole.mode in ("LA", "RGBA") else flatten(whole.copy())
    kept.save(file, "PNG", compress_level=0, pnginfo=text, icc_profile=None)
    return file.getvalue()


def _from_array(values: np.ndarray) -> Image.Image:
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not (shaped and values.size and values.dtype.kind in "buif"):
        raise ImageError(
            "an image array has numbers in the shape (height, width), or (height, width, 3) for "
            f"RGB. This one has {values.dtype} in the shape {values.shape}."
        )
    check_size(*values.shape[:2])
    if values.dtype == bool and values.ndim == 2:
        return Image.fromarray(values)
    # Arithmetic leaves 8-bit pictures in wider types, and scikit-image's run from 0 to 1.
    low, high = values.min(), values.max()
    if values.dtype != np.uint8 and low >= 0 and high <= 255:
        values = np.rint(values * (255.0 if high <= 1 else 1.0)).astype(np.uint8)
    return from_channels(values)


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(eight_bits(np.asarray(image)))
    if image.mode == "1":
        # Dots that stand for grey would otherwise be taken for strokes.
        return image.convert("L").filter(ImageFilter.GaussianBlur(1))
    if image.mode == "LAB":
        return image.getchannel("L")
    mode = "L" if image.mode in ("L", "LA") else "RGB"
    if image.has_transparency_data:
        drawing, paper = image.convert(mode + "A"), Image.new(mode, image.size, "white")
        paper.paste(drawing, mask=drawing)
        return paper
    return image if image.mode == mode else image.convert(mode)
