"""Style and ignored regions, through verify, search and evaluate."""

import io
import json
import math
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge

import citp_dask as citp
from benchmarks import occlusions
from citp_dask.cli.main import main
from citp_dask.faces import visibility
from citp_dask.faces.ignoring import ignored_mask
from citp_dask.inputs.probes import read_style
from citp_dask.inputs.records import Entry
from citp_dask.matching import style
from citp_dask.matching.probes import encode_probes, probe_face
from tests.gallery.people import typed

COLUMNS = [f"{part}_{axis}" for part in ("left_eye", "right_eye", "mouth") for axis in "xy"]


@pytest.fixture(scope="module")
def model(model):
    return model.accepting(True)


@pytest.fixture(scope="module")
def pairs(demo_data):
    return citp.read_pairs(demo_data.test)


@pytest.fixture(scope="module")
def gallery(model, pairs, tmp_path_factory):
    gallery = citp.Gallery.create(tmp_path_factory.mktemp("probes") / "g.zarr", model)
    gallery.enroll([Entry(pair.subject, pair.photo) for pair in pairs])
    return gallery


def pixels(ref):
    return np.array(Image.open(ref.path).convert("L"))


def with_pixels(ref, values):
    return citp.ImageRef(values, ref.landmarks)


def hatched(ref):
    """The sketch by an artist who scores the same lines across every face."""
    values, (left, right, mouth) = pixels(ref), np.array(ref.landmarks)
    for u, v in np.random.default_rng(0).uniform(-1, 1.3, (14, 2, 2)).transpose(0, 2, 1):
        ends = (
            (left + right) / 2 + np.outer(u, right - left) + np.outer(v, mouth - (left + right) / 2)
        )
        cv2.line(values, *ends.round().astype(int).tolist(), 40, 2, cv2.LINE_AA)
    return with_pixels(ref, values)


def below_the_eyes(ref):
    mask, (left, _, mouth) = np.zeros_like(pixels(ref)), ref.landmarks
    mask[int(0.6 * left[1] + 0.4 * mouth[1]) :] = 255
    return mask


def template(model, *args, **options):
    [found] = encode_probes(model, [citp.Probe(*args, **options)])
    if isinstance(found, Exception):
        raise found
    return found.template


def margins(model, pairs, sketches):
    """By how much each sketch's own photo beats the best other, on average."""
    photos = np.array([e.template for e in model.encode([p.photo for p in pairs], "photo")])
    scores = model.compare(np.array(sketches), photos)
    return np.mean(scores.diagonal() - (scores - 99 * np.eye(*scores.shape)).max(axis=1))


def test_the_neck_and_the_background_do_not_count(model, pairs):
    ref = pairs[0].photo
    (left, right, mouth), changed = np.array(ref.landmarks), pixels(ref)
    y, x = np.indices(changed.shape)
    eyes = np.linalg.norm(right - left)
    outside = (abs(x - mouth[0]) > 2.1 * eyes) | (y > mouth[1] + 1.3 * eyes)
    assert outside.mean() > 0.05
    changed[outside] = np.random.default_rng(0).integers(0, 256, outside.sum())
    plain, noisy = model.encode([with_pixels(ref, v) for v in (pixels(ref), changed)], "photo")
    assert not np.array_equal(plain.face.chip, noisy.face.chip)
    assert np.abs(plain.template - noisy.template.astype(int)).max() <= 1


def test_a_style_is_taken_out_by_other_peoples_sketches_or_pairs(model, pairs):
    drawn = [replace(pair, sketch=hatched(pair.sketch)) for pair in pairs]
    tested, others = drawn[:20], drawn[20:]

    def margin(examples):
        probes = [citp.Probe(drawn[0].sketch, examples)]
        probes = [citp.Probe(pair.sketch, probes[0].style) for pair in tested]
        return margins(model, tested, [each.template for each in encode_probes(model, probes)])

    plain = margin(None)
    assert margin([pair.sketch for pair in others[:3]]) > plain + 0.1
    assert margin([pair.sketch for pair in others]) > plain + 0.1
    assert margin(others) > plain + 0.1


