"""The descriptor of local feature-based discriminant analysis (Klare, Li and Jain 2011)."""

from collections.abc import Sequence

import numpy as np

from citp_dask.descriptors.lbp import Lbp
from citp_dask.descriptors.protocol import Channels
from citp_dask.descriptors.sift import Sift
from citp_dask.features.patterns import Chip, Crop


class Lfda(Lbp, Sift):
    """LBP and SIFT, with a channel for each column of regions, which LFDA calls a slice."""

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        return Lbp.histograms(self, crop, votes, side) + Sift.histograms(self, crop, votes, side)

    def describe(self, faces: Sequence[Chip], side: str) -> Channels:
        return Channels(
            column.reshape(*whole.shape[:2], -1)
            for whole in super().describe(faces, side)
            for column in np.moveaxis(whole.reshape(*whole.shape[:2], *self.pattern.grid, -1), 3, 0)
        )

    def _within(
        self, mask: np.ndarray, face: Chip, channels: Sequence[np.ndarray]
    ) -> Sequence[np.ndarray]:
        return channels  # Slices are not laid out on the grid, so only the blur hides a region.

    def _by_region(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        rows, n = self.pattern.grid
        slices = [t.reshape(*t.shape[:2], rows, -1) for t in terms]
        return np.concatenate([np.stack(slices[:n], 3), np.stack(slices[n:], 3)], -1)
