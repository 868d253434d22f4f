from itertools import product

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge

import citp_dask as citp
from citp_dask.features.patterns import Chip
from citp_dask.studies.rivals.kinds import RIVALS
from citp_dask.studies.rivals.learned import LearnedEncoding, projection_tree, sample_intensities
from citp_dask.studies.rivals.markov import propagate
from citp_dask.studies.rivals.quilting import quilt, seam
from citp_dask.studies.rivals.random_lda import RandomLda, fisher_axes, null_space_axes
from citp_dask.studies.rivals.spectral import coupled_regression, gaussian_kernel
from citp_dask.studies.rivals.synthesis import Synthesizer, overlap_errors
from citp_dask.studies.specification import read_study
from citp_dask.training.fit import StoredPairs

SEEDS = st.integers(0, 2**32 - 1)
SMALL = {"every_pattern": {"shape": [50, 40], "grid": [7, 5]}}


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(-127, 128, shape, dtype=np.int8)


def test_without_coupling_each_side_is_kernel_ridge_regression():
    rng = np.random.default_rng(0)
    x, y, new = rng.normal(size=(2, 20, 6)), rng.normal(size=(20, 3)), rng.normal(size=(5, 6))
    solved = coupled_regression(gaussian_kernel(np.vstack(x), np.vstack(x), 0.3), y, 0.01, 0)
    for side, coefficients in zip(x, solved, strict=True):
        expected = KernelRidge(20 * 0.01, kernel="rbf", gamma=0.3).fit(side, y).predict(new)
        found = gaussian_kernel(new, side, 0.3) @ coefficients
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_coupled_regression_minimizes_its_objective_in_an_explicit_space():
    rng, n, ridge, coupling = np.random.default_rng(1), 8, 0.05, 0.7
    (p, s), y = rng.normal(size=(2, n, 30)), rng.normal(size=(n, 2))
    # The projections are p.T @ a and s.T @ b. Each row of blocks is one term of the objective.
    terms = [
        [p @ p.T / n**0.5, 0 * s @ s.T],
        [0 * p @ p.T, s @ s.T / n**0.5],
        [ridge**0.5 * p.T, 0 * s.T],
        [0 * p.T, ridge**0.5 * s.T],
        [coupling**0.5 * p.T, -(coupling**0.5) * s.T],
    ]
    expected = np.linalg.lstsq(np.block(terms), np.vstack([y, y, np.zeros((90, 2))]) / n**0.5)[0]
    both = np.vstack([p, s])
    found = coupled_regression(both @ both.T, y, ridge, coupling)
    np.testing.assert_allclose(np.vstack(found), expected, atol=1e-9)


@settings(max_examples=25)
@given(SEEDS)
def test_belief_propagation_finds_the_best_labels_of_a_tree(seed):
    rng = np.random.default_rng(seed)
    edges = rng.permutation([rng.permutation([node, rng.integers(node)]) for node in range(1, 6)])
    unary, costs = rng.random((6, 3)), 2 * rng.random((5, 3, 3))

    def total(labels):
        ends = np.take(labels, edges).T
        return unary[range(6), labels].sum() + costs[range(5), *ends].sum()

    assert tuple(propagate(unary, edges, costs, 5)) == min(product(range(3), repeat=6), key=total)


@settings(max_examples=25)
@given(SEEDS, st.integers(1, 4))
def test_a_seam_is_the_cheapest_connected_path(seed, width):
    errors = np.random.default_rng(seed).random((5, width))
    paths = [p for p in product(range(width), repeat=5) if abs(np.diff(p)).max() <= 1]
    assert tuple(seam(errors)) == min(paths, key=lambda path: errors[range(5), path].sum())


def test_patches_are_joined_where_they_agree():
    left, right = np.full((2, 6, 6), [[[1]], [[9]]], np.int8)
    meeting = np.array([3, 4, 5, 4, 3, 3])
    left[range(6), meeting] = right[range(6), meeting - 3] = 5
    expected = 5 + 4 * np.sign(np.arange(9) - meeting[:, None])
    one, two = np.array([0]), np.array([0, 3])
    np.testing.assert_array_equal(quilt(np.array([[left, right]]), one, two), expected)
    np.testing.assert_array_equal(quilt(np.array([[left.T], [right.T]]), two, one), expected.T)


