"""Reading and listing files, by local path or fsspec URL."""

import errno
import os
import posixpath
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from fsspec import AbstractFileSystem

from citp_dask.errors import InputError
from citp_dask.inputs.spelling import case_hint
from citp_dask.storage.paths import Location, is_url, resolve
from citp_dask.storage.stores import filesystem, is_local

MAX_BYTES = 2**30
READS_AHEAD = 8
# What file managers and archivers leave behind, beside names that start with a dot.
_STRAY = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Other errors of a remote store are the whole store's, and must stop the job.
_OF_ONE_FILE = (IsADirectoryError, NotADirectoryError, PermissionError)
_ahead: ContextVar[Callable[[str], Future[bytes] | None] | None] = ContextVar("ahead", default=None)


def read_file(path: Location) -> bytes:
    """Return a file's bytes, or raise an InputError that names it."""
    url = os.fspath(path)
    try:
        if not is_url(url):
            return _read_local(url)
        if (take := _ahead.get()) and (fetched := take(url)):
            return fetched.result()
        return _read_remote(url, *filesystem(url))
    except FileNotFoundError as error:
        if os.path.islink(url):
            raise InputError(f"{url}: the link leads to no file.") from error
        raise InputError(f"{url}: there is no such file.{case_hint(url)}") from error
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{url}: the link leads back to itself, not to a file.") from error
        if is_url(url) and not isinstance(error, _OF_ONE_FILE):
            raise
        raise InputError(f"{url}: cannot be read ({error.strerror or error}).") from error


@contextmanager
def reading_ahead(paths: Iterable[str]) -> Iterator[None]:
    """A block that reads these files in order. Remote ones are fetched a few at once, and early."""
    waiting = deque(filter(is_url, dict.fromkeys(paths)))
    started: dict[str, Future[bytes]] = {}

    def take(url: str) -> Future[bytes] | None:
        while waiting and len(started) < READS_AHEAD:
            soon = waiting.popleft()
            try:
                started[soon] = threads.submit(_read_remote, soon, *filesystem(soon))
            except InputError:  # That file's own read says what is wrong with its URL.
                waiting.clear()
        return started.pop(url, None)

    with ThreadPoolExecutor(READS_AHEAD) as threads:
        token = _ahead.set(take)
        try:
            yield
        finally:
            _ahead.reset(token)


def read_text(path: Location) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in a "
            'spreadsheet: "CSV UTF-8").'
        ) from error


def is_folder(location: Location) -> bool:
    fs, path = filesystem(location)
    return fs.isdir(path)


def find_files(folder: Location, suffixes: tuple[str, ...]) -> list[str]:
    """Return the files under a folder that end in one of `suffixes`, relative and sorted."""
    if not is_folder(folder):
        raise InputError(f"{folder}: there is no such folder.")
    fs, root = filesystem(folder)
    if is_local(folder):
        names = list(_walk(resolve(folder), "", ()))
    else:
        found = (path.removeprefix(root).lstrip("/") for path in fs.find(root))
        names = [name for name in found if not any(map(_is_stray, name.split("/")))]
    return sorted(name for name in names if name.lower().endswith(suffixes))


def without_suffix(path: str) -> str:
    """Return a path without its extension, which for colour FERET's photos is .ppm.bz2."""
    rest, suffix = posixpath.splitext(path)
    return posixpath.splitext(rest)[0] if suffix.lower() == ".bz2" else rest


def stem(path: str) -> str:
    return without_suffix(posixpath.basename(path))


def _read_remote(url: str, fs: AbstractFileSystem, path: str) -> bytes:
    _check_size(url, fs.size(path) or 0)
    return fs.cat_file(path)


def _read_local(path: str) -> bytes:
    status = os.stat(path)
    # Opening a pipe waits for a writer. A shell's pipes have one, and lie in /dev.
    piped = stat.S_ISFIFO(status.st_mode) and path.startswith("/dev/")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) or piped):
        raise InputError(f"{path}: this is a pipe, socket or device, not a file.")
    _check_size(path, status.st_size)
    with open(path, "rb") as file:
        return file.read()


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
    """Yield file names below a folder. Links are followed, except back to a folder above."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_stray(entry.name):
                continue
            # A link that cannot be followed counts as a file, and reading it will say why.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
            else:
                yield prefix + entry.name


def _is_stray(name: str) -> bool:
    return name.startswith(".") or name in _STRAY


def _check_size(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: {size / 2**30:.1f} GiB is past the limit of 1 GiB a file.")
