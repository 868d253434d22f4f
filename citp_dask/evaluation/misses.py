"""The images of the worst misses: each sketch, its mate, and the photo that beat it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from citp_dask.errors import ImageError, InputError
from citp_dask.faces.chips import Face, load_face
from citp_dask.inputs.records import Entry, ImageRef
from citp_dask.metrics import schema
from citp_dask.views.evaluation import misses

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from citp_dask.cluster.job import Job, Node
    from citp_dask.matching.model import Model

Pictures = list[list[bytes]]  # For each miss, a JPEG file in each of `schema.ROLES`.
Encoded = tuple[Entry, np.ndarray | ImageError]


def with_miss_images(
    job: Job, model: Node, result: xr.Dataset, probes: Sequence[Encoded], photos: Sequence[Encoded]
) -> tuple[xr.Dataset, Pictures]:
    """Note in the result where the faces are. Their pictures stay out, as results get shared."""
    if "miss" not in result.dims:
        return result, []
    usable = [photo for photo in photos if not isinstance(photo[1], ImageError)]
    owners = schema.text([entry.subject for entry, _ in usable])

    def photos_of(person: str) -> list[Encoded]:
        return [usable[i] for i in np.flatnonzero(owners == person)]

    nodes = [
        job.task("picture-misses", _best_faces, model, probes[i], photos_of(mate), photos_of(rival))
        for i, mate, rival in zip(
            result.miss.values, *misses(result)[["probe_subject", "rival"]].values.T, strict=True
        )
    ]
    found = job.compute(nodes)
    places = schema.dataset(
        miss_image=np.array([schema.text([path for path, _ in miss]) for miss in found]),
        miss_landmarks=np.array([[face.landmarks for _, face in miss] for miss in found]),
        role=schema.text(schema.ROLES),
    )
    return result.assign(places), [[face.thumbnail for _, face in miss] for miss in found]


def plot_misses(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each badly missed sketch, its mate and the photo that came first, read from their files."""
    from citp_dask.views.misses import draw_misses  # Matplotlib is slow to import.

    if "miss" not in result.dims:
        return draw_misses(misses(result), [], ax)
    if "miss_image" not in result:
        raise InputError(
            "Scores alone have no images to show. Their report lists the worst misses."
        )
    places = zip(result.miss_image.values, result.miss_landmarks.values, strict=True)
    return draw_misses(misses(result), [list(map(_picture, *miss)) for miss in places], ax)


def _best_faces(model: Model, probe: Encoded, *people: list[Encoded]) -> list[tuple[str, Face]]:
    """The probe's file and face, then those of each person's photo that gave the score."""
    images = [probe[0].image]
    for photos in people:
        scores = model.compare(np.array([probe[1]]), np.array([each for _, each in photos]))
        images.append(photos[scores.argmax()][0].image)
    return [(image.path, model.face(image, thumbnail=True)) for image in images]


def _picture(path: str, landmarks: np.ndarray) -> bytes:
    """With the landmarks known, neither the model nor a detector is needed."""
    if np.isnan(landmarks).any():
        face = load_face(ImageRef(path), "none", thumbnail=True)
    else:
        face = load_face(ImageRef(path, landmarks.tolist()), thumbnail=True)
    assert face.thumbnail is not None
    return face.thumbnail
