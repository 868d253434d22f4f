"""Descriptors and a classifier together: from aligned faces to scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from citp_dask.confidence.population import Usual
from citp_dask.descriptors.protocol import Descriptor, describe
from citp_dask.descriptors.regional import Regional
from citp_dask.faces.chips import Face
from citp_dask.features.patterns import Chip
from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Classifier
from citp_dask.matching.partial_faces import LEAST_HIDDEN, Channels, Focus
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
        counts = []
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
            counts.append(len(own))
        parts = self.classifier.coordinates(channels, index)
        if side == "sketch" and self._focus:
            for i in (i for i, chip in enumerate(chips) if chip.hidden > LEAST_HIDDEN):
                shown = partial(self._only_shown, chips[i], counts)
                focused = self._focus.on(shown, [part[i] for part in parts])
                for part, z in zip(parts, focused, strict=True):
                    part[i] = z
        return parts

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

    def usual(self, sketches: np.ndarray) -> Usual:
        """What a search with the templates of one person's sketches is judged against."""
        (centre, spread), raw = self.calibration.raw, self.classifier.raw_scores
        mirrored = all(isinstance(each, Regional) for each in self.descriptors)
        return Usual(
            self.calibration.usual[1],
            spread,
            lambda photos: raw(sketches, photos, mirrored).mean(axis=0) - centre,
        )

    def far(self, scores: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The share of strangers who score as high, and whether that is an upper bound.

        It holds among people and images like the training's. For any others, see `verify`.
        """
        return self.calibration.far(np.asarray(scores, np.float64))

    @cached_property
    def _focus(self) -> Focus | None:
        heads = (isinstance(each, Regional) and each.settings.head for each in self.descriptors)
        return Focus(self.classifier) if any(heads) else None

    def _only_shown(self, face: Chip, counts: list[int], channels: Channels) -> Channels:
        """`counts` are the descriptors' numbers of channels."""
        rest = iter(channels)
        owned = zip(self.descriptors, counts, strict=True)
        return [c for each, n in owned for c in each.only_shown(face, list(islice(rest, n)))]
