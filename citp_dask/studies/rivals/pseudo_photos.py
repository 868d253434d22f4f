"""Matching by synthesis: a sketch becomes a pseudo-photo, and a matcher of photos does the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from citp_dask.config import INT8_MAX, Pattern
from citp_dask.descriptors.protocol import Descriptor, TrainingPairs
from citp_dask.features.patterns import Chip, crop_face
from citp_dask.studies.rivals.learned import LearnedEncoding
from citp_dask.studies.rivals.random_lda import RandomLda
from citp_dask.studies.rivals.synthesis import Synthesizer

MAX_PAIRS = 1000  # Time grows as the square of their number.
SPREAD = 24  # the standard deviation of every face's grey levels, which leaves room in int8


@dataclass(frozen=True, eq=False)
class PseudoPhotos(Descriptor):
    """The matcher learns from each training photo and the pseudo-photo of its sketch.

    That is made without the pair's own patches, or it would be the photo itself.
    """

    pattern: Pattern
    matcher: RandomLda | LearnedEncoding
    pairs: Sequence[np.ndarray] = ()  # for each side, int8 (pair, height, width)

    def fit(self, pairs: TrainingPairs) -> Self:
        photos, sketches = map(self.crops, zip(*pairs.read(MAX_PAIRS), strict=True))
        made = Synthesizer(photos, sketches).pseudo_photos()
        matcher = self.matcher.fit(photos, made, np.random.default_rng(pairs.seed))
        return replace(self, matcher=matcher, pairs=(photos, sketches))

    def describe(self, faces: Sequence[Chip], side: str) -> np.ndarray:
        images = self.crops(faces)
        if side == "sketch":
            images = Synthesizer(self.pairs[0], self.pairs[1]).pseudo_photos(images)
        return self.matcher.embed(images)

    def crops(self, faces: Sequence[Chip]) -> np.ndarray:
        """With one mean and contrast in the face, so that different people's patches fit."""
        pixels = np.array([crop_face(face, self.pattern).pixels for face in faces])
        height, width = self.pattern.shape
        middle = pixels[:, height // 3 : -height // 5, width // 4 : -width // 4]
        gain = SPREAD / (middle.std(axis=(1, 2), keepdims=True) + 1)
        pixels = (pixels - middle.mean(axis=(1, 2), keepdims=True)) * gain
        return np.rint(pixels).clip(-INT8_MAX, INT8_MAX).astype(np.int8)

    def pack(self) -> dict[str, Any]:
        return {"matcher": vars(self.matcher), "pairs": self.pairs}

    def unpack(self, state: dict[str, Any]) -> Self:  # type: ignore[override]
        matcher = replace(self.matcher, **state["matcher"])
        return replace(self, matcher=matcher, pairs=state["pairs"])
