"""Histograms of oriented gradients, which see coarser strokes and shading than the trees do."""

import cv2
import numpy as np

from citp_dask.descriptors.regional import Regional
from citp_dask.features.histograms import region_weights
from citp_dask.features.patterns import Crop

BINS = 8
CONTRAST_SIGMA = 5  # the width, in pixels, of the neighbourhood whose contrast is evened out
_ANGLES = np.arange(BINS) * 2 * np.pi / BINS
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
# Where each bin of the two channels goes in a mirror.
_MIRRORED = (-np.arange(BINS) % BINS, (BINS // 2 - np.arange(BINS)) % BINS)


class Gradients(Regional):
    """Two channels, at the blurs that the pattern's `dog` gives.

    The finer takes an edge and its opposite as one, because a pencil line has both. The coarser
    tells them apart, and so sees which side is the darker.
    """

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        fine, coarse = self.pattern.dog
        return [self._pooled(crop.pixels, fine, True), self._pooled(crop.pixels, coarse, False)]

    def mirrored_histograms(
        self, crop: Crop, votes: np.ndarray, side: str, plain: list[np.ndarray]
    ) -> list[np.ndarray]:
        if not self.pattern.window:  # Blocks of unequal size have no exact mirror image.
            return super().mirrored_histograms(crop, votes, side, plain)
        return [
            channel.reshape(*self.pattern.grid, BINS)[:, ::-1, bins].reshape(-1, BINS)
            for channel, bins in zip(plain, _MIRRORED, strict=True)
        ]

    def _pooled(self, pixels: np.ndarray, sigma: float, unsigned: bool) -> np.ndarray:
        blurred = cv2.GaussianBlur(pixels, (0, 0), sigma)
        x, y = (cv2.Sobel(blurred, cv2.CV_32F, d, 1 - d, ksize=1) for d in (1, 0))
        length = np.sqrt(x * x + y * y) + np.float32(1e-6)
        contrast = cv2.GaussianBlur(length, (0, 0), CONTRAST_SIGMA) + 0.5 * length.mean() + 1e-2
        x, y = x / length, y / length
        if unsigned:  # Opposite directions meet when the angle is doubled.
            x, y = x * x - y * y, 2 * x * y
        cosines = np.maximum(_DIRECTIONS @ np.array([x.ravel(), y.ravel()]), 0)
        maps = (cosines * cosines * cosines).reshape(BINS, *pixels.shape) * (length / contrast)
        pattern = self.pattern
        rows, columns = map(region_weights, pattern.shape, pattern.grid, [pattern.window] * 2)
        return (rows @ maps @ columns.T).reshape(BINS, -1).T
