"""Enrolment: find what is new, encode it on Dask, and commit it in batches.

Workers only read photos and return templates, so they need no access to the gallery. Each commit
matches its batch against the gallery afresh, as another writer may have been there meanwhile.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.errors import ImageError, InputError
from citp_dask.gallery.identity import SameName, look_up
from citp_dask.gallery.results import Enrollment, Skipped
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import SEGMENT_ROWS, Revision, Revisions, among
from citp_dask.gallery.store.transactions import Manifest
from citp_dask.inputs.batches import batched, hash_files
from citp_dask.inputs.records import Entry
from citp_dask.matching.model import Model

logger = logging.getLogger(__name__)

PHOTOS_PER_TASK = (4, 64)
COMMIT_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo on its way in. With no template and no cause of failure, it keeps its template."""

    record: Record
    template: np.ndarray | None = None
    thumbnail: bytes = b""
    cause: str = ""


def encode_photos(model: Model, entries: list[Entry]) -> list[Photo]:
    results = model.encode([entry.image for entry in entries], "photo", thumbnail=True)
    return [
        Photo(Record.of(entry), cause=str(one))
        if isinstance(one, ImageError)
        else Photo(Record.of(entry, one.face.sha256), one.template, one.face.thumbnail or b"")
        for entry, one in zip(entries, results, strict=True)
    ]


