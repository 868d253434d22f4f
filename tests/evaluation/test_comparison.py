import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from citp_dask import InputError, compare, evaluate_scores
from citp_dask.cli.main import main
from citp_dask.metrics.paired import sign_flip_p_value


def methods(seed, n=60, separations=(2.5, 2.5), sketches=1):
    """Two matchers' scores, which share half of their noise and each person's difficulty."""
    rng = np.random.default_rng(seed)
    names, same = [f"{seed}-{i}" for i in range(n)], np.eye(n).repeat(sketches, axis=0)
    shared = rng.standard_normal(same.shape) + same * rng.standard_normal(n)
    return [
        pd.DataFrame(
            (shared + rng.standard_normal(same.shape)) / 2**0.5 + separation * same,
            np.repeat(names, sketches),
            names,
        )
        for separation in separations
    ]


@pytest.fixture(scope="module")
def tables():
    return methods(0, separations=(3.2, 2.2))


@pytest.fixture(scope="module")
def results(tables):
    return [evaluate_scores(table) for table in tables]


@given(st.lists(st.integers(-4, 4), max_size=8))
def test_the_p_value_is_the_share_of_sign_flips_as_extreme(differences):
    sums = [np.dot(signs, differences) for signs in product([-1, 1], repeat=len(differences))]
    expected = np.mean(np.abs(sums) >= abs(sum(differences)))
    assert sign_flip_p_value(np.array(differences, int)) == pytest.approx(expected)


@pytest.mark.parametrize("k", [1, 5, 10])
def test_one_probe_a_person_gives_mcnemars_exact_test(tables, results, k):
    first, second = (np.diag(t.rank(axis=1, ascending=False)) <= k for t in tables)
    wins, losses = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    found = compare(*results).sel(measure=f"rank{k}")
    assert found.p_value == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert found.difference == pytest.approx((wins - losses) / 60)
    assert (found.difference_interval[0] > 0) == (found.p_value < 0.05)


def test_a_better_method_is_found_and_the_order_only_changes_the_sign(results):
    found, reverse = compare(*results), compare(*results[::-1])
    assert (found.p_value.sel(measure=["rank1", "vr_at_far_0.01"]) < 0.05).all()
    assert found.difference.sel(measure="vr_at_far_0.01") > 0 > found.difference.sel(measure="eer")
    np.testing.assert_allclose(reverse.p_value, found.p_value)
    np.testing.assert_allclose(reverse.difference_interval, -found.difference_interval[:, ::-1])


def test_pairing_is_by_person_whatever_the_order_or_scale(tables, results):
    shuffled = evaluate_scores(np.exp(tables[0].sample(frac=1, random_state=0).iloc[:, ::-1]))
    found = compare(results[0], shuffled)
    assert not found.difference.any() and (found.p_value == 1).all()
    # No disagreement among 60 people leaves room for about 3.7 in 60 either way.
    ends = found.difference_interval.sel(measure="rank1")
    np.testing.assert_allclose(ends, [-0.06, 0.06], atol=0.006)


def test_more_sketches_of_the_same_people_add_no_certainty(tables, results):
    repeated = compare(*(evaluate_scores(pd.concat([table] * 3)) for table in tables))
    once = compare(*results)
    for name in ("p_value", "difference_interval"):
        xr.testing.assert_allclose(*(c[name].sel(measure="rank1") for c in (repeated, once)))


def test_equally_good_methods_are_rarely_called_different(monkeypatch):
    monkeypatch.setattr("citp_dask.metrics.intervals.RESAMPLES", 200)
    trials = [methods(seed, 30, sketches=2) for seed in range(40)]
    found = np.array([compare(*map(evaluate_scores, pair)).p_value for pair in trials])
    assert np.mean(found <= 0.05, axis=0).max() <= 0.1
    assert np.mean(found <= 0.5) > 0.05


def test_one_stray_impostor_is_no_evidence_at_a_rate_that_cannot_be_resolved(tables, results):
    stray = tables[0].copy()
    stray.iloc[0, 1] = 99
    found = compare(results[0], evaluate_scores(stray)).sel(measure="vr_at_far_0.0001")
    assert found.difference > 0.2
    assert found.p_value == 1 and found.difference_interval[0] < 0


def test_results_on_other_probes_are_refused(tables, results):
    table = tables[0]
    for other in (table[1:], pd.concat([table, table[:1]]), table.iloc[:, 1:]):
        with pytest.raises(InputError, match=r"not on the same probes.*subject 0-0"):
            compare(results[0], evaluate_scores(other))
    viewed, recalled = (
        evaluate_scores(table.set_index(pd.Index(table.index + kind, name="probe"), append=True))
        for kind in ("-viewed", "-recalled")
    )
    with pytest.raises(InputError, match="not on the same probes"):
        compare(viewed, recalled)
    with pytest.raises(InputError, match="whole results"):
        compare(results[0], table)


def test_another_gallery_gets_a_warning(tables, results, caplog):
    assert compare(results[0], evaluate_scores(tables[0].assign(x=-9))).p_value.min() == 1
    assert "60 and 61 people" in caplog.text


def test_the_commands_compare_saved_results(tables, results, tmp_path, monkeypatch):
    def citp(arguments):
        return CliRunner().invoke(main, arguments.split())

    monkeypatch.chdir(tmp_path)
    for name, table in zip("ab", tables, strict=True):
        table.to_csv(f"{name}.csv")
        assert citp(f"evaluate-scores {name}.csv -o {name}.nc").exit_code == 0
    xr.testing.assert_identical(xr.load_dataset("a.nc"), results[0])
    expected = compare(*results).sel(measure="rank1")
    assert json.loads(citp("compare a.nc b.nc --json").stdout)["rank1"] == {
        name: values.values.tolist() for name, values in expected.items()
    }
    assert f"{100 * float(expected.difference):+.2f}" in citp("compare a.nc b.nc").stdout
    (tmp_path / "cut.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:9000])
    for wrong in ("a.csv", "cut.nc", "absent.nc"):
        run = citp(f"compare a.nc {wrong}")
        assert run.exit_code == 2 and wrong in run.stderr
