import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import hypergeom
from sklearn.metrics import roc_curve, top_k_accuracy_score

from citp_dask.metrics.identification import (
    expected_rank_k,
    genuine_scores,
    probe_ranks,
    rivals,
    share_within,
)
from citp_dask.metrics.verification import Impostors, equal_error_rate


@st.composite
def tied_scores_with_failures(draw):
    shape = draw(st.integers(1, 7)), draw(st.integers(2, 7))
    scores = draw(arrays(float, shape, elements=st.sampled_from([-1, 0, 1, 2, 3, np.nan])))
    return scores, draw(arrays(int, shape[0], elements=st.integers(-1, shape[1] - 1)))


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    mates = rng.integers(60, size=150)
    same = mates[:, None] == np.arange(60)
    return rng.standard_normal(same.shape) + 2 * same, mates, same


@settings(max_examples=150, derandomize=True, deadline=None)
@given(tied_scores_with_failures(), st.sampled_from(["0.001", "0.1", "0.25", "0.5", "0.9"]))
def test_ranks_and_rates_follow_their_definitions(case, far):
    scores, mates = case
    genuine = [row[m] if m >= 0 else np.nan for row, m in zip(scores, mates, strict=True)]
    others = [
        [s for j, s in enumerate(row) if j != m] for row, m in zip(scores, mates, strict=True)
    ]
    ranks = [
        math.inf if math.isnan(g) else 1 + sum(s >= g for s in rivals)
        for g, rivals in zip(genuine, others, strict=True)
    ]
    assert probe_ranks(scores, mates).tolist() == ranks
    columns, best = rivals(scores, mates)
    highest = [max((s for s in row if not math.isnan(s)), default=np.nan) for row in others]
    np.testing.assert_array_equal(best, highest)
    np.testing.assert_array_equal(genuine_scores(scores, columns), highest)
    assert not np.any((columns == mates) & (mates >= 0))

    ordered = sorted((s for row in others for s in row if not math.isnan(s)), reverse=True)
    if ordered:
        threshold = ordered[math.floor(Fraction(far) * len(ordered))]
        impostors = Impostors.of(scores, mates)
        fars = impostors.far(genuine_scores(scores, mates))
        assert impostors.threshold([float(far)]) == threshold
        assert share_within(fars, float(far)) == np.mean([g > threshold for g in genuine])
        errors = [
            max(np.mean(np.greater(ordered, t)), 1 - np.mean(np.greater(genuine, t)))
            for t in range(-2, 4)
        ]
        assert equal_error_rate(fars) == pytest.approx(min(errors))


@pytest.mark.parametrize("decimals", [0, 2, 3, 15])
def test_counts_and_thresholds_stay_exact_where_impostors_are_thinned(decimals):
    rng = np.random.default_rng(0)
    scores = (rng.standard_normal((700, 600)) + np.linspace(0, 3, 700)[:, None]).round(decimals)
    scores[:250:2], scores[5, 9], scores[7, 3] = np.nan, np.inf, -np.inf
    mates = rng.integers(-1, 600, 700)
    ordered = np.sort(scores[~np.isnan(scores) & (mates[:, None] != np.arange(600))])[::-1]
    impostors, fars = Impostors.of(scores, mates), np.append(rng.random(20), [1e-7, 0.9999999])
    assert len(impostors.cells) < len(impostors) / 20
    thresholds = ordered[(fars * len(ordered)).astype(int)]
    np.testing.assert_array_equal(impostors.threshold(fars), thresholds)
    assert impostors.count_from(thresholds).tolist() == [np.sum(ordered >= t) for t in thresholds]
    np.testing.assert_array_equal(impostors.scores[:2048], ordered[:2048])
    np.testing.assert_array_equal(scores.ravel()[impostors.cells], impostors.scores)


def test_threshold_is_not_moved_by_rounding():
    impostors = Impostors.of(np.arange(100.0)[None], np.array([-1]))
    assert impostors.threshold([0.29, 0.999]).tolist() == [70, 0]


def test_constant_scores_identify_and_verify_nobody():
    scores, mates = np.ones((5, 5)), np.arange(5)
    assert share_within(probe_ranks(scores, mates), [1, 4, 5]).tolist() == [0, 0, 1]
    assert share_within(Impostors.of(scores, mates).far(np.ones(5)), 0.5) == 0


def test_roc_and_eer_agree_with_scikit_learn(problem):
    scores, mates, same = problem
    fpr, tpr, _ = roc_curve(same.ravel(), scores.ravel(), drop_intermediate=False)
    fars = Impostors.of(scores, mates).far(genuine_scores(scores, mates))
    best = tpr[np.searchsorted(fpr, fpr, side="right") - 1]
    np.testing.assert_allclose(share_within(fars, fpr), best)
    assert equal_error_rate(fars) == pytest.approx(np.interp(0, fpr + tpr - 1, fpr))


@pytest.mark.parametrize("k", [1, 5, 20])
def test_rank_k_agrees_with_scikit_learn(problem, k):
    scores, mates, _ = problem
    expected = top_k_accuracy_score(mates, scores, k=k, labels=np.arange(60))
    assert share_within(probe_ranks(scores, mates), k) == pytest.approx(expected)


def test_expected_rank_k_is_the_mean_over_every_gallery():
    scores = np.random.default_rng(1).integers(4, size=(5, 7)).astype(float)
    scores[4] = np.nan
    sizes, ks = [1, 3, 6, 7], [1, 2, 10]

    def mean_over_galleries(size, k):
        return np.mean(
            [
                not np.isnan(row[0]) and sum(s >= row[0] for s in strangers) < k
                for row in scores
                for strangers in combinations(row[1:], size - 1)
            ]
        )

    np.testing.assert_allclose(
        expected_rank_k(probe_ranks(scores, np.zeros(5, int)), 7, sizes, ks),
        [[mean_over_galleries(size, k) for k in ks] for size in sizes],
    )


def test_expected_rank_k_holds_for_a_million_references():
    rate = expected_rank_k(np.array([5001.0]), 10**6, [10**4], [50])
    assert rate.item() == pytest.approx(hypergeom.cdf(49, 10**6 - 1, 5000, 10**4 - 1), rel=1e-6)
