"""Waiting for a cluster's results without ever waiting for ever."""

import asyncio
import concurrent.futures
import logging
import threading
import time
import uuid
import weakref
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Self

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from citp_dask.cluster.dashboard import ProgressPage
from citp_dask.cluster.events import Event, TreeProgress
from citp_dask.cluster.plugins import ForgetHomes, LimitThreads, TuneMalloc, installation, tell
from citp_dask.cluster.waiting import first_done
from citp_dask.errors import ClusterError

logger = logging.getLogger(__name__)

PATROL_SECONDS = 0.5
BRIEF_PAUSE_SECONDS = 5
WORKER_TIMEOUT = "5 minutes"
INSTALL = "Install the same citp-dask on the scheduler and all workers, and restart them."
ABSENT = (
    "workers to join the scheduler at {}",
    "Start some, or see their logs for why they did not join. To wait longer, set "
    "DASK_CITP__WORKER_TIMEOUT, as in 2h.",
)
PAUSED = "workers of {} that have paused near their memory limit", "Give them more memory."

# Takes workers' addresses, and raises ClusterError if one of them cannot do the job.
Check = Callable[[list[str]], Awaitable[None]]


class Watch:
    """One job's view of its cluster.

    A patrol on the client's event loop checks each worker that joins and counts the time without
    any. Whatever it finds ends every wait, so results cost no polling.
    """

    def __init__(self, client: Client, report: Callable[[Event], None]) -> None:
        self.client = client
        self._report = report
        self._topic: str | None = None
        self.checks: list[Check] = [self._check_installation]
        self._timeout = parse_timedelta(dask.config.get("citp.worker-timeout", WORKER_TIMEOUT))
        self._checked: set[str] = set()
        self._alive: list[str] = []
        self._futures = weakref.WeakSet[Future]()
        self._waits: set[concurrent.futures.Future] = set()
        self._ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._patrol: concurrent.futures.Future[None] | None = None
        self._starting = threading.Lock()
        self._submitting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._end(concurrent.futures.CancelledError())
        if self._patrol is not None:
            self._patrol.cancel()
        with self._submitting:
            for future in list(self._futures):
                future.release()  # a traceback would keep it, and its data on the workers
        if self._topic and self.client.status == "running":
            with suppress(CommClosedError):
                self.client.unsubscribe_topic(self._topic)
        lost = self.client.status != "running" or isinstance(error, CommClosedError)
        if lost and isinstance(error, Exception):
            raise _scheduler_lost() from error

    def start(self) -> None:
        """Return once there is a worker, and all that are there can run this package's tasks."""
        with self._starting:
            if self._patrol is not None:
                return
            self.wait(self._check_scheduler())
            self._patrol = self._on_loop(self._keep_patrolling())
            if not self.wait(self.workers()):
                # An adaptive cluster starts workers only when it sees a task.
                task = self.client.submit(int, key=f"wait-for-workers-{uuid.uuid4().hex}")
                self._futures.add(task)
                self.gather([task])
            self.wait(self._check_newcomers())
            self.wait(self._add_plugins())

    def submit(
        self, send: Callable[[], list[Future]], homes: dict | None = None, offset: float = 0
    ) -> list[Future]:
        """The futures that `send` makes, which are released when the job ends.

        A key's home is a preference: where that worker is gone or busy, another runs the task.
        Homes are counted from `offset`, a fraction of the way round the workers.
        """
        self.start()
        alive = self._alive
        first = int(offset * len(alive))
        places = {
            key: [alive[(first + home) % len(alive)]]
            for key, home in (homes or {}).items()
            if alive
        }
        choose = defaultdict(list, places).__getitem__
        prefer = dask.annotate(workers=choose, allow_other_workers=True)
        with self._submitting, prefer if places else nullcontext():
            if self._ended.done():
                self._ended.result()
            futures = send()
            self._futures.update(futures)
        return futures

    def reporter(self) -> Callable[[TreeProgress], None]:
        """A function that sends the progress of a tree from a worker, through the scheduler."""
        with self._submitting:
            if self._topic is None:
                self._topic = f"citp-{uuid.uuid4().hex}"
                self.client.subscribe_topic(self._topic, self._hear)
        return partial(tell, self._topic)

    def _hear(self, stamped: tuple[float, dict[str, Any]]) -> None:
        self._report(TreeProgress(*stamped[1]["event"]))

    def gather(self, futures: list[Future]) -> list[Any]:
        try:
            return self.wait(self.client.gather(futures, asynchronous=True))
        except ClusterError:
            raise
        except Exception as error:
            if self.client.status == "running" and not self._ended.done():
                self.wait(self._check_newcomers())  # the likeliest cause, and the clearest
            if isinstance(error, KilledWorker):
                raise ClusterError(
                    f"{error.allowed_failures + 1} workers died while running {error.task}. Give "
                    "workers more memory, or a --lifetime shorter than their walltime, and run "
                    "the same command again."
                ) from error
            raise

    def wait(self, work: Awaitable[Any]) -> Any:
        """Run `work` on the client's event loop, until it is done or the job is over."""
        result = self._on_loop(work)
        self._waits.add(result)
        try:
            first_done([result, self._ended])
        finally:
            self._waits.discard(result)
        return (self._ended if self._ended.done() else result).result()

    async def workers(self) -> list[str]:
        return list(await self.client.scheduler.ncores())

    async def ask(self, workers: Iterable[str], function: Callable, *args: Any) -> dict[str, Any]:
        """Each worker's answer, or the exception that it raised. Dead workers are left out."""
        answers = await self.client.run(function, *args, workers=list(workers), on_error="return")
        alive = await self.workers()
        return {
            worker: answer
            for worker, answer in answers.items()
            if worker in alive and not isinstance(answer, OSError)
        }

    def _end(self, reason: BaseException) -> None:
        """Make all waits, now and later, raise `reason`. The first reason stands."""
        with suppress(concurrent.futures.InvalidStateError):
            self._ended.set_exception(reason)

    def _on_loop(self, work: Any) -> concurrent.futures.Future:
        loop: Any = self.client.loop
        return asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)

    async def _keep_patrolling(self) -> None:
        stalled_since, told, count = time.monotonic(), False, 0
        try:
            while True:
                await asyncio.sleep(PATROL_SECONDS)
                if self.client.status != "running":
                    raise _scheduler_lost()
                workers = await self._check_newcomers()
                if len(workers) < count:
                    logger.info("Workers: down from %d to %d.", count, len(workers))
                count = len(workers)
                if not self._waits or await self._can_advance(workers):
                    stalled_since, told = time.monotonic(), False
                    continue
                stalled = time.monotonic() - stalled_since
                awaited, remedy = PAUSED if workers else ABSENT
                awaited = awaited.format(self.client.scheduler.address)
                if not told and (not workers or stalled > BRIEF_PAUSE_SECONDS):
                    told = True
                    logger.warning("Waiting up to %g s for %s.", self._timeout, awaited)
                if stalled > self._timeout:
                    raise ClusterError(f"Waited {self._timeout:g} s for {awaited}. {remedy}")
        except Exception as error:
            self._end(error)

    async def _can_advance(self, workers: list[str]) -> bool:
        running = list(await self.client.scheduler.ncores_running())
        if 0 < len(running) < len(workers):  # a paused worker may hold up all the others
            return any((await self.client.scheduler.processing(workers=running)).values())
        return bool(running)

    async def _check_newcomers(self) -> list[str]:
        workers = await self.workers()
        if newcomers := [worker for worker in workers if worker not in self._checked]:
            for check in list(self.checks):
                await check(newcomers)
            self._checked.update(newcomers)
        self._alive = workers
        return workers

    async def _check_scheduler(self) -> None:
        # The scheduler unpickles each graph, so it needs the package as much as the workers do.
        try:
            found = await self.client.run_on_scheduler(installation)
        except (ImportError, AttributeError) as error:
            found = error
        _compare(f"The scheduler at {self.client.scheduler.address}", found)

    async def _check_installation(self, workers: list[str]) -> None:
        for worker, found in (await self.ask(workers, installation)).items():
            _compare(f"The worker at {worker}", found)

    async def _add_plugins(self) -> None:
        await self.client.register_plugin(ProgressPage())
        await self.client.register_plugin(ForgetHomes())
        for plugin in (LimitThreads(), TuneMalloc()):
            with suppress(OSError):  # a worker died meanwhile; the others have the plugin
                await self.client.register_plugin(plugin)


def _compare(who: str, found: Any) -> None:
    if isinstance(found, Exception):
        raise ClusterError(f"{who} cannot import citp-dask ({found}). {INSTALL}")
    if not installation().matches(found):
        raise ClusterError(
            f"{who} has citp-dask version {found}, and this process {installation()}. {INSTALL}"
        )


def _scheduler_lost() -> ClusterError:
    return ClusterError(
        "The connection to the scheduler was lost. Once it is back, run the same command again."
    )
