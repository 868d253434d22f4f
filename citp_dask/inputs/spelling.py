"""Files whose names are spelled a little differently than a list has them."""

import os
import posixpath
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial

from citp_dask.inputs.records import fold
from citp_dask.storage.paths import child, is_url, parent, resolve
from citp_dask.storage.stores import filesystem

# A bucket's folder has no time of change, so its listing is kept for this long.
_LISTING_SECONDS = 60


def as_stored(path: str) -> str:
    """Return a resolved path with its accents as the file system has them.

    An accented letter may be one character or two, which look alike. Macs often write two.
    """
    if path.isascii():
        return path
    return _find(path, partial(unicodedata.normalize, "NFC"), str.isascii) or path


def case_hint(path: str) -> str:
    """Return a sentence on the file that differs from a missing one by case, if there is one."""
    path = resolve(path)
    found = _find(path, fold, lambda _: False)
    return f" Did you mean {found}? Its case differs." if found and found != path else ""


def _find(path: str, key: Callable[[str], str], is_settled: Callable[[str], bool]) -> str | None:
    """The one path that exists and whose every name has the same `key` as this one's."""
    above, name = parent(path), posixpath.basename(path)
    if is_settled(path) or above == path or (not is_url(path) and os.path.lexists(path)):
        return path
    if is_url(path) and not is_url(above):
        return path  # the bucket
    if (folder := _find(above, key, is_settled)) is None:
        return None
    try:
        version = (
            time.monotonic() // _LISTING_SECONDS if is_url(folder) else os.stat(folder).st_mtime_ns
        )
        names = _names(folder, version).get(fold(name), [])
    except (OSError, ValueError):
        return None
    alike = [name] if name in names else [other for other in names if key(other) == key(name)]
    return child(folder, alike[0]) if len(alike) == 1 else None


@lru_cache(maxsize=16)
def _names(folder: str, _version: float) -> dict[str, list[str]]:
    """A folder's names by their folded form. It is listed once for all of a list's rows."""
    fs, path = filesystem(folder)
    names = defaultdict(list)
    for entry in fs.ls(path, detail=False):
        name = posixpath.basename(entry.rstrip("/"))
        names[fold(name)].append(name)
    return names