def test_candidates_are_each_pair_s_nearest_patch_within_reach():
    sketches, [query] = noise(0, 9, 20, 17), noise(1, 1, 20, 17)
    field = Synthesizer(sketches, sketches, n_candidates=4)
    for top, left, bottom, right in field.field[0]:
        wanted, (height, width) = query[top:bottom, left:right] * 1.0, (bottom - top, right - left)
        places = product(range(21 - height), range(18 - width))
        near = [(y, x) for y, x in places if max(abs(y - top), abs(x - left)) <= 2]
        best = sorted(
            min((np.mean((s[y:, x:][:height, :width] - wanted) ** 2), i, y, x) for y, x in near)
            for i, s in enumerate(sketches)
        )
        errors, sources = field.candidates(np.array([top, left, bottom, right]), query[None])
        np.testing.assert_allclose(np.column_stack([errors[0], sources[0]]), best[:4])


def test_linked_candidates_are_compared_on_the_pixels_that_they_share():
    photos = noise(0, 5, 20, 17)
    field = Synthesizer(photos, photos, n_candidates=2)
    nodes, edges = field.field
    sources = np.array([field.candidates(node, noise(1, 1, 20, 17))[1][0] for node in nodes])
    drawn = np.full((len(nodes), 2, 20, 17), np.nan)
    for node, candidate in np.ndindex(drawn.shape[:2]):
        (top, left, bottom, right), (pair, y, x) = nodes[node], sources[node, candidate]
        patch = photos[pair, y : y + bottom - top, x : x + right - left]
        drawn[node, candidate, top:bottom, left:right] = patch
    expected = [np.nanmean((drawn[a][:, None] - drawn[b]) ** 2, (2, 3)) for a, b in edges]
    np.testing.assert_allclose(overlap_errors(photos, nodes, edges, sources), expected)


def test_a_sketch_made_of_two_people_s_halves_gives_their_photos_halves():
    photos, sketches = noise(0, 2, 12, 30, 48)
    mixed = np.hstack([sketches[3, :, :24], sketches[7, :, 24:]])
    made, whole = Synthesizer(photos, sketches).pseudo_photos(np.array([mixed, sketches[5]]))
    np.testing.assert_array_equal(whole, photos[5])
    np.testing.assert_array_equal(made[:, :18], photos[3, :, :18])
    np.testing.assert_array_equal(made[:, 30:], photos[7, :, 30:])


def test_the_field_overrules_a_patch_that_does_not_fit_its_neighbours():
    photos, sketches = np.zeros((3, 23, 23), np.int8), noise(0, 3, 23, 23) // 2
    photos[1], sketches[1] = 100, sketches[0] + 1
    query = sketches[:1].copy()
    query[:, 5:13, 5:13] += 1  # One patch is nearer to the second pair.
    assert Synthesizer(photos, sketches, smoothness=0).pseudo_photos(query).any()
    assert not Synthesizer(photos, sketches).pseudo_photos(query).any()


def test_a_training_pair_s_pseudo_photo_is_made_of_the_other_pairs():
    photos, sketches = noise(0, 2, 12, 20, 17)
    made = Synthesizer(photos, sketches).pseudo_photos()
    [expected] = Synthesizer(photos[1:], sketches[1:]).pseudo_photos(sketches[:1])
    np.testing.assert_array_equal(made[0], expected)


def test_fisher_axes_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(60, 4)) * [9, 5, 3, 1] + 7 + rng.normal(size=(2, 60, 4))
    lda = LinearDiscriminantAnalysis(solver="eigen").fit(np.vstack([a, b]), [*range(60)] * 2)
    assert abs(1 - cdist(fisher_axes(a, b).T, lda.scalings_.T, "cosine").diagonal()).min() > 0.999


def test_null_space_axes_span_the_classes_where_no_class_varies():
    a, b = np.random.default_rng(0).normal(size=(2, 7, 40))
    null, axes = scipy.linalg.null_space(a - b), null_space_axes(a, b)
    expected = scipy.linalg.orth(null @ null.T @ (a - a.mean(axis=0)).T)
    np.testing.assert_allclose(axes @ axes.T, expected @ expected.T, atol=1e-9)


