"""A gallery's search log: a local file with one line of JSON for each search.

It names no candidates, so that removing a person need not reach it.
"""

import getpass
import json
import os
import socket
import stat
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from citp_dask.errors import InputError
from citp_dask.gallery.results import Search
from citp_dask.storage.stores import Location, is_local, resolve

_FACTS = (
    *("time", "case", "examiner", "note", "sketches", "filters"),
    *("searched", "gallery", "gallery_id", "gallery_revision"),
)
_START = b'{"user":'


def start_log(location: Location, gallery: str) -> str:
    """Make sure of a file that is new, empty or a search log, and return its absolute path."""
    path = resolve(location)
    if not is_local(location):
        raise InputError(f"{path} cannot be appended to. A search log is a local file.")
    if is_local(gallery) and Path(path).resolve().is_relative_to(Path(gallery).resolve()):
        raise InputError(f"{path} is inside the gallery. Give the log a place of its own.")
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                if file.read(len(_START)) not in (b"", _START):
                    raise InputError(f"{path} is not a search log. Give the log another name.")
        _append(path, b"")
    except OSError as error:
        raise InputError(f"The log {path} cannot be written ({error.strerror}).") from error
    return path


def log_searches(path: str | None, searches: Sequence[Search], purpose: str = "search") -> None:
    """Append the searches to the log, if there is one. No result may be shown before this."""
    if path is None:
        return
    who = {"user": _user(), "host": socket.gethostname(), "purpose": purpose}
    lines = []
    for search in searches:
        facts = search.to_dict()
        line: dict[str, Any] = who | {name: facts[name] for name in _FACTS}
        lines.append(json.dumps(line).encode() + b"\n")
    try:
        _append(path, b"".join(lines))
    except OSError as error:
        raise InputError(
            f"This gallery logs every search, and its log {path} cannot be written "
            f"({error.strerror}). So the search is refused."
        ) from error


def _append(path: str, data: bytes) -> None:
    """One write in append mode, so that the lines of two searches never mix."""
    if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(None, "it is not a file")
    with open(path, "a+b", buffering=0, opener=partial(os.open, mode=0o600)) as file:
        if data and file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # A full disk has cut off the last line.
                data = b"\n" + data
        if file.write(data) < len(data):
            raise OSError(None, "there is no room for it")
        os.fsync(file.fileno())


def _user() -> str:
    """The account that runs this process. On POSIX, $USER is no proof of that."""
    if os.name != "posix":
        return getpass.getuser()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in many containers
        return f"uid {os.getuid()}"
