"""Kernel coupled spectral regression (Lei and Li 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.linalg

from citp_dask.config import SIDES
from citp_dask.descriptors.lbp import Lbp
from citp_dask.descriptors.protocol import Descriptor, TrainingPairs, describe
from citp_dask.descriptors.regional import Regional
from citp_dask.descriptors.sift import Sift
from citp_dask.features.histograms import region_weights
from citp_dask.features.patterns import Chip, Crop

MAX_PAIRS = 1000  # Memory grows as the square of their number, and time as the cube.
JITTER = 1e-11  # Copies of an image make a kernel matrix singular.


class Intensity(Regional):
    """Each region's grey level, as a share of the crop's contrast above its darkest pixel."""

    evens_regions = False

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        pattern, pixels = self.pattern, crop.pixels
        rows, columns = map(region_weights, pattern.shape, pattern.grid, [pattern.window] * 2)
        return [(rows @ (pixels - pixels.min()) @ columns.T).reshape(-1, 1) / (pixels.std() + 1)]


FEATURES: dict[str, type[Regional]] = {"intensity": Intensity, "lbp": Lbp, "sift": Sift}


@dataclass(frozen=True, eq=False)
class KernelCsr(Descriptor):
    """A kernel regression for each side, from features to one embedding of the training people.

    Each side's features are centred on their own mean and scaled to a mean square length of one.
    The kernel is exp(-`gamma` * squared distance). `coupled_regression` has the two penalties.
    """

    features: Sequence[Regional]
    gamma: float = 0.02
    ridge: float = 1e-6
    coupling: float = 3e-5
    means: Sequence[np.ndarray] = ()  # for each side, float32 (feature,)
    scales: Sequence[float] = ()
    examples: Sequence[np.ndarray] = ()  # for each side, float32 (pair, feature)
    coefficients: Sequence[np.ndarray] = ()  # for each side, (pair, axis)

    def fit(self, pairs: TrainingPairs) -> Self:
        fitted = replace(self, features=[each.fit(pairs) for each in self.features])
        sides = list(map(fitted._vectors, zip(*pairs.read(MAX_PAIRS), strict=True), SIDES))
        means = [x.mean(axis=0) for x in sides]
        scales = [float(np.sqrt(x.var(axis=0).sum())) or 1.0 for x in sides]
        examples = [(x - mean) / scale for x, mean, scale in zip(sides, means, scales, strict=True)]
        both = np.vstack(examples)
        # Every pair is a class. The graph of LDA then has these eigenvectors besides the constant.
        embedding = scipy.linalg.helmert(len(examples[0])).T
        kernel = gaussian_kernel(both, both, self.gamma)
        solved = coupled_regression(kernel, embedding, self.ridge, self.coupling)
        return replace(fitted, means=means, scales=scales, examples=examples, coefficients=solved)

    def describe(self, faces: Sequence[Chip], side: str) -> np.ndarray:
        s = SIDES.index(side)
        x = (self._vectors(faces, side) - self.means[s]) / self.scales[s]
        return gaussian_kernel(x, self.examples[s], self.gamma) @ self.coefficients[s]

    def pack(self) -> dict[str, Any]:
        names = {kind: name for name, kind in FEATURES.items()}
        return vars(self) | {"features": [(names[type(f)], f.pack()) for f in self.features]}

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        features = [FEATURES[name].unpack(own) for name, own in state["features"]]
        return replace(cls(**state), features=features)

    def _vectors(self, faces: Sequence[Chip], side: str) -> np.ndarray:
        channels = (channel for each in self.features for channel in describe(each, faces, side))
        return np.hstack([channel.reshape(len(faces), -1) for channel in channels])


def gaussian_kernel(a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
    """float64 (len(a), len(b))."""
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(a.astype(np.float64), b.astype(np.float64), gamma)


def coupled_regression(
    kernel: np.ndarray, targets: np.ndarray, ridge: float, coupling: float
) -> list[np.ndarray]:
    """Each side's coefficients (pair, axis), for the kernel of all photos and then all sketches.

    With P and S the two sides' projections in the kernel's feature space, they minimize each side's
    mean squared error from `targets` (pair, axis), plus
    `ridge` * (|P|^2 + |S|^2) + `coupling` * |P - S|^2.
    """
    n = len(targets)
    photo, cross, sketch = kernel[:n, :n], kernel[:n, n:], kernel[n:, n:]
    own = [k @ k / n + (ridge + coupling) * k + JITTER * np.eye(n) for k in (photo, sketch)]
    system = np.block([[own[0], -coupling * cross], [-coupling * cross.T, own[1]]])
    wanted = np.vstack([photo @ targets, sketch @ targets]) / n
    return np.split(scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), wanted), 2)
