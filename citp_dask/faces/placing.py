"""Where the face is in a picture: by the user's landmarks or the detector, on a sheet or not."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces.detector import detector_bytes
from citp_dask.faces.geometry import Pyramid, enlarged
from citp_dask.faces.locate import Locator, Method, NoFaceError
from citp_dask.faces.masked import MaskedLocator
from citp_dask.faces.sheets import Sheet, encloses, find_sheet, given_corners
from citp_dask.inputs.images import Picture
from citp_dask.inputs.landmarks import check_inside, check_landmarks
from citp_dask.inputs.markups import N_POINTS, all_points
from citp_dask.inputs.records import ImageRef

# A large JPEG is searched at no less than this size, and measured with at least this many pixels
# between the eyes, which is what the closest view of the detector takes.
_SEARCH_SIDE = 720
_EYE_PIXELS = 76


class Placed(NamedTuple):
    source: Picture | Sheet
    image: Pyramid  # the source in grey, perhaps shrunk
    factor: int  # by how much
    points: np.ndarray  # in the full source, laid out as by `all_points`

    @property
    def landmarks(self) -> np.ndarray:
        """The eyes and the mouth's centre (3, 2), in the picture."""
        points = self.points[:3]
        return self.source.to_picture(points) if isinstance(self.source, Sheet) else points


def place(picture: Picture, ref: ImageRef, detector: bytes | None, method: Method) -> Placed:
    """Find the face, and the sheet that it is drawn on if that needs straightening."""

    def on_sheet(corners: np.ndarray) -> Placed:
        placed = _measure(sheet := Sheet(picture, corners), ref, detector, method)
        for _ in range(2):
            if (better := sheet.reproportioned(placed.points, ref.landmarks is None)) is None:
                break
            placed = _measure(sheet := better, ref, detector, method)
        return placed

    if ref.landmarks is not None:
        check_inside(ref.landmarks, picture.size)
    if ref.corners is not None:
        corners = given_corners(ref.corners, picture.size)
        if ref.landmarks is not None and not encloses(corners, np.array(ref.landmarks)):
            raise ImageError("the landmarks are not between the corners of the sheet.")
        return on_sheet(corners)
    try:
        placed = _measure(picture, ref, detector, method)
    except NoFaceError:
        if method.straightens:
            pixels, factor = picture.pixels("L", max(picture.size) / _SEARCH_SIDE)
            if (found := find_sheet(Pyramid(pixels), factor)) is not None:
                return on_sheet(found)
        raise
    found = find_sheet(placed.image, placed.factor) if method.straightens else None
    # A poster or a window beside the face is no reason to straighten anything.
    if found is not None and encloses(found, placed.landmarks):
        with suppress(ImageError):
            return on_sheet(found)
    return placed


def _measure(
    source: Picture | Sheet, ref: ImageRef, detector: bytes | None, method: Method
) -> Placed:
    if ref.landmarks is not None:
        points = all_points(ref.markup or ref.landmarks)
        points = source.from_picture(points) if isinstance(source, Sheet) else points
        check_landmarks(points[:3], ref.landmarks)
        pixels, factor = source.pixels("L", _spare(points))
        return Placed(source, Pyramid(pixels), factor, points)

    points = np.empty((N_POINTS, 2))
    detector = detector or detector_bytes()
    locator = MaskedLocator if method.masked else Locator
    shrink = max(source.size) / _SEARCH_SIDE
    while True:
        pixels, factor = source.pixels("L", shrink)
        image = Pyramid(pixels)
        try:
            found = locator(image, detector, method).locate(ref.face)
        except ImageError:
            if factor == 1:
                raise
            shrink = 1  # only the full image is grounds for a refusal
            continue
        points[[0, 1, 3, 4, 5]] = enlarged(found, factor)
        points[2] = points[4:].mean(axis=0)
        shrink = _spare(points)
        if factor <= max(shrink, 1):
            return Placed(source, image, factor, points)


def _spare(points: np.ndarray) -> float:
    """Return how many times more pixels the face has across than it needs."""
    return float(np.linalg.norm(points[1] - points[0])) / _EYE_PIXELS
