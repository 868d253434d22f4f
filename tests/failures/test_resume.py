"""`citp train` is stopped midway, and the same command goes on from its work store."""

import os
import signal
import stat

import pytest

from citp_dask import Model
from tests.cluster.processes import Cluster, Programs, is_gone, wait_until
from tests.failures.controls import assert_nothing_held, finished_stages, kinds

pytestmark = pytest.mark.posix

TASKS = {"faces": "align-faces", "samples": "sample-pairs", "forest": "grow-trees"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, module_controls):
    with Programs(tmp_path_factory.mktemp("cluster")) as programs:
        cluster = Cluster(programs, "--no-dashboard")
        cluster.add_worker(env=module_controls.env)
        yield cluster


@pytest.fixture
def train(programs, demo_data, controls, tmp_path):
    arguments = ["train", demo_data.train, "-o", tmp_path / "model.zarr", "--preset=fast"]
    return lambda *more: programs.citp(*arguments, *more, env=controls.env)


@pytest.fixture
def assert_resumes(train, cluster, controls, model, tmp_path):
    def check(*finished):
        work = tmp_path / "model.zarr.work"
        assert not (tmp_path / "model.zarr").exists()
        assert stat.S_IMODE(work.stat().st_mode) == 0o700
        assert kinds(finished_stages(work)) >= set(finished)

        assert_nothing_held(cluster.client())
        controls.reset()
        train("--scheduler", cluster.address).succeed()
        assert controls.started() & set(TASKS.values()) == {
            task for stage, task in TASKS.items() if stage not in finished
        }
        assert Model.load(tmp_path / "model.zarr").identity == model.identity
        assert [path.name for path in tmp_path.glob("*model*")] == ["model.zarr"]

    return check


def test_a_killed_client_resumes_and_then_has_nothing_to_do(
    train, cluster, controls, assert_resumes
):
    with controls.holding("describe-faces") as held:
        command = train("--scheduler", cluster.address)
        held()
        command.kill()
    assert_resumes("faces", "samples", "forest")

    controls.reset()
    again = train("--scheduler", cluster.address)
    again.succeed()
    assert "already trained" in again.output() and not controls.started()


def test_a_killed_scheduler_gives_one_message(train, programs, controls, assert_resumes):
    doomed = Cluster(programs, "--no-dashboard")
    worker = doomed.add_worker(env=controls.env)
    with controls.holding("grow-trees") as held:
        command = train("--scheduler-file", doomed.file)
        held()
        doomed.scheduler.kill()
        assert command.wait(90) == 1
        worker.kill()
    assert "Error: The connection to the scheduler was lost" in command.output()
    assert "Traceback" not in command.output()
    assert_resumes("faces", "samples")


@pytest.mark.parametrize(
    ("send", "number", "task", "finished"),
    [
        ("killpg", signal.SIGINT, "grow-trees", ["faces", "samples"]),
        ("kill", signal.SIGTERM, "sample-pairs", ["faces"]),
    ],
    ids=["Ctrl-C", "SIGTERM"],
)
def test_a_signal_stops_the_local_cluster_quietly(
    train, controls, assert_resumes, send, number, task, finished
):
    with controls.holding(task) as held:
        command = train("--workers=1")
        held()
        family = command.family()
        getattr(os, send)(command.pid, number)
        assert command.wait(90) == 1
        wait_until(lambda: all(map(is_gone, family)))
    assert "the same job resumes" in command.output()
    assert "Traceback" not in command.output()
    assert_resumes(*finished)
