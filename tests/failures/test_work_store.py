"""What a work store holds is reused only if it is sound, and was made from the same input."""

import os
import shutil
import stat
import tempfile

import pytest
from PIL import Image, ImageOps

import citp_dask as citp
from citp_dask.training import fit
from tests.failures.controls import finished_stages, kinds


@pytest.fixture(scope="module")
def finished_work(demo_data, tmp_path_factory):
    work = tmp_path_factory.mktemp("finished") / "work"
    citp.train(demo_data.train, "fast", work=work)
    return work


@pytest.fixture
def work(finished_work, tmp_path):
    return shutil.copytree(finished_work, tmp_path / "work")


def redone(work, before):
    after = finished_stages(work)
    return kinds(name for name in after if after[name] != before.get(name))


@pytest.mark.posix
def test_a_named_store_is_kept_private_and_nothing_is_redone(finished_work, demo_data, model):
    before = finished_stages(finished_work)
    assert kinds(before) >= {"faces", "samples", "forest", "descriptions", "classifier"}
    assert stat.S_IMODE(finished_work.stat().st_mode) == 0o700
    assert citp.train(demo_data.train, "fast", work=finished_work).identity == model.identity
    assert not redone(finished_work, before)


@pytest.mark.posix
def test_an_unnamed_store_outlives_a_failure_and_not_a_success(
    demo_data, model, tmp_path, monkeypatch
):
    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(fit, "fit_classifier", disk_full)
        citp.train(demo_data.train, "fast")
    (work,) = tmp_path.iterdir()
    assert "descriptions" in kinds(finished_stages(work))
    assert stat.S_IMODE(work.stat().st_mode) == 0o700

    assert citp.train(demo_data.train, "fast").identity == model.identity
    assert not list(tmp_path.iterdir())


def test_an_image_that_changed_behind_the_same_name_and_date(work, demo_data, model, tmp_path):
    pairs = shutil.copytree(demo_data.train.parent, tmp_path / "data") / demo_data.train.name
    assert citp.train(pairs, "fast", work=work).identity == model.identity
    sketch = min(pairs.parent.glob("sketches/train-*"))
    before = sketch.stat()
    with Image.open(sketch) as image:
        ImageOps.invert(image).save(sketch)
    os.utime(sketch, ns=(before.st_atime_ns, before.st_mtime_ns))

    reused, fresh = citp.train(pairs, "fast", work=work), citp.train(pairs, "fast")
    assert reused.identity == fresh.identity != model.identity


@pytest.mark.parametrize(
    ("config", "first_changed", "kept"),
    [
        ({"seed": 3}, "samples", "faces"),
        ({"forest": {"n_mixes": 5}}, "forest", "samples"),
        ({"classifier": {"n_components": 20}}, "classifier", "descriptions"),
    ],
)
def test_changed_settings_redo_what_depends_on_them(work, demo_data, config, first_changed, kept):
    before = finished_stages(work)
    reused = citp.train(demo_data.train, "fast", config=config, work=work)
    assert reused.identity == citp.train(demo_data.train, "fast", config=config).identity
    assert first_changed in redone(work, before) and kept not in redone(work, before)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize("harm", [os.remove, flip_a_bit, truncate])
def test_a_harmed_chunk_in_every_stage_is_found(work, demo_data, model, caplog, harm):
    names = list(finished_stages(work))
    for name in names:
        harm(max(file for file in (work / name).glob("*/c/**/*") if file.is_file()))
    assert citp.train(demo_data.train, "fast", work=work).identity == model.identity
    assert all(f"{name} is damaged" in caplog.text or f"{name}/" in caplog.text for name in names)
