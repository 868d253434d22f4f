import gzip
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import top_k_accuracy_score

from citp_dask import InputError, evaluate_scores
from citp_dask.cli.main import main

NAMES = ["ann", "bo", "cy", "di"]


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("citp_dask.metrics.intervals.RESAMPLES", 50)


@pytest.fixture
def table():
    scores = np.random.default_rng(0).standard_normal((4, 4)) + np.eye(4)
    scores[1, 2], scores[3, 0] = np.nan, 2.5
    return pd.DataFrame(scores, NAMES, NAMES)


def comparisons(table):
    """As bob.bio.base's CSVScoreWriter lays them out."""
    columns = ["probe_template_id", "probe_subject_id", "probe_sex", "bio_ref_subject_id", "score"]
    rows = [
        (f"p{i}", subject, "fm"[i % 2], reference, score)
        for i, (subject, row) in enumerate(table.iterrows())
        for reference, score in row.items()
    ]
    return pd.DataFrame(rows, columns=columns)


def test_rates_agree_with_scikit_learn_and_labels_meet_as_numbers_or_text():
    rng = np.random.default_rng(0)
    mates = rng.integers(20, size=70)
    scores = rng.standard_normal((70, 20)) + 2 * (mates[:, None] == np.arange(20))
    result = evaluate_scores(pd.DataFrame(scores, mates.astype(float), map(str, range(20))))
    for k in (1, 5):
        expected = top_k_accuracy_score(mates, scores, k=k, labels=range(20))
        assert result.rank_k.sel(k=k) == pytest.approx(expected)
    xr.testing.assert_identical(evaluate_scores(-scores, mates, range(20), distances=True), result)
    scores[:] = 0
    assert result.score.all()


def test_a_subject_gets_its_best_column_and_distractors_go_last():
    table = pd.DataFrame([[5, 1, 3, 2], [0, 4, np.nan, 6]], ["a", "b"], ["x", "a", "a", "b"])
    result = evaluate_scores(table, distractors=["x"])
    assert result.score.values.tolist() == [[3, 2, 5], [4, 6, 0]]
    assert (result.rank1, result.impostors) == (0.5, 2)
    nearest = evaluate_scores(table, distances=True).score.sel(reference="a")
    assert nearest.values.tolist() == [-1, -4]


def test_groups_may_be_given_in_any_of_the_ways(table):
    sexes = pd.Series([*"fmf", None], NAMES, name="sex")
    for source, by in [
        (table, sexes.tolist()),
        (table, sexes[::-1]),
        (table, sexes[:3].to_dict()),
        (table.assign(sex=sexes), "sex"),
        (table.set_index(sexes, append=True), "sex"),
        (table.assign(sex=sexes).reset_index(names="subject"), "sex"),
    ]:
        result = evaluate_scores(source, by=by)
        assert result.probe_group.values.tolist() == ["f", "m", "f", "unknown"]
        np.testing.assert_array_equal(result.score, table)


def test_every_kind_of_file_gives_the_same_result(table, tmp_path):
    listed, expected = comparisons(table), evaluate_scores(table)
    old = listed.assign(model="m")
    old = old[["bio_ref_subject_id", "model", "probe_subject_id", "probe_template_id", "score"]]
    for text in [
        table.to_csv(),
        table.to_csv(lineterminator="\n").replace("\n", ",\n"),
        "\ufeff" + table.to_csv(sep=";", decimal=",", lineterminator="\r\n") + ";;;;\r\n",
        table.to_csv(sep="\t", na_rep="NA"),
        listed.to_csv(index=False),
        listed.sort_values("bio_ref_subject_id").to_csv(index=False),
        listed[:8].to_csv(index=False) + listed[8:].to_csv(index=False),
        old.to_csv(sep=" ", na_rep="nan", header=False, index=False),
        old.drop(columns="model").to_csv(sep=" ", na_rep="nan", header=False, index=False),
    ]:
        (tmp_path / "scores").write_bytes(text.encode())
        result = evaluate_scores(tmp_path / "scores").assign_coords(probe=expected.probe)
        xr.testing.assert_equal(result, expected)
    (tmp_path / "scores.csv.gz").write_bytes(gzip.compress(table.to_csv().encode()))
    for source in (tmp_path / "scores.csv.gz", listed):
        xr.testing.assert_identical(evaluate_scores(source), expected)


def test_absent_comparisons_and_reversed_scores_get_warnings(table, caplog):
    evaluate_scores(table)
    assert not caplog.text
    assert evaluate_scores(comparisons(table).drop(index=[5, 7])).failed_probes == 1
    assert "count as failed: 2" in caplog.text
    evaluate_scores(1 - np.eye(20), range(20), range(20))
    assert "--distances" in caplog.text


