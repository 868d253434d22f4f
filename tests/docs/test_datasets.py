"""The steps for the public data sets, on generated images under the real sets' names."""

import bz2
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from citp_dask import read_pairs
from citp_dask.inputs.files import read_file
from citp_dask.inputs.images import Picture
from tests.docs.pages import ROOT

PAGE = (ROOT / "docs/datasets.md").read_text(encoding="utf-8")
STRANGER = 250


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw(path, person):
    """Each person is a shade of grey, so that the pixels say who is in a file."""
    data = io.BytesIO()
    kind = Image.registered_extensions()[Path(path.removesuffix(".bz2")).suffix.lower()]
    Image.new("RGB", (16, 16), (person,) * 3).save(data, kind)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(bz2.compress(data.getvalue()) if "bz2" in path else data.getvalue())


def follow(section, pairs):
    """Draw the pairs, run the section's code, and return the people of the two lists."""
    for number, paths in enumerate(pairs):
        for path in paths:
            draw(path, 20 * number)
    exec(re.search(rf"## {section}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], {})

    def person(image):
        return round(np.mean(Picture(read_file(image.path)).pixels()[0]) / 20)

    train, test = map(read_pairs, ["train.csv", "test.csv"])
    assert len({pair.subject for pair in train + test}) == len(pairs)
    shown = sorted((person(pair.photo), person(pair.sketch)) for pair in train + test)
    assert shown == [(number, number) for number in range(len(pairs))]
    return [[person(pair.photo) for pair in part] for part in (train, test)]


def test_fs2k():
    names = ["photo1/image0110", "photo2/image0110", "photo3/image0449", "photo3/image0001"]
    Path("FS2K").mkdir()
    for part, own in ("train", names[::2]), ("test", names[1::2]):
        Path(f"FS2K/anno_{part}.json").write_text(json.dumps([{"image_name": n} for n in own]))
    pairs = [
        (f"FS2K/photo/{name}.{a}", re.sub("photo|image", "sketch", f"FS2K/photo/{name}.{b}"))
        for name, a, b in zip(names, ["jpg", "jpg", "JPG", "jpg"], ["jpg", "png"] * 2, strict=True)
    ]
    assert follow("FS2K", pairs) == [[0, 2], [1, 3]]


def test_cufs():
    names = [
        ("cuhk", "f-005-01.jpg", "F2-005-01-sz1.jpg"),
        ("cuhk", "f1-005-01.jpg", "f1-005-01-sz1.jpg"),
        ("cuhk", "f-039-01.jpg", "f-039-01-sz1.jpg"),
        ("cuhk", "m-008-01.jpg", "M2-008-01-sz1.jpg"),
        ("cuhk", "m1-008-01.jpg", "m1-008-01-sz1.jpg"),
        ("ar", "m-008-1.bmp", "Mp-008-1-sz1.jpg"),
        ("ar", "w-008-1.bmp", "Wp-008-1-sz1.jpg"),
        ("xm2vts", "000_1_1.ppm", "000_1_1_sz1.jpg"),
    ]
    pairs = [(f"{part}/photo/{a}", f"{part}/sketch/{b}") for part, a, b in names]
    assert list(map(len, follow("CUFS", pairs))) == [4, 4]
    patterns = re.findall(r"^\| `\w+` \|.* `(\S+)` \|$", PAGE, re.MULTILINE)
    assert len(patterns) == 3
    assert all(f'r"{pattern}"' in PAGE for pattern in patterns)


def test_cufsf(caplog):
    grey = ["00001fb010_930831", "00002fa010_930831", "00043fb001d_931230", "00086fa010_930422"]
    colour = ["00001_930831_fb_a", "00002_930831_fa", "00043_931230_fb"]
    Path("feret_filenames.txt").write_text("".join(f"{name}.tif\r\n" for name in grey))
    data = "colorferet/dvd1/data"
    for other in "00001_930831_fa_a", "00001_930831_hl_a", "00002_940128_fa":
        draw(f"{data}/images/{other[:5]}/{other}.ppm.bz2", STRANGER)
    draw(f"{data}/smaller/00002/00002_930831_fa.ppm.bz2", STRANGER)
    draw("cufsf/sketch/00086.jpg", STRANGER)
    pairs = [(f"{data}/images/{n[:5]}/{n}.ppm.bz2", f"cufsf/sketch/{n[:5]}.jpg") for n in colour]
    assert list(map(len, follow("CUFSF", pairs))) == [1, 2]
    assert "00086.jpg: no photo" in caplog.text
