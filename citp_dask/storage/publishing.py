"""Stores that appear whole or not at all, also where nothing can be renamed.

The contents go into a new subgroup, and then one write of the root's attributes points to it. So
a store that is being replaced holds the old contents until the new ones are complete.
"""

import json
import os
import re
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import zarr

from citp_dask.errors import InputError
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.deleting import contents, delete_group, delete_if_bare
from citp_dask.storage.outputs import check_creatable, naming_failure
from citp_dask.storage.stores import (
    Location,
    filesystem,
    is_local,
    is_vacant,
    kind_of,
    make_private,
    mark,
    marks,
    names_in,
    open_group,
    open_marked,
    resolve,
)

ABANDONED_SECONDS = 3600
_CONTENTS = re.compile(r"contents-\d+-[0-9a-f]{12}")
Write = Callable[[zarr.Group], object]


def check_target(location: Location, kind: str) -> None:
    """Refuse a place that holds anything but a store of this kind, finished or not."""
    check_creatable(location)
    for place in location, _staging(resolve(location)):
        if not is_vacant(place) and kind_of(place) not in (kind, f"unfinished {kind}"):
            raise InputError(f"{place} exists and is not a {kind}. Choose another name.")


def publish(location: Location, kind: str, version: int, write: Write) -> None:
    url = resolve(location)
    check_target(url, kind)
    target = _staging(url)
    with naming_failure(url):
        name = _write_subgroup(target, kind, version, write)
        root = open_group(target, "r+")
        replaced = root.attrs.get("contents")
        mark(root, kind, version, contents=name)
    # Recent contents that were never published may be those of a writer that is still alive.
    abandoned = f"contents-{int(time.time()) - ABANDONED_SECONDS}"
    for old in _subgroups(target) - {name}:
        if target != url or old == replaced or old < abandoned:
            delete_group(f"{target}/{old}")
    if target != url:
        os.rename(target, url)


def published(location: Location, kind: str, version: int) -> zarr.Group:
    """The group that `publish` last completed."""
    root = open_marked(location, kind, version)
    try:
        group: Any = root[str(root.attrs["contents"])]
    except METADATA_ERRORS as error:
        raise DamagedStoreError(f"{location} is damaged: its contents are missing") from error
    return group


def check_dataset_target(location: Location, kind: str, usual: Collection[str] = ()) -> None:
    """As `check_target`, and refuse a store to which someone has added an array.

    Stores of citp-dask 0.1 do not list their arrays. Theirs are the `usual` ones, if given.
    """
    check_target(location, kind)
    if kind_of(location) == kind:
        group = open_group(location)
        listed: Any = group.attrs.get("arrays", usual)
        if listed and (added := sorted(_arrays(resolve(location)) - set(listed))):
            raise InputError(
                f"{location} holds {added[0]}, which citp-dask did not write and which would be "
                "lost. Choose another name."
            )


def publish_dataset(
    location: Location, kind: str, version: int, write: Write, finished: bool = True
) -> None:
    """As `publish`, for a store whose arrays lie in its root, where xarray looks for them.

    The old arrays stay until the new ones are complete. The store is then marked as unfinished for
    as long as it takes to move those up or, unless `finished`, until the caller marks it. Call
    `check_dataset_target` before the work.
    """
    url = resolve(location)
    check_target(url, kind)
    with naming_failure(url):
        name = _write_subgroup(url, kind, version, write)
    root, new = open_group(url, "r+"), open_group(f"{url}/{name}")
    arrays, attributes = sorted(new.array_keys()), dict(new.attrs)
    root.attrs.put(attributes | marks(f"unfinished {kind}", version))
    for old in _arrays(url):
        delete_group(f"{url}/{old}")
    _move_up(url, name)
    for old in _subgroups(url):
        delete_group(f"{url}/{old}")
    mark(root, kind if finished else f"unfinished {kind}", version, arrays=arrays)


def _staging(url: str) -> str:
    """A new folder is built under another name, so that not even an unfinished one is seen."""
    if is_local(url) and not os.path.lexists(url):
        return str(Path(url).with_name(f".{Path(url).name}.unfinished"))
    return url


def _write_subgroup(url: str, kind: str, version: int, write: Write) -> str:
    name, is_new = f"contents-{int(time.time())}-{uuid.uuid4().hex[:12]}", is_vacant(url)
    try:
        if is_new:
            make_private(url)
            open_group(url, "a", marks(f"unfinished {kind}", version))
        write(open_group(f"{url}/{name}", "w-"))
    except BaseException:
        with suppress(OSError):
            delete_group(f"{url}/{name}")
            if is_new:
                delete_if_bare(url)
        raise
    return name


def _subgroups(url: str) -> set[str]:
    return set(filter(_CONTENTS.fullmatch, names_in(url)))


def _arrays(url: str) -> set[str]:
    fs, path = filesystem(url)
    found = set()
    for name in names_in(url):
        with suppress(FileNotFoundError, NotADirectoryError, *METADATA_ERRORS):
            if json.loads(fs.cat_file(f"{path}/{name}/zarr.json"))["node_type"] == "array":
                found.add(name)
    return found


def _move_up(url: str, name: str) -> None:
    fs, path = filesystem(url)
    for file in set(contents(f"{url}/{name}")[0]) - {"zarr.json"}:
        (os.renames if is_local(url) else fs.cp_file)(f"{path}/{name}/{file}", f"{path}/{file}")
