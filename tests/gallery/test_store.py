import errno
import os
import shutil
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zarr

from citp_dask import Gallery, InputError, Model
from citp_dask.gallery.store import tables
from citp_dask.gallery.store.transactions import Store
from tests.gallery import writers
from tests.gallery.people import bytes_in, entries, scores_in, traces

_watchers = []
sys.addaudithook(lambda event, arguments: _watchers and _watchers[0](event, arguments))


@contextmanager
def before_each_write(folder, action):
    """Call `action(event)` before any file under `folder` is written, renamed or deleted."""

    def watch(event, arguments):
        if event == "open":
            changes = str(arguments[0]).startswith(folder) and arguments[2] & os.O_WRONLY
        else:
            changes = event in ("os.rename", "os.remove")
        if changes:
            action(event)

    _watchers.append(watch)
    try:
        yield
    finally:
        _watchers.clear()


@pytest.mark.posix
def test_a_gallery_is_a_private_zarr_store_that_holds_its_model(gallery, model, pairs, tmp_path):
    gallery = Gallery.create(tmp_path / "new.zarr", model)
    gallery.enroll(entries(pairs[:3]))
    root = zarr.open_group(gallery.url, mode="r")
    members = dict(root.members(max_depth=None))  # warns of any file that is not Zarr's
    (segment,) = root.attrs["photos"]
    expected = model.templates([model.face(pair.photo) for pair in pairs[:3]], "photo")
    np.testing.assert_array_equal(members[f"parts/{segment['name']}/templates"][:], expected)
    assert Model.read(members[f"parts/{root.attrs['model']}"]).identity == model.identity
    assert stat.S_IMODE(os.stat(gallery.url).st_mode) == 0o700


def test_create_overwrites_nothing(gallery, model, other_model, model_store, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    for location, given, message in [
        (gallery.url, model, "already"),
        (gallery.url, other_model, "another model"),
        (model_store, model, "is a model, not a gallery"),
        (tmp_path / "mine", model, "holds other files"),
        (tmp_path / "mine/notes.txt", model, "holds other files"),
    ]:
        before = bytes_in(location)
        with pytest.raises(InputError, match=message):
            Gallery.create(location, given)
        assert bytes_in(location) == before


def test_a_newer_format_is_refused(gallery):
    zarr.open_group(gallery.url).attrs["citp_format_version"] = 3
    with pytest.raises(InputError, match="format version 3"):
        Gallery.open(gallery.url)


def test_any_fsspec_url_will_do(model, pairs, tmp_path):
    gallery = Gallery.create(f"memory://{tmp_path.name}/g.zarr", model)
    gallery.enroll(entries(pairs[:3]))
    gallery.remove(pairs[2].subject)
    found = scores_in(Gallery.open(gallery.url), pairs[0].sketch)
    assert found == writers.true_scores(model, pairs[:2])
    assert traces(model, pairs[2])[0] not in writers.stored_bytes(gallery.url)


@pytest.mark.parametrize("array", ["keys", "templates", "index", "items"])
@pytest.mark.parametrize("harm", ["missing", "altered"])
def test_damage_is_found(gallery, pairs, array, harm):
    gallery.enroll(entries(pairs[:3]))
    (chunk,) = [p for p in Path(gallery.url).glob(f"parts/2-*/{array}/c/**/*") if p.is_file()]
    if harm == "missing":
        chunk.unlink()
    else:
        data = chunk.read_bytes()
        chunk.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])
    with pytest.raises(InputError, match="damaged"):
        Gallery.open(gallery.url).rank(pairs[0].sketch)


def test_every_moment_of_a_write_is_a_whole_gallery(gallery, model, pairs, tmp_path):
    """A copy taken between any two changes to the files is what a kill there would leave."""
    gallery.enroll(entries(pairs[:2]))
    moments = []

    def copy(_event):
        moments.append(tmp_path / f"moment-{len(moments)}")
        shutil.copytree(gallery.url, moments[-1], ignore=shutil.ignore_patterns("1-*", "*.partial"))

    with zarr.config.set({"async.concurrency": 1}), before_each_write(gallery.url, copy):
        gallery.enroll(entries(pairs[2:4]))
        gallery.remove(pairs[0].subject)
    truth, sizes = writers.true_scores(model, pairs[:4]), []
    for moment in moments:
        found = scores_in(Gallery.create(moment, model, exist_ok=True), pairs[0].sketch)
        assert found.items() <= truth.items()
        sizes.append(len(found))
    assert list(dict.fromkeys(sizes)) == [2, 4, 3]


def test_a_full_disk_at_any_write_leaves_the_gallery_as_it_was(gallery, model, pairs):
    gallery.enroll(entries(pairs[:2]))
    manifest = Path(gallery.url, "zarr.json")
    before = manifest.read_bytes(), scores_in(gallery, pairs[0].sketch)

    def fill_up(event):
        nonlocal room
        room -= event == "open"
        if event == "open" and room < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    for attempt in range(100):
        room = attempt
        try:
            with before_each_write(gallery.url, fill_up):
                gallery.enroll(entries(pairs[2:4]))
            break
        except OSError as error:
            assert error.errno == errno.ENOSPC
            reopened = Gallery.create(gallery.url, model, exist_ok=True)
            assert (manifest.read_bytes(), scores_in(reopened, pairs[0].sketch)) == before
    assert attempt > 5
    assert gallery.info()["photos"] == 4
    assert bytes_in(gallery.url).count(traces(model, pairs[0])[0]) == 1


def test_an_unfinished_creation_can_be_repeated(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: sys.exit())
        patch.setattr(Store, "_sweep", lambda _: None)
        with pytest.raises(SystemExit):
            Gallery.create(tmp_path / "g.zarr", model)
    with pytest.raises(InputError, match="no gallery"):
        Gallery.open(tmp_path / "g.zarr")
    assert Gallery.create(tmp_path / "g.zarr", model).info()["photos"] == 0


def test_a_search_whose_segment_is_deleted_starts_again(gallery, pairs, monkeypatch):
    gallery.enroll(entries(pairs[:3]))
    read = tables.Table.thumbnails

    def remove_first(*arguments):
        monkeypatch.setattr(tables.Table, "thumbnails", read)
        Gallery.open(gallery.url).remove(pairs[0].subject)
        return read(*arguments)

    monkeypatch.setattr(tables.Table, "thumbnails", remove_first)
    assert scores_in(gallery, pairs[0].sketch).keys() == {pairs[1].subject, pairs[2].subject}


@pytest.mark.posix
def test_killed_enrollment(model, pairs, tmp_path):
    writers.check_killed_enrollment(str(tmp_path / "g.zarr"), model, pairs, tmp_path)


@pytest.mark.posix
def test_killed_removal(model, pairs, tmp_path):
    writers.check_killed_removal(str(tmp_path / "g.zarr"), model, pairs)


def test_racing_writers(model, model_store, pairs, tmp_path):
    writers.check_racing_writers(str(tmp_path / "g.zarr"), model, model_store, pairs, tmp_path)


def test_writer_overtaken(model, pairs, tmp_path):
    writers.check_writer_overtaken(str(tmp_path / "g.zarr"), model, pairs)
