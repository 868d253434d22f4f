"""The sets of landmarks that users may give, and how they relate."""

from collections.abc import Container
from typing import Any

import numpy as np

from citp_dask.errors import InputError

Points = tuple[tuple[float, float], ...]

# Which points of a mark-up surround each eye and the mouth. 5: eyes, nose, mouth corners; 68: iBUG.
MARKUPS = {
    3: (slice(0, 1), slice(1, 2), slice(2, 3)),
    5: (slice(0, 1), slice(1, 2), slice(3, 5)),
    68: (slice(36, 42), slice(42, 48), slice(48, 68)),
}
# The nose's tip and the mouth's corners, which the detector finds too.
_NOSE_AND_CORNERS = {5: [2, 3, 4], 68: [30, 48, 54]}
# The eyes, the mouth's centre, the nose's tip and the mouth's corners.
N_POINTS = 6


def as_points(given: Any, counts: Container[int], problem: str) -> Points:
    """Return (x, y) pairs as plain floats, if their number is one of `counts`."""
    try:
        points = tuple((float(x), float(y)) for x, y in given)
    except (TypeError, ValueError):
        raise InputError(problem) from None
    if len(points) not in counts:
        raise InputError(problem)
    return points


def eyes_and_mouth(markup: Points) -> Points:
    if len(markup) == 3:
        return markup
    centres = (np.mean(markup[part], axis=0) for part in MARKUPS[len(markup)])
    return tuple((float(x), float(y)) for x, y in centres)


def all_points(markup: Points) -> np.ndarray:
    """Return the six points that every face has, NaN where unknown; then iBUG's 68 if given."""
    points = np.full((N_POINTS, 2), np.nan)
    points[:3] = eyes_and_mouth(markup)
    if len(markup) > 3:
        points[3:] = np.take(markup, _NOSE_AND_CORNERS[len(markup)], axis=0)
    return np.vstack([points, markup]) if len(markup) == 68 else points
