import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import citp_dask as citp
from citp_dask.errors import InputError
from citp_dask.inputs.records import ImageRef, Pair
from citp_dask.studies.specification import STUDIES, read_study
from citp_dask.studies.splits import (
    Split,
    check_disjoint,
    draw_splits,
    limited,
    read_splits,
)
from citp_dask.training.settings import make_settings
from citp_dask.views.study_tables import summary_cells
from tests.descriptors.networks import write_network


def people(subjects):
    pairs = [
        Pair(str(subject), ImageRef(f"/photo-{row}"), ImageRef(f"/sketch-{row}"))
        for row, subject in enumerate(subjects)
    ]
    return pairs, {ref: ref.path for pair in pairs for ref in (pair.photo, pair.sketch)}


def names(pairs):
    return {pair.subject for pair in pairs}


@settings(max_examples=30)
@given(st.lists(st.integers(0, 19), max_size=20), st.integers(0, 99))
def test_drawn_splits_keep_each_person_whole_whatever_the_order_of_rows(repeats, seed):
    pairs, hashes = people([*range(20), *repeats])
    hashes[pairs[3].photo] = hashes[pairs[11].photo]  # one person under two names
    splits = draw_splits(pairs, hashes, 3, 10, seed)
    for split, backwards in zip(splits, draw_splits(pairs[::-1], hashes, 3, 10, seed), strict=True):
        assert len(split.train) + len(split.test) == len(pairs)
        assert names(split.train).isdisjoint(names(split.test))
        assert ("3" in names(split.train)) == ("11" in names(split.train))
        assert len(names(split.train) - {"11"}) == 10
        assert names(backwards.train) == names(split.train)
    assert len({frozenset(names(split.train)) for split in splits}) == 3


def test_smaller_training_sets_lie_within_larger_ones():
    pairs, hashes = people(range(40))
    small, large = (names(limited(pairs, hashes, size, 0)) for size in (10, 25))
    assert (len(small), len(large)) == (10, 25)
    assert small < large
    assert small != names(limited(pairs, hashes, 10, 1))


def test_a_copy_of_a_training_image_under_another_name_is_refused():
    pairs, hashes = people(range(10))
    hashes[pairs[9].sketch] = hashes[pairs[0].sketch]
    with pytest.raises(InputError, match=r"(?s)Split 4 has 1 images in both.*/sketch-9"):
        check_disjoint(Split(4, pairs[:7], pairs[7:]), hashes)


def test_a_folder_s_lists_pair_by_number(tmp_path):
    for name in ("train-10", "Test-10", "train-2", "test-2", "pairs"):
        (tmp_path / f"{name}.csv").write_text(f"subject,photo,sketch\n{name},a.jpg,b.jpg\n")
    found = [(s.number, *names(s.train), *names(s.test)) for s in read_splits(tmp_path, None)]
    assert found == [(2, "train-2", "test-2"), (10, "train-10", "Test-10")]
    (tmp_path / "test-2.csv").unlink()
    with pytest.raises(InputError, match="Split 2 needs one training and one test list"):
        read_splits(tmp_path, None)


@pytest.mark.parametrize("name", STUDIES)
def test_no_ready_made_study_compares_a_configuration_with_itself(name):
    configurations = read_study(name).configurations
    assert len(configurations) >= 3
    assert len({(c.family, c.method, c.settings) for c in configurations}) == len(configurations)


def test_figure_7_runs_the_presets_as_they_are():
    found = [each.settings for each in read_study("figure7", ["paper", "default"]).configurations]
    assert found == [make_settings("paper"), make_settings("default")]


@pytest.mark.parametrize("name", ["figure5", "figure6", "coupling"])
def test_a_study_of_descriptors_gives_them_all_the_paper_preset_s_crop(name):
    patterns = [p for each in read_study(name).configurations for p in each.settings.patterns]
    crops = [*patterns, *make_settings("paper").patterns]
    assert len({(p.shape, p.fit, p.zoom, p.shift, p.gamma, p.dog, p.grid) for p in crops}) == 1


