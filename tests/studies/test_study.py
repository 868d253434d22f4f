import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from PIL import Image
from scipy.stats import binomtest

import citp_dask as citp
from citp_dask.cli.main import main
from citp_dask.inputs.lists import read_pairs
from citp_dask.studies import running
from citp_dask.training import forests

SMALL = {"samples": {"max_pairs": 12_000}, "classifier": {"n_components": 24}}
TWO_PATTERNS = SMALL | {"patterns": [{"rings": [1]}, {"rings": [2]}]}
STUDY = {
    "common": SMALL,
    "configurations": {
        "paper": TWO_PATTERNS
        | {"preset": "paper", "sweep": {"forest": {"n_trees": [1, 2], "n_leaves": [8, 16]}}},
        "fast": {"preset": "fast", "forest": {"n_leaves": 32}, "sweep": {"train_pairs": [12, 24]}},
    },
}
LBP = {"baseline": "lbp", "distance": "chi-square"}
LBP_STUDY = {"configurations": {"LBP": LBP}}


@pytest.fixture(scope="module")
def lists(demo_data):
    return read_pairs(demo_data.train)[:24], read_pairs(demo_data.test)[:14]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def result(lists, folder, client):
    return citp.experiment(
        STUDY, splits=[lists], output=folder / "out", work=folder / "work", client=client
    )


@pytest.mark.parametrize(
    ("name", "preset", "config"),
    [
        # Its trees are cut from a larger forest, and its subspaces are shared.
        ("paper (1, 8)", "paper", TWO_PATTERNS | {"forest": {"n_trees": 1, "n_leaves": 8}}),
        ("paper (2, 16)", "paper", TWO_PATTERNS | {"forest": {"n_trees": 2, "n_leaves": 16}}),
        ("fast (24)", "fast", SMALL | {"forest": {"n_leaves": 32}}),
    ],
)
def test_a_result_is_that_of_train_and_evaluate(result, lists, name, preset, config):
    expected = citp.evaluate(citp.train(lists[0], preset, config=config), lists[1])
    found = result.sel(configuration=name, split=0)
    for variable in ("genuine_score", "threshold", "cmc", "vr_at_far", "eer", "rank_k_interval"):
        np.testing.assert_array_equal(found[variable], expected[variable], variable)
    np.testing.assert_array_equal(found.roc.sel(roc_far=found.far), expected.vr_at_far)
    assert list(found.probe_subject.values) == list(expected.probe_subject.values)


def test_the_store_keeps_one_forest_for_each_pattern_and_nothing_large(result, folder):
    stages = [path.name for path in (folder / "work").iterdir() if path.is_dir()]
    sizes = sorted(name.split("-")[2] for name in stages if name.startswith("forest"))
    assert sizes == ["1x32", "1x32", "2x16", "2x16"]
    assert {name.split("-")[0] for name in stages} == {"faces", "forest", "fitted", "scores"}
    assert result.training_pairs.values.ravel().tolist() == [24, 24, 24, 24, 12, 24]


def test_the_folder_holds_the_dataset_tables_and_plots(result, folder):
    stored = xr.open_zarr(folder / "out/results.zarr", consolidated=False)
    xr.testing.assert_equal(stored.load(), result)
    table = pd.read_csv(folder / "out/splits.csv").query("measure == 'rank1'")
    assert list(table.configuration) == list(result.configuration.values)
    np.testing.assert_allclose(table.rate, result.rank1.squeeze(), atol=1e-6)
    assert f"{100 * table.rate.iloc[0]:.2f} (" in (folder / "out/summary.tex").read_text()
    for name in ("roc", "cmc", "sweeps"):
        with Image.open(folder / f"out/{name}.png") as image:
            assert np.asarray(image).std() > 10


