"""The default preset on each face data set and across them, from the raw files.

    python benchmarks/accuracy.py DATA OUT

DATA has the folders cufsf, cufs and fs2k, each with pairs.csv, train-N.csv and test-N.csv.
Models and figures are kept in OUT, so a second run does only what is missing.
"""

import argparse
import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import dask.config
import pandas as pd
from occlusions import tight
from PIL import Image

import citp_dask as citp
from citp_dask.cluster.connect import connect
from citp_dask.inputs.lists import read_pairs

SETS = ("cufsf", "fs2k", "cufs")


def figures(result):
    strict = {"far": 0.001}
    values = {
        "vr": result.vr_at_far.sel(strict),
        "vr_low": result.vr_at_far_interval.sel(strict | {"bound": "low"}),
        "vr_high": result.vr_at_far_interval.sel(strict | {"bound": "high"}),
        **{f"rank{k}": result.rank_k.sel(k=k) for k in (1, 10, 50)},
        "rank1_low": result.rank_k_interval.sel(k=1, bound="low"),
        "rank1_high": result.rank_k_interval.sel(k=1, bound="high"),
        "far_at_1%": result.observed_far.sel(far=0.01),
        "far_at_0.1%": result.observed_far.sel(strict),
    }
    counts = {"people": result.sizes["reference"], "failed": int(result.failed_probes)}
    by_size = result.rank_k_by_size.sel(k=[1, 10, 50]).to_pandas() * 100
    return (
        {name: 100 * float(value) for name, value in values.items()}
        | counts
        | {"by_size": by_size.to_dict("index")}
    )


def plan(data, splits):
    """(model's name, its training lists, test's name, test list, distractors)."""

    def train(name, split=0):
        return read_pairs(data / name / f"train-{split}.csv")

    others = [data / name / "pairs.csv" for name in ("fs2k", "cufs")]
    models = {f"{name}-0": [train(name)] for name in SETS} | {"all three": list(map(train, SETS))}
    for (name, lists), test in product(models.items(), SETS):
        distractors = others if (name, test) == ("cufsf-0", "cufsf") else None
        yield name, lists, test, data / test / "test-0.csv", distractors
    yield "cufsf-0", [train("cufsf")], "tight crops", data / "cufsf" / "test-0.csv", None
    for name, split in product(("cufsf", "cufs"), range(1, splits)):
        test = data / name / f"test-{split}.csv"
        yield f"{name}-{split}", [train(name, split)], name, test, None


def cropped(store, test, folder):
    """The list with each sketch cut tight to the face, which must then be found again."""
    model, pairs = citp.Model.load(store), []
    folder.mkdir(exist_ok=True)
    for pair in read_pairs(test):
        file = folder / f"{pair.subject}.png"
        Image.fromarray(tight(pair.sketch, model.face(pair.sketch).landmarks)).save(file)
        pairs.append(replace(pair, sketch=citp.ImageRef(file)))
    return pairs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", type=int, default=5, help="of CUFSF and CUFS")
    options, rows = parser.parse_args(), {}
    options.out.mkdir(parents=True, exist_ok=True)
    with connect(), dask.config.set({"citp.progress": False}):
        for name, lists, test_name, test, distractors in plan(options.data, options.splits):
            store, file = options.out / f"{name}.zarr", options.out / f"{name} on {test_name}.json"
            if not store.exists():
                citp.train(lists).save(store)
            if not file.exists():
                if test_name == "tight crops":
                    test = cropped(store, test, options.out / "tight")
                file.write_text(
                    json.dumps(figures(citp.evaluate(store, test, distractors=distractors)))
                )
            rows[name, test_name] = json.loads(file.read_text())
    by_size = {key: pd.DataFrame(row.pop("by_size")).T for key, row in rows.items()}
    print(pd.DataFrame(rows).T.round(3).to_string())
    print("\nRank 1, 10 and 50 against gallery size")
    for key in (("cufsf-0", "cufsf"), ("cufsf-0", "fs2k")):
        print(key, by_size[key].round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
