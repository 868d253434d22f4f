import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from citp_dask import Gallery, InputError
from citp_dask.gallery import enrollment
from citp_dask.gallery.results import Enrollment
from citp_dask.gallery.store import tables
from citp_dask.inputs.records import Entry, ImageRef
from tests.gallery.people import (
    bytes_in,
    copy_photo,
    entries,
    entry,
    score_table,
    scores_in,
    traces,
)
from tests.gallery.writers import true_scores


def enroll_folder(gallery, folder, **options):
    return gallery.enroll(folder, landmarks=folder, **options)


def test_worker_processes_give_the_same_gallery(gallery, model, pairs, client):
    assert gallery.enroll(entries(pairs), client=client) == Enrollment(added=len(pairs))
    assert scores_in(gallery, pairs[0].sketch) == true_scores(model, pairs)
    assert gallery.enroll(entries(pairs), client=client) == Enrollment(unchanged=len(pairs))


def test_only_new_and_changed_files_are_encoded(gallery, model, pairs, tmp_path, monkeypatch):
    folder, encoded, encode = tmp_path / "photos", [], enrollment.encode_photos
    for pair, name in zip(pairs, ["007", "b", "c"], strict=False):
        copy_photo(pair, folder / f"{name}.png")
    enroll_folder(gallery, folder)
    changed, new = copy_photo(pairs[3], folder / "b.png"), copy_photo(pairs[4], folder / "d.png")

    def spy(model, listed):
        encoded.extend(one.subject for one in listed)
        return encode(model, listed)

    monkeypatch.setattr(enrollment, "encode_photos", spy)
    assert enroll_folder(gallery, folder) == Enrollment(added=1, replaced=1, unchanged=2)
    assert sorted(encoded) == ["b", "d"]
    scores = score_table(model, [pairs[0].sketch], [pairs[0].photo, changed, pairs[2].photo, new])
    expected = dict(zip(["007", "b", "c", "d"], scores[0], strict=True))
    assert scores_in(gallery, pairs[0].sketch) == expected
    assert traces(model, pairs[1])[0] not in bytes_in(gallery.url)

    moved = folder.rename(tmp_path / "moved")
    assert enroll_folder(gallery, moved) == Enrollment(updated=4)
    assert len(encoded) == 2
    assert {Path(path).parent for path in gallery.photos().photo} == {moved}
    assert scores_in(gallery, pairs[0].sketch) == expected


def test_a_later_list_changes_only_what_it_says(gallery, pairs):
    first = entry(pairs[0], sex="F", age="30")
    gallery.enroll([first])
    before = scores_in(gallery, pairs[0].sketch)
    assert gallery.enroll([Entry(first.subject, ImageRef(first.image.path))]).unchanged == 1
    assert gallery.enroll([entry(pairs[0], age="31")]).updated == 1
    assert gallery.photos()[["sex", "age"]].values.tolist() == [["F", "31"]]
    assert scores_in(gallery, pairs[0].sketch) == before

    shifted = replace(first.image, landmarks=tuple((x + 4, y) for x, y in first.image.landmarks))
    assert gallery.enroll([Entry(first.subject, shifted)]).replaced == 1
    assert scores_in(gallery, pairs[0].sketch) != before


@pytest.mark.parametrize(("same_name", "folders"), [("add", ["a", "b"]), ("replace", ["b"])])
def test_a_name_from_another_folder_needs_a_decision(gallery, pairs, tmp_path, same_name, folders):
    copy_photo(pairs[0], tmp_path / "a/smith.png")
    copy_photo(pairs[1], tmp_path / "b/smith.png")
    copy_photo(pairs[2], tmp_path / "b/jones.png")
    enroll_folder(gallery, tmp_path / "a")
    before = gallery.info()
    with pytest.raises(InputError, match=r"b/smith\.png.*a/smith\.png.*--same-name"):
        enroll_folder(gallery, tmp_path / "b")
    assert gallery.info() == before
    enroll_folder(gallery, tmp_path / "b", same_name=same_name)
    smith = gallery.photos().query("subject == 'smith'")
    assert [Path(path).parent.name for path in smith.photo] == folders


def test_a_namesake_from_a_concurrent_writer_is_refused(gallery, pairs, tmp_path, monkeypatch):
    copy_photo(pairs[0], tmp_path / "a/smith.png")
    copy_photo(pairs[1], tmp_path / "b/smith.png")
    encode = enrollment.encode_photos

    def overtaken(*arguments):
        monkeypatch.setattr(enrollment, "encode_photos", encode)
        enroll_folder(Gallery.open(gallery.url), tmp_path / "a")
        return encode(*arguments)

    monkeypatch.setattr(enrollment, "encode_photos", overtaken)
    with pytest.raises(InputError, match="--same-name"):
        enroll_folder(gallery, tmp_path / "b")
    assert gallery.info()["photos"] == 1


