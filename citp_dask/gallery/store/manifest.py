"""The manifest: the attributes of a gallery's root, which name the parts of one revision."""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from citp_dask.storage.arrays import DamagedStoreError
from citp_dask.storage.stores import check_mark, marks

Manifest = dict[str, Any]

KIND, VERSION = "gallery", 2
TABLES = ("photos", "failed", "removed", "erased")
PART = re.compile(r"\d+-[0-9a-f]{12}")
# A writer who got no reply looks for its commit among this many. Past that, it edits again.
COMMITS_KEPT = 64


def new_manifest(model_part: str, identity: str, preset: str | None, salt: str) -> Manifest:
    return {
        "id": secrets.token_hex(8),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "salt": salt,
        "model": model_part,
        "model_identity": identity,
        "preset": preset,
    } | {table: [] for table in TABLES}


def sealed(manifest: Manifest, copy: str) -> Manifest:
    """The manifest as it is committed. `copy` is the part that will hold a copy of it."""
    manifest = manifest | marks(KIND, VERSION)
    manifest |= {
        "revision": revision_of(copy),
        "changed": datetime.now(UTC).isoformat(timespec="microseconds"),
        "commits": [*manifest.get("commits", []), copy][-COMMITS_KEPT:],
    }
    return manifest | {"checksum": _checksum(manifest)}


def checked(attributes: Mapping[str, Any], url: str) -> Manifest:
    """The manifest in these attributes, unless it has been damaged or edited."""
    check_mark(attributes, KIND, VERSION, url)
    if attributes["citp_format_version"] == 1 and "checksum" not in attributes:
        if _is_well_formed(attributes):
            return {"erased": [], **attributes}
    elif attributes.get("checksum") == _checksum(attributes):
        return dict(attributes)
    raise damaged(url, "its manifest has been edited")


def damaged(url: str, fault: str) -> DamagedStoreError:
    return DamagedStoreError(f"{url} is a damaged gallery: {fault}. Run: citp recover {url}")


def named_parts(manifest: Manifest) -> set[str]:
    """The parts that the revision cannot do without. The manifest's copy is not among them."""
    segments = {segment["name"] for table in TABLES for segment in manifest.get(table, [])}
    return segments | ({manifest["model"]} if "model" in manifest else set())


def revision_of(part: str) -> int:
    return int(part.partition("-")[0])


def _checksum(manifest: Mapping[str, Any]) -> str:
    covered = {name: value for name, value in manifest.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def _is_well_formed(manifest: Mapping[str, Any]) -> bool:
    """Version 1 has no checksum. What passes here is compared with the parts as they are read."""
    try:
        segments = [segment for table in TABLES[:3] for segment in manifest[table]]
        names = [manifest["model"], *(segment["name"] for segment in segments)]
        return (
            manifest.keys() >= {"id", "created", "preset", "model_identity"}
            and len(bytes.fromhex(manifest["salt"])) == 16
            and type(manifest["revision"]) is int
            and len(set(names)) == len(names)
            and all(PART.fullmatch(n) and revision_of(n) <= manifest["revision"] for n in names)
            and all(type(one["rows"]) is int and one["rows"] > 0 for one in segments)
            and all(type(one["columns"]) is list for one in segments)
        )
    except (KeyError, TypeError, ValueError):
        return False
