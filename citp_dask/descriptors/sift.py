"""Dense SIFT."""

import cv2
import numpy as np

from citp_dask.descriptors.regional import Regional
from citp_dask.features.patterns import Crop

BLUR = 0.8  # OpenCV's own 1.6 is meant for finding keypoints in large images.


class Sift(Regional):
    """An upright SIFT descriptor in each region. Its 4 x 4 bins are `window` pixels wide."""

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        steps = np.divide(self.pattern.shape, self.pattern.grid)
        size = (self.pattern.window or steps.mean() / 4) / 1.5  # A bin is 1.5 keypoint sizes wide.
        centres = (np.argwhere(np.ones(self.pattern.grid)) + 0.5) * steps - 0.5
        points = [cv2.KeyPoint(x, y, size, 0) for y, x in centres.tolist()]
        _, rows = cv2.SIFT.create(sigma=BLUR).compute(np.rint(crop.pixels).astype(np.uint8), points)
        return [np.asarray(rows) / 512]
