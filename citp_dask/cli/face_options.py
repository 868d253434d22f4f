"""Options that say which face of a single image is meant, or where it is."""

from collections.abc import Callable
from typing import Any

import click

from citp_dask.inputs.landmarks import parse_corners, parse_landmarks
from citp_dask.inputs.records import ImageRef


def face_options(prefix: str, image: str) -> Callable[[Any], Any]:
    """--PREFIXlandmarks, --PREFIXface and --PREFIXcorners, for `image_ref`."""
    landmarks = click.option(
        f"--{prefix}landmarks",
        metavar="X,Y,X,Y,X,Y|FILE",
        help=f"The {image}'s left eye, right eye and mouth, in pixels, or a .3pts or .pts file.",
    )
    face = click.option(
        f"--{prefix}face",
        type=click.IntRange(min=1),
        help=f"Which of the {image}'s faces to use, counted from the left.",
    )
    corners = click.option(
        f"--{prefix}corners",
        metavar="X,Y,X,Y,X,Y,X,Y",
        help=f"The corners of the {image}'s sheet, if it was photographed at an angle.",
    )
    return lambda command: landmarks(face(corners(command)))


def image_ref(path: str, landmarks: str | None, face: int | None, corners: str | None) -> ImageRef:
    points = parse_landmarks(landmarks) if landmarks else None
    return ImageRef(path, points, face, parse_corners(corners) if corners else None)
