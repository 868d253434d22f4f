"""Searching and enrolling, each beside a peer in the same run, on one thread.

    python benchmarks/gallery.py MODEL PAIRS.csv [ROW]... [--dlib PYTHON]

query   One search of a million generated templates, and its memory, beside faiss IndexFlatIP.
filters CPU time of filtered searches of that gallery, open and as commands, beside unfiltered ones.
case    CPU time of unsolved sketches, a logged search and erasures, in a copy of that gallery.
widget  CPU time of a change in the widget on 10,000 people and on that gallery, and of its report.
tree    Encoding a photo's pixels through a tree, beside 256 faiss k-means centres.
enroll  CPU time per photo from the list's files, beside dlib. PYTHON runs gallery_dlib.py:
            micromamba create -p ./dlib -c conda-forge python pip "dlib=*=cpu*"
            ./dlib/bin/pip install face_recognition_models
start   Whole `citp search` and `citp verify` processes, beside the import of their libraries.
"""

# ruff: noqa: E402
import os

# Before the libraries load, and for the child processes too.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Dask then starts one thread too

import argparse
import itertools
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import zarr
from measuring import CITP, run

from citp_dask import Gallery, ImageRef, Model, read_pairs
from citp_dask.features.patterns import Chip, crop_face
from citp_dask.features.sampling import sample_rings
from citp_dask.gallery.filters.ages import Age
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import SEGMENT_ROWS
from citp_dask.inputs.records import Entry

PEAK_BYTES = """
import resource, sys, citp_dask
citp_dask.Gallery.open(sys.argv[1]).search(sys.argv[2], where="sex=F")
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""

MARKS = [
    f"{kind} {side} {part}"
    for kind in ("TAT", "SCAR", "MOLE")
    for side in "LR"
    for part in ("ARM", "HAND", "CHEEK", "EAR", "NECK", "LEG", "WRIST", "BROW")
]
AGE = Age(30, on="2026-06-01")
FILTERS = {
    "sex and recorded age": {"where": ["sex=F", "age=25..40"]},
    "date of birth": {"where": ["dob=1991-01-01..2001-12-31"]},
    "age at the offence": {"age": AGE},
    "a mark among several": {"where": ["marks=TAT L NECK"]},
    "not one booking number": {"where": ["booking!=2016-0000014"]},
    "age, sex, height and front views": {
        "age": AGE,
        "where": ["sex=M", "height=5'8..6'0"],
        "photo_where": ["view=front"],
    },
}


def race(*runners, rounds, clock=time.perf_counter):
    """Median seconds of each runner. They take turns, after a round that warms them up."""
    seconds = [[] for _ in runners]
    for _ in range(rounds + 1):
        for runner, own in zip(runners, seconds, strict=True):
            start = clock()
            runner()
            own.append(clock() - start)
    return [median(own[1:]) for own in seconds]


def cpu_seconds():
    """Of this process, and of the children that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def booking(number):
    """A record as a system exports it. Its number and its time are nearly always its own."""
    draw = random.Random(number)
    booked = datetime(2005, 1, 1) + timedelta(minutes=draw.randrange(20 * 365 * 24 * 60))
    days = draw.randrange(18 * 365, 70 * 365)
    return {
        "booking": f"{booked.year}-{number:07}",
        "booked": f"{booked:%m/%d/%Y %H:%M}",
        "dob": f"{booked - timedelta(days):%m/%d/%Y}" if draw.random() < 0.9 else "",
        "age": str(int(days / 365.25)),
        "sex": draw.choice("FM"),
        "height": "{}'{}\"".format(*divmod(draw.randrange(60, 78), 12)),
        "marks": "; ".join(draw.sample(MARKS, draw.randrange(4))),
        "view": draw.choice(["FRONT", "PROFILE"]),
    }


def generated_gallery(folder, model, size):
    """People with random templates, a booking's metadata and token thumbnails. Kept for reuse."""
    gallery = Gallery.create(folder / f"{model.identity[:8]}-{size}.zarr", model, exist_ok=True)

    def add_segment(revision):
        start = len(revision.photos)
        shape = min(SEGMENT_ROWS, size - start), model.template_size
        templates = np.random.default_rng(start).integers(-48, 49, shape, np.int8)
        rows = []
        for i, template in enumerate(templates, start):
            record = Record(str(i), ImageRef(f"/photos/{i}.jpg"), booking(i), f"{i:064x}")
            rows.append(Row(revision.key(str(i)), i, record.to_json(), bytes(64), template))
        return revision.edited(photos=([], rows))

    for _ in range(gallery.info()["photos"], size, SEGMENT_ROWS):
        gallery._revisions.change(add_segment)
    return gallery


