"""Making a new manifest for a gallery whose own is lost, damaged or out of date.

Each commit leaves a copy of its manifest among the parts. Galleries of format version 1 have none,
and are rebuilt from their segments.
"""

import json
import logging
import re
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any

from citp_dask.errors import InputError
from citp_dask.gallery.store.manifest import (
    TABLES,
    Manifest,
    checked,
    named_parts,
    new_manifest,
    revision_of,
)
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row, Segment
from citp_dask.gallery.store.tables import Revision, salted_key
from citp_dask.gallery.store.transactions import Store
from citp_dask.matching.model_store import read_model
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError, open_array
from citp_dask.storage.stores import kind_of, names_in, open_group

logger = logging.getLogger(__name__)

_SALT = re.compile(rb'"salt":\s*"([0-9a-f]{32})"')


def recover(store: Store, forget_removals: bool) -> None:
    """Commit the newest revision that the parts bear out, unless the manifest is that one."""
    if not store.parts() or kind_of(store.url) in ("model", "samples", "study", "work store"):
        raise InputError(f"There is no gallery to recover at {store.url}.")

    def rebuild(base: Manifest, root: bytes) -> Manifest | None:
        parts, own = store.parts(), None
        with suppress(InputError):
            own = store.manifest()
        copies = {name: copy for name in parts if (copy := _copy(store, name))}
        # Of two writers who raced for a revision, the winner has deleted any copy older than its.
        known = sorted(
            filter(None, [own, *copies.values()]),
            key=lambda one: (-one["revision"], one is not own, one.get("changed")),
        )
        for manifest in known:
            # A part of the next revision is a killed writer's, unless version 1 wrote it.
            newest = manifest["revision"] + ("commits" in manifest)
            if named_parts(manifest) <= parts and base["revision"] <= newest:
                if manifest is not own:
                    return manifest
                if Revision(store, manifest).has_its_salt():
                    return None
        rest = sorted(parts - copies.keys(), key=revision_of, reverse=True)
        return _from_parts(store, base, rest, known[0] if known else {}, root, forget_removals)

    if not store.replace_manifest(rebuild):
        logger.info("The manifest of %s is sound, so nothing was changed.", store.url)


def _copy(store: Store, part: str) -> Manifest | None:
    try:
        copy: Any = open_group(store.part(part)).attrs["manifest"]
        return checked(copy, store.url)
    except (FileNotFoundError, *METADATA_ERRORS):
        return None


def _from_parts(
    store: Store, base: Manifest, parts: list[str], last: Manifest, root: bytes, forget: bool
) -> Manifest:
    """A manifest of newly written segments, with each row that `parts` (newest first) hold."""
    part, (identity, preset), tables = _survey(store, parts)
    salts = [salt.decode() for salt in _SALT.findall(root)] + ([last["salt"]] if last else [])
    salt = next((salt for salt in salts if _is_salt_of(salt, tables)), None)
    marks = {name: [row for one in tables[name] for row in _rows(one)] for name in TABLES[2:]}
    if salt is None and any(marks.values()) and not forget:
        raise InputError(
            f"The people and photos of {store.url} can be recovered, but the key by which it knows "
            "those who were removed is lost. Any earlier copy of its zarr.json holds that key: put "
            "one in its place, and recover again. Or give --forget-removals (forget_removals=True "
            "in Python), and remove those people again if a later enrolment lists them."
        )
    manifest = new_manifest(part, identity, preset, secrets.token_hex(16))
    manifest |= {name: last[name] for name in ("id", "created", "log") if name in last}
    manifest |= base | ({"salt": salt} if salt else {})
    revision = Revision(store, manifest)

    # A removal that was killed may have left the old segment beside its marks.
    removed = {row.subject_key for row in marks["removed"]}
    erased = {(row.subject_key, row.content_key) for row in marks["erased"]}
    for name in TABLES[:2]:
        seen = set()
        for segment in tables[name]:
            rows = []
            for row in _rows(segment, templates=name == "photos"):
                record = Record.from_json(row.record)
                place = record.subject, record.image.path
                is_out = row.subject_key in removed or (row.subject_key, row.content_key) in erased
                if not (is_out or place in seen):
                    content = revision.key(record.sha256) if row.content_key else 0
                    key = revision.key(record.subject)
                    rows.append(replace(row, subject_key=key, content_key=content))
                seen.add(place)
            manifest[name] += [revision.write(rows)] if rows else []
    if salt:
        manifest |= {
            name: revision.edited(**{name: ([], rows)})[name] for name, rows in marks.items()
        }
    for name in TABLES:
        if lost := [one for one in last.get(name, []) if one["name"] not in parts]:
            logger.warning(
                "The last manifest that was found names %d segments of the table %r that are gone. "
                "Their rows are lost, unless a later revision has written them again.",
                len(lost),
                name,
            )
    return manifest


def _survey(
    store: Store, parts: list[str]
) -> tuple[str, tuple[str, str], dict[str, list[Segment]]]:
    """The model's part, its identity and preset, and each table's segments, all checked."""
    models, tables = {}, dict[str, list[Segment]]({name: [] for name in TABLES})
    for part in parts:
        url = store.part(part)
        try:
            group, names = open_group(url), names_in(url)
            if "identity" in group.attrs:
                contents, identity = read_model(group)  # which needs none of a user's own code
                models[part] = identity, contents.attributes["settings"]["preset"]
                continue
            size = open_array(group, "keys").shape[0]
            segment = Segment(url, size, [], 2 if "enrolled" in names else 1)
            record = _rows(segment, templates="templates" in names)[0].record
        except (FileNotFoundError, *METADATA_ERRORS) as error:
            raise DamagedStoreError(
                f"{url} is damaged, or a killed writer left it unfinished. Move it out of the "
                "gallery to recover the rest."
            ) from error
        other = "removed" if not record else "failed" if "photo" in json.loads(record) else "erased"
        tables["photos" if "templates" in names else other].append(segment)
    if len(set(models.values())) != 1:
        raise DamagedStoreError(
            f"{store.url} cannot be recovered: it has {len(models)} models, where it needs one."
        )
    return *models.popitem(), tables


def _is_salt_of(salt: str, tables: dict[str, list[Segment]]) -> bool:
    oldest = [tables[name][-1] for name in TABLES[:2] if tables[name]]
    return all(salted_key(salt, one.records([0])[0].subject) == one.keys[0, 0] for one in oldest)


def _rows(segment: Segment, templates: bool = False) -> list[Row]:
    return segment.rows(range(len(segment)), templates)
