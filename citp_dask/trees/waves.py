"""The task graph of tree growth. The mathematics is in the other files, and knows nothing of Dask.

Some trees advance together, in waves. Each wave is one graph:

    route-pairs                 per block           sends the rows through the new splits
    count-codes                 per worker          the joint code histograms
    replay-greedy               per tree            which leaves Algorithm 1 needs searched
    sum-covariances             per block and shard
    solve-cca                   per shard           candidates, screened down to finalists
    count-candidates            per block and shard a joint histogram for each finalist
    choose-splits               per shard

A shard is a share of the wave's nodes. Only splits and replays come back to the caller. Left to
itself the scheduler piles blocks on one worker, so each block and shard has a home.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from copy import deepcopy
from math import inf
from typing import Any, NamedTuple

import numpy as np

from citp_dask.cluster.events import TreeProgress
from citp_dask.cluster.in_place import InPlace
from citp_dask.cluster.job import Job, Node
from citp_dask.config import ForestSettings
from citp_dask.trees import blocks, search
from citp_dask.trees.greedy import Replay, replay, spans
from citp_dask.trees.nodes import Finalists, GrowingTree, Requests, Splits, Summaries, request
from citp_dask.trees.tree import Tree

MAX_SHARDS = 8
MAX_TASKS_PER_PASS = 64

Reader = Callable[[], np.ndarray]


class Forest(NamedTuple):
    """What to grow, and the name under which its progress shows."""

    name: str
    settings: ForestSettings
    seed: int
    width: int


class Plan(NamedTuple):
    replay: Replay
    requests: Requests


class Growth(NamedTuple):
    """Some of a forest's trees, between two waves."""

    wave: int
    trees: dict[int, Tree]  # as far as they have come
    growing: dict[int, GrowingTree]
    splits: Splits  # found in the last wave, and yet to be made
    cells: list[Any]  # of each block

    @classmethod
    def start(cls, forest: Forest, numbers: Iterable[int], n_blocks: int) -> "Growth":
        growing = {number: GrowingTree(forest.seed, number, forest.width) for number in numbers}
        return cls(0, {}, growing, _no_splits(forest.width), [{}] * n_blocks)

    def only(self, numbers: Container[int]) -> "Growth":
        """A copy with these trees alone, whose growing leaves this one as it is."""
        return self._replace(
            trees={n: tree for n, tree in self.trees.items() if n in numbers},
            growing={n: deepcopy(tree) for n, tree in self.growing.items() if n in numbers},
        )


def grow_in_waves(
    job: Job | InPlace,
    forest: Forest,
    growth: Growth,
    starts: list[int],
    rows: Sequence[Any],
    last_wave: float = inf,
) -> Growth:
    """Go on until the trees are complete. `rows` has the blocks, and `starts` their first rows."""
    name, settings, threads = forest.name, forest.settings, job.capacity()[0]
    wave, trees, growing, splits, cells = growth
    while growing and wave < last_wave:
        wave += 1
        with job.span(f"wave {wave}"):
            new = {
                number: tree.add(Splits(*(field[splits.tree == number] for field in splits)))
                for number, tree in growing.items()
            }
            cells = [
                job.task("route-pairs", _route, block, state, new, home=home)
                for home, (block, state) in enumerate(zip(rows, cells, strict=True))
            ]
            plans = _plan_tasks(job, cells, growing, settings, threads)
            shards = _search_tasks(job, starts, rows, cells, plans, forest, threads)
            results = job.persist([*cells, *plans, *shards])
            cells = results[: len(cells)]
            values = job.gather(results[len(cells) :])
        splits = _concatenate(values[len(plans) :])
        for number, plan in zip(list(growing), values, strict=False):
            tree = trees[number] = growing[number].pruned(plan.replay)
            state = (tree.n_leaves, settings.n_leaves, tree.mutual_information)
            job.report(TreeProgress(name, number, wave, *state))
            if not len(plan.replay.wanted):
                del growing[number]
    return Growth(wave, trees, growing, splits, cells)


