"""Comparing a sketch that shows part of a head with templates of whole ones.

Each axis of a template draws on the whole head. So a photo's hair would add noise to its score with
a hooded sketch, although the sketch has none. The sketch's coordinates are therefore replaced by
those whose weights on a photo's features come nearest, by least squares, to the weights that they
had on the shown regions, and to zero on the others.
"""

from collections.abc import Callable, Sequence

import numpy as np

from citp_dask.compiled.products import inner_products
from citp_dask.matching.classifier import Classifier, Projection

LEAST_HIDDEN = 0.2  # of the head. For less, this gains nothing.
RIDGE = 1e-4  # A small training leaves some axes without weights.

Channels = Sequence[np.ndarray]  # each (half, feature)


class Focus:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._known: dict[int, tuple[list[float], np.ndarray]] = {}

    def on(self, shown: Callable[[Channels], Channels], coordinates: Channels) -> list[np.ndarray]:
        """Each part's new (axis,). `shown` gives new arrays for the channels that it can mask."""
        parts, projections = self._classifier.parts, self._classifier.projections
        pairs = zip(parts, coordinates, strict=True)
        whole = [projections[c].on_features(z) for part, z in pairs for c in part]
        weights, focused = shown(whole), list(coordinates)
        for number, part in enumerate(parts):
            if all(weights[c] is whole[c] for c in part):
                continue
            if number not in self._known:
                self._known[number] = _normal_equations([projections[c] for c in part])
            (scales, inverse), total = self._known[number], np.zeros(len(focused[number]))
            for c, scale in zip(part, scales, strict=True):
                [share] = projections[c].on_axes(weights[c][None])
                total[: len(share)] += scale * share
            focused[number] = (inverse @ total.reshape(len(inverse), -1, 1)).ravel()
        return focused


def _normal_equations(projections: list[Projection]) -> tuple[list[float], np.ndarray]:
    """Scales by which all channels' features count alike, and the inverse (half, axis, axis)."""
    halves, axes = max(each.scale.shape for each in projections)
    total, scales = np.zeros((halves, axes, axes)), []
    for _, weights, scale in projections:
        gram = np.array([inner_products(half, half) for half in weights], np.float64)
        gram *= scale[:, :, None]
        gram *= scale[:, None]
        scales.append(weights.shape[2] / max(np.trace(gram[0]), 1e-30))
        total[: len(gram)] += scales[-1] * gram
    ridge = RIDGE * max(np.trace(total[0]) / axes, 1e-30)
    return scales, np.linalg.inv(total + ridge * np.eye(axes))
