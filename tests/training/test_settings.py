import pytest

from citp_dask import InputError
from citp_dask.training.settings import PRESETS, make_settings


def test_the_paper_preset_is_the_papers_recipe():
    settings = make_settings("paper")
    assert len({pattern.rings for pattern in settings.patterns}) == 5
    assert {(p.shape, p.grid, p.dog) for p in settings.patterns} == {((80, 64), (7, 5), (1, 2))}
    assert (settings.forest.n_trees, settings.forest.n_leaves) == (5, 256)
    assert settings.samples.max_pairs == 500 * 80 * 64
    assert settings.classifier.n_components == 600


@pytest.mark.parametrize("preset", PRESETS)
def test_a_file_changes_only_what_it_names(preset, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(
        b"\xef\xbb\xbfseed = 4\r\n[forest]\r\nn_leaves = 9\r\n[every_pattern]\r\nzoom = 2"
    )
    expected = make_settings(preset).model_dump()
    expected["forest"]["n_leaves"], expected["seed"] = 9, 4
    for pattern in expected["patterns"]:
        pattern["zoom"] = 2
    assert make_settings(preset, file).model_dump() == expected
    assert make_settings(preset, file, seed=0).seed == 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"forest": {"n_leafs": 3}}, "forest.n_leafs. Did you mean forest.n_leaves"),
        ({"n_trees": 3}, "Did you mean forest.n_trees"),
        ({"Forest": {}}, "Did you mean forest"),
        ({"every_pattern": {"ring": [1]}}, "rings"),
        ({"forest": {"n_leaves": 1}}, "forest.n_leaves"),
        ({"every_patern": {}}, "Did you mean every_pattern"),
        ({"every_pattern": {"rings": 2}}, r"^Setting patterns.0.rings: [^.]*\.$"),
        ({"every_pattern": {"dog": [1, 1e12]}}, "dog.1: .* 64"),
        ({"every_pattern": {"shift": [1e30, 0]}}, "shift.0: .* 256"),
        ({"patterns": []}, "patterns"),
        ({"descriptors": ["hog"]}, "no descriptor .hog.*lbp"),
        ({"groups": {"a": {"descriptors": "lbp", "wait": 2}}}, "no setting groups.a.wait"),
        ({"groups": ["lbp"]}, "a table for each group"),
        ({"patterns": [2]}, "list of tables"),
        ({"preset": "best"}, "default, paper, fast"),
        ("no-such-file.toml", "no-such-file.toml"),
    ],
)
def test_a_wrong_setting_is_named(config, message):
    with pytest.raises(InputError, match=message):
        make_settings(config=config)


def test_the_first_release_s_name_for_augmentations_still_works():
    assert make_settings(config={"classifier": {"n_disguises": 3}}).classifier.n_augmentations == 3
