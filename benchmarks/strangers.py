"""Whether the strangers that searches and verifications allow for are those who turn up.

    python benchmarks/strangers.py DATA --work FOLDER [--group GROUP]... [--network FILE]

DATA has the folders cufsf, fs2k, cufs, iiitd, tufts, identikit and strangers. Each set is tested
under a model of others. --model puts one model in their place, such as one of format version 1.
FOLDER keeps the models, the faces and the templates, so a second run only counts.

With the person absent, a gallery lacks a share of the set's people, whose sketches then search it.
All figures are percentages.
"""

import argparse
import pickle
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from occlusions import covered

from citp_dask import ImageRef, Model, read_pairs, train
from citp_dask.confidence.population import Population
from citp_dask.errors import ImageError
from citp_dask.faces.ignoring import ignored_mask, ignoring
from citp_dask.gallery.results import STANDS_OUT
from citp_dask.matching.style import StyleTemplates

# Each set's list, and the start of its subjects' names.
SETS = {
    "IIIT-D": ("iiitd/pairs.csv", ""),
    "Tufts": ("tufts/pairs.csv", ""),
    "IdentiKit": ("identikit/pairs.csv", ""),
    "CUHK": ("cufs/pairs.csv", "cuhk"),
    "AR": ("cufs/pairs.csv", "ar"),
    "CUFSF": ("cufsf/test-0.csv", ""),
    "FS2K": ("fs2k/test-0.csv", ""),
}
HARD = ("IIIT-D", "Tufts", "IdentiKit")
SAME_PEOPLE = ({"IIIT-D", "CUHK"}, {"IdentiKit", "AR"})
MODELS = {
    "public": [("cufsf/pairs.csv", ""), ("fs2k/pairs.csv", ""), ("cufs/pairs.csv", "xm2vts")],
    "cufsf-0": [("cufsf/train-0.csv", "")],
    "fs2k-0": [("fs2k/train-0.csv", "")],
}
OTHERS = {"CUFSF": "fs2k-0", "FS2K": "cufsf-0"}  # The public model knows these sets' people.
RATES = np.array([0.01, 0.001])
HOSTS = (("CUFSF", 150), ("LFW", 150))  # the photos that a lone one joins
SEARCHES, VERIFICATIONS = 300, 800  # about so many of each in a case, where it has a choice
NOTHING = np.empty(0, int)
HEADER = """\
                                   Stranger      Search at    Verify at    Person
Case                     Searches  out  <0.01    1    0.1     1    0.1     out"""


def pairs_of(file, prefix):
    return [pair for pair in read_pairs(options.data / file) if pair.subject.startswith(prefix)]


def kept(name, make):
    file = options.work / f"{name}.pickle"
    if not file.exists():
        file.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


@cache
def trained(label):
    if options.model:
        return Model.load(options.model)
    store = options.work / f"{label}{'-network' * bool(options.network)}.zarr"
    if not store.exists():
        train([pairs_of(*source) for source in MODELS[label]], network=options.network).save(store)
    return Model.load(store)


def faces(model, name):
    """For each person in whose images a face is found: the photo's and, of a set, the sketch's."""

    def find():
        if name == "LFW":
            people = [[ImageRef(str(p))] for p in sorted((options.data / "strangers").iterdir())]
        else:
            people = [[pair.photo, pair.sketch] for pair in pairs_of(*SETS[name])]
        for refs in people:
            try:
                yield [(ref, model.face(ref)) for ref in refs]
            except ImageError:
                continue

    return kept(f"faces-{model.settings.detection}-{name}", lambda: list(find()))


@cache
def templates(model, name, kind):
    """Of a set's "photo", "sketch", sketch in a "hood", or the same with the hood "ignored"."""

    def encode():
        side = "photo" if kind == "photo" else "sketch"
        found = [person[side == "sketch"] for person in faces(model, name)]
        if kind in ("hood", "ignored"):
            found = [(ref, model.face(covered(ref, f.landmarks, "hood"))) for ref, f in found]
        if kind == "ignored":
            found = [(ref, ignoring(f, ignored_mask(f, ["hair"]))) for ref, f in found]
        return model.templates([face for _, face in found], side)

    if kind != "style":
        return kept(f"{model.identity[:12]}-{name}-{kind}", encode)
    sketches, restyled = templates(model, name, "sketch"), []
    for i, sketch in enumerate(sketches):
        others = np.roll(sketches, -i, axis=0)[1:11]
        style = StyleTemplates(others, np.zeros_like(others), None, None)
        restyled.append(style.removed_from(sketch, model.classifier))
    return np.array(restyled)


def crowd(model, name):
    """The strangers and the hard sets' photos, without the people of this set."""
    others = [other for other in HARD if other != name and {other, name} not in SAME_PEOPLE]
    return np.vstack([templates(model, other, "photo") for other in (*others, "LFW")])


def population(photos):
    return Population(np.arange(len(photos)), photos.__getitem__)


