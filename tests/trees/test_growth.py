from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
import zarr
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from citp_dask import CITPForest
from citp_dask.cluster.job import Job
from citp_dask.config import ForestSettings
from citp_dask.trees import blocks, growth, rounding, search
from citp_dask.trees.nodes import GrowingTree, child_keys, request
from citp_dask.trees.rounding import ArraySamples, Rounding
from tests.trees.pairs import coupled, coupled_int8, interleave, same_trees


def grow(sides, config, seed=0, client=None):
    with Job(client) as job:
        return growth.grow_forest(job, ArraySamples(tuple(sides), (Rounding(),) * 2), config, seed)


def algorithm_one(sides, config, seed):
    """One leaf at a time, with each leaf's Eq. 1 worked out from all codes at each step."""
    rows, (n, width) = interleave(*sides), sides[0].shape
    codes = np.zeros((2, n), np.uint16)

    def search_leaf(leaf, key):
        agreed = (codes == leaf).all(axis=0).sum()
        if agreed < config.min_pairs:
            return None
        requests = request(0, np.array([leaf]), key, np.array([agreed]), config)
        block = rows, 0, {0: codes}, requests
        finalists = search.propose(requests, blocks.summarize(*block, width), config)
        counts = blocks.count_finalists(*block, finalists, config.n_thresholds)
        split = search.choose(requests, finalists, counts)
        return (key, split.weights[0], split.thresholds[0]) if split.information[0] else None

    def if_split(leaf):
        _, weights, thresholds = leaves[leaf]
        right = [x.astype(int) @ w > t for x, w, t in zip(sides, weights, thresholds, strict=True)]
        return np.where((codes == leaf) & right, len(leaves), codes).astype(np.uint16)

    leaves, steps = [search_leaf(0, GrowingTree(seed, 0, width).keys)], []
    while len(leaves) < config.n_leaves and any(leaves):
        scores = {k: mutual_info_score(*if_split(k)) for k, leaf in enumerate(leaves) if leaf}
        best = max(scores, key=scores.get)
        key, weights, thresholds = leaves[best]
        steps.append((weights, thresholds, scores[best]))
        codes = if_split(best)
        left, right = child_keys(key).T
        leaves[best] = search_leaf(best, left)
        leaves.append(search_leaf(len(leaves), right))
    return steps, codes


@pytest.mark.parametrize(
    ("n", "changes"),
    [
        (12_000, {"n_leaves": 40}),
        (3000, {"n_leaves": 12, "search_pairs": 0, "screen_pairs": 0, "n_finalists": 200}),
        (5000, {"n_leaves": 20, "randomized": False}),
        (600, {"n_leaves": 64}),  # the pairs run out first
    ],
)
def test_waves_give_the_sequential_tree(n, changes):
    sides, config = coupled_int8(n, seed=n), ForestSettings(n_trees=1, **changes)
    steps, codes = algorithm_one(sides, config, seed=3)
    [tree] = grow(sides, config, seed=3)
    weights, thresholds, information = zip(*steps, strict=True)
    np.testing.assert_array_equal(tree.weights, weights)
    np.testing.assert_array_equal(tree.thresholds, thresholds)
    np.testing.assert_allclose(tree.information, information)
    found = np.concatenate([tree.encode(sides[0], "photo"), tree.encode(sides[1], "sketch")])
    assert len(set(zip(found, codes.ravel(), strict=True))) == tree.n_leaves == len(steps) + 1


def test_a_larger_forest_holds_the_smaller_ones():
    sides = coupled_int8(10_000)
    large = grow(sides, ForestSettings(n_trees=3, n_leaves=48))
    small = grow(sides, ForestSettings(n_trees=2, n_leaves=17))
    assert same_trees([tree.truncated(17) for tree in large[:2]], small)
    assert not same_trees(large[:1], large[1:2])


@settings(max_examples=15)
@given(st.integers(2, 90), st.sampled_from([1, 3, 12]), st.sampled_from([2**14, 2**20, 2**40]))
def test_the_trees_do_not_depend_on_blocks_shards_or_memory(block_rows, threads, memory):
    sides, config = coupled_int8(3000), ForestSettings(n_trees=2, n_leaves=8, search_pairs=500)
    expected = grow(sides, config)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(growth, "MIN_BLOCK_ROWS", 100 + 20 * block_rows)
        patch.setattr(growth, "BLOCK_BYTES", 2**16)
        patch.setattr(rounding, "PIECE_BYTES", 5000)
        patch.setattr(Job, "capacity", lambda _: (threads, memory))
        assert same_trees(grow([zarr.array(x, chunks=(250, 12)) for x in sides], config), expected)


