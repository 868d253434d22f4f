"""Local binary patterns."""

import numpy as np

from citp_dask.descriptors.regional import Regional
from citp_dask.features.histograms import regional_histograms
from citp_dask.features.patterns import Crop

POINTS, CODES = 8, 59  # the uniform patterns, and one code for all others


class Lbp(Regional):
    """Histograms of the patterns in the DoG image, one for each ring's radius."""

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        from skimage.feature import local_binary_pattern

        grid, window = self.pattern.grid, self.pattern.window
        levels = np.rint(crop.filtered * 1024).astype(np.int32)  # Rounding errors count as ties.
        images = (
            local_binary_pattern(levels, POINTS, radius, "nri_uniform").astype(np.uint16)
            for radius in self.pattern.rings
        )
        return [np.hstack([regional_histograms(c, CODES, grid, window, votes) for c in images])]
