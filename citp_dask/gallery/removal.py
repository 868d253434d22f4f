"""Erasing people, photos and records, and keeping them out.

What stays of a removed person is a salted hash of their name and one of each photo, by which later
enrolments know them, under whatever name. `erasures.py` has what stays of a photo or a record.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from citp_dask.errors import ImageError, InputError
from citp_dask.gallery.erasures import Mark, as_compared, kept_out, read_marks
from citp_dask.gallery.store.manifest import Manifest
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import Revision, Revisions, Table, among
from citp_dask.inputs.images import content_hash, read_bytes
from citp_dask.inputs.tables import column_name
from citp_dask.storage.paths import join
from citp_dask.storage.stores import Location, resolve

logger = logging.getLogger(__name__)

Photos = Location | Sequence[Location] | None
Records = str | Sequence[str] | Mapping[str, str] | None


@dataclass(frozen=True)
class Item:
    """A photo, by its paths and its file's present content; or a record, by a column's value."""

    text: str
    paths: tuple[str, ...] = ()
    sha256: str = ""
    column: str = ""
    value: str = ""

    @classmethod
    def photo(cls, location: Location) -> Self:
        text = os.fspath(location)
        paths = tuple(dict.fromkeys([join(resolve("."), text), resolve(text)]))
        try:
            return cls(f"photo {text}", paths, content_hash(read_bytes(paths[0])))
        except ImageError:
            return cls(f"photo {text}", paths)  # The file itself has often been destroyed first.

    @classmethod
    def record(cls, text: str) -> Self:
        column, _, value = text.partition("=")
        if not (column.strip() and value.strip()):
            raise InputError(f"Cannot read the record {text!r}. Write it as booking=2016-000014.")
        return cls(f"record {text}", column=column_name(column), value=as_compared(value))

    def rows(self, revision: Revision, table: Table) -> list[int]:
        if self.column:
            return table.with_cell(
                lambda name: column_name(name) == self.column,
                lambda cell: as_compared(cell) == self.value,
            )
        copies = np.flatnonzero(table.content_keys == np.uint64(revision.key(self.sha256)))
        return sorted({*table.at_paths(self.paths), *copies.tolist()})

    def made(self, revision: Revision, mark: Mark) -> bool:
        """Whether the mark stands for this item."""
        if self.column:
            return (mark.column, mark.value) == (self.column, revision.key(self.value))
        return mark.path in map(revision.key, self.paths) or (
            mark.content == revision.key(self.sha256)
        )


def remove(revisions: Revisions, subjects: Sequence[str], photos: Photos, records: Records) -> int:
    """Erase the subjects or, if any are given, only these photos and records of theirs.

    Returns the number of photos erased. Erasing something twice is no error: it finishes a removal
    that was killed halfway.
    """
    items = _items(subjects, photos, records)
    erased: list[int] = []
    shared: list[str] = []

    def edit(revision: Revision) -> Manifest:
        tables = [revision.photos, revision.failed, revision.removed, revision.erased]
        keys = _keys(revision, subjects, tables, "no subject")
        change = _erase_items(revision, keys, items) if items else _erase_people(revision, keys)
        erased[:] = change["photos"][0]
        staying = revision.photos.records(_sharing(revision.photos, erased))
        shared[:] = sorted({record.subject for record in staying})
        return revision.edited(**change)

    revisions.change(edit)
    if shared:
        logger.warning("The same files are still enrolled as %s.", ", ".join(shared[:10]))
    return len(erased)


def restore(
    revisions: Revisions, subjects: Sequence[str], photos: Photos, records: Records
) -> None:
    """Undo the marks of a `remove` with the same arguments."""
    items = _items(subjects, photos, records)

    def edit(revision: Revision) -> Manifest:
        if not items:
            keys = _keys(revision, subjects, [revision.removed], "no removed subject")
            return revision.edited(removed=(revision.removed.find(keys), []))
        keys = _keys(revision, subjects, [revision.erased], "nothing erased of")
        marks = {i: m for i, m in enumerate(read_marks(revision)) if not keys or m.subject in keys}
        found = [{i for i, mark in marks.items() if one.made(revision, mark)} for one in items]
        by_record = {i for one, own in zip(items, found, strict=True) if one.column for i in own}
        for item, own in zip(items, found, strict=True):
            if not own:
                raise _unchanged(revision, f"has no erased {item.text}")
            if columns := [marks[i].column for i in own - by_record if marks[i].column]:
                raise _unchanged(
                    revision,
                    f"erased the {item.text} with its whole record",
                    f"Restore that, with --record {columns[0]}=VALUE.",
                )
        return revision.edited(erased=(set().union(*found), []))

    revisions.change(edit)


def copy_removals(source: Revision, target: Revisions) -> None:
    """Erase from `target` whatever is erased in `source`. The galleries must share their salt."""

    def drop_people_and_add_marks(revision: Revision) -> Manifest:
        keys = source.removed.subject_keys
        missing = np.flatnonzero(~among(keys, revision.removed.subject_keys))
        marks = set(read_marks(source)) - set(read_marks(revision))
        return revision.edited(
            photos=(revision.photos.find(keys), []),
            failed=(revision.failed.find(keys), []),
            removed=([], source.removed.rows(missing)),
            erased=([], [mark.to_row() for mark in marks]),
        )

    def drop_items(revision: Revision) -> Manifest:
        change = {}
        for name in "photos", "failed":
            table = getattr(revision, name)
            rows = np.array(table.find(revision.erased.subject_keys), int)
            out = kept_out(revision, table.records(rows))
            change[name] = (rows[out].tolist(), list[Row]())
        return revision.edited(**change)

    target.change(drop_people_and_add_marks)
    if len(source.erased):
        target.change(drop_items)


Change = dict[str, tuple[list[int], list[Row]]]


def _erase_people(revision: Revision, keys: list[int]) -> Change:
    photos, failed = revision.photos, revision.failed
    rows = photos.find(keys)
    contents = photos.content_keys[rows]
    # A file that shows a remaining subject too, such as a group photo, must stay enrollable.
    contents[among(contents, photos.content_keys[_sharing(photos, rows)])] = 0
    marks = set(zip(photos.subject_keys[rows].tolist(), contents.tolist(), strict=True))
    marked = {subject for subject, _ in marks}
    marked.update(revision.removed.subject_keys[revision.removed.find(keys)].tolist())
    marks |= {(key, 0) for key in keys if key not in marked}
    return {
        "photos": (rows, []),
        "failed": (failed.find(keys), []),
        "removed": ([], [Row(*mark) for mark in marks]),
    }


def _erase_items(revision: Revision, keys: list[int], items: list[Item]) -> Change:
    earlier = [mark for mark in read_marks(revision) if not keys or mark.subject in keys]
    drop: dict[str, set[int]] = {"photos": set(), "failed": set()}
    found: list[tuple[Item, Record]] = []
    for item in items:
        records = []
        for name, dropped in drop.items():
            table = getattr(revision, name)
            rows = [
                r for r in item.rows(revision, table) if not keys or table.subject_keys[r] in keys
            ]
            dropped.update(rows)
            records += table.records(rows)
        if not (records or any(item.made(revision, mark) for mark in earlier)):
            columns = ", ".join(revision.photos.columns) or "none"
            advice = (
                f"Its columns are: {columns}."
                if item.column
                else "Give the path that search shows."
            )
            raise _unchanged(revision, f"has no {item.text}", advice)
        if len(names := sorted({record.subject for record in records})) > 1 and not keys:
            raise _unchanged(
                revision,
                f"has the {item.text} for {len(names):,} people",
                f"Name those whose it is to be erased, from: {', '.join(names[:10])}.",
            )
        found += [(item, record) for record in records]

    photos = revision.photos
    staying = _sharing(photos, sorted(drop["photos"]))
    holders: dict[int, set[int]] = {}
    for row in staying:
        holders.setdefault(int(photos.content_keys[row]), set()).add(int(photos.subject_keys[row]))
    marks = set()
    for item, record in found:
        subject, path = revision.key(record.subject), revision.key(record.image.path)
        value = revision.key(item.value) if item.column else 0
        for sha256 in {record.sha256, item.sha256} - {""} or {""}:
            content = revision.key(sha256) if sha256 else 0
            is_shared = bool(holders.get(content, set()) - {subject})
            marks.add(Mark(subject, content, path, item.column, value, is_shared))
    change: Change = {name: (sorted(rows), []) for name, rows in drop.items()}
    return change | {"erased": ([], [mark.to_row() for mark in marks - set(earlier)])}


def _sharing(photos: Table, rows: list[int]) -> np.ndarray:
    """The other rows that have the same files as these."""
    same = among(photos.content_keys, photos.content_keys[rows])
    return np.setdiff1d(np.flatnonzero(same), rows).astype(int)


def _items(subjects: Sequence[str], photos: Photos, records: Records) -> list[Item]:
    if not all(isinstance(subject, str) for subject in subjects):
        raise InputError('Give each subject as text, in an argument of its own: "00012", "00013".')
    if isinstance(records, Mapping):
        if len(records) > 1 or not all(isinstance(value, str) for value in records.values()):
            raise InputError('Name a record by one column and its text: {"booking": "000014"}.')
        records = [f"{column}={value}" for column, value in records.items()]
    paths = [photos] if isinstance(photos, str | os.PathLike) else photos
    texts = [records] if isinstance(records, str) else records
    items = [*map(Item.photo, [] if paths is None else paths), *map(Item.record, texts or [])]
    # An empty list of photos must not turn into the removal of the whole person.
    if not items and (photos is not None or records is not None):
        raise InputError("No photo or record is named, so nothing was changed.")
    return items


def _keys(revision: Revision, subjects: Sequence[str], tables: list[Table], what: str) -> list[int]:
    keys = [revision.key(subject) for subject in subjects]
    known = {key for table in tables for key in table.subject_keys[table.find(keys)].tolist()}
    if unknown := [name for name, key in zip(subjects, keys, strict=True) if key not in known]:
        raise _unchanged(
            revision,
            f"has {what} {', '.join(map(repr, unknown))}",
            "Give names as search prints them, with their case and leading zeros.",
        )
    return keys


def _unchanged(revision: Revision, reason: str, advice: str = "") -> InputError:
    return InputError(f"{revision.store.url} {reason}, so nothing was changed. {advice}".strip())
