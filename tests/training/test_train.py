import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import citp_dask as citp
from citp_dask.cli.main import main
from citp_dask.demo.dataset import write_dataset
from citp_dask.training.people import _core_first

TINY = {"forest": {"n_leaves": 8}, "samples": {"max_pairs": 8000}}


@pytest.fixture
def pairs(tmp_path):
    file = write_dataset(tmp_path / "data", 12, 2).train
    frame = pd.read_csv(file, dtype=str)
    for side in ("photo", "sketch"):
        frame[side] = [str(file.parent / path) for path in frame[side]]
    return frame


def train(pairs, **options):
    return citp.train(pairs, "fast", **{"config": TINY} | options)


def test_threads_and_worker_processes_give_the_same_model(model, demo_data, client):
    assert citp.train(demo_data.train, "fast", client=client).identity == model.identity


def test_the_model_depends_on_seed_and_content_but_not_on_place(pairs, tmp_path):
    first = train(pairs).identity
    assert train(pairs, seed=1).identity != first
    shutil.move(tmp_path / "data", tmp_path / "moved")
    moved = pairs.replace(str(tmp_path / "data"), str(tmp_path / "moved"), regex=True)
    assert train(moved).identity == first


def test_people_are_told_apart_by_list_and_joined_by_content(pairs):
    renamed = pairs[6:].assign(subject=pairs.subject[:6].to_numpy())
    assert train([pairs[:6], renamed]).record.people == 12
    assert train(pd.concat([pairs[:6], renamed])).record.people == 6
    record = train(pd.concat([pairs, pairs[:2], pairs[:3].assign(subject=["a", "b", "c"])])).record
    assert (record.people, record.pairs) == (12, 15)


@given(st.lists(st.integers(1, 40), min_size=6, max_size=300), st.integers(12, 100))
def test_no_person_is_both_in_the_core_and_beyond_it(counts, limit):
    people = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    order, n_core = _core_first(people, limit, seed=0)
    core, rest = set(people[order[:n_core]]), set(people[order[n_core:]])
    assert n_core <= limit
    assert len(core) >= 6
    assert not core & rest
    assert len(core | rest) == len(counts)
    assert len(set(order)) == len(order)


def test_unusable_images_are_all_named_or_skipped(pairs):
    for path in (pairs.photo[2], pairs.sketch[5]):
        with open(path, "r+b") as file:
            file.truncate(200)
    with pytest.raises(citp.InputError, match="skip-unusable") as error:
        train(pairs)
    assert pairs.photo[2] in str(error.value)
    assert pairs.sketch[5] in str(error.value)
    assert train(pairs, skip_unusable=True).record.pairs == 10


def test_too_few_people_or_blank_images_give_no_model(pairs):
    with pytest.raises(citp.InputError, match="at least 6 different people"):
        train(pairs[:5])
    assert train(pairs[:6]).record.people == 6
    for grey, path in enumerate([*pairs.photo, *pairs.sketch], 100):
        Image.new("L", (216, 264), grey).save(path)
    with pytest.raises(citp.InputError, match="nothing to learn"):
        train(pairs, align="none")


def test_a_folder_of_other_files_is_no_work_store(pairs, tmp_path):
    with pytest.raises(citp.InputError, match="not a work store"):
        train(pairs, work=tmp_path / "data")


def test_samples_open_in_xarray_and_train_a_forest(pairs, tmp_path):
    citp.write_samples(pairs, tmp_path / "samples.zarr", rings=[1, 2])
    samples = xr.open_zarr(tmp_path / "samples.zarr", consolidated=False)
    assert dict(samples.photo.sizes) == {"pair": 12 * 80 * 64, "feature": 50}
    lengths = np.linalg.norm(samples.sketch.values.astype(float), axis=1)
    np.testing.assert_allclose(lengths[lengths > 0], 127, atol=3)
    photo, sketch = samples.photo.values, samples.sketch.values
    forest = citp.CITPForest(1, 16, random_state=0)
    paired = forest.fit(samples.photo, samples.sketch).mutual_information_[0]
    assert paired > 10 * forest.fit(photo, np.roll(sketch, 7777, axis=0)).mutual_information_[0]


def test_the_command_keeps_a_different_model(model, demo_data, tmp_path):
    model.save(tmp_path / "model.zarr")
    command = [
        "train",
        str(demo_data.train),
        "-o",
        str(tmp_path / "model.zarr"),
        "--preset",
        "fast",
    ]
    same, different = (
        CliRunner().invoke(main, command),
        CliRunner().invoke(main, [*command, "--seed=1"]),
    )
    assert (same.exit_code, different.exit_code) == (0, 2)
    assert "already trained" in same.stdout
    assert "--overwrite" in different.stderr
    assert citp.Model.load(tmp_path / "model.zarr").identity == model.identity


def test_the_command_writes_one_file_and_can_take_the_names_out(pairs, tmp_path):
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    (tmp_path / "lbp.toml").write_text('preset = "fast"\ndescriptors = "lbp"')
    file = tmp_path / "model.zip"
    command = ["train", tmp_path / "pairs.csv", "-o", file, "--config", tmp_path / "lbp.toml"]
    for options, names in (([], 12), (["--no-names"], 0)):
        outcome = CliRunner().invoke(main, [*map(str, command), *options])
        assert outcome.exit_code == 0, outcome.output
        assert len(citp.Model.load(file).record.subjects) == names
    report = tmp_path / "report.html"
    command = ["evaluate", file, tmp_path / "data/test.csv", "--report", report]
    outcome = CliRunner().invoke(main, list(map(str, command)))
    assert outcome.exit_code == 0, outcome.output
    assert report.exists()
