"""Stores that a release wrote open whole, and give what they gave then."""

import json
import shutil
from pathlib import Path

import pytest
import xarray as xr

import citp_dask as citp
from tests.gallery.people import entries


@pytest.fixture(params=["version-1.zip", "version-2.zip"])
def folder(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    return tmp_path


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture
def images(folder, expected):
    return [
        citp.ImageRef(str(folder / f"{side}.png"), tuple(map(tuple, expected[side])))
        for side in ("photo", "sketch")
    ]


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_model_scores_as_it_did(folder, expected, images, preset):
    model = citp.Model.load(folder / f"{preset}.zarr")
    assert model.identity == expected["identities"][preset]
    assert (model.record.pairs, model.settings.detection) == (8, expected.get("detection", 1))
    # Another processor may round a few samples differently.
    score = model.verify(*images)["score"]
    far, is_bound = model.far(score)
    found = {"score": score, "far": float(far), "far_is_bound": bool(is_bound)}
    assert found == pytest.approx(expected["scores"][preset], rel=0.02)


def test_a_gallery_keeps_its_people_metadata_and_removals(folder, expected, images):
    gallery = citp.Gallery.open(folder / "gallery.zarr")
    found = gallery.search(images[1])
    assert found.score.tolist() == pytest.approx(expected["search"].pop("score"), abs=0.05)
    assert found[["subject", "sex", "age"]].to_dict("list") == expected["search"]
    filtered = gallery.search(images[1], where={"age": found.age[0], "sex": found.sex[0]})
    assert filtered.subject.tolist() == [found.subject[0]]
    assert gallery.info()["removed"] == 1
    gallery.remove(found.subject[0])
    assert gallery.info()["subjects"] == 1


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_model_gives_rates_from_other_people(folder, demo_data, preset):
    model, pairs = citp.Model.load(folder / f"{preset}.zarr"), citp.read_pairs(demo_data.test)
    gallery = citp.Gallery.create(folder / "new.zarr", model)
    gallery.enroll(entries(pairs[:20]))
    firsts = gallery.search([pair.sketch for pair in pairs[20:]], top=1)
    assert 0.2 < firsts.expected_strangers.median() < 5
    assert 0.01 < model.verify(pairs[21].photo, pairs[22].sketch, reference=gallery)["far"] <= 1


def test_a_sample_store_holds_its_samples(folder, expected):
    samples = xr.open_zarr(folder / "samples.zarr", consolidated=False)
    sums = {side: samples[side].sum("pair").values.tolist() for side in samples}
    assert sums == expected["sample_sums"]


def test_a_model_keeps_its_identity_and_scores_in_new_stores(folder, images):
    model = citp.Model.load(folder / "default.zarr")
    model.save(folder / "copy.zarr")
    citp.Gallery.create(folder / "new.zarr", model)
    for again in (
        citp.Model.load(folder / "copy.zarr"),
        citp.Gallery.open(folder / "new.zarr").model,
    ):
        assert again.identity == model.identity
        assert again.verify(*images) == model.verify(*images)
    assert model.settings.classifier.n_augmentations == 1
