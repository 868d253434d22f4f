"""Run a citp command on MPI ranks: a scheduler, the command, and workers. See mpi.sbatch."""

import os

import dask_mpi
from distributed.system import MEMORY_LIMIT
from mpi4py import MPI

from citp_dask.cli.main import main as citp


def memory_of_a_rank() -> int:
    """In bytes. Dask divides memory by the cores that it sees, and a bound rank sees only one."""
    ranks_on_node = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED).size
    if per_core := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        return per_core * 2**20 * int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    return (int(os.environ.get("SLURM_MEM_PER_NODE", 0)) * 2**20 or MEMORY_LIMIT) // ranks_on_node


if __name__ == "__main__":
    dask_mpi.initialize(
        interface=os.environ.get("CITP_INTERFACE"),
        protocol="tls",
        memory_limit=memory_of_a_rank(),
        dashboard_address="127.0.0.1:8787",
        worker_options={"dashboard_address": "127.0.0.1:0"},
    )
    citp(prog_name="citp")
