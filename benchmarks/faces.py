"""Finding faces: time, steadiness and misses of each `detection` setting; and the gap of copies.

python benchmarks/faces.py detection pairs.csv [--hard caricatures/] [--empty scenes/]
python benchmarks/faces.py copies pairs.csv ...
"""

import argparse
import io
import time
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, ImageOps

from citp_dask.errors import ImageError
from citp_dask.faces.chips import load_face
from citp_dask.faces.copies import fingerprint, group_copies, stacked
from citp_dask.faces.geometry import apply
from citp_dask.faces.locate import METHODS
from citp_dask.inputs.folders import find_images
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import ImageRef, image_refs


def detection(pairs, options):
    photos = [ImageRef(pair.photo.path) for pair in pairs]
    for setting in METHODS:
        load_face(photos[0], detection=setting)
        start = time.process_time()
        for photo in photos:
            load_face(photo, detection=setting)
        each = (time.process_time() - start) / len(photos)
        spread = np.mean([unsteadiness(ref.path, setting) for ref in image_refs([pairs])])
        print(f"detection = {setting}: {each * 1e3:.1f} ms a photo, landmarks move by {spread:.2%}")
        for folder in filter(None, [options.hard, options.empty]):
            paths = find_images(folder)[:: options.every]
            print(f"  {folder}: a face in {len(faces(paths, detection=setting))} of {len(paths)}")


def unsteadiness(path, setting):
    """The landmarks' standard deviation, in eye distances, as the image is turned and resized."""
    image, rng, found = cv2.imread(path, cv2.IMREAD_GRAYSCALE), np.random.default_rng(0), []
    for _ in range(4):
        centre = np.array(image.shape[::-1]) * rng.uniform(0.3, 0.7, 2)
        move = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(-5, 5), rng.uniform(0.9, 1.1))
        moved = cv2.warpAffine(image, move, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        points = load_face(ImageRef(moved), detection=setting).landmarks
        found.append(apply(cv2.invertAffineTransform(move), points) @ [1, 1j])
    return np.sqrt(np.var(found, axis=0, ddof=1).mean()) / abs(found[0][1] - found[0][0])


def copies(pairs, options):
    paths = list(dict.fromkeys(ref.path for ref in image_refs([pairs])))
    prints = {path: fingerprint(face) for path, face in faces(paths, align=options.align).items()}
    known = stacked(prints.values())
    groups = group_copies(known)
    rows = [distances(one, known[groups != groups[i]]).min(axis=0) for i, one in enumerate(known)]
    print(f"{len(known)} images; the closest that are kept apart differ in {np.min(rows, axis=0)}")
    for path, first in zip(prints, groups, strict=True):
        if path != (original := list(prints)[first]):
            print(f"  {path} is a copy of {original}")
    for mode, scale, quality in [("RGB", 1, 30), ("L", 0.5, 70), ("RGB", 1.4, 85)]:
        both = []
        for path in list(prints)[:: options.every]:
            image, file = Image.open(path).convert(mode), io.BytesIO()
            ImageOps.scale(image, scale).save(file, "JPEG", quality=quality)
            with suppress(ImageError):
                both.append([prints[path], fingerprint(load_face(ImageRef(file), options.align))])
        found = sum(group_copies(stacked(two))[1] == 0 for two in both)
        apart = np.percentile([distances(*two) for two in both], [50, 100], axis=0).tolist()
        print(f"{mode} x{scale} q{quality}: {found} of {len(both)} known; median, most {apart}")


def distances(one, others):
    """How many bits differ: of the aligned face, and of those laid on the whole image."""
    return np.bitwise_count(one["bits"] ^ others["bits"]).sum(axis=-1)


def faces(paths, **how):
    found = {}
    for path in paths:
        with suppress(ImageError):
            found[path] = load_face(ImageRef(path), **how)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["detection", "copies"])
    parser.add_argument("lists", nargs="+")
    parser.add_argument("--pairs", type=int, help="Use this many of each list.")
    parser.add_argument("--every", type=int, default=1, help="Thin out the folders, or the copies.")
    parser.add_argument("--hard", help="A folder of images that each have a face.")
    parser.add_argument("--empty", help="A folder of images that have none.")
    parser.add_argument("--align", default="auto")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    pairs = [pair for name in options.lists for pair in read_pairs(name)[: options.pairs]]
    {"detection": detection, "copies": copies}[options.what](pairs, options)
