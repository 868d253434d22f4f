"""What is drawn on the faces of a search's pages. Pictures are uint8 (h, w, 3)."""

import io

import numpy as np
from PIL import Image, ImageDraw

# Orange and blue are told apart by most colour-blind readers.
FOR, AGAINST = (240, 110, 0), (0, 110, 230)
IGNORED = (112, 72, 190)
SMALL, LARGE = 400, 1024  # the longer side, in pixels
_STRIPE = 6


def jpeg(pixels: np.ndarray, side: int = LARGE) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=88)
    return file.getvalue()


def marked(pixels: np.ndarray, landmarks: np.ndarray, corners: np.ndarray | None) -> np.ndarray:
    """A small copy, with a ring at each of the landmarks (n, 2) and a line round the sheet."""
    image = Image.fromarray(pixels)
    image.thumbnail((SMALL, SMALL))
    scale, draw = image.width / pixels.shape[1], ImageDraw.Draw(image)
    for x, y in (landmarks[np.isfinite(landmarks).all(axis=1)] + 0.5) * scale - 0.5:
        draw.circle((x, y), max(image.size) / 70, outline=FOR, width=2)
    if corners is not None:
        draw.polygon(((corners + 0.5) * scale - 0.5).ravel().tolist(), outline=AGAINST, width=3)
    return np.asarray(image)


def hatched(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """With stripes where the mask (h, w) is 1. They show in black and white too."""
    stripes = np.indices(mask.shape).sum(axis=0) // _STRIPE % 3 == 0
    return _blend(pixels, IGNORED, mask * np.where(stripes, 0.45, 0.15))


def tinted(pixels: np.ndarray, support: np.ndarray, scale: float) -> np.ndarray:
    """In grey, and tinted by the sign and size of each pixel's support (h, w)."""
    grey = 64 + 0.7 * pixels.mean(axis=2, keepdims=True, dtype=np.float32)
    strength = 0.85 * np.clip(np.abs(support) / (scale or 1), 0, 1) ** 0.7
    return _blend(grey, np.where(support[..., None] > 0, FOR, AGAINST), strength)


def _blend(pixels: np.ndarray, colour: np.ndarray | tuple, strength: np.ndarray) -> np.ndarray:
    return (pixels + strength[..., None] * (np.asarray(colour, np.float32) - pixels)).astype(
        np.uint8
    )