def test_a_study_reads_back_from_netcdf(result, lists, folder, tmp_path):
    reopened = citp.experiment(STUDY, splits=[lists], output=folder / "out", work=folder / "work")
    xr.testing.assert_identical(reopened, result)
    stored = xr.load_dataset(folder / "out/results.zarr", engine="zarr", consolidated=False)
    for each in (result, reopened, stored):
        each.to_netcdf(tmp_path / "study.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / "study.nc"), each)


def test_differences_are_paired_against_the_chosen_configuration(result, lists, folder, tmp_path):
    shutil.copytree(folder / "out", out := tmp_path / "out")
    assert set(pd.read_csv(out / "differences.csv").against) == {"paper (1, 8)"}
    citp.experiment(STUDY, splits=[lists], output=out, against="fast (12)")
    table = pd.read_csv(out / "differences.csv").query("measure == 'rank1'")
    assert len(table) == 5
    hits = result.probe_rank.squeeze("split") == 1
    for row in table.itertuples():
        gains = hits.sel(configuration=row.configuration) * 1 - hits.sel(configuration="fast (12)")
        wins, differing = int((gains > 0).sum()), int(abs(gains).sum())
        assert row.difference == pytest.approx(float(gains.mean()), abs=1e-6)
        assert row.p_value == pytest.approx(binomtest(wins, differing).pvalue if differing else 1)
        assert f"{100 * row.difference:+.2f} (" in (out / "differences.tex").read_text()


def test_people_who_are_tested_in_several_splits_count_once(lists):
    study = {"configurations": {"LBP": LBP, "SIFT": {"baseline": "sift", "distance": "euclidean"}}}
    result = citp.experiment(study, splits=[lists, lists, (lists[0], lists[1][:9])])

    def compared(splits):
        chosen = result.sel(split=splits)
        return citp.compare(chosen.sel(configuration="LBP"), chosen.sel(configuration="SIFT"))

    xr.testing.assert_allclose(compared([0, 1]), compared(0))
    means = result.rank1.mean("split").values
    assert compared([0, 1, 2]).difference.sel(measure="rank1") == pytest.approx(means[0] - means[1])


def test_another_study_reuses_finished_scores_and_forests(result, lists, folder, monkeypatch):
    shutil.copytree(folder / "work", work := folder / "copy")
    tested, scores = [], running._scores
    monkeypatch.setattr(forests, "grow_forest", None)
    monkeypatch.setattr(running, "_scores", lambda *a: tested.append(1) or scores(*a))
    paper = STUDY["configurations"]["paper"] | {"sweep": {"forest.n_leaves": [4, 8]}}
    study = {"configurations": {"other": paper | {"forest": {"n_trees": 1}}}}
    again = citp.experiment(study, splits=[lists], work=work)
    assert len(tested) == 1
    np.testing.assert_array_equal(again.genuine_score[1], result.genuine_score[0])


def test_an_interrupted_study_resumes_and_a_finished_one_is_kept(lists, tmp_path, monkeypatch):
    calls, scores = [], running._scores

    def fail_on_the_second(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise OSError("the disk is full")
        return scores(*arguments)

    monkeypatch.setattr(running, "_scores", fail_on_the_second)
    monkeypatch.setattr(running, "MAX_AT_ONCE", 1)
    options = {"n_splits": 2, "output": tmp_path}
    with pytest.raises(OSError, match="disk is full"):
        citp.experiment(LBP_STUDY, lists[0], **options)
    resumed = citp.experiment(LBP_STUDY, lists[0], **options)
    assert not (tmp_path / "work").exists()
    xr.testing.assert_equal(citp.experiment(LBP_STUDY, lists[0], **options), resumed)
    assert len(calls) == 3
    with pytest.raises(citp.InputError, match="different study"):
        citp.experiment(LBP_STUDY, lists[0], seed=1, **options)
    one = citp.experiment(LBP_STUDY, lists[0], only_splits=[1])
    xr.testing.assert_equal(one, resumed.sel(split=[1]))


def test_files_that_are_not_a_study_s_are_kept(lists, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(citp.InputError, match="not a study's"):
        citp.experiment(LBP_STUDY, lists[0], output=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_an_unusable_test_image_fails_and_an_unusable_training_image_stops(demo_data, tmp_path):
    frame = pd.read_csv(demo_data.test)
    frame[["photo", "sketch"]] = f"{demo_data.test.parent}/" + frame[["photo", "sketch"]]
    for row, side in ((0, "sketch"), (1, "photo")):
        frame.loc[row, side] = str(broken := tmp_path / f"{side}.png")
        broken.write_text(f"not a {side}")
    splits = [(frame[10:], frame[:10]), (frame[10:], frame[2:8])]
    result = citp.experiment(LBP_STUDY, splits=splits).squeeze("configuration")
    assert result.probes.values.tolist() == [10, 6]
    assert result.failed_probes.values.tolist() == [2, 0]
    assert result.cmc.isel(rank=-1).values.tolist() == [0.8, 1]
    assert len(json.loads(result.failures)) == 2
    with pytest.raises(citp.InputError, match=r"(?s)photo\.png.*--skip-unusable"):
        citp.experiment(LBP_STUDY, splits=[(frame[:10], frame[10:])])
    skipped = citp.experiment(LBP_STUDY, splits=[(frame[:10], frame[10:])], skip_unusable=True)
    assert skipped.training_pairs.item() == 8


def test_every_baseline_finds_people_far_more_often_than_chance(lists, client):
    distances = {"lbp": "chi-square", "sift": "euclidean", "kmeans": "chi-square"}
    configurations = {name: {"baseline": name, "distance": d} for name, d in distances.items()}
    configurations["learned"] = {"sweep": {"baseline": [*distances, "lfda"]}}
    study = {"common": {"forest": {"n_leaves": 16}}, "configurations": configurations}
    result = citp.experiment(study, splits=[lists], client=client)
    assert result.rank1.size == 7
    assert (result.rank1 > 0.5).all(), result.rank1.to_pandas()


def test_the_command_takes_a_folder_of_splits_and_keeps_names_as_text(demo_data, tmp_path, client):
    name = r"=1+1 $\input{x}$ 5%_&"
    (tmp_path / "study.toml").write_text(
        f"[common]\nbaseline = 'lbp'\ndistance = 'euclidean'\n"
        f"[configurations.'{name}']\n[configurations.other]\n",
        "utf-8-sig",
    )
    arguments = [tmp_path / "study.toml", "--splits", demo_data.train.parent, "--only", name]
    arguments += ["-o", tmp_path / "out", "--scheduler", client.scheduler.address]
    outcome = CliRunner().invoke(main, ["experiment", *map(str, arguments)])
    assert outcome.exit_code == 0, outcome.output
    assert name in outcome.stdout
    assert "synthetic" in outcome.stdout
    assert set(pd.read_csv(tmp_path / "out/summary.csv").configuration) == {f"'{name}"}
    latex = (tmp_path / "out/splits.tex").read_text()
    assert r"=1+1 \$\textbackslash{}input\{x\}\$ 5\%\_\& & 0 &" in latex


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["figure5"], "Give one PAIRS.csv"),
        (["figure9", "PAIRS"], "no study figure9"),
        (["figure5", "PAIRS", "--only", "HOG"], "no configuration HOG"),
        (["figure5", "PAIRS", "--against", "HOG"], "no configuration HOG to compare"),
        (["figure5", "PAIRS", "--only-split", "5"], "no split 5"),
        (["figure5", "PAIRS", "--train-size", "29"], "30 people, of whom 29"),
        (["figure5", "--split", "PAIRS", "PAIRS"], "30 subjects in both"),
        (["figure5", "--split", "PAIRS", "PAIRS", "--n-splits", "2"], "their own number"),
    ],
)
def test_bad_arguments_get_one_message(demo_data, tmp_path, arguments, message):
    arguments = [str(demo_data.test) if each == "PAIRS" else each for each in arguments]
    outcome = CliRunner().invoke(main, ["experiment", *arguments, "-o", str(tmp_path / "out")])
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert not (tmp_path / "out").exists()


def test_drawn_splits_are_written_as_lists_that_give_the_same_result(lists, tmp_path):
    citp.experiment(LBP_STUDY, lists[0], n_splits=2, output=tmp_path)
    options = {"output": tmp_path, "overwrite": True}
    drawn = citp.experiment(LBP_STUDY, lists[0], n_splits=1, seed=1, **options)
    given = citp.experiment(LBP_STUDY, splits=tmp_path / "splits", seed=1, **options)
    xr.testing.assert_equal(given.genuine_score, drawn.genuine_score)
    written = [pair for file in (tmp_path / "splits").iterdir() for pair in read_pairs(file)]
    assert sorted(written, key=lambda pair: pair.subject) == lists[0]

    shutil.copytree(tmp_path / "splits", tmp_path / "mine/splits")
    with pytest.raises(citp.InputError, match="not a study's"):
        citp.experiment(LBP_STUDY, lists[0], output=tmp_path / "mine")
