"""Finding out before a long job whether the workers see the same files as this process."""

import asyncio
import posixpath
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from citp_dask.cluster.job import Job
from citp_dask.errors import ClusterError
from citp_dask.storage.stores import Location, filesystem, is_local, make_private, resolve

if TYPE_CHECKING:
    from citp_dask.cluster.watch import Watch

FOLDERS_TRIED = 16
SHARE = (
    "on storage that all workers reach under the same path, or in a bucket (s3://...) whose "
    "credentials are in each worker's environment."
)


def preflight(job: Job, readable: Sequence[str], writable: Location | None = None) -> None:
    """Raise ClusterError unless all workers can read `readable` and write in the folder `writable`.

    One file of each of a few folders is tried, also on workers that join later. A file that this
    process cannot read either is bad input, and is left to the task that opens it.
    """
    if job.watch is None:
        return
    job.watch.start()
    one_a_folder = list({posixpath.dirname(path): path for path in readable}.values())
    tried = one_a_folder[:: len(one_a_folder) // FOLDERS_TRIED + 1]
    paths = [path for path in map(resolve, tried) if _unreadable(path) is None]
    check = partial(_check_reading, job.watch, paths)
    job.watch.checks.append(check)
    workers = job.watch.wait(job.watch.workers())
    job.watch.wait(check(workers))
    if writable is not None:
        _check_writing(job.watch, workers, resolve(writable))


async def _check_reading(watch: "Watch", paths: list[str], workers: list[str]) -> None:
    for worker, problem in (await watch.ask(workers, _try_reading, paths)).items():
        if problem:
            raise ClusterError(
                f"The worker at {worker} cannot read {problem}. Put the files {SHARE}"
            )


def _check_writing(watch: "Watch", workers: list[str], folder: str) -> None:
    """A worker with a folder of its own under the same path would not find the probe."""
    probe = f"{folder}/.probe-{uuid.uuid4().hex}"
    fs, path = filesystem(probe)
    created = is_local(folder) and not Path(folder).exists()
    if created:
        make_private(folder)
    fs.pipe_file(path, b"?")
    try:
        problems = watch.wait(watch.ask(workers, _try_writing, probe))
    finally:
        fs.rm_file(path)
        if created:
            with suppress(OSError):
                Path(folder).rmdir()
    for worker, problem in problems.items():
        if problem:
            raise ClusterError(
                f"The worker at {worker} cannot use the store {folder} ({problem}). Put it "
                f"(for a training, with --work) {SHARE}"
            )


# These two run on a worker's event loop, which slow storage must not hold up.
async def _try_reading(paths: list[str]) -> str | None:
    for path in paths:
        if problem := await asyncio.to_thread(_unreadable, path):
            return f"{path} ({problem})"
    return None


async def _try_writing(probe: str) -> str | None:
    return await asyncio.to_thread(_unwritable, probe)


def _unreadable(location: str) -> str | None:
    try:
        fs, path = filesystem(location)
        if fs.info(path)["type"] == "file":
            fs.cat_file(path, start=0, end=1)
    except Exception as error:  # each file system has its own kinds
        return _describe(error)
    return None


def _unwritable(probe: str) -> str | None:
    try:
        fs, path = filesystem(probe)
        fs.cat_file(path)
        own = f"{path}-{uuid.uuid4().hex}"
        fs.pipe_file(own, b"!")
        fs.rm_file(own)
    except Exception as error:
        return _describe(error)
    return None


def _describe(error: Exception) -> str:
    return "it is not there" if isinstance(error, FileNotFoundError) else str(error)
