"""Write the stores of today's formats, and what they give, for later versions to open.

    python -m tests.formats.record tests/formats/version-N.zip

Run it once for each format version, and never replace a released archive. The faces are synthetic.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import fsspec

import citp_dask as citp
from citp_dask.demo.dataset import write_dataset
from tests.descriptors.networks import write_network

SMALL = {
    "forest": {"n_leaves": 8, "n_trees": 2},
    "every_pattern": {"grid": [3, 2]},
    "classifier": {"n_components": 8},
}


def record(folder, scratch):
    data = write_dataset(scratch, 8, 3)
    pairs = citp.read_pairs(data.test)
    expected = {"scores": {}, "identities": {}}
    for side in ("photo", "sketch"):
        image = getattr(pairs[0], side)
        shutil.copy(image.path, folder / f"{side}.png")
        expected[side] = asdict(image)["landmarks"]
    for preset in ("paper", "default"):
        network = write_network(Path(scratch, "net.onnx")) if preset == "default" else None
        model = citp.train(data.train, preset, config=SMALL, network=network)
        model.save(folder / f"{preset}.zarr")
        score = model.verify(pairs[0].photo, pairs[0].sketch)["score"]
        far, bound = model.far(score)
        expected["scores"][preset] = {
            "score": score,
            "far": float(far),
            "far_is_bound": bool(bound),
        }
        expected["identities"][preset] = model.identity

    expected["detection"] = model.settings.detection
    gallery = citp.Gallery.create(folder / "gallery.zarr", model)
    fsspec.filesystem("memory").put(scratch, "/demo", recursive=True)  # a gallery records paths
    gallery.enroll("memory://demo/test.csv")
    gallery.remove(pairs[2].subject)
    found = gallery.search(pairs[0].sketch)
    expected["search"] = found[["subject", "score", "sex", "age"]].to_dict("list")

    samples = citp.write_samples(data.train, folder / "samples.zarr", rings=[1], shape=[16, 16])
    expected["sample_sums"] = {side: samples[side].sum("pair").values.tolist() for side in samples}
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as stores, tempfile.TemporaryDirectory() as images:
        record(Path(stores), images)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", stores)
