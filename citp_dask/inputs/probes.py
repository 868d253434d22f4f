"""A sketch to search with, and what the user says of its style and of the parts to leave out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from citp_dask.errors import InputError
from citp_dask.inputs.files import is_folder
from citp_dask.inputs.folders import find_images
from citp_dask.inputs.lists import is_list, read_sketch_rows
from citp_dask.inputs.records import ImageRef, ImageSource, Pair, as_ref, as_refs, one_or_many
from citp_dask.inputs.spelling import as_stored
from citp_dask.inputs.tables import ColumnNames
from citp_dask.storage.paths import join, resolve

REGIONS = ("hair", "eyes", "lower-face")
FEWEST_EXAMPLES, MOST_EXAMPLES = 3, 100


class Example(NamedTuple):
    """A sketch in some style, with its subject's name and photo where those are known."""

    sketch: ImageRef
    photo: ImageRef | None = None
    subject: str = ""


@dataclass(frozen=True, eq=False)
class Style:
    """Other sketches by one artist or program."""

    source: str  # the folder or list, or "" if they were given one by one
    examples: tuple[Example, ...]
    # The aligned faces, by model. Probes that share this object share that work.
    aligned: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def paths(self) -> list[str]:
        refs = [ref for example in self.examples for ref in example[:2] if ref and not ref.data]
        return [ref.path for ref in refs] + [self.source] * bool(self.source)


@dataclass(frozen=True, init=False)
class Probe:
    """A sketch with a style and ignored regions of its own.

    `style` is a folder, a list or a sequence of three or more other sketches by the same artist or
    program. A list may give their photos too. `ignore` is one or several of "hair", "eyes",
    "lower-face", and masks that were painted over the sketch.
    """

    image: ImageRef
    style: Style | None
    ignore: tuple[str | ImageRef, ...]  # regions by name, and masks

    def __init__(self, image: ImageSource | ImageRef, style: Any = None, ignore: Any = ()) -> None:
        object.__setattr__(self, "image", as_ref(image))
        object.__setattr__(self, "style", read_style(style))
        object.__setattr__(self, "ignore", _regions(ignore))

    @property
    def paths(self) -> list[str]:
        """The files that it is made from."""
        masks = [each.path for each in self.ignore if isinstance(each, ImageRef)]
        return [self.image.path, *masks, *(self.style.paths if self.style else ())]


Sketches = ImageSource | ImageRef | Probe | Iterable[ImageSource | ImageRef | Probe]


def as_probe(sketch: ImageSource | ImageRef | Probe, style: Any = None, ignore: Any = ()) -> Probe:
    """With these regions ignored too, and with this style unless it has its own."""
    if not isinstance(sketch, Probe):
        return Probe(sketch, style, ignore)
    return Probe(sketch.image, sketch.style or style, sketch.ignore + _regions(ignore))


def read_probes(sketches: Sketches, style: Any = None, ignore: Any = ()) -> list[Probe]:
    """`as_probe` for each sketch, with folders and lists expanded."""
    style, probes = read_style(style), []
    sources: list[Any] = [sketches] if hasattr(sketches, "columns") else one_or_many(sketches)
    for given in sources:
        if hasattr(given, "columns") or (isinstance(given, str | os.PathLike) and is_list(given)):
            probes += _listed(given)
        else:
            probe = as_probe(given)
            probes += (Probe(ref, probe.style, probe.ignore) for ref in _expanded(probe.image))
    ignore = _regions(ignore)
    return [as_probe(probe, style, ignore) for probe in probes]


