"""Comparing a sketch that shows part of a head with templates of whole ones.

Each axis of a template draws on the whole head. So a photo's hair would add noise to its score with
a hooded sketch, although the sketch has none. The sketch's coordinates are therefore replaced by
those whose weights on a photo's features come nearest, by least squares, to the weights that they
had on the shown regions, and to zero on the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from citp_dask.compiled.products import inner_products
from citp_dask.matching.classifier import Classifier

LEAST_HIDDEN = 0.2  # of the head. For less, this gains nothing.
RIDGE = 1e-4  # A small training leaves some axes without weights.

Channels = Sequence[np.ndarray]  # each (half, feature)


@dataclass(frozen=True, eq=False)
class Focus:
    classifier: Classifier

    def on(self, shown: Callable[[Channels], Channels], coordinates: Channels) -> list[np.ndarray]:
        """Each part's new (axis,). `shown` puts zeros in place of the hidden features."""
        parts, projections = self.classifier.parts, self.classifier.projections
        pairs = zip(parts, coordinates, strict=True)
        weights = shown([projections[c].on_features(z) for part, z in pairs for c in part])
        focused = []
        for part, z, (variances, inverse) in zip(parts, coordinates, self._normal, strict=True):
            total = np.zeros(len(z))
            for c, variance in zip(part, variances, strict=True):
                [share] = projections[c].on_axes(weights[c][None])
                total[: len(share)] += variance * share
            focused.append((inverse @ total.reshape(len(inverse), -1, 1)).ravel())
        return focused

    @cached_property
    def _normal(self) -> list[tuple[list[float], np.ndarray]]:
        """For each part: its channels' variances, and the inverse (half, axis, axis) of the normal
        equations. A channel whose weights are small has values that are as much larger.
        """
        parts = []
        for part in self.classifier.parts:
            own = [self.classifier.projections[c] for c in part]
            halves, axes = max(each.scale.shape for each in own)
            total, variances = np.zeros((halves, axes, axes)), []
            for _, weights, scale in own:
                gram = np.array([inner_products(half, half) for half in weights], np.float64)
                gram *= scale[:, :, None]
                gram *= scale[:, None]
                variances.append(weights.shape[2] / max(np.trace(gram[0]), 1e-30))
                total[: len(gram)] += variances[-1] * gram
            ridge = RIDGE * max(np.trace(total[0]) / axes, 1e-30)
            parts.append((variances, np.linalg.inv(total + ridge * np.eye(axes))))
        return parts
