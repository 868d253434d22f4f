"""What CITE and its rivals share: a histogram for each region of a pattern's crop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from citp_dask.config import SIDES, DescriptorSettings, Pattern
from citp_dask.descriptors.protocol import Channels, Descriptor, TrainingPairs
from citp_dask.features.crops import paste
from citp_dask.features.histograms import edge_votes, region_weights
from citp_dask.features.patterns import Chip, Crop, crop_face

CODE_AXES_PAIRS = 100
SUM_AND_DIFFERENCE = np.array([[1, 1], [1, -1]], np.float32)


@dataclass(frozen=True, eq=False)
class Regional(Descriptor):
    """One pattern's descriptor. A subclass supplies `histograms`.

    With `mirror`, the two halves are the sum and the difference of the descriptors of a face and of
    its mirror image. Fitting them apart equals training on mirrored people too, at a quarter of
    the cost.
    """

    pattern: Pattern
    settings: DescriptorSettings
    code_axes: Sequence[np.ndarray] = ()  # for each channel, float32 (code, axis)

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        """For each channel, (region, code). `votes` say how much each pixel should count."""
        raise NotImplementedError

    def fit(self, pairs: TrainingPairs) -> Self:
        """Shorten each histogram to the axes along which the pairs' histograms vary most."""
        if not self.settings.code_axes:
            return self
        scatters = []
        for side, faces in zip(SIDES, zip(*pairs.read(CODE_AXES_PAIRS), strict=True), strict=True):
            channels = zip(*(self._regions(face, side, False)[0] for face in faces), strict=True)
            scatters.append([_scatter(np.array(channel)) for channel in channels])
        axes = [np.linalg.eigh(a + b)[1][:, ::-1] for a, b in zip(*scatters, strict=True)]
        size = self.settings.code_axes
        return replace(self, code_axes=[a[:, :size].astype(np.float32, order="C") for a in axes])

    def describe(self, faces: Sequence[Chip], side: str) -> Channels:
        mirror = self.settings.mirror
        described = (zip(*self._regions(face, side, mirror), strict=True) for face in faces)
        channels = (np.array(channel) for channel in zip(*described, strict=True))
        if mirror:
            channels = (np.stack([c[:, 0] + c[:, 1], c[:, 0] - c[:, 1]], 1) for c in channels)
        return Channels(channel.reshape(*channel.shape[:2], -1) for channel in channels)

    def pack(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern.model_dump(mode="json"),
            "settings": self.settings.model_dump(mode="json"),
            "code_axes": list(self.code_axes),
        }

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        pattern, settings = Pattern(**state["pattern"]), DescriptorSettings(**state["settings"])
        return cls(pattern, settings, state["code_axes"])

    def explain(self, face: Chip, terms: Sequence[np.ndarray]) -> np.ndarray:
        pattern, (values, weights) = self.pattern, self._by_region(terms)
        if self.settings.mirror:  # back from the sum and difference to the plain and mirrored
            values = np.tensordot(SUM_AND_DIFFERENCE / 2, values, 1)
            weights = np.tensordot(SUM_AND_DIFFERENCE, weights, 1)
        rows, columns = map(region_weights, pattern.shape, pattern.grid, [pattern.window] * 2)
        support, plain = np.zeros(face.chip.shape, np.float32), crop_face(face, pattern)
        for half, crop in zip(values * weights, (plain, plain.mirrored()), strict=False):
            area = abs(np.linalg.det(crop.matrix[:, :2]))
            support += paste(rows.T @ half.sum(2) @ columns * area, crop.matrix, face.chip.shape)
        return support

    def _by_region(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        """All channels together, (2, half, row, column, code)."""
        return np.concatenate([t.reshape(*t.shape[:2], *self.pattern.grid, -1) for t in terms], -1)

    def _regions(self, face: Chip, side: str, mirror: bool) -> list[list[np.ndarray]]:
        """For the crop, and then its mirror image, each channel's (region, code or axis)."""
        crop = crop_face(face, self.pattern)
        votes = edge_votes(crop.filtered, self.settings.vote_floor)
        crops = [(crop, votes), *([(crop.mirrored(), votes[:, ::-1].copy())] if mirror else [])]
        halves = [[h**self.settings.power for h in self.histograms(*one, side)] for one in crops]
        return [list(map(np.matmul, h, self.code_axes)) if self.code_axes else h for h in halves]


def _scatter(histograms: np.ndarray) -> np.ndarray:
    """(code, code), from (face, region, code)."""
    rows = (histograms - histograms.mean(axis=0)).reshape(-1, histograms.shape[2])
    rows -= rows.mean(axis=1, keepdims=True)  # A region's total shows the style, not the person.
    return (rows.T @ rows).astype(np.float64)