def query(model, pairs, options):
    import faiss

    gallery = generated_gallery(options.work, model, options.size)
    peak = int(run(sys.executable, "-c", PEAK_BYTES, gallery.url, pairs[0].sketch.path).output)
    whole = run(*CITP, "search", gallery.url, pairs[0].sketch.path).seconds

    root, subjects = zarr.open_group(gallery.url, mode="r"), []
    index = faiss.IndexFlatIP(model.template_size)
    index.codes.resize(options.size * index.code_size)  # or it doubles its memory as it grows
    index.codes.resize(0)
    for segment in root.attrs["photos"]:
        index.add(root[f"parts/{segment['name']}/templates"][:].astype(np.float32))
        subjects.append(root[f"parts/{segment['name']}/keys"][:, 1])
    subjects = np.concatenate(subjects)

    def encode(sketch):
        return model.templates([model.face(sketch)], "sketch").astype(np.float32)

    sketches, same = [pair.sketch for pair in pairs[:5]], 0
    for sketch in sketches:
        theirs = subjects[index.search(encode(sketch), 10)[1][0]]
        same += set(gallery.search(sketch).subject) == set(map(str, theirs))
    # Ours starts from the image file. Its share for making the vector is timed, and taken off.
    ours, encoding, peer = race(
        partial(gallery.search, sketches[0]),
        partial(encode, sketches[0]),
        partial(index.search, encode(sketches[0]), 10),
        rounds=15,
    )
    scan = ours - encoding
    print(f"query: {options.size:,} generated templates of {model.template_size} bytes")
    print(f"  faiss, from the vector       {peer * 1e3:6.0f} ms")
    print(f"  search, less making that     {scan * 1e3:6.0f} ms  {peer / scan:.1f} times as fast")
    print(f"  search, from the image file  {ours * 1e3:6.0f} ms  {peer / ours:.1f} times as fast")
    print(f"  `citp search`, whole process {whole * 1e3:6.0f} ms")
    print(f"  same top 10 for {same} of {len(sketches)} sketches")
    print(f"  peak memory of a process that opens and searches it: {peak / 1e9:.2f} GB")


def filters(model, pairs, options):
    gallery, sketch = generated_gallery(options.work, model, options.size), pairs[0].sketch.path

    def command(where=(), photo_where=(), age=None):
        typed = [f"--where={one}" for one in where] + [f"--photo-where={x}" for x in photo_where]
        typed += [f"--age={age.years}", f"--age-on={age.on}"] if age else []
        return run(*CITP, "search", gallery.url, sketch, *typed)

    print(f"filters: {options.size:,} generated bookings, in CPU time")
    for name, search, rounds in (
        ("open gallery", partial(gallery.rank, sketch), 15),
        ("whole command", command, 3),
    ):
        runners = [partial(search, **given) for given in FILTERS.values()]
        plain, *seconds = race(search, *runners, rounds=rounds, clock=cpu_seconds)
        print(f"  {name}, unfiltered {plain * 1e3:.0f} ms")
        for label, own in zip(FILTERS, seconds, strict=True):
            print(f"    {label:32} {own * 1e3:6.0f} ms  {own / plain:.2f} times")


def case(model, pairs, options):
    original = generated_gallery(options.work, model, options.size)
    sketches = [pairs[i % len(pairs)].sketch for i in range(100)]
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        gallery = Gallery.open(shutil.copytree(original.url, f"{folder}/gallery.zarr"))
        since = gallery.info()["revision"] - 2
        plain, unsolved = race(
            partial(gallery.rank, sketches),
            partial(gallery.rank, sketches, since=since),
            rounds=1,
            clock=cpu_seconds,
        )
        print(f"case: {options.size:,} generated bookings, in CPU time")
        print(f"  {len(sketches)} sketches {plain:.2f} s; as unsolved ones {unsolved:.2f} s")
        search = partial(gallery.rank, sketches[0])
        (unlogged,) = race(search, rounds=15, clock=cpu_seconds)
        gallery.set_log(f"{folder}/log.jsonl")
        (logged,) = race(search, rounds=15, clock=cpu_seconds)
        print(f"  one search {unlogged * 1e3:.0f} ms; with a log {logged * 1e3:.0f} ms")
        for label, arguments in {
            "a person": ["7"],
            "a photo": ["--photo", "/photos/8.jpg"],
            "a booking": ["--record", f"booking={booking(9)['booking']}"],
        }.items():
            start = cpu_seconds()
            run(*CITP, "remove", gallery.url, *arguments)
            print(f"  erasing {label}, whole command {cpu_seconds() - start:.1f} s")


