"""Task graphs that run alike on a `distributed` cluster and on Dask's local threads."""

from __future__ import annotations

import itertools
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import dask.config
import dask.threaded
import psutil
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import key_split
from threadpoolctl import threadpool_limits

from citp_dask.cluster.events import Event, StageProgress, TreeProgress
from citp_dask.cluster.progress import Display, show_progress
from citp_dask.cluster.waiting import first_done

if TYPE_CHECKING:
    from distributed import Client

    from citp_dask.cluster.watch import Watch

T = TypeVar("T")
FAN_IN = 8

# Dask keeps a group of tasks in the first span that it appears in, so each span has its own token.
_span_token: ContextVar[str] = ContextVar("span_token", default="")
# Each concurrent driver starts placing its tasks at a different share of the list of workers, so
# that the drivers spread over a large cluster.
_offset: ContextVar[float] = ContextVar("offset", default=0.0)


@dataclass(frozen=True, eq=False)
class Node:
    """A result to come. A persisted node holds its future (or value) until it is dropped."""

    key: tuple[str, int]
    spec: Any
    parents: tuple[Node, ...] = ()
    home: int | None = None


class _Constant(DataNode):
    """Its key is unique, so Dask need not hash a large value in order to name the graph."""

    def __dask_tokenize__(self) -> Any:
        return self.key


