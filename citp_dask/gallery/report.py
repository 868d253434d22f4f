"""Gathering what the pages of a search show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from citp_dask.errors import ImageError, InputError
from citp_dask.faces.portraits import as_portrait, portrait
from citp_dask.gallery.results import Candidate, Search, unsolved_summary, worth_showing
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.tables import Revision
from citp_dask.inputs.images import Picture, content_hash, read_image
from citp_dask.inputs.records import ImageRef
from citp_dask.matching.model import Model
from citp_dask.matching.probes import EncodedProbe
from citp_dask.views import search as views
from citp_dask.views import search_pictures as pictures

# By subject, the record and the thumbnail of each photo.
Albums = Mapping[str, Sequence[tuple[Record, bytes]]]


def notebook_view(searches: Sequence[Search]) -> str:
    return views.search_html([describe(search) for search in worth_showing(searches)])


def describe(search: Search) -> dict[str, Any]:
    """The search's JSON, with the pictures that it holds itself."""
    page = search.to_dict()
    for sketch, face in zip(page["sketches"], search.sketches.values(), strict=True):
        sketch["chip"] = face.chip
    for match, candidate in zip(page["matches"], search.candidates, strict=True):
        match |= {"thumbnail": candidate.thumbnail, "sha256": candidate.record.sha256}
    return page


def albums_of(revision: Revision, searches: Sequence[Search]) -> Albums:
    """All the photos of the candidates, whatever the filters on photos were."""
    if any(search.coverage.gallery_id != revision.manifest["id"] for search in searches):
        raise InputError(f"These searches were not made in {revision.store.url}.")
    subjects = {one.record.subject for search in searches for one in search.candidates}
    photos, albums = revision.photos, defaultdict(list)
    rows = photos.find(map(revision.key, subjects))
    for record, thumbnail in zip(photos.records(rows), photos.thumbnails(rows), strict=True):
        albums[record.subject].append((record, thumbnail))
    return albums


def report_page(searches: Sequence[Search], model: Model, albums: Albums) -> str:
    """The case report. Large photos and maps need the source photos; a gallery has thumbnails."""
    pages = []
    for search in worth_showing(searches) or searches:
        pages.append(page := describe(search))
        for sketch, probe in zip(page["sketches"], search.probes.values(), strict=True):
            sketch |= _sketch_pictures(probe)
        for match, candidate in zip(page["matches"], search.candidates, strict=True):
            match |= _from_source(candidate.record, search, model)
            match["others"] = _other_photos(candidate, albums)
        _draw_maps(page["matches"])
    return views.report_html(pages, unsolved_summary(searches))


def _sketch_pictures(probe: EncodedProbe) -> dict[str, bytes]:
    face = probe.face
    picture = _unchanged(probe.given.image, face.sha256, "searched")
    head = portrait(picture, face)
    if face.ignored is not None:
        head = pictures.hatched(head, as_portrait(face.ignored, face))
    whole = pictures.marked(picture.pixels("RGB")[0], face.landmarks, face.corners)
    return _sizes(head) | {"whole": pictures.jpeg(whole)}


def _from_source(record: Record, search: Search, model: Model) -> dict[str, Any]:
    """The `portrait`, and each pixel's `support`, as far as they can be had, or else `why_not`."""
    found: dict[str, Any] = {}
    try:
        picture = _unchanged(record.image, record.sha256, "enrolled")
        face = model.accepting(True).face(record.image)  # it was accepted when it was enrolled
        head = portrait(picture, face)
        found |= _sizes(head)
        explained = [model.support(face, probe.template) for probe in search.probes.values()]
    except ImageError as error:
        return found | {"why_not": str(error)}
    support, share = (np.mean(each, axis=0) for each in zip(*explained, strict=True))
    return found | {"head": head, "support": as_portrait(support, face), "share": float(share)}


def _draw_maps(matches: Sequence[dict[str, Any]]) -> None:
    """A search's maps share their scale, to be comparable."""
    mapped = [match for match in matches if "support" in match]
    scale = max((np.abs(match["support"]).max() for match in mapped), default=0)
    for match in mapped:
        tinted = pictures.tinted(match.pop("head"), match.pop("support"), scale)
        match["map"] = pictures.jpeg(tinted, pictures.SMALL)


def _other_photos(candidate: Candidate, albums: Albums) -> list[dict[str, Any]]:
    """Each with the part of its record that differs from the best photo's."""
    best = candidate.record
    return [
        {
            "photo": record.image.path,
            "thumbnail": thumbnail,
            "metadata": {k: v for k, v in record.metadata.items() if v != best.metadata.get(k)},
        }
        for record, thumbnail in albums.get(best.subject, ())
        if record.face != best.face
    ]


def _sizes(head: np.ndarray) -> dict[str, bytes]:
    return {"portrait": pictures.jpeg(head), "card": pictures.jpeg(head, pictures.SMALL)}


def _unchanged(image: ImageRef, sha256: str, when: str) -> Picture:
    data = read_image(image)
    if content_hash(data) != sha256:
        raise ImageError(f"{image.path} has changed since it was {when}.")
    return Picture(data)