@given(st.integers(0, 999), st.integers(1, 10))
def test_what_remains_is_the_residual_of_a_ridge_regression(model, seed, count):
    rng = np.random.default_rng(seed)
    rows = (
        (
            rng.normal(0, 20, (count + 1, model.template_size))
            + rng.normal(0, 15, model.template_size)
        )
        .clip(-127, 127)
        .astype(np.int8)
    )
    units = rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True)
    broad = TruncatedSVD(2, algorithm="arpack").fit(model.classifier.cohort.astype(float))
    others = units[1:] - broad.inverse_transform(broad.transform(units[1:]))
    fit = Ridge(style.RIDGE, fit_intercept=False).fit(others.T, units[0])
    examples = style.StyleTemplates(rows[1:], 0 * rows[1:], None, None)
    found = examples.removed_from(rows[0], model.classifier)
    assert np.corrcoef(found, units[0] - fit.predict(others.T))[0, 1] > 0.9995


def test_a_sketch_is_never_its_own_style(model, pairs):
    probe, others = pairs[0].sketch, [pair.sketch for pair in pairs[1:5]]
    copy = with_pixels(probe, pixels(probe) // 2 + 100)
    expected = template(model, probe, others)
    np.testing.assert_array_equal(template(model, probe, [probe, copy, *others]), expected)
    assert not np.array_equal(template(model, probe), expected)
    # Nor is another sketch that the list gives to the same subject.
    second = replace(pairs[0], sketch=hatched(pairs[9].sketch))
    np.testing.assert_array_equal(
        template(model, probe, [pairs[0], second, *pairs[1:5]]), template(model, probe, pairs[1:5])
    )


def test_sketches_of_one_person_are_not_each_others_style(gallery, pairs):
    sketches = [pair.sketch for pair in pairs[:6]]
    [found] = gallery.rank(sketches[:2], together=True, style=sketches)
    assert [each["style"]["sketches"] for each in found.to_dict()["sketches"]] == [4, 4]


def test_verify_search_and_evaluate_agree(model, gallery, pairs, demo_data, client):
    result = citp.evaluate(model, demo_data.test, style=demo_data.test, client=client)
    assert result.style == str(demo_data.test)
    [found] = gallery.rank(pairs[3].sketch, 30, style=demo_data.test)
    scores = {each.record.subject: each.score for each in found.candidates}
    assert [scores[name] for name in result.reference.values] == result.score[3].values.tolist()
    verified = model.verify(pairs[5].photo, pairs[3].sketch, style=pairs[:3] + pairs[4:])
    assert verified["score"] == scores[pairs[5].subject]
    recorded = found.to_dict()["sketches"][0]["style"]
    assert recorded == {"source": str(demo_data.test), "sketches": 29, "pairs": 29}


def test_a_style_of_too_few_sketches_is_refused(model, pairs, tmp_path):
    first = pairs[1].sketch
    for few in (
        [first, pairs[2].sketch],
        [first, with_pixels(first, pixels(first)), pairs[2].sketch],
    ):
        with pytest.raises(citp.InputError, match=r"at least 3 .* has 2"):
            model.verify(pairs[0].photo, pairs[0].sketch, style=few)
    with pytest.raises(citp.InputError, match="is neither"):
        citp.Probe(first, tmp_path / "nowhere")


@pytest.mark.parametrize("painted", [False, True])
def test_what_is_drawn_in_an_ignored_region_does_not_count(model, pairs, painted):
    ref = pairs[0].sketch
    scribbled, (left, right, mouth) = pixels(ref), np.array(ref.landmarks, int)
    jaw = scribbled[mouth[1] - 15 : mouth[1] + 25, left[0] - 8 : right[0] + 8]
    jaw[:] = np.random.default_rng(0).integers(0, 256, jaw.shape)
    ignore = below_the_eyes(ref) if painted else "Lower face"
    plain, covered = (with_pixels(ref, values) for values in (pixels(ref), scribbled))
    assert np.corrcoef(template(model, plain), template(model, covered))[0, 1] < 0.97
    np.testing.assert_array_equal(
        template(model, plain, ignore=ignore), template(model, covered, ignore=ignore)
    )


def test_an_ignored_region_of_the_photo_gives_no_support(model, pairs):
    support = abs(model.explain(pairs[0].photo, citp.Probe(pairs[0].sketch, ignore="lower-face")))
    whole = abs(model.explain(pairs[0].photo, pairs[0].sketch))
    assert support[150:].sum() / support.sum() < 0.5 * whole[150:].sum() / whole.sum()


def test_a_mask_means_the_same_however_it_was_painted(model, pairs):
    ref = pairs[0].sketch
    mask = below_the_eyes(ref)
    layer = np.dstack([0 * mask] * 3 + [mask])
    in_red = np.dstack([255 + 0 * mask, 255 - mask, 255 - mask])
    expected = template(model, ref, ignore=mask)
    for other in (layer, in_red, mask > 0, mask // 255, Image.fromarray(mask).convert("1")):
        np.testing.assert_array_equal(template(model, ref, ignore=other), expected)
    doubled = template(model, ref, ignore=mask.repeat(2, 0).repeat(2, 1))
    assert np.corrcoef(doubled, expected)[0, 1] > 0.995


def saved(values, kind="PNG", mode=None, scale=1, **options):
    image, file = Image.fromarray(np.uint8(values)), io.BytesIO()
    image = image.resize([round(side * scale) for side in image.size], Image.Resampling.LANCZOS)
    image.convert(mode or image.mode).save(file, kind, **options)
    return citp.ImageRef(file.getvalue())


def painted_files(ref, face, shape):
    """By name, the sketch and a mask of this shape, as paint programs leave them."""
    paint = cv2.warpPerspective(shape, face.to_source, face.source_size, borderMode=1)
    grey = pixels(ref)[..., None].repeat(3, 2)
    colour = grey * [1, 0.8, 0.65]
    colour[:60] = 230, 20, 20  # a red cap
    in_colour = with_pixels(ref, np.uint8(colour))
    turned = Image.Exif()
    turned[274] = 6

    def over(page, shade, opacity=1):
        return page + opacity * paint[..., None] * (np.array(shade) - page)

    return {
        "JPEG": (ref, saved(255 * paint, "JPEG", quality=40)),
        "soft": (ref, saved(255 * cv2.GaussianBlur(paint, (0, 0), 12))),
        "grey": (ref, saved(100 * paint)),
        "opaque": (ref, saved(255 * paint, mode="RGBA")),
        "small": (ref, saved(255 * paint, scale=0.2)),
        "turned": (ref, saved(np.rot90(255 * paint), exif=turned)),
        "faint layer": (ref, saved(np.dstack([0 * grey, 25 * paint]))),
        "rubbed out": (ref, saved(np.dstack([grey, 255 - 255 * paint]))),
        "palette": (ref, saved(over(grey, [255, 0, 0]), mode="P")),
        "highlighter": (ref, saved(over(grey, [255, 0, 0], 0.3))),
        "black on a copy": (ref, saved(over(grey, [0, 0, 0]), "JPEG", scale=2.3)),
        "screenshot": (ref, saved(over(np.roll(grey, (4, 3), (0, 1)), [255, 0, 0]))),
        "colour composite": (in_colour, saved(over(colour, [0, 0, 255]))),
    }


@pytest.mark.parametrize("region", ["hair", "eyes", "lower-face", "hair lower-face"])
def test_masks_are_read_as_paint_programs_save_them(model, pairs, region):
    ref = pairs[0].sketch
    face = model.face(ref)
    head = visibility.head(face.points)
    wanted = np.max([visibility.region(name, face.points) for name in region.split()], axis=0)
    for name, (sketch, mask) in painted_files(ref, face, wanted).items():
        if " " in region and name not in ("faint layer", "black on a copy", "colour composite"):
            continue  # In two tones alone, this is also a picture of sunglasses.
        found = ignored_mask(face, [mask], sketch)
        assert np.average(found, weights=head * wanted) > 0.9, name
        assert np.average(found, weights=head * (1 - wanted)) < 0.45, name  # with the margin


def test_black_paint_on_white_is_never_read_the_wrong_way_round(model, pairs):
    ref = pairs[0].sketch
    face, (left, _, mouth) = model.face(ref), np.array(ref.landmarks, int)
    hat, patch, scarf = np.zeros((3, *pixels(ref).shape), np.uint8)
    hat[10 : left[1] - 30, 20:-20] = scarf[mouth[1] - 40 :] = 255
    cv2.circle(patch, left.tolist(), 12, 255, -1)
    for paint in (hat, patch):
        np.testing.assert_array_equal(
            *(ignored_mask(face, [citp.ImageRef(each)], ref) for each in (paint, 255 - paint))
        )
    with pytest.raises(citp.InputError, match="either of its two tones"):
        template(model, ref, ignore=255 - scarf)
    template(model, ref, ignore=scarf == 0)  # True is never the page.


def test_the_eyes_alone_are_enough(model, pairs):
    for pair in pairs[:5]:
        assert template(model, pair.sketch, ignore=["hair", "lower-face"]).any()


def test_regions_may_be_spelled_loosely(pairs):
    assert citp.Probe(pairs[0].sketch, ignore="Hair, lowerFace").ignore == ("hair", "lower-face")


@pytest.mark.parametrize("painted", [False, True])
def test_a_face_is_found_under_a_drawn_mask(model, pairs, detector, painted):
    model, errors = replace(model, detector=detector), []
    for ref in (pair.sketch for pair in pairs[:8]):
        covered = citp.ImageRef(occlusions.covered(ref, ref.landmarks, "mask").data)
        face = probe_face(
            model, citp.Probe(covered, None, below_the_eyes(ref) > 0 if painted else "lower-face")
        )
        errors.append(
            np.linalg.norm(face.landmarks - ref.landmarks, axis=1) / math.dist(*ref.landmarks[:2])
        )
    assert np.max(errors, axis=0)[:2].max() < 0.15
    assert np.max(errors) < 0.3


def test_a_style_list_may_have_the_tested_lists_headers(pairs):
    table = pd.DataFrame([(p.subject, p.photo.path, p.sketch.path) for p in pairs[:3]])
    own = {"subject": "SID", "photo": "Mugshot", "sketch": "Composite"}
    expected = read_style(table.set_axis(list(own), axis=1), own).examples
    assert [(e.subject, e.photo.path, e.sketch.path) for e in expected] == list(
        map(tuple, table.values)
    )
    table.columns = own.values()
    assert read_style(table, own).examples == expected
    for message, source in {
        "Rename the": table,
        "is empty": "",
        "data frame": [("a", "b")],
    }.items():
        with pytest.raises(citp.InputError, match=message):
            read_style(source)


def test_a_long_style_list_keeps_each_subjects_sketches_together():
    table = pd.DataFrame({"subject": [*range(150)] * 2, "sketch": [f"{i}.png" for i in range(300)]})
    subjects = Counter(each.subject for each in read_style(table).examples)
    assert list(subjects.values()) == [2] * 50


def test_what_cannot_be_ignored_is_refused_by_name(model, pairs):
    ref = pairs[0].sketch
    mask = below_the_eyes(ref)
    cases = {
        "Cannot ignore 'nose'": "nose",
        "missing.png": "missing.png",
        "must have the shape of the sketch": mask[:, :100],
        "covers nothing": 0 * mask,
        "either of its two tones": 255 - mask,
        "shades of grey": np.random.default_rng(0).integers(0, 256, mask.shape),
        "too little of the face": ["hair", "eyes", "lower-face"],
    }
    for message, ignore in cases.items():
        with pytest.raises(citp.InputError, match=message):
            model.verify(pairs[0].photo, ref, ignore=ignore)


def test_each_listed_sketch_has_its_own_landmarks_style_and_mask(
    gallery, pairs, demo_data, tmp_path
):
    first, second = (pair.sketch for pair in pairs[:2])
    Image.fromarray(below_the_eyes(second)).save(tmp_path / "mask.png")
    rows = [
        [first.path, demo_data.train, "", *np.ravel(first.landmarks)],
        [second.path, "", "Eyes; mask.png", *np.ravel(second.landmarks)],
    ]
    table = pd.DataFrame(rows, columns=["Sketch", "Style", "Ignore", *COLUMNS])
    table.to_csv(tmp_path / "witnesses.csv", index=False)

    def search(*arguments):
        done = CliRunner().invoke(main, ["search", gallery.url, *map(str, arguments), "--json"])
        assert done.exit_code == 0, done.output
        return [[match["score"] for match in each["matches"]] for each in json.loads(done.stdout)]

    regions = "--ignore", "eyes", "--ignore", tmp_path / "mask.png"
    assert search(tmp_path / "witnesses.csv") == [
        *search(first.path, "--landmarks", typed(first), "--style", demo_data.train),
        *search(second.path, "--landmarks", typed(second), *regions),
    ]
