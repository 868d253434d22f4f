import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.sparse.csgraph import connected_components

from citp_dask.faces import copies
from citp_dask.faces.chips import load_face
from citp_dask.faces.copies import FINGERPRINT, find_copies, fingerprint, group_copies, stacked
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import ImageRef, image_refs


def prints(refs, align="auto"):
    return stacked(fingerprint(load_face(ref, align)) for ref in refs)


def resaved(ref, scale=1, quality=40):
    image, file = Image.open(ref.path), io.BytesIO()
    ImageOps.scale(image, scale).save(file, "JPEG", quality=quality)
    points = ref.landmarks and (np.array(ref.landmarks) + 0.5) * scale - 0.5
    return ImageRef(file, points)


@pytest.mark.parametrize("align", ["auto", "none"])
def test_copies_are_grouped_and_nothing_else_is(demo_data, align):
    refs = image_refs([read_pairs(demo_data.train)])
    made = [resaved(ref, *how) for ref in refs[:8] for how in [(1, 30), (0.5, 75), (1.7, 85)]]
    expected = [*range(len(refs)), *np.repeat(range(8), 3)]
    assert group_copies(prints(refs + made, align)).tolist() == expected


def test_real_copies_and_real_people(shared, detector):
    refs = image_refs([read_pairs(shared / "data/cufs/train-0.csv")[:30]])
    found = find_copies(prints([resaved(ref, 0.6, 60) for ref in refs[:20]]), prints(refs[10:]))
    assert found.tolist() == [False] * 10 + [True] * 10


def test_a_copy_may_have_other_landmarks_or_be_cropped(drawn):
    ref = drawn[0].photo
    rough = replace(resaved(ref), landmarks=np.add(ref.landmarks, [(2, -2), (-1, 2), (0, 3)]))
    cropped = Image.open(ref.path).crop((20, 30, 200, 250))
    made = [rough, ImageRef(cropped, np.subtract(ref.landmarks, (20, 30)))]
    assert find_copies(prints(made), prints([ref])).all()


@pytest.mark.parametrize("size", [(500, 300), (2000, 1500)])
def test_people_in_one_photo_or_one_setting_stay_apart(drawn, size):
    setting = Image.effect_mandelbrot(size, (-2, -1, 1, 1), 50)
    one, other = drawn[0].photo, drawn[1].photo
    both, swapped = setting.copy(), setting.copy()
    for x, first, second in [(0, one, other), (250, other, one)]:
        both.paste(Image.open(first.path), (x, 0))
        swapped.paste(Image.open(second.path), (x, 0))
    refs = [
        ImageRef(both, one.landmarks),
        ImageRef(both, np.add(other.landmarks, (250, 0))),
        ImageRef(swapped, other.landmarks),
        ImageRef(both, np.add(one.landmarks, 4)),
    ]
    assert group_copies(prints(refs)).tolist() == [0, 1, 1, 0]


def test_a_file_s_hash_alone_matches_that_file_only(drawn):
    ref = drawn[0].photo
    known = stacked([copies.of_file(load_face(ref).sha256)])
    found = find_copies(prints([ref, resaved(ref), drawn[1].photo]), known)
    assert found.tolist() == [True, False, False]


def test_the_bits_do_not_project_back_to_the_picture_as_plain_signs_would(drawn):
    signs, phases = copies._projections(48 * 48)
    likeness = []
    for ref in image_refs([drawn]):
        detail = copies._detail(load_face(ref).overview.astype(np.float32), 2)[24:72, 24:72].ravel()
        bits = np.unpackbits(copies._bits(detail).view(np.uint8)) - 0.5
        guesses = np.array([-bits * np.sin(phases), np.sign(signs @ detail)]) @ signs
        likeness.append(np.corrcoef(guesses, detail)[2, :2])
    ours, plain = np.mean(likeness, axis=0)
    assert ours < 0.1 < 0.2 < plain


@given(st.integers(0, 2**32), st.integers(0, 30))
def test_groups_are_the_connected_components(seed, count):
    rng, made = np.random.default_rng(seed), np.zeros(count, FINGERPRINT)
    made["file"] = np.arange(count)
    flips = rng.random((count, 2, 256)) < 0.115
    made["bits"] = np.packbits(flips, axis=2).view("<u8")
    apart = (flips[:, None] != flips).sum(axis=3)
    near = (apart[..., 0] <= 36) | (apart[..., 1] <= 44)
    labels = connected_components(near)[1].tolist()
    assert group_copies(made).tolist() == [labels.index(label) for label in labels]
    np.testing.assert_array_equal(find_copies(made[5:], made[:5]), near[5:, :5].any(axis=1))