def test_random_lda_learns_to_ignore_lighting():
    rng = np.random.default_rng(0)
    faces = rng.normal(size=(120, 30)) @ rng.normal(size=(30, 400))
    lit = faces + 30 * rng.normal(size=(2, 120, 3)) @ rng.normal(size=(3, 400))
    a, b = (lit + rng.normal(size=lit.shape)).reshape(2, 120, 20, 20)
    matcher = RandomLda().fit(a[20:], b[20:], rng)
    assert (cdist(*lit[:, :20], "cosine").argmin(axis=1) == range(20)).mean() < 0.3
    found = cdist(matcher.embed(a[:20]), matcher.embed(b[:20]), "cosine").argmin(axis=1)
    assert found.tolist() == list(range(20))


def test_ring_intensities_agree_with_scipy():
    image = noise(0, 12, 9).astype(np.float32)
    angles = np.arange(16) * np.pi / 8
    offsets = [(0, 0), *zip(2 * np.sin(angles), 2 * np.cos(angles), strict=True)]
    pixels = np.indices(image.shape).reshape(2, -1).T
    rows = np.array([map_coordinates(image, (pixels + o).T, None, 1, "mirror") for o in offsets]).T
    expected = 127 * rows / np.linalg.norm(rows, axis=1, keepdims=True)
    np.testing.assert_allclose(sample_intensities(image, [2]), expected, atol=0.51)


def test_a_projection_tree_cuts_the_widest_spread_into_equally_common_codes():
    rng = np.random.default_rng(0)
    samples = np.rint(rng.normal(size=(8000, 9)) * [4, 4, 28, 4, 4, 4, 4, 4, 4]).astype(np.int8)
    tree = projection_tree(samples, 16, rng)
    np.testing.assert_allclose(np.bincount(tree.encode(samples, "photo")), [500] * 16, rtol=0.1)
    assert abs(tree.weights[0, 0, 2]) > 120


def test_flat_patches_do_not_use_up_a_projection_tree_s_codes():
    samples = np.vstack([np.zeros((3000, 9), np.int8), noise(0, 1000, 9)])
    tree = projection_tree(samples, 32, np.random.default_rng(0))
    assert len(set(tree.encode(samples, "photo"))) == 32


def test_the_learned_encoding_ignores_brightness_and_contrast():
    images = noise(0, 2, 10, 30, 24) // 4
    encoding = LearnedEncoding(rings=[[1]], n_codes=16).fit(*images, np.random.default_rng(0))
    similarity = encoding.embed(images[0]) @ encoding.embed(2 * images[0] + 30).T
    assert similarity.diagonal().min() > 0.99
    assert abs(similarity - np.eye(10)).max() < 0.2


@pytest.mark.parametrize("name", ["csr-intensity", "mrf-rslda", "mrf-le"])
def test_blank_images_give_numbers(name, monkeypatch):
    blank = Chip(np.zeros((256, 224), np.float32), np.full((6, 2), np.nan))
    monkeypatch.setattr(StoredPairs, "read", lambda *_: [(blank, blank)] * 6)
    [each] = read_study({"configurations": {name: SMALL | {"baseline": name}}}).configurations
    fitted = each.settings.descriptors[0].own.fit(StoredPairs(None, 0))
    assert np.isfinite(fitted.describe([blank], "sketch")).all()


def test_every_rival_beats_chance_and_is_the_same_on_workers(demo_data, client):
    lists = citp.read_pairs(demo_data.train)[:30], citp.read_pairs(demo_data.test)[:14]
    study = {"configurations": {name: SMALL | {"baseline": name} for name in RIVALS}}
    result = citp.experiment(study, splits=[lists], client=client)
    assert (result.rank1 > 0.35).all(), result.rank1.to_pandas()
    local = citp.experiment(study, splits=[lists], only=["csr-sift", "mrf-rslda"])
    np.testing.assert_array_equal(
        local.genuine_score, result.genuine_score.loc[local.configuration]
    )
