"""A cluster of hosts on one machine: each has its own network namespace and its own folder.

`head` runs the scheduler and the command, `store` runs MinIO, and each other host a worker. They
speak TLS through a router that leads nowhere else. Run them with tests/systems/run, as root.
"""

import re
import shutil
import sys
import uuid
from pathlib import Path

from tests.cluster.processes import CITP, Programs, wait_until
from tests.failures.controls import Controls
from tests.systems.router import Router

WITH_TLS = Path(__file__).parents[2] / "deploy/with-tls"
S3 = "import sys, fsspec; s3 = fsspec.filesystem('s3'); "


class Host:
    """Its programs see `own` in the place of the network's folder, so hosts share no files."""

    def __init__(self, network, name, number):
        self.network, self.name, self.address = network, name, f"10.77.0.{number}"
        self.own = network.folder / name
        shutil.copytree(network.folder / "keys", self.own)
        (self.own / "tripwire").mkdir()
        self.controls = Controls(self.own / "tripwire")
        script = 'mount --bind "$0" "$1" && hostname "$2" && ip link set lo up && echo up'
        apart = ["unshare", "--net", "--mount", "--uts", "sh", "-c", f"{script} && exec sleep 1d"]
        holder = network.start(*apart, self.own, network.folder, name)
        holder.expect("up\n")
        self.pid = holder.pid

    def start(self, *command, **env):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts"]
        enter += ["env", f"--chdir={self.network.folder}"]
        return self.network.start(*enter, *command, env=self.network.env | env)

    def run(self, *command):
        program = self.start(*command)
        program.succeed(600)
        return program.output()


class Network(Programs):
    def __init__(self, folder, round_trip_ms, n_workers=3):
        super().__init__(folder)
        self.router, self.n_workers = Router(round_trip_ms), n_workers

    def build(self):
        self._make_keys()
        self.enter_context(self.router)
        names = ["store", "head", *(f"worker{i}" for i in range(self.n_workers))]
        hosts = [Host(self, name, number) for number, name in enumerate(names, 1)]
        for host in hosts:
            self.router.plug_in(host.address, host.pid)
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "wire")
            host.run("ip", "link", "set", "wire", "up")
        self.store, self.head, *self.workers = hosts

        minio = ["minio", "server", "data", "--certs-dir=s3", "--address=10.77.0.1:9000"]
        self.store.start(*minio, MINIO_UPDATE="off", MINIO_BROWSER="off").expect("API:")
        self.head.run(sys.executable, "-c", S3 + "s3.mkdir('faces')")
        self.scheduler = self._dask(self.head, "scheduler")
        self.scheduler.expect("Scheduler at: +tls://")
        for host in self.workers:
            tripwire = host.controls.env | {"TRIPWIRE": self.folder / "tripwire"}
            options = ["tls://10.77.0.2:8786", "--nthreads=1", "--memory-limit=4GB"]
            self._dask(host, "worker", *options, **tripwire)
        wait_until(lambda: self.scheduler.output().count("Register worker") == self.n_workers)
        return self

    def upload(self, files):
        """Put local files in the bucket, under the names that are the dictionary's keys."""
        for name, file in files.items():
            copy = self.store.own / "upload" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        self.store.run(sys.executable, "-c", S3 + "s3.put('upload/', 'faces/', recursive=True)")

    def train(self, pairs, model, *options):
        urls = [f"s3://faces/{pairs}", "-o", f"s3://faces/{model}"]
        scheduler = "--scheduler=tls://10.77.0.2:8786"
        return self.head.start(WITH_TLS, *CITP, "train", *urls, scheduler, *options)

    def identity(self, model):
        code = f"import citp_dask; print(citp_dask.Model.load('s3://faces/{model}').identity)"
        return self.head.run(sys.executable, "-c", code).strip()

    def objects(self, prefix):
        return self.store.run(
            sys.executable, "-c", S3 + f"print(*s3.find('faces/{prefix}'))"
        ).split()

    def round_trip_ms(self):
        """As measured: the mean of twenty pings from a worker to the store."""
        output = self.workers[0].run("ping", "-q", "-c20", "-i0.05", self.store.address)
        return float(re.search(r" = [\d.]+/([\d.]+)/", output)[1])

    def train_and_cut_off(self, host, *arguments):
        """Start a training. As the host is about to write samples, its packets begin to vanish."""
        with host.controls.holding("sample-pairs") as held:
            command = self.train(*arguments)
            held()
            self.router.cut_off(host.address)
        return command

    def reconnect(self):
        self.router.cut_off()

    def _make_keys(self):
        keys, secret = self.folder / "keys", f"dummy-{uuid.uuid4().hex}"
        (keys / "s3").mkdir(parents=True)
        certificate = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=store"]
        certificate += ["-addext", "subjectAltName=IP:10.77.0.1", "-keyout", "s3/private.key"]
        self.start("openssl", *certificate, "-out", "s3/public.crt", cwd=keys).succeed()
        self.start(WITH_TLS, "true", env={"CITP_TLS": keys / "tls"}).succeed()
        self.env = {
            **dict.fromkeys(["HOME", "TMPDIR"], self.folder),
            **dict.fromkeys(["MINIO_ROOT_USER", "AWS_ACCESS_KEY_ID"], "dummy-key"),
            **dict.fromkeys(["MINIO_ROOT_PASSWORD", "AWS_SECRET_ACCESS_KEY"], secret),
            "AWS_CA_BUNDLE": self.folder / "s3/public.crt",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": "https://10.77.0.1:9000",
            "CITP_TLS": self.folder / "tls",
            "no_proxy": "*",
        }

    def _dask(self, host, role, *options, **env):
        place = [f"--host={host.address}", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        return host.start(WITH_TLS, sys.executable, "-m", "dask", role, *place, *options, **env)
