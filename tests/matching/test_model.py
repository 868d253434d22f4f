import json
import pickle
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import citp_dask as citp
from citp_dask.cli.main import main
from citp_dask.inputs.lists import read_pairs
from citp_dask.matching import model_store


@pytest.fixture(scope="module")
def other(demo_data):
    small = {"forest": {"n_trees": 2, "n_leaves": 32}, "patterns": [{"rings": [1]}, {"rings": [2]}]}
    return citp.train(demo_data.train, "paper", config=small)


@pytest.fixture(params=["model", "other"])
def either(request):
    return request.getfixturevalue(request.param)


def scores(model, pairs):
    photos = model.templates([model.face(pair.photo) for pair in pairs], "photo")
    sketches = model.templates([model.face(pair.sketch) for pair in pairs], "sketch")
    return model.compare(sketches, photos)


def test_unseen_people_are_found_and_a_score_depends_on_two_images_only(either, demo_data):
    pairs = read_pairs(demo_data.test)
    table = scores(either, pairs)
    assert (table.argmax(axis=1) == np.arange(len(pairs))).mean() > 0.6  # chance is 1 in 30
    np.testing.assert_array_equal(scores(either, pairs[9:2:-1]), table[9:2:-1, 9:2:-1])
    assert either.verify(pairs[4].photo, pairs[7].sketch)["score"] == table[7, 4]
    far = either.far(table[~np.eye(len(pairs), dtype=bool)])[0]
    assert 0.05 < (far <= 0.1).mean() < 0.2


@pytest.mark.posix
def test_a_saved_model_is_whole_and_holds_no_pickle_or_path(either, demo_data, tmp_path):
    either.save(tmp_path / "model.zarr")
    loaded, pairs = citp.Model.load(tmp_path / "model.zarr"), read_pairs(demo_data.test)[:3]
    assert loaded.identity == either.identity
    assert (loaded.settings, loaded.record) == (either.settings, either.record)
    np.testing.assert_array_equal(scores(loaded, pairs), scores(either, pairs))
    assert pickle.loads(pickle.dumps(loaded)).identity == either.identity
    text = "".join(file.read_text() for file in tmp_path.rglob("zarr.json"))
    assert "pickle" not in text
    assert str(demo_data.train.parent) not in text
    assert [path.name for path in tmp_path.iterdir()] == ["model.zarr"]
    assert not (tmp_path / "model.zarr").stat().st_mode & 0o077


def test_a_different_model_or_folder_is_not_overwritten(model, other, tmp_path):
    target = tmp_path / "model.zarr"
    model.save(target)
    model.save(target)
    with pytest.raises(citp.InputError, match="different model"):
        other.save(target)
    other.save(target, overwrite=True)
    assert citp.Model.load(target).identity == other.identity
    assert len(list(target.iterdir())) == 2  # the root's attributes, and one model
    with pytest.raises(citp.InputError, match="is not a model"):
        model.save(tmp_path, overwrite=True)


