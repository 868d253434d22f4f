"""Finding a face on which a mask or a scarf may be drawn.

The detector misses such a face, takes it for upside down, or puts its eyes on the mask's edge. So
it is looked for upright, and every close look has a plain nose and mouth drawn in.
"""

from contextlib import suppress

import cv2
import numpy as np

from citp_dask.faces.detector import Detection
from citp_dask.faces.geometry import apply, similarity
from citp_dask.faces.locate import FACE_SHAPE, SURE, Locator, NoFaceError, Survey, View

_EYES = np.array([[40.0, 40.0], [80.0, 40.0]])  # in the cut where the irises are looked for
_IRIS, _DOUBT = 3.5, 5.0  # an iris's radius there, and the detector's error
_TYPICAL = FACE_SHAPE * [1, 0.95]


class MaskedLocator(Locator):
    def locate(self, choice: int | None) -> np.ndarray:
        # An artist may also have drawn what the witness did not see, and then nothing is hidden.
        if not any(face.score >= SURE for face in self.faces(choice)):
            with suppress(NoFaceError):
                eyes = self._irises(_Unmasking(**vars(self)).locate(choice)[:2])
                return apply(similarity(_TYPICAL[:2], eyes), _TYPICAL)
        return super().locate(choice)

    def _irises(self, eyes: np.ndarray) -> np.ndarray:
        """The dark spot that is nearest to each of these points."""
        frame = similarity(_EYES, eyes)
        pixels = self.image.cut(frame, (80, 120)).astype(np.float32)
        spots, around = (cv2.GaussianBlur(pixels, (0, 0), n * _IRIS) for n in (1, 2))
        places = np.indices(pixels.shape)[::-1].reshape(2, -1).T
        near = np.exp(-np.square(places - _EYES[:, None]).sum(axis=2) / (2 * _DOUBT**2))
        weights = ((around - spots).clip(0.01).ravel() * near) ** 6
        return apply(frame, weights @ places / weights.sum(axis=1, keepdims=True))


class _Unmasking(Locator):
    def _survey(self, survey: Survey, turns: int) -> list[Detection]:
        return [] if turns else super()._survey(survey, turns)

    def _view(self, frame: np.ndarray, view: View) -> np.ndarray:
        pixels = super()._view(frame, view).astype(np.float32)
        y, x = (np.indices(pixels.shape, np.float32) - (view.side - 1) / 2 - view.shift) / view.unit

        def spots(across: float, down: float, width: float, height: float) -> np.ndarray:
            return np.exp(-(((abs(x) - across) / width) ** 2) - ((y - down) / height) ** 2)

        cheeks = np.median(pixels[(abs(x) < 0.6) & (abs(y + 0.31) < 0.09)])
        drawn = cheeks * (
            1 - 0.55 * spots(0, 0.7, 0.45, 0.06) - 0.3 * spots(0.15, 0.28, 0.12, 0.05)
        )
        in_jaw = 1 - np.hypot(x / 1.05, (y + 0.25) / 1.75)
        share = (8 * (y + 0.1)).clip(0, 1) * (8 * in_jaw).clip(0, 1)
        return (pixels + share * (drawn - pixels)).astype(np.uint8)
