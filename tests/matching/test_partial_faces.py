import numpy as np
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import citp_dask as citp
from citp_dask.faces.ignoring import ignored_mask, ignoring
from citp_dask.features.augmentation import trim
from citp_dask.features.patterns import Chip
from citp_dask.matching import matcher
from citp_dask.matching.classifier import Classifier, Projection
from citp_dask.matching.partial_faces import Focus


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_the_new_coordinates_solve_the_least_squares_problem(seed):
    rng = np.random.default_rng(seed)
    shapes = (2, 6, 40), (1, 6, 25), (2, 4, 33)  # The second channel has no mirror half.
    weights = [rng.normal(size=shape).astype("f4") * 10 ** rng.uniform(-2, 2) for shape in shapes]
    projections = [Projection.rounded(None, each) for each in weights]
    kept = [rng.random(shape[::2]) < 0.5 for shape in shapes]
    parts, coordinates = [[0, 1], [2]], [rng.normal(size=12), rng.normal(size=8)]
    focus = Focus(Classifier(parts, projections, None, None, 1, 0))
    found = focus.on(lambda own: [a * b for a, b in zip(own, kept, strict=True)], coordinates)

    for part, z, result in zip(parts, coordinates, found, strict=True):
        blocks = []
        for c in part:
            exact = projections[c].weights * projections[c].scale[..., None]
            block = scipy.linalg.block_diag(*exact) * np.sqrt(
                exact.shape[2] / (exact[0] ** 2).sum()
            )
            blocks.append(np.pad(block, ((0, len(z) - len(block)), (0, 0))))
        a, mask = np.hstack(blocks).T, np.concatenate([kept[c].ravel() for c in part])
        np.testing.assert_allclose(result, np.linalg.lstsq(a, mask * (a @ z))[0], atol=5e-3)


def test_a_photos_hair_counts_for_less_against_a_hooded_sketch(model, demo_data, monkeypatch):
    pairs = citp.read_pairs(demo_data.test)[:5]
    photos, sketches = (
        [model.face(getattr(p, side)) for p in pairs] for side in ("photo", "sketch")
    )
    hooded = [ignoring(face, ignored_mask(face, ["hair"])) for face in sketches]

    def share_of_the_hair():
        templates = model.templates(hooded, "sketch")
        maps = [abs(model.support(*each)[0]) for each in zip(photos, templates, strict=True)]
        return np.mean([each[:70].sum() / each.sum() for each in maps])

    focused, whole = share_of_the_hair(), model.templates(sketches, "sketch")
    cropped = [trim(Chip.of(face), 60, 75, 58) for face in photos]
    enrolled = model.templates(cropped, "photo")
    monkeypatch.setattr(matcher, "LEAST_HIDDEN", 1)
    assert focused < 0.8 * share_of_the_hair()
    np.testing.assert_array_equal(model.templates(sketches, "sketch"), whole)
    np.testing.assert_array_equal(model.templates(cropped, "photo"), enrolled)


def test_a_part_whose_descriptors_cannot_mask_stays_as_it_is():
    rng = np.random.default_rng(0)
    projections = [Projection.rounded(None, each) for each in rng.normal(size=(2, 1, 4, 40))]
    focus, coordinates = (
        Focus(Classifier([[0], [1]], projections, None, None, 1, 0)),
        rng.random((2, 4)),
    )
    first, second = focus.on(lambda own: [own[0], own[1] * (np.arange(40) < 9)], coordinates)
    assert (first == coordinates[0]).all() and (second != coordinates[1]).all()
