"""Verification rates: how well one threshold tells genuine comparisons from impostors.

Every rate follows from one number per probe: the false-accept rate of the strictest threshold
that accepts it, which is the share of impostor scores at or above its genuine score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from citp_dask.metrics.blocks import row_blocks

_EXACT_IMPOSTORS = 2048


@dataclass(frozen=True)
class Impostors:
    """The comparisons of different people that gave a score.

    They stay in the score matrix, since a sorted copy would take as much memory again. Only a
    thinned list is kept, highest first, in which a comparison stands for the run of those between
    it and the one before. All counts and thresholds are exact.
    """

    matrix: np.ndarray  # (n_probes, n_references)
    mates: np.ndarray  # (n_probes,)
    scores: np.ndarray  # (n_kept,)
    cells: np.ndarray  # (n_kept,), flat indices into the matrix
    places: np.ndarray  # (n_kept,), among all impostors, from 1; within 0.1% below the highest

    @classmethod
    def of(cls, scores: np.ndarray, mates: np.ndarray) -> Self:
        """From ``scores`` (n_probes, n_references) and each probe's own column, or -1.

        Failed comparisons (NaN) are left out: as easy rejections they would lower the threshold.
        """
        parts = []
        for rows in row_blocks(scores):
            chosen = is_impostor(scores[rows], mates[rows])
            values = scores[rows][chosen]
            places = _thinned(len(values))
            kept = np.argsort(values)[len(values) - places]
            cells = np.flatnonzero(chosen)[kept] + rows.start * scores.shape[1]
            parts.append((values[kept], cells, np.diff(places, prepend=0)))
        values, cells, runs = map(np.concatenate, zip(*parts, strict=True))
        order, places = np.argsort(values)[::-1], _thinned(runs.sum())
        kept = order[np.searchsorted(np.cumsum(runs[order]), places)]
        return cls(scores, mates, values[kept], cells[kept], places)

    def __len__(self) -> int:
        return int(self.places.max(initial=0))

    def blocks(self) -> Iterator[np.ndarray]:
        """All their scores, a part at a time."""
        for rows in row_blocks(self.matrix):
            yield self.matrix[rows][is_impostor(self.matrix[rows], self.mates[rows])]

    def count_from(self, scores: np.ndarray) -> np.ndarray:
        """How many impostors score at least as high as each of ``scores``."""
        below = [np.searchsorted(np.sort(block), scores) for block in self.blocks()]
        return len(self) - np.sum(below, axis=0)

    def far(self, genuine: np.ndarray) -> np.ndarray:
        """The false-accept rate that accepting each score costs; infinite for a failure (NaN)."""
        return np.where(np.isnan(genuine), np.inf, self.count_from(genuine) / max(len(self), 1))

    def threshold(self, fars: ArrayLike) -> np.ndarray:
        """The (floor(far x n) + 1)-th highest score. Scores strictly above it are accepted."""
        if not len(self):
            return np.full(np.shape(fars), np.nan)
        allowed = np.rint(np.multiply(fars, len(self))).astype(int)
        allowed -= allowed / len(self) > fars  # floor(0.29 * 100) would be 28
        # Each threshold is a kept score, or one of the few between that and the one before it.
        counts = self.count_from(self.scores)
        after = np.searchsorted(counts, allowed, side="right")
        before = np.maximum(after - 1, 0)
        lows, highs = self.scores[after], self.scores[before]
        between = [
            [block[(low < block) & (block < high)] for low, high in zip(lows, highs, strict=True)]
            for block in self.blocks()
        ]
        thresholds = []
        for low, skipped, *parts in zip(lows, allowed - counts[before], *between, strict=True):
            run = np.sort(np.concatenate(parts))[::-1]
            thresholds.append(run[skipped] if 0 <= skipped < len(run) else low)
        return np.array(thresholds)


def is_impostor(scores: np.ndarray, mates: np.ndarray) -> np.ndarray:
    """Which cells of ``scores`` compare different people, and did not fail."""
    chosen = scores == scores  # False for NaN, with no second array of this size
    mated = np.flatnonzero(mates >= 0)
    chosen[mated, mates[mated]] = False
    return chosen


def equal_error_rate(probe_fars: np.ndarray) -> float:
    """The lowest rate that both errors stay within at one threshold, from `Impostors.far`."""
    rejected = np.arange(len(probe_fars))[::-1] / len(probe_fars)
    return float(np.maximum(np.sort(probe_fars), rejected).min(initial=1))


def _thinned(n: int) -> np.ndarray:
    """Places from 1 to n: each of the first ones, then ever further apart."""
    if n <= _EXACT_IMPOSTORS:
        return np.arange(1, n + 1)
    steps = 2 + int(_EXACT_IMPOSTORS * np.log(n / _EXACT_IMPOSTORS))
    rest = np.geomspace(_EXACT_IMPOSTORS, n, steps).round().astype(int)
    return np.union1d(np.arange(1, _EXACT_IMPOSTORS), rest)
