"""How dark each region is beside the skin. A witness recalls hair, brows and a beard best."""

import numpy as np

from citp_dask.descriptors.regional import Regional
from citp_dask.features.histograms import region_weights
from citp_dask.features.patterns import Crop

# Of the grey levels in the middle of the crop, these quantiles are taken for black and for skin.
BLACK, SKIN = 0.04, 0.7


class Tone(Regional):
    evens_regions = False  # One number a region would keep only its sign.

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        pattern, (height, width) = self.pattern, crop.pixels.shape
        middle = crop.pixels[height * 2 // 5 : height * 6 // 7, width * 2 // 7 : width * 5 // 7]
        levels = np.sort(middle[::2, ::2], axis=None)
        black, skin = levels[int(BLACK * len(levels))], levels[int(SKIN * len(levels))]
        darkness = ((skin - crop.pixels) / (skin - black + 2)).clip(0, 1)
        rows, columns = map(region_weights, pattern.shape, pattern.grid, [pattern.window] * 2)
        return [(rows @ darkness @ columns.T).reshape(-1, 1)]