def _plan_tasks(
    job: Job | InPlace,
    cells: list[Node],
    growing: dict[int, GrowingTree],
    settings: ForestSettings,
    threads: int,
) -> list[Node]:
    positions = {number: spans(tree.left)[:, 0] for number, tree in growing.items()}
    joints = [
        job.task("count-codes", _count_codes, cells[home::threads], positions, home=home)
        for home in range(min(threads, len(cells)))
    ]
    joints = job.reduce("merge-codes", _merge_codes, joints)
    return [
        job.task(
            "replay-greedy", _plan, joints, number, tree.left, tree.keys, settings, home=number
        )
        for number, tree in growing.items()
    ]


def _search_tasks(
    job: Job | InPlace,
    starts: list[int],
    rows: Sequence[Any],
    cells: list[Node],
    plans: list[Node],
    forest: Forest,
    threads: int,
) -> list[Node]:
    settings, width = forest.settings, forest.width
    n_shards = 1  # where the samples are not in memory, each shard would read them again
    if isinstance(rows[0], Node):
        n_shards = max(min(threads, MAX_SHARDS, MAX_TASKS_PER_PASS // len(rows)), 1)
    per_block = list(zip(rows, starts, cells, strict=True))
    chosen = []
    for number in range(n_shards):
        shard = number, n_shards
        sums = [
            job.task("sum-covariances", _summarize, *block, plans, shard, width, home=home)
            for home, block in enumerate(per_block)
        ]
        sums = job.reduce("merge-covariances", blocks.merge_summaries, sums)
        finalists = job.task("solve-cca", _propose, sums, plans, shard, settings, home=number)
        counts = [
            job.task(
                "count-candidates",
                _count_finalists,
                *block,
                finalists,
                settings.n_thresholds,
                home=home,
            )
            for home, block in enumerate(per_block)
        ]
        counts = job.reduce("merge-candidates", blocks.add, counts)
        chosen.append(job.task("choose-splits", _choose, finalists, counts, home=number))
    return chosen


def _no_splits(width: int) -> Splits:
    none = np.zeros(0, np.int64)
    return Splits(none, none, np.zeros((0, 2, width), np.int16), np.zeros((0, 2), np.int32), none)


def _concatenate(parts: Sequence[Any]) -> Any:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _share(plans: list[Plan], shard: tuple[int, int]) -> Requests:
    """A run of the wave's nodes, so that a shard meets few trees."""
    requests = _concatenate([plan.requests for plan in plans])
    return Requests(*(np.array_split(field, shard[1])[shard[0]] for field in requests))


def read(rows: np.ndarray | Reader) -> np.ndarray:
    return rows() if callable(rows) else rows


def _route(rows: np.ndarray | Reader, cells: blocks.Cells, splits: Any) -> blocks.Cells:
    return blocks.route(read(rows), cells, splits)


def _count_codes(
    parts: list[blocks.Cells], positions: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    return {
        tree: blocks.count_joint([cells[tree] for cells in parts], positions[tree])
        for tree in positions
    }


def _merge_codes(parts: list[dict[int, np.ndarray]]) -> dict[int, np.ndarray]:
    return {tree: blocks.add([part[tree] for part in parts]) for tree in parts[0]}


def _plan(
    joints: list[dict[int, np.ndarray]],
    tree: int,
    left: np.ndarray,
    keys: np.ndarray,
    settings: ForestSettings,
) -> Plan:
    joint = blocks.add([part[tree] for part in joints])
    result = replay(joint, left, settings.n_leaves, settings.min_pairs)
    return Plan(result, request(tree, result.wanted, keys[result.wanted], result.agreed, settings))


def _summarize(
    rows: np.ndarray | Reader,
    start: int,
    cells: blocks.Cells,
    plans: list[Plan],
    shard: tuple[int, int],
    width: int,
) -> Summaries:
    return blocks.summarize(read(rows), start, cells, _share(plans, shard), width)


def _propose(
    parts: list[Summaries], plans: list[Plan], shard: tuple[int, int], settings: ForestSettings
) -> tuple[Requests, Finalists]:
    requests = _share(plans, shard)
    return requests, search.propose(requests, blocks.merge_summaries(parts), settings)


def _count_finalists(
    rows: np.ndarray | Reader,
    start: int,
    cells: blocks.Cells,
    proposal: tuple[Requests, Finalists],
    n_thresholds: int,
) -> np.ndarray:
    return blocks.count_finalists(read(rows), start, cells, *proposal, n_thresholds)


def _choose(proposal: tuple[Requests, Finalists], counts: list[np.ndarray]) -> Splits:
    return search.choose(*proposal, blocks.add(counts))