@dataclass
class Enroller:
    """One enrolment. `named_by_files` says that no list vouches for the subjects' names."""

    revisions: Revisions
    model: Model
    job: Job
    same_name: SameName | None
    named_by_files: bool
    _listed: set[tuple[int, str]] = field(default_factory=set)
    _moved: set[tuple[int, str]] = field(default_factory=set)
    _counts: Counter[str] = field(default_factory=Counter)
    _skipped: list[Skipped] = field(default_factory=list)
    _new_content: list[int] = field(default_factory=list)

    def run(self, entries: Sequence[Entry]) -> Enrollment:
        preflight(self.job, [entry.image.path for entry in entries])
        updated, new = self._plan(entries)
        for photos in batched(updated, SEGMENT_ROWS):
            self._commit(photos)

        batch: list[Photo] = []
        due = time.monotonic() + COMMIT_SECONDS
        for photos in self._encode(new):
            batch += photos
            if len(batch) >= SEGMENT_ROWS or time.monotonic() >= due:
                self._commit(batch)
                batch, due = [], time.monotonic() + COMMIT_SECONDS
        if batch:
            self._commit(batch)

        if joined := self._counts.pop("joined", 0):
            logger.warning(
                "%d of the photos joined subjects that were already enrolled from other files. "
                "Check that equal names mean the same people.",
                joined,
            )
        if self._new_content:
            self.revisions.read(self._warn_of_shared_files)
        return Enrollment(**self._counts, skipped=tuple(self._skipped))

    def _plan(self, entries: Sequence[Entry]) -> tuple[list[Photo], list[Entry]]:
        """The photos whose record alone has changed, and those to encode. Writes nothing."""
        key = self.revisions.read(lambda revision: revision.key)
        unique = {(key(entry.subject), entry.image.path): entry for entry in entries}
        self._listed = set(unique)
        keys = [subject for subject, _ in unique]
        removed, subjects = self.revisions.read(
            lambda revision: (
                among(np.array(keys, np.uint64), revision.removed.subject_keys),
                look_up(revision, keys, self._listed),
            )
        )
        self._counts["left_out"] = int(removed.sum())
        wanted = [item for item, out in zip(unique.items(), removed, strict=True) if not out]
        paths = list({path for (subject, path), _ in wanted if subject in subjects})
        # A file that cannot be read goes on to be encoded, which reports it.
        hashed = zip(paths, hash_files(self.job, paths), strict=True)
        hashes = {path: sha for path, sha in hashed if isinstance(sha, str)}

        updated, changed, new = [], [], []
        for (subject, path), entry in wanted:
            record, enrolled = Record.of(entry, hashes.get(path, "")), subjects.get(subject)
            if enrolled is None or not record.sha256:
                new.append(entry)
            elif (match := enrolled.counterpart(record)) is None:
                if self.named_by_files and not self.same_name:
                    enrolled.refuse_namesake(record)
                new.append(entry)
            elif (record := record.over(match[1])).face != match[1].face:
                changed.append((match[0], entry))
            elif record != match[1] or (self.same_name == "replace" and enrolled.others):
                updated.append((match[0], Photo(record)))
                if path != match[1].image.path:
                    self._moved.add((subject, record.sha256))
            else:
                self._counts["unchanged"] += 1
        # In the order of their rows, a batch rewrites few segments and not the whole gallery.
        return _in_order(updated), _in_order(changed) + new

    def _encode(self, entries: list[Entry]) -> Iterator[list[Photo]]:
        if not entries:
            return
        job, model = self.job, self.job.constant("model", self.model)
        size = int(np.clip(len(entries) // (4 * job.capacity()[0]), *PHOTOS_PER_TASK))
        parts = batched(entries, size)
        tasks = [job.task("enroll-photos", encode_photos, model, part) for part in parts]
        yield from job.stream(tasks, "enrol photos")

    def _commit(self, batch: list[Photo]) -> None:
        counts: Counter[str] = Counter()
        added: list[Row] = []

        def edit(revision: Revision) -> Manifest:
            if revision.manifest["model_identity"] != self.model.identity:
                raise InputError(f"{revision.store.url} was replaced during the enrolment.")
            counts.clear()
            keys = [revision.key(photo.record.subject) for photo in batch]
            contents = [revision.key(photo.record.sha256) for photo in batch]
            out = among(np.array(keys, np.uint64), revision.removed.subject_keys)
            out |= among(np.array(contents, np.uint64), revision.removed.content_keys)
            counts["left_out"] = int(out.sum())
            wanted = [(keys[i], contents[i], batch[i]) for i in np.flatnonzero(~out)]
            failed = [
                Row(key, 0, photo.record.to_json()) for key, _, photo in wanted if photo.cause
            ]
            drop, added[:] = self._place(revision, [x for x in wanted if not x[2].cause], counts)
            return revision.edited(
                photos=(drop, added), failed=(revision.failed.find(keys), failed)
            )

        self.revisions.change(edit)
        self._counts += counts
        self._new_content += [row.content_key for row in added]
        self._skipped += [
            Skipped(photo.record.subject, photo.record.image.path, photo.cause)
            for photo in batch
            if photo.cause
        ]

    def _place(
        self, revision: Revision, photos: list[tuple[int, int, Photo]], counts: Counter[str]
    ) -> tuple[set[int], list[Row]]:
        """The rows to drop and to add, for photos with their subject and content keys."""
        subjects = look_up(revision, [key for key, *_ in photos], self._listed)
        drop: set[int] = set()
        add, keeping = [], []
        for key, content, photo in photos:
            record, enrolled = photo.record, subjects[key]
            if match := enrolled.counterpart(record):
                record = record.over(match[1])
            elif enrolled.is_unrelated and not self.same_name:
                if self.named_by_files:
                    enrolled.refuse_namesake(record)
                counts["joined"] += 1

            if photo.template is not None:
                add.append(Row(key, content, record.to_json(), photo.thumbnail, photo.template))
                counts["replaced" if match else "added"] += 1
            elif match and match[1].face == record.face:
                keeping.append((match[0], record))
                counts["updated"] += 1
            else:
                continue  # Another writer has put a newer photo in its place.
            drop.update(match[:1] if match else ())
            if self.same_name == "replace":
                # A photo that has moved waits for its own turn, which may be in a later batch.
                drop.update(
                    row for row, sha in enrolled.other_rows if (key, sha) not in self._moved
                )

        rows = revision.photos.rows([row for row, _ in keeping])
        for row, (_, record) in zip(rows, keeping, strict=True):
            add.append(replace(row, record=record.to_json()))
        return drop, add

    def _warn_of_shared_files(self, revision: Revision) -> None:
        photos = revision.photos
        contents, counts = np.unique(photos.content_keys, return_counts=True)
        repeated = np.intersect1d(contents[counts > 1], np.array(self._new_content, np.uint64))
        first: dict[object, Record] = {}
        twins = [
            (first[record.face], record)
            for record in photos.records(np.flatnonzero(among(photos.content_keys, repeated)))
            if first.setdefault(record.face, record).subject != record.subject
        ]
        if twins:
            logger.warning(
                "%d of the photos are enrolled under more than one name, such as %s as %s and %s.",
                len(twins),
                twins[0][1].image.path,
                *(record.subject for record in twins[0]),
            )


def _in_order(numbered: list[tuple[int, Any]]) -> list[Any]:
    return [item for _, item in sorted(numbered, key=lambda pair: pair[0])]
