"""Output files: checked before the work, and then replaced whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from citp_dask.errors import InputError
from citp_dask.storage.stores import Location, filesystem, is_local, resolve


def check_creatable(location: Location) -> None:
    """Refuse a new local path whose missing folders could not be made, or not be written in."""
    path = Path(resolve(location))
    if not is_local(location) or path.exists():
        return
    # On Windows even the root may be missing: a drive or a share that is not connected.
    folder = next((parent for parent in path.parents if parent.exists()), Path(path.anchor))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"{path} cannot be written, as {folder} is not a folder that you may write in. "
            "Give another path."
        )


def check_outputs(outputs: Iterable[Location | None], inputs: Iterable[Location]) -> None:
    """Check the places of files that are to be written. None stands for one that is not wanted."""
    places, read = [resolve(output) for output in outputs if output is not None], list(inputs)
    if len(set(places)) < len(places):
        raise InputError("The outputs need a file each.")
    for place in places:
        filesystem(place)  # names a missing driver
        check_creatable(place)
        if not (is_local(place) and (path := Path(place)).exists()):
            continue
        # A file is replaced by a rename, for which its folder must be writable too.
        needed = [path, path.resolve().parent] if path.is_file() else [path]
        if path.is_dir() or not all(os.access(each, os.W_OK) for each in needed):
            raise InputError(f"A file cannot be written at {path}. Give another path.")
        if path.name == "zarr.json" or ("c" in path.parts and _is_in_store(path)):
            raise InputError(f"{path} is part of a store, and would be lost. Give another path.")
        if any(os.path.exists(p) and path.samefile(p) for p in map(resolve, read)):
            raise InputError(f"{path} is one of the inputs, and would be lost. Give another path.")


@contextmanager
def open_output(location: Location, encoding: str | None = None) -> Iterator[IO[Any]]:
    """A file to write, which takes the place of `location` only if the block ends without error.

    Every output of citp-dask goes through here. The file is binary unless it has an `encoding`.
    In text, line ends stay as they are written, and a file name that is not valid text is escaped.
    Missing folders are made, and an OSError names the location.
    """
    place = resolve(location)
    text: dict[str, Any] = {"encoding": encoding, "errors": "backslashreplace", "newline": ""}
    with (
        naming_failure(place),
        (_local_draft if is_local(place) else _remote_draft)(place) as draft,
        open(draft, "w", **text) if encoding else open(draft, "wb") as file,
    ):
        yield file


@contextmanager
def naming_failure(place: str) -> Iterator[None]:
    """Name the output in an OSError, which otherwise names a draft or nothing."""
    try:
        yield
    except OSError as error:
        failure = type(error)(
            f"{place} could not be written ({error.strerror or error}), and was left as it was."
        )
        failure.errno = error.errno
        raise failure from error


def write_page(location: Location, html: str) -> None:
    with open_output(location, "utf-8") as file:
        file.write(html)


def flush(*paths: Path) -> None:
    """Wait until these local files and folders would outlast a power cut."""
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _is_in_store(path: Path) -> bool:
    return any((folder / "zarr.json").exists() for folder in path.parents)


@contextmanager
def _local_draft(place: str) -> Iterator[Path]:
    if os.path.exists(place) and not os.path.isfile(place):
        yield Path(place)  # A pipe or a device, such as /dev/stdout, has no contents to keep.
        return
    target = Path(os.path.realpath(place))  # A link stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".citp-{uuid.uuid4().hex[:12]}.unfinished")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        flush(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _remote_draft(place: str) -> Iterator[Path]:
    """An object appears only when its upload is complete."""
    fs, path = filesystem(place)
    with tempfile.TemporaryDirectory(prefix="citp-") as folder:
        draft = Path(folder, "draft")
        yield draft
        fs.put_file(str(draft), path)
