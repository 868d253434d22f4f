"""What a pattern sees of a face: its filtered crop, and the pixel pairs of two faces."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from citp_dask.config import Pattern, SampleSettings
from citp_dask.faces import visibility
from citp_dask.faces.chips import CHIP_SHAPE, Face
from citp_dask.faces.geometry import apply
from citp_dask.features.crops import crop_matrix, cut
from citp_dask.features.pairing import pair_by_flow, pair_by_landmarks, pair_in_place
from citp_dask.features.sampling import correct_gamma, difference_of_gaussians, sample_rings


@dataclass(frozen=True, eq=False)
class Chip:
    """An aligned face, as descriptors get it. Masks are like the chip, from 0 to 1, or None."""

    chip: np.ndarray  # float32 (256, 224): grey levels from 0 to 255
    points: np.ndarray  # as in `Face`
    visible: np.ndarray | None = None  # what lies inside the image, if not all does
    ignored: np.ndarray | None = None  # what the user left out
    WIDTH: ClassVar[int] = CHIP_SHAPE[1]

    @classmethod
    def of(cls, face: "Face | Chip") -> "Chip":
        if isinstance(face, Chip):
            return face
        visible = visibility.inside(face.outline)
        return cls(face.chip.astype(np.float32), face.points, visible, face.ignored)

    @cached_property
    def shown(self) -> np.ndarray:
        """What is visible and not ignored."""
        shown = np.ones(CHIP_SHAPE, np.float32) if self.visible is None else self.visible
        return shown if self.ignored is None else shown * (1 - self.ignored)

    @cached_property
    def head(self) -> "Chip":
        """The same face with all but what is shown of its head blurred away."""
        known = visibility.head(self.points, rim=True) * self.shown
        return Chip(visibility.fill(self.chip.astype(np.float32), known), self.points)

    @cached_property
    def masks(self) -> np.ndarray:
        """The head, and what is shown, at a quarter of the chip's size."""
        full = visibility.head(self.points), self.shown
        return np.array(
            [cv2.blur(cv2.resize(mask, None, fx=0.25, fy=0.25), (3, 3)) for mask in full]
        )

    @property
    def hidden(self) -> float:
        """The share of the head that is not shown."""
        head, shown = self.masks
        return 1 - float(np.vdot(head, shown) / max(head.sum(), 1e-6))


class Crop(NamedTuple):
    """What a pattern sees of a face."""

    matrix: np.ndarray  # from the chip to the crop
    pixels: np.ndarray  # after gamma correction
    filtered: np.ndarray  # the DoG image

    def mirrored(self) -> "Crop":
        flipped = [0, 0, self.filtered.shape[1] - 1] - self.matrix[0]
        matrix = np.array([flipped, self.matrix[1]])
        return Crop(matrix, cv2.flip(self.pixels, 1), cv2.flip(self.filtered, 1))


def crop_face(face: Chip, pattern: Pattern) -> Crop:
    matrix = crop_matrix(
        face.points,
        face.chip.shape,
        pattern.shape,
        fit=pattern.fit,
        zoom=pattern.zoom,
        shift=pattern.shift,
    )
    crop = correct_gamma(cut(face.chip, matrix, pattern.shape), pattern.gamma)
    return Crop(matrix, crop, difference_of_gaussians(crop, pattern.dog))


def sample_pairs(
    photo: Chip, sketch: Chip, pattern: Pattern, settings: SampleSettings, mirror: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """int8 (pixels, feature) for each side, such that equal rows show the same place."""
    crops = [crop_face(photo, pattern), crop_face(sketch, pattern)]
    crops = [side.mirrored() for side in crops] if mirror else crops
    if settings.pairing == "flow":
        index = pair_by_flow(crops[0].filtered, crops[1].filtered)
    elif settings.pairing == "landmarks":
        points = [apply(c.matrix, f.points) for f, c in zip((photo, sketch), crops, strict=True)]
        index = pair_by_landmarks(points[0], points[1], pattern.shape)
    else:
        index = pair_in_place(pattern.shape)
    samples = [sample_rings(side.filtered, pattern.rings) for side in crops]
    return samples[0].take(index, axis=0), samples[1]
