import csv
import io
import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin

from citp_dask import InputError, compare, evaluate, evaluate_scores, plots
from citp_dask.cli.main import main
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Entry, ImageRef
from citp_dask.views.html import data_url


@pytest.fixture(scope="module")
def pairs(demo_data):
    return read_pairs(demo_data.test)


@pytest.fixture(scope="module")
def result(model, demo_data):
    return evaluate(model, demo_data.test, by="Sex")


@pytest.fixture(scope="module")
def store(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluation") / "model.zarr"
    model.save(path)
    return path


def photos(pairs):
    return [Entry(pair.subject, pair.photo, pair.metadata) for pair in pairs]


def sketches(pairs):
    return [Entry(pair.subject, pair.sketch) for pair in pairs]


def broken(tmp_path):
    path = tmp_path / "broken.png"
    path.write_bytes(b"not an image")
    return ImageRef(str(path))


def citp(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)])


def test_scores_are_those_of_verify_and_find_the_right_people(model, pairs, result):
    for i, j in [(0, 0), (3, 5), (-1, 2)]:
        assert result.score[i, j] == model.verify(pairs[j].photo, pairs[i].sketch)["score"]
    assert result.rank1 == np.mean(result.score.values.argmax(1) == np.arange(len(pairs))) > 0.5
    assert result.group_probes.sel(group="male") == sum(p.metadata["sex"] == "male" for p in pairs)


def test_workers_give_the_same_result(model, demo_data, result, client):
    xr.testing.assert_identical(evaluate(model, demo_data.test, by="Sex", client=client), result)


def test_tiles_of_any_size_give_the_same_scores(model, pairs, result, monkeypatch):
    monkeypatch.setattr("citp_dask.evaluation.scores._SKETCHES_PER_TASK", 3)
    monkeypatch.setattr("citp_dask.evaluation.scores._PHOTOS_PER_TASK", 2)
    np.testing.assert_array_equal(evaluate(model, pairs[:7]).score, result.score[:7, :7])


def test_the_worst_misses_show_the_photos_that_gave_the_scores(model, pairs, result, tmp_path):
    # The first sketch is put down to a subject whose two photos are of other people.
    order = np.argsort(-result.score.values[0])
    first, better, worse, other = (pairs[i].photo for i in order[[0, 5, 9, 3]])
    gallery = [Entry("b", other), Entry("a", worse), Entry("a", better), Entry("b", first)]
    probes = [Entry("a", pairs[0].sketch)]
    found = evaluate(model, gallery=gallery, probes=probes, report=tmp_path / "report.html")
    shown = [pairs[0].sketch, better, first]
    assert found.miss_image.values.tolist() == [[image.path for image in shown]]
    faces = [model.face(image, thumbnail=True).thumbnail for image in shown]
    page = (tmp_path / "report.html").read_text()
    places = [page.index(data_url(face, "image/jpeg")) for face in faces]
    assert places == sorted(places)
    for drawn, face in zip(plots.misses(found, Figure().subplots()).images, faces, strict=True):
        assert np.abs(drawn.get_array() - np.array(Image.open(io.BytesIO(face)), int)).mean() < 1


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_a_result_reads_back_from_netcdf(model, pairs, result, tmp_path, engine):
    rows = [replace(pairs[0], sketch=broken(tmp_path)), replace(pairs[1], photo=pairs[2].photo)]
    missed = evaluate(model, [*rows, replace(pairs[3], subject="é", photo=pairs[1].photo)])
    assert "miss_image" in missed
    for each in (result, missed):
        each.to_netcdf(tmp_path / "result.nc", engine=engine)
        xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), each)


def test_a_models_scores_give_its_result_and_other_sketches_are_refused(model, pairs, result):
    again = evaluate_scores(result.score)
    for name in ("vr_at_far_interval", "fnir_at_fpir_interval", "rank_k", "roc"):
        xr.testing.assert_equal(again[name], result[name])
    assert not compare(result, again).difference.any()
    swapped = [replace(pairs[0], sketch=pairs[2].sketch), pairs[1]]
    with pytest.raises(InputError, match="not on the same probes"):
        compare(evaluate(model, pairs[:2]), evaluate(model, swapped))