def judged(model, sketches, gallery):
    """Each sketch's scores, and what they are judged against."""
    return zip(model.compare(sketches, gallery), map(model.usual, sketches[:, None]), strict=True)


def measure(label, model, name, kind="sketch", rest=None, size=None):
    """Search galleries of the `rest` and of this set's photos: most of them, or `size` at random.

    A search's rates are over all of its gallery, and a verification's over the set's own photos.
    """
    rng = np.random.default_rng(0)
    photos, sketches = templates(model, name, "photo"), templates(model, name, kind)
    n, rest = len(photos), photos[:0] if rest is None else rest
    if size:
        draws = [rng.permutation(n) for _ in range(SEARCHES // min(n - size, 10))]
        splits = [(order[:size], order[size:][:10]) for order in draws]
    else:
        folds = np.arange(n) % (4 if len(rest) else 10)
        splits = [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in set(folds)]

    firsts, searched, verified, found = [], [], [], []
    for enrolled, absent in splits:
        gallery = np.vstack([photos[enrolled], rest])
        people, top = population(gallery), len(gallery) // 50 + 3
        each = -(-VERIFICATIONS // (len(splits) * len(absent)))
        for scores, usual in judged(model, sketches[absent], gallery):
            ranking = people.rank(scores, top, usual, NOTHING, len(gallery))
            firsts.append((ranking.strangers[0], ranking.rows[0] < len(enrolled)))
            searched.append(
                (ranking.strangers[:, None] / len(gallery) <= RATES).sum(0) / len(gallery)
            )
            for row in rng.permutation(len(enrolled))[:each]:
                rate = people.rate(scores, gallery[row], scores[row], usual)
                verified.append((rate[0] if rate else 1) <= RATES)
    for enrolled in [own for own, _ in splits] if size else [np.arange(n)]:
        gallery = np.vstack([photos[enrolled], rest])
        people = population(gallery)
        present = sketches[enrolled[:10] if size else enrolled]
        for row, (scores, usual) in enumerate(judged(model, present, gallery)):
            ranking = people.rank(scores, 1, usual, NOTHING, len(gallery))
            found.append(ranking.rows[0] == row and ranking.strangers[0] <= STANDS_OUT)

    strangers, is_own = np.transpose(firsts)
    out = strangers <= STANDS_OUT
    shares = [out, strangers < 0.01, *np.transpose(searched), *np.transpose(verified), found]
    figures = 100 * np.array([np.mean(share) for share in shares])
    line = f"{label:27}{len(out):5}" + "{:6.1f}{:6.1f} {:6.2f}{:6.2f} {:6.2f}{:6.2f}{:8.1f}".format(
        *figures
    )
    if size == 1:
        lone, typical = np.mean(out * is_own), np.mean(out * (1 - is_own)) / len(rest)
        line += f"   the lone photo {100 * lone:.1f}, a typical one {100 * typical:.3f}"
    print(line, flush=True)
    return len(out), figures


def summary(label, cases):
    searches, figures = map(np.array, zip(*cases, strict=True))
    for what, row in ("all", np.average(figures, 0, searches)), ("worst", figures.max(axis=0)):
        print(
            f"{label + ', ' + what:27}{searches.sum():5}"
            + "{:6.1f}{:6.1f} {:6.2f}{:6.2f} {:6.2f}{:6.2f}".format(*row)
        )
    print()


def sets():
    for name in SETS:
        model = trained(OTHERS.get(name, "public"))
        yield measure(name, model, name)
        yield measure("  in the crowd", model, name, rest=crowd(model, name))


def own():
    """Under a model of the set's other people."""
    for name in OTHERS:
        yield measure(name, trained(f"{name.lower()}-0"), name)


def altered(*kinds):
    model = trained("public")
    for kind, name in product(kinds, HARD):
        yield measure(f"{name}, {kind}", model, name, kind)
        yield measure("  in the crowd", model, name, kind, crowd(model, name))


def lone():
    model = trained("public")
    for name, (host, count) in product(("CUHK", "AR", *HARD), HOSTS):
        rest = templates(model, host, "photo")[:count]
        yield measure(f"1 {name}, {count} {host}", model, name, rest=rest, size=1)
    model = trained("cufsf-0")
    rest = templates(model, "CUFSF", "photo")[:150]
    yield measure("1 CUHK, 150 CUFSF, its own", model, "CUHK", rest=rest, size=1)


def small():
    for name, size in product(("CUFSF", "FS2K", "Tufts"), (6, 12, 30)):
        yield measure(f"{size} of {name}", trained(OTHERS.get(name, "public")), name, size=size)


GROUPS = {
    "sets": sets,
    "own": own,
    "hoods": partial(altered, "hood", "ignored"),
    "styles": partial(altered, "style"),
    "lone": lone,
    "small": small,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--group", action="append", choices=GROUPS, help="only these cases")
    parser.add_argument("--network", help="a face network for the models")
    parser.add_argument("--model", help="a trained model for all cases")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print(HEADER)
    for group in options.group or GROUPS:
        summary(group, GROUPS[group]())