def test_the_same_forest_on_one_two_and_four_workers(monkeypatch):
    monkeypatch.setattr(growth, "MIN_BLOCK_ROWS", 1000)
    monkeypatch.setattr(growth, "ROUTES_PER_BLOCK", 1000)  # four workers then take waves
    sides, forest = coupled(30_000), CITPForest(2, 32, random_state=7)
    expected = forest.fit(*sides).trees_
    with (
        LocalCluster(1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        for workers in (1, 2, 4):
            cluster.scale(workers)
            cluster.wait_for_workers(workers)
            assert same_trees(forest.fit(*sides).trees_, expected)


def test_one_tree_uses_every_worker_from_any_kind_of_array(client, tmp_path, monkeypatch):
    sides, forest = coupled(20_000), CITPForest(1, 16, random_state=0)
    expected = forest.fit(*sides).trees_
    monkeypatch.setattr(growth, "MIN_BLOCK_ROWS", 1000)
    monkeypatch.setattr(growth, "ROUTES_PER_BLOCK", 500)
    stored = [
        zarr.create_array(tmp_path / str(i), data=x, chunks=(3000, 5)) for i, x in enumerate(sides)
    ]
    for arrays in (sides, stored, [da.from_array(x, (7000, 6)) for x in sides]):
        with get_task_stream(client) as stream:
            assert same_trees(forest.fit(*arrays, client=client).trees_, expected)
        for step in ("sum-covariances", "count-candidates", "solve-cca"):
            assert len({task["worker"] for task in stream.data if step in str(task["key"])}) == 2


def test_whole_trees_use_every_worker_and_are_seen_to_grow(client):
    sides, config = coupled_int8(20_000), ForestSettings(n_trees=3, n_leaves=16)

    def watch(client):
        with Job(client) as job:
            job.listeners.append((events := []).append)
            growth.grow_forest(job, ArraySamples(tuple(sides), (Rounding(),) * 2), config, 0)
        return sorted(events, key=lambda event: event.tree)

    client.wait_for_workers(2)
    with get_task_stream(client) as stream:
        events = watch(client)
    assert events == watch(None)
    leaves = [event.leaves for event in events if event.tree == 2]
    assert leaves[:5] == [1, 1, 2, 4, 8] and leaves[-1] == 16
    tasks = [task for task in stream.data if "read-pairs" not in str(task["key"])]
    assert [key_split(task["key"]) for task in tasks] == [
        "grow-trees"
    ] * 4  # one tree changes hands
    assert len({task["worker"] for task in tasks}) == 2


@settings(max_examples=12)
@given(st.integers(2, 7), st.integers(2, 5), st.sampled_from([2, 5, 16]), st.sampled_from([1, 3]))
def test_trees_do_not_depend_on_who_grows_them(n_trees, threads, n_leaves, at_once):
    samples = ArraySamples(tuple(map(zarr.array, coupled_int8(2000))), (Rounding(),) * 2)
    config = ForestSettings(n_trees=n_trees, n_leaves=n_leaves)
    with pytest.MonkeyPatch.context() as patch, Job() as job:
        patch.setattr(growth, "MIN_BLOCK_ROWS", 300)
        patch.setattr(Job, "capacity", lambda _: (1, 2**40))
        expected = growth.grow_forest(job, samples, config, 0)
        patch.setattr(Job, "capacity", lambda _: (threads, 2**40))
        found = growth.grow_forest(job, samples, config, 0, forests_at_once=at_once)
    assert len(found) == n_trees and same_trees(found, expected)


def test_wide_forests_go_first_and_the_last_takes_all_workers():
    order = growth.order_of_work([34, 18, 50, 50, 98])
    assert list(order) == [4, 2, 3, 0, 1]
    assert order[4] < 0.5 and order[1] == 1


@pytest.mark.parametrize(
    ("n_rows", "n_trees", "at_once", "workers", "whole"),
    [
        (400_000, 1, 7, 64, True),  # the default preset
        (2_560_000, 5, 6, 64, True),  # the paper's
        (2_560_000, 1, 1, 2, True),  # It takes a second.
        (10_000_000, 1, 1, 2, False),  # a worker would be idle
        (25_600_000, 5, 1, 2, False),  # too large for a worker of 4 GB
    ],
)
def test_the_choice_between_whole_trees_and_waves(
    n_rows, n_trees, at_once, workers, whole, monkeypatch
):
    samples = SimpleNamespace(shape=(n_rows, 34), block=lambda *_: int)
    monkeypatch.setattr(Job, "capacity", lambda _: (workers, workers * 4e9))
    monkeypatch.setattr(growth, "_grow_whole", lambda *_: True)
    monkeypatch.setattr(growth, "grow_in_waves", lambda *_: SimpleNamespace(trees={}))
    with Job() as job:
        config = ForestSettings(n_trees=n_trees)
        assert bool(growth.grow_forest(job, samples, config, 0, forests_at_once=at_once)) is whole
