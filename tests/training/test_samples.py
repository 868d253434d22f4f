import json
import shutil

import pytest
import xarray as xr
import zarr

import citp_dask as citp


@pytest.fixture(scope="module")
def written(demo_data, tmp_path_factory):
    store = tmp_path_factory.mktemp("samples") / "samples.zarr"
    citp.write_samples(citp.read_pairs(demo_data.train)[:30], store, rings=[1], shape=[16, 16])
    return store


def fit(store, library):
    group = zarr.open_group(store) if library == "zarr" else xr.open_zarr(store, consolidated=False)
    return citp.CITPForest(1, 4, random_state=0).fit(group["photo"], group["sketch"])


def test_a_sound_store_gives_the_same_tree_either_way(written):
    assert fit(written, "zarr").mutual_information_ == fit(written, "xarray").mutual_information_


@pytest.mark.parametrize("library", ["zarr", "xarray"])
@pytest.mark.parametrize(
    "edit",
    [
        {"data_type": "uint8"},
        {"shape": [30_000, 18]},
        {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [3200, 36]}}},
        {"chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}}},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_edited_metadata_is_refused(written, tmp_path, edit, library):
    store = shutil.copytree(written, tmp_path / "samples.zarr")
    for file in store.glob("*/zarr.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | edit))
    with pytest.raises(citp.InputError, match="damaged"):
        fit(store, library)
