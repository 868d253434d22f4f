"""Find everything that is wrong with the images of pair lists, before a long job."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from citp_dask.cluster.job import Job
from citp_dask.config import SIDES
from citp_dask.errors import ImageError
from citp_dask.faces.chips import load_face
from citp_dask.faces.contact_sheet import tile
from citp_dask.faces.copies import fingerprint, group_copies, stacked
from citp_dask.faces.detector import detector_bytes
from citp_dask.inputs.batches import batched
from citp_dask.inputs.files import reading_ahead
from citp_dask.inputs.records import ImageRef, Pair, image_refs

if TYPE_CHECKING:
    from distributed import Client

_BATCH = 16


@dataclass(frozen=True)
class Finding:
    """What came of loading one image."""

    fingerprint: np.void | None = None
    problem: str | None = None
    tile: bytes | None = None


def inspect_images(
    pairs: Sequence[Pair], align: str = "auto", tiles: bool = False, client: Client | None = None
) -> dict[ImageRef, Finding]:
    """Load each image once, as training would. `tiles` keeps pictures for a contact sheet."""
    refs = list(dict.fromkeys(image_refs([pairs])))
    detecting = align != "none" and any(ref.landmarks is None for ref in refs)
    with Job(client) as job:
        detector = job.constant("detector", detector_bytes()) if detecting else None
        batches = [
            job.task("check-images", _inspect, batch, align, detector, tiles)
            for batch in batched(refs, _BATCH)
        ]
        findings = [finding for batch in job.stream(batches, "check images") for finding in batch]
    return dict(zip(refs, findings, strict=True))


def problems_of(lists: Sequence[Sequence[Pair]], findings: dict[ImageRef, Finding]) -> list[str]:
    """Return a line for each image that failed, each repeated row, and each duplicate image."""
    failed = dict.fromkeys(finding.problem for finding in findings.values() if finding.problem)
    return [*failed, *_repeated_rows(lists), *_duplicates(lists, findings)]


def _inspect(
    refs: list[ImageRef], align: str, detector: bytes | None, tiles: bool
) -> list[Finding]:
    findings = []
    with reading_ahead(ref.path for ref in refs):
        for ref in refs:
            try:
                face = load_face(ref, align, detector)
            except ImageError as error:
                findings.append(Finding(problem=str(error)))
            else:
                findings.append(Finding(fingerprint(face), tile=tile(face) if tiles else None))
    return findings


def _repeated_rows(lists: Sequence[Sequence[Pair]]) -> Iterator[str]:
    for pairs in lists:
        rows = Counter((pair.subject, pair.photo.path, pair.sketch.path) for pair in pairs)
        for (subject, photo, sketch), count in rows.items():
            if count > 1:
                yield f"Duplicate row: subject {subject} has {photo} and {sketch} {count} times."


def _duplicates(
    lists: Sequence[Sequence[Pair]], findings: dict[ImageRef, Finding]
) -> Iterator[str]:
    """Yield each face that is used in two ways. One photo with several sketches is one way."""
    prints = {ref: f.fingerprint for ref, f in findings.items() if f.fingerprint is not None}
    groups = dict(zip(prints, group_copies(stacked(prints.values())).tolist(), strict=True))
    uses: dict[int, dict[str, int]] = defaultdict(dict)
    for number, pairs in enumerate(lists, 1):
        where = f" in list {number}" if len(lists) > 1 else ""
        for pair in pairs:
            for side in SIDES:
                if (ref := getattr(pair, side)) in groups:
                    use = f"{ref.path} ({side} of {pair.subject}{where})"
                    uses[groups[ref]][use] = int(prints[ref]["file"])
    for files in uses.values():
        if len(files) > 1:
            exact = len(set(files.values())) == 1
            how = "have the same content" if exact else "are near-identical copies of one picture"
            yield f"Duplicate image: {', '.join(files)} {how}."
