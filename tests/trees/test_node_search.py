import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from citp_dask.config import ForestSettings
from citp_dask.trees import blocks, search
from citp_dask.trees.cca import canonical_directions
from citp_dask.trees.nodes import request
from tests.trees.pairs import coupled, coupled_int8, interleave

EXHAUSTIVE = ForestSettings(search_pairs=0, screen_pairs=0, n_finalists=200)


@pytest.mark.parametrize(("width", "size", "count"), [(12, 12, 1), (12, 9, 3), (34, 27, 3)])
def test_cca_agrees_with_the_papers_eigenproblem(width, size, count):
    covariance, ridge = np.cov(np.hstack(coupled(5000, width, noise=3)), rowvar=False), 0.01
    rng = np.random.default_rng(1)
    subsets = np.array([rng.choice(width, size, replace=False) for _ in range(20)])
    found = canonical_directions(covariance[None], subsets[None], count, ridge)[0]
    for subset, directions in zip(subsets, found.reshape(20, count, -1), strict=True):
        both = np.r_[subset, subset + width]
        s_n = covariance[np.ix_(both, both)]
        s_m = s_n.copy()
        s_m[:size, :size] = s_m[size:, size:] = 0
        vectors = scipy.linalg.eigh(s_m, s_n + ridge * np.eye(2 * size))[1][:, ::-1][:, :count]
        expected = np.zeros((2 * width, count))
        expected[both] = np.linalg.qr(vectors)[0]
        # Mixes depend on the span alone, and equal correlations define no more than that.
        assert scipy.linalg.subspace_angles(directions.T, expected).max() < 0.01
        np.testing.assert_allclose(directions @ directions.T, np.eye(count), atol=1e-5)


def passes(photo, sketch, cells, requests, borders, config):
    """Run a wave's reductions over blocks that are cut at `borders`."""
    rows, width = interleave(photo, sketch), photo.shape[1]
    cuts = [
        (rows[a:b], a, {0: cells[:, a:b].copy()})
        for a, b in zip([0, *borders], [*borders, len(rows)], strict=True)
    ]
    summaries = blocks.merge_summaries([blocks.summarize(*cut, requests, width) for cut in cuts])
    finalists = search.propose(requests, summaries, config)
    counts = [blocks.count_finalists(*c, requests, finalists, config.n_thresholds) for c in cuts]
    return summaries, finalists, blocks.add(counts)


def three_nodes(n, config, seed):
    cells = np.random.default_rng(seed).integers(0, 2, (2, n)).astype(np.uint16) * 2
    nodes = np.array([2, 0])
    members = [(cells == node).all(axis=0) for node in nodes]
    keys = np.array([5, 2**63 + 9], np.uint64)
    return cells, members, request(0, nodes, keys, np.sum(members, axis=1), config)


@settings(max_examples=15)
@given(
    st.sampled_from([3, 16, 18, 32, 34, 70]),
    st.sets(st.integers(0, 6000), max_size=4),
    st.integers(0, 9),
)
def test_reductions_equal_numpy_on_the_whole_array(width, borders, seed):
    config = EXHAUSTIVE.model_copy(update={"n_finalists": 3})
    sides = coupled_int8(6000, width, seed)
    cells, members, requests = three_nodes(6000, config, seed)
    summaries, finalists, counts = passes(*sides, cells, requests, sorted(borders), config)
    for node, mine in enumerate(members):
        rows = np.hstack(sides)[mine]
        found = search.covariances(summaries.moments, width)[node]
        np.testing.assert_allclose(found, np.cov(rows, rowvar=False), atol=1e-9)
        for f in range(3):
            bins = []
            for s, x in enumerate(sides):
                y = x[mine].astype(int) @ finalists.weights[node, f, s]
                grid = finalists.lowest[node, f, s] + finalists.step[node, f, s] * np.arange(17)
                median = np.quantile(y, 0.5, method="lower")
                spread = np.quantile(np.abs(y - median), 0.5, method="lower")
                assert median - spread <= grid[0] <= median - spread + 8
                assert median + spread - 8 <= grid[-1] <= median + spread
                bins.append(np.searchsorted(grid, y))
            expected = np.histogram2d(*bins, bins=np.arange(19))[0]
            np.testing.assert_array_equal(counts[node, f], expected)


def test_sampled_rows_do_not_depend_on_the_blocks():
    config = ForestSettings(search_pairs=1000, screen_pairs=200)
    sides = coupled_int8(20_000)
    cells, _, requests = three_nodes(20_000, config, 0)
    whole, cut = (passes(*sides, cells, requests, b, config) for b in ([], [1, 7777, 15_000]))
    np.testing.assert_equal(whole, cut)
    np.testing.assert_allclose(whole[2].sum(axis=(2, 3)), 1000, rtol=0.1)
    np.testing.assert_allclose(np.diff(whole[0].starts), 200, rtol=0.2)


def test_the_split_has_the_most_information_of_all_thresholds():
    config = EXHAUSTIVE.model_copy(update={"n_finalists": 2, "n_thresholds": 7})
    sides = coupled_int8(2000)
    cells, members, requests = three_nodes(2000, config, 0)
    _, finalists, counts = passes(*sides, cells, requests, [900], config)
    splits = search.choose(requests, finalists, counts)

    def information(weights, thresholds):
        branches = (
            x[members[0]].astype(int) @ w > t
            for x, w, t in zip(sides, weights, thresholds, strict=True)
        )
        return mutual_info_score(*branches)

    best = max(
        information(finalists.weights[0, f], finalists.lowest[0, f] + finalists.step[0, f] * steps)
        for f in range(2)
        for steps in np.ndindex(7, 7)
    )
    assert information(splits.weights[0], splits.thresholds[0]) == pytest.approx(best)
    assert splits.information[0] == pytest.approx(best)


def test_screening_keeps_nearly_the_best_candidate():
    sides, found = coupled_int8(40_000), []
    for config in (ForestSettings(search_pairs=0), EXHAUSTIVE):
        cells, _, requests = three_nodes(40_000, config, 0)
        found.append(search.choose(requests, *passes(*sides, cells, requests, [], config)[1:]))
    assert np.all(found[0].information <= found[1].information * 1.01)
    assert np.all(found[0].information > found[1].information * 0.93)


def test_moments_stay_exact_where_32_bits_would_overflow():
    n = 2**17 + 3
    rows = interleave(np.full((n, 2), -128, np.int8), np.full((n, 2), 127, np.int8))
    requests = request(0, np.array([0]), np.array([1], np.uint64), np.array([n]), EXHAUSTIVE)
    found = blocks.summarize(rows, 0, {0: np.zeros((2, n), np.uint16)}, requests, 2).moments
    z = np.array([-128, -128, 127, 127, 1])
    np.testing.assert_array_equal(found[0], n * np.outer(z, z)[np.triu_indices(5)])
