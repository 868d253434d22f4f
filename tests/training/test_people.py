"""Who counts as one person, in training and between training and test."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

import citp_dask as citp
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Entry, ImageRef

SMALL = {"patterns": [{}], "samples": {"max_pairs": 5000}, "forest": {"n_leaves": 8}}


@pytest.fixture(scope="module")
def pairs(demo_data):
    return read_pairs(demo_data.train)[:12]


@pytest.fixture(scope="module")
def grouped(pairs, tmp_path_factory):
    """The pairs, with the photos of each two people side by side in one file."""
    folder, result = tmp_path_factory.mktemp("groups"), []
    for left, right in zip(pairs[::2], pairs[1::2], strict=True):
        path, photos = (
            folder / f"{left.subject}.png",
            [Image.open(p.photo.path) for p in (left, right)],
        )
        Image.fromarray(np.hstack(photos)).save(path)
        moved = np.add(right.photo.landmarks, (photos[0].width, 0))
        result.append(replace(left, photo=ImageRef(path, left.photo.landmarks)))
        result.append(replace(right, photo=ImageRef(path, moved)))
    return result


def copied(pair, folder):
    """The pair under another name, smaller and in JPEG files."""
    refs = {}
    for side in ("photo", "sketch"):
        ref, path = getattr(pair, side), folder / f"{side}-{pair.subject}.jpg"
        ImageOps.scale(Image.open(ref.path), 0.75).save(path, quality=60)
        refs[side] = ImageRef(path, np.multiply(ref.landmarks, 0.75))
    return replace(pair, subject=f"other-{pair.subject}", **refs)


def test_people_who_share_a_photo_are_apart_and_copies_are_one(grouped, pairs, tmp_path):
    copies = [copied(pair, tmp_path) for pair in pairs[:3]]
    record = citp.train(grouped + copies, "fast", config=SMALL).record
    assert (record.pairs, record.people) == (15, 12)


def test_a_test_person_may_share_a_photo_with_a_trained_one(grouped, pairs, tmp_path):
    citp.train(grouped[::2], "fast", config=SMALL).save(model := tmp_path / "model.zarr")
    assert citp.evaluate(model, grouped[1::2], allow_synthetic=True).failed_probes == 0
    for leaked in (grouped[0], copied(pairs[0], tmp_path)):
        with pytest.raises(citp.InputError, match="trained on 2 of the test images"):
            citp.evaluate(model, [leaked, *grouped[1::2]], allow_synthetic=True)


def test_copies_are_no_distractors(model, demo_data, tmp_path):
    people = read_pairs(demo_data.test)[:6]
    strangers = [people[4], people[5], copied(people[0], tmp_path), copied(people[5], tmp_path)]
    entries = [Entry(pair.subject, pair.photo) for pair in strangers]
    result = citp.evaluate(model, people[:4], distractors=entries, allow_synthetic=True)
    assert result.is_distractor.sum() == 2


def test_a_study_keeps_copies_out_of_its_tests(grouped, pairs, tmp_path):
    study = "baselines"
    leaky = [(grouped[::2], [copied(pairs[0], tmp_path), *grouped[1::2]])]
    with pytest.raises(citp.InputError, match="has 2 images in both"):
        citp.experiment(study, splits=leaky, work=tmp_path / "work")
    twice = grouped + [copied(pair, tmp_path) for pair in pairs]
    with pytest.raises(citp.InputError, match="has 12 people, of whom 11"):
        citp.experiment(study, twice, train_size=11, work=tmp_path / "work")
