"""Training with images, work store and model in a bucket, which has no rename and no locks."""

import os

import fsspec
import pytest

from citp_dask import Model
from citp_dask.matching.model_format import VERSION
from citp_dask.storage.publishing import publish
from citp_dask.storage.stores import open_group
from tests.cluster.processes import Cluster
from tests.failures.controls import Controls


@pytest.fixture
def train(minio, programs, demo_data):
    fsspec.filesystem("s3").put(f"{demo_data.train.parent}/", f"{minio}/data/", recursive=True)
    arguments = ["train", f"{minio}/data/train.csv", "-o", f"{minio}/model.zarr", "--preset=fast"]
    return lambda *more: programs.citp(*arguments, *more)


def test_kills_change_nothing_and_credentials_go_nowhere(train, minio, programs, model, tmp_path):
    bucket = fsspec.filesystem("s3", use_listings_cache=False)
    (tmp_path / "tripwire").mkdir()
    controls, cluster = Controls(tmp_path / "tripwire"), Cluster(programs)
    (controls.folder / "pickles").touch()
    for _ in range(2):
        cluster.add_worker(env=controls.env)

    controls.kill_at("grow-trees")
    with controls.holding("fit-subspace") as held:
        command = train("--scheduler", cluster.address)
        held()
        command.kill()
    assert not controls.pending_kills() and not bucket.exists(f"{minio}/model.zarr")
    seen = [*bucket.cat(bucket.find(f"{minio}/model.zarr.work")).values()]
    assert seen

    (controls.folder / "started").write_text("")
    train("--scheduler", cluster.address).succeed()
    assert not controls.started() & {"align-faces", "sample-pairs", "grow-trees", "describe-faces"}
    assert Model.load(f"{minio}/model.zarr").identity == model.identity
    assert not bucket.find(f"{minio}/model.zarr.work")

    tasks = (controls.folder / "pickles").read_bytes()
    assert minio.removeprefix("s3://").encode() in tasks
    seen += [tasks, *bucket.cat(bucket.find(f"{minio}/model.zarr")).values()]
    seen += [program.log.read_bytes() for program in programs.started]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert not any(os.environ[name].encode() in data for data in seen)


def test_a_worker_with_the_wrong_credentials_is_named_early(train, programs):
    cluster = Cluster(programs)
    cluster.add_worker(env={"AWS_SECRET_ACCESS_KEY": "dummy-but-wrong"})
    command = train("--scheduler", cluster.address)
    assert command.wait(60) == 1
    command.expect(r"Error: The worker at \S+ cannot read s3://.*credentials")


def test_two_runs_of_one_job_never_leave_a_wrong_model(train, minio, programs, model):
    """With no lock they may trip each other up, and then one more run finishes the job."""
    cluster = Cluster(programs)
    for _ in range(2):
        cluster.add_worker()
    for command in [train("--scheduler", cluster.address) for _ in range(2)]:
        command.wait(120)
    train("--scheduler", cluster.address).succeed()
    assert Model.load(f"{minio}/model.zarr").identity == model.identity


def test_a_writer_that_is_overtaken_still_publishes_a_whole_model(minio, model):
    def overtaken(group):
        model.write(group)
        model.save(url, overwrite=True)

    url = f"{minio}/model.zarr"
    publish(url, "model", VERSION, overtaken)
    assert Model.load(url).identity == model.identity
    assert len(list(open_group(url).group_keys())) == 1
