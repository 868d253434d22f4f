import os
import shutil
import time
from pathlib import Path

import dask.config
import pytest
from distributed import Client, LocalCluster

import citp_dask
from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.errors import ClusterError
from tests.cluster.processes import Cluster, wait_until

NO_PACKAGE = "import sys; sys.modules['citp_dask'] = None"


def run(client, function=int, *arguments):
    with Job(client) as job:
        return job.compute([job.task("test", function, *arguments)])[0]


@pytest.fixture
def other_version(tmp_path):
    """The environment of a process whose citp-dask differs by one line."""
    package = tmp_path / "other" / "citp_dask"
    shutil.copytree(Path(citp_dask.__file__).parent, package)
    (package / "errors.py").write_text((package / "errors.py").read_text() + "NEWER = True\n")
    return {"cwd": package.parent}


def test_waiting_for_workers_is_announced_and_ends(cluster, caplog):
    with (
        dask.config.set({"citp.worker-timeout": "1s"}),
        pytest.raises(ClusterError, match=r"Waited 1 s for workers.*DASK_CITP__WORKER_TIMEOUT"),
    ):
        run(cluster.client())
    assert "Waiting up to 1 s for workers" in caplog.text


def test_waiting_ends_when_all_workers_vanish_midway(cluster):
    cluster.add_worker()
    client = cluster.client()
    client.wait_for_workers(1)
    with (
        dask.config.set({"citp.worker-timeout": "1s"}),
        pytest.raises(ClusterError, match="Waited 1 s for workers"),
    ):
        run(client, os._exit, 1)


def test_a_task_whose_home_died_with_all_workers_goes_to_a_new_one(cluster):
    home, client = cluster.add_worker(), cluster.client()
    with Job(client) as job:
        kept = job.persist([job.task("pid", os.getpid, home=0)])
        assert job.gather(kept) == [home.pid]
        home.kill()
        wait_until(lambda: not client.nthreads())
        newcomer = cluster.add_worker()
        assert kept[0].spec.result(timeout=90) == newcomer.pid


def test_waiting_ends_when_all_workers_are_out_of_memory(cluster):
    cluster.add_worker("--memory-limit=10MB").expect("Pausing worker")
    with (
        dask.config.set({"citp.worker-timeout": "1s"}),
        pytest.raises(ClusterError, match="memory limit"),
    ):
        run(cluster.client())


def test_an_adaptive_cluster_grows_from_no_workers(tmp_path):
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
        Job(client) as job,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        preflight(job, [__file__], tmp_path)
        assert job.compute([job.task("pid", os.getpid)]) != [os.getpid()]


def test_a_task_that_kills_every_worker_is_explained(programs):
    cluster = Cluster(
        programs, "--no-dashboard", env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": 0}
    )
    cluster.add_worker()
    with pytest.raises(ClusterError, match=r"died while running.*more memory"):
        run(cluster.client(), os._exit, 1)


def test_a_scheduler_without_the_package_is_named(programs):
    cluster = Cluster(programs, "--no-dashboard", prelude=NO_PACKAGE)
    with pytest.raises(ClusterError, match=r"scheduler at .* cannot import citp-dask"):
        run(cluster.client())


def test_a_worker_without_the_package_is_named(programs):
    cluster = Cluster(programs, "--no-dashboard")
    cluster.add_worker(prelude=NO_PACKAGE)
    with pytest.raises(ClusterError, match=r"worker at .* cannot import citp-dask.*Install"):
        run(cluster.client())


def test_a_worker_with_other_code_stops_the_job_even_if_it_joins_late(cluster, other_version):
    cluster.add_worker()
    with pytest.raises(ClusterError, match="has citp-dask version"), Job(cluster.client()) as job:
        long_task = job.persist([job.task("sleep", time.sleep, 60)])
        cluster.add_worker(**other_version)
        job.gather(long_task)


@pytest.mark.parametrize("prelude", ["", "import cv2, numpy"])
def test_workers_with_no_nanny_use_one_thread(cluster, prelude):
    def threads():
        import cv2
        import numba
        import threadpoolctl

        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return pools, cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS

    many = {"OPENBLAS_NUM_THREADS": 4, "OMP_NUM_THREADS": 4, "NUMBA_NUM_THREADS": 4}
    cluster.add_worker(prelude=prelude, env={**many, "OPENCV_FOR_THREADS_NUM": 4})
    assert run(cluster.client(), threads) == ({1}, 1, 1)


def test_a_failed_job_leaves_nothing_on_the_workers(client):
    with pytest.raises(ZeroDivisionError) as failure, Job(client) as job:
        kept = job.persist([job.task("data", bytes, 1000), job.constant("constant", b"face")])
        job.gather(kept)
        job.compute([job.task("fail", divmod, 1, 0)])
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()), 10)
    assert failure.traceback and kept  # both still refer to the futures


def test_concurrent_drivers_have_their_homes_on_different_workers(client):
    client.wait_for_workers(2)
    with Job(client) as job:
        drivers = [lambda: job.compute([job.task("pid", os.getpid, home=0)])] * 2
        first, second = job.concurrently(drivers, 2, "drive")
    assert first != second


def test_tasks_are_grouped_by_name_and_span(client):
    with Job(client) as job, job.span("ring-two"):
        for wave in ("wave-one", "wave-two"):
            with job.span(wave):
                job.compute([job.task("sum-moments", int), job.task("sum-moments", int)])

    def groups(dask_scheduler):
        spans = dask_scheduler.extensions["spans"].spans_search_by_tag["ring-two"][0].children
        return [(s.name[-1], g.prefix.name, len(g)) for s in spans for g in s.groups]

    expected = [("wave-one", "sum-moments", 2), ("wave-two", "sum-moments", 2)]
    assert [tuple(group) for group in client.run_on_scheduler(groups)] == expected
