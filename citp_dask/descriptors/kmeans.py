"""CITE without coupling: a k-means codebook in the place of each tree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from citp_dask.config import ForestSettings
from citp_dask.descriptors.protocol import TrainingPairs
from citp_dask.descriptors.regional import Regional
from citp_dask.features.histograms import regional_histograms
from citp_dask.features.patterns import Crop, crop_face
from citp_dask.features.sampling import sample_rings

CODEBOOK_PAIRS = 200
SAMPLES_PER_CENTRE = 256


@dataclass(frozen=True, eq=False)
class KMeans(Regional):
    codebooks: Sequence[np.ndarray] = ()  # float32 (code, feature)
    forest: ForestSettings | None = None  # says how many codebooks and centres to fit

    def fit(self, pairs: TrainingPairs) -> Self:
        """Cluster photos' and sketches' samples together, so that both use the same codes."""
        assert self.forest
        faces = [face for pair in pairs.read(CODEBOOK_PAIRS) for face in pair]
        crops = [crop_face(face, self.pattern) for face in faces]
        seeds = [(pairs.seed, number) for number in range(self.forest.n_trees)]
        codebooks = [self._centres(crops, self.forest.n_leaves, seed) for seed in seeds]
        return Regional.fit(replace(self, codebooks=codebooks), pairs)

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        pattern, histograms = self.pattern, []
        samples = sample_rings(crop.filtered, pattern.rings).astype(np.float32)
        for centres in self.codebooks:
            codes = nearest(samples, centres).reshape(pattern.shape)
            histograms.append(
                regional_histograms(codes, len(centres), pattern.grid, pattern.window, votes)
            )
        return histograms

    def pack(self) -> dict[str, Any]:
        return super().pack() | {"codebooks": list(self.codebooks)}

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        return replace(super().unpack(state), codebooks=state["codebooks"])

    def _centres(self, crops: list[Crop], size: int, seed: tuple[int, int]) -> np.ndarray:
        from sklearn import cluster
        from threadpoolctl import threadpool_limits

        rng, each = np.random.default_rng(seed), -(-size * SAMPLES_PER_CENTRE // len(crops))
        images = (sample_rings(crop.filtered, self.pattern.rings) for crop in crops)
        samples = np.vstack([rng.choice(rows, each) for rows in images]).astype(np.float32)
        size = min(size, len(np.unique(samples[: 16 * size], axis=0)))  # Blank images have few.
        kmeans = cluster.KMeans(size, n_init=1, max_iter=30, random_state=rng.integers(2**31))
        with threadpool_limits(1, "openmp"):  # The order of its sums would vary with the threads.
            return kmeans.fit(samples).cluster_centers_


def nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The number of each vector's nearest centre."""
    nearness = vectors @ centres.T
    nearness -= np.square(centres).sum(axis=1) / 2
    return nearness.argmax(axis=1).astype(np.uint16)
