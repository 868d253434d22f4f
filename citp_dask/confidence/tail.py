"""The share of strangers who reach a score, from the best scores that one sketch gave them.

Nearly everyone in a gallery is a stranger, so only the last stretch has to be extrapolated.
"""

import math
from statistics import NormalDist

import numpy as np

DEPTH = (20, 200)  # the fit takes the better half of the people, within these limits
# Neighbouring order statistics are correlated, so each is worth less than a degree of freedom.
FREEDOM_PER_SCORE = 2 / 3
# A tail bends up at its end in a mixed gallery, and down in one of a few large groups. A second
# line, through the very best, sees that. It rests on few scores, so the two are averaged.
TIP = 30


def depth(people: int) -> int:
    """How many of the best scores the fit takes."""
    return min(int(np.clip(people // 2, *DEPTH)), people)


def tail_share(
    scores: np.ndarray, best: np.ndarray, people: float, least_spread: float
) -> np.ndarray:
    """The share of strangers who reach each score. `best` are the highest of `people`, descending.

    The first is left out of the fit, as they may be the person sought.
    """
    share = _line(scores, best, people, least_spread)
    if len(best) <= TIP:
        return share
    tip = _line(scores, best[:TIP], people, least_spread)
    return np.where(scores > best[TIP], np.sqrt(share * tip), share)


def _line(scores: np.ndarray, best: np.ndarray, people: float, least_spread: float) -> np.ndarray:
    tail, ranks = best[1:], np.arange(2, len(best) + 1)
    # A line through the tail's normal quantile plot, with Blom's plotting positions.
    positions = (ranks - 0.375) / (people + 0.25)
    quantiles = -np.array(list(map(NormalDist().inv_cdf, positions.tolist())))
    centred = quantiles - quantiles.mean()
    slope = max(centred @ tail / (centred @ centred), least_spread)
    beyond = as_normal((scores - tail.mean()) / slope, FREEDOM_PER_SCORE * len(tail))
    return normal_tail(quantiles.mean() + beyond)


def as_normal(t: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    """The normal deviates that are as rare as these of Student's t, after Wallace (1959).

    A spread that was estimated from a few scores gives such deviates.
    """
    return np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))


def normal_tail(deviates: np.ndarray) -> np.ndarray:
    """SciPy has this and the quantiles too, but a search would wait for its import."""
    return np.array([math.erfc(z / math.sqrt(2)) / 2 for z in deviates.tolist()])
