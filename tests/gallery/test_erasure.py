"""Erasing one photo or one record, and not its subject."""

from dataclasses import replace
from pathlib import Path

import pytest

from citp_dask import Gallery, InputError
from citp_dask.gallery.results import Enrollment
from citp_dask.inputs.records import Entry
from tests.gallery.people import bytes_in, copy_photo, entry, traces, write_list
from tests.gallery.test_commands import citp


@pytest.fixture
def photo(pairs, tmp_path):
    def listed(number, name, subject="A1", **metadata):
        return Entry(subject, copy_photo(pairs[number], tmp_path / f"{name}.png"), metadata)

    return listed


@pytest.fixture
def listed(gallery, photo):
    listed = [
        photo(0, "front", booking="2016-14"),
        photo(1, "side", booking="2016-14"),
        photo(2, "later", booking="2020-77"),
        photo(3, "other", "A2", booking="2016-15"),
    ]
    gallery.enroll(listed)
    return listed


def held(gallery):
    return sorted(Path(path).stem for path in gallery.photos().photo)


def test_a_booking_goes_and_stays_out(gallery, model, pairs, listed, photo, tmp_path):
    secrets = [*traces(model, pairs[0])[:3], *traces(model, pairs[1])[:3], b"2016-14", b"front.png"]
    assert all(secret in bytes_in(gallery.url) for secret in secrets)
    assert "erased: 2" in citp("remove", gallery.url, "--record", "Booking= 2016-14").stdout
    assert "erased: 0" in citp("remove", gallery.url, "--record", "booking=2016-14").stdout

    out = [
        photo(4, "exported-again", booking="2016-14"),
        photo(0, "copy-with-no-booking"),
        photo(1, "alias", "A9"),
        Entry("A1", replace(listed[0].image, path="/absent.png"), {"booking": "2016-14"}),
    ]
    let_in = [
        photo(5, "newest", booking="2026-1"),
        photo(6, "same-number", "A3", booking="2016-14"),
    ]
    assert gallery.enroll(listed + out + let_in) == Enrollment(added=2, unchanged=2, left_out=6)
    gallery.remove("A3")
    assert held(gallery) == ["later", "newest", "other"]
    assert not any(secret in bytes_in(gallery.url) for secret in secrets)

    with pytest.raises(InputError, match="whole record"):
        gallery.restore(photo=listed[0].image.path)
    citp("restore", gallery.url, "--record", "booking=2016-14")
    assert gallery.enroll(listed) == Enrollment(added=2, unchanged=2)


def test_a_later_booking_may_carry_the_same_picture(gallery, listed, photo):
    gallery.remove(record={"booking": "2016-14"})
    assert gallery.enroll([photo(0, "carried-over", booking="2026-1")]).added == 1


def test_a_photo_goes_and_a_later_one_may_take_its_name(gallery, listed, photo, monkeypatch):
    path = Path(listed[0].image.path)
    monkeypatch.chdir(path.parent)
    path.unlink()
    citp("remove", gallery.url, "--photo", "./front.png")
    assert held(gallery) == ["later", "other", "side"]
    assert gallery.enroll(listed) == Enrollment(unchanged=3, left_out=1)
    assert gallery.enroll([photo(0, "front"), photo(0, "renamed")]).left_out == 2
    assert gallery.enroll([photo(7, "front")]).added == 1
    gallery.restore(photo="renamed.png")
    assert gallery.enroll([photo(0, "renamed")]).added == 1


def test_a_photo_is_known_by_its_content_too(gallery, listed, pairs):
    assert gallery.remove(photo=pairs[1].photo.path) == 1
    assert held(gallery) == ["front", "later", "other"]


