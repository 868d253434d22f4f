"""Transactions on a gallery's Zarr store.

The root group's attributes are the manifest, the only thing that is ever overwritten. It names
the parts (the model, the segments and a copy of itself) that make up one revision. A writer adds
new parts, replaces the manifest in one step, and deletes the parts that it no longer names.

Writers exclude each other by a file lock. S3 has none, so there the manifest is put on condition
that it has not changed, and the loser starts again. A part's name begins with the revision that it
was written for: once that revision is taken, a part that the manifest omits can never be
committed, and anyone may delete it without harming a writer that is still alive.
"""

import hashlib
import json
import random
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import filelock
import zarr.errors

from citp_dask.errors import CitpError, InputError
from citp_dask.gallery.store.manifest import (
    KIND,
    PART,
    VERSION,
    Manifest,
    checked,
    damaged,
    named_parts,
    revision_of,
    sealed,
)
from citp_dask.storage import stores
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.buckets import is_conflict
from citp_dask.storage.deleting import delete_group
from citp_dask.storage.outputs import check_creatable, flush, naming_failure

T = TypeVar("T")

PATIENCE_SECONDS = 600
CONFLICT_TRIES = 8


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
            attributes = dict(json.loads(self._fs.cat_file(self._root, start=0))["attributes"])
        except (OSError, *METADATA_ERRORS):
            attributes = {}
        if "citp_format" not in attributes:
            try:  # the slower way in, which says what is wrong
                attributes = dict(stores.open_marked(self.url, KIND, VERSION).attrs)
            except InputError as error:
                if self._has_lost_manifest(error):
                    raise damaged(self.url, "its zarr.json is missing or cannot be read") from error
                raise
        return checked(attributes, self.url)

    def part(self, name: str) -> str:
        return f"{self.url}/parts/{name}"

    def open_part(self, name: str) -> zarr.Group:
        try:
            return stores.open_group(self.part(name))
        except (FileNotFoundError, *METADATA_ERRORS) as error:
            raise DamagedStoreError(f"{self.url} is damaged: it lacks parts/{name}") from error

    def parts(self) -> set[str]:
        """The names of the parts that are there, of whatever revision."""
        return set(filter(PART.fullmatch, self._names("parts")))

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
                    self._survey()  # says so if whole parts are gone
                    raise

    def create(self, fill: Callable[[Manifest], Manifest]) -> bool:
        """Commit the first revision, as `change` does. False if another writer was first."""
        is_free = self._is_free()
        if self.exists():
            return False
        if not is_free:
            self._survey()  # says so if this is a gallery that has lost its manifest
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
        self.manifest()  # Nothing is written, not even a lock, in what is not a sound gallery.
        with self._lock():
            while time.monotonic() < deadline:
                # The tag comes first: were it the newer of the two, a revision could be lost.
                etag = self._etag()
                base, _ = self._survey()
                try:
                    with self._sweeping():
                        return self._commit(base, edit, etag)
                except (OSError, DamagedStoreError):
                    if not self._s3:
                        raise
                    time.sleep(random.uniform(0.05, 0.5))
                    if self._etag() == etag:
                        raise
        raise CitpError(f"Other writers keep changing {self.url}. Try again when they are done.")

    def replace_manifest(self, rebuild: Callable[[Manifest, bytes], Manifest | None]) -> bool:
        """Commit `rebuild(base, old zarr.json)` after the newest part, unless that is None.

        Nothing is deleted before the commit, and the old zarr.json is kept.
        """
        with self._lock():
            etag, old = (
                (self._etag(), self._fs.cat_file(self._root)) if self.exists() else (None, b"")
            )
            base = {"revision": max(map(revision_of, self.parts()))}
            if (manifest := rebuild(base, old)) is None:
                return False
            self._lay_out()
            if old:
                self._fs.pipe_file(f"{self._path}/lock/replaced-{base['revision']}.json", old)
            self._commit(base, lambda _: manifest, etag)
            self._sweep()
        return True

    def _is_free(self) -> bool:
        """Whether the place holds at most what a killed creation leaves."""
        if not self._fs.exists(self._path):
            return True
        parts = self._names("parts")
        return (
            self._fs.isdir(self._path)
            and self._names("") <= {"parts", "lock"}
            and not any(self._fs.isfile(f"{self._path}/{name}") for name in ("parts", "lock"))
            and self._names("lock") <= {"zarr.json", "file", "draft"}
            and (not parts or "zarr.json" in parts)
            and all(PART.fullmatch(n) and revision_of(n) == 1 for n in parts - {"zarr.json"})
        )

    def _has_lost_manifest(self, error: InputError) -> bool:
        if isinstance(error.__cause__, PermissionError):
            return False
        # With no zarr.json at all, the parts of the first revision are a killed creation's.
        return any(revision_of(part) > 1 or self.exists() for part in self.parts())

    def _names(self, folder: str) -> set[str]:
        try:
            return stores.names_in(f"{self.url}/{folder}")
        except NotADirectoryError:
            return set()

    def _etag(self) -> str | None:
        return self._fs.info(self._root, refresh=True)["ETag"] if self._s3 else None

    def _commit(
        self, base: Manifest, edit: Callable[[Manifest], Manifest], etag: str | None
    ) -> None:
        copy = self.new_part(base)
        with naming_failure(self.url):
            manifest = sealed(edit(base), copy)
            # The copy is written after the other parts, so it proves that they are complete.
            stores.open_group(self.part(copy), "w-", {"manifest": manifest})
            root = {"zarr_format": 3, "node_type": "group", "attributes": manifest}
            data = json.dumps(root).encode()
            if self._local:
                draft = Path(self._path, "lock", "draft")
                draft.write_bytes(data)
                # The old parts are about to go, so the new ones must outlast a power cut.
                for part in Path(self._path, "parts").glob(f"{manifest['revision']}-*"):
                    flush(*part.rglob("*"), part, part.parent)
                flush(draft)
                draft.replace(self._root)
        if self._local:
            flush(Path(self._path))
        elif self._s3:
            self._put(data, etag, copy)
        else:
            self._fs.pipe_file(self._root, data)

    def _put(self, data: bytes, etag: str | None, commit: str) -> None:
        """Put the manifest on S3, if the one that is there still has this tag."""
        condition = {"IfMatch": etag} if etag else {"mode": "create"}
        for attempt in range(CONFLICT_TRIES):
            try:
                self._fs.pipe_file(self._root, data, **condition)
                return
            except Exception as error:
                # A put whose reply was lost fails, or is sent again and refused, though it has won.
                with suppress(InputError):
                    if commit in self.manifest().get("commits", []):
                        return
                if not isinstance(error, OSError):
                    raise CitpError(
                        f"S3 did not say whether {self.url} was changed ({error}). The same "
                        "command can safely be run again."
                    ) from error
                if not is_conflict(error):
                    raise
            time.sleep(random.uniform(0.02, 0.05) * 2**attempt)
        raise CitpError(f"S3 keeps reporting other writes to {self.url}. Try again later.")

    @contextmanager
    def _sweeping(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Zarr may still be writing beside the write that failed. The next sweep gets the rest.
            with suppress(OSError, InputError):
                self._sweep()
            raise
        try:
            self._sweep()
        except OSError as error:
            raise CitpError(
                f"{self.url} was changed, but its old parts could not be erased ({error}). "
                "Once that is put right, the next change erases them, as does a repeated removal."
            ) from error

    def _survey(self) -> tuple[Manifest, set[str]]:
        """The manifest, and the parts that it does not name.

        A manifest that does not fit the parts cannot say which of them are of no use.
        """
        earlier = None
        while True:
            manifest: Manifest = self.manifest() if self.exists() else {"revision": 0}
            parts, needed = self.parts(), named_parts(manifest)
            if any(revision_of(part) > manifest["revision"] + 1 for part in parts):
                fault = "its zarr.json is missing, or older than its parts"
            elif missing := needed - parts:
                fault = f"it lacks parts/{min(missing)}"
            else:
                return manifest, parts - needed - set(manifest.get("commits", [])[-1:])
            if manifest == earlier:  # so no other writer came between the two looks
                raise damaged(self.url, fault)
            earlier = manifest

    def _sweep(self) -> None:
        """Delete what the manifest does not name, be it replaced or left by a killed writer."""
        manifest, others = self._survey()
        for name in others:
            if self._local or revision_of(name) <= manifest["revision"]:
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
