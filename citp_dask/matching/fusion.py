"""From the cosines of a template's parts to one score (section 3, "Fusion")."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from citp_dask.matching.templates import full_length


class Fusion(NamedTuple):
    """A weighted sum of the parts' cosines or, as in the paper, minus one of their distances."""

    groups: list[str]  # the group of each part
    weights: np.ndarray  # (part,), which sum to one
    of_distances: bool

    def fuse(self, cosines: Iterable[np.ndarray]) -> Any:
        return self.mean(-euclidean(part) if self.of_distances else part for part in cosines)

    def mean(self, terms: Iterable[np.ndarray]) -> Any:
        return sum(weight * term for weight, term in zip(self.weights, terms, strict=True))

    def lengths(self, sizes: Sequence[int]) -> np.ndarray:
        """How long each part is in a template.

        Lengths go as the roots of the weights, so a sum of cosines is one inner product.
        """
        full, roots = np.array(list(map(full_length, sizes)), float), np.sqrt(self.weights)
        return full if self.of_distances else roots * (full / roots).min()


def euclidean(cosine: np.ndarray) -> np.ndarray:
    """The distance between unit vectors."""
    return np.sqrt(np.maximum(2 - 2 * cosine, 0))


def fit_fusion(distances: np.ndarray, genuine: np.ndarray, c: float) -> np.ndarray:
    """A linear SVM on all genuine comparisons and as many of the closest impostor ones.

    distances: (comparison, part), between people that the classifiers were not fitted on.
    Returns (part,) weights that sum to one.
    """
    equal = np.full(distances.shape[1], 1 / distances.shape[1])
    if len(equal) == 1:
        return equal
    from sklearn.svm import SVC

    same, others = distances[genuine], distances[~genuine]
    hardest = others[np.argsort(others @ equal, kind="stable")[: len(same)]]
    x = np.vstack([same, hardest]).astype(np.float64)
    x = (x - x.mean(axis=0)) / max(x.std(), 1e-9)
    weights = SVC(kernel="linear", C=c).fit(x, np.arange(len(x)) >= len(same)).coef_[0]
    # With weak classifiers the hardest impostors are closer than the genuine pairs, and the SVM
    # would reward distance.
    weights = weights.clip(0)
    return weights / weights.sum() if weights.any() else equal
