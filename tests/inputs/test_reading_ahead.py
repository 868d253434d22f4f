import threading

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from citp_dask.cluster.job import Job
from citp_dask.errors import ImageError
from citp_dask.inputs.batches import hash_files
from citp_dask.inputs.files import READS_AHEAD, read_file, reading_ahead
from citp_dask.inputs.images import content_hash


@pytest.fixture
def urls(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    MemoryFileSystem().pipe({f"/{i}": bytes([i]) for i in range(3 * READS_AHEAD)})
    return [f"memory://{i}" for i in range(3 * READS_AHEAD)]


def test_remote_files_are_fetched_together_and_once(urls, monkeypatch):
    together, fetched = threading.Barrier(READS_AHEAD, timeout=20), []

    def cat_file(self, path):
        fetched.append(path)
        if len(fetched) <= READS_AHEAD:
            together.wait()
        return self.store[path].getvalue()

    monkeypatch.setattr(MemoryFileSystem, "cat_file", cat_file)
    with reading_ahead(urls):
        for i, url in enumerate(urls):
            assert read_file(url) == bytes([i])
            assert len(fetched) <= i + READS_AHEAD
    assert len(fetched) == len(urls)


def test_each_file_keeps_its_own_result(urls):
    with Job() as job:
        found = hash_files(job, [urls[1], "memory://absent", urls[2], "odd://x", urls[1]])
    assert found[::2] == [content_hash(bytes([i])) for i in (1, 2, 1)]
    assert isinstance(found[1], ImageError) and "absent: there is no such file" in str(found[1])
    assert "odd://x" in str(found[3])
