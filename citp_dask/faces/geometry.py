"""Similarity transforms, and anti-aliased cuts from an image.

A transform is a (2, 3) matrix from a cut's pixels to the image's. Whole numbers are pixel centres.
"""

import math

import cv2
import numpy as np
from PIL import Image

_FADE_WIDTH, _FADE_SIGMA = 8, 10


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the least-squares rotation, scale and shift from points (n, 2) to points (n, 2)."""
    a, b = source @ [1, 1j], target @ [1, 1j]
    centred = a - a.mean()
    turn = np.vdot(centred, b) / np.vdot(centred, centred)
    shift = b.mean() - turn * a.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def apply(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move points (n, 2)."""
    return points @ transform[:, :2].T + transform[:, 2]


def step(transform: np.ndarray) -> float:
    """Return how many image pixels one pixel of the cut spans."""
    return math.hypot(*transform[:, 0])


def shrunk(transform: np.ndarray, factor: float) -> np.ndarray:
    """Return the same cut's transform into the image made `factor` times smaller."""
    result = transform / factor
    result[:, 2] += (1 / factor - 1) / 2
    return result


def enlarged(points: np.ndarray, factor: float) -> np.ndarray:
    """Return where points (n, 2) of an image that shrank by `factor` are in the full one."""
    return points * factor + (factor - 1) / 2


def fade_outside(
    cut: np.ndarray, transform: np.ndarray, size: tuple[int, int], sharp: bool
) -> np.ndarray:
    """Blur the part of a cut that lies outside an image of `size` (width, height).

    The repeated border makes streaks there, which would be matched as if they were hair. Unless
    `sharp`, the blur is worked out on fewer pixels.
    """
    x, y = np.arange(cut.shape[1], dtype=np.float32), np.arange(cut.shape[0], dtype=np.float32)
    beyond = [
        np.abs(a * x + (b * y + c - (side - 1) / 2)[:, None]) - side / 2
        for (a, b, c), side in zip(transform.tolist(), size, strict=True)
    ]
    weight = (np.maximum(*beyond) / (_FADE_WIDTH * step(transform))).clip(0, 1)
    if not weight.any():
        return cut
    scale = 1 if sharp else 0.25
    small = cv2.resize(cut, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    blurred = cv2.resize(cv2.GaussianBlur(small, (0, 0), _FADE_SIGMA * scale), cut.shape[::-1])
    return cv2.blendLinear(blurred, cut, weight, 1 - weight)


class Pyramid:
    """An image and its halvings, made as they are needed."""

    def __init__(self, image: np.ndarray) -> None:
        self.shape = image.shape[:2]
        self._levels = [image]

    def cut(
        self, transform: np.ndarray, shape: tuple[int, int], detail: float = 1.5, sharp: bool = True
    ) -> np.ndarray:
        """Cut out `shape` pixels, each the mean of the area that it covers.

        The source is the smallest level with `detail` pixels for each of the cut's. The image's
        border is repeated outward, since a constant would add an edge.
        """
        level = max(0, math.floor(math.log2(step(transform) / detail)))
        image = self.level(level)
        transform = shrunk(transform, 2**level)
        samples = max(1, math.ceil(step(transform) - 0.25))
        fine = transform @ np.vstack([shrunk(np.eye(2, 3), samples), [0, 0, 1]])
        interpolation = cv2.INTER_CUBIC if sharp and samples == 1 else cv2.INTER_LINEAR
        pixels = cv2.warpAffine(
            image,
            fine,
            (shape[1] * samples, shape[0] * samples),
            flags=cv2.WARP_INVERSE_MAP | interpolation,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA)

    def squeezed(self, side: int) -> np.ndarray:
        """Return the whole image as a small square."""
        level = max(0, math.floor(math.log2(min(self.shape) / side)))
        # A level's last pixel may reach past the image.
        box = (0, 0, self.shape[1] / 2**level, self.shape[0] / 2**level)
        image = Image.fromarray(self.level(level))
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box))

    def level(self, level: int) -> np.ndarray:
        """Return the image after so many halvings."""
        while len(self._levels) <= level:
            last = self._levels[-1]
            if last.shape[0] % 2 or last.shape[1] % 2:
                last = cv2.copyMakeBorder(
                    last, 0, last.shape[0] % 2, 0, last.shape[1] % 2, cv2.BORDER_REPLICATE
                )
            self._levels.append(
                cv2.resize(last, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        return self._levels[level]
