"""The first stage: every distinct image, read and aligned once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import zarr

from citp_dask.cluster.events import StageProgress
from citp_dask.cluster.job import Job
from citp_dask.config import Settings
from citp_dask.errors import ImageError, InputError
from citp_dask.faces.chips import CHIP_SHAPE, load_face
from citp_dask.faces.copies import FINGERPRINT, fingerprint, group_copies, of_file, stacked
from citp_dask.faces.detector import detector_bytes
from citp_dask.faces.visibility import inside
from citp_dask.features.patterns import Chip
from citp_dask.inputs.batches import hash_files
from citp_dask.inputs.files import reading_ahead
from citp_dask.inputs.images import content_hash, read_bytes
from citp_dask.inputs.markups import N_POINTS
from citp_dask.inputs.records import ImageRef
from citp_dask.storage.arrays import (
    create_array,
    open_array,
    read_array,
    read_rows,
    write_array,
    write_rows,
)
from citp_dask.storage.buckets import map_requests
from citp_dask.training.work import WorkStore, digest

CHUNK_IMAGES = 20
STAGE = "align faces"


@dataclass(frozen=True)
class Images:
    """Distinct images, known by what they hold and not by where they are."""

    refs: list[ImageRef]
    hashes: list[str]  # empty for a file that cannot be read
    unreadable: dict[int, str]
    align: str
    detector: bytes | None
    detection: int

    @classmethod
    def identify(cls, job: Job, refs: Sequence[ImageRef], settings: Settings) -> "Images":
        refs, align = list(dict.fromkeys(refs)), settings.align
        needs_detector = align == "auto" and any(ref.landmarks is None for ref in refs)
        detector = detector_bytes() if needs_detector else None
        hashes = hash_files(job, [ref.path for ref in refs])
        unreadable = {i: str(h) for i, h in enumerate(hashes) if isinstance(h, ImageError)}
        readable = [h if isinstance(h, str) else "" for h in hashes]
        return cls(refs, readable, unreadable, align, detector, settings.detection)

    @property
    def keys(self) -> list[str]:
        """For each image, all that decides its chip."""
        common = self.align, self.detection, self.detector and content_hash(self.detector)
        return [
            content_hash(
                repr((*common, sha256, ref.markup or ref.landmarks, ref.face, ref.corners)).encode()
            )
            for ref, sha256 in zip(self.refs, self.hashes, strict=True)
        ]


@dataclass(frozen=True)
class Chips:
    """Some of a finished stage's faces. It is small, so tasks take it and read their own."""

    array: zarr.Array
    index: np.ndarray  # any shape
    points: np.ndarray  # that shape + (point, 2), filled up with NaN
    outlines: np.ndarray  # that shape + (corner, 2), as in `Face`

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Any) -> "Chips":
        return Chips(self.array, self.index[which], self.points[which], self.outlines[which])

    def read(self) -> list[Chip]:
        """In the order of the flattened index."""
        index, size = self.index.ravel(), self.array.chunks[0]
        pixels = np.empty((len(index), *CHIP_SHAPE), np.float32)

        def read_chunk(chunk: int) -> None:
            mine = index // size == chunk
            rows = read_rows(self.array, chunk * size, (chunk + 1) * size)
            pixels[mine] = rows[index[mine] % size]

        map_requests(self.array, read_chunk, np.unique(index // size).tolist())
        points = self.points.reshape(-1, *self.points.shape[-2:])
        return list(map(Chip, pixels, points, map(inside, self.outlines.reshape(-1, 4, 2))))

    def read_pairs(self) -> list[tuple[Chip, Chip]]:
        """Where the index is (pair, side)."""
        faces = self.read()
        return list(zip(faces[::2], faces[1::2], strict=True))


@dataclass(frozen=True)
class Faces:
    images: Images
    chips: Chips
    synthetic: np.ndarray
    failures: dict[int, str]  # why an image has no chip
    fingerprints: np.ndarray

    @cached_property
    def identities(self) -> dict[ImageRef, int]:
        """A number for each face, which copies of its image share and others in its file do not."""
        return dict(zip(self.images.refs, group_copies(self.fingerprints).tolist(), strict=True))


def align_faces(work: WorkStore, images: Images) -> Faces:
    job, n = work.job, len(images.refs)

    def build(group: zarr.Group) -> None:
        dims = ["image", "y", "x"]
        array = create_array(group, "chip", (n, *CHIP_SHAPE), np.uint8, dims, CHUNK_IMAGES)
        detector = job.constant("face-detector", images.detector) if images.detector else None
        files = list(zip(images.refs, images.hashes, images.keys, strict=True))
        how = images.align, detector, images.detection
        tasks = [
            job.task("align-faces", _align, array, i, files[i : i + CHUNK_IMAGES], *how)
            for i in range(0, n, CHUNK_IMAGES)
        ]
        points, outlines, synthetic, prints, failures = zip(*job.stream(tasks, STAGE), strict=True)
        write_array(
            group, "points", _padded([*chain.from_iterable(points)]), ["image", "point", "axis"]
        )
        write_array(group, "outline", np.concatenate(outlines), ["image", "corner", "axis"])
        write_array(group, "synthetic", np.concatenate(synthetic), ["image"])
        packed = np.concatenate(prints).view(np.uint8).reshape(n, -1)
        write_array(group, "fingerprint", packed, ["image", "byte"])
        group.attrs["failures"] = list(chain.from_iterable(failures))

    group = work.stage(f"faces-{digest(images.keys)}", build)
    job.report(StageProgress(STAGE, *[-(-n // CHUNK_IMAGES)] * 2))
    listed: Any = group.attrs["failures"]
    failures = {i: images.refs[i].path + cause for i, cause in listed} | images.unreadable
    geometry = (read_array(group, name) for name in ("points", "outline"))
    chips = Chips(open_array(group, "chip"), np.arange(n), *geometry)
    prints = read_array(group, "fingerprint").ravel().view(FINGERPRINT)
    return Faces(images, chips, read_array(group, "synthetic"), failures, prints)


def _padded(points: list[np.ndarray]) -> np.ndarray:
    """(image, point, 2), with NaN for the points that an image lacks."""
    result = np.full((len(points), max(N_POINTS, *map(len, points)), 2), np.nan, np.float32)
    for row, some in zip(result, points, strict=True):
        row[: len(some)] = some
    return result


def _align(
    array: zarr.Array,
    start: int,
    files: list[tuple[ImageRef, str, str]],
    align: str,
    detector: bytes | None,
    detection: int,
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, np.ndarray, list[tuple[int, str]]]:
    chips = np.zeros((len(files), *CHIP_SHAPE), np.uint8)
    points = [np.empty((0, 2), np.float32)] * len(files)
    outlines = np.zeros((len(files), 4, 2), np.float32)
    synthetic, failures = np.zeros(len(files), bool), []
    # An image that fails is a copy of no other, even of another face in its file.
    prints = stacked(of_file(key) for _, _, key in files)
    with reading_ahead(ref.path for ref, sha256, _ in files if sha256):
        for i, (ref, sha256, _) in enumerate(files):
            if not sha256:
                continue
            try:
                face = load_face(ref, align, detector, detection=detection)
                chips[i], points[i], synthetic[i] = face.chip, face.points, face.synthetic
                outlines[i], prints[i], found = face.outline, fingerprint(face), face.sha256
            except ImageError as error:
                # Reading it again raises on a fault of the storage, which must not be remembered.
                found = content_hash(read_bytes(ref.path))
                failures.append((start + i, str(error).removeprefix(ref.path)))
            if found != sha256:
                raise InputError(f"{ref.path} changed while the job ran. Run the job again.")
    write_rows(array, start, chips)
    return points, outlines, synthetic, prints, failures
