"""How a forest is shared among the workers.

Where the samples fit on a worker, each task grows whole trees, and runs their waves in place with
no round trip. Otherwise, or where that would leave most workers idle, the waves themselves are
spread over the workers. The trees are the same either way.
"""

from collections import ChainMap
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil, inf, isqrt, log2

import numpy as np

from citp_dask.cluster.events import TreeProgress
from citp_dask.cluster.in_place import InPlace
from citp_dask.cluster.job import Job, Node
from citp_dask.compiled.products import STEP
from citp_dask.config import ForestSettings
from citp_dask.trees.rounding import ArraySamples
from citp_dask.trees.tree import Tree
from citp_dask.trees.waves import MAX_SHARDS, Forest, Growth, Reader, grow_in_waves, read

BLOCK_BYTES = 256 * 2**20
MIN_BLOCK_ROWS = 50_000
ROUTES_PER_BLOCK = 200_000  # rows through a tree in the time that the scheduler spends on a block
MIN_WAVE_BLOCKS = 30  # On fewer rows than so many of those, a tree takes less than its round trips.
FIXED_COST = 16  # of a tree, in features: its time goes with their number plus this
MEMORY_SHARE = 1 / 3  # of the workers' memory, which samples may take


def grow_forest(
    job: Job,
    samples: ArraySamples,
    settings: ForestSettings,
    seed: int,
    name: str = "forest",
    forests_at_once: int = 1,
    share: float = 1.0,
) -> list[Tree]:
    """Grow `settings.n_trees` trees. Tree k is the same whatever their number.

    `share` is this forest's part of the work that remains for the workers as it starts.
    """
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
    waves_pay &= n_rows >= MIN_WAVE_BLOCKS * ROUTES_PER_BLOCK
    with job.span(name):
        if size < MEMORY_SHARE * memory / threads and not waves_pay:
            n_parts = min(n_trees, ceil(threads * share))
            parts = [part.tolist() for part in np.array_split(range(n_trees), n_parts)]
            # Workers with no other forest to turn to read a block each, and exchange them.
            readers = n_parts if forests_at_once == 1 else 1
            starts, rows = _cut(job, samples, max(ceil(least_blocks), readers))
            rows = _in_memory(job, rows) if readers > 1 else rows
            return _grow_whole(job, forest, parts, starts, rows)
        threads = min(threads, max(MAX_SHARDS, useful))
        starts, rows = _cut(job, samples, threads * ceil(least_blocks / threads))
        if size * forests_at_once < MEMORY_SHARE * memory:
            rows = _in_memory(job, rows)
        nodes = [row for row in rows if isinstance(row, Node)]
        growth = Growth.start(forest, range(n_trees), len(rows))
        growth = grow_in_waves(job, forest, growth, starts, job.persist(nodes) or rows)
        return list(growth.trees.values())


def order_of_work(widths: Sequence[int]) -> dict[int, float]:
    """Each forest's `share` by its number, in the order in which to grow them.

    The costliest go first and in few tasks, and the last are cut finely, so that workers seldom
    read the same samples and still finish together.
    """
    costs = np.add(widths, FIXED_COST)
    order = np.argsort(-costs, kind="stable")
    remaining = costs[order][::-1].cumsum()[::-1]
    return dict(zip(order.tolist(), (costs[order] / remaining).tolist(), strict=True))


def _cut(job: Job, samples: ArraySamples, n_blocks: int) -> tuple[list[int], list[Node | Reader]]:
    """Each block's first row, and the blocks."""
    n_rows = samples.shape[0]
    n_blocks = max(min(n_blocks, n_rows // MIN_BLOCK_ROWS), 1)
    borders = [n_rows * i // n_blocks for i in range(n_blocks + 1)]
    rows = [samples.block(job, *run, home) for home, run in enumerate(pairwise(borders))]
    return borders[:-1], rows


def _in_memory(job: Job, rows: list[Node | Reader]) -> list[Node | Reader]:
    return [
        job.task("read-pairs", row, home=home) if callable(row) else row
        for home, row in enumerate(rows)
    ]


def _grow_whole(
    job: Job, forest: Forest, parts: list[list[int]], starts: list[int], rows: list[Node | Reader]
) -> list[Tree]:
    """`parts` has the numbers of each task's trees, with the larger parts first."""
    # A task that reads for itself goes to whichever worker is free. Others would all go to the
    # worker that holds the samples, so they are given homes.
    held = isinstance(rows[0], Node)

    def task(numbers: list[int], home: int, begun: Node | None = None, until: float = inf) -> Node:
        arguments = job.reporter(), forest, numbers, begun, starts, rows, until
        return job.task("grow-trees", _grow_in_place, *arguments, home=home if held else None)

    # A worker with one tree more than others hands it to one of them when it is about half grown.
    n_larger = sum(len(part) > len(parts[-1]) for part in parts)
    n_shared = n_larger if held and 2 * n_larger <= len(parts) else 0
    tasks = [task(part, home) for home, part in enumerate(parts) if home >= n_shared]
    for home, part in enumerate(parts[:n_shared]):
        begun = task(part, home, until=log2(forest.settings.n_leaves) - 1)
        tasks += [task(part[:-1], home, begun), task(part[-1:], n_larger + home, begun)]
    trees = ChainMap(*(growth.trees for growth in job.compute(tasks)))
    return [trees[number] for number in sorted(trees)]


def _grow_in_place(
    report: Callable[[TreeProgress], None],
    forest: Forest,
    numbers: list[int],
    begun: Growth | None,
    starts: list[int],
    rows: list[np.ndarray | Reader],
    last_wave: float,
) -> Growth:
    growth = begun.only(numbers) if begun else Growth.start(forest, numbers, len(rows))
    blocks = list(map(read, rows))
    growth = grow_in_waves(InPlace(report), forest, growth, starts, blocks, last_wave)
    return growth if growth.growing else growth._replace(cells=[])  # They need not travel.
