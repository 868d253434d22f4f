import subprocess
import sys

from citp_dask.demo.dataset import write_dataset

TRAIN = """
import sys
from citp_dask.cli.main import main

main(["train", sys.argv[1], "-o", "model.zarr", "--preset=fast"], standalone_mode=False)
print("Slow imports:", sorted({"distributed", "bokeh", "matplotlib"} & sys.modules.keys()))
"""


def test_a_small_training_starts_no_cluster_and_still_has_a_dashboard(tmp_path):
    command = [sys.executable, "-c", TRAIN, write_dataset(tmp_path, 12, 1).train]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Saved model.zarr" in done.stdout and "Slow imports: []" in done.stdout
    assert "Dashboard: http://127.0.0.1:" in done.stderr
