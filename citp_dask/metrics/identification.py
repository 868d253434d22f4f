"""Identification rates: how far down the list of candidates the right person stands."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from citp_dask.metrics.blocks import row_blocks
from citp_dask.metrics.verification import is_impostor


def genuine_scores(scores: np.ndarray, mates: np.ndarray) -> np.ndarray:
    """Each probe's score with its own subject, (n_probes,); NaN if that failed or is absent.

    ``scores`` is (n_probes, n_references), with one reference per subject and NaN for a comparison
    that failed. ``mates`` is the column of each probe's own subject, or -1.
    """
    return np.where(mates >= 0, scores[np.arange(len(scores)), mates], np.nan)


def probe_ranks(scores: np.ndarray, mates: np.ndarray) -> np.ndarray:
    """The place of each probe's own subject, from 1, (n_probes,).

    A tie counts against the probe. The rank is infinite where there is no genuine score.
    """
    genuine = genuine_scores(scores, mates)
    ranks = np.count_nonzero(scores >= genuine[:, None], axis=1)
    return np.where(np.isnan(genuine), np.inf, ranks)


def rivals(scores: np.ndarray, mates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the score of each probe's best match with another person; or -1 and NaN."""
    columns, best = np.empty(len(scores), int), np.empty(len(scores))
    for rows in row_blocks(scores):
        others = np.where(is_impostor(scores[rows], mates[rows]), scores[rows], np.nan)
        best[rows] = np.fmax.reduce(others, axis=1)
        columns[rows] = np.argmax(others == best[rows, None], axis=1)
    return np.where(np.isnan(best), -1, columns), best


def worst_misses(ranks: np.ndarray, rival_scores: np.ndarray, most: int) -> np.ndarray:
    """The probes whose subject stands furthest down the list, leaving out those that failed.

    Among equal ranks, the probe with the stronger rival comes first.
    """
    missed = np.flatnonzero(np.isfinite(ranks) & (ranks > 1))
    return missed[np.lexsort((-rival_scores[missed], -ranks[missed]))][:most]


def share_within(values: np.ndarray, limits: ArrayLike) -> np.ndarray:
    """The share of ``values`` that are at most each limit.

    Of ranks this is the CMC curve, and of the probes' false-accept rates the ROC curve.
    """
    return np.searchsorted(np.sort(values), limits, side="right") / len(values)


def expected_rank_k(
    ranks: np.ndarray, n_references: int, sizes: ArrayLike, ks: ArrayLike
) -> np.ndarray:
    """The mean rank-k rate over all smaller galleries that hold the mate, (n_sizes, n_ks).

    The number of better-scoring strangers that are drawn into such a gallery is hypergeometric,
    so no gallery has to be sampled.
    """
    better, counts = np.unique(ranks[np.isfinite(ranks)] - 1, return_counts=True)
    strangers, drawn = n_references - 1, np.asarray(sizes)[:, None, None] - 1
    ahead = np.arange(np.max(ks))[:, None]
    probability = np.exp(
        _log_choose(better, ahead)
        + _log_choose(strangers - better, drawn - ahead)
        - _log_choose(strangers, drawn)
    )
    rates = np.cumsum(probability @ counts, axis=1) / len(ranks)
    return rates[:, np.asarray(ks) - 1].clip(0, 1)


def _log_choose(n: np.ndarray | int, k: np.ndarray) -> np.ndarray:
    # gammaln is infinite at 0, -1, ..., which gives impossible draws a probability of 0.
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
