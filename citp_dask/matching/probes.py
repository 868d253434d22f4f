"""From probes to templates that have the style and the ignored regions taken out."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from citp_dask.errors import ImageError
from citp_dask.faces.chips import Face
from citp_dask.faces.copies import fingerprint, group_copies, stacked
from citp_dask.faces.ignoring import ignored_mask, ignoring
from citp_dask.inputs.files import reading_ahead
from citp_dask.inputs.images import content_hash, read_image
from citp_dask.inputs.probes import FEWEST_EXAMPLES, Probe, Style, too_few
from citp_dask.inputs.records import listing
from citp_dask.matching.style import StyleTemplates

if TYPE_CHECKING:
    from citp_dask.matching.model import Model

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class EncodedProbe:
    given: Probe
    face: Face  # with the ignored regions blurred away
    template: np.ndarray
    drawn: Face  # with nothing blurred away
    ignored: list[dict[str, str]]  # each "region", or "mask" with its "sha256"
    style: dict[str, Any] | None = None  # its "source", and how many "sketches" and "pairs" counted
    warnings: tuple[str, ...] = ()  # They have been logged.

    def to_dict(self) -> dict[str, Any]:
        image, face = self.given.image, self.face
        is_aligned = not np.isnan(face.landmarks).any()
        return {
            "path": image.path,
            "face": image.face,
            "sha256": face.sha256,
            "landmarks": _listed(face.landmarks) if is_aligned else None,
            "landmarks_by_hand": is_aligned and image.landmarks is not None,
            "corners": None if face.corners is None else _listed(face.corners),
            "corners_by_hand": image.corners is not None,
            "style": self.style,
            "ignored": self.ignored,
        }


class _Aligned(NamedTuple):
    faces: list[Face]  # of the sketches
    templates: StyleTemplates
    warnings: tuple[str, ...]


def encode_probes(
    model: Model, probes: Sequence[Probe], one_person: bool = False
) -> list[EncodedProbe | ImageError]:
    """Each probe, or why it cannot be used. Sketches of `one_person` are not each other's style."""
    results: list[Any] = []
    with reading_ahead(probe.image.path for probe in probes):
        for probe in probes:
            try:
                results.append(_encoded(model, probe))
            except ImageError as error:
                results.append(ImageError(str(error)))  # A traceback would hold the pixels.
    usable = [each for each in results if isinstance(each, EncodedProbe)]
    return [
        _restyled(model, each, usable if one_person else [each]) if each in usable else each
        for each in results
    ]


def probe_face(model: Model, probe: Probe) -> Face:
    """The sketch's face. Where the mouth is ignored, a face mask may be drawn over it."""
    if probe.image.landmarks is None and set(probe.ignore) - {"hair", "eyes"}:
        with suppress(ImageError):
            face = model.face(probe.image, masked=True)
            # With no landmarks there is no mouth, and then any pixel will do.
            x, y = np.nan_to_num(face.points[2]).astype(int)
            if ignored_mask(face, probe.ignore, probe.image)[y : y + 1, x : x + 1].any():
                return face
    return model.face(probe.image)


def style_templates(
    model: Model, style: Style, ignored: np.ndarray | None = None
) -> StyleTemplates:
    """The style's templates. What a probe ignores is ignored in these sketches too."""
    if model.identity not in style.aligned:
        style.aligned[model.identity] = _align(model, style)
    faces, templates, _ = style.aligned[model.identity]
    if ignored is None:
        return templates
    # In the widget, somebody waits for this after every stroke of the brush.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = pool.map(lambda face: model.templates([ignoring(face, ignored)], "sketch"), faces)
        return templates._replace(sketches=np.concatenate(list(rows)))


def _encoded(model: Model, probe: Probe) -> EncodedProbe:
    face = drawn = probe_face(model, probe)
    if probe.ignore:
        try:
            face = ignoring(face, ignored_mask(face, probe.ignore, probe.image))
        except ImageError as error:
            raise ImageError(f"{probe.image.path}: {error}") from error
    [template] = model.templates([face], "sketch")
    ignored = [
        {"region": each}
        if isinstance(each, str)
        else {"mask": each.path, "sha256": content_hash(read_image(each))}
        for each in probe.ignore
    ]
    return EncodedProbe(probe, face, template, drawn, ignored)


def _restyled(model: Model, probe: EncodedProbe, person: list[EncodedProbe]) -> EncodedProbe:
    if not (style := probe.given.style):
        return probe
    prints = stacked(fingerprint(each.drawn) for each in person)
    others = style_templates(model, style, probe.face.ignored).of_others(
        np.array([each.template for each in person]), prints, ""
    )
    counts = {"sketches": len(others.sketches), "pairs": int(others.photos.any(axis=1).sum())}
    template = others.removed_from(probe.template, model.classifier)
    used, warnings = {"source": style.source, **counts}, style.aligned[model.identity].warnings
    return replace(probe, template=template, style=used, warnings=warnings)


def _align(model: Model, style: Style) -> _Aligned:
    """An example whose sketch cannot be used is left out. One whose photo cannot is no pair."""
    sketches = model.encode([example.sketch for example in style.examples], "sketch")
    refs = [example.photo for example in style.examples if example.photo]
    photos = dict(zip(refs, model.encode(refs, "photo"), strict=True))
    warnings: tuple[str, ...] = ()
    if faults := [str(e) for e in [*sketches, *photos.values()] if isinstance(e, ImageError)]:
        warnings = (f"Images left out of the style: {len(faults)}.\n{listing(faults, 5)}",)
        logger.warning("%s", *warnings)
    usable = [
        (example, found)
        for example, found in zip(style.examples, sketches, strict=True)
        if not isinstance(found, ImageError)
    ]
    prints = stacked(fingerprint(found.face) for _, found in usable)
    originals = np.unique(group_copies(prints))
    if len(originals) < FEWEST_EXAMPLES:
        raise too_few(style.source, len(originals))
    examples, found = zip(*(usable[i] for i in originals), strict=True)
    none = np.zeros(model.template_size, np.int8)
    templates = StyleTemplates(
        np.array([each.template for each in found]),
        np.array([getattr(photos.get(e.photo), "template", none) for e in examples]),
        prints[originals],
        np.array([example.subject for example in examples], object),
    )
    return _Aligned([each.face for each in found], templates, warnings)


def _listed(points: np.ndarray) -> list[list[float]]:
    return points.astype(float).round(2).tolist()