def read_style(source: Any, columns: ColumnNames = None) -> Style | None:
    """From a folder, a list, a data frame, or a sequence of sketches or pairs. Opens no image."""
    if source is None or isinstance(source, Style):
        return source
    if isinstance(source, str) and not source.strip():  # It would stand for the current folder.
        raise InputError("The style is a folder of sketches, or a list, and its name is empty.")
    name = resolve(source) if isinstance(source, str | os.PathLike) else ""
    if hasattr(source, "columns") or (name and is_list(name)):
        rows, _ = read_sketch_rows(source, with_photos=True, columns=columns)
        examples = [Example(sketch, photo, more.get("subject", "")) for sketch, photo, more in rows]
    elif name and not is_folder(name):
        raise InputError(f"The style is a folder of sketches, or a list. {name} is neither.")
    else:
        examples = [
            example for given in one_or_many(name or source) for example in _examples(given)
        ]
    examples = list(dict.fromkeys(examples))
    if len(examples) < FEWEST_EXAMPLES:
        raise too_few(name, len(examples))
    return Style(name, _spread(examples))


def too_few(source: str, count: int) -> InputError:
    return InputError(
        f"A style needs at least {FEWEST_EXAMPLES} different, usable sketches by the same artist "
        f"or program, and {source or 'this one'} has {count}."
    )


def _spread(examples: list[Example]) -> tuple[Example, ...]:
    """Further sketches would take time and add little, so they are taken from all over the list.

    A subject's stay together, since a probe's own row tells which others are of the same person.
    """
    by_subject: dict[str | int, list[Example]] = {}
    for i, example in enumerate(examples):
        by_subject.setdefault(example.subject or i, []).append(example)
    people = list(by_subject.values())
    count = min(max(len(people) * MOST_EXAMPLES // len(examples), FEWEST_EXAMPLES), len(people))
    chosen = (people[i * len(people) // count] for i in range(count))
    return tuple(example for own in chosen for example in own[:MOST_EXAMPLES])


def _examples(given: Any) -> list[Example]:
    if isinstance(given, Pair):
        return [Example(given.sketch, given.photo, given.subject)]
    if isinstance(given, tuple):  # Nothing tells which of the two is the photo.
        raise InputError("Give a style's pairs as a data frame with the columns photo and sketch.")
    return [Example(each) for ref in as_refs(given) for each in _expanded(ref)]


def _expanded(ref: ImageRef) -> list[ImageRef]:
    is_whole_folder = ref == ImageRef(ref.path) and ref.data is None and is_folder(ref.path)
    return list(map(ImageRef, find_images(ref.path))) if is_whole_folder else [ref]


def _listed(source: Any) -> list[Probe]:
    """The rows of a list with the column sketch, and perhaps landmarks, style and ignore."""
    rows, folder = read_sketch_rows(source, with_photos=False)
    styles = {more.get("style", "") for _, _, more in rows} - {""}
    read = {cell: read_style(as_stored(join(folder, cell))) for cell in sorted(styles)}

    def regions(cell: str) -> list[str]:
        return [_named(part) or as_stored(join(folder, part)) for part in _parts(cell)]

    return [
        Probe(sketch, read.get(more.get("style", "")), regions(more.get("ignore", "")))
        for sketch, _, more in rows
    ]


def _regions(given: Any) -> tuple[str | ImageRef, ...]:
    regions: list[str | ImageRef] = []
    for each in [] if given is None else one_or_many(given):
        names = list(map(_named, _parts(each))) if isinstance(each, str) else []
        regions += names if names and all(names) else [_mask(each)]
    return tuple(dict.fromkeys(regions))


def _mask(given: Any) -> ImageRef:
    if isinstance(given, np.ndarray) and given.dtype == bool and given.ndim == 2:
        mask = as_ref(np.dstack([given, given]))  # On a clear layer, True cannot be the page.
    elif not isinstance(given, str):
        mask = as_ref(given)
    elif os.path.splitext(given)[1]:
        mask = ImageRef(given)
    else:
        raise InputError(
            f"Cannot ignore {os.path.basename(given)!r}. Give {', '.join(REGIONS)}, or the image "
            "file of a mask."
        )
    return mask if mask.data else replace(mask, path=resolve(mask.path))


def _parts(text: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split("[,;|+]", text))))


def _named(text: str) -> str:
    """The region that is spelled so, or ""."""
    letters = re.sub(r"[\s_-]", "", text.lower())
    return next((name for name in REGIONS if name.replace("-", "") == letters), "")