def test_a_subject_gets_its_best_photo_and_a_file_counts_once(model, pairs, result):
    rows = [
        *pairs[:3],
        replace(pairs[0], photo=pairs[3].photo),
        replace(pairs[1], sketch=pairs[4].sketch),
        pairs[2],
    ]
    all_scores = result.score.values[[0, 1, 2, 4]]
    expected = np.column_stack([all_scores[:, [0, 3]].max(axis=1), all_scores[:, 1:3]])
    np.testing.assert_array_equal(evaluate(model, rows).score, expected)


def test_separate_lists_may_hold_different_people(model, pairs, result):
    found = evaluate(model, gallery=photos(pairs[:6]), probes=sketches(pairs[3:8]), by="sex")
    np.testing.assert_array_equal(found.score, result.score[3:8, :6])
    assert (found.probes, found.impostors) == (3, 3 * 5 + 2 * 6)
    sexes = [pair.metadata["sex"] for pair in pairs[3:6]]
    assert found.probe_group.values.tolist() == [*sexes, "unknown", "unknown"]


def test_failed_images_count_as_failures(model, pairs, result, tmp_path, caplog):
    bad = broken(tmp_path)
    rows = [replace(pairs[0], sketch=bad), replace(pairs[1], photo=bad), *pairs[2:8]]
    found = evaluate(model, rows, report=tmp_path / "report.html")
    assert (found.probes, found.failed_probes, found.sizes["reference"]) == (8, 2, 8)
    assert found.cmc.max() == found.roc.max() == 6 / 8
    np.testing.assert_array_equal(found.score[2:, 2:], result.score[2:8, 2:8])
    assert list(json.loads(found.failures)) == [bad.path]
    assert bad.path in caplog.text
    assert bad.path in (tmp_path / "report.html").read_text()


def test_distractors_join_the_ranks_but_not_the_verification_rates(model, pairs, tmp_path):
    tested, alone = pairs[:5], evaluate(model, pairs[:5])
    copy = shutil.copy(pairs[1].photo.path, tmp_path / "copy.png")
    # Other bytes with the same pixels: a copy all the same.
    with Image.open(pairs[0].photo.path) as image:
        mark = PngImagePlugin.PngInfo()
        mark.add_text("citp-synthetic", "twin")
        image.save(tmp_path / "twin.png", pnginfo=mark)
    strangers = [
        Entry(pairs[0].subject, replace(pairs[0].photo, path=str(tmp_path / "twin.png"))),
        Entry("copy", replace(pairs[1].photo, path=str(copy))),
        Entry("broken", broken(tmp_path)),
        *photos([pairs[5], pairs[5]]),
    ]
    found = evaluate(model, tested, distractors=strangers)
    assert found.is_distractor.values.tolist() == [False] * 5 + [True]
    assert (found.probe_rank >= alone.probe_rank).all()
    assert list(json.loads(found.skipped_distractors)) == [str(tmp_path / "broken.png")]
    for name in ("vr_at_far", "vr_at_far_interval", "threshold", "eer", "observed_far"):
        xr.testing.assert_equal(found[name], alone[name])


def test_training_images_are_refused_under_any_name(model, pairs, demo_data, tmp_path):
    trained = read_pairs(demo_data.train)[0].sketch
    copy = replace(trained, path=str(shutil.copy(trained.path, tmp_path / "new.png")))
    with pytest.raises(InputError, match=r"(?s)trained on 1 of the test images.*new\.png"):
        evaluate(model, [replace(pairs[0], sketch=copy), pairs[1]])


def test_a_synthetic_model_takes_other_images_only_on_request(model, pairs, result, tmp_path):
    with Image.open(pairs[0].photo.path) as image:
        image.save(tmp_path / "unmarked.bmp")
    unmarked = replace(pairs[0].photo, path=str(tmp_path / "unmarked.bmp"))
    rows = [replace(pairs[0], photo=unmarked), pairs[1]]
    with pytest.raises(InputError, match="synthetic"):
        evaluate(model, rows)
    assert evaluate(model, rows, allow_synthetic=True).score[0, 0] == result.score[0, 0]


