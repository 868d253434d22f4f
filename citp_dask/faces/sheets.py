"""A sheet of paper that was photographed at an angle: finding it, and seeing it from the front.

Corners are (4, 2), clockwise from the one that becomes the top left.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces.geometry import Pyramid, enlarged
from citp_dask.inputs.images import Picture
from citp_dask.inputs.landmarks import listed
from citp_dask.inputs.markups import Points

_SEARCH_SIDE = 192
# Shares of the image. What fills more is a photo that was turned within its own frame.
_LEAST_AREA, _MOST_AREA = 0.05, 0.78
_MOST_PARTS = 5
_LEAST_CONTRAST = 15  # grey levels between the paper and what it lies on
# Corners this near to right angles are left alone: aligning the face makes up for so little.
_SQUARE_ENOUGH = math.sin(math.radians(6))
_LARGEST_SIDE = 2048
# Focal lengths in image diagonals. A phone's main camera has about 0.62.
_USUAL_FOCAL, _FOCAL_SPREAD = 0.7, 0.5
_FOCALS = np.geomspace(0.3, 6, 100)
_ANGLE_ERROR = math.radians(1)
# From the line of the eyes to the mouth, in eye distances, and how its logarithm varies.
_FACE_LENGTH, _FACE_SPREAD = 1.05, 0.07
# The detector reports this share of a face's stretch: it leans towards the usual shape.
_DETECTOR_RESPONSE = 0.35
_OBLONG = math.log(1.6)  # few sheets are longer
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


class Sheet:
    """The part of a picture between four corners, as a scanner would have seen it."""

    def __init__(self, picture: Picture, corners: np.ndarray, aspect: float | None = None) -> None:
        self._picture, self.corners = picture, corners
        self._likeliest, self._doubt = _log_aspect(corners, picture.size)
        self.aspect = aspect = aspect or math.exp(np.clip(self._likeliest, -_OBLONG, _OBLONG))
        lengths = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
        # The nearest edges keep their detail, unless they have far more than a face needs.
        height = max(lengths[1::2].max(), lengths[::2].max() / aspect)
        self._spare = max(1.0, height * max(aspect, 1) / _LARGEST_SIDE)
        height /= self._spare
        self.size = max(round(height * aspect), 1), max(round(height), 1)
        self._to_picture = _homography(_UNIT_SQUARE * self.size - 0.5, corners)

    def pixels(self, mode: str = "L", shrink: float = 1) -> tuple[np.ndarray, int]:
        """As `Picture.pixels`, but they never shrink."""
        pixels, factor = self._picture.pixels(mode, self._spare)
        return self.straighten(pixels, factor), 1

    def straighten(self, pixels: np.ndarray, factor: int = 1) -> np.ndarray:
        """Cut the sheet out of any image that is as large as the picture, over `factor`."""
        level = max(0, math.floor(math.log2(self._spare / factor)))
        corners = (self.corners + 0.5) / (factor * 2**level) - 0.5
        return cv2.warpPerspective(
            Pyramid(pixels).level(level),
            _homography(_UNIT_SQUARE * self.size - 0.5, corners),
            self.size,
            flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def reproportioned(self, points: np.ndarray, detected: bool) -> "Sheet | None":
        """Return a sheet of a likelier shape, if any, given the eyes and mouth in this one.

        The corners often leave the shape in doubt. The face then has a say, as faces vary little.
        """
        left, right, mouth = points[:3] @ [1, 1j]
        longer = math.log(abs(((mouth - left) / (right - left)).imag) / _FACE_LENGTH)
        longer /= _DETECTOR_RESPONSE if detected else 1
        by_face = math.log(self.aspect) + longer * math.cos(2 * np.angle(right - left))
        # Where no face is like that, the photo was cropped or stretched after it was taken.
        impossible = abs(by_face - self._likeliest) > 4 * _FACE_SPREAD
        weight = 1 if impossible else self._doubt**2 / (self._doubt**2 + _FACE_SPREAD**2)
        aspect = math.exp(weight * by_face + (1 - weight) * self._likeliest)
        changed = abs(aspect / self.aspect - 1) > 0.02
        return Sheet(self._picture, self.corners, aspect) if changed else None

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        return _project(self._to_picture, points)

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        return _project(np.linalg.inv(self._to_picture), points)


def given_corners(points: Points, size: tuple[int, int]) -> np.ndarray:
    """Put the user's corners in order, or raise an ImageError if they cannot be a sheet's."""
    corners = np.array(points)
    shown = f"the corners {listed(points)}"
    # The photo may have cut a corner off.
    if not (np.abs(corners / size - 0.5) <= 0.75).all():
        raise ImageError(
            f"{shown} reach far outside the image of {size[0]} x {size[1]} pixels. Give x then y, "
            "in this image as a viewer shows it."
        )
    corners = _clockwise(corners)
    edges = np.diff(corners @ [1, 1j], append=corners[0] @ [1, 1j])
    turns = np.angle(np.roll(edges, -1) * edges.conj(), deg=True)
    if np.abs(edges).min() < 16 or not ((turns > 15) & (turns < 165)).all():
        raise ImageError(f"{shown} do not have the shape of a sheet. Give all four, in pixels.")
    return corners


def encloses(corners: np.ndarray, points: np.ndarray) -> bool:
    outline = corners.astype(np.float32)
    return all(cv2.pointPolygonTest(outline, point, False) > 0 for point in points.tolist())


def find_sheet(image: Pyramid, factor: int) -> np.ndarray | None:
    """Return the corners of a light sheet that is wholly in view, and not seen from the front.

    They are in the full picture, which is `factor` times as large as the image.
    """
    level = max(0, math.floor(math.log2(max(image.shape) / _SEARCH_SIDE)))
    small = cv2.medianBlur(image.level(level), 3)
    darker, _ = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)
    thresholds = [darker]
    if (light := small[small > darker]).size:
        # On a light desk the first threshold only parts the pencil from everything else.
        thresholds.append(cv2.threshold(light[::4], 0, 255, cv2.THRESH_OTSU)[0])
    for threshold in thresholds:
        for corners in _quadrilaterals((small > threshold).view(np.uint8)):
            if _stands_out(small, corners):
                edges = np.diff(corners @ [1, 1j], append=corners[0] @ [1, 1j])
                skew = np.abs(np.cos(np.angle(np.roll(edges, -1) / edges))).max()
                return enlarged(corners, factor * 2**level) if skew > _SQUARE_ENOUGH else None
    return None


def _quadrilaterals(mask: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the corners of what might be a sheet in the mask.

    That is its largest few regions, as hair and clothes may cut the paper in parts, or fewer.
    """
    height, width = mask.shape
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = [
        outline
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:_MOST_PARTS]
        if outline.min() > 0 and (outline < (width - 1, height - 1)).all()
    ]
    for count in range(len(parts), 0, -1):
        hull = cv2.convexHull(np.concatenate(parts[:count])).astype(np.float32)
        area = cv2.contourArea(hull)
        if len(hull) >= 4 and area >= _LEAST_AREA * mask.size:
            corners = cv2.approxPolyN(hull, 4).reshape(-1, 2)
            in_view = ((corners >= 0) & (corners < (width, height))).all()
            if in_view and cv2.contourArea(corners) <= min(area / 0.95, _MOST_AREA * mask.size):
                yield _clockwise(corners.astype(float))


