"""A pattern's sample pairs, and the forest that grows on them."""

import zlib
from functools import partial

import numpy as np
import zarr

from citp_dask.cluster.job import Job
from citp_dask.config import INT8_MAX, SIDES, Pattern, SampleSettings, Settings
from citp_dask.descriptors.cite import pack_trees, unpack_trees
from citp_dask.features.augmentation import augment
from citp_dask.features.patterns import Chip, sample_pairs
from citp_dask.features.sampling import sample_size
from citp_dask.storage.arrays import create_array, open_arrays, write_rows
from citp_dask.storage.buckets import map_requests
from citp_dask.storage.contents import Contents, read_contents, write_contents
from citp_dask.training.faces import Chips
from citp_dask.training.people import TrainingSet
from citp_dask.training.work import WorkStore, digest
from citp_dask.trees.growth import grow_forest
from citp_dask.trees.rounding import ArraySamples, Rounding
from citp_dask.trees.tree import Tree

CHUNK_IMAGE_PAIRS = 25
HISTOGRAM_SETTINGS = {"grid", "window"}  # these change no sample and no tree


def stored_samples(group: zarr.Group) -> ArraySamples:
    photo, sketch = open_arrays(group, SIDES)
    return ArraySamples((photo, sketch), (Rounding(), Rounding()))


def train_forest(
    work: WorkStore,
    pairs: TrainingSet,
    pattern: Pattern,
    settings: Settings,
    name: str,
    at_once: int = 1,
    share: float = 1.0,
) -> list[Tree]:
    """The pattern's trees. A finished forest with more trees or more leaves holds them already."""
    job, forest = work.job, settings.forest
    search = forest.model_dump(exclude={"n_trees", "n_leaves"})
    prefix = f"forest-{digest(samples_key(pairs, pattern, settings), search)}-"

    def build(group: zarr.Group) -> None:
        with job.span(name):
            write = partial(fill_samples, job, pairs, pattern, settings)
            samples = work.stage(f"samples-{samples_key(pairs, pattern, settings)}", write)
        seen = pattern.model_dump_json(exclude=HISTOGRAM_SETTINGS)
        seed = settings.seed << 32 | zlib.crc32(seen.encode())  # each pattern draws differently
        trees = grow_forest(job, stored_samples(samples), forest, seed, name, at_once, share)
        write_contents(group, Contents(pack_trees(trees), {}))

    def suffices(stage: str) -> bool:
        n_trees, n_leaves = map(int, stage.removeprefix(prefix).split("x"))
        return n_trees >= forest.n_trees and n_leaves >= forest.n_leaves

    found = (work.finished(stage) for stage in work.names(prefix) if suffices(stage))
    group = next((group for group in found if group is not None), None)
    if group is None:
        group = work.stage(f"{prefix}{forest.n_trees}x{forest.n_leaves}", build)
    grown = unpack_trees(read_contents(group).arrays)
    return [tree.truncated(forest.n_leaves) for tree in grown[: forest.n_trees]]


def fill_samples(
    job: Job, pairs: TrainingSet, pattern: Pattern, settings: Settings, group: zarr.Group
) -> None:
    """Have the workers write the arrays `photo` and `sketch`, whole chunks in each task."""
    limit = settings.samples.max_pairs
    chips = spread(pairs.chips, max(limit // settings.samples.min_pixels, 1))
    n = len(chips)
    pixels = min(limit // n, pattern.shape[0] * pattern.shape[1])
    shape, rows = (n * pixels, sample_size(pattern.rings)), CHUNK_IMAGE_PAIRS * pixels
    marks = {"unit": INT8_MAX, "every_chunk_written": True}
    photo, sketch = (
        create_array(group, side, shape, np.int8, ["pair", "feature"], rows, **marks)
        for side in SIDES
    )
    group.update_attributes({"pattern": pattern.model_dump(mode="json"), "pairs_per_image": pixels})
    shared = (photo, sketch), pixels, pattern, settings.samples, settings.seed
    job.compute(
        [
            job.task("sample-pairs", _sample, chips[i : i + CHUNK_IMAGE_PAIRS], i, *shared)
            for i in range(0, n, CHUNK_IMAGE_PAIRS)
        ]
    )


def spread(chips: Chips, limit: int) -> Chips:
    """At most so many of the pairs, evenly spaced."""
    n = min(len(chips), limit)
    return chips[np.arange(n) * len(chips) // n]


def augmented(face: Chip, side: str, *seed: int) -> Chip:
    return augment(face, side, np.random.default_rng(seed))


def samples_key(pairs: TrainingSet, pattern: Pattern, settings: Settings) -> str:
    seen = pattern.model_dump(exclude=HISTOGRAM_SETTINGS)
    return digest(pairs.key, seen, settings.samples, settings.seed)


def _sample(
    chips: Chips,
    first: int,
    arrays: tuple[zarr.Array, zarr.Array],
    pixels: int,
    pattern: Pattern,
    settings: SampleSettings,
    seed: int,
) -> None:
    width = arrays[0].shape[1]
    samples = np.empty((2, len(chips), pixels, width), np.int8)
    for number, (photo, sketch) in enumerate(chips.read_pairs(), first):
        if settings.varied and number % 4 >= 2:
            photo, sketch = (
                augmented(photo, "photo", seed, number, 0),
                augmented(sketch, "sketch", seed, number, 1),
            )
        sides = sample_pairs(photo, sketch, pattern, settings, settings.varied and number % 2 == 1)
        rng = np.random.default_rng([seed, number])
        chosen = np.sort(rng.choice(len(sides[0]), pixels, replace=False, shuffle=False))
        for side, rows in enumerate(sides):
            samples[side, number - first] = rows.take(chosen, axis=0)
    map_requests(arrays[0], write_rows, arrays, [first * pixels] * 2, samples.reshape(2, -1, width))
