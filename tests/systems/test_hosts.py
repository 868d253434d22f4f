"""Training across five hosts that are 10 ms apart, with TLS, S3 and no shared folder."""

import time

import pytest

from tests.systems.hosts import Network

JOB = "train.csv", "model.zarr", "--preset=fast"


@pytest.fixture
def network(private_host, tmp_path, demo_data):
    folder = demo_data.train.parent
    with Network(tmp_path, round_trip_ms=10) as network:
        files = filter(lambda path: path.is_file(), folder.rglob("*"))
        network.build().upload({file.relative_to(folder): file for file in files})
        yield network


def test_the_model_is_that_of_one_machine(network, model):
    assert network.round_trip_ms() >= 10
    network.train(*JOB).succeed(300)
    assert network.identity("model.zarr") == model.identity
    assert all("align-faces" in host.controls.started() for host in network.workers)
    assert "tcp://" not in network.scheduler.output()

    network.head.run("touch", "mine")
    assert network.workers[0].start("test", "-e", "mine").wait() == 1


@pytest.mark.parametrize("seconds", [60, None], ids=["for a minute", "for good"])
def test_a_host_that_is_cut_off_changes_nothing(network, model, seconds):
    command = network.train_and_cut_off(network.workers[0], *JOB)
    if seconds:
        time.sleep(seconds)
        network.reconnect()
        time.sleep(10)  # for whatever the host still had to write
    command.succeed(400)
    assert "Workers: down from 3 to 2" in command.output()
    assert network.identity("model.zarr") == model.identity
    assert not network.objects("model.zarr.work")