def _stands_out(image: np.ndarray, corners: np.ndarray) -> bool:
    """Whether each side is an edge in the image, lighter within, along most of its length."""
    starts = corners @ [1, 1j]
    edges = np.roll(starts, -1) - starts
    along = starts[:, None] + edges[:, None] * np.linspace(0.05, 0.95, 24)
    inward = (2j * edges / np.abs(edges))[:, None]
    places = np.stack([along + inward, along - inward])
    x, y = np.rint(places.real).astype(int), np.rint(places.imag).astype(int)
    seen = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
    inside, outside = image.astype(int)[y * seen, x * seen]
    shares = ((inside - outside >= _LEAST_CONTRAST) & seen.all(axis=0)).mean(axis=1)
    return bool(shares.mean() >= 0.8 and shares.min() >= 0.55)


def _clockwise(corners: np.ndarray) -> np.ndarray:
    """Order the corners so that the sheet is turned as little as possible."""
    around = corners[np.argsort(np.angle((corners - corners.mean(axis=0)) @ [1, 1j]))]
    orders = (np.roll(around, turns, axis=0) for turns in range(4))
    return min(orders, key=lambda order: abs(np.angle([-1, 1, 1, -1] @ order @ [1, 1j])))


def _log_aspect(corners: np.ndarray, size: tuple[int, int]) -> tuple[float, float]:
    """Return the logarithm of the sheet's true width over its height, and its standard error.

    Given the camera's focal length, the corners fix the directions of the sides in space. The right
    length makes them perpendicular. Where many lengths do, the usual ones count most.
    """
    centred = (corners - np.array(size) / 2) / math.hypot(*size)
    sides = _homography(_UNIT_SQUARE, centred).T[:2]
    across, down = sides[:, None] / np.column_stack([_FOCALS, _FOCALS, np.ones_like(_FOCALS)])
    widths, heights = np.linalg.norm(across, axis=1), np.linalg.norm(down, axis=1)
    cosines = (across * down).sum(axis=1) / (widths * heights)
    surprise = (cosines / _ANGLE_ERROR) ** 2 + (np.log(_FOCALS / _USUAL_FOCAL) / _FOCAL_SPREAD) ** 2
    weights, aspects = np.exp((surprise.min() - surprise) / 2), np.log(widths / heights)
    mean = np.average(aspects, weights=weights)
    return float(mean), math.sqrt(np.average((aspects - mean) ** 2, weights=weights))


def _homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def _project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[:, :2] / moved[:, 2:]
