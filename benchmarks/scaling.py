"""How forest training scales with samples, memory and workers.

    python benchmarks/scaling.py PAIRS.csv [forests] [samples] [memory] [workers] [waves]

`forests` grows the five of the `paper` preset. The other parts take its ring-2 samples. Larger sets
repeat them, each time with the signs of other features flipped, so that no two copies are the same.
Scheduler, workers and client are separate processes.
"""

import argparse
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import dask.config
import numpy as np
import psutil
from distributed import Client

import citp_dask as citp
from citp_dask import CITPForest
from citp_dask.cluster.job import Job
from citp_dask.config import ForestSettings
from citp_dask.storage.arrays import create_array, write_rows
from citp_dask.storage.stores import open_group
from citp_dask.trees.growth import grow_forest, order_of_work
from citp_dask.trees.rounding import ArraySamples, Rounding

CHUNK_ROWS = 64_000
SIDES = ("photo", "sketch")
MB = 1e6
PAPER_RINGS = [2], [1], [3], [1, 2], [2, 4]
BLOCK_TASKS = {"read-pairs", "route-pairs", "count-codes", "sum-covariances", "count-candidates"}


def in_another_process(function, *arguments):
    """So that this one's memory shows training alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def write_patterns(pairs, folder, count):
    for number, rings in enumerate(PAPER_RINGS[:count]):
        citp.write_samples(pairs, folder / str(number), rings=rings, work=folder / "work")


def write_copies(source, store, rows, copies):
    group = open_group(store, "w")
    for side in SIDES:
        rounded = open_group(source)[side][:rows]
        whole = len(rounded) // CHUNK_ROWS * CHUNK_ROWS
        rounded = rounded[:whole]
        shape = (copies * whole, rounded.shape[1])
        array = create_array(group, side, shape, np.int8, ["pair", "feature"], CHUNK_ROWS)
        for copy in range(copies):
            signs = np.where(copy >> np.arange(shape[1]) & 1, -1, 1).astype(np.int8)
            write_rows(array, copy * whole, rounded * signs)


@contextmanager
def samples(options, copies=1, rows=None):
    with tempfile.TemporaryDirectory() as store:
        in_another_process(write_copies, options.folder / "0", store, rows or options.rows, copies)
        yield [open_group(store)[side] for side in SIDES]


@contextmanager
def cluster(options, workers, memory_limit="auto"):
    """Single-threaded workers that have loaded the compiled kernels."""
    env = {**os.environ, "DASK_LOGGING__DISTRIBUTED": "error"}
    env["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"

    def start(role, *arguments):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, f"--scheduler-file={file}", *loopback]
        process = stack.enter_context(subprocess.Popen([*command, *arguments], env=env))
        stack.callback(process.kill)

    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")
        start("scheduler", "--port=0")
        client = stack.enter_context(Client(scheduler_file=str(file)))
        for _ in range(workers):
            start("worker", "--no-nanny", "--nthreads=1", f"--memory-limit={memory_limit}")
        client.wait_for_workers(workers, timeout=300)
        with samples(options, rows=CHUNK_ROWS) as few:
            client.run(warm_up, *few)
            CITPForest(n_trees=1, n_leaves=4).fit(*few)
        yield client


def warm_up(photo, sketch):
    with Job() as job:
        rows = ArraySamples((photo, sketch), (Rounding(), Rounding()))
        grow_forest(job, rows, ForestSettings(n_trees=1, n_leaves=4), seed=0)


def fit(pair, n_trees=5):
    """Seconds, the client's peak memory, and the forest."""
    process, done, peaks = psutil.Process(), threading.Event(), []

    def watch_memory():
        while not done.wait(0.02):
            peaks.append(process.memory_info().rss)

    threading.Thread(target=watch_memory, daemon=True).start()
    start = time.perf_counter()
    forest = CITPForest(n_trees=n_trees, random_state=0).fit(*pair)
    seconds = time.perf_counter() - start
    done.set()
    return seconds, max(peaks), forest


def paper_forests(options):
    """Several at once, as training grows them."""
    groups = [open_group(options.folder / str(number)) for number in range(len(PAPER_RINGS))]
    sources = [ArraySamples((g["photo"], g["sketch"]), (Rounding(),) * 2) for g in groups]

    def grow(client, at_once):
        start, cpu = time.perf_counter(), client.run_on_scheduler(time.process_time)
        with Job(client) as job:
            drivers = [
                partial(grow_forest, job, sources[i], ForestSettings(), i, str(i), at_once, share)
                for i, share in order_of_work([source.shape[1] for source in sources]).items()
            ]
            job.concurrently(drivers, at_once, "grow forests")
        return time.perf_counter() - start, client.run_on_scheduler(time.process_time) - cpu

    seconds = {}
    for workers in (1, 2):
        with cluster(options, workers) as client:
            seconds[workers], cpu = min(grow(client, workers + 1) for _ in range(options.repeats))
        print(f"25 trees, {workers} workers: {seconds[workers]:.1f} s, scheduler CPU {cpu:.2f} s")
    print(f"Two workers are {seconds[1] / seconds[2]:.2f} times as fast as one")


