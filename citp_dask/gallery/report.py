"""Gathering what the pages of a search show."""

from collections.abc import Sequence
from typing import Any

from citp_dask.errors import ImageError
from citp_dask.gallery.results import Candidate, Search, worth_showing
from citp_dask.inputs.images import Picture, content_hash, read_bytes, read_image
from citp_dask.matching.model import Model
from citp_dask.views import search as views


def notebook_view(searches: Sequence[Search]) -> str:
    return views.search_html([_describe(search) for search in worth_showing(searches)])


def report_page(searches: Sequence[Search], model: Model) -> str:
    """The case report. The maps need the source photos, as a gallery keeps only thumbnails."""
    searches = worth_showing(searches) or searches
    pages = [_describe(search) for search in searches]
    for page, search in zip(pages, searches, strict=True):
        for sketch, (name, face) in zip(page["sketches"], search.sketches.items(), strict=True):
            pixels, _ = Picture(read_image(search.probes[name].given.image)).pixels()
            sketch["picture"] = views.sketch_picture(pixels, face.landmarks)
            sketch["landmarks"] = face.landmarks.tolist() if model.settings.align != "none" else []
        for match, candidate in zip(page["matches"], search.candidates, strict=True):
            try:
                match["support"] = _support(candidate, search, model)
            except ImageError as error:
                match["no_support"] = str(error)
    return views.report_html(pages)


def _describe(search: Search) -> dict[str, Any]:
    page = search.to_dict()
    for sketch, face in zip(page["sketches"], search.sketches.values(), strict=True):
        sketch["chip"] = face.chip
    for match, candidate in zip(page["matches"], search.candidates, strict=True):
        match |= {"thumbnail": candidate.thumbnail, "sha256": candidate.record.sha256}
    return page


def _support(candidate: Candidate, search: Search, model: Model) -> tuple[Any, Any]:
    """The photo's chip, and each of its pixels' support for the match."""
    image = candidate.record.image
    if content_hash(read_bytes(image.path)) != candidate.record.sha256:
        raise ImageError(f"{image.path} has changed since it was enrolled.")
    photo = model.accepting(True).face(image)  # it was accepted when it was enrolled
    maps = [model.support(photo, probe.template)[0] for probe in search.probes.values()]
    return photo.chip, sum(maps) / len(maps)
