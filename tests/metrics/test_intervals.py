import numpy as np
import pytest
from scipy.stats import binomtest, kstest, norm

from citp_dask.metrics.intervals import Resamples, interval, subject_keys
from citp_dask.metrics.verification import Impostors


def keys(n, prefix=""):
    return subject_keys(f"{prefix}{i}" for i in range(n))


@pytest.mark.parametrize("hits", [0, 120, 197, 200])
def test_one_probe_a_subject_gives_the_clopper_pearson_interval(hits):
    ends = interval(Resamples.draw(keys(200)).rate_ends(np.arange(200)[:, None] < hits))
    np.testing.assert_allclose(ends, binomtest(hits, 200).proportion_ci(), atol=0.005)
    assert ends[1] - ends[0] > 0.01


def test_repeating_each_subjects_probe_adds_no_certainty():
    hits, subjects = np.arange(40)[:, None] < 30, keys(40)
    once = Resamples.draw(subjects).rate_ends(hits)
    repeated = Resamples.draw(subjects.repeat(9)).rate_ends(hits.repeat(9, axis=0))
    np.testing.assert_allclose(repeated, once, atol=1e-5)


def test_weights_are_exponential_independent_and_never_change():
    weights = Resamples.draw(keys(50)).weights
    assert kstest(weights.ravel(), "expon").pvalue > 0.01
    assert np.abs(np.corrcoef(weights) - np.eye(50)).max() < 0.1
    some = Resamples.draw(keys(50)[::-7], range(300, 310)).weights
    np.testing.assert_array_equal(some, weights[::-7, 300:310])
    # The first outputs of the reference SplitMix64 for the seed 1234567.
    published = np.array([6457827717110365317, 3203168211198807973, 9817491932198370423]) / 2**64
    first = Resamples.draw(np.array([1234567], np.uint64), range(3)).weights[0]
    np.testing.assert_allclose(first, -np.log(published.astype(float)), rtol=1e-5)
    assert keys(1)[0] == 8493733112532773764


def test_resampled_false_accept_rates_match_weighting_every_comparison(monkeypatch):
    monkeypatch.setattr("citp_dask.metrics.blocks._LEAST_CELLS", 5000)
    n = 150
    scores = np.random.default_rng(0).standard_normal((n, n)) + 2 * np.eye(n)
    resamples, impostors = Resamples.draw(keys(n), range(3)), Impostors.of(scores, np.arange(n))
    fars = resamples.probe_fars(impostors, impostors.far(scores.diagonal()), keys(n))
    for weights, found in zip(resamples.weights.T, fars.T, strict=True):
        pairs = np.outer(weights, weights) * (1 - np.eye(n))
        exact = [pairs[scores >= g].sum() / pairs.sum() for g in scores.diagonal()]
        np.testing.assert_allclose(found, exact, rtol=0.06)


def test_intervals_cover_the_true_rates_and_are_not_idle():
    n, separation, trials = 50, 3.0, 40
    true_rate, true_eer = norm.sf(norm.isf(0.01) - separation), norm.sf(separation / 2)
    rates, eers = [], []
    for seed in range(trials):
        rng = np.random.default_rng([1, seed])
        scores = rng.standard_normal((n, n)) + separation * np.eye(n)
        subjects, impostors = keys(n, seed), Impostors.of(scores, np.arange(n))
        resamples = Resamples.draw(subjects, range(500))
        fars = resamples.probe_fars(impostors, impostors.far(scores.diagonal()), subjects)
        rates.append(interval(resamples.rate_ends(fars <= 0.01)))
        eers.append(interval(resamples.eer_ends(fars)))
    for ends, truth, widest in [(rates, true_rate, 0.35), (eers, true_eer, 0.14)]:
        low, high = np.transpose(ends)
        assert np.mean((low <= truth) & (truth <= high)) >= 0.9
        assert np.mean(high - low) < widest
