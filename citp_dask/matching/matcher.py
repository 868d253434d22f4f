"""Descriptors and a classifier together: from aligned faces to scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from citp_dask.descriptors.protocol import Descriptor, describe
from citp_dask.faces.chips import Face
from citp_dask.features.patterns import Chip
from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Classifier
from citp_dask.trees.tree import side_index

BATCH = 32


@dataclass(frozen=True, eq=False, repr=False)
class Matcher:
    descriptors: Sequence[Descriptor]
    classifier: Classifier
    calibration: Calibration

    @property
    def template_size(self) -> int:
        """In bytes."""
        return sum(self.classifier.sizes)

    def coordinates(self, faces: Sequence[Face | Chip], side: str) -> list[np.ndarray]:
        """Each part's (face, axis) before rounding, for faces of one side: "photo" or "sketch"."""
        index, chips = side_index(side), list(map(Chip.of, faces))
        channels: list[np.ndarray] = []
        for descriptor in self.descriptors:
            own = describe(descriptor, chips, side)
            projections = self.classifier.projections[len(channels) :][: len(own)]
            means = [projection.mean[index] for projection in projections]
            for i in (i for i, chip in enumerate(chips) if chip.ignored is not None):
                centred = [channel[i] - mean for channel, mean in zip(own, means, strict=True)]
                kept = descriptor.leave_out(chips[i], centred)
                for channel, mean, rest in zip(own, means, kept, strict=True):
                    channel[i] = mean + rest
            channels += own
        return self.classifier.coordinates(channels, index)

    def templates(self, faces: Sequence[Face | Chip], side: str) -> np.ndarray:
        """int8 (face, template_size), for faces of one side: "photo" or "sketch"."""
        templates = np.empty((len(faces), self.template_size), np.int8)
        for start in range(0, len(faces), BATCH):
            coordinates = self.coordinates(faces[start : start + BATCH], side)
            templates[start : start + BATCH] = self.classifier.templates(coordinates)
        return self.classifier.damped(templates) if side == "photo" else templates

    def compare(self, sketches: np.ndarray, photos: np.ndarray) -> np.ndarray:
        """Scores (sketch, photo) from templates. Higher is more alike."""
        return self.scorer(sketches)(photos)

    def scorer(self, sketches: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """`compare` with the sketches given once, for photos that come in batches."""
        return self.classifier.scorer(sketches)

    def far(self, scores: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The share of strangers who score as high, and whether that is an upper bound.

        It holds among people and images like the training's. For any others, see `verify`.
        """
        return self.calibration.far(np.asarray(scores, np.float64))
