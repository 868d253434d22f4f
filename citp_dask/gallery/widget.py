"""The notebook widget, in which an analyst adjusts a sketch's points and its unseen regions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import anywidget
import numpy as np
import traitlets

from citp_dask.errors import CitpError, ImageError, InputError
from citp_dask.faces.chips import Face
from citp_dask.faces.painting import Canvas
from citp_dask.gallery.frames import SearchResult, search_frame
from citp_dask.gallery.report import describe
from citp_dask.gallery.results import Searches
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.probe_lists import write_probe
from citp_dask.inputs.probes import REGIONS, Probe
from citp_dask.inputs.records import ImageRef
from citp_dask.matching.probes import probe_face
from citp_dask.storage.paths import Location
from citp_dask.views.html import data_url
from citp_dask.views.search import picture_url, ranking_html

if TYPE_CHECKING:
    from citp_dask.gallery.gallery import Gallery

_ASSETS = files("citp_dask.views") / "templates"
# Where the points wait if no face is found, as shares of the width and the height.
_WAITING = np.array([[0.38, 0.42], [0.62, 0.42], [0.5, 0.65]])


class SearchWidget(anywidget.AnyWidget):
    """Made by `Gallery.widget`. Each change is an ordinary search, and so is logged.

    `landmarks` are three (x, y) in the sketch's pixels, or None for the detector's. `regions` are
    the names of ignored regions. `strokes` are the brush's, each with its `points` and `radius` in
    the sketch's pixels, and `erases` if it takes paint off. All three may be set from Python.
    """

    _esm = (_ASSETS / "search_widget.js").read_text(encoding="utf-8")
    _css = (_ASSETS / "search_widget.css").read_text(encoding="utf-8")

    landmarks = traitlets.Any(None).tag(sync=True)
    regions = traitlets.List(traitlets.Enum(REGIONS)).tag(sync=True)
    strokes = traitlets.List(traitlets.Dict()).tag(sync=True)
    _sketch = traitlets.Dict().tag(sync=True)  # what the browser needs once
    _answer = traitlets.Dict().tag(sync=True)  # and after each change

    def __init__(self, gallery: Gallery, probe: Probe, options: Mapping[str, Any]) -> None:
        model = gallery.model.accepting(options.get("allow_synthetic", False))
        face: Face | ImageError
        try:
            face = probe_face(model, probe)
        except ImageError as error:
            face = error
        try:
            picture = Picture(read_image(probe.image))
            masks = [each for each in probe.ignore if isinstance(each, ImageRef)]
            self._canvas = Canvas(picture, face if isinstance(face, Face) else None, masks)
            pixels = picture.pixels("RGB")[0]
        except ImageError as error:
            raise InputError(f"Cannot show {probe.image.path}: {error}") from error
        self._gallery, self._given, self._options = gallery, probe, options
        self._searches: Searches | None = None
        super().__init__(
            landmarks=probe.image.landmarks,
            regions=[each for each in probe.ignore if isinstance(each, str)],
            _sketch={
                "picture": picture_url(pixels),
                "size": picture.size,
                "paint": data_url(self._canvas.layer([])),
                "regions": REGIONS if model.settings.align != "none" else (),
            },
            _answer={"number": 0, "points": (_WAITING * picture.size).tolist()},
        )
        # The points can mend a face that is not found, but nothing here mends a wrong filter.
        if isinstance(face, ImageError):
            self._refuse(face)
        else:
            self._search()
        self.observe(self._changed, ["landmarks", "regions", "strokes"])

    @property
    def probe(self) -> Probe:
        """The sketch as it is now adjusted, for `Gallery.search` or `Model.verify`."""
        image = replace(self._given.image, landmarks=self.landmarks)
        return Probe(image, self._given.style, [*self.regions, *self._canvas.masks(self.strokes)])

    @property
    def result(self) -> SearchResult:
        """The ranking that is shown, as `Gallery.search` returns it."""
        return search_frame(self._shown())

    def write_report(self, path: Location) -> None:
        """Write the report of the ranking that is shown."""
        self._gallery.write_report(self._shown(), path)

    def save(self, path: Location) -> None:
        """Write the points, regions, paint and style as a list, for `citp search GALLERY LIST.csv`.

        Masks, and images that are not in files, go beside it.
        """
        write_probe(self.probe, path, keep=filter(None, [self._gallery.log]))

    @traitlets.validate("landmarks")
    def _as_lists(self, proposal: Mapping[str, Any]) -> list[list[float]] | None:
        points = replace(self._given.image, landmarks=proposal["value"]).landmarks
        return [list(point) for point in points] if points else None

    def _changed(self, _: object) -> None:
        try:
            self._search()
        except CitpError as error:
            self._refuse(error)

    def _search(self) -> None:
        self._searches = None  # Whatever goes wrong, the last ranking is not of this state.
        searches = self._gallery.rank(self.probe, **self._options)
        [search] = self._searches = searches
        [face] = search.sketches.values()
        self._show(ranking=ranking_html(describe(search)), **self._alignment(face))

    def _alignment(self, face: Face) -> dict[str, Any]:
        shown: dict[str, Any] = {"aligned": picture_url(face.chip)}
        if not np.isnan(face.landmarks).any():
            shown["points"] = face.landmarks.tolist()
        if self.regions:
            shown["regions"] = data_url(self._canvas.region_layer(self.regions, face))
        return shown

    def _refuse(self, error: CitpError) -> None:
        problem = str(error).removeprefix(f"{self._given.image.path}: ")
        self._show(problem=f"Not searched: {problem}")

    def _show(self, **answer: Any) -> None:
        # The number tells the browser that an answer has come, even if it is the same as the last.
        last = self._answer
        self._answer = {"number": last["number"] + 1, "points": last["points"]} | answer

    def _shown(self) -> Searches:
        if self._searches is None:
            raise InputError(f"The widget has no ranking. {self._answer.get('problem', '')}")
        return self._searches

    def _repr_keys(self) -> list[str]:
        return ["landmarks", "regions"]  # and not the pictures