class Job:
    """Builds and runs pure tasks on `client`, else on the current client, else on threads.

    Tasks are never pinned and data is never scattered, so Dask can redo whatever a lost worker
    held. Use a job as a context manager; inside, several threads may drive it at once.
    A cluster's dashboard always shows the job. With `dashboard`, a job on threads serves that page.
    """

    def __init__(self, client: Client | None = None, dashboard: bool = False) -> None:
        self.client = client or _current_client()
        self._serves_page = dashboard
        self.token = uuid.uuid4().hex[:12]
        self.listeners: list[Callable[[Event], None]] = []
        self.watch: Watch | None = None
        self._numbers = itertools.count()
        self._stopped = threading.Event()
        self._exits = ExitStack()
        self._pool = ThreadPoolExecutor(CPU_COUNT, thread_name_prefix="citp")

    def __enter__(self) -> Self:
        displays: list[Display] = []
        if self.client is None:
            self._exits.enter_context(threadpool_limits(1))
            if self._serves_page:
                from citp_dask.cluster.page import serve_page

                displays.append(self._exits.enter_context(serve_page(self.token)))
        else:
            from citp_dask.cluster.dashboard import Dashboard
            from citp_dask.cluster.watch import Watch

            self.watch = self._exits.enter_context(Watch(self.client, self.report))
            displays.append(Dashboard(self.client, self.token))
        self.listeners.append(self._exits.enter_context(show_progress(*displays)))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)
        self._exits.__exit__(*error)

    def capacity(self) -> tuple[int, float]:
        """The workers' threads and bytes of memory, all together, at this moment."""
        if self.watch is None:
            return CPU_COUNT, psutil.virtual_memory().total
        self.watch.start()
        info = self.watch.wait(self.watch.client.scheduler.identity(n_workers=0))
        return max(info["total_threads"], 1), info["total_memory"] or float("inf")

    def task(
        self, name: str, function: Callable[..., Any], *args: Any, home: int | None = None
    ) -> Node:
        """`function(*args)`, where an argument may be a node or a list of nodes.

        `name` is letters-only words between hyphens, as the dashboard shows no others. Tasks with
        the same `home` prefer the same worker, and consecutive homes go round the workers.
        """
        parents: list[Node] = []

        def refer(arg: Any) -> Any:
            if isinstance(arg, Node):
                parents.append(arg)
                return arg.spec if isinstance(arg.spec, TaskRef) else TaskRef(arg.key)
            if isinstance(arg, list) and arg and isinstance(arg[0], Node):
                return List(*map(refer, arg))
            return arg

        key = self._key(name)
        return Node(key, Task(key, function, *map(refer, args)), tuple(parents), home)

    def reduce(self, name: str, combine: Callable[[list[T]], T], nodes: list[Node]) -> list[Node]:
        """Combine neighbouring nodes, in order, until few enough remain for one task to take."""
        while len(nodes) > FAN_IN:
            starts = range(0, len(nodes), FAN_IN)
            nodes = [self.task(name, combine, nodes[i : i + FAN_IN]) for i in starts]
        return nodes

    def constant(self, name: str, value: Any, home: int | None = None) -> Node:
        """A large value that many tasks take. It travels once; the scheduler keeps a copy."""
        key = self._key(name)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.persist([Node(key, _Constant(key, value), home=home)])[0]

    def adopt(self, name: str, collection: Any) -> Node:
        """The value of a Dask collection, computed by its own graph."""
        if self.watch is None:
            return self.task(name, partial(collection.compute, scheduler="sync"))
        [future] = self.watch.submit(partial(self.watch.client.compute, [collection]))
        return Node(self._key(name), future)

    def persist(self, nodes: Sequence[Node]) -> list[Node]:
        """Start the nodes, and return nodes that keep their results where they are computed."""
        if self._stopped.is_set():
            raise CancelledError
        needed, keys = _needed(nodes), [node.key for node in nodes]
        graph = {key: node.spec for key, node in needed.items()}
        if self.watch is None:
            values = dask.threaded.get(graph, keys, pool=self._pool)
            return [
                Node(key, DataNode(key, value)) for key, value in zip(keys, values, strict=True)
            ]
        new = [key for key in keys if key in graph]
        send = partial(self.watch.client.get, graph, new, sync=False)
        homes = {key: node.home for key, node in needed.items() if node.home is not None}
        sent = self.watch.submit(send, homes, _offset.get()) if new else []
        futures = dict(zip(new, sent, strict=True))
        return [Node(node.key, futures.get(node.key, node.spec)) for node in nodes]

    def gather(self, persisted: Sequence[Node]) -> list[Any]:
        """Wait for persisted nodes and fetch their values."""
        if self.watch is None:
            return [node.spec.value for node in persisted]
        return self.watch.gather([node.spec for node in persisted])

    def compute(self, nodes: Sequence[Node]) -> list[Any]:
        return self.gather(self.persist(nodes))

    def stream(self, nodes: Sequence[Node], stage: str | None = None) -> Iterator[Any]:
        """The nodes' values in order, with few in memory at once. Reports the stage's progress."""
        if not nodes:
            return
        stage = stage or key_split(nodes[0].key)
        self.report(StageProgress(stage, 0, len(nodes)))
        waiting, running = deque(nodes), deque[Node]()
        for done in range(1, len(nodes) + 1):
            # The surplus lets an adaptive cluster see that there is work for more workers.
            if waiting and done % 4 == 1:
                room = 4 * self.capacity()[0] + 8 - len(running)
                if room > len(running) // 2:
                    batch = [waiting.popleft() for _ in range(min(room, len(waiting)))]
                    running.extend(self.persist(batch))
            yield self.gather([running.popleft()])[0]
            self.report(StageProgress(stage, done, len(nodes)))

    def concurrently(self, drivers: Iterable[Callable[[], T]], at_once: int, stage: str) -> list[T]:
        """Run functions that each drive their own graphs. The first failure stops the others."""
        threads = ThreadPoolExecutor(at_once, thread_name_prefix="citp-driver")

        def drive(number: int, driver: Callable[[], T]) -> T:
            _offset.set(_offset.get() + number / at_once)
            return driver()

        try:
            calls = [partial(drive, *numbered) for numbered in enumerate(drivers)]
            futures = [threads.submit(copy_context().run, call) for call in calls]
            self.report(StageProgress(stage, 0, len(futures)))
            running = set(futures)
            while running:
                for future in first_done(running):
                    future.result()
                    running.remove(future)
                self.report(StageProgress(stage, len(futures) - len(running), len(futures)))
            return [future.result() for future in futures]
        except CancelledError:
            raise
        except BaseException:
            self._stopped.set()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Group the tasks made and started inside under a name on the dashboard."""
        token = _span_token.set(uuid.uuid4().hex[:12])
        try:
            with sys.modules["distributed"].span(name) if self.client else nullcontext():
                yield
        finally:
            _span_token.reset(token)

    def report(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def reporter(self) -> Callable[[TreeProgress], None]:
        """A function that tasks can take and call, wherever they run, to report to this job."""
        return self._report_from_thread if self.watch is None else self.watch.reporter()

    def _report_from_thread(self, event: Event) -> None:
        if self._stopped.is_set():  # Ctrl-C would otherwise wait for a long task
            raise CancelledError
        self.report(event)

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name}-0{_span_token.get() or self.token}", next(self._numbers)


def _needed(nodes: Iterable[Node]) -> dict[Any, Node]:
    graph, pending = {}, list(nodes)
    while pending:
        node = pending.pop()
        if node.key not in graph and not isinstance(node.spec, TaskRef):
            graph[node.key] = node
            pending += node.parents
    return graph


def _current_client() -> Client | None:
    # Where `distributed` was never imported there is no client, and importing it is slow.
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None
