"""Tests against real Slurm, MPI, Kubernetes and S3 servers. `tests/systems/run` runs them."""

import os
import socket
import subprocess
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster.processes import Programs, free_port, wait_until

FOLDER = Path(__file__).parent
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=20000
PartitionName=debug Nodes=ALL Default=YES State=UP
"""


def pytest_configure(config):
    config.addinivalue_line("markers", "systems: needs real servers; see tests/systems/run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    ours = [item for item in items if FOLDER in item.path.parents]
    for item in ours:
        item.add_marker("systems")
        if config.option.markexpr != "systems":
            reason = "a systems test needs servers or a package index; see docs/clusters.md#tests"
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("minio"), free_port()
    key, secret = "dummy-key-" + uuid.uuid4().hex[:8], "dummy-secret-" + uuid.uuid4().hex
    settings = {
        "MINIO_ROOT_USER": key,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder),
    }
    with Programs(folder) as programs:
        command = ["minio", "server", folder / "data", "--address", f"127.0.0.1:{port}"]
        programs.start(*command, env=settings).expect("API:")
        yield SimpleNamespace(
            folder=folder / "data",
            env={
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "no_proxy": "127.0.0.1",
            },
        )


@pytest.fixture
def minio(minio_server, monkeypatch):
    """The URL of a new bucket. This process and those that it starts have the credentials."""
    import s3fs

    for name, value in minio_server.env.items():
        monkeypatch.setenv(name, value)
    bucket = f"test-{uuid.uuid4().hex[:8]}"
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir(bucket)
    return f"s3://{bucket}"


@pytest.fixture
def private_host(tmp_path, monkeypatch):
    """These servers take fixed ports and run any job, so they never start on a real network."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("needs the private network of tests/systems/run")
    monkeypatch.setenv("CITP_TLS", str(tmp_path / "tls"))


@pytest.fixture
def slurm(private_host, programs, tmp_path, monkeypatch):
    """A function that runs a Slurm command and returns the words of its output."""
    folder = tmp_path / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
    paths = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
    programs.start("munged", "--foreground", "--force", *paths)
    wait_until((folder / "munge.sock").exists)
    programs.start("slurmctld", "-D", "-c")
    programs.start("slurmd", "-D")

    def run(*command):
        return subprocess.check_output(list(map(str, command)), text=True).split()

    wait_until(lambda: run("sinfo", "--noheader", "--format=%t") == ["idle"])
    yield run
    run("scancel", "--name=citp")
    wait_until(lambda: not run("squeue", "--noheader"))
