"""Photometric rectification and gradient ring sampling (section 3 of the paper)."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from citp_dask.compiled.jit import kernel
from citp_dask.config import INT8_MAX

# Below this norm, in grey levels a pixel, a patch holds only the filters' rounding error.
_FLAT_NORM = 1e-3


def correct_gamma(image: np.ndarray, gamma: float) -> np.ndarray:
    """Raise grey levels to a power. Below 1, detail in shadow counts as much as detail in light."""
    if gamma == 1:
        return image
    # The offset keeps the noise in black from being amplified without limit.
    return 255 * ((image.astype(np.float32, copy=False) + 4) / 259) ** np.float32(gamma)


def difference_of_gaussians(
    image: np.ndarray, sigmas: tuple[float, float] = (1.0, 2.0)
) -> np.ndarray:
    """Return the band-passed image, float32 (height, width)."""
    image = image.astype(np.float32, copy=False)
    return cv2.GaussianBlur(image, (0, 0), sigmas[0]) - cv2.GaussianBlur(image, (0, 0), sigmas[1])


def sample_size(radii: Sequence[int]) -> int:
    """Return the length of a sampled vector: both gradients, at the centre and 8r points a ring."""
    return 2 * (1 + 8 * sum(radii))


def ring_offsets(radii: Sequence[int]) -> np.ndarray:
    """Return the pattern's (x, y) offsets, (points, 2): the centre, then ring after ring."""
    rings = [r * np.exp(2j * np.pi * np.arange(8 * r) / (8 * r)) for r in radii]
    offsets = np.concatenate([[0], *rings])
    return np.column_stack([offsets.real, offsets.imag]).round(9)


def sample_rings(filtered: np.ndarray, radii: Sequence[int]) -> np.ndarray:
    """Return each pixel's normalized vector, int8 (pixels, sample_size(radii)), in row order.

    A vector holds the horizontal and vertical gradient at each of `ring_offsets` in turn,
    interpolated bilinearly; the image is reflected at its edges. Flat patches give zeros.
    """
    height, width = filtered.shape
    margin = max(radii, default=0) + 1
    edge, image = margin + 1, filtered.astype(np.float32, copy=False)
    padded = cv2.copyMakeBorder(image, edge, edge, edge, edge, cv2.BORDER_REFLECT_101)
    gradients = np.stack(
        [padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]]
    )
    corners, weights = _bilinear_taps(tuple(radii))
    # Seen as 16 bits, a point's two gradients move in one store.
    samples = np.empty((height, width, len(corners)), dtype="<u2")
    _sample(gradients, corners + margin, weights, samples)
    return samples.reshape(height * width, -1).view(np.int8)


@cache
def _bilinear_taps(radii: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's upper left pixel (points, 2) and its four weights (points, 4)."""
    offsets = ring_offsets(radii)
    corners = np.floor(offsets)
    x, y = (offsets - corners).T
    weights = np.column_stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y])
    return corners.astype(np.int64), weights.astype(np.float32)


@kernel
def _sample(
    gradients: np.ndarray, corners: np.ndarray, weights: np.ndarray, samples: np.ndarray
) -> None:
    """Write samples (height, width, point) from gradients (axis, padded height, padded width).

    corners (point, 2) and weights (point, 4) are as `_bilinear_taps` gives them. The inner loops
    run along an image row, where they vectorize; only the last one transposes.
    """
    height, width, n_points = samples.shape
    values = np.empty((n_points, 2, width), np.float32)
    packed = np.empty((n_points, width), np.uint16)
    scale = np.empty(width, np.float32)
    for y in range(height):
        scale[:] = 0
        for k in range(n_points):
            left, top = np.uint64(corners[k, 0]), y + corners[k, 1]
            right = left + np.uint64(1)
            a, b, c, d = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
            for axis in range(2):
                for x in range(np.uint64(width)):
                    value = (
                        a * gradients[axis, top, left + x]
                        + b * gradients[axis, top, right + x]
                        + c * gradients[axis, top + 1, left + x]
                        + d * gradients[axis, top + 1, right + x]
                    )
                    values[k, axis, x] = value
                    scale[x] += value * value
        for i in range(width):
            norm = np.sqrt(scale[i])
            scale[i] = np.float32(INT8_MAX) / norm if norm > _FLAT_NORM else np.float32(0)
        for k in range(n_points):
            for i in range(width):
                horizontal = np.int32(np.rint(values[k, 0, i] * scale[i]))
                vertical = np.int32(np.rint(values[k, 1, i] * scale[i]))
                packed[k, i] = (horizontal & 255) | (vertical << 8)
        for k in range(n_points):
            for i in range(width):
                samples[y, i, k] = packed[k, i]
