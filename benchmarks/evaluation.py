"""The peak memory of an evaluation with a breakdown, a score file, a report and a saved result.

    python benchmarks/evaluation.py [PEOPLE]

The images are small patches of noise, taken as registered, since the memory does not depend on
what they show. The figure is the rise in the process's peak over an evaluation of 100 people, so
it leaves out the libraries and the model. Linux only.
"""

import re
import sys
import tempfile
from pathlib import Path

import dask
import numpy as np
import pandas as pd
from PIL import Image

import citp_dask as citp

FEW = 100


def write_pairs(folder, people):
    rng, rows = np.random.default_rng(0), []
    for person in range(people):
        pattern = rng.normal(128, 30, (32, 28))
        for side in ("photo", "sketch"):
            pixels = (pattern + rng.normal(0, 30, pattern.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{side}-{person}.png")
        paths = [folder / f"{side}-{person}.png" for side in ("photo", "sketch")]
        rows.append([f"s{person}", *paths, person % 5])
    return pd.DataFrame(rows, columns=["subject", "photo", "sketch", "band"])


def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(people=3000):
    with tempfile.TemporaryDirectory() as name, dask.config.set({"citp.progress": False}):
        folder = Path(name)
        pairs = write_pairs(folder, FEW + people)
        model = citp.train(pairs[:FEW], preset="fast", align="none")
        outputs = {
            "scores": folder / "s.csv",
            "report": folder / "r.html",
            "output": folder / "r.nc",
        }
        citp.evaluate(model, pairs[FEW : 2 * FEW], by="band", **outputs)
        # Training has had its own peak. This lowers the mark to what the process holds now.
        Path("/proc/self/clear_refs").write_text("5")
        before = peak()
        citp.evaluate(model, pairs[FEW:], by="band", **outputs)
        rise = peak() - before
    print(f"{people:,} people: {rise / 1e6:,.0f} MB, {rise / people**2:.1f} bytes a score")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
