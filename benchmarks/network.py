"""`citp train` across hosts, with TLS, S3 and no shared folder: what a round trip's delay costs.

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
from statistics import fmean

import pandas as pd

from tests.systems.hosts import Network


@contextmanager
def network(pairs, preset, n_workers):
    table = pd.read_csv(pairs)
    files = {name: pairs.parent / name for name in {*table.photo, *table.sketch}}
    with tempfile.TemporaryDirectory() as folder, Network(Path(folder), 0, n_workers) as hosts:
        table.head(12).to_csv(few := Path(folder, "few.csv"), index=False)
        hosts.build().upload(files | {"pairs.csv": pairs, "few.csv": few})
        # So that the workers have imported the package and loaded its kernels.
        hosts.train("few.csv", "few.zarr", f"--preset={preset}").succeed(600)
        yield hosts


def compare(hosts, preset, round_trips):
    times, identities = {}, set()
    for number, round_trip in enumerate(round_trips):
        hosts.router.round_trip_ms = round_trip
        measured, hosts.router.bytes = hosts.round_trip_ms(), 0
        start = time.perf_counter()
        hosts.train("pairs.csv", f"{number}.zarr", f"--preset={preset}").succeed(3600)
        seconds, sent = time.perf_counter() - start, hosts.router.bytes
        times.setdefault(round_trip, []).append(seconds)
        identities.add(hosts.identity(f"{number}.zarr"))
        print(f"Round trip {measured:.1f} ms: {seconds:.1f} s, {sent / 1e6:.0f} MB", flush=True)
    for round_trip, each in times.items():
        print(
            f"{round_trip:g} ms: {fmean(each) / fmean(times[round_trips[0]]):.2f} times the first"
        )
    print("The same model every time" if len(identities) == 1 else "THE MODELS DIFFER")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--workers", type=int, default=2, help="hosts with one worker each")
    parser.add_argument(
        "--round-trips", type=float, nargs="+", default=[0, 10, 10, 0], help="in ms"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the hosts are stopped
    with network(options.pairs, options.preset, options.workers) as hosts:
        compare(hosts, options.preset, options.round_trips)


if __name__ == "__main__":
    main()
