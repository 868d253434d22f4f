"""`citp train` across hosts, with TLS, S3 and no shared folder: the cost of delay and of a loss.

    tests/systems/run python -m benchmarks.network PAIRS.csv

The hosts are network namespaces of this machine, and share its cores. Packets take the same way
with and without delay. The list's images must lie under its own folder.
"""

import argparse
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from tests.systems.hosts import Network


@contextmanager
def network(options, round_trip_ms):
    table = pd.read_csv(options.pairs)
    files = {name: options.pairs.parent / name for name in {*table.photo, *table.sketch}}
    with (
        tempfile.TemporaryDirectory() as folder,
        Network(Path(folder), round_trip_ms, options.workers) as hosts,
    ):
        table.head(12).to_csv(few := Path(folder, "few.csv"), index=False)
        hosts.build().upload(files | {"pairs.csv": options.pairs, "few.csv": few})
        # So that the workers have imported the package and loaded its kernels.
        hosts.train("few.csv", "few.zarr", f"--preset={options.preset}").succeed(600)
        yield hosts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--workers", type=int, default=2, help="hosts with one worker each")
    parser.add_argument("--round-trip", type=int, default=10, help="even milliseconds")
    parser.add_argument("--no-loss", action="store_true", help="cut no host off")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the hosts are stopped
    job, results = ("pairs.csv", "model.zarr", f"--preset={options.preset}"), []
    cases = [(0, None), (options.round_trip, None)]
    cases += [] if options.no_loss else [(options.round_trip, t) for t in ("a minute", "good")]
    for round_trip, cut in cases:
        with network(options, round_trip) as hosts:
            measured, start = hosts.round_trip_ms(), time.time()
            command = hosts.train_and_cut_off(hosts.workers[0], *job) if cut else hosts.train(*job)
            if cut == "a minute":
                time.sleep(60)
                hosts.reconnect(hosts.workers[0])
            command.succeed(3600)
            seconds = command.log.stat().st_mtime - start  # it may have ended during the minute
            results.append((seconds, hosts.identity("model.zarr")))
        loss = f", a host cut off for {cut}" if cut else ""
        model = "the same model" if results[-1][1] == results[0][1] else "ANOTHER MODEL"
        ratio = seconds / results[0][0]
        print(f"Round trip {measured:.1f} ms{loss}: {seconds:.1f} s ({ratio:.2f} x), {model}")


if __name__ == "__main__":
    main()
