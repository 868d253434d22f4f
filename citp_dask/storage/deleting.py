"""Deleting what citp-dask wrote, and nothing else.

A caller must know that a group is ours, from the mark of its store and from a name that only we
give. Even then, only files with Zarr's names go, so whatever a user has put there stays.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fsspec import AbstractFileSystem

from citp_dask.storage.stores import LITTER, Location, filesystem, is_local, names_in

_ZARR_FILE = re.compile(r"(.+/)?(zarr\.json|c(/\d+)*(\.[0-9a-f]{32}\.partial)?)")
DELETES_AT_ONCE = 16


def delete_group(location: Location) -> None:
    """Delete a Zarr group or array. Its metadata goes first, so that no rest looks complete."""
    fs, root = filesystem(location)
    files, folders = contents(location)
    if not (files or folders or is_local(location)):
        return
    if "zarr.json" in files:
        files.remove("zarr.json")
        delete_file(f"{location}/zarr.json")
    ours = [n for n in files if _ZARR_FILE.fullmatch(n) or LITTER.fullmatch(os.path.basename(n))]
    with ThreadPoolExecutor(1 if is_local(location) else DELETES_AT_ONCE) as pool:
        list(pool.map(lambda name: _unlink(fs, f"{root}/{name}"), ours))
    # A path with no slash is a bucket, which is the user's.
    if "/" in root and fs.exists(root):
        for folder in [*(f"{root}/{name}" for name in sorted(folders, reverse=True)), root]:
            with suppress(OSError):
                fs.rmdir(folder)


def delete_if_bare(location: Location) -> bool:
    """Delete a store that holds nothing but its mark, and say whether it was one."""
    is_bare = names_in(location) <= {"zarr.json"}
    if is_bare:
        delete_group(location)
    return is_bare


def delete_file(location: Location) -> None:
    _unlink(*filesystem(location))


def contents(location: Location) -> tuple[list[str], list[str]]:
    """The files and the folders below a place, relative to it. Links in it are not followed."""
    fs, root = filesystem(location)
    files, folders = [], []
    if is_local(location):
        for folder, subfolders, names in os.walk(root, onerror=_raise_unless_gone):
            files += [os.path.join(folder, name) for name in names]
            folders += [os.path.join(folder, name) for name in subfolders]
    else:
        for path, info in fs.find(root, withdirs=True, detail=True).items():
            if path.startswith(f"{root}/"):
                (folders if info["type"] == "directory" else files).append(path)

    def relative(paths: list[str]) -> list[str]:
        return [path[len(root) :].replace(os.sep, "/").lstrip("/") for path in paths]

    return relative(files), relative(folders)


def _unlink(fs: AbstractFileSystem, path: str) -> None:
    # Not `rm`, which takes "[1]" in a path for a pattern and, on S3, ignores refusals.
    with suppress(FileNotFoundError):
        fs.rm_file(path)


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
