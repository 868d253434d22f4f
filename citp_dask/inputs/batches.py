"""Many files, a batch to a task."""

from collections.abc import Sequence
from itertools import chain
from typing import TypeVar

from citp_dask.cluster.job import Job
from citp_dask.errors import ImageError
from citp_dask.inputs.files import reading_ahead
from citp_dask.inputs.images import content_hash, read_bytes

T = TypeVar("T")
HASHES_PER_TASK = 128


def batched(items: Sequence[T], size: int) -> list[list[T]]:
    """Return consecutive lists, like `itertools.batched`, which Python 3.11 lacks."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def hash_files(job: Job, paths: Sequence[str]) -> list[str | ImageError]:
    """Return each file's content hash, or why it cannot be read."""
    tasks = [job.task("hash-files", _hash, batch) for batch in batched(paths, HASHES_PER_TASK)]
    return list(chain.from_iterable(job.stream(tasks, "hash files")))


def _hash(paths: Sequence[str]) -> list[str | ImageError]:
    hashes: list[str | ImageError] = []
    with reading_ahead(paths):
        for path in paths:
            try:
                hashes.append(content_hash(read_bytes(path)))
            except ImageError as error:
                hashes.append(ImageError(str(error)))
    return hashes
