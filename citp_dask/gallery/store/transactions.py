"""Transactions on a gallery's Zarr store.

The root group's attributes are the manifest, the only thing that is ever overwritten. It names
the parts (the model and the segments) that make up one revision. A writer adds new parts, replaces
the manifest in one step, and deletes the parts that it no longer names.

Writers exclude each other by a file lock. S3 has none, so there the manifest is put on condition
that it has not changed, and the loser starts again. A part's name begins with the revision that it
was written for: once that revision is taken, a part that the manifest omits can never be
committed, and anyone may delete it without harming a writer that is still alive.
"""

import hashlib
import json
import os
import random
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock
import zarr.errors

from citp_dask.errors import CitpError, InputError
from citp_dask.storage import stores
from citp_dask.storage.arrays import DamagedStoreError
from citp_dask.storage.deleting import delete_group
from citp_dask.storage.outputs import check_creatable

T = TypeVar("T")
Manifest = dict[str, Any]

FORMAT = {"citp_format": "gallery", "citp_format_version": 1}
TABLES = ("photos", "failed", "removed")
PATIENCE_SECONDS = 600


class Store:
    def __init__(self, location: stores.Location) -> None:
        self.url = stores.resolve(location)
        self._fs, self._path = stores.filesystem(self.url)
        self._root = f"{self._path}/zarr.json"
        self._local = stores.is_local(self.url)
        self._s3 = "s3" in self._fs.protocol

    def exists(self) -> bool:
        return self._fs.isfile(self._root)

    def manifest(self) -> Manifest:
        try:
            manifest = json.loads(self._fs.cat_file(self._root, start=0))["attributes"]
            if FORMAT.items() <= manifest.items():
                return manifest
        except (OSError, ValueError, KeyError):
            pass
        # The slower way in, which says what is wrong.
        return dict(stores.open_marked(self.url, "gallery", 1).attrs)

    def part(self, name: str) -> str:
        return f"{self.url}/parts/{name}"

    def new_part(self, base: Manifest) -> str:
        """A name for a part of the revision after `base`."""
        return f"{base['revision'] + 1}-{uuid.uuid4().hex[:12]}"

    def read(self, function: Callable[[Manifest], T]) -> T:
        """`function` of one revision. It is called again if a writer deletes what it needs."""
        manifest = self.manifest()
        while True:
            try:
                return function(manifest)
            except (DamagedStoreError, FileNotFoundError):
                base, manifest = manifest, self.manifest()
                if manifest == base:
                    raise

    def create(self, fill: Callable[[Manifest], Manifest]) -> bool:
        """Commit the first revision, as `change` does. False if another writer was first."""
        if self._fs.exists(self._path):
            names = {os.path.basename(name) for name in self._fs.ls(self._path, detail=False)}
            if "zarr.json" in names:
                return False
            if not self._fs.isdir(self._path) or names - {"parts", "lock"}:
                raise InputError(f"{self.url} holds other files. Give the gallery a new name.")
        check_creatable(self.url)
        stores.make_private(self.url)
        with self._lock():
            if self.exists():
                return False
            self._lay_out()
            try:
                with self._sweeping():
                    self._commit({"revision": 0}, fill, etag=None)
            except (OSError, ValueError):
                if not self.exists():
                    raise
                return False
        return True

    def change(self, edit: Callable[[Manifest], Manifest]) -> None:
        """Commit `edit(manifest)`, which writes the new parts. It may be called more than once."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._lock():
            while time.monotonic() < deadline:
                # The tag comes first: were it the newer of the two, a revision could be lost.
                etag = self._fs.info(self._root, refresh=True)["ETag"] if self._s3 else None
                base = self.manifest()
                try:
                    with self._sweeping():
                        return self._commit(base, edit, etag)
                except (OSError, DamagedStoreError):
                    if not self._s3:
                        raise
                    time.sleep(random.uniform(0.05, 0.5))
                    if self._fs.info(self._root, refresh=True)["ETag"] == etag:
                        raise
        raise CitpError(f"Other writers keep changing {self.url}. Try again when they are done.")

    def _commit(
        self, base: Manifest, edit: Callable[[Manifest], Manifest], etag: str | None
    ) -> None:
        manifest = edit(base) | FORMAT | {"revision": base["revision"] + 1}
        data = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": manifest}).encode()
        if self._s3:
            condition = {"IfMatch": etag} if etag else {"mode": "create"}
            self._fs.pipe_file(self._root, data, **condition)
        elif self._local:
            draft = Path(self._path, "lock", "draft")
            draft.write_bytes(data)
            # The old parts are about to go, so the new ones must outlast a power cut.
            for part in Path(self._path, "parts").glob(f"{manifest['revision']}-*"):
                _flush(*part.rglob("*"), part, part.parent)
            _flush(draft)
            draft.replace(self._root)
            _flush(Path(self._path))
        else:
            self._fs.pipe_file(self._root, data)

    @contextmanager
    def _sweeping(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Zarr may still be writing beside the write that failed. The next sweep gets the rest.
            with suppress(OSError):
                self._sweep()
            raise
        try:
            self._sweep()
        except OSError as error:
            raise CitpError(
                f"{self.url} was changed, but its old parts could not be erased ({error}). "
                "Once that is put right, the next change erases them, as does a repeated removal."
            ) from error

    def _sweep(self) -> None:
        """Delete what the manifest does not name, be it replaced or left by a killed writer."""
        manifest: Manifest = self.manifest() if self.exists() else {"revision": 0}
        live = {segment["name"] for table in TABLES for segment in manifest.get(table, [])}
        for path in self._fs.ls(f"{self._path}/parts", detail=False):
            name = os.path.basename(path)
            revision = name.partition("-")[0]
            if not revision.isdigit() or name in live or name == manifest.get("model"):
                continue
            if self._local or int(revision) <= manifest["revision"]:
                with suppress(FileNotFoundError):
                    delete_group(self.part(name))

    def _lay_out(self) -> None:
        with suppress(zarr.errors.ContainsGroupError):
            stores.open_group(f"{self.url}/parts", "a")
        if self._local:
            # Zarr warns of stray files in a group but not in an array, so the lock lives in one.
            with suppress(zarr.errors.ContainsArrayError):
                zarr.create_array(Path(self._path, "lock"), shape=(0,), dtype="u1", chunks=(1,))

    def _lock(self) -> AbstractContextManager[None]:
        if self._s3:
            return nullcontext()
        if self._local:
            return _holding(Path(self._path, "lock", "file"), self.url)
        digest = hashlib.sha256(self.url.encode()).hexdigest()[:16]
        return _holding(Path(tempfile.gettempdir(), f"citp-{digest}.lock"), self.url)


@contextmanager
def _holding(path: Path, url: str) -> Iterator[None]:
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=PATIENCE_SECONDS)
    except filelock.Timeout as error:
        raise CitpError(f"Another writer has held {url} for ten minutes. Is it stuck?") from error
    try:
        yield
    finally:
        lock.release()


def _flush(*paths: Path) -> None:
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