def test_a_baseline_takes_the_place_of_the_trees_alone():
    study = {"configurations": {"a": {"preset": "default", "baseline": "kmeans"}}}
    found, default = read_study(study).configurations[0].settings, make_settings("default")
    assert [each.descriptors[0].name for each in (found, default)] == ["kmeans", "cite"]
    assert found.descriptors[1:] == default.descriptors[1:]
    assert found.model_copy(update={"descriptors": default.descriptors}) == default


def test_a_study_names_a_network_beside_its_file(demo_data, tmp_path):
    write_network(tmp_path / "net.onnx")
    (tmp_path / "study.toml").write_text(
        "[common]\npreset = 'fast'\nbaseline = 'sift'\n"
        "[configurations.plain]\n[configurations.net]\nsweep.network = ['net.onnx']\n"
    )
    lists = citp.read_pairs(demo_data.train)[:12], citp.read_pairs(demo_data.test)[:6]
    plain, found = citp.experiment(tmp_path / "study.toml", splits=[lists]).genuine_score[:, 0]
    model = citp.train(lists[0], "fast", descriptors="sift", network=tmp_path / "net.onnx")
    assert found.values.tolist() == citp.evaluate(model, lists[1]).genuine_score.values.tolist()
    assert (found != plain).all()


def test_a_sweep_is_every_combination_on_top_of_the_common_settings():
    sweep = {"seed": [1, 2], "every_pattern": {"rings": [[1], [2, 3]]}}
    study = {
        "common": {"preset": "paper", "forest": {"n_trees": 2, "n_leaves": 8}},
        "configurations": {"a": {"forest": {"n_trees": 3}, "sweep": sweep}},
    }
    found = {each.name: each.settings for each in read_study(study).configurations}
    assert list(found) == ["a (1, [1])", "a (1, [2, 3])", "a (2, [1])", "a (2, [2, 3])"]
    last = found["a (2, [2, 3])"]
    assert (last.seed, last.forest.n_trees, last.forest.n_leaves) == (2, 3, 8)
    assert {pattern.rings for pattern in last.patterns} == {(2, 3)}


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ({"basline": "lbp"}, "Did you mean baseline"),
        ({"sweep": {"forest": {"leaves": [8]}}}, "Did you mean forest.n_leaves"),
        ({"baseline": "hog"}, "'lbp', 'sift'"),
        ({"sweep": {"seed": 1}}, "list of values"),
        ({"sweep": {"seed": [1, 1]}}, "two configurations called a"),
        ({"sweep": {"seed": [0] * 99, "train_pairs": [9] * 99}}, "limit is 1,000"),
        ({"train_pairs": 2}, "train_pairs"),
        ({"preset": "default", "distance": "chi-square"}, "code_axes = 0"),
        ({"align": "none"}, "--align"),
        ({"baseline": "csr-lbp", "descriptors": "sift"}, "whole matcher"),
        ({"baseline": "mrf-le", "distance": "chi-square"}, "whole matcher"),
        ({"baseline": "mrf-le", "patterns": [{}, {}]}, "one pattern"),
        ({"every_pattern": {"zoom": [1, 9]}}, "zoom is from 0.25 to 4"),
    ],
)
def test_a_faulty_study_names_its_fault(configuration, message):
    with pytest.raises(InputError, match=message):
        read_study({"configurations": {"a": configuration}})


def test_a_summary_cell_gives_mean_spread_and_interval_in_percent():
    row = {"configuration": "a", "mean": 0.9, "std": 0.0123, "low": 0.8, "high": 0.95, "splits": 2}
    measures = ["eer", "rank1", "rank10", "vr_at_far_0.001"]
    summary = pd.DataFrame([row | {"measure": m} for m in measures])
    summary.loc[1, "mean"] = 0.85
    assert summary_cells(summary)["Rank 1"].item() == "85.00 ± 1.23 (80.00-95.00)"
