"""Opening Zarr stores by path or URL, and the marks that say what a store is."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import fsspec
import zarr
from fsspec.implementations.local import LocalFileSystem

from citp_dask.errors import InputError
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.buckets import UrlStore, check_s3_access, storage_options
from citp_dask.storage.paths import Location, is_url, resolve

# What file managers leave in any folder that they show, and what a kill leaves of Zarr's metadata.
LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|zarr\.[0-9a-f]{32}\.partial")


def filesystem(location: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and the path in it. Credentials come from this process's environment."""
    url = resolve(location)
    if not is_url(url):
        return LocalFileSystem(auto_mkdir=True), url
    try:
        fs, path = fsspec.url_to_fs(url, **storage_options(url))
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {url}: {error}") from error
    if "s3" in fs.protocol:
        check_s3_access(fs, path.partition("/")[0])
    return fs, path


def is_local(location: Location) -> bool:
    return not is_url(resolve(location))


def names_in(location: Location) -> set[str]:
    """The names in a folder, less the litter. A folder that does not exist has none."""
    fs, path = filesystem(location)
    try:
        # fsspec's local listing looks at every entry, and fails if one has just been deleted.
        entries = os.listdir(path) if is_local(location) else fs.ls(path, detail=False)
    except FileNotFoundError:
        return set()
    # A bucket's console makes an empty object that stands for the folder itself.
    names = (entry.rstrip("/").rpartition("/")[2] for entry in entries if entry != f"{path}/")
    return {name for name in names if not LITTER.fullmatch(name)}


def is_vacant(location: Location) -> bool:
    """Whether nothing is there but, at most, an empty folder."""
    fs, path = filesystem(location)
    return not fs.exists(path) or (fs.isdir(path) and not names_in(location))


def make_private(location: Location) -> None:
    """Create a local store's folder for its owner alone. Buckets have their own policies."""
    if is_local(location):
        folder = Path(resolve(location))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)


def open_group(location: Location, mode: Any = "r", attributes: Any = None) -> zarr.Group:
    url = resolve(location)
    filesystem(url)  # names a missing fsspec driver plainly
    # A Path, since Zarr reads a string with "::" in it as a chain of URLs.
    store: Any = Path(url)
    if not is_local(url):
        store = UrlStore.from_url(url, storage_options(url), read_only=mode == "r")
    return zarr.open_group(
        store, mode=mode, zarr_format=3, use_consolidated=False, attributes=attributes
    )


def marks(kind: str, version: int) -> dict[str, Any]:
    return {"citp_format": kind, "citp_format_version": version}


def mark(group: zarr.Group, kind: str, version: int, **attributes: Any) -> None:
    """Declare the group complete. This is one small write, and the last one."""
    group.update_attributes(marks(kind, version) | attributes)


def kind_of(location: Location) -> str | None:
    """What the store's mark says that it is: "model", "gallery"... None if it has no mark."""
    filesystem(location)  # A missing driver or missing credentials are not a missing mark.
    try:
        kind = open_group(location).attrs.get("citp_format")
    except (OSError, *METADATA_ERRORS):
        return None
    return None if kind is None else str(kind)


def check_mark(attributes: Mapping[str, Any], kind: str, version: int, name: str) -> None:
    """Refuse all but a store of this kind, in this format version or an earlier one."""
    found, own = attributes.get("citp_format"), attributes.get("citp_format_version")
    if found is None:
        raise InputError(f"{name} is not a {kind}, or was not written to the end.")
    if found != kind:
        raise InputError(f"{name} is a {found}, not a {kind}.")
    if type(own) is not int or own < 1:
        raise DamagedStoreError(f"{name} is damaged: its format version is {own!r}")
    if own > version:
        raise InputError(
            f"{name} has format version {own}, and this citp-dask reads up to version {version}. "
            "Upgrade citp-dask."
        )


def open_marked(location: Location, kind: str, version: int, mode: Any = "r") -> zarr.Group:
    """Open a complete store of this kind and format version, or say why that is not possible."""
    fs, path = filesystem(location)
    try:
        group = open_group(location, mode)
    except PermissionError as error:
        raise InputError(f"You may not read the {kind} at {location}.") from error
    except (OSError, *METADATA_ERRORS) as error:
        if fs.isfile(f"{path}/zarr.json"):
            raise DamagedStoreError(
                f"{location} is damaged, or is not a {kind}: its zarr.json cannot be read"
            ) from error
        raise InputError(f"There is no {kind} at {location}.") from error
    check_mark(group.attrs, kind, version, str(location))
    return group
