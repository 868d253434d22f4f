"""The marks by which erased photos and records stay out, while their subjects stay in.

A mark is a row of the table `erased`, with the keys of the subject and of the file's content. It
holds salted hashes and a column's name, and nothing else of what was erased.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import Revision, among
from citp_dask.inputs.records import fold
from citp_dask.inputs.tables import column_name


@dataclass(frozen=True)
class Mark:
    """`column` and `value` are those of the record, if a whole record was erased.

    A file that `is_shared` shows other people too, and stays out for this subject only.
    """

    subject: int
    content: int
    path: int
    column: str = ""
    value: int = 0
    is_shared: bool = False

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(row.subject_key, row.content_key, *json.loads(row.record)["mark"])

    def to_row(self) -> Row:
        fields = {"mark": [self.path, self.column, self.value, self.is_shared]}
        return Row(self.subject, self.content, json.dumps(fields).encode())

    def keeps_out(self, revision: Revision, record: Record) -> bool:
        is_own = revision.key(record.subject) == self.subject
        if is_own and self.column and (value := value_in(record, self.column)):
            # Another booking may carry the same picture, and the erased one a new picture.
            return revision.key(value) == self.value
        if record.cause or not self.content:
            return is_own and revision.key(record.image.path) == self.path
        # The path alone proves nothing, as a later photo may be saved under the old one's name.
        is_same = bool(record.sha256) and revision.key(record.sha256) == self.content
        return is_same and (is_own or not self.is_shared)


def read_marks(revision: Revision, rows: Iterable[int] | None = None) -> list[Mark]:
    table = revision.erased
    return list(map(Mark.from_row, table.rows(list(range(len(table)) if rows is None else rows))))


def kept_out(revision: Revision, records: Sequence[Record]) -> np.ndarray:
    """bool (records,): those of removed people, and those that were erased themselves."""
    removed, erased = revision.removed, revision.erased
    if not (len(removed) or len(erased)):
        return np.zeros(len(records), bool)
    subjects = np.array([revision.key(record.subject) for record in records], np.uint64)
    contents = np.array([revision.key(record.sha256) for record in records], np.uint64)
    out = among(subjects, removed.subject_keys) | among(contents, removed.content_keys)

    marks = defaultdict(list)
    near = among(erased.subject_keys, subjects) | among(erased.content_keys, contents)
    for mark in read_marks(revision, np.flatnonzero(near)):
        marks[mark.subject].append(mark)
        marks[mark.content].append(mark)
    is_marked = among(subjects, erased.subject_keys) | among(contents, erased.content_keys)
    for i in np.flatnonzero(is_marked).tolist():
        own = marks[int(subjects[i])] + marks[int(contents[i])]
        out[i] |= any(mark.keeps_out(revision, records[i]) for mark in own)
    return out


def value_in(record: Record, column: str) -> str:
    """The record's value in the column, as values are compared, or "" if it has none."""
    cells = (cell for name, cell in record.metadata.items() if column_name(name) == column)
    return next(filter(None, map(as_compared, cells)), "")


def as_compared(cell: str) -> str:
    return fold(cell.strip())
