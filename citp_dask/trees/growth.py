"""How a forest is shared among the workers.

Where the samples fit on a worker, each task grows whole trees, and runs their waves in place with
no round trip. Otherwise, or where that would leave most workers idle, the waves themselves are
spread over the workers. The trees are the same either way.
"""

from collections.abc import Callable
from itertools import chain, pairwise
from math import ceil, isqrt

import numpy as np

from citp_dask.cluster.events import TreeProgress
from citp_dask.cluster.in_place import InPlace
from citp_dask.cluster.job import Job, Node
from citp_dask.compiled.products import STEP
from citp_dask.config import ForestSettings
from citp_dask.trees.rounding import ArraySamples
from citp_dask.trees.tree import Tree
from citp_dask.trees.waves import MAX_SHARDS, Forest, Reader, grow_in_waves, read

BLOCK_BYTES = 256 * 2**20
MIN_BLOCK_ROWS = 50_000
ROUTES_PER_BLOCK = 200_000  # rows through a tree in the time that the scheduler spends on a block
MEMORY_SHARE = 1 / 3  # of the workers' memory, which samples may take


def grow_forest(
    job: Job,
    samples: ArraySamples,
    settings: ForestSettings,
    seed: int,
    name: str = "forest",
    forests_at_once: int = 1,
) -> list[Tree]:
    """Grow `settings.n_trees` trees. Tree k is the same whatever their number."""
    (n_rows, width), (threads, memory) = samples.shape, job.capacity()
    forest = Forest(name, settings, seed, width)
    n_trees = settings.n_trees if settings.randomized else 1
    for number in range(n_trees):
        job.report(TreeProgress(name, number, 0, 1, settings.n_leaves, 0.0))

    size = n_rows * (2 * max(width, STEP) + 8 * n_trees)  # with two generations of cells
    least_blocks = size / min(BLOCK_BYTES, memory / threads / 16)
    # Each block costs scheduler time and saves worker time; the two balance at the square root.
    useful = isqrt(n_rows * n_trees // ROUTES_PER_BLOCK)
    waves_pay = min(threads / forests_at_once, useful) >= 2 * n_trees
    with job.span(name):
        if size < MEMORY_SHARE * memory / threads and not waves_pay:
            blocks = _cut(job, samples, ceil(least_blocks))
            return _grow_whole(job, forest, n_trees, *blocks)
        threads = min(threads, max(MAX_SHARDS, useful))
        starts, rows = _cut(job, samples, threads * ceil(least_blocks / threads))
        if size * forests_at_once < MEMORY_SHARE * memory:
            rows = [
                job.task("read-pairs", row, home=home) if callable(row) else row
                for home, row in enumerate(rows)
            ]
        nodes = [row for row in rows if isinstance(row, Node)]
        return grow_in_waves(job, forest, range(n_trees), starts, job.persist(nodes) or rows)


def _cut(job: Job, samples: ArraySamples, n_blocks: int) -> tuple[list[int], list[Node | Reader]]:
    """Each block's first row, and the blocks."""
    n_rows = samples.shape[0]
    n_blocks = max(min(n_blocks, n_rows // MIN_BLOCK_ROWS), 1)
    borders = [n_rows * i // n_blocks for i in range(n_blocks + 1)]
    rows = [samples.block(job, *run, home) for home, run in enumerate(pairwise(borders))]
    return borders[:-1], rows


def _grow_whole(
    job: Job, forest: Forest, n_trees: int, starts: list[int], rows: list[Node | Reader]
) -> list[Tree]:
    shares = np.array_split(range(n_trees), min(n_trees, job.capacity()[0]))
    # A task that reads for itself goes to whichever worker is free. Others would all go to the
    # worker that holds the samples, so they are given homes.
    held = isinstance(rows[0], Node)
    tasks = [
        job.task(
            "grow-trees",
            _grow_in_place,
            job.reporter(),
            forest,
            share.tolist(),
            starts,
            rows,
            home=home if held else None,
        )
        for home, share in enumerate(shares)
    ]
    return list(chain(*job.compute(tasks)))


def _grow_in_place(
    report: Callable[[TreeProgress], None],
    forest: Forest,
    numbers: list[int],
    starts: list[int],
    rows: list[np.ndarray | Reader],
) -> list[Tree]:
    return grow_in_waves(InPlace(report), forest, numbers, starts, list(map(read, rows)))
