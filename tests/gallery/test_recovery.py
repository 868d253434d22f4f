"""A gallery whose manifest is lost or wrong is refused, loses nothing, and can be recovered."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citp_dask import Gallery, InputError
from citp_dask.gallery.store.transactions import Store
from tests.gallery.people import entries, entry, scores_in, write_list
from tests.gallery.test_commands import citp


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit(root, **changes):
    document = json.loads(root.read_text())
    document["attributes"] |= changes
    root.write_text(json.dumps(document))


@pytest.fixture
def released(tmp_path):
    """A gallery of format version 1: two people, and one who was removed."""
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/version-1.zip", tmp_path / "v1")
    return Gallery.open(tmp_path / "v1/gallery.zarr")


def rows_of(gallery):
    def read(now):
        rows = now.photos.rows(range(len(now.photos)))
        assert [row.subject_key for row in rows] == [
            now.key(record.subject) for record in now.photos.records(range(len(rows)))
        ]
        return sorted((row.record, row.thumbnail, row.template.tobytes()) for row in rows)

    return Gallery.open(gallery.url)._revisions.read(read)


@pytest.mark.parametrize(
    "mine", ["parts/2024-march/a.jpg", "parts/1-202403150930/a.jpg", "parts", "lock", "lock/key"]
)
def test_a_users_folder_is_not_taken_for_a_gallery(model, tmp_path, mine):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        Gallery.create(tmp_path, model)
    assert files_in(tmp_path) == {tmp_path / mine: b"mine"}


def test_a_users_files_in_a_gallery_stay(model, pairs, tmp_path):
    (tmp_path / ".DS_Store").write_text("litter")
    gallery = Gallery.create(tmp_path, model)
    gallery.enroll(entries(pairs[:2]))
    mine = [part / "notes.txt" for part in tmp_path.glob("parts/2-*")]
    mine.append(tmp_path / "parts/2024-march/zarr.json")
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    gallery.remove(pairs[0].subject)
    assert all(path.exists() for path in mine)
    assert not list(tmp_path.glob("parts/2-*/templates"))
    (tmp_path / "zarr.json").unlink()
    assert Gallery.recover(tmp_path).info()["photos"] == 1


HARMS = {
    "lost": lambda root, _: root.unlink(),
    "empty": lambda root, _: root.write_text(""),
    "cut off": lambda root, _: root.write_text(root.read_text()[:-40]),
    "not a manifest": lambda root, _: root.write_text("[]"),
    "an empty group": lambda root, _: root.write_text(
        '{"zarr_format": 3, "node_type": "group", "attributes": {}}'
    ),
    "no photos": lambda root, _: edit(root, photos=[]),
    "no removals": lambda root, _: edit(root, removed=[]),
    "no log": lambda root, _: edit(root, log=None),
    "older version": lambda root, _: edit(root, citp_format_version=1),
    "from a backup": lambda root, earlier: root.write_bytes(earlier),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_manifest(gallery, model_store, pairs, tmp_path, harm):
    root, sketch = Path(gallery.url, "zarr.json"), pairs[0].sketch
    gallery.set_log(tmp_path / "log.jsonl")
    gallery.enroll(entries(pairs[:4]))
    earlier = root.read_bytes()
    gallery.remove(pairs[3].subject)
    info, scores = gallery.info(), scores_in(gallery, sketch)
    HARMS[harm](root, earlier)

    before, listed = files_in(gallery.url), write_list(tmp_path / "a.csv", entries(pairs[:5]))
    for command in [
        ("enroll", model_store, listed, "-o", gallery.url),
        ("remove", gallery.url, pairs[0].subject),
        ("info", gallery.url),
    ]:
        assert "citp recover" in citp(*command, status=2).stderr
    assert files_in(gallery.url) == before

    assert "3 photos of 3 people" in citp("recover", gallery.url).stdout
    assert gallery.info() == info | {"revision": info["revision"] + 1}
    assert scores_in(Gallery.open(gallery.url), sketch) == scores
    assert gallery.enroll(listed).left_out == 1


@given(data=st.data())
def test_no_changed_byte_gives_another_manifest(gallery, data):
    root, store = Path(gallery.url, "zarr.json"), Store(gallery.url)
    sound, manifest = root.read_bytes(), store.manifest()
    at, byte = data.draw(st.integers(0, len(sound) - 1)), data.draw(st.binary(max_size=1))
    root.write_bytes(sound[:at] + byte + sound[at + 1 :])
    try:
        with suppress(InputError):
            assert store.manifest() == manifest
    finally:
        root.write_bytes(sound)


def test_a_sound_gallery_and_another_store_are_left_alone(gallery, released, model_store):
    for url in gallery.url, released.url:
        before = files_in(url)
        citp("recover", url)
        assert before.items() <= files_in(url).items()
    assert "no gallery" in citp("recover", model_store, status=2).stderr


@pytest.mark.parametrize("copies", [True, False])
def test_a_killed_removal_is_not_undone(gallery, pairs, monkeypatch, copies):
    """Both revisions' parts are there. Without the manifest's copies, the segments must tell."""
    gallery.enroll([entry(pair, sex="F") for pair in pairs[:3]])
    with monkeypatch.context() as patch:
        patch.setattr(Store, "_sweep", lambda _: None)
        gallery.remove(pairs[0].subject)
        gallery.remove(photo=pairs[1].photo.path)
    before, root = rows_of(gallery), Path(gallery.url, "zarr.json")
    for part in [] if copies else json.loads(root.read_text())["attributes"]["commits"][1:]:
        shutil.rmtree(root.parent / "parts" / part)
    root.write_text(root.read_text()[:-10])
    assert rows_of(Gallery.recover(gallery.url)) == before
    assert gallery.enroll(entries(pairs[:3])).left_out == 2


def test_version_1_without_its_manifest_gives_up_only_the_removals(released):
    rows, photos, model = rows_of(released), released.photos(), released.model
    Path(released.url, "zarr.json").unlink()
    before = files_in(released.url)
    with pytest.raises(InputError, match="citp recover"):
        Gallery.create(released.url, model, exist_ok=True)
    assert "--forget-removals" in citp("recover", released.url, status=2).stderr
    assert files_in(released.url) == before
    citp("recover", released.url, "--forget-removals")
    assert rows_of(released) == rows
    assert released.photos().equals(photos)
    assert released.remove(photos.subject[0]) == 1


@pytest.mark.parametrize(
    "change", [{"revision": 1}, {"photos": None}, {"model": "../.."}, {"id": ...}, {"salt": "x"}]
)
def test_an_edited_manifest_of_version_1(released, change):
    rows, root = rows_of(released), Path(released.url, "zarr.json")
    if change == {"id": ...}:
        root.write_text(root.read_text().replace('"id"', '"di"'))
    else:
        edit(root, **change)
    with pytest.raises(InputError, match="damaged"):
        Gallery.open(released.url)
    Gallery.recover(released.url, forget_removals=True)
    assert rows_of(released) == rows
    assert released.info()["removed"] == ("salt" not in change)


def test_version_1_with_another_salt_is_not_written_to(released):
    subject = released.photos().subject[0]
    edit(Path(released.url, "zarr.json"), salt="0" * 32)
    with pytest.raises(InputError, match="edited"):
        released.remove(subject)


def test_a_damaged_segment_is_not_swept_away_by_a_recovery(released):
    (chunk,) = Path(released.url).glob("parts/*/templates/c/0/0")
    chunk.write_bytes(b"harmed")
    Path(released.url, "zarr.json").unlink()
    with pytest.raises(InputError, match="Move it out"):
        Gallery.recover(released.url, forget_removals=True)
    assert chunk.exists()


@pytest.mark.parametrize("array", ["keys", "templates", "index"])
@pytest.mark.parametrize(
    "change", [{"shape": [1, 2]}, {"shape": "x"}, {"data_type": "int32"}, {"node_type": "group"}]
)
def test_edited_metadata_of_a_segment(gallery, pairs, array, change):
    gallery.enroll(entries(pairs[:3]))
    (path,) = Path(gallery.url).glob(f"parts/*/{array}/zarr.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        Gallery.open(gallery.url).rank(pairs[0].sketch)
