"""Enrolment: find what is new, encode it on Dask, and commit it in batches.

Workers only read photos and return templates, so they need no access to the gallery. Each commit
matches its batch against the gallery afresh, as another writer may have been there meanwhile.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.errors import ImageError, InputError
from citp_dask.gallery.erasures import kept_out
from citp_dask.gallery.identity import SameName, look_up
from citp_dask.gallery.results import Enrollment, Skipped
from citp_dask.gallery.store.manifest import Manifest
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row, Stamp
from citp_dask.gallery.store.tables import SEGMENT_ROWS, Revision, Revisions, among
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


class Earlier(NamedTuple):
    """What an earlier gallery knew of a photo that is enrolled again."""

    sha256: str
    enrolled: Stamp | None


def encode_photos(model: Model, entries: list[Entry]) -> list[Photo]:
    results = model.encode([entry.image for entry in entries], "photo", thumbnail=True)
    return [
        Photo(replace(Record.of(entry), cause=str(one)))
        if isinstance(one, ImageError)
        else Photo(Record.of(entry, one.face.sha256), one.template, one.face.thumbnail or b"")
        for entry, one in zip(entries, results, strict=True)
    ]


@dataclass
class Enroller:
    """One enrolment. `named_by_files` says that no list vouches for the subjects' names.

    A file that is among the `earlier` ones, by its subject and path, must not have changed.
    """

    revisions: Revisions
    model: Model
    job: Job
    same_name: SameName | None
    named_by_files: bool
    earlier: Mapping[tuple[str, str], Earlier] = field(default_factory=dict)
    _listed: set[tuple[int, str]] = field(default_factory=set)
    _moved: set[tuple[int, str]] = field(default_factory=set)
    _unchanged: list[Record] = field(default_factory=list)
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
            batch += map(self._unless_changed, photos)
            if len(batch) >= SEGMENT_ROWS or time.monotonic() >= due:
                self._commit(batch)
                batch, due = [], time.monotonic() + COMMIT_SECONDS
        if batch:
            self._commit(batch)

        # A file that could not be read last time may be back, just as it was enrolled.
        if self.revisions.read(lambda now: self._mended(now, self._unchanged)):
            self.revisions.change(
                lambda now: now.edited(failed=(self._mended(now, self._unchanged), []))
            )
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

        records = [Record.of(entry, hashes.get(path, "")) for (_, path), entry in wanted]
        erased = self.revisions.read(lambda revision: kept_out(revision, records))

        updated, changed, new = [], [], []
        for ((subject, path), entry), record, is_out in zip(wanted, records, erased, strict=True):
            enrolled = subjects.get(subject)
            if is_out:
                self._counts["left_out"] += 1
            elif enrolled is None or not record.sha256:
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
                self._unchanged.append(record)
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

    def _unless_changed(self, photo: Photo) -> Photo:
        """A changed file need not fit the old landmarks, nor show the same person."""
        record = photo.record
        earlier = self.earlier.get((record.subject, record.image.path))
        if earlier is None or earlier.sha256 == record.sha256:
            return photo
        cause = record.cause or (
            f"{record.image.path} has changed since it was enrolled. If it still shows "
            f"{record.subject}, enrol it in the new gallery."
        )
        return Photo(replace(record, sha256=earlier.sha256, cause=cause))

    def _commit(self, batch: list[Photo]) -> None:
        counts: Counter[str] = Counter()
        added: list[Row] = []
        failures: list[Record] = []

        def edit(revision: Revision) -> Manifest:
            if revision.manifest["model_identity"] != self.model.identity:
                raise InputError(f"{revision.store.url} was replaced during the enrolment.")
            counts.clear()
            key, records = revision.key, [photo.record for photo in batch]
            out = kept_out(revision, records)
            counts["left_out"] = int(out.sum())
            wanted = [batch[i] for i in np.flatnonzero(~out)]
            failures[:] = [photo.record for photo in wanted if photo.record.cause]
            usable = [
                (key(photo.record.subject), key(photo.record.sha256), photo)
                for photo in wanted
                if not photo.record.cause
            ]
            drop, added[:] = self._place(revision, usable, counts)
            failed = [Row(key(record.subject), 0, record.to_json()) for record in failures]
            return revision.edited(
                photos=(drop, added), failed=(self._mended(revision, records), failed)
            )

        self.revisions.change(edit)
        self._counts += counts
        self._new_content += [row.content_key for row in added]
        self._skipped += [Skipped(one.subject, one.image.path, one.cause) for one in failures]

    def _mended(self, revision: Revision, records: list[Record]) -> list[int]:
        """The earlier failures that these records supersede. The subjects' others stay listed."""
        failed = revision.failed
        if not len(failed):
            return []
        keys = [revision.key(record.subject) for record in records]
        paths = [record.image.path for record in records]
        tried = set(zip(keys, paths, strict=True))
        names = {(key, os.path.basename(path)) for key, path in tried}
        rows, mended = failed.find(keys), []
        for row, record in zip(rows, failed.records(rows), strict=True):
            key, path = place = int(failed.subject_keys[row]), record.image.path
            has_moved = (key, os.path.basename(path)) in names
            if place in tried or (
                place not in self._listed and (has_moved or self.same_name == "replace")
            ):
                mended.append(row)
        return mended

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
                contents = record.to_json(), photo.thumbnail, photo.template
                add.append(Row(key, content, *contents, self._stamp(revision, record)))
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

    def _stamp(self, revision: Revision, record: Record) -> Stamp | None:
        """A photo of an earlier gallery keeps its date. Revisions are this gallery's own."""
        earlier = self.earlier.get((record.subject, record.image.path))
        if earlier is None or earlier.enrolled is None:
            return None
        return earlier.enrolled._replace(revision=revision.manifest["revision"] + 1)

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
