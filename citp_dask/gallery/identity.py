"""Deciding whether a listed photo is one that the gallery has, and whose it is."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from citp_dask.errors import InputError
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.tables import Revision

SameName = Literal["add", "replace"]


@dataclass
class Enrolled:
    """What a gallery holds of one subject.

    A photo that the present enrolment does not list is among the `others`: it may have moved, or be
    of another person of the same name.
    """

    by_path: dict[str, tuple[int, Record]] = field(default_factory=dict)
    others: dict[str, tuple[int, Record]] = field(default_factory=dict)  # by SHA-256
    other_rows: list[tuple[int, str]] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)

    def counterpart(self, record: Record) -> tuple[int, Record] | None:
        """The row that `record` takes the place of: the same path, or the same file moved."""
        return self.by_path.get(record.image.path) or self.others.get(record.sha256)

    @property
    def is_unrelated(self) -> bool:
        """Whether the subject has photos, and the enrolment lists none of them."""
        return bool(self.others) and len(self.other_rows) == len(self.by_path)

    def refuse_namesake(self, record: Record) -> None:
        """A name taken from a file or folder does not show that two folders mean one person."""
        if self.is_unrelated and os.path.dirname(record.image.path) not in self.folders:
            raise InputError(
                f"{record.image.path} would be enrolled as {record.subject}, and the gallery has a "
                f"subject of that name from {next(iter(self.by_path))}. If they are one person, "
                "give --same-name add (or replace, to drop the earlier photos). If not, give "
                "--subjects path, rename the file, or name the subjects in a CSV."
            )


def look_up(
    revision: Revision, subject_keys: Iterable[int], listed: set[tuple[int, str]]
) -> dict[int, Enrolled]:
    """What is enrolled of each subject. `listed` has the enrolment's subject keys and paths."""
    rows = revision.photos.find(subject_keys)
    keys = revision.photos.subject_keys[rows].tolist()
    subjects: dict[int, Enrolled] = defaultdict(Enrolled)
    for row, key, record in zip(rows, keys, revision.photos.records(rows), strict=True):
        enrolled, path = subjects[key], record.image.path
        enrolled.by_path[path] = row, record
        enrolled.folders.add(os.path.dirname(path))
        if (key, path) not in listed:
            enrolled.others[record.sha256] = row, record
            enrolled.other_rows.append((row, record.sha256))
    return subjects
