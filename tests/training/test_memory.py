import tracemalloc

import pytest

import citp_dask as citp
from citp_dask.training import train
from citp_dask.training.memory import least_bytes
from citp_dask.training.settings import make_settings

HUGE = {"every_pattern": {"shape": [256, 256], "grid": [256, 256]}, "forest": {"n_leaves": 2048}}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_settings_that_cannot_fit_are_refused_before_any_work(demo_data, preset, monkeypatch):
    monkeypatch.setattr(train, "align_faces", None)
    with pytest.raises(citp.InputError, match=r"needs at least [\d,.]+ GB"):
        citp.train(demo_data.train, preset, config=HUGE)


def test_the_estimates_are_lower_bounds(demo_data):
    config = {
        "patterns": [{"grid": [20, 16]}],
        "forest": {"n_trees": 1, "n_leaves": 128},
        "samples": {"max_pairs": 20_000},
    }
    pairs = citp.read_pairs(demo_data.train)[:30]
    tracemalloc.start()
    model = citp.train(pairs, "paper", config=config)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    task, size = least_bytes(make_settings("paper", config), 30)
    stored = sum(a.nbytes for members in model.contents.arrays.values() for a in members)
    assert task <= peak
    assert 0.9 * stored <= size <= stored


def test_a_study_names_the_configuration_that_cannot_fit(demo_data, client):
    with pytest.raises(citp.InputError, match=r"^big: .* a worker has"):
        citp.experiment({"configurations": {"big": HUGE}}, demo_data.train, client=client)
