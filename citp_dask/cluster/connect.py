"""Starting a local cluster, or joining a running one, for the length of a command."""

import json
import logging
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask.config
import distributed
import psutil
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security
from distributed.comm import get_address_host_port, parse_address
from distributed.utils import silence_logging_cmgr

from citp_dask.cluster.dashboard import ProgressPage
from citp_dask.cluster.plugins import IgnoreInterrupts
from citp_dask.errors import ClusterError, InputError
from citp_dask.storage.outputs import open_output
from citp_dask.storage.stores import Location

logger = logging.getLogger(__name__)


@contextmanager
def connect(
    workers: int | None = None,
    scheduler: str | None = None,
    scheduler_file: Location | None = None,
    performance_report: Location | None = None,
) -> Iterator[Client]:
    """A client, which is Dask's current one inside the block.

    With no arguments it joins the scheduler that Dask's configuration names, as dask-mpi and the
    Kubernetes operator arrange; without one it starts a worker process per core, on loopback.
    TLS comes from Dask's configuration too. SIGTERM interrupts the block as Ctrl-C does.
    """
    if performance_report and not Path(performance_report).absolute().parent.is_dir():
        raise InputError(f"The folder for the report {performance_report} does not exist.")
    with ExitStack() as stack:
        stack.enter_context(_terminate_as_interrupt())
        # Dask logs a traceback for each failed task and lost worker; a job reports those itself.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        if scheduler_file:
            scheduler = _read_address(Path(scheduler_file))
        elif not scheduler and not workers:
            scheduler = dask.config.get("scheduler-address", None)
        if scheduler:
            client = stack.enter_context(_join(scheduler))
        else:
            cluster = _local_cluster(workers or CPU_COUNT, profile=bool(performance_report))
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        logger.info("Dashboard: %s", client.dashboard_link)
        if performance_report:
            stack.enter_context(_report(client, performance_report))
        yield client


@contextmanager
def _local_cluster(workers: int, profile: bool) -> Iterator[LocalCluster]:
    _check_scratch_folder()
    settings = {
        "distributed.worker.profile.enabled": profile,
        "distributed.scheduler.allowed-failures": 10,
        # Else a worker that dies twice in 15 s may lose its nanny, and never come back.
        "distributed.deploy.lost-worker-timeout": "365d",
    }
    with dask.config.set(settings):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port 8787 is already in use")
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:8787",  # it does not follow `host`
                silence_logs=logging.CRITICAL,
                plugins=[IgnoreInterrupts()],
                scheduler_kwargs={"plugins": [ProgressPage()]},
            )
        with cluster:
            try:
                yield cluster
            finally:
                cluster.sync(_kill_workers, cluster)


def _check_scratch_folder() -> None:
    """Dask itself would fail with a traceback, or wait for workers that can never start."""
    folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
    try:
        os.makedirs(str(folder), exist_ok=True)
        tempfile.TemporaryFile(dir=str(folder)).close()
    except OSError as error:
        raise InputError(
            f"Dask cannot keep its temporary files in {folder} ({error.strerror}). Set "
            "DASK_TEMPORARY_DIRECTORY to a folder that you may write in."
        ) from error


async def _kill_workers(cluster: LocalCluster) -> None:
    """Tasks are pure, so nothing is gained by waiting for them or for interpreters to unwind."""
    for nanny in cluster.workers.values():
        nanny.close_gracefully()  # that is, do not restart it
        if pid := nanny.pid:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()


def _join(address: str) -> Client:
    _check_address(address)
    notice = threading.Timer(3, logger.info, ["Waiting for the scheduler at %s.", address])
    notice.start()
    try:
        return Client(address)
    except OSError as error:
        raise ClusterError(
            f"Cannot connect to the scheduler at {address} ({error}). Check that it is running, "
            "and that both sides have the same TLS settings."
        ) from error
    finally:
        notice.cancel()


def _check_address(address: str) -> None:
    """A client that fails for one of these reasons is left half open, and blocks the exit."""
    try:
        get_address_host_port(address)
    except ValueError as error:
        raise InputError(
            f"{address} is not a scheduler's address, such as tls://host:8786 ({error})."
        ) from error
    security, encrypted = Security(), parse_address(address)[0] in ("tls", "wss")
    if security.require_encryption and not encrypted:
        raise InputError(f"Dask's configuration requires TLS, and {address} does not use it.")
    if encrypted and not security.get_connection_args("client")["ssl_context"]:
        raise InputError(
            f"{address} needs a TLS certificate, and Dask's configuration has none under "
            "distributed.comm.tls."
        )


def _read_address(file: Path) -> str:
    """The address in a scheduler's file, which a batch script may still be about to write."""
    patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    deadline = time.monotonic() + patience
    if not file.exists():
        logger.info("Waiting for the scheduler file %s.", file)
    while time.monotonic() < deadline and not (file.exists() and file.stat().st_size):
        time.sleep(0.1)
    try:
        return json.loads(file.read_bytes())["address"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"No scheduler has written its address to {file}. "
            f"Start one with: dask scheduler --scheduler-file {file}"
        ) from error


@contextmanager
def _report(client: Client, file: Location) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="citp-") as folder:
        draft = Path(folder, "report.html")
        report = distributed.performance_report(str(draft), mode="inline")
        report.__enter__()
        try:
            yield
        finally:
            # A failed job's report is wanted too, unless the scheduler that holds it is gone.
            if client.status == "running":
                report.__exit__(None, None, None)
                with open_output(file) as output:
                    output.write(draft.read_bytes())


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield
