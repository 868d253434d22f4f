"""Find the one face that an image is of, and place its landmarks.

One pass of the detector places points too roughly to match by. So a survey of the whole image only
finds the face, and the points are the mean over several upright views and their mirror images.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces.detector import Detection, Engine, detect, run_in_onnxruntime, run_in_opencv
from citp_dask.faces.geometry import Pyramid, apply, similarity, step


class NoFaceError(ImageError):
    """The detector found nothing, as against finding several faces."""


class View(NamedTuple):
    """A square cut around a face: pixels to a unit of `FACE_SHAPE`, its side, and the offset."""

    unit: int
    side: int
    shift: int


class Survey(NamedTuple):
    """A square cut around a whole image: its side, and how many of its pixels the image spans."""

    side: int
    fill: int


@dataclass(frozen=True)
class Method:
    """A way of using the detector. A model keeps to the one that it was trained with."""

    engine: Engine
    first_view: View  # confirms a survey's find, and turns it upright
    # The detector's errors depend on a face's size and place in its grid, so views differ in both.
    views: tuple[View, ...]
    sharp: bool  # views are interpolated cubically, and blurs are worked out in full
    refines: bool = False  # doubtful finds are checked, and each view is framed by those before
    glance: Survey | None = None  # a coarse survey, which is enough for a plain portrait
    close_ups: tuple[Survey, ...] = ()  # tried together where no face is likely
    straightens: bool = False  # a sheet that was photographed at an angle is looked for
    masked: bool = False  # the lower face may be hidden


# By the `detection` setting.
METHODS = {
    1: Method(
        run_in_opencv,
        View(30, 128, 0),
        (View(24, 96, -8), View(30, 128, -8), View(76, 224, 5)),
        sharp=True,
    ),
    2: Method(
        run_in_onnxruntime,
        View(30, 96, 0),
        (View(76, 192, 5), View(30, 128, -8)),
        sharp=False,
        refines=True,
        glance=Survey(160, 128),
        close_ups=(Survey(96, 80), Survey(224, 208), Survey(288, 256)),
        straightens=True,
    ),
}
LATEST = max(METHODS)

# Eyes, nose and mouth corners of a face, in units of about the distance between its eyes.
FACE_SHAPE = np.array([[-0.5, -0.55], [0.5, -0.55], [0, 0.05], [-0.42, 0.55], [0.42, 0.55]])
_MIRRORED = [1, 0, 2, 4, 3]
_SETTLED = math.radians(2.5)
# The detector puts eyes this share of their distance below where people mark them.
_EYE_BIAS = 0.045

# The surveys run until one suffices: a portrait or a tight crop, then ever smaller faces.
_SURVEYS = ((Survey(320, 256), Survey(160, 80)), (Survey(640, 608),), (Survey(1280, 1248),))
# A survey may miss faces of fewer pixels than this, so it cannot say that one is alone.
_SMALL = 24
# Upside-down faces score up to about 0.87, so only a score above that settles the orientation.
SURE, _LIKELY, _POSSIBLE = 0.885, 0.75, 0.55
_CONFIRMED = 0.65
_AGREED = 0.42  # for the mean of the close-ups
_TURN_PENALTY = 0.04
# A finer survey that sees a face about as well as a coarser one sees more of its rivals.
_FINER_BONUS = 0.05
_SIMILAR_SIZE = 0.7

_GIVE_LANDMARKS = "give its landmarks (eye centres and mouth centre)"


@dataclass(frozen=True)
class Locator:
    """The detector at work on one image."""

    image: Pyramid
    detector: bytes
    method: Method

    def faces(self, choice: int | None) -> list[Detection]:
        # Faces are numbered among all that there are, and a glance misses the small ones.
        return (choice is None and self._glance()) or self._find()

    def locate(self, choice: int | None) -> np.ndarray:
        """Return the eyes, nose and mouth corners (5, 2) of the dominant or the chosen face."""
        faces, views = self.faces(choice), self.method.views
        if self.method.refines:
            faces = [face for face in faces if face.score >= _LIKELY or self._confirmed(face)]
        score = max((face.score for face in faces), default=0.0)
        if score < _LIKELY and (close_up := self._close_up()) and close_up.score > score:
            faces, views = [close_up], ()  # the usual views have just failed on it
        face, seen = _choose(faces, choice), []
        for view in views:
            if look := self._look(face, view):
                seen.append(look.points)
                if self.method.refines:
                    face = replace(face, points=np.mean(seen, axis=0))
        points = np.mean(seen or [face.points], axis=0)
        across = points[1] - points[0]
        points[:2] += _EYE_BIAS * np.array([across[1], -across[0]])
        return points

    def _confirmed(self, face: Detection) -> bool:
        """Whether a doubtful find is a face. Leaves and windows give tiny or turned ones."""
        across, down = face.points[1] - face.points[0]
        if face.size >= 2 * _SMALL and across > abs(down):
            return True  # a spare drawing, or a hidden face, never scores well
        look = self._look(face, max(self.method.views))
        return look is not None and look.score >= _CONFIRMED

    def _glance(self) -> list[Detection]:
        """Return the faces of a portrait: one of them is large, and surely upright."""
        if (survey := self.method.glance) is None:
            return []
        faces = self._survey(survey, 0)
        least = _SMALL / _SIMILAR_SIZE * max(self.image.shape) / survey.fill
        return faces if any(face.score >= SURE and face.size >= least for face in faces) else []

    def _find(self) -> list[Detection]:
        """Return the faces, left to right, in the orientation where they look most like faces."""
        best: list[Detection] = []
        best_score = 0.0
        for fineness, surveys in enumerate(_SURVEYS):
            for turns, survey in ((t, survey) for t in (0, 1, 3, 2) for survey in surveys):
                faces = self._survey(survey, turns)
                score = max((face.score for face in faces), default=0.0)
                merit = score - _TURN_PENALTY * (turns > 0) + _FINER_BONUS * fineness
                if faces and merit > best_score:
                    best, best_score = faces, merit
                if score >= SURE:
                    break
            pixel = max(self.image.shape) / surveys[0].fill
            plain = any(face.score >= _LIKELY and face.size >= _SMALL * pixel for face in best)
            if plain or pixel <= 1:
                break
        return best

    def _close_up(self) -> Detection | None:
        """Find an upright face that fills the image, however odd its proportions: a caricature.

        The detector is more lenient with large faces, and on a plain ground. No single pass is
        believed, so the score is the mean of several, in which a miss counts as 0.
        """
        finds = []
        for survey in self.method.close_ups:
            frame = self._frame(survey, 0)
            pixels = self._cut(frame, survey.side)
            x, y = frame[:, 2:] + step(frame) * np.arange(survey.side)
            pixels[(y < 0) | (y >= self.image.shape[0])] = 128
            pixels[:, (x < 0) | (x >= self.image.shape[1])] = 128
            plain, flipped = detect(self.detector, _with_mirror(pixels), self.method.engine)
            for found in plain[:1] + [_mirrored(face, survey.side) for face in flipped[:1]]:
                finds.append(found.moved(frame))
        finds = [found for found in finds if found.size >= min(self.image.shape) / 2]
        if not finds:
            return None
        best = max(finds, key=lambda found: found.score)
        same = [found for found in finds if math.dist(found.centre, best.centre) < best.size / 4]
        scores = np.array([found.score for found in same])
        points = np.average([found.points for found in same], axis=0, weights=scores**4)
        score = scores.sum() / (2 * len(self.method.close_ups))
        return Detection(points, best.size, score) if score >= _AGREED else None

    def _frame(self, survey: Survey, turns: int) -> np.ndarray:
        turn = max(self.image.shape) / survey.fill * 1j**turns
        shift = complex(*self.image.shape[::-1]) / 2 - turn * complex(survey.side, survey.side) / 2
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def _survey(self, survey: Survey, turns: int) -> list[Detection]:
        """Detect in the whole image, turned by quarters, and take a closer look at each find."""
        frame = self._frame(survey, turns)
        faces: list[Detection] = []
        for found in self._detect(self._cut(frame, survey.side)[None])[0]:
            face = self._straighten(replace(found.moved(frame), score=found.score - 0.2))
            repeated = any(np.linalg.norm(face.centre - f.centre) < 0.4 * f.size for f in faces)
            if face.score >= _POSSIBLE and not repeated:
                faces.append(face)
        likely = [face for face in faces if face.score >= _LIKELY]
        return sorted(likely or faces, key=lambda face: face.centre @ frame[:, 0])

    def _straighten(self, face: Detection) -> Detection:
        """Look again until the face stops turning: the detector sees only part of a tilt."""
        for _ in range(6):
            before, face = face, self._look(face, self.method.first_view) or face
            cosine, sine = similarity(before.points, face.points)[:, 0]
            if abs(math.atan2(sine, cosine)) < _SETTLED:
                break
        return face

    def _look(self, face: Detection, view: View) -> Detection | None:
        """Detect the face again, upright and mirrored. Disagreement of the two lowers its score."""
        expected = FACE_SHAPE * view.unit + (view.side - 1) / 2 + view.shift
        frame, centre = similarity(expected, face.points), expected.mean(0)
        plain, flipped = self._detect(_with_mirror(self._view(frame, view)))
        mirrored = [_mirrored(found, view.side) for found in flipped]
        one, other = [
            next((found for found in finds if math.dist(found.centre, centre) < view.unit), None)
            for finds in (plain, mirrored)
        ]
        if one is None or other is None:
            return None
        disagreement = np.linalg.norm(one.points - other.points, axis=1).mean() / view.unit
        score = (one.score + other.score - disagreement) / 2
        return Detection(apply(frame, (one.points + other.points) / 2), face.size, score)

    def _view(self, frame: np.ndarray, view: View) -> np.ndarray:
        return self._cut(frame, view.side)

    def _cut(self, frame: np.ndarray, side: int) -> np.ndarray:
        return self.image.cut(frame, (side, side), 0.75, self.method.sharp)

    def _detect(self, images: np.ndarray) -> list[list[Detection]]:
        """Detect; and where nothing is clear, again with the contrast that faint pencil lacks."""
        finds = detect(self.detector, images, self.method.engine)
        for i, faces in enumerate(finds):
            if _best(faces) < _LIKELY:
                values = images[i].astype(np.float32)
                stretched = (values - values.mean()) * (60 / max(values.std(), 1)) + 150
                [again] = detect(self.detector, stretched.clip(0, 255)[None], self.method.engine)
                finds[i] = max(faces, again, key=_best)
        return finds


def _with_mirror(pixels: np.ndarray) -> np.ndarray:
    return np.stack([pixels, pixels[:, ::-1]])


def _mirrored(face: Detection, side: int) -> Detection:
    return Detection(face.points[_MIRRORED] * [-1, 1] + [side - 1, 0], face.size, face.score)


def _best(faces: list[Detection]) -> float:
    return faces[0].score if faces else 0


def _choose(faces: list[Detection], choice: int | None) -> Detection:
    if not faces:
        raise NoFaceError(f"no face was found. Crop the image to the head, or {_GIVE_LANDMARKS}.")
    places = ", ".join(
        f"{number} at ({face.centre[0]:.0f}, {face.centre[1]:.0f})"
        for number, face in enumerate(faces[:12], 1)
    )
    if choice is not None:
        if not 1 <= choice <= len(faces):
            raise ImageError(f"there is no face {choice}. The faces are: {places}.")
        return faces[choice - 1]
    largest = max(faces, key=lambda face: face.size)
    if sum(face.size >= _SIMILAR_SIZE * largest.size for face in faces) > 1:
        raise ImageError(
            f"{len(faces)} faces were found, and none is clearly the largest: {places}. Choose the "
            "face by its number (--face, or a photo_face or sketch_face column in a list), or "
            f"{_GIVE_LANDMARKS}."
        )
    return largest
