"""Landmarks that users give: typed, in `.3pts` and `.pts` files, and whether they can be right."""

import math
import re
from collections.abc import Sequence

import numpy as np

from citp_dask.errors import ImageError, InputError
from citp_dask.inputs.files import read_text
from citp_dask.inputs.markups import MARKUPS, Points
from citp_dask.storage.stores import Location

LANDMARK_SUFFIXES = (".3pts", ".pts")
_MIN_EYE_DISTANCE = 6
_THOUSANDS = re.compile(r"[\s'](?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},)")


def parse_landmarks(text: str) -> Points:
    """Read typed points, or the landmark file that the text names."""
    return read_landmarks(text) if text.lower().endswith(LANDMARK_SUFFIXES) else parse_points(text)


def parse_points(text: str) -> Points:
    """Read "x,y,x,y,x,y": the eye on the image's left, the other eye, and the mouth's centre."""
    wanted = "x,y,x,y,x,y: the eye on the image's left, the other eye and the mouth's centre"
    return _typed(text, 3, f"six numbers {wanted}")


def parse_corners(text: str) -> Points:
    """Read "x,y,x,y,x,y,x,y": the corners of a sheet of paper."""
    return _typed(text, 4, "eight numbers x,y,x,y,x,y,x,y: the four corners of the sheet")


def _typed(text: str, count: int, wanted: str) -> Points:
    words = re.findall(r"[^\s,;()\[\]]+", text)
    if len(words) != 2 * count:
        raise InputError(f"{text!r} is not {wanted}.")
    return to_points([to_number(word) for word in words])


def read_landmarks(path: Location) -> Points:
    """Read a `.3pts` file, whose pixels count from 0, or a `.pts` file, where they count from 1."""
    numbers: list[float] = []
    stated = None
    for number, full_line in enumerate(read_text(path).splitlines(), 1):
        line = full_line.partition("#")[0].strip().strip("{}").strip()
        if count := re.fullmatch(r"n_points\s*:\s*(\d+)", line, re.IGNORECASE):
            stated = int(count[1])
        elif line and (numbers or not line[0].isalpha()):
            # Commas part the numbers unless something else does; then they are decimal commas.
            words = re.split(r"\s*;\s*|,?\s+", line)
            try:
                numbers += map(to_number, words if len(words) > 1 else line.split(","))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
    found = len(numbers) / 2
    if stated is not None and found != stated:
        raise InputError(f"{path}: it says that it has {stated} points, but has {found:g}.")
    if found not in MARKUPS:
        raise InputError(
            f"{path}: it has {found:g} points. Give 3 (eyes, mouth centre), 5 (eyes, nose, mouth "
            "corners) or iBUG's 68, as x and y on a line each."
        )
    return to_points(np.array(numbers) - str(path).lower().endswith(".pts"))


def to_number(text: str) -> float:
    """Read a coordinate with a decimal point or comma. A mark before that one parts thousands."""
    try:
        value = float(text if text.isdecimal() else _THOUSANDS.sub("", text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{text!r} is not a number of pixels.")
    return value


def to_points(numbers: Sequence[float] | np.ndarray) -> Points:
    return tuple((float(x), float(y)) for x, y in zip(numbers[::2], numbers[1::2], strict=True))


def check_inside(points: Points, size: tuple[int, int]) -> None:
    width, height = size
    if not all(-0.5 <= x <= width and -0.5 <= y <= height for x, y in points):
        raise ImageError(
            f"the landmarks {listed(points)} reach outside the image of {width} x {height} pixels. "
            "Give x then y, in this image as a viewer shows it."
        )


def check_landmarks(points: np.ndarray, given: Points) -> None:
    """Raise an ImageError unless these can be the eyes and mouth of a face, turned in any way.

    The message quotes them as they were `given`, before any straightening.
    """
    shown = f"the landmarks {listed(given)}"
    left, right, mouth = (complex(x, y) for x, y in points)
    if abs(right - left) < _MIN_EYE_DISTANCE:
        raise ImageError(f"{shown} put the eyes almost in one place. Give them in pixels.")
    # The mouth as seen from between the eyes, in eye distances: along their line, and below it.
    offset = (mouth - (left + right) / 2) / (right - left)
    if abs(offset.real) > 1.5 or not 0.5 <= abs(offset.imag) <= 4:
        raise ImageError(
            f"{shown} do not have the shape of a face. Give two eyes, then the mouth's centre."
        )
    if offset.imag < 0:
        raise ImageError(
            f"{shown} have the eyes swapped, or x and y. The left eye is the one on the image's "
            "left, and y counts from the top."
        )


def listed(points: Points) -> str:
    return ", ".join(f"({x:g}, {y:g})" for x, y in points)
