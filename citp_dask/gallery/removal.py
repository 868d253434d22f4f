"""Erasing people, and keeping them out.

What stays of a removed person is a salted hash of their name and one of each photo, by which later
enrolments know them, under whatever name.
"""

import logging
from collections.abc import Sequence

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import Revision, Revisions, Table, among
from citp_dask.gallery.store.transactions import Manifest

logger = logging.getLogger(__name__)


def remove(revisions: Revisions, subjects: Sequence[str]) -> int:
    """Erase the subjects, and return the number of photos erased.

    Removing someone twice is no error: it finishes a removal that was killed halfway.
    """
    erased: list[int] = []
    shared: list[str] = []

    def edit(revision: Revision) -> Manifest:
        photos, failed = revision.photos, revision.failed
        keys = _keys(revision, subjects, [photos, failed, revision.removed], "no subject")
        erased[:] = photos.find(keys)
        contents = photos.content_keys[erased]
        # A file that shows a remaining subject too, such as a group photo, must stay enrollable.
        staying = np.setdiff1d(np.flatnonzero(among(photos.content_keys, contents)), erased)
        shared[:] = sorted({record.subject for record in photos.records(staying)})
        contents[among(contents, photos.content_keys[staying])] = 0
        marks = set(zip(photos.subject_keys[erased].tolist(), contents.tolist(), strict=True))
        marks |= {(key, 0) for key in failed.subject_keys[failed.find(keys)].tolist()}
        return revision.edited(
            photos=(erased, []),
            failed=(failed.find(keys), []),
            removed=([], [Row(*mark) for mark in marks]),
        )

    revisions.change(edit)
    if shared:
        logger.warning("The same files are still enrolled as %s.", ", ".join(shared[:10]))
    return len(erased)


def restore(revisions: Revisions, subjects: Sequence[str]) -> None:
    def edit(revision: Revision) -> Manifest:
        keys = _keys(revision, subjects, [revision.removed], "no removed subject")
        return revision.edited(removed=(revision.removed.find(keys), []))

    revisions.change(edit)


def copy_removals(source: Table, target: Revisions) -> None:
    """Remove from `target` whoever is removed in `source`. The galleries must share their salt."""

    def edit(revision: Revision) -> Manifest:
        keys = source.subject_keys
        missing = np.flatnonzero(~among(keys, revision.removed.subject_keys))
        return revision.edited(
            photos=(revision.photos.find(keys), []),
            failed=(revision.failed.find(keys), []),
            removed=([], [Row(int(keys[i]), int(source.content_keys[i])) for i in missing]),
        )

    target.change(edit)


def _keys(revision: Revision, subjects: Sequence[str], tables: list[Table], what: str) -> list[int]:
    if not all(isinstance(subject, str) for subject in subjects):
        raise InputError('Give each subject as text, in an argument of its own: "00012", "00013".')
    keys = [revision.key(subject) for subject in subjects]
    known = {key for table in tables for key in table.subject_keys[table.find(keys)].tolist()}
    if unknown := [name for name, key in zip(subjects, keys, strict=True) if key not in known]:
        raise InputError(
            f"{revision.store.url} has {what} {', '.join(map(repr, unknown))}, so nothing was "
            "changed. Give names as search prints them, with their case and leading zeros."
        )
    return keys