def test_a_list_may_add_to_a_subject_but_not_silently(gallery, pairs, caplog):
    gallery.enroll([entry(pairs[0], "x"), entry(pairs[1], "x")])
    assert not caplog.messages
    gallery.enroll([entry(pairs[2], "x")])
    assert "1 of the photos joined" in caplog.text
    gallery.enroll([entry(pairs[2], "y")])
    assert "as x and y" in caplog.text
    assert (gallery.info()["subjects"], gallery.info()["photos"]) == (2, 4)


def test_bad_files_are_listed_and_counted_until_mended(gallery, pairs, tmp_path):
    listed = [Entry(f"s{i}", copy_photo(pairs[i], tmp_path / f"{i}.png")) for i in range(4)]
    gallery.enroll(listed[:1])
    (tmp_path / "0.png").write_text("no longer an image")
    (tmp_path / "1.png").write_bytes((tmp_path / "1.png").read_bytes()[:2000])
    (tmp_path / "2.png").unlink()
    result = gallery.enroll(listed)
    assert result.added == 1
    assert sorted(one.subject for one in result.skipped) == ["s0", "s1", "s2"]
    assert all(Path(one.photo).name in one.cause for one in result.skipped)
    coverage = gallery.rank(pairs[0].sketch)[0].coverage
    assert (coverage.searched, coverage.failed_to_enroll) == (2, 2)  # s0 keeps its template

    shutil.copy(pairs[1].photo.path, tmp_path / "1.png")
    gallery.enroll(listed)
    assert gallery.info()["failed_to_enroll"] == 1
    gallery.remove("s2")
    assert gallery.info()["failed_to_enroll"] == 0
    assert listed[2].image.path.encode() not in bytes_in(gallery.url)


def test_a_synthetic_model_is_refused_on_other_images(gallery, pairs, tmp_path):
    Image.open(pairs[0].photo.path).save(tmp_path / "unmarked.png")
    image = replace(pairs[0].photo, path=str(tmp_path / "unmarked.png"))
    with pytest.raises(InputError, match="synthetic"):
        gallery.enroll([Entry("x", image)])
    assert gallery.enroll([Entry("x", image)], allow_synthetic=True).added == 1
    with pytest.raises(InputError, match="synthetic"):
        gallery.search(image)
    assert list(gallery.search(image, allow_synthetic=True).subject) == ["x"]


def test_removal_erases_and_keeps_out_until_restored(gallery, model, pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SEGMENT_ROWS", 4)
    listed = [entry(pair, note=f"secret-{i:02}") for i, pair in enumerate(pairs[:12])]
    gone = pairs[5].subject
    gallery.enroll([*listed, entry(pairs[12], gone)])
    secrets = [*traces(model, pairs[5]), *traces(model, pairs[12])[:3], b"secret-05"]
    assert all(secret in bytes_in(gallery.url) for secret in secrets)
    parts = set(Path(gallery.url, "parts").iterdir())

    assert gallery.remove(gone) == 2
    assert not any(secret in bytes_in(gallery.url) for secret in secrets)
    assert len(parts - set(Path(gallery.url, "parts").iterdir())) == 2 + 1  # the manifest's copy
    assert scores_in(gallery, pairs[0].sketch) == true_scores(model, pairs[:5] + pairs[6:12])

    renamed = Entry("alias", copy_photo(pairs[5], tmp_path / "alias.png"))
    assert gallery.enroll([*listed, renamed]) == Enrollment(unchanged=11, left_out=2)
    assert not any(secret in bytes_in(gallery.url) for secret in secrets)
    gallery.restore(gone)
    assert gallery.enroll(listed) == Enrollment(added=1, unchanged=11)


def test_an_unknown_name_changes_nothing(gallery, pairs):
    gallery.enroll([entry(pairs[0], "007")])
    before = gallery.info()
    with pytest.raises(InputError, match="no subject '7'"):
        gallery.remove("007", "7")
    with pytest.raises(InputError, match="no removed subject '007'"):
        gallery.restore("007")
    assert gallery.info() == before


def test_reenrollment_carries_over_all_but_the_templates(gallery, other_model, pairs, tmp_path):
    listed = [entry(pair, sex="F") for pair in pairs[:4]]
    gallery.enroll([*listed, entry(pairs[1], "twin")])
    gallery.remove(pairs[3].subject, "twin")
    assert gallery.reenroll(tmp_path / "new.zarr", other_model) == Enrollment(added=3)
    new = Gallery.open(tmp_path / "new.zarr")
    assert new.photos().equals(gallery.photos())
    assert scores_in(new, pairs[0].sketch) == true_scores(other_model, pairs[:3])
    assert new.enroll(listed).left_out == 1

    gallery.remove(pairs[2].subject)
    assert gallery.reenroll(new.url, other_model) == Enrollment(unchanged=2)
    assert new.photos().equals(gallery.photos())
    with pytest.raises(InputError, match="new name"):
        gallery.reenroll(gallery.url, other_model)
