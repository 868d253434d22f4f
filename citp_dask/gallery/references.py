"""The false-accept rate of one verification, from a gallery or from other people's photos."""

import logging
import os
from itertools import chain
from typing import Any

import numpy as np

from citp_dask.confidence.population import Population
from citp_dask.errors import ImageError, InputError
from citp_dask.gallery.gallery import Gallery
from citp_dask.gallery.log import log_searches
from citp_dask.gallery.results import Case, Search
from citp_dask.gallery.search import coverage_of, scan
from citp_dask.gallery.store.tables import Revision
from citp_dask.gallery.store.transactions import Store
from citp_dask.inputs.files import is_folder
from citp_dask.inputs.records import Entry, listing
from citp_dask.matching.model import Model
from citp_dask.matching.probes import EncodedProbe

logger = logging.getLogger(__name__)

PHOTOS_PER_TASK = 16


def reference_rate(
    model: Model, reference: Any, photo: np.ndarray, probe: EncodedProbe, *about: str | None
) -> tuple[float, bool] | None:
    """For a photo's template, as `Population.rate` gives it. `about` are a `Case`'s fields."""
    sketch = probe.template[None]
    score, usual = model.compare(sketch, photo[None]).item(), model.usual(sketch)
    gallery = _as_gallery(reference)
    if gallery is None:
        person, templates = _encode(model, reference)
        [scores] = model.compare(sketch, templates)
        return Population(person, templates.__getitem__).rate(scores, photo, score, usual)

    def rate(now: Revision) -> tuple[float, bool] | None:
        if now.manifest["model_identity"] != model.identity:
            raise InputError(
                f"The reference {gallery.url} was enrolled with another model. Verify with that "
                "model, or give the photos themselves as the reference."
            )
        query = {probe.given.image.path: probe}
        [scores] = scan(now.photos, model, [query])
        result = now.population.rate(scores, photo, score, usual)
        search = Search(query, [], coverage_of(now, model, now.people[0]), Case.of(*about))
        log_searches(now.manifest.get("log"), [search], "verify")
        return result

    return gallery._revisions.read(rate)


def _as_gallery(reference: Any) -> Gallery | None:
    if isinstance(reference, str | os.PathLike) and is_folder(reference):
        store = Store(reference)
        # Opening any other store, or a gallery that has lost its manifest, says what is wrong.
        return Gallery.open(reference) if store.exists() or store.parts() else None
    return reference if isinstance(reference, Gallery) else None


def _encode(model: Model, sources: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each usable photo's subject as a number, and its template."""
    from citp_dask.cluster.job import Job
    from citp_dask.inputs.batches import batched
    from citp_dask.inputs.lists import read_entries

    entries = read_entries(sources, subjects="path")
    with Job(None) as job:
        shared, parts = job.constant("model", model), batched(entries, PHOTOS_PER_TASK)
        tasks = [job.task("encode-reference", _templates, shared, part) for part in parts]
        results = list(chain.from_iterable(job.stream(tasks, "encode the reference")))
    usable = [i for i, each in enumerate(results) if not isinstance(each, str)]
    faults = [each for each in results if isinstance(each, str)]
    if not usable:
        raise InputError(f"The reference has no usable photo.\n{listing(faults, 5)}".strip())
    if faults:
        logger.warning("Photos left out of the reference: %d.\n%s", len(faults), listing(faults, 5))
    person = np.unique([entries[i].subject for i in usable], return_inverse=True)[1]
    return person, np.array([results[i] for i in usable])


def _templates(model: Model, entries: list[Entry]) -> list[np.ndarray | str]:
    results = model.encode([entry.image for entry in entries], "photo")
    return [str(each) if isinstance(each, ImageError) else each.template for each in results]
