import os
import subprocess
import sys

import pytest

from citp_dask import Gallery, Model
from citp_dask.demo.tour import N_TEST, free_folder


def test_the_demo_runs_with_no_detector_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "my files"
    out.mkdir()
    (out / "search.html").write_text("mine")
    environment = os.environ | {"CITP_DETECTOR": str(tmp_path / "absent.onnx")}
    command = [sys.executable, "-m", "citp_dask", "demo", "--out", out, "--workers", "2"]
    run = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert "synthetic" in run.stdout.splitlines()[0]
    assert "1  test-0000" in run.stdout
    assert "Dashboard: http://127.0.0.1:" in run.stderr
    assert (out / "search.html").read_text() == "mine"
    assert "test-0000" in (out / "run-2/search.html").read_text()
    assert "Rank 1" in (out / "run-2/evaluation.html").read_text()
    gallery = Gallery.open(out / "run-2/gallery.zarr")
    assert gallery.info()["subjects"] == N_TEST
    assert gallery.model.identity == Model.load(out / "run-2/model.zarr").identity


@pytest.mark.posix
def test_each_run_gets_a_folder_where_it_overwrites_nothing(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert free_folder(tmp_path) == tmp_path
    (tmp_path / "faces").mkdir()
    assert free_folder(tmp_path) == tmp_path / "run-2"
    (tmp_path / "run-2/search.html").symlink_to("elsewhere")
    assert free_folder(tmp_path) == tmp_path / "run-3"
