import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import additive_chi2_kernel

from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Projection
from citp_dask.matching.distances import chi_square
from citp_dask.matching.fusion import fit_fusion
from citp_dask.matching.templates import cosines, round_part, standardizer


@given(st.floats(-5, 5), st.floats(0.1, 3), st.sampled_from([0.25, 0.5, 1]))
def test_a_cohorts_highest_scores_give_its_normal_curve(mean, spread, share):
    cohort = np.random.default_rng(0).normal(mean, spread, (1, 20_000))
    if share < 1:  # Photos of another kind score far lower, and change nothing.
        cohort[cohort < mean - spread] -= 10
    found = standardizer(cohort, share)(mean + spread * np.array([[0, 3]]))
    np.testing.assert_allclose(found, [[0, 3]], atol=0.08)


@given(st.integers(1, 200), st.integers(0, 99))
def test_chi_square_agrees_with_scikit_learn(bins, seed):
    a, b = np.random.default_rng(seed).poisson(0.7, (2, 5, bins)).astype(float)
    np.testing.assert_allclose(chi_square(a, b[:3]), -additive_chi2_kernel(a, b[:3]), rtol=1e-5)


@given(st.integers(1, 3000), st.sampled_from([0.05, 0.9]), st.integers(0, 9))
def test_far_is_the_share_of_impostors_as_high_or_a_bound(n, coarseness, seed):
    rng = np.random.default_rng(seed)
    impostors = np.round(rng.standard_normal(n) / coarseness) * coarseness  # with ties
    scores = np.r_[impostors[:20], rng.normal(0, 3, 20), 100, -100]
    far, is_bound = Calibration.fit(impostors, impostors).far(scores)
    counts = (impostors >= scores[:, None]).sum(axis=1)
    np.testing.assert_array_equal(is_bound, counts < min(10, n))
    np.testing.assert_allclose(far[~is_bound], counts[~is_bound] / n, rtol=0.01)
    assert np.all(far[is_bound] > counts[is_bound] / n)


def test_fusion_favours_the_informative_distance_and_never_rewards_distance():
    rng = np.random.default_rng(0)
    genuine = np.arange(20_000) < 300
    table = rng.standard_normal((20_000, 3)) - np.outer(genuine, [8, 2, 0])
    weights = fit_fusion(table, genuine, 1.0)
    assert weights.sum() == pytest.approx(1)
    assert weights[0] > 2 * weights[1:].sum()
    assert fit_fusion(rng.standard_normal((20_000, 3)), genuine, 1.0).min() >= 0


@pytest.mark.parametrize("size", [3, 100, 1024])
def test_rounded_templates_keep_their_cosines(size):
    vectors = np.random.default_rng(0).standard_normal((50, size))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rounded = round_part(vectors)
    np.testing.assert_allclose(cosines(rounded, rounded), unit @ unit.T, atol=0.015)


@pytest.mark.parametrize("worst", [False, True])
def test_integer_projection_follows_the_float_one_without_overflow(worst):
    rng = np.random.default_rng(0)
    weights, x = rng.standard_normal((2, 6, 60_000)), rng.standard_normal((3, 2, 60_000))
    if worst:  # every product is as large as can be, and of one sign
        weights, x = np.ones_like(weights), np.ones_like(x)
    mean = np.zeros((2, 2, 60_000), np.float32)
    found = Projection.rounded(mean, weights.astype(np.float32)).apply(x.astype(np.float32), 0)
    expected = np.einsum("ihf,haf->iha", x, weights).reshape(3, -1)
    assert np.abs(found - expected).max() < 0.04 * np.abs(expected).max()
