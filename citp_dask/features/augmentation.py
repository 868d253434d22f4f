"""Augmented copies of training chips, which show what may change while the person stays the same.

A training set has one artist, who drew each person in the pose and light of the photo. Copies
with the head turned, the proportions a little off, another light, a sparer pen or a tighter frame
teach the trees and the classifier to look past those.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from citp_dask.faces.visibility import fill
from citp_dask.features.patterns import Chip

# Standard deviation of how far the face slides against the hair and neck, (x, y) in chip pixels.
_TURN = np.array([16.0, 7.0])
# Standard deviation of a smooth error of proportion, in chip pixels.
_DISTORTION = 3.0
# The share of copies that are cropped tight to the face.
_TRIMMED_SHARE = 0.4
# The part of a chip that holds the face, at every other pixel.
_FACE = np.s_[70:200:2, 60:164:2]


def augment(face: Chip, side: str, rng: np.random.Generator) -> Chip:
    """Return a random variant of a "photo" or "sketch". It keeps the same points."""
    turned = turn_head(face.chip, rng.normal(0, _TURN))
    warped = distort(turned, _DISTORTION, rng)
    varied = relight(warped, rng) if side == "photo" else redraw(warped, rng)
    face = replace(face, chip=varied.clip(0, 255).astype(np.float32))
    if rng.random() < _TRIMMED_SHARE:
        side_margin, top, bottom = rng.integers([38, 35, 37], [65, 80, 77]).tolist()
        return trim(face, side_margin, top, bottom)
    return face


def trim(face: Chip, sides: int, top: int, bottom: int) -> Chip:
    """Return the face as an image without these margins, in pixels, would have shown it."""
    visible, kept = np.zeros_like(face.shown), np.s_[top:-bottom, sides:-sides]
    visible[kept] = face.shown[kept]
    return Chip(fill(face.chip, visible), face.points, visible)


def turn_head(chip: np.ndarray, slide: np.ndarray) -> np.ndarray:
    """Mimic a turn of the head: the face slides by `slide` (x, y) against what lies behind it.

    The frame follows the eyes and mouth, so they stay put, the nose goes a little with the turn,
    and the outline goes against it.
    """
    x, y, depth = _relief(chip.shape)
    across, down = slide.astype(np.float32)
    return cv2.remap(
        chip, x - across * depth, y - down * depth, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )


def distort(chip: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Warp smoothly, moving each part of the face by about `sigma` pixels along each axis."""
    x, y, _ = _relief(chip.shape)
    across, down = (
        cv2.resize(knots, chip.shape[::-1], interpolation=cv2.INTER_CUBIC)
        for knots in rng.normal(0, sigma, (2, 7, 6)).astype(np.float32)
    )
    return cv2.remap(chip, x + across, y + down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def relight(chip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change the tone curve, and light the float32 chip unevenly."""
    gains = np.exp(rng.normal(0, 0.4, (6, 6))).astype(np.float32)
    light = cv2.resize(gains / gains[2:4, 2:4].max(), chip.shape[::-1])
    return 255 * (chip / 255) ** rng.uniform(0.6, 1.6) * light


def redraw(chip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep only the stronger strokes of a float32 chip, on white and without shading."""
    surround = cv2.GaussianBlur(chip, (0, 0), rng.uniform(1.5, 3))
    strokes = surround - cv2.GaussianBlur(chip, (0, 0), 0.7)
    faintest = float(np.quantile(strokes[_FACE], rng.uniform(0.7, 0.88)))
    return 255 - 60 * np.maximum(strokes - faintest, 0) / (abs(faintest) + 1)


@cache
def _relief(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pixel's x, y and rough depth: 0 on the face, -1 behind it, 0.35 at the nose."""
    y, x = np.indices(shape, dtype=np.float32)
    face = np.exp(-(((x - 112) / 55) ** 4) - ((y - 135) / 85) ** 4)
    nose = np.exp(-(((x - 112) / 12) ** 2) - ((y - 138) / 16) ** 2)
    return x, y, face + 0.35 * nose - 1