def widget(model, pairs, options):
    def changes(shown, points):
        def drag():
            shown.landmarks = points + next(steps) % 2

        def paint():
            stroke = {"points": points[:2] - [0, next(steps) % 2], "radius": np.ptp(points) / 20}
            shown.strokes = [stroke | {"points": stroke["points"].tolist()}]

        return race(drag, rounds=9, clock=cpu_seconds) + race(paint, rounds=9, clock=cpu_seconds)

    sketch, steps = pairs[0].sketch, itertools.count()
    points = model.face(sketch).landmarks.astype(float)
    for size in dict.fromkeys([10_000, options.size]):
        gallery = generated_gallery(options.work, model, size)
        print(f"widget: {size:,} generated people, in CPU time")
        for name, style in ("no style", None), ("ten style pairs", pairs[1:11]):
            shown = gallery.widget(sketch, style=style)
            drag, paint = changes(shown, points)
            print(f"  {name:16} a point {drag * 1e3:.0f} ms, a stroke {paint * 1e3:.0f} ms")
        (report,) = race(
            partial(shown.write_report, options.work / "report.html"), rounds=3, clock=cpu_seconds
        )
        print(f"  the report, without maps as there are no source photos: {report * 1e3:.0f} ms")


def tree(model, pairs, _options):
    import faiss

    faces = [model.face(pair.photo) for pair in pairs[:20]]
    for cite in (each for each in model.descriptors if hasattr(each, "trees")):
        views = (crop_face(Chip.of(face), cite.pattern) for face in faces)
        images = [sample_rings(one.filtered, cite.pattern.rings) for one in views]
        floats = [image.astype(np.float32) for image in images]
        kmeans = faiss.Kmeans(images[0].shape[1], 256, niter=5, seed=0)
        kmeans.train(np.vstack(floats))
        ours, peer = race(
            lambda first=cite.trees[0], rows=images: [first.encode(x, "photo") for x in rows],
            lambda index=kmeans.index, rows=floats: [index.search(x, 1) for x in rows],
            rounds=7,
        )
        pixels, features = images[0].shape
        print(
            f"tree: {pixels} pixels of {features} features: {ours / len(faces) * 1e3:.2f} ms, "
            f"faiss {peer / len(faces) * 1e3:.2f} ms; {peer / ours:.1f} times as fast"
        )


def enroll(model, pairs, options):
    if not options.dlib:
        sys.exit("The enroll row needs --dlib.")
    entries = [Entry(pair.subject, ImageRef(pair.photo.path)) for pair in pairs[:200]]
    with tempfile.TemporaryDirectory() as folder:
        Gallery.create(Path(folder, "warm"), model).enroll(entries[:16])
        gallery = Gallery.create(Path(folder, "timed"), model)
        start = time.process_time()
        added = gallery.enroll(entries).added
        ours = (time.process_time() - start) / len(entries)
    command = [options.dlib, Path(__file__).with_name("gallery_dlib.py")]
    paths = json.dumps([entry.image.path for entry in entries])
    result = json.loads(subprocess.check_output(command, input=paths, text=True))
    peer = result["seconds"] / len(entries)
    print(
        f"enroll: {ours * 1e3:.1f} ms of CPU a photo ({added} faces of {len(entries)}), "
        f"dlib {peer * 1e3:.1f} ms ({result['found']} faces); {ours / peer:.2f} of its time"
    )


def start(model, pairs, options):
    gallery = generated_gallery(options.work, model, 1000)
    photo, sketch = pairs[0].photo.path, pairs[0].sketch.path
    commands = [
        [sys.executable, "-c", "import xarray, zarr, cv2, numba"],
        [*CITP, "search", gallery.url, sketch],
        [*CITP, "verify", options.model, photo, sketch],
    ]
    runners = [partial(run, *one) for one in commands]
    peer, *ours = race(*runners, rounds=5)
    for name, seconds in zip(["search of 1,000", "verify"], ours, strict=True):
        print(f"start: {name} {seconds:.2f} s, imports {peer:.2f} s; {seconds / peer:.2f} times")


ROWS = {row.__name__: row for row in (query, filters, case, widget, tree, enroll, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--dlib", help="the Python of an environment with dlib")
    parser.add_argument("--size", type=int, default=1_000_000, help="templates for the query")
    parser.add_argument("--work", type=Path, help="a folder that keeps the generated galleries")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        for name in options.rows:
            ROWS[name](Model.load(options.model), read_pairs(options.pairs), options)
