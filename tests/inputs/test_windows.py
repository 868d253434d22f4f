"""Paths under Windows' rules, which ntpath and PureWindowsPath apply on any system.

Files are real: on POSIX, C:/cases is a folder called "C:" in the working directory, and
//tmp/cases is both a path and a share on the server "tmp".
"""

import ntpath
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citp_dask.inputs.files import read_file
from citp_dask.inputs.folders import find_images, pair_folders
from citp_dask.inputs.lists import read_entries
from citp_dask.storage import paths
from citp_dask.storage.stores import is_local
from citp_dask.studies.splits import read_splits

pytestmark = pytest.mark.skipif(os.name != "posix", reason="simulates Windows on POSIX")

WORKING = {".": "C:\\work", "C:": "C:\\work", "D:": "D:\\last"}


@pytest.fixture(autouse=True)
def windows(monkeypatch, tmp_path):
    native = vars(ntpath) | {"abspath": WORKING.__getitem__, "realpath": ntpath.normpath}
    monkeypatch.setattr(paths, "native", SimpleNamespace(**native))
    monkeypatch.setattr(paths, "PurePath", PureWindowsPath)
    monkeypatch.setenv("USERPROFILE", "C:\\Users\\me")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["C:/cases", "E:", "share"])
def root(request, tmp_path):
    """A folder, the root of a drive, and a network share."""
    return f"/{tmp_path}" if request.param == "share" else request.param


def put(path, text=""):
    """Write a file, and return its path as a user of Windows types it."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path.replace("/", "\\")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("photos\\1.jpg", "C:/work/photos/1.jpg"),
        (".\\photos\\", "C:/work/photos"),
        ("D:\\", "D:/"),
        ("D://a", "D:/a"),
        ("D:a", "D:/last/a"),
        ("\\a", "C:/a"),
        ("~\\a", "C:/Users/me/a"),
        ("\\\\server\\share\\a", "//server/share/a"),
        ("\\\\?\\C:\\a", "//?/C:/a"),
        ("file:///D:/a", "D:/a"),
        (PureWindowsPath("D:/a/b"), "D:/a/b"),
    ],
)
def test_every_local_path_gets_one_spelling(typed, expected):
    assert paths.resolve(typed) == paths.resolve(expected) == expected
    assert is_local(typed)


@given(
    st.sampled_from(["C:/", "C:/a/b", "//server/share/", "//server/share/a"]),
    st.sampled_from(["", "\\", "D:\\", "d:/", "\\\\other\\share\\"]),
    st.lists(st.sampled_from(["a\\", "b c/", "..\\", ".\\", "x.\\"]), max_size=4),
)
def test_a_list_means_what_windows_would(folder, start, steps):
    written = f"{start}{''.join(steps)}1.jpg"
    joined = paths.join(folder, written)
    assert joined.replace("/", "\\") == ntpath.normpath(ntpath.join(folder, written))
    assert "\\" not in joined


def test_a_store_lies_in_a_folder_in_any_case():
    assert paths.is_within("c:/Out/work", "C:/out")
    assert paths.is_within("C:/out", "C:/")
    assert not paths.is_within("C:/out.work", "C:/out")
    assert not paths.is_within("s3://b/Out/work", "s3://b/out")


def test_a_list_and_a_single_image(root):
    image = put(f"{root}/1.jpg", "one")
    put(f"{root}/photos/2.jpg", "two")
    listed = put(f"{root}/list.csv", f"subject,photo\na,photos\\2.jpg\nb,{image}")
    found = [(one.subject, one.image.path) for one in read_entries([listed, image])]
    assert found == [("a", f"{root}/photos/2.jpg"), ("b", f"{root}/1.jpg"), ("1", f"{root}/1.jpg")]
    assert [read_file(path) for _, path in found] == [b"two", b"one", b"one"]


def test_folders_and_their_landmarks(root):
    for name in "photo/ann/1.jpg", "sketch/ann/1.png":
        put(f"{root}/{name}")
    put(f"{root}/sketch_points/1.3pts", "10 10\n30 10\n20 35\n")
    top = f"{root}/".replace("/", "\\")
    assert find_images(top) == [f"{root}/photo/ann/1.jpg", f"{root}/sketch/ann/1.png"]
    assert read_entries(f"{top}photo", subjects="path")[0].subject == "photo/ann/1"
    assert read_entries(f"{top}photo\\ann", subjects="folder")[0].subject == "ann"
    (pair,) = pair_folders(f"{top}photo", f"{top}sketch", landmarks=f"{top}sketch_points")
    assert (pair.photo.landmarks, pair.sketch.landmarks[2]) == (None, (20, 35))


def test_a_studys_splits(root):
    for name in "train", "test":
        put(f"{root}/{name}-0.csv", f"subject,photo,sketch\n{name},p\\{name}.jpg,s\\{name}.jpg")
    (split,) = read_splits(f"{root}/".replace("/", "\\"), None)
    assert split.test[0].photo.path == f"{root}/p/test.jpg"
