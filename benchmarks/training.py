"""Tree and model training beside a plain NumPy tree, LightGBM, faiss and the floor, in one run.

    python benchmarks/training.py PAIRS.csv --yardstick plain_citp.py

The yardstick is a script that takes two .npy files of paired vectors, grows one tree, and prints
{"seconds": ..., "mutual_information": ...}. Without it the other figures stand alone.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import lightgbm
import numpy as np
from dask.utils import key_split
from distributed import get_task_stream
from measuring import CITP, run, timed
from sklearn.metrics import mutual_info_score
from threadpoolctl import threadpool_limits

import citp_dask as citp
from citp_dask.cluster.connect import connect

TREES, SEEDS = 5, (0, 1, 2)
CORES = os.cpu_count()


def forest(sides):
    """Median seconds a tree over the seeds, mean information, and the last fit's task times."""
    with connect() as client:
        citp.CITPForest(2, 32).fit(*(x[:200_000] for x in sides))  # loads the compiled code
        fits = [timed(citp.CITPForest(TREES, random_state=seed).fit, *sides) for seed in SEEDS]
        with get_task_stream(client) as stream:
            citp.CITPForest(TREES, random_state=0).fit(*sides)
    steps = {}
    for task in stream.data:
        for part in task["startstops"]:
            name = key_split(task["key"]) if part["action"] == "compute" else part["action"]
            steps[name] = steps.get(name, 0) + (part["stop"] - part["start"]) / TREES
    information = [
        mutual_info_score(photo, sketch)
        for _, fit in fits
        for photo, sketch in zip(
            fit.encode(sides[0], "photo").T, fit.encode(sides[1], "sketch").T, strict=True
        )
    ]
    return [seconds / TREES for seconds, _ in fits], np.mean(information), steps, fits[0][1]


def floor(sides, fit):
    """The time to read all rows at each level, and to sum all agreeing pairs' covariance."""
    tree = fit.trees_[0]
    rounded = [rounding.apply(x) for rounding, x in zip(fit.roundings_, sides, strict=True)]
    rows, depth = np.hstack(rounded), int(np.log2(tree.n_leaves))
    # Agreement falls about geometrically from the root to the leaves.
    kept = (tree.encode(rounded[0], "photo") == tree.encode(rounded[1], "sketch")).mean()
    passes = sum(kept ** (level / depth) for level in range(depth + 1))

    def covariance(part):
        for start in range(0, len(part), 1024):
            block = part[start : start + 1024].astype(np.float32)
            block.T @ block

    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        parts = np.array_split(rows, CORES)
        summing, reading = (
            timed(lambda f: list(pool.map(f, parts)), f)[0] for f in (covariance, np.max)
        )
    return passes * summing + depth * reading


def boosted_tree(photo, sketch):
    options = {"num_leaves": 256, "verbose": -1, "objective": "regression"}
    return lightgbm.train(
        options, lightgbm.Dataset(np.hstack([photo, sketch[:, 1:]]), sketch[:, 0]), 1
    )


def k_means(photo, sketch):
    codebook = faiss.Kmeans(photo.shape[1], 256)
    codebook.train(photo)
    return [codebook.assign(x) for x in (photo, sketch)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs")
    parser.add_argument("--yardstick")
    parser.add_argument("--pairing", default="flow", help="none pairs pixels in place")
    parser.add_argument("--presets", nargs="*", default=["paper", "default", "fast"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples = citp.write_samples(
            options.pairs, folder / "samples.zarr", rings=[2], pairing=options.pairing
        )
        sides = [samples[side].values / np.float32(127) for side in ("photo", "sketch")]
        print(f"{len(sides[0]):,} pairs of {sides[0].shape[1]} features, {CORES} cores")
        plain = {"seconds": np.nan, "mutual_information": np.nan}
        if options.yardstick:
            files = [folder / "photo.npy", folder / "sketch.npy"]
            for file, x in zip(files, sides, strict=True):
                np.save(file, x)
            plain = json.loads(run(sys.executable, options.yardstick, *files).output)

        def show(what, seconds, more=""):
            ratio = plain["seconds"] / seconds
            print(f"{what:28}{seconds:8.2f} s {ratio:7.1f} x the yardstick  {more}", flush=True)

        show("yardstick, one tree", plain["seconds"], f"{plain['mutual_information']:.4f} nats")
        times, information, steps, fit = forest(sides)
        share = information / plain["mutual_information"]
        runs = ", ".join(f"{seconds:.2f}" for seconds in times)
        show(
            "CITPForest, a tree", np.median(times), f"{information:.4f} nats, {share:.1%} ({runs})"
        )
        on_threads = [timed(citp.CITPForest(TREES, random_state=s).fit, *sides)[0] for s in SEEDS]
        show("the same on threads", np.median(on_threads) / TREES)
        print("  worker seconds a tree:", {step: round(s, 3) for step, s in steps.items()})
        show("floor on all rows", floor(sides, fit))
        show("LightGBM, 256 leaves", timed(boosted_tree, *sides)[0])
        show("faiss k-means, 256 centres", timed(k_means, *sides)[0])
        for preset in options.presets:
            model = folder / f"{preset}.zarr"
            result = run(*CITP, "train", options.pairs, "-o", model, "--preset", preset)
            size = sum(file.stat().st_size for file in model.rglob("*") if file.is_file())
            memory = f"peak {result.peak_bytes / 1e9:.2f} GB, model {size / 1e6:.0f} MB"
            show(f"citp train --preset {preset}", result.seconds, memory)


if __name__ == "__main__":
    main()
