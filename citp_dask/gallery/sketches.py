"""From the sketches that a user gives to the queries of a search."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from citp_dask.errors import ImageError, InputError
from citp_dask.faces.chips import Face
from citp_dask.inputs.files import is_folder
from citp_dask.inputs.folders import find_images
from citp_dask.inputs.records import ImageRef, ImageSource, as_refs, refuse
from citp_dask.matching.model import Model

Sketches = ImageSource | ImageRef | Iterable[ImageSource | ImageRef]


class Probe(NamedTuple):
    image: ImageRef
    face: Face
    template: np.ndarray


Query = Mapping[str, Probe]  # the sketches of one person, by name


def read_queries(
    model: Model, sketches: Sketches, together: bool
) -> tuple[list[Query], dict[str, str]]:
    """The queries, and by name why each other sketch could not be used.

    Sketches that are searched `together` make one answer, so all of them must be usable.
    """
    refs = [each for ref in as_refs(sketches) for each in _expanded(ref)]
    if not refs:
        raise InputError("A search needs a sketch.")
    names, probes, skipped = _names(refs), [], {}
    for ref, result in zip(refs, model.encode(refs, "sketch"), strict=True):
        if isinstance(result, ImageError):
            skipped[names[ref]] = str(result)
        else:
            probes.append((names[ref], Probe(ref, result.face, result.template)))
    if together or not probes:
        refuse(list(skipped.values()))
    return [dict(probes)] if together else [dict([probe]) for probe in probes], skipped


def _expanded(ref: ImageRef) -> list[ImageRef]:
    is_whole_folder = ref == ImageRef(ref.path) and ref.data is None and is_folder(ref.path)
    return list(map(ImageRef, find_images(ref.path))) if is_whole_folder else [ref]


def _names(refs: Sequence[ImageRef]) -> dict[ImageRef, str]:
    """A sketch is called by its path, with a number where one file holds several."""
    distinct = dict.fromkeys(refs)
    total, seen, names = Counter(ref.path for ref in distinct), Counter[str](), {}
    for ref in distinct:
        seen[ref.path] += 1
        names[ref] = f"{ref.path} ({seen[ref.path]})" if total[ref.path] > 1 else ref.path
    return names
