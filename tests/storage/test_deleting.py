"""Whatever a user has put in or beside a store outlasts everything that citp-dask does there."""

import errno
import json
import os

import numpy as np
import pytest
import xarray as xr
import zarr

from citp_dask import InputError
from citp_dask.cluster.job import Job
from citp_dask.storage.arrays import read_array, write_array
from citp_dask.storage.outputs import check_outputs
from citp_dask.storage.publishing import (
    check_dataset_target,
    publish,
    publish_dataset,
    published,
)
from citp_dask.storage.stores import open_group
from citp_dask.training.work import WorkStore, digest, open_work_store

STAGE = f"faces-{digest('some')}"


def writing(number, name="values"):
    def write(group):
        write_array(group, name, np.arange(4) + number, ["row"])
        group.attrs["number"] = number

    return write


def failing(group):
    writing(9)(group)
    raise OSError(errno.ENOSPC, "No space left on device")


def plant(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    return paths


def test_a_work_store_goes_and_a_users_files_in_it_stay(tmp_path, caplog):
    work = tmp_path / "work"
    with Job() as job, open_work_store(job, work, keep=False) as store:
        store.stage(STAGE, writing(0))
        mine = plant(work / "notes/march.txt", work / "README", work / STAGE / "notes.txt")
        publish(work / "model", "model", 1, writing(1))
    assert all(path.read_text() == "mine" for path in mine)
    assert published(work / "model", "model", 1).attrs["number"] == 1
    assert os.listdir(work / STAGE) == ["notes.txt"]
    assert "did not write" in caplog.text
    with Job() as job, open_work_store(job, work, keep=True) as store:
        assert store.stage(STAGE, writing(2)).attrs["number"] == 2
    assert mine[2].exists()


def test_a_users_file_is_not_taken_for_a_lock(tmp_path):
    (mine,) = plant(tmp_path / "poetry.lock")
    with (
        Job() as job,
        pytest.raises(InputError, match="in the way"),
        open_work_store(job, tmp_path / "poetry", keep=False),
    ):
        pass
    assert mine.read_text() == "mine"


def test_a_folder_with_only_litter_is_empty(tmp_path):
    plant(*(tmp_path / name / ".DS_Store" for name in ("work", "model")))
    publish(tmp_path / "model", "model", 1, writing(0))
    with Job() as job, open_work_store(job, tmp_path / "work", keep=False) as store:
        store.stage(STAGE, writing(0))
        plant(tmp_path / "work" / STAGE / ".DS_Store")
    assert os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("zarr.json", '"number": 0', '"number": 5'),
        ("zarr.json", '"arrays"', '"other"'),
        ("values/zarr.json", '"int64"', '"float64"'),
        ("values/zarr.json", '"little"', '"big"'),
        ("values/zarr.json", '"shape"', '"sh'),
    ],
)
def test_a_stage_with_edited_metadata_is_done_again(tmp_path, caplog, file, old, new):
    with Job() as job, open_work_store(job, tmp_path, keep=True) as store:
        store.stage(STAGE, writing(0))
        assert WorkStore(job, tmp_path).stage(STAGE, failing).attrs["number"] == 0
        path = tmp_path / STAGE / file
        path.write_text(path.read_text().replace(old, new))
        redone = WorkStore(job, tmp_path).stage(STAGE, writing(1))
    assert read_array(redone, "values").tolist() == [1, 2, 3, 4]
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("text", [None, "", "[]", json.dumps({"attributes": 3})])
def test_a_work_store_without_its_mark_is_refused(tmp_path, text):
    with Job() as job:
        with open_work_store(job, tmp_path, keep=True) as store:
            store.stage(STAGE, writing(0))
        mark = tmp_path / "zarr.json"
        mark.unlink() if text is None else mark.write_text(text)
        with pytest.raises(InputError, match="is damaged"), open_work_store(job, tmp_path, False):
            pass
    assert (tmp_path / STAGE / "values/c/0").exists()


def test_publishing_spares_a_users_folders(tmp_path):
    (hidden,) = plant(tmp_path / ".new.zarr.unfinished/notes.txt")
    with pytest.raises(InputError, match="unfinished exists"):
        publish(tmp_path / "new.zarr", "model", 1, failing)
    assert hidden.exists()

    store = tmp_path / "model.zarr"
    publish(store, "model", 1, writing(0))
    writing(7)(zarr.open_group(store / "contents-1-backup"))
    publish(store, "model", 1, writing(1))
    assert zarr.open_group(store / "contents-1-backup").attrs["number"] == 7
    assert len(list(store.glob("contents-*"))) == 2


@pytest.mark.parametrize("prefix", ["", "memory://"])
def test_a_dataset_is_replaced_whole_or_not_at_all(tmp_path, prefix):
    store = f"{prefix}{tmp_path}/samples[1].zarr"

    def held():
        dataset = xr.open_zarr(open_group(store).store, consolidated=False)
        return dataset.attrs["citp_format"], {n: v.values.tolist() for n, v in dataset.items()}

    publish_dataset(store, "samples", 1, writing(0))
    with pytest.raises(OSError, match=r"samples\[1\].zarr could not be written"):
        publish_dataset(store, "samples", 1, failing)
    assert held() == ("samples", {"values": [0, 1, 2, 3]})
    check_dataset_target(store, "samples")
    publish_dataset(store, "samples", 1, writing(1, "other"))
    assert held() == ("samples", {"other": [1, 2, 3, 4]})
    assert list(open_group(store).keys()) == ["other"]

    writing(0, "mine")(open_group(store, "r+"))
    with pytest.raises(InputError, match="holds mine"):
        check_dataset_target(store, "samples")


@pytest.mark.parametrize("file", ["zarr.json", "values/c/0"])
def test_no_output_replaces_a_file_of_a_store(tmp_path, file):
    publish_dataset(tmp_path, "samples", 1, writing(0))
    with pytest.raises(InputError, match="part of a store"):
        check_outputs([tmp_path / file], [])
