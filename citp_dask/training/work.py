"""The work store: each finished stage of a job, under a digest of all that went into it.

So a job that is run again finds its finished stages, jobs that share a store share what they have
in common, and changed images or settings never meet stale results.
"""

import hashlib
import json
import logging
import os
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import compress
from typing import Any

import zarr
from filelock import FileLock, Timeout
from pydantic import BaseModel

from citp_dask.cluster.job import Job
from citp_dask.errors import InputError
from citp_dask.inputs.files import is_folder
from citp_dask.storage.arrays import DamagedStoreError, open_arrays, read_rows
from citp_dask.storage.buckets import map_requests
from citp_dask.storage.deleting import delete_file, delete_group, delete_if_bare
from citp_dask.storage.outputs import check_creatable
from citp_dask.storage.stores import (
    Location,
    is_local,
    is_vacant,
    kind_of,
    make_private,
    mark,
    marks,
    names_in,
    open_group,
    resolve,
)
from citp_dask.version import __version__, source_digest

logger = logging.getLogger(__name__)

KIND, VERSION = "work store", 1
STAGES_DELETED_AT_ONCE = 8  # in a bucket, where each takes several round trips
CHECK_BYTES = 128 * 2**20
# Only what has one of these names is ever deleted. The others are a killed job's locks and probes.
_STAGE = re.compile(r"[a-z]+-[0-9a-f]{24}(-[0-9a-z]+)*")
_LEFTOVER = re.compile(rf"{_STAGE.pattern}\.lock|\.probe(-[0-9a-f]{{32}})+")


def digest(*inputs: Any) -> str:
    """Of JSON values and settings, and of this package's version and code."""
    code = __version__, source_digest()
    text = json.dumps([code, inputs], sort_keys=True, default=BaseModel.model_dump)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