def more_samples(options):
    results = []
    with cluster(options, 2):
        for copies in (1, options.copies):
            with samples(options, copies) as pair:
                seconds, memory, _ = fit(pair)
                print(f"{pair[0].shape[0]:,} pairs: {seconds:.2f} s, client {memory / MB:.0f} MB")
                results.append(seconds)
    print(f"{options.copies} times the samples take {results[1] / results[0]:.1f} times as long")


def little_memory(options):
    def peak():
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    with samples(options, options.copies) as pair:
        size = sum(side.nbytes for side in pair)
        with cluster(options, 2, memory_limit=size // 4) as client:
            seconds, _, forest = fit(pair)
            print(
                f"{size / MB:.0f} MB of samples on 2 workers limited to {size / 4 / MB:.0f} MB "
                f"each: {seconds:.1f} s, {forest.mutual_information_.mean():.3f} nats a tree, "
                f"largest worker {max(client.run(peak).values()) / MB:.0f} MB"
            )


def two_workers(options):
    for copies, repeats in ((1, options.repeats), (options.copies, 1)):
        seconds = {}
        with samples(options, copies) as pair:
            for workers in (1, 2):
                with cluster(options, workers):
                    for n_trees in (5, 1):
                        times = [fit(pair, n_trees)[0] for _ in range(repeats)]
                        seconds[workers, n_trees] = min(times)
        for n_trees in (5, 1):
            one, two = seconds[1, n_trees], seconds[2, n_trees]
            size = f"{pair[0].shape[0]:,} pairs, {n_trees} trees"
            print(f"{size}: 1 worker {one:.2f} s, 2 workers {two:.2f} s, ratio {one / two:.2f}")


def cost_of_a_wave(options):
    """Counts and CPU times, which hold even when the workers outnumber the cores."""

    def scheduler_totals(dask_scheduler):
        spans = dask_scheduler.extensions["spans"].spans.values()
        waves = sum(span.name[-1].startswith("wave") for span in spans)
        return waves, dask_scheduler.n_tasks, time.process_time()

    def worker_totals(dask_worker):
        seconds = [0, 0]
        for key, value in dask_worker.digests_total.items():
            if key[0] == "execute" and key[-2:] == ("thread-cpu", "seconds"):
                seconds[key[-3] not in BLOCK_TASKS] += value
        return dask_worker.transfer_outgoing_bytes_total, *seconds

    def totals(client):
        workers = np.sum(list(client.run(worker_totals).values()), axis=0)
        return np.array([*client.run_on_scheduler(scheduler_totals), *workers])

    print("Per wave, with CPU times in ms:")
    print("| Workers | Tasks | MB moved | Scheduler | Block tasks | Node tasks |")
    with samples(options, options.wave_copies) as pair:
        for workers in options.wave_workers:
            with cluster(options, workers, memory_limit="4GB") as client:
                before = totals(client)
                fit(pair)
                after = totals(client) - before
            _, tasks, scheduler, moved, blocks, nodes = after / after[0]
            row = workers, tasks, moved / MB, 1000 * scheduler, 1000 * blocks, 1000 * nodes
            print("|", " | ".join(f"{value:.0f}" for value in row), "|", flush=True)


PARTS = {
    "forests": paper_forests,
    "samples": more_samples,
    "memory": little_memory,
    "workers": two_workers,
    "waves": cost_of_a_wave,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--rows", type=int, help="use only the samples' first rows")
    parser.add_argument("--copies", type=int, default=10, help="in the larger set")
    parser.add_argument("--repeats", type=int, default=3, help="the best counts")
    parser.add_argument("--wave-copies", type=int, default=10, help="fewer grow whole trees")
    parser.add_argument("--wave-workers", type=int, nargs="+", default=[2, 16])
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the clusters are stopped
    dask.config.set({"citp.progress": False})
    parts = [PARTS[name] for name in options.parts or PARTS]
    with tempfile.TemporaryDirectory() as folder:
        options.folder, count = Path(folder), len(PAPER_RINGS) if paper_forests in parts else 1
        in_another_process(write_patterns, options.pairs, options.folder, count)
        for part in parts:
            part(options)


if __name__ == "__main__":
    main()
