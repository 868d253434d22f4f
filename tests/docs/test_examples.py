"""The examples run as they are written, on synthetic faces."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from citp_dask.demo.dataset import write_dataset
from tests.docs.pages import ROOT, blocks


def run(language, script, folder):
    if language == "sh" and os.name != "posix":
        pytest.skip("needs a POSIX shell")
    program = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}[language]
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        [*program, script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def script(page, language):
    return "".join(text for kind, text in blocks(ROOT / page) if kind == language)


@pytest.mark.usefixtures("detector")
def test_the_guide_leads_from_folders_to_the_right_person(tmp_path):
    drawn = write_dataset(tmp_path / "drawn", n_train=16, n_test=6).train.parent
    for side, source in (("photo", "photos"), ("sketch", "sketches")):
        for image in (drawn / source).iterdir():
            folder = tmp_path / image.stem.split("-")[0] / side
            folder.mkdir(parents=True, exist_ok=True)
            image.rename(folder / image.name)
    shutil.copy(tmp_path / "test/sketch/test-0003.png", tmp_path / "witness.png")

    printed = run("sh", script("docs/guide.md", "sh"), tmp_path)
    assert "1  test-0003" in printed
    assert printed.count("1  P130") == 2 and "P130" in (tmp_path / "26-0142.html").read_text()
    assert len((tmp_path / "searches.jsonl").read_text().splitlines()) == 1 + 1 + 3
    assert "test-0003" in (tmp_path / "case.html").read_text()
    assert (tmp_path / "pairs.png").exists() and (tmp_path / "evaluation.html").exists()
    assert "test-0003" in run("python", script("docs/guide.md", "python"), tmp_path)


def test_the_python_pages_examples_follow_on_from_each_other(tmp_path, monkeypatch):
    write_dataset(tmp_path, n_train=16, n_test=6)
    monkeypatch.setenv("CITP_DETECTOR", str(tmp_path / "absent.onnx"))
    checks = """
assert matches.subject[0] == pair.subject
assert matches.score[0] == scores.item() == model.verify(pair.photo, pair.sketch)["score"]
assert codes.shape == (1000, 2)
"""
    run("python", script("docs/python.md", "python") + checks, tmp_path)


def test_the_descriptors_pages_examples_run(tmp_path):
    write_dataset(tmp_path, n_train=12, n_test=4)
    assert "eigenfaces" in run("python", script("docs/descriptors.md", "python"), tmp_path)
