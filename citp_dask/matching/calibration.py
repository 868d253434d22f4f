"""From a score to its false-accept rate among people like those of the training."""

from typing import NamedTuple

import numpy as np

MIN_EVENTS = 10  # a rate that rests on fewer impostor scores is given as a bound
LEVELS = 2000


class Calibration(NamedTuple):
    """Impostor scores of people whom the classifier never saw, thinned out below the top."""

    scores: np.ndarray  # ascending
    counts: np.ndarray  # how many impostor scores are at least that high; the first is all
    raw: np.ndarray  # the `centre_and_spread` of the same comparisons' mean cosines

    @classmethod
    def fit(cls, impostors: np.ndarray, raw: np.ndarray) -> "Calibration":
        ordered = np.sort(impostors).astype(np.float64)
        ranks = np.rint(np.geomspace(1, len(ordered), LEVELS)).astype(int)
        scores = np.unique(ordered[-ranks])
        return cls(scores, len(ordered) - np.searchsorted(ordered, scores), centre_and_spread(raw))

    @property
    def resolution(self) -> float:
        """The lowest rate that can be stated."""
        return min(MIN_EVENTS / int(self.counts[0]), 1.0)

    @property
    def usual(self) -> np.ndarray:
        """The `centre_and_spread` of the scores."""
        percentiles = (np.arange(100) + 0.5) / 100
        return centre_and_spread(
            np.interp(-percentiles, -self.counts / self.counts[0], self.scores)
        )

    def far(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each score's rate, and whether that is only an upper bound."""
        counts = np.append(self.counts, 0)[np.searchsorted(self.scores, scores)]
        rates = np.where(np.isnan(scores), np.nan, counts / self.counts[0])
        return np.maximum(rates, self.resolution), rates < self.resolution


def centre_and_spread(scores: np.ndarray) -> np.ndarray:
    """The median, and the standard deviation of a normal curve that is as wide."""
    low, median, high = np.quantile(scores, [0.16, 0.5, 0.84])
    return np.array([median, max((high - low) / 2, 1e-6)], np.float64)
