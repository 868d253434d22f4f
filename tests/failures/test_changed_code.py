import os
import shutil
import subprocess
import sys
from pathlib import Path

import citp_dask


def test_a_changed_constant_changes_the_work_stores_keys(tmp_path):
    package = Path(citp_dask.__file__).parent
    shutil.copytree(package, tmp_path / "citp_dask", ignore=shutil.ignore_patterns("__pycache__"))
    command = [sys.executable, "-c", "from citp_dask.training.work import digest; print(digest(1))"]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONSAFEPATH"}

    def key():
        return subprocess.check_output(command, cwd=tmp_path, env=environment)

    before = key()
    assert key() == before
    with open(tmp_path / "citp_dask/matching/subspace.py", "a") as file:
        file.write("WHITENING_FLOOR = 0.5\n")
    assert key() != before
