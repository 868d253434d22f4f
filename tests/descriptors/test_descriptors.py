import numpy as np
import pytest
from scipy.spatial.distance import cdist

import citp_dask as citp
from citp_dask.config import DescriptorSettings, Pattern
from citp_dask.descriptors.kmeans import nearest
from citp_dask.descriptors.lfda import Lfda
from citp_dask.features.patterns import Chip

SMALL = {
    "forest": {"n_leaves": 16},
    "samples": {"max_pairs": 12_000},
    "every_pattern": {"grid": [6, 5]},
}


@pytest.fixture(scope="module")
def lists(demo_data):
    return citp.read_pairs(demo_data.train)[:24], citp.read_pairs(demo_data.test)[:10]


def templates(model, pairs):
    sides = ("sketch", "photo")
    return [model.templates([model.face(getattr(p, side)) for p in pairs], side) for side in sides]


def cosines(model, pairs):
    a, b = templates(model, pairs)
    return 1 - cdist(a, b, "cosine")


def test_a_codebook_gives_the_nearest_centre():
    rng = np.random.default_rng(0)
    centres, vectors = rng.normal(0, 40, (20, 18)), rng.integers(-99, 99, (500, 18))
    np.testing.assert_array_equal(nearest(vectors, centres), cdist(vectors, centres).argmin(axis=1))


def test_a_slice_sees_only_its_own_column_of_the_image():
    before = np.random.default_rng(0).uniform(0, 255, (256, 224)).astype(np.float32)
    after = np.hstack([before[:, :190], before[::-1, 190:]])
    faces = [Chip(chip, np.full((6, 2), np.nan)) for chip in (before, after)]
    slices = Lfda(Pattern(grid=(3, 4)), DescriptorSettings()).describe(faces, "photo")
    same = np.reshape([np.array_equal(*each) for each in slices], (2, 4))
    assert same[:, 0].all()
    assert not same[:, 3].any()


@pytest.mark.parametrize(
    "descriptors",
    [
        "kmeans",
        "lfda",
        [{"name": "lbp", "mirror": False}, "sift"],
        ["cite", {"name": "sift", "mirror": False, "weight": 2}],
    ],
)
def test_named_descriptors_give_a_model_that_saves_and_explains(lists, descriptors, tmp_path):
    model = citp.train(lists[0], "fast", config=SMALL | {"descriptors": descriptors})
    model.save(tmp_path / "model.zarr")
    table = cosines(citp.Model.load(tmp_path / "model.zarr"), lists[1])
    np.testing.assert_array_equal(table, cosines(model, lists[1]))
    assert (table.argmax(axis=1) == np.arange(10)).mean() >= 0.6
    support = model.explain(lists[1][0].photo, lists[1][0].sketch)
    assert support.sum() == pytest.approx(table[0, 0], abs=0.03)


def test_a_score_is_the_weighted_sum_of_the_groups_cosines(lists, tmp_path):
    def train(**config):
        config = SMALL | {"classifier": {"cohort": False}} | config
        return citp.train(lists[0], "fast", config=config, work=tmp_path)

    lbp = {"name": "lbp", "mirror": False}
    both = train(descriptors="sift", groups={"a": {"descriptors": lbp, "weight": 3, "ridge": 2}})
    first = cosines(train(descriptors="sift"), lists[1])
    second = cosines(train(descriptors=lbp, classifier={"ridge": 2}), lists[1])
    scores = both.compare(*templates(both, lists[1]))
    np.testing.assert_allclose(scores, (first + 3 * second) / 4, atol=0.02)
    np.testing.assert_allclose(scores, cosines(both, lists[1]), atol=0.02)

    slight = train(descriptors=["sift", lbp | {"weight": 1e-6}])
    np.testing.assert_allclose(cosines(slight, lists[1]), first, atol=0.02)
    assert np.abs(cosines(train(descriptors=["sift", lbp]), lists[1]) - first).max() > 0.05


def test_a_group_keeps_its_weight_beside_a_classifier_for_each_tree(lists):
    model = citp.train(
        lists[0],
        "paper",
        config=SMALL | {"patterns": [{}], "groups": {"a": {"descriptors": "sift", "weight": 0.25}}},
    )
    assert model.classifier.fusion.groups == ["main"] * 5 + ["a"]
    assert model.classifier.fusion.weights[-1] == pytest.approx(0.2)
    table = model.compare(*templates(model, lists[1]))
    assert (table.argmax(axis=1) == np.arange(10)).mean() >= 0.6
