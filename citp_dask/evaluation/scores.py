"""The Dask tasks of an evaluation: encode the images, and compare the templates."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from citp_dask.cluster.job import Job, Node
from citp_dask.errors import ImageError
from citp_dask.inputs.batches import batched
from citp_dask.inputs.records import ImageRef
from citp_dask.matching.model import Model

_IMAGES_PER_TASK = 12
_TEMPLATES_PER_TASK = 1024


def encode(
    job: Job, model: Node, images: Sequence[ImageRef], side: str
) -> list[np.ndarray | ImageError]:
    """Each image's template, or why it has none."""
    name = {"photo": "encode-photos", "sketch": "encode-sketches"}[side]
    batches = batched(images, _IMAGES_PER_TASK)
    nodes = [job.task(name, _encode, model, batch, side) for batch in batches]
    return list(chain.from_iterable(job.stream(nodes, name.replace("-", " "))))


def best_scores(
    job: Job,
    model: Node,
    sketches: Sequence[np.ndarray | ImageError],
    photos: Sequence[np.ndarray | ImageError],
    columns: np.ndarray,
) -> np.ndarray:
    """Each sketch's best score among the photos of each column, (n_sketches, n_columns).

    ``columns`` is (n_photos,). A cell is NaN if the sketch or all of the column's photos failed.
    """
    scores = np.full((columns.max() + 1, len(sketches)), np.nan)
    rows, usable = _succeeded(sketches), _succeeded(photos)
    if rows:
        probes = job.constant("sketch-templates", np.array([sketches[i] for i in rows]))
        batches = batched(usable, _TEMPLATES_PER_TASK)
        nodes = [
            job.task("compare-templates", _compare, model, probes, [photos[i] for i in batch])
            for batch in batches
        ]
        for batch, block in zip(batches, job.stream(nodes, "compare"), strict=True):
            for column, row in zip(columns[batch], block.T, strict=True):
                scores[column, rows] = np.fmax(scores[column, rows], row)
    return scores.T


def _encode(model: Model, images: Sequence[ImageRef], side: str) -> list[np.ndarray | ImageError]:
    return [r if isinstance(r, ImageError) else r.template for r in model.encode(images, side)]


def _compare(model: Model, sketches: np.ndarray, photos: list[np.ndarray]) -> np.ndarray:
    return model.compare(sketches, np.array(photos))


def _succeeded(templates: Sequence[np.ndarray | ImageError]) -> list[int]:
    return [i for i, template in enumerate(templates) if not isinstance(template, ImageError)]
