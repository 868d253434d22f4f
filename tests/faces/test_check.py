import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from citp_dask.cli.main import main
from citp_dask.demo.dataset import write_dataset
from citp_dask.faces import contact_sheet
from citp_dask.faces.checking import inspect_images, problems_of
from citp_dask.inputs.records import ImageRef, Pair


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path, 9, 1)


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


def test_good_lists_pass(data):
    result = check(data.train, data.test)
    assert (result.exit_code, result.stdout) == (
        0,
        "Checked 10 pairs of 10 subjects: no problems.\n",
    )


def test_every_problem_is_reported_in_one_pass(data, tmp_path):
    rows = pd.read_csv(data.train)
    (tmp_path / rows.photo[0]).unlink()
    (tmp_path / rows.sketch[1]).write_bytes(b"not an image")
    rows.loc[2, "photo_mouth_y"] = 9000
    rows.loc[3, "subject"] = ""
    shutil.copy(tmp_path / rows.photo[4], tmp_path / rows.photo[5])
    pd.concat([rows, rows[6:7]]).to_csv(data.train, index=False)

    result = check(data.train, tmp_path / "gone.csv", "--contact-sheet", tmp_path / "out/a.png")
    assert result.exit_code == 2
    expected = [
        "line 5: the subject is empty",
        "gone.csv: there is no such file",
        "photos/train-0000.png: there is no such file",
        "sketches/train-0001.png: the file is empty, damaged",
        "outside the image",
        "Duplicate row: subject train-0006",
        "(photo of train-0005 in list 1) have the same content",
        "7 problems",
    ]
    for line, part in zip(result.stdout.splitlines(), expected, strict=True):
        assert part in line
    sheet = np.asarray(Image.open(tmp_path / "out/a.png"))
    assert tuple(sheet[10, 10]) == (176, 0, 32)
    assert sheet[4:124, 115:210].std() > 10


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_further_sheets_replace_only_earlier_sheets(data, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(contact_sheet, "_PER_SHEET", 4)
    first, third = tmp_path / f"case{suffix}", tmp_path / f"case-3{suffix}"
    Image.new("L", (9, 9)).save(third)
    theirs = third.read_bytes()
    refused = check(data.train, "--contact-sheet", first)
    assert refused.exit_code == 2 and f"{third} would be lost" in refused.stderr
    assert third.read_bytes() == theirs and not first.exists()

    third.unlink()
    for _ in range(2):
        assert check(data.train, "--contact-sheet", first).exit_code == 0
    assert len(list(tmp_path.glob("case*"))) == 3


def test_folders(data, tmp_path):
    (tmp_path / "sketches/train-0003.png").unlink()
    folders = "--photos", tmp_path / "photos", "--sketches", tmp_path / "sketches"
    result = check(*folders, "--align", "none")
    assert result.exit_code == 2
    assert "train-0003.png: no sketch" in result.stdout
    assert "9 pairs of 9 subjects: 1 problem." in result.stdout
    for arguments in ([], folders[:2], [data.train, *folders]):
        assert "Give either" in check(*arguments).stderr


def test_one_file_may_serve_several_sketches_or_hold_several_people(drawn, client):
    photo = drawn[0].photo.path
    left = ImageRef(photo, ((20, 50), (50, 50), (35, 85)))
    right = ImageRef(photo, ((120, 50), (150, 50), (135, 85)))
    uses = [("a", left), ("a", left), ("b", right), ("c", right)]
    pairs = [Pair(name, ref, pair.sketch) for (name, ref), pair in zip(uses, drawn, strict=False)]
    assert problems_of([pairs], inspect_images(pairs, client=client)) == [
        f"Duplicate image: {photo} (photo of b), {photo} (photo of c) have the same content."
    ]


def test_a_folder_in_place_of_a_list_names_the_way_out(data):
    result = check(data.train.parent / "photos")
    assert result.exit_code == 2
    assert "--photos DIR --sketches DIR" in result.output


def test_a_picture_that_was_saved_again_is_reported(data, tmp_path):
    train, test = pd.read_csv(data.train), pd.read_csv(data.test)
    Image.open(tmp_path / train.photo[2]).save(tmp_path / test.photo[0], "JPEG", quality=50)
    marks = [name for name in train if name.startswith("photo_")]
    test.loc[0, marks] = train.loc[2, marks]
    test.to_csv(data.test, index=False)
    problem, _ = check(data.train, data.test).stdout.splitlines()
    assert "(photo of train-0002 in list 1)" in problem
    assert problem.endswith(
        "(photo of test-0000 in list 2) are near-identical copies of one picture."
    )
