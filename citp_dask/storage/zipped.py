"""A published store as one .zip file. Unpacked, it is the same store as a folder."""

import os
import zipfile
import zlib
from typing import Any

import zarr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from citp_dask.errors import InputError
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.outputs import open_output
from citp_dask.storage.publishing import Write
from citp_dask.storage.stores import Location, check_mark, filesystem, is_local, marks

# What zipfile raises for a file that is cut off, damaged, encrypted or compressed in a strange way.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class _NamedStore(MemoryStore):
    """Messages about its arrays name the file that it was read from."""

    name = ""

    def __str__(self) -> str:
        return self.name


def is_zip(location: Location) -> bool:
    fs, path = filesystem(location)
    return path.lower().endswith(".zip") and not fs.isdir(path)


def write_zip(location: Location, kind: str, version: int, write: Write) -> None:
    files: dict[str, Any] = {}
    root = zarr.create_group(
        MemoryStore(files), attributes=marks(kind, version) | {"contents": "contents"}
    )
    write(root.create_group("contents"))
    with open_output(location) as file, zipfile.ZipFile(file, "w") as archive:
        if is_local(location):
            os.chmod(file.name, 0o600)
        for name in sorted(files):  # With no dates, equal contents give equal files.
            archive.writestr(zipfile.ZipInfo(name), files[name].to_bytes())


def read_zip(location: Location, kind: str, version: int) -> zarr.Group:
    """The contents of a file from `write_zip`, or of a store's folder that someone has zipped."""
    fs, path = filesystem(location)
    if not fs.isfile(path):
        raise InputError(f"There is no {kind} at {location}.")
    try:
        with fs.open(path) as file, zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
            mark = min((n for n in names if n.split("/")[-1] == "zarr.json"), key=len, default=None)
            if mark is None:
                raise InputError(f"{location} is not a {kind}.")
            top = mark.removesuffix("zarr.json")
            files: dict[str, Any] = {
                name.removeprefix(top): Buffer.from_bytes(archive.read(name))
                for name in names
                if name.startswith(top)
            }
        store = _NamedStore(files, read_only=True)
        store.name = str(location)
        root: Any = zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=False)
        check_mark(root.attrs, kind, version, str(location))
        return root[root.attrs["contents"]]
    except InputError:
        raise
    except (*_ZIP_ERRORS, *METADATA_ERRORS) as error:
        raise DamagedStoreError(f"{location} is damaged, or is not a {kind}: {error}") from error
