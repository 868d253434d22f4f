import json

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import quad
from scipy.stats import norm

from citp_dask.cli.tables import evaluation_text
from citp_dask.errors import InputError
from citp_dask.evaluation.summary import summarize_scores
from citp_dask.metrics import schema
from citp_dask.views.evaluation import as_json
from tests.docs.pages import ROOT

nan = np.nan
#          a    b    c    stranger
SCORES = np.array([
    [9.0, 1.0, 2.0, 0.0],  # a: first
    [3.0, 8.0, 4.0, 8.5],  # b: behind the stranger
    [nan, nan, nan, nan],  # c: no face
    [5.0, 0.0, 5.0, 0.0],  # c: tied with a
    [7.0, 0.5, 0.7, 0.0],  # z: has no photo
])  # fmt: skip


@pytest.fixture(scope="module")
def result():
    return summarize_scores(
        SCORES,
        list("abccz"),
        list("abc"),
        distractors=["x"],
        groups=["f", "m", "m", "f", "m"],
        fars=[0.001, 0.25],
    )


def test_a_worked_example(result):
    np.testing.assert_array_equal(result.probe_rank, [1, 2, np.inf, 2, nan])
    assert result.cmc.values.tolist() == [0.25, 0.75, 0.75, 0.75]
    assert (result.probes, result.failed_probes) == (4, 1)
    assert sorted(SCORES[result.is_impostor.values]) == [0, 0.5, 0.7, 1, 2, 3, 4, 5, 7]
    assert result.impostors == 9
    assert result.threshold.values.tolist() == [7, 4]
    assert result.vr_at_far.values.tolist() == [0.5, 0.75]
    assert result.eer == 0.25


def test_open_set_rates_of_the_worked_example(result):
    """Only z is absent, and its best match scores 7. Only a comes first, and with more."""
    assert result.rival.values.tolist() == ["c", "x", "", "a", "a"]
    assert (result.non_mated_searches, result.fpir_threshold.values.tolist()) == (1, [7, 7, 7])
    assert result.fnir_at_fpir.values.tolist() == [0.75] * 3
    assert result.group_fnir_at_fpir.sel(fpir=0.1).values.tolist() == [0.5, 1]
    assert result.miss.values.tolist() == [1, 3]


@pytest.mark.parametrize("absent", [0, 120])
def test_open_set_rates_are_those_of_searching_at_every_threshold(absent):
    n = 110
    same = np.eye(n + absent, n + 20, dtype=bool) & (np.arange(n + 20) < n)
    scores = (np.random.default_rng(0).standard_normal(same.shape) + 3 * same).round(2)
    names = list(map(str, range(n + absent)))
    result = summarize_scores(scores, names, names[:n], distractors=list("abcdefghijklmnopqrst"))
    others = np.where(same, -np.inf, scores).max(axis=1)
    genuine, alarms = scores[same], others[n:] if absent else others
    errors = [
        (np.mean(alarms > t), np.mean((genuine <= t) | (genuine <= others[:n])))
        for t in np.append(np.unique(scores), -np.inf)
    ]
    for fpirs, fnirs in [(result.fpir, result.fnir_at_fpir), (result.fnir_fpir, result.fnir)]:
        best = [min(fnir for fpir, fnir in errors if fpir <= most) for most in fpirs.values]
        np.testing.assert_allclose(fnirs, best)
    assert [np.sum(alarms > t) for t in result.fpir_threshold.values[:2]] == [0, 1]


def test_open_set_intervals_cover_the_true_rates(monkeypatch):
    monkeypatch.setattr("citp_dask.metrics.intervals.RESAMPLES", 200)
    n, gallery, separation = 120, 10, 3.0

    def true_fnir(fpir):
        threshold = norm.ppf((1 - fpir) ** (1 / gallery))
        found = lambda s: norm.pdf(s - separation) * norm.cdf(s) ** (gallery - 1)  # noqa: E731
        return 1 - quad(found, threshold, np.inf)[0]

    ends = []
    for seed in range(40):
        scores = np.random.default_rng(seed).standard_normal((2 * n, n))
        # Each search meets its own few people, so that a small gallery serves many subjects.
        scores[(np.arange(n) - np.arange(2 * n)[:, None]) % n >= gallery] = np.nan
        names = [f"{seed}-{i}" for i in range(2 * n)]
        result = summarize_scores(scores + separation * np.eye(2 * n, n), names, names[:n])
        ends.append(result.fnir_at_fpir_interval.values)
    low, high = np.transpose(ends, (2, 0, 1))
    truth = np.array([true_fnir(fpir) for fpir in result.fpir.values])
    assert np.all(np.mean((low <= truth) & (truth <= high), axis=0) >= 0.9)
    assert np.mean(high - low, axis=0)[-1] < 0.3


