import os
import signal
import socket
import sys
from contextlib import suppress
from urllib.request import urlopen

import dask.config
import pytest

from citp_dask.cluster.connect import connect
from citp_dask.errors import ClusterError, InputError
from tests.cluster.processes import free_port, is_gone, listening, wait_until

BUSY = """
import logging, sys, time
from citp_dask.cluster.connect import connect
from citp_dask.cluster.job import Job

logging.getLogger("citp_dask").addHandler(logging.StreamHandler())
logging.getLogger("citp_dask").setLevel("INFO")
try:
    with connect(workers=1, performance_report=sys.argv[1]), Job() as job:
        job.compute([job.task("warm-up", int)])
        print("busy", flush=True)
        job.compute([job.task("sleep", time.sleep, 600)])
except KeyboardInterrupt:
    print("interrupted")
"""
IMPATIENT = {"distributed.comm.timeouts.connect": "0.3s"}


def test_local_cluster_stays_on_loopback_and_dies_with_its_client(programs, tmp_path):
    with socket.socket() as usual_port:
        with suppress(OSError):  # it is taken already
            usual_port.bind(("127.0.0.1", 8787))
            usual_port.listen()
        command = programs.start(sys.executable, "-c", BUSY, tmp_path / "report.html")
        command.expect("busy")
    dashboard = command.expect(r"\ADashboard: (http://127.0.0.1:\d+)/status\nbusy\n\Z")[1]
    assert "No job has reported" in urlopen(f"{dashboard}/citp").read().decode()
    family = command.family()
    assert {host for host, _ in listening(family)} == {"127.0.0.1"}

    command.kill()
    wait_until(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize(("send", "number"), [("killpg", signal.SIGINT), ("kill", signal.SIGTERM)])
@pytest.mark.posix
def test_interruption_is_quiet_and_keeps_the_report(programs, tmp_path, send, number):
    command = programs.start(sys.executable, "-c", BUSY, tmp_path / "report.html")
    command.expect("busy")
    family = command.family()
    getattr(os, send)(command.pid, number)
    command.succeed()
    assert command.output().splitlines()[1:] == ["busy", "interrupted"]
    assert "warm-up" in (tmp_path / "report.html").read_text()
    wait_until(lambda: all(map(is_gone, family)))


def test_a_running_scheduler_is_found_by_address_file_or_configuration(cluster):
    for options in ({"scheduler": cluster.address}, {"scheduler_file": cluster.file}):
        with connect(**options) as client:
            assert client.scheduler.address == cluster.address
    with dask.config.set(scheduler_address=cluster.address), connect() as client:
        assert client.scheduler.address == cluster.address
    assert not is_gone(cluster.scheduler)


def test_an_absent_scheduler_is_named(tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    with dask.config.set(IMPATIENT):
        with pytest.raises(ClusterError, match=address), connect(scheduler=address):
            pass
        with pytest.raises(InputError, match="none"), connect(scheduler_file=tmp_path / "none"):
            pass
        with pytest.raises(InputError, match="address"), connect(scheduler="tcp://127.0.0.1:port"):
            pass


def test_required_encryption_refuses_a_plain_scheduler(cluster):
    with (
        dask.config.set({"distributed.comm.require-encryption": True}),
        pytest.raises(InputError, match="requires TLS"),
        connect(scheduler=cluster.address),
    ):
        pass


def test_a_report_with_no_folder_is_refused_before_the_job(tmp_path):
    report = tmp_path / "missing" / "report.html"
    with pytest.raises(InputError, match="missing"), connect(performance_report=report):
        pass


@pytest.mark.parametrize("place", ["file", "file/below", "loop"])
@pytest.mark.posix
def test_an_unusable_temporary_directory_is_refused_before_anything_starts(tmp_path, place):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with (
        dask.config.set(temporary_directory=str(tmp_path / place)),
        pytest.raises(InputError, match=f"{place} .*DASK_TEMPORARY_DIRECTORY"),
        connect(workers=1),
    ):
        pass
