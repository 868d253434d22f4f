"""Whatever happens to the workers, the model is that of an undisturbed run on local threads."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest
from distributed import Client
from distributed.utils import get_mp_context

import citp_dask as citp
from citp_dask.cluster.connect import connect
from citp_dask.trees import growth
from tests.cluster.processes import wait_until
from tests.failures.controls import assert_nothing_held

pytestmark = pytest.mark.posix


@pytest.fixture(scope="module")
def cluster(module_controls, model):
    """The command's own local cluster. It forks its workers, since dozens are started."""
    settings = {
        "distributed.worker.multiprocessing-method": "forkserver",
        "distributed.worker.preload": [module_controls.preload],
        "distributed.nanny.environ.TRIPWIRE": str(module_controls.folder),
    }
    with dask.config.set(settings):
        get_mp_context().set_forkserver_preload(["distributed", "citp_dask.training.train"])
        with connect(workers=2) as client:
            yield client.cluster


@pytest.fixture
def client(cluster):
    client = Client.current()
    cluster.scale(2)
    client.wait_for_workers(2, timeout=60)
    yield client
    assert_nothing_held(client)


@pytest.fixture
def in_waves(monkeypatch):
    """Even this small tree is spread over the workers."""
    monkeypatch.setattr(growth, "ROUTES_PER_BLOCK", 1)


@pytest.fixture
def train(client, demo_data):
    """Starts a training in the background."""
    threads = ThreadPoolExecutor()
    yield lambda **more: threads.submit(citp.train, demo_data.train, "fast", client=client, **more)
    threads.shutdown(wait=False)


def test_a_worker_is_killed_at_every_kind_of_task(train, controls, model, in_waves):
    assert train().result(120).identity == model.identity
    names = controls.started()
    assert {"align-faces", "sample-pairs", "solve-cca", "describe-faces", "fit-subspace"} <= names

    controls.kill_at(*names)
    assert train().result(240).identity == model.identity
    assert not controls.pending_kills()


def test_a_worker_is_killed_as_it_grows_a_whole_tree(train, controls, model):
    controls.kill_at("grow-trees")
    assert train().result(120).identity == model.identity
    assert not controls.pending_kills()


@pytest.mark.usefixtures("in_waves")
def test_all_workers_are_killed_and_others_come_later(train, controls, cluster, client, model):
    pids = client.run(os.getpid).values()
    with controls.holding("choose-splits") as held:
        training = train()
        held()
        for nanny in cluster.workers.values():
            nanny.close_gracefully()  # it starts no new worker
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
    cluster.scale(0)
    wait_until(lambda: not client.nthreads() and not cluster.workers)
    assert not training.done()
    cluster.scale(1)
    assert training.result(120).identity == model.identity


@pytest.mark.usefixtures("in_waves")
def test_the_cluster_grows_and_shrinks_midway(train, controls, cluster, client, model):
    with controls.holding("replay-greedy") as held:
        training = train()
        held()
        cluster.scale(4)
        wait_until(lambda: len(client.nthreads()) == 4)
    wait_until(lambda: "describe-faces" in controls.started())
    cluster.scale(1)
    assert training.result(120).identity == model.identity
    wait_until(lambda: len(client.nthreads()) == 1)


def test_two_trainings_share_the_cluster_without_mixing(train, controls, demo_data, model):
    alone = citp.train(demo_data.train, "fast", seed=1)
    first, second = train(), train(seed=1)
    assert first.result(120).identity == model.identity
    assert second.result(120).identity == alone.identity != model.identity
