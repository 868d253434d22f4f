"""Confidence intervals from resampling subjects.

Each resample gives every subject an exponential weight (Rubin's Bayesian bootstrap), which all of
that subject's comparisons share. Resampling alone would claim certainty when no error was seen,
so one imagined subject joins in: always wrong for one end, always right for the other.
For a rank-k rate with one probe per subject, this is the Clopper-Pearson interval.

A weight follows from the subject's name and the resample's number alone. So resamples can be drawn
a few at a time, and those of any two results are paired, whatever the order of their rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np

from citp_dask.metrics.verification import Impostors

CONFIDENCE = 0.95
RESAMPLES = 2000
_TAIL = (1 - CONFIDENCE) / 2
_CELLS = 2**18  # weights in memory at once
_IMAGINED = np.zeros(1, np.uint64)


def subject_keys(names: Iterable[str]) -> np.ndarray:
    """The numbers that stand for subjects in `Resamples`."""
    return np.frombuffer(
        b"".join(blake2b(n.encode(), digest_size=8).digest() for n in names), "<u8"
    )


@dataclass(frozen=True)
class Resamples:
    """Weights of some probes in some resamples.

    The methods that end in ``_ends`` give a figure's low and high value in each resample,
    (2, n_resamples), from which `interval` follows.
    """

    subjects: np.ndarray  # (n_probes,), from `subject_keys`
    numbers: range
    weights: np.ndarray  # (n_probes, n_resamples)

    @classmethod
    def draw(cls, subjects: np.ndarray, numbers: range = range(RESAMPLES)) -> Self:
        return cls(subjects, numbers, _weights(subjects, numbers))

    @classmethod
    def blocks(cls, subjects: np.ndarray, impostors: Impostors) -> Iterator[Self]:
        """All the resamples, as many at a time as fit in little memory."""
        step = max(_CELLS // max(len(subjects), len(impostors.cells)), 8)
        for start in range(0, RESAMPLES, step):
            yield cls.draw(subjects, range(RESAMPLES)[start : start + step])

    def select(self, probes: np.ndarray) -> Self:
        """The same resamples, for some of the probes."""
        return type(self)(self.subjects[probes], self.numbers, self.weights[probes])

    def probe_fars(
        self, impostors: Impostors, fars: np.ndarray, references: np.ndarray | None = None
    ) -> np.ndarray:
        """The ``fars`` of `Impostors.far` in each resample, (n_probes, n_resamples).

        A comparison weighs the product of its probe's weight and, if the subjects of the columns
        are given as ``references``, that of its reference. Only the thinned list of impostors is
        weighed, so the work grows with the logarithm of their number.
        """
        rows, columns = np.divmod(impostors.cells, impostors.matrix.shape[1])
        weights = self.weights.take(rows, axis=0)
        weights *= np.diff(impostors.places, prepend=0).astype(np.float32)[:, None]
        if references is not None:
            used = np.flatnonzero(np.bincount(columns))
            slots = np.zeros(len(references), int)
            slots[used] = np.arange(len(used))
            weights *= _weights(references[used], self.numbers).take(slots[columns], axis=0)
        above = np.zeros((len(weights) + 1, len(self.numbers)), np.float32)
        np.cumsum(weights, axis=0, out=above[1:])
        passed = np.searchsorted(impostors.places / max(len(impostors), 1), fars, side="right")
        return np.where(np.isinf(fars)[:, None], np.inf, above[passed] / above[-1].clip(1e-30))

    def rate_ends(self, hits: np.ndarray) -> np.ndarray:
        """For the share of ``hits``, (n_probes, 1 or n_resamples)."""
        weights, imagined = self._shares
        rate = np.einsum("pr,pr->r", weights, hits)
        return np.array([rate, rate + imagined])

    def eer_ends(self, probe_fars: np.ndarray) -> np.ndarray:
        """For the equal error rate, from the result of `probe_fars`."""
        weights, imagined = self._shares
        order = np.argsort(probe_fars, axis=0)
        fars = np.take_along_axis(probe_fars, order, axis=0)
        rejected = 1 - np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
        best = np.maximum(fars, rejected - imagined).min(axis=0)
        worst = np.maximum(fars, rejected).min(axis=0)
        return np.array([np.minimum(best, 1 - imagined), np.minimum(worst, 1)])

    def fnir_ends(self, probe_fpirs: np.ndarray, non_mated: Self, fpir: float) -> np.ndarray:
        """For the false-negative identification rate, from `probe_fars` of non-mated searches.

        Those searches are few, so the imagined subject adds one: it stays below every threshold
        for the low end, and passes every threshold for the high end.
        """
        imagined = non_mated._shares[1]
        seen = probe_fpirs * np.maximum(1 - imagined, 1e-30)
        return 1 - np.array(
            [self.rate_ends(seen <= fpir)[1], self.rate_ends(seen + imagined <= fpir)[0]]
        )

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Each probe's share of the whole weight, and the imagined subject's."""
        probes_each = max(len(self.subjects), 1) / max(len(np.unique(self.subjects)), 1)
        imagined = probes_each * _weights(_IMAGINED, self.numbers)[0].astype(float)
        total = self.weights.sum(axis=0, dtype=float) + imagined
        return self.weights / total, imagined / total


def interval(ends: np.ndarray) -> np.ndarray:
    """The lower and upper end, (..., 2), from those of all resamples, (..., 2, RESAMPLES)."""
    low = np.quantile(ends[..., 0, :].astype(float), _TAIL, axis=-1)
    high = np.quantile(ends[..., 1, :].astype(float), 1 - _TAIL, axis=-1)
    return np.stack([low, high], axis=-1).round(6) + 0.0  # The sum turns -0 into 0.


def _weights(subjects: np.ndarray, numbers: range) -> np.ndarray:
    """(n_subjects, n_resamples), from Vigna's SplitMix64 generator seeded with each key.

    Saved results hold resampled rates, so other weights would unpair them from new ones.
    """
    steps = np.arange(numbers.start + 1, numbers.stop + 1, dtype=np.uint64)
    bits = subjects[:, None] + steps * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    # The generator's last step changes only low bits, which are not used.
    return -np.log(((bits >> 41).astype(np.float32) + 0.5) / 2**23)
