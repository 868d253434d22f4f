"""What CITE and its rivals share: a histogram for each region of a pattern's crop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, ClassVar, Self

import cv2
import numpy as np

from citp_dask.config import SIDES, DescriptorSettings, Pattern
from citp_dask.descriptors.protocol import Channels, Descriptor, TrainingPairs
from citp_dask.features.crops import paste
from citp_dask.features.histograms import edge_votes, region_weights
from citp_dask.features.patterns import Chip, Crop, crop_face

CODE_AXES_PAIRS = 100
SUM_AND_DIFFERENCE = np.array([[1, 1], [1, -1]], np.float32)
# A region that differs from the mean face by this share of the usual amount gets half its length.
LENGTH_FLOOR = 0.3


@dataclass(frozen=True, eq=False)
class Regional(Descriptor):
    """One pattern's descriptor. A subclass supplies `histograms`.

    With `mirror`, the two halves are the sum and the difference of the descriptors of a face and of
    its mirror image. Fitting them apart equals training on mirrored people too, at a quarter of
    the cost.

    With `head`, a region holds how it differs from its side's mean face. A region that is not of
    the head, or that the image does not show, is then zero, and adds nothing to any score.
    """

    pattern: Pattern
    settings: DescriptorSettings
    code_axes: Sequence[np.ndarray] = ()  # for each channel, float32 (code, axis)
    mean_faces: Sequence[np.ndarray] = ()  # for each channel, float32 (side, view, region, axis)
    # Whether all regions of a face are brought to about one length, so that a few cannot dominate.
    evens_regions: ClassVar[bool] = True

    def crop(self, face: Chip) -> Crop:
        return crop_face(face, self.pattern)

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        """For each channel, (region, code). `votes` say how much each pixel should count."""
        raise NotImplementedError

    def mirrored_histograms(
        self, crop: Crop, votes: np.ndarray, side: str, plain: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Those of the crop's mirror image. A subclass may be able to tell them from `plain`."""
        return self.histograms(crop.mirrored(), votes[:, ::-1].copy(), side)

    def fit(self, pairs: TrainingPairs) -> Self:
        """Find the axes along which the histograms vary most, and each side's mean face."""
        if not (self.settings.code_axes or self.settings.head):
            return self
        sides = []
        for side, faces in zip(SIDES, zip(*pairs.read(CODE_AXES_PAIRS), strict=True), strict=True):
            channels, seen = self._regions(faces, side)
            sides.append([_centred(channel, _for(channel, seen)) for channel in channels])
        mean_faces, axes = [], []
        for (photo_mean, photos), (sketch_mean, sketches) in zip(*sides, strict=True):
            mean_faces.append(np.array([photo_mean, sketch_mean]))
            if self.settings.code_axes:
                axes.append(self.axes(photos, sketches).astype(np.float32, order="C"))
                mean_faces[-1] = _along(mean_faces[-1], axes[-1])
        return replace(self, code_axes=axes, mean_faces=mean_faces if self.settings.head else ())

    def axes(self, photos: np.ndarray, sketches: np.ndarray) -> np.ndarray:
        """A channel's (code, axis), from centred (pair, region, code). No axes keep the codes."""
        rows = (side.reshape(-1, side.shape[2]) for side in (photos, sketches))
        # A region's total shows the style, not the person.
        scatter = sum(x.T @ x for x in (x - x.mean(axis=1, keepdims=True) for x in rows))
        return np.linalg.eigh(np.float64(scatter))[1][:, ::-1][:, : self.settings.code_axes]

    def describe(self, faces: Sequence[Chip], side: str) -> Channels:
        channels, seen = self._regions(faces, side)
        if self.settings.head:
            channels = [
                self._evened(channel - mean[SIDES.index(side)], _for(channel, seen))
                for channel, mean in zip(channels, self.mean_faces, strict=True)
            ]
        return Channels(_halves(c).reshape(*c.shape[:2], -1) for c in channels)

    def leave_out(self, face: Chip, channels: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        if self.settings.head or face.ignored is None:
            return channels
        return self._within(1 - face.ignored, face, channels)

    def only_shown(self, face: Chip, channels: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._within(face.masks[1], face, channels) if self.settings.head else channels

    def pack(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern.model_dump(mode="json"),
            "settings": self.settings.model_dump(mode="json"),
            "code_axes": list(self.code_axes),
            "mean_faces": list(self.mean_faces),
        }

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        pattern, settings = Pattern(**state["pattern"]), DescriptorSettings(**state["settings"])
        return cls(pattern, settings, state["code_axes"], state["mean_faces"])

    def explain(self, face: Chip, terms: Sequence[np.ndarray]) -> np.ndarray | None:
        pattern, (values, weights) = self.pattern, self._by_region(terms)
        if self.settings.mirror:  # back from the sum and difference to the plain and mirrored
            values = np.tensordot(SUM_AND_DIFFERENCE / 2, values, 1)
            weights = np.tensordot(SUM_AND_DIFFERENCE, weights, 1)
        support, plain = np.zeros(face.chip.shape, np.float32), self.crop(face)
        rows, columns = map(region_weights, plain.pixels.shape, pattern.grid, [pattern.window] * 2)
        for half, crop in zip(values * weights, (plain, plain.mirrored()), strict=False):
            area = abs(np.linalg.det(crop.matrix[:, :2]))
            support += paste(rows.T @ half.sum(2) @ columns * area, crop.matrix, face.chip.shape)
        return support

    def _within(
        self, mask: np.ndarray, face: Chip, channels: Sequence[np.ndarray]
    ) -> Sequence[np.ndarray]:
        """Channels (half, feature), with each region scaled by how much of it is in the mask."""
        kept, scaled = self._shares(mask[None], self.crop(face)) ** 2, []
        for channel, mean in zip_longest(channels, self.mean_faces):
            regions = kept.shape[2] if mean is None else mean.shape[2]
            views = _halves(channel.reshape(1, len(channel), regions, -1))
            scaled.append(_halves(views * _for(views, kept) / len(channel)).reshape(channel.shape))
        return scaled

    def _by_region(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        """All channels together, (2, half, row, column, code)."""
        return np.concatenate([t.reshape(*t.shape[:2], *self.pattern.grid, -1) for t in terms], -1)

    def _regions(self, faces: Sequence[Chip], side: str) -> tuple[list[np.ndarray], np.ndarray]:
        """Each channel's (face, view, region, code or axis), and how much each region counts.

        The views are the crop and, with `mirror`, its mirror image.
        """
        settings, described, seen = self.settings, [], []
        for face in faces:
            crop = self.crop(face.head if settings.head else face)
            votes = edge_votes(crop.filtered, settings.vote_floor)
            views = [self.histograms(crop, votes, side)]
            if settings.mirror:
                views.append(self.mirrored_histograms(crop, votes, side, views[0]))
            own = [np.array(channel) ** settings.power for channel in zip(*views, strict=True)]
            described.append(list(map(_along, own, self.code_axes)) if self.code_axes else own)
            if settings.head:
                of_head, shown = self._shares(face.masks, crop)
                seen.append(of_head * shown**2)
        channels = [np.array(channel) for channel in zip(*described, strict=True)]
        return channels, np.array(seen) if seen else np.ones((1, 1, 1, 1), np.float32)

    def _shares(self, masks: np.ndarray, crop: Crop) -> np.ndarray:
        """How much of each region lies in each mask of any size, (mask, view, region, 1)."""
        grid, shape = self.pattern.grid, np.array(crop.pixels.shape[::-1])
        # From a mask's pixels to the chip's, to the crop's, and to 2 x 2 points in each region.
        step, scale = Chip.WIDTH / masks.shape[2], 2 * np.array(grid[::-1]) / shape
        matrix = crop.matrix @ [[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]]
        matrix = scale[:, None] * matrix
        matrix[:, 2] += (scale - 1) / 2
        size, border = (2 * grid[1], 2 * grid[0]), cv2.BORDER_REPLICATE
        points = (cv2.warpAffine(mask, matrix, size, borderMode=border) for mask in masks)
        shares = np.array([cv2.resize(p, grid[::-1], interpolation=cv2.INTER_AREA) for p in points])
        views = [shares, shares[:, :, ::-1]][: 1 + self.settings.mirror]
        return np.stack(views, 1).reshape(len(masks), len(views), -1, 1)

    def _evened(self, differences: np.ndarray, seen: np.ndarray) -> np.ndarray:
        if not self.evens_regions:
            return differences * seen
        lengths = np.sqrt(np.einsum("...a,...a", differences, differences))[..., None]
        usual = (lengths * seen).sum(2, keepdims=True) / (seen.sum(2, keepdims=True) + 1e-6)
        return differences * (seen / (lengths + LENGTH_FLOOR * usual + np.float32(1e-12)))


def _for(channel: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`seen` for a channel that has every region, or a single one for the whole face."""
    return seen if channel.shape[2] > 1 else seen.mean(axis=2, keepdims=True)


def _halves(views: np.ndarray) -> np.ndarray:
    """The sum and the difference of two views, (face, view, ...). One view stays as it is."""
    if views.shape[1] == 1:
        return views
    return np.stack([views[:, 0] + views[:, 1], views[:, 0] - views[:, 1]], 1)


def _along(histograms: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return histograms @ axes if axes.size else histograms


def _centred(histograms: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean face (view, region, code), and how what was seen differs (face, region, code)."""
    # A face and its mirror image are equally likely, so the two views have one mean.
    weights = np.broadcast_to(seen + np.float32(1e-4), (*histograms.shape[:3], 1))[..., 0]
    mean = np.einsum("fvr,fvrc->rc", weights / weights.sum(axis=(0, 1)), histograms)
    rest = (histograms[:, 0] - mean) * weights[:, 0, :, None]
    return np.array([mean] * histograms.shape[1]), rest
