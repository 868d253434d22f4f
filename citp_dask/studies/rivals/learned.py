"""The learning-based (LE) descriptor of photos (Cao, Yin, Tang and Sun 2010)."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from citp_dask.config import INT8_MAX
from citp_dask.descriptors.cite import pack_trees, unpack_trees
from citp_dask.features.histograms import regional_histograms
from citp_dask.features.sampling import difference_of_gaussians, ring_offsets
from citp_dask.studies.rivals.axes import principal_axes, unit_rows
from citp_dask.trees.tree import Tree

SAMPLES = 100_000  # that a tree grows on
POWER_STEPS = 3


@dataclass(frozen=True, eq=False)
class LearnedEncoding:
    """For each set of rings: a tree's codes, their histograms, whitened PCA, and unit length."""

    dog: tuple[float, float] = (1.0, 2.0)
    grid: tuple[int, int] = (7, 5)
    window: float = 0.0
    rings: Sequence[Sequence[int]] = ((1,), (1, 2), (3,), (4, 7))
    n_codes: int = 256
    n_components: int = 400
    trees: dict[str, list[np.ndarray]] | None = None  # packed
    means: Sequence[np.ndarray] = ()  # for each tree, (feature,)
    axes: Sequence[np.ndarray] = ()  # for each tree, (feature, axis)

    def fit(self, first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> Self:
        """From images (person, height, width). It makes no use of who is who."""
        images, trees, means, axes = np.vstack([first, second]), [], [], []
        some = rng.permutation(images)[:200]
        for rings in self.rings:
            each = min(SAMPLES // len(some), some[0].size)
            samples = [rng.choice(self._samples(image, rings), each, False) for image in some]
            trees.append(projection_tree(np.vstack(samples), self.n_codes, rng))
            histograms = self._histograms(images, rings, trees[-1])
            means.append(histograms.mean(axis=0))
            centred = histograms - means[-1]
            leading = principal_axes(centred, self.n_components)
            axes.append(leading / np.maximum((centred @ leading).std(axis=0), 1e-12))
        return replace(self, trees=pack_trees(trees), means=means, axes=axes)

    def embed(self, images: np.ndarray) -> np.ndarray:
        assert self.trees
        parts = zip(self.rings, unpack_trees(self.trees), self.means, self.axes, strict=True)
        return np.hstack(
            [
                unit_rows((self._histograms(images, rings, tree) - mean) @ axes)
                for rings, tree, mean, axes in parts
            ]
        )

    def _samples(self, image: np.ndarray, rings: Sequence[int]) -> np.ndarray:
        return sample_intensities(difference_of_gaussians(image, self.dog), rings)

    def _histograms(self, images: np.ndarray, rings: Sequence[int], tree: Tree) -> np.ndarray:
        codes = (tree.encode(self._samples(i, rings), "photo").reshape(i.shape) for i in images)
        layout = tree.n_leaves, self.grid, self.window
        return np.array([regional_histograms(each, *layout).ravel() for each in codes])


def sample_intensities(image: np.ndarray, rings: Sequence[int]) -> np.ndarray:
    """Each pixel's unit vector of the values at `ring_offsets`, int8 (pixel, point)."""
    margin, size = max(rings) + 1, image.shape[::-1]
    padded = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    centres = ring_offsets(rings) + margin + np.subtract(size, 1) / 2
    values = np.array([cv2.getRectSubPix(padded, size, c).ravel() for c in centres.tolist()])
    values *= INT8_MAX / (np.sqrt(np.einsum("ij,ij->j", values, values)) + np.float32(1e-3))
    return cv2.transpose(np.rint(values).astype(np.int8))


def projection_tree(samples: np.ndarray, n_leaves: int, rng: np.random.Generator) -> Tree:
    """A random projection tree on int8 (sample, feature), whose codes are about equally common.

    The fullest leaf is halved at the median of a random direction, which a few steps of the power
    method have turned toward the leaf's widest spread.
    """
    children = np.full((n_leaves - 1, 2), -1, np.int32)
    weights = np.zeros((n_leaves - 1, 2, samples.shape[1]), np.int16)
    thresholds, split = np.zeros((n_leaves - 1, 2), np.int32), 0
    leaves = [(-len(samples), -1, samples.astype(np.float32))]  # size, place in children, rows
    while leaves and split < n_leaves - 1:
        _, place, rows = heapq.heappop(leaves)
        centred, direction = rows - rows.mean(axis=0), rng.standard_normal(rows.shape[1], "f4")
        for _ in range(POWER_STEPS):
            direction = unit_rows((centred @ direction @ centred)[None])[0]
        direction = np.rint(direction * INT8_MAX)
        projected = rows @ direction
        lower = projected[projected < projected.max()]
        if not len(lower):  # All flat patches are one vector, which no split can divide.
            continue
        threshold = min(np.floor(np.median(projected)), lower.max())
        if split:
            children.ravel()[place] = split
        weights[split], thresholds[split] = direction, threshold
        for branch, rest in enumerate((projected <= threshold, projected > threshold)):
            heapq.heappush(leaves, (-int(rest.sum()), 2 * split + branch, rows[rest]))
        split += 1
    children = children[:split]
    children[children < 0] = -1 - np.arange((children < 0).sum())
    return Tree(children, weights[:split], thresholds[:split], np.zeros(split))
