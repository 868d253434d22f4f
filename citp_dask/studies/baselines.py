"""The descriptors that CITE is compared with. They take their crops and regions from patterns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import zarr
from skimage.feature import local_binary_pattern
from threadpoolctl import threadpool_limits

from citp_dask.config import DescriptorSettings, Pattern, Settings
from citp_dask.features.crops import cut
from citp_dask.features.histograms import edge_votes, regional_histograms
from citp_dask.features.patterns import Chip, view
from citp_dask.features.sampling import correct_gamma, sample_rings
from citp_dask.matching.descriptors import Cite, Describer
from citp_dask.storage.contents import Contents, read_contents, write_contents
from citp_dask.training.faces import Chips
from citp_dask.training.people import TrainingSet
from citp_dask.training.stages import with_code_axes
from citp_dask.training.work import WorkStore, digest

LBP_POINTS, LBP_CODES = 8, 59  # the uniform patterns, and one code for all others
SIFT_BLUR = 0.8  # OpenCV's own 1.6 is meant for finding keypoints in large images
CODEBOOK_PAIRS = 200
SAMPLES_PER_CENTRE = 256


@dataclass(frozen=True)
class Lbp:
    """Regional histograms of local binary patterns in the DoG image, one for each ring's radius."""

    pattern: Pattern
    settings: DescriptorSettings

    def describe(self, face: Chip, side: str) -> list[np.ndarray]:
        pattern, filtered = self.pattern, view(face, self.pattern).filtered
        votes = edge_votes(filtered, self.settings.vote_floor)
        levels = np.rint(filtered * 1024).astype(np.int32)  # so that rounding errors count as ties
        histograms = []
        for radius in pattern.rings:
            codes = local_binary_pattern(levels, LBP_POINTS, radius, "nri_uniform").astype(
                np.uint16
            )
            histograms.append(
                regional_histograms(codes, LBP_CODES, pattern.grid, pattern.window, votes)
            )
        return [np.hstack(histograms).reshape(1, -1) ** self.settings.power]


@dataclass(frozen=True)
class Sift:
    """An upright SIFT descriptor in each region. Its 4 x 4 bins are `window` pixels wide."""

    pattern: Pattern
    settings: DescriptorSettings

    def describe(self, face: Chip, side: str) -> list[np.ndarray]:
        pattern = self.pattern
        crop = correct_gamma(
            cut(face.chip, view(face, pattern).matrix, pattern.shape), pattern.gamma
        )
        steps = np.divide(pattern.shape, pattern.grid)
        size = (pattern.window or steps.mean() / 4) / 1.5  # a bin is 1.5 keypoint sizes wide
        centres = (np.argwhere(np.ones(pattern.grid)) + 0.5) * steps - 0.5
        points = [cv2.KeyPoint(x, y, size, 0) for y, x in centres.tolist()]
        _, rows = cv2.SIFT.create(sigma=SIFT_BLUR).compute(np.rint(crop).astype(np.uint8), points)
        return [(np.asarray(rows).reshape(1, -1) / 512) ** self.settings.power]


@dataclass(frozen=True)
class Slices:
    """A channel for each column of regions, which LFDA gives a discriminant projection each."""

    whole: Lbp | Sift

    def describe(self, face: Chip, side: str) -> list[np.ndarray]:
        regions = self.whole.describe(face, side)[0].reshape(*self.whole.pattern.grid, -1)
        return [column.reshape(1, -1) for column in regions.swapaxes(0, 1)]


@dataclass(frozen=True, eq=False)
class Codebook:
    """A quantizer that knows nothing of pairs: the nearest of some k-means centres."""

    centres: np.ndarray  # float32 (code, feature)

    @property
    def n_leaves(self) -> int:
        return len(self.centres)

    def encode(self, vectors: np.ndarray, side: str) -> np.ndarray:
        nearness = vectors.astype(np.float32) @ self.centres.T
        nearness -= np.square(self.centres).sum(axis=1) / 2
        return nearness.argmax(axis=1).astype(np.uint16)


FIXED: dict[str, list[type[Lbp | Sift]]] = {"lbp": [Lbp], "sift": [Sift], "lfda": [Lbp, Sift]}


def baseline_describers(
    work: WorkStore, pairs: TrainingSet, baseline: str, settings: Settings
) -> Sequence[Describer]:
    if baseline == "kmeans":
        return [_with_codebooks(work, pairs, pattern, settings) for pattern in settings.patterns]
    kinds = FIXED[baseline]
    wholes = [kind(pattern, settings.descriptor) for pattern in settings.patterns for kind in kinds]
    return [Slices(whole) for whole in wholes] if baseline == "lfda" else wholes


def _with_codebooks(
    work: WorkStore, pairs: TrainingSet, pattern: Pattern, settings: Settings
) -> Cite:
    """The pattern's CITE descriptor, with a codebook in the place of each tree."""
    job, forest = work.job, settings.forest
    key = digest(pairs.key, pattern, forest.n_trees, forest.n_leaves, settings.seed)

    def build(group: zarr.Group) -> None:
        n = min(len(pairs), CODEBOOK_PAIRS)
        chips = pairs.chips[np.arange(n) * len(pairs) // n]
        task = partial(job.task, "fit-codebook", _centres, chips, pattern, forest.n_leaves)
        centres = job.compute([task((settings.seed, number)) for number in range(forest.n_trees)])
        write_contents(group, Contents({"centres": centres}, {}))

    centres = read_contents(work.stage(f"codebooks-{key}", build)).arrays["centres"]
    cite = Cite(pattern, settings.descriptor, list(map(Codebook, centres)))
    return with_code_axes(work, pairs, cite, digest(key, settings.descriptor))


def _centres(chips: Chips, pattern: Pattern, size: int, seed: tuple[int, int]) -> np.ndarray:
    """k-means on photos' and sketches' samples together, so that both use the same codes."""
    from sklearn.cluster import KMeans

    faces, rng = chips.read(), np.random.default_rng(seed)
    each = -(-size * SAMPLES_PER_CENTRE // len(faces))
    images = (sample_rings(view(face, pattern).filtered, pattern.rings) for face in faces)
    samples = np.vstack([rng.choice(rows, each) for rows in images]).astype(np.float32)
    size = min(size, len(np.unique(samples[: 16 * size], axis=0)))  # blank images have few
    kmeans = KMeans(size, n_init=1, max_iter=30, random_state=rng.integers(2**31))
    with threadpool_limits(1, "openmp"):  # the order of its sums would vary with the threads
        return kmeans.fit(samples).cluster_centers_
