"""The commit path on S3, against a local server. tests/systems repeats the races on MinIO."""

import os
import uuid

import pytest
from s3fs import S3FileSystem

from citp_dask import CitpError, Gallery, Model
from citp_dask.gallery.store import tables, transactions
from citp_dask.storage.outputs import write_page
from citp_dask.storage.stores import open_group
from tests.gallery import writers
from tests.gallery.bucket import conflict, lost_reply, serving
from tests.gallery.people import entries, scores_in, traces, write_list
from tests.gallery.test_commands import citp


@pytest.fixture(scope="module")
def server():
    with serving() as (server, settings), pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        yield server
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def bucket(server):
    name = f"test-{uuid.uuid4().hex[:8]}"
    S3FileSystem().mkdir(name)
    yield f"s3://{name}"
    assert not server.faults


@pytest.fixture
def gallery(bucket, model, pairs):
    gallery = Gallery.create(f"{bucket}/cases[1]/g.zarr", model)
    gallery.enroll(entries(pairs[:3]))
    return gallery


def stored(url):
    fs = S3FileSystem(use_listings_cache=False)
    return b"".join(map(fs.cat_file, fs.find(url)))


def test_brackets_in_a_path_are_no_pattern(bucket, gallery, model, pairs):
    assert traces(model, pairs[0])[0] in stored(bucket)
    assert gallery.remove(pairs[0].subject) == 1
    assert traces(model, pairs[0])[0] not in stored(bucket)

    write_page(f"{bucket}/run1/page.html", "the neighbour")
    write_page(f"{bucket}/run[1]/page.html", "replaced")
    open_group(f"{bucket}/run[1]", "w")
    assert stored(f"{bucket}/run1") == b"the neighbour"
    assert b"replaced" not in stored(f"{bucket}/run[1]")


def test_a_conflict_is_tried_again_but_not_for_ever(server, gallery, pairs, monkeypatch):
    server.faults += [conflict, conflict]
    assert gallery.remove(pairs[0].subject) == 1
    monkeypatch.setattr(transactions, "CONFLICT_TRIES", 2)
    server.faults += [conflict, conflict]
    with pytest.raises(CitpError, match="Try again later"):
        gallery.remove(pairs[1].subject)
    assert list(gallery.photos().subject) == [pairs[1].subject, pairs[2].subject]


def test_a_put_whose_reply_is_lost_has_won(server, bucket, model, pairs):
    server.faults += [lost_reply(), lost_reply()]
    gallery = Gallery.create(f"{bucket}/g.zarr", model)
    assert gallery.enroll(entries(pairs[:3])).added == 3
    server.faults.append(lost_reply(lambda: Gallery.open(gallery.url).remove(pairs[1].subject)))
    assert gallery.remove(pairs[0].subject) == 1
    assert list(gallery.photos().subject) == [pairs[2].subject]
    assert gallery.info()["revision"] == 4


def test_the_loser_of_a_conditional_put_starts_again(gallery, model, pairs, monkeypatch):
    """Its segment held a person who has been removed since, and has been swept away."""
    write = tables.write_segment

    def write_then_lose(*arguments):
        monkeypatch.setattr(tables, "write_segment", write)
        columns = write(*arguments)
        Gallery.open(gallery.url).remove(pairs[0].subject)
        return columns

    monkeypatch.setattr(tables, "write_segment", write_then_lose)
    assert gallery.enroll(entries(pairs[3:5])).added == 2
    expected = writers.true_scores(model, pairs[:5])
    del expected[pairs[0].subject]
    assert scores_in(gallery, pairs[0].sketch) == expected
    assert traces(model, pairs[0])[0] not in stored(gallery.url)


def test_a_removal_that_may_not_delete_says_so(gallery, model, pairs, monkeypatch):
    def refuse(*_):
        raise PermissionError("Access Denied")

    with monkeypatch.context() as patch:
        patch.setattr(gallery._store._fs, "rm_file", refuse)
        with pytest.raises(CitpError, match="could not be erased"):
            gallery.remove(pairs[0].subject)
    gallery.remove(pairs[0].subject)
    assert traces(model, pairs[0])[0] not in stored(gallery.url)


def test_a_lost_manifest_is_refused_and_recovered(gallery, model):
    before = gallery.photos()
    S3FileSystem().rm_file(f"{gallery.url}/zarr.json")
    with pytest.raises(CitpError, match="citp recover"):
        Gallery.create(gallery.url, model, exist_ok=True)
    assert Gallery.recover(gallery.url).photos().equals(before)


def test_no_credentials_is_one_message(bucket, model_store, pairs, tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    S3FileSystem.clear_instance_cache()
    url, sketch = f"{bucket}/g.zarr", pairs[0].sketch.path
    local = write_list(tmp_path / "local.csv", entries(pairs[:1]))
    (tmp_path / "remote.csv").write_text(f"subject,photo\na,{bucket}/a.png\nb,{bucket}/b.png\n")
    for arguments in [
        ("info", url),
        ("search", url, sketch),
        ("enroll", model_store, local, "-o", url),
        ("enroll", model_store, tmp_path / "remote.csv", "-o", tmp_path / "g.zarr"),
    ]:
        (line,) = citp(*arguments, status=2).stderr.splitlines()
        assert f"no credentials for {bucket}" in line


def test_an_array_costs_two_requests_to_write_and_two_to_read(server, bucket, model):
    """Each request is a round trip, and a training writes and reads some sixty small arrays."""

    def methods_for_an_array():
        found = [method for method, path in server.requests if "/cohort" in path]
        server.requests.clear()
        return found

    server.requests.clear()
    model.save(f"{bucket}/model.zarr")
    assert methods_for_an_array() == ["PUT", "PUT"]
    assert Model.load(f"{bucket}/model.zarr").identity == model.identity
    assert methods_for_an_array() == ["GET", "GET"]
