"""Templates: for each subspace a *part*, which is a unit vector, scaled and rounded to int8.

Products are sums of integers, so a score does not depend on what else is compared in the same call.
"""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np

from citp_dask.compiled.products import inner_products
from citp_dask.config import INT8_MAX

CLIP = 4.5  # int8 spans this many times a part's root-mean-square coordinate.
FEWEST_SCORES = 50  # of a cohort, that tell their spread well enough
DAMPING = (0.7, 1.25)  # the limits, within which a template still fits int8


def full_length(size: int) -> float:
    """The length at which a vector of this size makes the best use of int8."""
    return INT8_MAX * max(np.sqrt(size) / CLIP, 1)


def round_part(vectors: np.ndarray, length: float | None = None) -> np.ndarray:
    """int8 (image, axis): the images' coordinates at this length, or else at their full length."""
    norms = np.sqrt(np.square(vectors, order="C").sum(axis=1, keepdims=True))
    scaled = vectors / np.maximum(norms, 1e-30) * (length or full_length(vectors.shape[1]))
    return np.rint(scaled).clip(-INT8_MAX, INT8_MAX).astype(np.int8)


def unit_rows(templates: np.ndarray) -> np.ndarray:
    """In float64, and of length one unless they are zeros."""
    values = templates.astype(np.float64)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1)


def cosines(sketches: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """(sketch, photo), between parts of full length."""
    return inner_products(sketches, photos) * full_length(sketches.shape[1]) ** -2


def standardizer(cohort: np.ndarray, share: float) -> Callable[[np.ndarray], np.ndarray]:
    """What puts each sketch's row in standard deviations of its scores against the cohort.

    With a `share` below one, the normal curve is fitted to only that share of the highest scores.
    In a cohort of several sources they are of the photos that are like the sketch.
    """
    size = cohort.shape[1]
    if not size:
        return lambda scores: scores
    count = min(max(round(share * size), FEWEST_SCORES), size)
    best = cohort if count == size else np.sort(cohort, axis=1)[:, -count:]
    mean, spread = best.mean(axis=1, keepdims=True), best.std(axis=1, keepdims=True)
    if count < size:
        normal_mean, normal_spread = _upper_moments(count, size)
        spread = spread / normal_spread
        mean = mean - normal_mean * spread
    return lambda scores: (scores - mean) / np.maximum(spread, 1e-3)


def hubness(scores: np.ndarray) -> np.ndarray:
    """How widely each photo's scores (photo, cohort) spread. A *hub* comes first for many sketches.

    The mean deviation is hardly moved by a cohort photo's score with itself.
    """
    return np.abs(scores - scores.mean(axis=1, keepdims=True)).mean(axis=1) + 1e-9


def damping(photos: np.ndarray, cohort: np.ndarray, power: float) -> np.ndarray:
    """What each photo's scores are multiplied by, from its `hubness` and the cohort's own."""
    return ((photos / np.median(cohort)) ** -power).clip(*DAMPING)


@cache
def _upper_moments(count: int, size: int) -> tuple[float, float]:
    """The mean and deviation of the `count` highest of `size` standard normal quantiles."""
    quantiles = [-NormalDist().inv_cdf((rank + 0.5) / size) for rank in range(count)]
    return float(np.mean(quantiles)), float(np.std(quantiles))