AWKWARD = ["7", "007", "8", "1e3", "1000", "NA", "None", "True", "inf", "'7", "=1", "-1", 'a,"é"']


@settings(max_examples=30)
@given(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=4, unique=True), st.booleans())
def test_a_score_file_reads_back_here_and_as_bob_reads_it(tmp_path, names, with_distractor):
    scores = np.random.default_rng(0).standard_normal((len(names), len(names) + with_distractor))
    strangers, path = ["9"] * with_distractor, tmp_path / "scores.csv"
    result = evaluate_scores(scores, names, names + strangers, distractors=strangers, scores=path)
    again = evaluate_scores(path)
    assert again.reference.values[: len(names)].tolist() == names
    xr.testing.assert_equal(again.vr_at_far_interval, result.vr_at_far_interval)
    np.testing.assert_array_equal(again.score, scores)
    xr.testing.assert_equal(again.probe, result.probe)
    assert pd.read_csv(path).probe_key.nunique() == len(names)  # Bob 8.0 ranks by this column.
    # Bob 8.0 leaves the types to pandas, which guesses them for each part of a file.
    for rows in (1, len(names)):
        with pd.read_csv(path, chunksize=rows * scores.shape[1]) as parts:
            genuine = [p.score[p.probe_subject_id == p.bio_ref_subject_id] for p in parts]
        np.testing.assert_allclose(pd.concat(genuine), scores.diagonal())


def test_the_command_prints_and_writes_all_that_evaluate_does(table, tmp_path):
    comparisons(table).to_csv(path := tmp_path / "scores.csv", index=False)
    options = ["--by", "sex", "--far", "0.2", "--json", "--report", tmp_path / "report.html"]
    run = CliRunner().invoke(main, list(map(str, ["evaluate-scores", path, *options])))
    summary, result = json.loads(run.stdout), evaluate_scores(table, fars=[0.2])
    assert summary["vr_at_far"]["0.2"] == result.vr_at_far.item()
    assert list(summary["groups"]) == ["f", "m"]
    assert "The worst misses" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="one of the inputs"):
        evaluate_scores(path, scores=path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: this starts neither"),
        (b",a,b\na,1,2\n\nb,3,high\n", "line 4: 'high' is not a score"),
        (b",a,b\na,1,2\nb,3\n", "line 3: it has 2 cells"),
        (b",a,\na,1,2\n", "line 2: it has a score in a column that has no subject"),
        (b",a,b\n", "No sketch has a photo"),
        (b",a,b\na,1,2\n,3,4\n", "has no subject"),
        (b",007,100\n7,1,2\n100,3,4\n", "subject 7, and a reference of subject 007"),
        (b"probe_subject_id,bio_ref_subject_id,score\na,a,1\n", "probe_template_id or probe_key"),
        (b"\x89PNG\xff", "not UTF-8"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    (tmp_path / "scores.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        evaluate_scores(tmp_path / "scores.csv")


def test_bad_arguments_are_named(table):
    for arguments, options, message in [
        ([table.values], {}, "probe_subjects and reference_subjects"),
        ([table.values, NAMES[1:], NAMES], {}, "do not fit 3 labels"),
        ([table.assign(note="text")], {}, "must be numbers"),
        ([table], {"distractors": ["ann"]}, "ann is no distractor"),
        ([table], {"by": "age"}, "no column age"),
        ([table], {"by": {"ed": "m"}}, "not labelled by the probes' subjects"),
        (["absent.csv"], {}, "no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_scores(*arguments, **options)


@pytest.mark.posix
def test_a_full_disk_keeps_the_saved_result_and_gives_one_message(table, tmp_path):
    table.to_csv(tmp_path / "scores.csv")
    (tmp_path / "result.nc").write_text("earlier")
    script = 'ulimit -f 40; "$0" -m citp_dask evaluate-scores scores.csv -o result.nc'
    run = subprocess.run(
        ["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1), run.stderr
    assert "result.nc could not be written" in run.stderr
    assert (tmp_path / "result.nc").read_text() == "earlier"


def test_the_peak_of_memory_is_under_sixteen_bytes_a_score(tmp_path):
    n = 2000
    scores = np.random.default_rng(0).standard_normal((n, n)) + 3 * np.eye(n)
    outputs = {"report": tmp_path / "report.html", "output": tmp_path / "result.nc"}
    evaluate_scores(scores[:3, :3], range(3), range(3), **outputs)  # This imports the libraries.
    tracemalloc.start()
    try:
        evaluate_scores(scores, range(n), range(n), by=np.arange(n) % 3, **outputs)
        assert tracemalloc.get_traced_memory()[1] < 16 * scores.size
    finally:
        tracemalloc.stop()
