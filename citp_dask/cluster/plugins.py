"""What runs on the cluster beside the job's own work. Its imports delay the workers' start."""

import ctypes
import os
import platform
import signal
import socket
import sys
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from citp_dask.cluster.events import TreeProgress
from citp_dask.version import __version__, source_digest

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
SMALL_WORKER = 1.5e9  # bytes


class LimitThreads(WorkerPlugin):
    """One thread a task. A nanny limits only BLAS, and dask-mpi has no nanny."""

    name = "citp-limit-threads"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        # Libraries that are yet to be loaded read the environment; the others are told.
        for library in ("OMP", "OPENBLAS", "MKL"):
            os.environ[f"{library}_NUM_THREADS"] = "1"
        os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
        threadpool_limits(1)
        if "cv2" in sys.modules:
            sys.modules["cv2"].setNumThreads(1)
        # Numba refuses a change once its pool runs. Our own kernels are serial either way.
        if "numba" not in sys.modules:
            os.environ["NUMBA_NUM_THREADS"] = "1"


class TuneMalloc(WorkerPlugin):
    """Decide how much freed memory glibc keeps for reuse.

    With a nanny's setting it keeps none, and zeroes fresh pages for every temporary array. With
    its own it keeps so much that a small worker pauses for ever, as Dask counts that as in use.
    """

    name = "citp-tune-malloc"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        if platform.libc_ver()[0] == "glibc":
            small = (worker.memory_manager.memory_limit or SMALL_WORKER) < SMALL_WORKER
            largest_kept = 2**17 if small else 2**25
            libc = ctypes.CDLL(None)
            libc.mallopt(M_MMAP_THRESHOLD, largest_kept)
            libc.mallopt(M_TRIM_THRESHOLD, 2 * largest_kept)


class IgnoreInterrupts(WorkerPlugin):
    """Ctrl-C reaches all processes of a terminal; the command alone decides what stops."""

    def setup(self, worker: Worker) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


class ForgetHomes(SchedulerPlugin):
    """Drop a task's preference once it has found no worker at all.

    Dask offers such a task to new workers as if the preference were strict, so after the death of
    all workers it would wait for ever.
    """

    name = "citp-forget-homes"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "no-worker" and self.scheduler.tasks[key].loose_restrictions:
            self.scheduler.set_restrictions({key: None})


def tell(topic: str, event: TreeProgress) -> None:
    """From a task, to the client that listens to the topic."""
    get_worker().log_event(topic, {"event": astuple(event)})


class Installation(NamedTuple):
    """Installs from git share a version number, so `source` is a digest of the code itself."""

    version: str
    source: str
    place: str

    def matches(self, other: "Installation") -> bool:
        same_code = self.source == other.source or self.place == other.place
        return self.version == other.version and same_code

    def __str__(self) -> str:
        return f"{self.version} (source {self.source})"


@cache
def installation() -> Installation:
    package = Path(__file__).parents[1]
    place = f"{socket.gethostname()}:{package}"
    return Installation(__version__, source_digest()[:8], place)
