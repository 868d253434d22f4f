"""The Dask tasks of an evaluation: encode the images, and compare the templates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any

import numpy as np

from citp_dask.cluster.job import Job, Node
from citp_dask.errors import ImageError
from citp_dask.evaluation.protocol import Prints
from citp_dask.faces.copies import fingerprint, stacked
from citp_dask.inputs.batches import batched
from citp_dask.inputs.probes import Style
from citp_dask.inputs.records import Entry, ImageRef
from citp_dask.matching.model import Model
from citp_dask.matching.probes import style_templates
from citp_dask.matching.style import StyleTemplates

_IMAGES_PER_TASK = 12
_SKETCHES_PER_TASK, _PHOTOS_PER_TASK = 128, 1024


def encode(
    job: Job, model: Node, images: Sequence[ImageRef], side: str
) -> tuple[list[np.ndarray | ImageError], Prints]:
    """Each image's template, or why it has none; and the fingerprints of those that have one."""
    name = {"photo": "encode-photos", "sketch": "encode-sketches"}[side]
    batches = batched(images, _IMAGES_PER_TASK)
    nodes = [job.task(name, _encode, model, batch, side) for batch in batches]
    results = list(chain.from_iterable(job.stream(nodes, name.replace("-", " "))))
    prints = {ref: r[1] for ref, r in zip(images, results, strict=True) if isinstance(r, tuple)}
    return [r[0] if isinstance(r, tuple) else r for r in results], prints


def without_style(
    job: Job,
    model: Node,
    style: Style,
    probes: Sequence[Entry],
    templates: Sequence[np.ndarray | ImageError],
    prints: Prints,
) -> list[np.ndarray | ImageError]:
    """The probes' templates, each less the style of the other subjects' sketches."""
    examples = job.task(
        "encode-style", style_templates, model, job.constant("style", replace(style, aligned={}))
    )
    usable = _succeeded(templates)
    people = defaultdict(list)
    for i in usable:
        people[probes[i].subject].append(i)
    given = [
        (
            subject,
            np.array([templates[i] for i in own]),
            stacked(prints[probes[i].image] for i in own),
        )
        for subject, own in people.items()
    ]
    nodes = [
        job.task(
            "remove-style", _remove_style, model, examples, job.constant("probes", tuple(batch))
        )
        for batch in batched(given, _SKETCHES_PER_TASK)
    ]
    results = dict(zip(chain(*people.values()), chain(*job.compute(nodes)), strict=True))
    return [results.get(i, template) for i, template in enumerate(templates)]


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
    scores = np.full((len(sketches), columns.max() + 1), np.nan)

    def parts(name: str, templates: Sequence[Any], size: int) -> list[tuple[np.ndarray, Node]]:
        return [
            (np.array(batch), job.constant(name, tuple(templates[i] for i in batch)))
            for batch in batched(_succeeded(templates), size)
        ]

    # Small tiles keep the scores that are on their way far smaller than the matrix.
    tiles = list(
        product(
            parts("sketch-templates", sketches, _SKETCHES_PER_TASK),
            parts("photo-templates", photos, _PHOTOS_PER_TASK),
        )
    )
    nodes = [job.task("compare-templates", _compare, model, a, b) for (_, a), (_, b) in tiles]
    for ((rows, _), (batch, _)), block in zip(tiles, job.stream(nodes, "compare"), strict=True):
        places = rows[:, None] * scores.shape[1] + columns[batch]
        np.fmax.at(scores.ravel(), places.ravel(), block.ravel())
    return scores


def _encode(
    model: Model, images: Sequence[ImageRef], side: str
) -> list[tuple[np.ndarray, np.void] | ImageError]:
    results = model.encode(images, side)
    return [r if isinstance(r, ImageError) else (r.template, fingerprint(r.face)) for r in results]


def _remove_style(
    model: Model, style: StyleTemplates, people: Sequence[tuple[str, np.ndarray, np.ndarray]]
) -> list[np.ndarray]:
    results = []
    for subject, templates, prints in people:
        others = style.of_others(templates, prints, subject)
        results += [others.removed_from(template, model.classifier) for template in templates]
    return results


def _compare(
    model: Model, sketches: Sequence[np.ndarray], photos: Sequence[np.ndarray]
) -> np.ndarray:
    return model.compare(np.array(sketches), np.array(photos))


def _succeeded(templates: Sequence[np.ndarray | ImageError]) -> list[int]:
    return [i for i, template in enumerate(templates) if not isinstance(template, ImageError)]
