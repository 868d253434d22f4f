import pytest

from citp_dask.errors import InputError
from citp_dask.inputs.folders import find_images, pair_folders
from citp_dask.inputs.lists import read_entries


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def paired(root, photos, sketches, pattern=None):
    pairs = pair_folders(touch(root / "p", photos), touch(root / "s", sketches), pattern)
    start = len(f"{root}/p/")
    return {(pair.photo.path[start:], pair.sketch.path[start:]) for pair in pairs}


@pytest.mark.parametrize(
    ("photos", "sketches", "pattern"),
    [
        ("a.jpg B.JPG", "a.png b.tif", None),
        ("f-039-01.jpg m-039-01.jpg", "f-039-01-sz1.jpg m-039-01-sz1.jpg", None),
        ("image0002.jpg image0010.jpg", "sketch2.jpg sketch10.jpg", None),
        (
            "photo1/image01.jpg photo2/image01.jpg",
            "sketch1/sketch01.jpg sketch2/sketch01.png",
            None,
        ),
        ("1.jpg 01.jpg", "1_sketch.jpg 01_sketch.jpg", None),
        ("Jose\u0301.jpg", "Jos\u00e9.jpg", None),
        ("f-005-01.jpg f1-005-01.jpg", "F2-005-01-sz1.jpg f1-005-01-sz1.jpg", r"([fm]1?)2?-(\d+)"),
        ("ann/x.jpg bob/x.jpg", "ann/y.jpg bob/z.jpg", "([^/]+)/"),
    ],
)
def test_folders_pair_by_name(tmp_path, photos, sketches, pattern):
    expected = set(zip(photos.split(), sketches.split(), strict=True))
    assert paired(tmp_path, photos, sketches, pattern) == expected


def test_a_photo_may_have_several_sketches(tmp_path):
    found = paired(tmp_path, "a.jpg", "a-sz1.jpg a-sz2.jpg")
    assert found == {("a.jpg", "a-sz1.jpg"), ("a.jpg", "a-sz2.jpg")}


def test_unmatched_files_are_listed_and_shift_nothing(tmp_path, caplog):
    found = paired(tmp_path, "1.jpg 2.jpg skye.jpg Readme.txt", "2.jpg 3.jpg ye.jpg ._1.jpg")
    assert found == {("2.jpg", "2.jpg")}
    assert all(name in caplog.text for name in ("p/1.jpg", "s/3.jpg", "skye.jpg"))
    assert "Readme" not in caplog.text


@pytest.mark.parametrize(
    ("photos", "sketches", "pattern", "message"),
    [
        ("a.jpg b.jpg", "1.jpg 2.jpg", None, "--pattern"),
        ("a.jpg a.png", "a.jpg", None, r"ambiguous.*a\.png"),
        ("1.jpg", "sketch1.jpg sketch01.jpg", None, "ambiguous"),
        ("f-5.jpg m-5.jpg", "F2-5.jpg", r"-(\d)", "ambiguous"),
        ("a.jpg", "a.jpg", "(", "not a regular expression"),
        ("a.jpg", "Thumbs.db", None, "no images"),
    ],
)
def test_folders_that_cannot_be_paired(tmp_path, photos, sketches, pattern, message):
    with pytest.raises(InputError, match=message):
        paired(tmp_path, photos, sketches, pattern)


@pytest.mark.posix
def test_strays_and_link_cycles_are_passed_over(tmp_path):
    touch(tmp_path, "a/x.PNG ._x.jpg Thumbs.db __MACOSX/x.jpg .cache/y.jpg phone.heic")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert find_images(tmp_path) == [f"{tmp_path}/a/x.PNG", f"{tmp_path}/phone.heic"]


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        ("same-stem", ["01_a", "01_a"]),
        ("folder", ["ann", "bob"]),
        ("path", ["g/ann/01_a", "g/bob/01_a"]),
        (r"^(\d+)_", ["01", "01"]),
    ],
)
def test_one_stem_in_two_folders_needs_a_choice(tmp_path, subjects, expected):
    folder = touch(tmp_path / "g", "ann/01_a.jpg bob/01_a.jpg")
    with pytest.raises(InputError, match=r"ann/01_a.jpg and .*bob/01_a.jpg.*--subjects"):
        read_entries(folder)
    assert [e.subject for e in read_entries([folder, folder], subjects=subjects)] == expected


@pytest.mark.parametrize(
    ("subjects", "message"),
    [("folder", "both be subject 2020"), ("folders", "nor one of"), ("(z)", "finds no subject")],
)
def test_namings_that_do_not_fit(tmp_path, subjects, message):
    with pytest.raises(InputError, match=message):
        read_entries(touch(tmp_path, "ann/2020/a.jpg bob/2020/b.jpg"), subjects=subjects)
