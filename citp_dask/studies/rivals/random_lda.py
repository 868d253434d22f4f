"""Random-sampling LDA (Wang and Tang 2006), on the pixels of two photos of each person."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.linalg

from citp_dask.studies.rivals.axes import principal_axes, unit_rows

RIDGE = 1e-3  # of the mean variance. Few people leave the within-class scatter singular.


@dataclass(frozen=True, eq=False)
class RandomLda:
    """Fisherfaces in random subspaces, and null-space LDA of random people.

    A vector has a part of unit length for each, so its cosine with another is their sum rule.
    """

    n_classifiers: int = 20  # of each kind
    n_fixed: int = 80  # the leading eigenfaces, which every subspace has
    n_random: int = 80
    bag_share: float = 0.5  # of the people
    mean: np.ndarray | None = None
    axes: np.ndarray | None = None  # (pixel, eigenface)
    projections: tuple[np.ndarray, ...] = ()  # each (eigenface, axis)

    def fit(self, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Self:
        """From images (person, height, width)."""
        n = len(first)
        pixels = np.vstack([first, second]).reshape(2 * n, -1).astype(np.float32)
        mean = pixels.mean(axis=0)
        axes = principal_axes(pixels - mean, 2 * n)
        a, b = np.split(((pixels - mean) @ axes).astype(np.float64), 2)
        size, projections = axes.shape[1], []
        # The within-class scatter has rank n, and a subspace must stay well below that.
        fixed = min(self.n_fixed, n // 4, size)
        for _ in range(self.n_classifiers):
            drawn = fixed + rng.permutation(size - fixed)[: min(self.n_random, n // 4)]
            chosen = np.append(np.arange(fixed), drawn)
            fisher = np.zeros((size, len(chosen)))
            fisher[chosen] = fisher_axes(a[:, chosen], b[:, chosen])
            bag = rng.permutation(n)[: round(self.bag_share * n)]
            projections += [fisher, null_space_axes(a[bag], b[bag])]
        narrow = tuple(each.astype(np.float32) for each in projections)
        return replace(self, mean=mean, axes=axes, projections=narrow)

    def embed(self, images: np.ndarray) -> np.ndarray:
        x = (images.reshape(len(images), -1) - self.mean) @ self.axes
        return np.hstack([unit_rows(x @ each) for each in self.projections])


def fisher_axes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """LDA's axes (feature, axis), the best first, for classes with a row in a and one in b."""
    centres, differences = (a + b) - (a + b).mean(axis=0), a - b
    within = differences.T @ differences
    within += RIDGE * (np.trace(within) / len(within) or 1) * np.eye(len(within))
    return scipy.linalg.eigh(centres.T @ centres, within)[1][:, ::-1]


def null_space_axes(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Orthonormal axes (feature, axis) along which classes differ, and no class's two rows do."""
    within = principal_axes(a - b, len(a))
    centres = (a + b) - (a + b).mean(axis=0)
    return principal_axes(centres - centres @ within @ within.T, len(a) - 1)
