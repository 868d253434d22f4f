"""One spelling for every place: a URL, or an absolute path with forward slashes.

On Windows that is C:/cases/1.jpg or //server/share/1.jpg, which all its file functions accept. The
rest of the package can therefore part any resolved path at "/".
"""

import os
import posixpath
import re
from os import path as native
from pathlib import PurePath

Location = str | os.PathLike[str]

_DRIVE = re.compile(r"[A-Za-z]:/")


def is_url(text: str) -> bool:
    """C://cases is a path: no scheme has one letter."""
    return "://" in text and not _DRIVE.match(text)


def resolve(location: Location) -> str:
    """An absolute path or a URL: the same place from any process's working directory."""
    text = os.fspath(location)
    if text.startswith("file://"):
        text = text.removeprefix("file://")
        text = text[1:] if _DRIVE.match(text, 1) else text
    elif is_url(text):
        return text.rstrip("/")
    path = PurePath(native.expanduser(text))
    if not path.is_absolute():
        # Windows has a working directory on each drive. A ".." stays, as it may follow a link.
        path = PurePath(native.abspath(path.drive or "."), str(path).removeprefix(path.drive))
    return path.as_posix()


def child(folder: str, name: str) -> str:
    """The path of `name` in a resolved folder, which ends in a slash if it is a root."""
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def parent(path: str) -> str:
    """The folder that holds a resolved path."""
    return posixpath.dirname(path) if is_url(path) else PurePath(path).parent.as_posix()


def is_within(path: str, folder: str) -> bool:
    """Whether one resolved path is the other, or lies in it. Windows ignores case."""
    if is_url(path) or is_url(folder):
        return child(path, "").startswith(child(folder, ""))
    return PurePath(native.normpath(path)).is_relative_to(native.normpath(folder))


def join(folder: str, written: str) -> str:
    """The place that a path, as someone wrote it on any system, means from a resolved folder."""
    if is_url(written):
        return resolve(written)
    path = written.replace("\\", "/")
    if path.startswith(("~/", "/")) or _DRIVE.match(path):
        path = native.expanduser(path)
        if not is_url(folder):  # On Windows, \photos is on the folder's own drive.
            path = native.join(native.splitdrive(folder)[0], path)
        return PurePath(native.normpath(path)).as_posix()
    if "./" not in path and "//" not in path:
        return child(folder, path)
    if is_url(folder):
        scheme, mark, inner = folder.rpartition("://")
        return scheme + mark + posixpath.normpath(child(inner, path))
    if path.startswith("../"):
        folder = native.realpath(folder)  # ".." leads out of where a link points
    return PurePath(native.normpath(native.join(folder, path))).as_posix()
