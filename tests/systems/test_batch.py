"""The Slurm and MPI recipes, on a real Slurm."""

import re
import subprocess
import sys
from pathlib import Path

from distributed.system import MEMORY_LIMIT

from citp_dask import Model
from tests.cluster.processes import listening, wait_until
from tests.failures.controls import Controls

ROOT = Path(__file__).parents[2]


def test_slurm_workers_train_through_a_cancelled_job(slurm, programs, demo_data, model, tmp_path):
    def jobs(states):
        return slurm("squeue", "--noheader", f"--states={states}", "--format=%i")

    recipe = [ROOT / "deploy/slurm.py", "--interface=lo", "--jobs=2", "--minutes=10"]
    train = ["train", demo_data.train, "-o", tmp_path / "model.zarr", "--preset=fast"]
    (tmp_path / "tripwire").mkdir()
    controls = Controls(tmp_path / "tripwire")
    site = {
        "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": ["--resources=site=1"],
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": {"port": 8999},
    }
    with controls.holding("grow-trees") as held:
        command = programs.start(
            sys.executable, *recipe, *train, cwd=tmp_path, env=controls.env | site
        )
        held()
        first = jobs("running")
        script = slurm("scontrol", "write", "batch_script", first[0], "-")
        slurm("scancel", *first)
    address = command.expect(r"workers to join the scheduler at (tls://\S+)\.")[1]
    assert {host for host, _ in listening([command])} == {"127.0.0.1"}

    # Without the key, nobody gives the scheduler work.
    stranger = programs.citp(*train[:3], tmp_path / "other.zarr", "--scheduler", address)
    assert stranger.wait(60) == 2 and "TLS" in stranger.output()

    command.succeed(180)
    assert {"--lifetime=480s", "--resources=site=1"} <= set(script) and address.endswith(":8999")
    assert set(first) <= set(jobs("cancelled")) and set(jobs("all")) > set(first)
    assert "Workers: down from" in command.output()
    assert Model.load(tmp_path / "model.zarr").identity == model.identity
    wait_until(lambda: not jobs("pending,running"))


def test_the_scheduler_needs_no_interface_of_the_workers(slurm, programs):
    recipe = [sys.executable, ROOT / "deploy/slurm.py", "--interface=ib0"]
    for more in ([], ["--scheduler-interface=lo"]):
        programs.start(*recipe, *more, "train", "--help").succeed()


def test_mpi_ranks_train_in_a_batch_job(slurm, demo_data, model, tmp_path, monkeypatch):
    monkeypatch.setenv("CITP_INTERFACE", "lo")
    monkeypatch.setenv("DASK_LOGGING__DISTRIBUTED", "info")
    log = tmp_path / "mpi.log"
    batch = ["sbatch", "--ntasks=4", f"--chdir={ROOT}", f"--output={log}"]
    train = ["train", demo_data.train, "-o", tmp_path / "model.zarr", "--preset=fast"]
    job = slurm(*batch, ROOT / "deploy/mpi.sbatch", *train)[-1]
    wait_until(lambda: not slurm("squeue", "--noheader"))
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job), log.read_text()

    assert len(set(re.findall(r"Start worker at:\s+(tls://\S+)", log.read_text()))) == 2
    assert re.findall(r"Memory:\s+(.*)", log.read_text()) == ["4.00 GiB"] * 2
    assert "tcp://" not in log.read_text()
    assert Model.load(tmp_path / "model.zarr").identity == model.identity


def test_ranks_that_are_bound_to_a_core_share_the_memory(private_host):
    code = "import mpi; print(mpi.memory_of_a_rank())"
    ranks = ["mpiexec", "-n", "3", "taskset", "--cpu-list", "0", sys.executable, "-c", code]
    limits = subprocess.check_output(ranks, cwd=ROOT / "deploy", text=True)
    assert re.sub(r"\s", "", limits) == str(MEMORY_LIMIT // 3) * 3