def test_a_training_subjects_name_gets_a_warning(model, pairs, caplog):
    with caplog.at_level(logging.WARNING):
        evaluate(model, pairs[:2])
        assert not caplog.text
        evaluate(model, [replace(pairs[0], subject="train-0001"), pairs[1]])
    assert "train-0001" in caplog.text


def test_the_command_writes_json_and_a_bob_score_file(store, demo_data, result, tmp_path):
    run = citp(store, demo_data.test, "--json", "--far", 0.05, "--scores", tmp_path / "s.csv")
    assert run.exit_code == 0, run.output
    summary = json.loads(run.stdout)
    table = pd.read_csv(tmp_path / "s.csv", converters={"score": float})
    assert (
        ",".join(table) == "probe_key,probe_template_id,probe_subject_id,bio_ref_subject_id,score"
    )
    np.testing.assert_array_equal(table.score, result.score.values.ravel())
    same = table.probe_subject_id == table.bio_ref_subject_id
    impostors = np.sort(table.score[~same])[::-1]
    for far in ("0.001", "0.05"):
        threshold = impostors[int(float(far) * len(impostors))]
        assert summary["vr_at_far"][far] == np.mean(table.score[same] > threshold)
    assert (summary["rank1"], summary["probes"]) == (result.rank1, same.sum())


def test_the_command_takes_a_gallery_and_probes(store, demo_data, result):
    run = citp(store, "--gallery", demo_data.test, "--probes", demo_data.test, "--by", "sex")
    assert run.exit_code == 0, run.output
    assert f"{float(result.rank1):.2%}" in run.stdout
    assert "female" in run.stdout


def test_subjects_stay_text_in_the_score_file(model, pairs, tmp_path):
    rows = [replace(pairs[0], subject="=1+1"), replace(pairs[1], subject='007,"é"')]
    evaluate(model, rows, scores=tmp_path / "s.csv")
    with open(tmp_path / "s.csv", encoding="utf-8", newline="") as file:
        cells = [row[2:4] for row in csv.reader(file)]
    assert cells[1:3] == [["'=1+1", "'=1+1"], ["'=1+1", '007,"é"']]


def test_bad_input_gets_one_message_and_loses_nothing(store, demo_data, tmp_path):
    listed = shutil.copy(demo_data.test, tmp_path / "test.csv")  # its images are not beside it
    for arguments, message in [
        ([], "Give either pairs"),
        ([demo_data.train], "was trained on"),
        ([demo_data.test, "--by", "gender"], "They have: age, sex"),
        ([demo_data.test, "--report", tmp_path], "cannot be written"),
        ([demo_data.test, "--distractors", tmp_path / "nowhere"], "no such file or folder"),
        ([listed], "no such file"),
        ([listed, "--scores", listed], "one of the inputs"),
    ]:
        run = citp(store, *arguments)
        assert (run.exit_code, run.stdout) == (2, "")
        assert message in run.stderr
    assert listed.read_bytes() == demo_data.test.read_bytes()


def test_with_the_detector_a_blank_fails_and_folders_give_distractors(
    model, pairs, shared, tmp_path, monkeypatch
):
    monkeypatch.setenv("CITP_DETECTOR", str(shared / "models/face_detection_yunet_2023mar.onnx"))
    Image.new("L", (200, 250), "white").save(tmp_path / "blank.png")
    for folder, pair in [("a", pairs[4]), ("b/c", pairs[5]), ("copy", pairs[1])]:
        (tmp_path / "more" / folder).mkdir(parents=True)
        shutil.copy(pair.photo.path, tmp_path / "more" / folder / f"{pairs[1].subject}.png")
    rows = [replace(pairs[0], sketch=ImageRef(str(tmp_path / "blank.png"))), *pairs[1:4]]
    found = evaluate(model, rows, distractors=tmp_path / "more", allow_synthetic=True)
    assert (found.probes, found.failed_probes, found.is_distractor.sum()) == (4, 1, 2)
    assert "no face" in json.loads(found.failures)[str(tmp_path / "blank.png")]
