"""Every feature through each interface, on a small input and on one ten times as large.

    python benchmarks/features.py PAIRS.csv [--only WORD...]

The list needs 20 times `--small` pairs of different people. "command" is the whole process, which
starts a cluster where it would for a user; "threads" and "cluster" are Python calls, without and
with a running local cluster. Seconds are also given as a multiple of a process that only imports
xarray, zarr, OpenCV and Numba.
"""

import argparse
import logging
import os
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import dask.config
import numpy as np
import pandas as pd
from measuring import CITP, run, timed
from PIL import Image

import citp_dask as citp
from citp_dask.cluster.connect import connect
from citp_dask.evaluation.files import read_result
from citp_dask.inputs.lists import read_pairs

A4_AT_600_DPI = (4961, 7016)
SETTINGS = {
    "wide pattern": "patterns = [{ rings = [2, 4, 6] }]\nforest.n_trees = 1",
    "1,024 leaves": "patterns = [{}]\nforest = { n_trees = 1, n_leaves = 1024 }",
}


def write_inputs(pairs, n, folder):
    folder.mkdir()
    frame = pd.DataFrame([(p.subject, p.photo.path, p.sketch.path) for p in pairs[: 2 * n]])
    frame.columns = ["subject", "photo", "sketch"]
    frame[:n].to_csv(folder / "train.csv", index=False)
    frame[n:].to_csv(folder / "test.csv", index=False)
    frame[n:].drop(columns="sketch").to_csv(folder / "gallery.csv", index=False)
    frame[:10].to_csv(folder / "style.csv", index=False)
    subjects = frame.subject[n:].to_numpy()
    scores = np.random.default_rng(0).normal(size=(n, n)) + 3 * np.eye(n)
    pd.DataFrame(scores, subjects, subjects).to_csv(folder / "scores.csv")
    citp.evaluate_scores(folder / "scores.csv").to_netcdf(folder / "result.nc")
    page, sketch = Image.new("L", A4_AT_600_DPI, 255), Image.open(pairs[n].sketch.path).convert("L")
    page.paste(sketch.resize((2000, 2000 * sketch.height // sketch.width)), (900, 1200))
    page.save(folder / "scan.png")
    for number, text in enumerate(SETTINGS.values()):
        (folder / f"{number}.toml").write_text(text)


def features(folder, out, probe):
    """(name, command line, Python call), in an order in which each finds what it needs."""
    train, test, photos, scan = (
        folder / f for f in ("train.csv", "test.csv", "gallery.csv", "scan.png")
    )
    model, gallery, page = out / "default.zarr", out / "gallery.zarr", out / "page.html"
    style, scores, result = (folder / f for f in ("style.csv", "scores.csv", "result.nc"))
    photo, sketch = probe.photo.path, probe.sketch.path

    def training(name, preset, config=None):
        store, more = out / f"{name}.zarr", ["--config", config] if config else []
        command = ["train", train, "-o", store, "--preset", preset, *more]
        return (
            f"train, {name}",
            command,
            lambda: citp.train(train, preset, config=config).save(store),
        )

    def search(*args, **options):
        return citp.Gallery.open(gallery).search(*args, **options)

    yield "check", ["check", train], None
    yield from (training(preset, preset) for preset in ("default", "paper", "fast"))
    yield from (training(name, "paper", folder / f"{i}.toml") for i, name in enumerate(SETTINGS))
    yield "load a model", ["info", model], partial(citp.Model.load, model)
    evaluate = partial(citp.evaluate, model, test)
    yield "evaluate", ["evaluate", model, test], evaluate
    yield (
        "evaluate, report",
        ["evaluate", model, test, "--report", page],
        partial(evaluate, report=page),
    )
    yield "evaluate scores", ["evaluate-scores", scores], partial(citp.evaluate_scores, scores)
    yield (
        "compare",
        ["compare", result, result],
        lambda: citp.compare(read_result(result), read_result(result)),
    )
    yield (
        "experiment, figure5",
        ["experiment", "figure5", "--split", train, test, "-o", out / "study"],
        partial(citp.experiment, "figure5", splits=[(train, test)]),
    )
    for name in ("enroll", "enroll, unchanged"):
        yield (
            name,
            ["enroll", model, photos, "-o", gallery],
            lambda: citp.Gallery.create(gallery, citp.Model.load(model), True).enroll(photos),
        )
    yield "search", ["search", gallery, sketch], partial(search, sketch)
    yield "search, A4 scan", ["search", gallery, scan], partial(search, scan)
    for name, value in {"style": style, "ignore": "hair"}.items():
        command = ["search", gallery, sketch, f"--{name}", value]
        yield f"search, {name}", command, partial(search, sketch, **{name: value})
    yield (
        "search, report",
        ["search", gallery, sketch, "--report", page],
        partial(search, sketch, report=page),
    )
    yield (
        "verify",
        ["verify", model, photo, sketch],
        lambda: citp.Model.load(model).verify(photo, sketch),
    )
    yield (
        "remove",
        ["remove", gallery, probe.subject],
        lambda: citp.Gallery.open(gallery).remove(probe.subject),
    )


def first_run(folder, probe):
    """What compiling adds, with an empty cache."""
    model = folder / "command" / "default.zarr"
    commands = {
        "verify, first run": ["verify", model, probe.photo.path, probe.sketch.path],
        "train, fast, first run": [
            "train",
            folder / "train.csv",
            "-o",
            folder / "first.zarr",
            "--preset=fast",
        ],
    }
    for name, command in commands.items():
        yield name, run("env", f"NUMBA_CACHE_DIR={folder / name}", *CITP, *command).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs")
    parser.add_argument("--small", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=[""], help="features whose names have a word")
    options, times = parser.parse_args(), {}
    pairs, wanted = read_pairs(options.pairs), [*options.only, "train, default"]
    logging.disable(logging.WARNING)
    dask.config.set({"citp.progress": False})
    bare = min(
        run(sys.executable, "-c", "import xarray, zarr, cv2, numba").seconds for _ in range(5)
    )
    with tempfile.TemporaryDirectory() as name:
        sizes = {n: Path(name) / str(n) for n in (options.small, 10 * options.small)}
        for n, folder in sizes.items():
            write_inputs(pairs, n, folder)
        for interface in ("command", "threads", "cluster"):
            with connect() if interface == "cluster" else nullcontext():
                citp.train(pairs[:10], "fast")  # loads the compiled code
                for n, folder in sizes.items():
                    (folder / interface).mkdir()
                    for feature, command, call in features(folder, folder / interface, pairs[n]):
                        step = partial(run, *CITP, *command, ok=(0, 2) if call is None else (0,))
                        step = step if interface == "command" else call
                        if step and any(word in feature for word in wanted):
                            seconds = times.setdefault(feature, {})[interface, n] = timed(step)[0]
                            print(f"{interface}, {n}, {feature}: {seconds:.2f}", file=sys.stderr)
        key = "command", options.small
        times["start-up (--version)"] = {key: run(*CITP, "--version").seconds}
        times |= {f: {key: s} for f, s in first_run(sizes[options.small], pairs[options.small])}
    table = pd.DataFrame.from_dict(times, orient="index")
    print(f"Seconds on {os.cpu_count()} cores\n{table.round(2).to_string(na_rep='')}")
    print(
        f"\nAs multiples of the bare import, {bare:.2f} s",
        (table / bare).round(1).to_string(na_rep=""),
        sep="\n",
    )


if __name__ == "__main__":
    main()