def test_what_several_people_share_is_erased_only_for_those_named(gallery, listed):
    twin = replace(listed[0], subject="A2")
    gallery.enroll([twin])
    for item in {"photo": twin.image.path}, {"record": "booking=2016-14"}:
        with pytest.raises(InputError, match=r"2 people.*A1, A2"):
            gallery.remove(**item)
    assert gallery.remove("A2", photo=twin.image.path) == 1
    assert gallery.enroll([*listed, twin]) == Enrollment(unchanged=4, left_out=1)


@pytest.mark.parametrize(
    ("subjects", "item"),
    [
        ((), {"record": "booking=2016"}),
        ((), {"record": "booking="}),
        ((), {"record": "arrest=2016-14"}),
        ((), {"record": ["booking=2016-14", "booking=nothing"]}),
        ((), {"photo": "absent.png"}),
        (("A2",), {"record": "booking=2016-14"}),
        (("A1",), {"photo": []}),
    ],
)
def test_what_is_not_there_changes_nothing(gallery, listed, subjects, item):
    before = gallery.info()
    for change in gallery.remove, gallery.restore:
        with pytest.raises(InputError):
            change(*subjects, **item)
    assert gallery.info() == before


def test_restoring_a_person_leaves_their_erased_booking_out(gallery, listed):
    gallery.remove(record="booking=2016-15")
    gallery.remove("A2")
    assert gallery.info()["removed"] == 1
    gallery.restore("A2")
    assert gallery.enroll(listed).left_out == 1


def test_reenrollment_carries_erasures_over(gallery, listed, other_model, tmp_path):
    gallery.remove(record="booking=2016-14")
    assert gallery.reenroll(tmp_path / "new.zarr", other_model) == Enrollment(added=2)
    gallery.remove(photo=listed[3].image.path)
    gallery.reenroll(tmp_path / "new.zarr", other_model)
    new = Gallery.open(tmp_path / "new.zarr")
    assert held(new) == ["later"]
    assert new.enroll(listed) == Enrollment(unchanged=1, left_out=3)
    new.restore(record="booking=2016-14")
    assert new.enroll(listed).added == 2


def test_reenrollment_skips_changed_files(gallery, listed, photo, model_store, tmp_path):
    photo(9, "other")
    for old, new in (gallery.url, "second"), (tmp_path / "second", "third"):
        result = citp("reenroll", old, model_store, "-o", tmp_path / new, status=3)
        assert "3 added, 1 skipped" in result.stdout
        assert "other.png has changed" in (tmp_path / f"{new}-skipped.csv").read_text()
        assert held(Gallery.open(tmp_path / new)) == ["front", "later", "side"]
    third = Gallery.open(tmp_path / "third")
    assert third.enroll(listed).added == 1
    assert third.skipped().empty


def test_earlier_failures_stay_findable(gallery, model_store, pairs, photo, tmp_path):
    def enroll(*listed):
        file = write_list(tmp_path / "list.csv", listed)
        return citp("enroll", model_store, file, "-o", gallery.url, status=3)

    def lists():
        texts = {path.name: path.read_text() for path in tmp_path.glob("g-skipped*")}
        return {name: [n for n in "abc" if f"{n}.png" in text] for name, text in texts.items()}

    broken = [photo(i, name) for i, name in enumerate("abc")]
    for one in broken:
        Path(one.image.path).write_text("not an image")
    enroll(broken[0])
    enroll(broken[1], entry(pairs[5], "A1"))
    enroll(broken[1])
    assert lists() == {"g-skipped.csv": ["a", "b"]}
    assert "g-skipped-2.csv" in enroll(photo(0, "a"), broken[2]).stderr
    assert lists() == {"g-skipped.csv": ["a", "b"], "g-skipped-2.csv": ["b", "c"]}
    gallery.remove(photo=broken[1].image.path)
    assert list(gallery.skipped().photo) == [broken[2].image.path]

    Path(broken[0].image.path).unlink()
    assert len(gallery.enroll(broken[:1]).skipped) == 1
    assert gallery.enroll([photo(0, "a")]).unchanged == 1
    assert len(gallery.skipped()) == 1
