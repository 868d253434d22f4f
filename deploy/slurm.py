"""Run a citp command on Slurm workers that come and go with the work, over TLS.

    python deploy/slurm.py --queue normal --jobs 32 train pairs.csv -o model.zarr

This process is the scheduler, so compute nodes must reach its host. An account and other site
settings go in Dask's own ~/.config/dask/jobqueue.yaml; its worker-extra-args and
scheduler-options are added to those below, and win over them.
"""

import argparse
import os
import socket
import sys
from pathlib import Path
from typing import Any

import dask.config
from dask_jobqueue import SLURMCluster
from distributed import Security

from citp_dask.cli.main import main as citp


def scheduler_options(interface: str | None) -> dict[str, Any]:
    """A login node may lack the workers' interface, so the scheduler has a place of its own."""
    options = {"dashboard_address": "127.0.0.1:8787", "allowed_failures": 10}
    options |= dask.config.get("jobqueue.slurm.scheduler-options", None) or {}
    if interface:
        return options | {"interface": interface, "host": None}
    if not options.keys() & {"host", "interface"}:
        options["host"] = socket.gethostname()
    return options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queue", help="the Slurm partition")
    parser.add_argument("--interface", help="the workers' network, such as ib0")
    parser.add_argument("--scheduler-interface", help="this host's network towards the workers")
    parser.add_argument("--jobs", type=int, default=16, help="most workers, one core each")
    parser.add_argument("--memory", default="4GB", help="of each worker")
    parser.add_argument("--minutes", type=int, default=60, help="each worker's walltime")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a citp command")
    options = parser.parse_args()

    if not Security().require_encryption:
        with_tls = Path(__file__).with_name("with-tls")
        os.execv(with_tls, [with_tls, sys.executable, *sys.argv])

    walltime = 60 * options.minutes
    with SLURMCluster(
        queue=options.queue,
        interface=options.interface,
        # One process a job: Dask replaces a lost job only when it held a single worker.
        cores=1,
        memory=options.memory,
        walltime=str(options.minutes),
        protocol="tls://",
        job_name="citp",
        # Workers hand over their results and leave before Slurm would kill them, not all at once.
        worker_extra_args=[
            f"--lifetime={0.8 * walltime:.0f}s",
            f"--lifetime-stagger={0.05 * walltime:.0f}s",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            *(dask.config.get("jobqueue.slurm.worker-extra-args", None) or []),
        ],
        scheduler_options=scheduler_options(options.scheduler_interface),
    ) as cluster:
        # A wave is short, so ask for workers on little work, and keep them through a minute's lull.
        cluster.adapt(maximum_jobs=options.jobs, target_duration="100ms", wait_count=60)
        patience = dask.config.get("citp.worker-timeout", "12h")  # a queue can be long
        dask.config.set(
            {"scheduler-address": cluster.scheduler_address, "citp.worker-timeout": patience}
        )
        citp(options.command, prog_name="citp")


if __name__ == "__main__":
    main()