class WorkStore:
    def __init__(self, job: Job, location: Location) -> None:
        self.job, self.url = job, resolve(location)
        self._sound: set[str] = set()
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def finished(self, name: str) -> zarr.Group | None:
        """The stage's group, if it was completed and every chunk of it is still sound."""
        if kind_of(f"{self.url}/{name}") != name.split("-")[0]:
            return None
        group = open_group(f"{self.url}/{name}")
        if name not in self._sound:
            try:
                self._check(group)
            except DamagedStoreError as error:
                logger.warning("%s. That stage is done again.", error)
                return None
            self._sound.add(name)
        return group

    def stage(self, name: str, build: Callable[[zarr.Group], None]) -> zarr.Group:
        """The finished stage `kind-digest`, which `build` fills unless that was done before."""
        url = f"{self.url}/{name}"
        with self._locks[name], _exclusive(f"{url}.lock"):
            if (group := self.finished(name)) is not None:
                return group
            delete_group(url)
            group = open_group(url, "a")
            build(group)
            names = sorted(names_in(url) - {"zarr.json"})
            arrays = list(compress(names, map_requests(group, group.__contains__, names)))
            facts = marks(name.split("-")[0], VERSION) | {"arrays": arrays}
            checksum = _checksum(group, dict(group.attrs) | facts)
            mark(group, name.split("-")[0], VERSION, arrays=arrays, checksum=checksum)
            self._sound.add(name)
            return group

    def drop(self, name: str) -> None:
        """Delete a stage that is no longer needed."""
        self._sound.discard(name)
        delete_group(f"{self.url}/{name}")

    def names(self, prefix: str) -> list[str]:
        """The stages, finished or not, whose names start so."""
        return [name for name in _stages(self.url) if name.startswith(prefix)]

    def _check(self, group: zarr.Group) -> None:
        attributes: dict[str, Any] = dict(group.attrs)
        names = attributes.get("arrays")
        stated = attributes.pop("checksum", None)
        if not isinstance(names, list) or stated != _checksum(group, attributes):
            raise DamagedStoreError(f"{group.store_path} is damaged: its metadata has changed")
        runs = []
        for array in open_arrays(group, names):
            chunk_bytes = max(array.nbytes // max(array.nchunks, 1), 1)
            rows = array.chunks[0] * max(CHECK_BYTES // chunk_bytes, 1)
            runs += [(array, start, start + rows) for start in range(0, array.shape[0], rows)]
        faults = self.job.compute([self.job.task("check-chunks", _fault, *run) for run in runs])
        for fault in filter(None, faults):
            raise DamagedStoreError(fault)


def check_work_store(location: Location) -> None:
    check_creatable(location)
    if is_vacant(location) or kind_of(location) == KIND:
        return
    if is_folder(location) and _stages(resolve(location)):
        raise DamagedStoreError(
            f"The work store {location} is damaged: its zarr.json is missing or has been edited. "
            "It is only a cache, so delete it or name another folder."
        )
    raise InputError(f"{location} exists and is not a work store. Name a new or empty folder.")


@contextmanager
def open_work_store(job: Job, location: Location, keep: bool) -> Iterator[WorkStore]:
    """A private store that outlives a failure. After a success it is deleted, unless `keep`."""
    url = resolve(location)
    check_creatable(url)
    with ExitStack() as stack:
        if not keep:  # two runs of one job must not delete each other's stages
            stack.enter_context(_exclusive(f"{url}.lock"))
        with _exclusive(f"{url}.new.lock") if is_vacant(url) else ExitStack():
            check_work_store(url)
            make_private(url)
            if is_vacant(url):
                open_group(url, "a", marks(KIND, VERSION))
        try:
            yield WorkStore(job, url)
        except BaseException:
            # A warning, so that Python shows it too: the store holds faces.
            logger.warning("Finished stages are kept in %s, and the same job resumes there.", url)
            raise
        if not keep:
            discard(url)


def discard(url: str) -> None:
    """Delete a work store. Its mark goes last, so that a kill leaves one that can be resumed."""
    if kind_of(url) != KIND:
        return
    try:
        with ThreadPoolExecutor(1 if is_local(url) else STAGES_DELETED_AT_ONCE) as threads:
            list(threads.map(delete_group, [f"{url}/{name}" for name in _stages(url)]))
        for name in filter(_LEFTOVER.fullmatch, names_in(url)):
            delete_file(f"{url}/{name}")
        if not delete_if_bare(url):
            logger.warning("%s stays, as it holds files that citp-dask did not write.", url)
    except OSError as error:
        logger.warning("%s holds faces, and could not be deleted (%s).", url, error)


def _stages(url: str) -> list[str]:
    return sorted(filter(_STAGE.fullmatch, names_in(url)))


def _checksum(group: zarr.Group, attributes: dict[str, Any]) -> str:
    """Of a stage's attributes and its arrays' metadata. The chunks have checksums of their own."""
    arrays = open_arrays(group, map(str, attributes["arrays"]))
    facts = [(one.shape, one.chunks, str(one.dtype), dict(one.attrs)) for one in arrays]
    return hashlib.sha256(json.dumps([attributes, facts], sort_keys=True).encode()).hexdigest()


@contextmanager
def _exclusive(path: str) -> Iterator[None]:
    """Keep other processes out. Buckets have no locks; there, equal stages write equal bytes."""
    if not is_local(path):
        yield
        return
    with suppress(FileNotFoundError):
        if os.lstat(path).st_size:  # Our locks are empty, and taking one would empty this file.
            raise InputError(f"{path} is in the way of a lock. Give the work store another name.")
    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info("Waiting for another job that holds %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        # Elsewhere the file must go while it is held, or two jobs could lock two files of one
        # name. Windows cannot delete an open file, and there the release deletes it.
        try:
            if sys.platform != "win32":
                delete_file(path)
        finally:
            lock.release()


def _fault(array: zarr.Array, start: int, stop: int) -> str | None:
    try:
        read_rows(array, start, stop)
    except DamagedStoreError as error:
        return str(error)
    return None
