import sys
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.errors import ClusterError

# This path leads each process to its own working directory, as /scratch does on each node.
NODE_LOCAL = "/proc/self/cwd"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def test_shared_files_pass_and_nothing_is_left_behind(client, tmp_path):
    with Job(client) as job:
        preflight(job, [__file__], tmp_path / "new")
        preflight(job, [str(tmp_path)], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_missing_everywhere_is_not_blamed_on_the_cluster(client, tmp_path):
    with Job(client) as job:
        preflight(job, [str(tmp_path / "missing.jpg")])


@linux
def test_files_and_stores_that_only_the_client_sees_are_named(client, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "face.jpg").write_bytes(b"face")
    with Job(client) as job, pytest.raises(ClusterError, match=r"cannot read \S+face.jpg"):
        preflight(job, [__file__, f"{NODE_LOCAL}/face.jpg"])
    with Job(client) as job, pytest.raises(ClusterError, match=r"store \S+scratch .*--work"):
        preflight(job, [], f"{NODE_LOCAL}/scratch")
    assert [file.name for file in tmp_path.iterdir()] == ["face.jpg"]


def test_one_byte_of_a_file_is_fetched_whatever_the_order_of_arguments(client, monkeypatch):
    fetched = []

    def as_on_s3(self, path, version_id=None, start=None, end=None):
        fetched.append(Path(path).read_bytes()[start:end])

    monkeypatch.setattr(LocalFileSystem, "cat_file", as_on_s3)
    with Job(client) as job:
        preflight(job, [__file__])
    assert fetched == [b"i"]