def test_a_group_of_everybody_has_the_whole_results_figures():
    scores, names = np.random.default_rng(0).standard_normal((40, 40)), list(map(str, range(40)))
    result = summarize_scores(scores + 2 * np.eye(40), names, names, groups=["all"] * 40)
    for name, figure in schema.groups(result)["all"].drop_vars("false_accepts").items():
        np.testing.assert_array_equal(figure, result[name])
    singles = summarize_scores(scores + 2 * np.eye(40), names, names, groups=names)
    assert singles.group_rank1.sel(group=names).values.tolist() == list(result.probe_rank == 1)


def test_the_page_on_evaluation_names_every_variable():
    page = (ROOT / "docs/evaluation.md").read_text(encoding="utf-8")
    derived = {*schema.GROUPED.values(), *schema.INTERVAL.values(), *schema.RESAMPLED.values()}
    assert [name for name in schema.VARIABLES.keys() - derived if f"`{name}`" not in page] == []


def test_groups_share_the_gallery_and_the_threshold(result):
    assert result.group_rank1.to_series().to_dict() == {"f": 0.5, "m": 0}
    assert result.group_vr_at_far.sel(far=0.25).values.tolist() == [1, 0.5]
    assert result.group_false_accepts.sel(far=0.25).values.tolist() == [1 / 4, 1 / 5]


def test_the_dataset_survives_zarr(result, tmp_path):
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    stored = xr.load_dataset(tmp_path / "result.zarr", engine="zarr", consolidated=False)
    assert as_json(stored) == as_json(result)
    np.testing.assert_array_equal(stored.score, SCORES)


def test_json_has_the_documented_shape(result):
    summary = json.loads(json.dumps(as_json(result), allow_nan=False))
    assert (summary["rank1"], summary["probes"], summary["unmated_probes"]) == (0.25, 4, 1)
    assert summary["vr_at_far"] == {"0.001": 0.5, "0.25": 0.75}
    assert summary["groups"]["f"]["rank_k"] == {"1": 0.5, "5": 1, "10": 1, "50": 1}


def test_nothing_but_failures_gives_rates_of_zero():
    result = summarize_scores(
        np.full((3, 3), nan), list("abc"), list("abc"), groups=list("ffm"), stated_far=norm.sf
    )
    assert (result.rank_k.max(), result.vr_at_far.max(), result.eer) == (0, 0, 1)
    assert "for want of a score with their mate: 3" in evaluation_text(result)
    json.dumps(as_json(result), allow_nan=False)


def test_a_matcher_that_understates_its_false_accepts_is_found_out():
    scores = np.random.default_rng(0).standard_normal((300, 300))
    names = list(map(str, range(300)))
    result = summarize_scores(
        scores, names, names, stated_far=lambda s: np.maximum(norm.sf(s) / 3, 0.0005)
    )
    np.testing.assert_allclose(result.observed_far, [nan, 0.003, 0.03, 0.3], rtol=0.15)
    assert "times as frequent" in evaluation_text(result)
    assert "times as frequent" not in evaluation_text(
        summarize_scores(scores, names, names, stated_far=norm.sf)
    )


@pytest.mark.parametrize(
    ("probes", "references", "fars", "message"),
    [
        ("ab", "cd", [0.1], "No sketch has a photo"),
        ("aa", "a", [0.1], "two subjects"),
        ("ab", "aab", [0.1], "one column per subject"),
        ("ab", "ab", [1.0], "between 0 and 1"),
    ],
)
def test_labels_that_give_no_rate_are_refused(probes, references, fars, message):
    with pytest.raises(InputError, match=message):
        summarize_scores(np.zeros((2, len(references))), list(probes), list(references), fars=fars)