def test_a_failed_save_leaves_what_was_there(model, other, tmp_path, monkeypatch):
    def fill_the_disk(group, *_, **__):
        group.create_array("part", shape=(1,), dtype="i1")
        raise OSError("No space left on device")

    model.save(tmp_path / "old.zarr")
    monkeypatch.setattr(model_store, "write_contents", fill_the_disk)
    for name in ("old.zarr", "new.zarr"):
        with pytest.raises(OSError, match="No space"):
            other.save(tmp_path / name, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["old.zarr"]
    assert citp.Model.load(tmp_path / "old.zarr").identity == model.identity


@pytest.mark.parametrize("harm", ["flip", "truncate", "remove chunk", "remove array", "newer"])
def test_a_damaged_or_newer_model_is_refused(model, tmp_path, harm):
    model.save(tmp_path)
    [chunk] = tmp_path.glob("*/projection_weights/c/0")
    data = chunk.read_bytes()
    if harm == "flip":
        chunk.write_bytes(bytes([data[0] ^ 1]) + data[1:])
    elif harm == "truncate":
        chunk.write_bytes(data[:100])
    elif harm == "remove chunk":
        chunk.unlink()
    elif harm == "remove array":
        shutil.rmtree(chunk.parents[1])
    else:
        root = json.loads((tmp_path / "zarr.json").read_text())
        root["attributes"]["citp_format_version"] += 1
        (tmp_path / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(citp.InputError, match="Upgrade" if harm == "newer" else "damaged"):
        citp.Model.load(tmp_path)


def test_a_demo_model_refuses_other_images_unless_the_user_insists(model, demo_data, tmp_path):
    ref = read_pairs(demo_data.test)[0].photo
    Image.fromarray(np.array(Image.open(ref.path))).save(tmp_path / "plain.png")
    plain = type(ref)(str(tmp_path / "plain.png"), ref.landmarks)
    with pytest.raises(citp.InputError, match="synthetic"):
        model.face(plain)
    np.testing.assert_array_equal(model.accepting(True).face(plain).chip, model.face(ref).chip)


def test_the_explanation_adds_up_to_the_cosine(model, demo_data):
    pair = read_pairs(demo_data.test)[0]
    photo, sketch = model.face(pair.photo), model.face(pair.sketch)
    a, b = (model.templates([f], side)[0] / 1 for f, side in ((photo, "photo"), (sketch, "sketch")))
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert model.explain(photo, sketch).sum() == pytest.approx(cosine, abs=0.03)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("", '"zoom": 0.8', '"zoom": 0.95'),
        ("", '"synthetic": true', '"synthetic": false'),
        ("", '"train-', '"other-'),
        ("", '"shapes": {', '"shapes": 3, "x": {'),
        ("", '"identity"', '"other"'),
        ("", '"attributes"', "attributes"),
        ("projection_weights/", '"int8"', '"uint8"'),
        ("state_int16/", '"int16"', '"uint16"'),
        ("state_int32/", '"little"', '"big"'),
    ],
)
def test_an_edited_model_is_refused(model, tmp_path, file, old, new):
    model.save(tmp_path)
    [path] = tmp_path.glob(f"*/{file}zarr.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(citp.InputError, match="damaged"):
        citp.Model.load(tmp_path)


@pytest.mark.posix
def test_a_model_is_one_file_that_unpacks_to_a_store(model, other, tmp_path):
    file = tmp_path / "model.zip"
    model.save(file)
    model.save(file)
    assert [path.name for path in tmp_path.iterdir()] == ["model.zip"]
    assert not file.stat().st_mode & 0o077
    shutil.unpack_archive(file, tmp_path / "folder")
    by_hand = shutil.make_archive(tmp_path / "by hand", "zip", tmp_path, "folder")
    for place in (file, tmp_path / "folder", by_hand):
        assert citp.Model.load(place).identity == model.identity
    assert model.identity in CliRunner().invoke(main, ["info", str(file)]).stdout
    with pytest.raises(citp.InputError, match="different model"):
        other.save(file)
    other.save(file, overwrite=True)
    assert citp.Model.load(file).identity == other.identity

    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(citp.InputError, match=r"model\.zip is damaged"):
        citp.Model.load(file)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").write_text("mine")
    notes = shutil.make_archive(tmp_path / "notes", "zip", tmp_path / "notes")
    with pytest.raises(citp.InputError, match="is not a model"):
        model.save(notes, overwrite=True)


def test_a_model_without_names_keeps_its_identity(model, tmp_path):
    name = model.record.subjects[0].encode()
    for file, names in (("with.zip", True), ("without.zip", False)):
        model.save(tmp_path / file, names=names)
        assert (name in (tmp_path / file).read_bytes()) == names
    loaded = citp.Model.load(tmp_path / "without.zip")
    assert (loaded.identity, loaded.record.subjects) == (model.identity, ())
    with pytest.raises(citp.InputError, match="overwrite"):
        model.save(tmp_path / "with.zip", names=False)
