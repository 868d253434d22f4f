"""The public model on loose sketches and composites, beside dlib and the face network alone.

    python benchmarks/casework.py DATA OUT --network NETWORK [--dlib PYTHON]

DATA has the folders cufsf, fs2k, cufs, iiitd, tufts and identikit, each with pairs.csv; other-day,
with other-day.csv; and strangers. Models are kept in OUT, so a second run only measures. PYTHON is
an interpreter that has dlib and face_recognition_models.
"""

import argparse
import json
import subprocess
from pathlib import Path

import dask.config
import numpy as np
import pandas as pd
from occlusions import REGIONS, covered

import citp_dask as citp
from citp_dask.descriptors.network import forward
from citp_dask.descriptors.network_file import read_network
from citp_dask.errors import ImageError
from citp_dask.faces.runtime import open_session
from citp_dask.features.patterns import Chip
from citp_dask.inputs.folders import find_images
from citp_dask.matching.probes import encode_probes
from citp_dask.matching.style import StyleTemplates

HARD = ("iiitd", "tufts", "identikit")
DRAWS = 10  # random choices of a probe's style


def trained(store, data, sets, network):
    """A model of these sets. CUFS's other people are in the hard sets too."""
    if not store.exists():
        lists = [citp.read_pairs(data / name / "pairs.csv") for name in sets]
        lists = [[p for p in pairs if not p.subject.startswith(("cuhk", "ar-"))] for pairs in lists]
        citp.train(lists, network=network).save(store)
    return citp.Model.load(store)


def aligned(model, refs):
    """Some strangers' photos show two faces of like size. Those are left out."""
    faces = []
    for ref in refs:
        try:
            faces.append(model.face(ref))
        except ImageError:
            if "strangers" not in ref.path:
                raise
    return faces


def ranks(scores):
    """Of each row's photo on the diagonal. A tie counts against it."""
    return (scores >= scores.diagonal()[:, None]).sum(axis=1)


def figures(scores, sets):
    """From (..., sketch, photo), in which the first photos are the sketches' own."""
    scores, own_set = np.reshape(scores, (-1, *np.shape(scores)[-2:])), sets[:, None] == sets
    own = np.array([ranks(np.where(own_set, s[:, : len(sets)], -np.inf)) for s in scores])
    crowd = np.array(list(map(ranks, scores)))
    by_set = {name: np.mean(own[:, sets == name] == 1) for name in HARD}
    crowds = {f"crowd rank-{k}": np.mean(crowd <= k) for k in (1, 10, 50)}
    return {"own rank-1": np.mean(own == 1), **by_set, **crowds}


def styled(model, sketches, photos, sets, count, paired):
    """(draw, sketch, photo), with `count` other sketches of each one's set as its style.

    The photo of a person in the style would lose by it, which a real gallery's strangers do not.
    So that photo is scored with the style less that person.
    """
    rng, scores = np.random.default_rng(0), np.empty((DRAWS, len(sets), len(photos)))
    for draw, i in np.ndindex(scores.shape[:2]):
        others = rng.permutation(np.setdiff1d(np.flatnonzero(sets == sets[i]), i))[:count]
        choices = [others, *(np.delete(others, j) for j in range(count))]
        styles = (
            StyleTemplates(sketches[c], photos[c] * np.int8(paired), None, None) for c in choices
        )
        whole, *less_one = (style.removed_from(sketches[i], model.classifier) for style in styles)
        scores[draw, i] = model.compare(whole[None], photos)
        scores[draw, i, others] = model.compare(np.array(less_one), photos[others]).diagonal()
    return scores


def of_model(model, hard, sets, sketch_faces, photo_faces):
    sketches, photos = (
        model.templates(sketch_faces, "sketch"),
        model.templates(photo_faces, "photo"),
    )
    rows = {"": model.compare(sketches, photos)}
    for count, paired in ((3, False), (10, False), (10, True)):
        name = f", style of {count} {'pairs' if paired else 'sketches'}"
        rows[name] = styled(model, sketches, photos, sets, count, paired)
    for kind, region in REGIONS.items():
        drawn = [
            covered(p.sketch, f.landmarks, kind) for p, f in zip(hard, sketch_faces, strict=True)
        ]
        for name, ignore in ((f", {kind}", ()), (f", {kind} ignored", region)):
            probes = encode_probes(model, [citp.Probe(image, ignore=ignore) for image in drawn])
            rows[name] = model.compare(np.array([probe.template for probe in probes]), photos)
    return {name: figures(scores, sets) for name, scores in rows.items()}


def cosines(sketches, photos):
    """An image with no face has zeros, and ties with all."""
    sketches, photos = (
        x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-9) for x in (sketches, photos)
    )
    return sketches @ photos.T


def by_network(source, faces):
    network = read_network(source)
    session, crops = open_session(network.onnx), (network.crop(Chip.of(face)) for face in faces)
    return np.array([forward(session, network.input, crop.pixels)[-1].ravel() for crop in crops])


def by_dlib(python, refs):
    script = Path(__file__).with_name("gallery_dlib.py")
    paths = json.dumps([ref.path for ref in refs])
    done = subprocess.run(
        [python, script, "embed"], input=paths, stdout=subprocess.PIPE, text=True, check=True
    )
    return np.array(json.loads(done.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--network", required=True)
    parser.add_argument("--dlib", metavar="PYTHON")
    options, rows = parser.parse_args(), {}
    data, out, network = options.data, options.out, options.network
    out.mkdir(parents=True, exist_ok=True)
    dask.config.set({"citp.progress": False})

    lists = {name: citp.read_pairs(data / name / "pairs.csv") for name in HARD}
    hard = [pair for pairs in lists.values() for pair in pairs]
    sets = np.repeat(HARD, list(map(len, lists.values())))
    crowd = [p.photo for p in hard] + list(map(citp.ImageRef, find_images(data / "strangers")))
    later = citp.read_pairs(data / "other-day" / "other-day.csv")
    refs = [p.sketch for p in hard], crowd, [p.sketch for p in later], [p.photo for p in later]
    faces = None
    for name, used in (("no network", None), ("network", network)):
        model = trained(out / f"public, {name}.zarr", data, ("cufsf", "fs2k", "cufs"), used)
        faces = faces or [aligned(model, images) for images in refs]
        rows |= {name + how: row for how, row in of_model(model, hard, sets, *faces[:2]).items()}
        model = trained(out / f"no cufsf, {name}.zarr", data, ("fs2k", "cufs"), used)
        scores = model.compare(*map(model.templates, faces[2:], ("sketch", "photo")))
        rows[name]["other day"] = np.mean(ranks(scores) == 1)

    vectors = [by_network(network, each) for each in faces]
    other_day = {"other day": np.mean(ranks(cosines(*vectors[2:])) == 1)}
    rows["the network alone"] = figures(cosines(*vectors[:2]), sets) | other_day
    if options.dlib:  # It cannot find the faces of the other day, which are cut too tight.
        rows["dlib"] = figures(cosines(*(by_dlib(options.dlib, each) for each in refs[:2])), sets)
    print((100 * pd.DataFrame(rows).T).round(1).to_string(na_rep=""))


if __name__ == "__main__":
    main()
