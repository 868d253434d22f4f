import os
from pathlib import Path

import fsspec
import pytest

from citp_dask.errors import InputError
from citp_dask.inputs.files import read_file
from citp_dask.inputs.lists import read_entries

ONE, TWO = "Jos\u00e9", "Jose\u0301"


@pytest.fixture(params=["folder", "url"])
def put(request, tmp_path):
    """Writes a file, locally or in a store, and returns its path."""
    root = str(tmp_path) if request.param == "folder" else f"memory://{tmp_path.name}"

    def write(name, text):
        with fsspec.open(f"{root}/{name}", "wb") as file:
            file.write(text.encode())
        return f"{root}/{name}"

    return write


@pytest.mark.parametrize(("listed", "stored"), [(ONE, TWO), (TWO, ONE)])
def test_accents_may_be_stored_either_way(put, listed, stored):
    put(f"{stored}/front/{stored}.jpg", "found")
    (entry,) = read_entries(put("list.csv", f"subject,photo\n1,{listed}/front/{listed}.jpg"))
    assert read_file(entry.image.path) == b"found"


def test_of_two_spellings_the_listed_one_counts(put):
    put(f"{ONE}.jpg", "one")
    if read_file(put(f"{TWO}.jpg", "two").replace(TWO, ONE)) == b"two":
        pytest.skip("this file system takes both spellings for one name")
    entries = read_entries(put("list.csv", f"subject,photo\n1,{ONE}.jpg\n2,{TWO}.jpg"))
    assert [read_file(one.image.path) for one in entries] == [b"one", b"two"]


def test_another_case_is_a_hint_and_no_match(put):
    stored = put("Photos/Ann.JPG", "")
    if os.path.exists(stored.replace("Ann", "ann")):
        pytest.skip("this file system ignores case")
    near, far = read_entries(put("list.csv", "subject,photo\n1,photos/ann.jpg\n2,photos/bob.jpg"))
    with pytest.raises(InputError) as error:
        read_file(near.image.path)
    assert f"no such file. Did you mean {stored}?" in str(error.value)
    with pytest.raises(InputError, match=r"no such file\.$"):
        read_file(far.image.path)


@pytest.mark.posix
def test_what_is_no_file_is_listed_and_then_named(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, target in [("self.jpg", "self.jpg"), ("self", "self"), ("gone.jpg", "nowhere")]:
        (tmp_path / name).symlink_to(target)
    causes = {"gone": "leads to no file", "pipe": "is a pipe", "self": "leads back to itself"}
    for sources in tmp_path, sorted(Path(tmp_path).glob("*.jpg")):
        for entry, (name, cause) in zip(read_entries(sources), causes.items(), strict=True):
            with pytest.raises(InputError, match=f"{name}.jpg: .*{cause}"):
                read_file(entry.image.path)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a shell's pipes")
def test_a_shells_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, b"subject,photo")
    os.close(writing)
    assert read_file(f"/dev/fd/{reading}") == b"subject,photo"
    os.close(reading)
