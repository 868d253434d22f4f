import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import citp_dask as citp
from citp_dask.descriptors.fingerprint import fingerprint
from citp_dask.inputs.records import Entry

NOTEBOOK = """
import citp_dask as citp, numpy as np

STEP = 8

def shrunk(face):
    return face.chip[64:192:STEP, 56:168:STEP].ravel()

def pixels(face, side):
    return shrunk(face)

class Centred(citp.Descriptor):
    def __init__(self, power=1):
        self.power = power

    def fit(self, pairs):
        sides = zip(*pairs.read(10))
        self.means = dict(zip(("photo", "sketch"), (self.rows(s).mean(0) for s in sides)))

    @staticmethod
    def rows(faces):
        return np.array([shrunk(face) for face in faces])

    def describe(self, faces, side):
        return abs(self.rows(faces) - self.means[side]) ** self.power
"""


def run(text):
    """Define things as a notebook does, where no worker can import them."""
    exec(text, space := {"__name__": "__main__"})
    return space


@pytest.fixture(scope="module")
def lists(demo_data):
    return citp.read_pairs(demo_data.train)[:12], citp.read_pairs(demo_data.test)[:6]


def train(lists, descriptors, **options):
    return citp.train(lists[0], "paper", descriptors=descriptors, **options)


def score(model, lists):
    return model.verify(lists[1][0].photo, lists[1][1].sketch)["score"]


def test_a_model_trains_on_workers_and_loads_only_with_its_code(lists, client, tmp_path):
    space = run(NOTEBOOK)
    model = train(lists, [space["Centred"](power=0.5), space["pixels"]], client=client)
    model.save(tmp_path / "model.zip")
    citp.Gallery.create(tmp_path / "gallery", model).enroll(
        [Entry("a", lists[1][0].photo)], client=client
    )

    later = run("\n\n" + NOTEBOOK)
    own = [later["pixels"], later["Centred"]]
    assert score(citp.Model.load(tmp_path / "model.zip", own), lists) == score(model, lists)
    found = citp.Gallery.open(tmp_path / "gallery", own).search(lists[1][1].sketch)
    assert found.score.tolist() == [score(model, lists)]
    with pytest.raises(citp.InputError, match=r"descriptors=\[Centred\]"):
        citp.Model.load(tmp_path / "model.zip", own[0])
    with pytest.raises(citp.InputError, match=r"descriptors=\[Centred\]"):
        citp.Gallery.open(tmp_path / "gallery").search(lists[1][1].sketch)
    changed = run(NOTEBOOK.replace("64:192", "56:184"))["pixels"]
    with pytest.raises(citp.InputError, match="pixels does not give what it gave"):
        citp.Model.load(tmp_path / "model.zip", [changed, own[1]])


def test_a_study_gives_what_train_gives_and_notices_changed_code(lists, client, tmp_path):
    def study(text):
        space = run(text)
        sweep = {"descriptors": [space["Centred"](2), space["pixels"]]}
        values = {"configurations": {"mine": {"preset": "paper", "sweep": sweep}}}
        return citp.experiment(values, splits=[lists], work=tmp_path, client=client)

    first, changed = study(NOTEBOOK), NOTEBOOK.replace("STEP = 8", "STEP = 16")
    assert list(first.configuration.values) == ["mine (Centred(power=2))", "mine (pixels)"]
    second = study(changed)
    assert (first.genuine_score != second.genuine_score).all()
    expected = citp.evaluate(train(lists, run(changed)["Centred"](2)), lists[1])
    np.testing.assert_array_equal(second.genuine_score[0, 0], expected.genuine_score)


@pytest.mark.parametrize(
    ("old", "new"),
    [("STEP = 8", "STEP = 4"), ("56:168", "48:168"), ("abs(", "np.exp("), ("=1)", "=2)")],
)
def test_the_fingerprint_follows_the_code_but_not_its_layout(old, new):
    def of(text):
        return fingerprint(run(text)["Centred"](), "__main__")

    assert of(NOTEBOOK) == of("# A comment\n\n" + NOTEBOOK) != of(NOTEBOOK.replace(old, new))


def test_the_fingerprint_follows_imported_files_and_repeats_in_a_new_process(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def f(face, side):\n    import helper\n    return helper.g(side in {'a', 'b', 'c'})"
    )

    def of(helper):
        (tmp_path / "helper.py").write_text(
            f"import functools\n@functools.cache\ndef g(x): {helper}"
        )
        code = "from citp_dask.descriptors.fingerprint import *; import mine"
        command = [sys.executable, "-Bc", f"{code}; print(fingerprint(mine.f, 'mine'))"]
        return subprocess.check_output(command, cwd=tmp_path)

    assert of("return 1") == of("return 1") != of("return 2")


def scaled(face, side, factor):
    return face.chip[::16, ::16] * factor


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_size_of_the_values_does_not_matter(lists, factor):
    plain, other = (score(train(lists, partial(scaled, factor=f)), lists) for f in (1, factor))
    assert other == pytest.approx(plain, abs=0.03)


class Unstorable(citp.Descriptor):
    def fit(self, pairs):
        self.estimator = object()


@pytest.mark.parametrize(
    ("descriptors", "message"),
    [
        (lambda face, side: [np.nan], "row of finite numbers"),
        (lambda face, side: None, "row of finite numbers"),
        (lambda face, side: face.chip[0, : len(side)], "of one length"),
        (Unstorable, r"estimator \(object\) cannot be stored"),
        (dict, "subclass of citp_dask.Descriptor"),
        ([lambda face, side: 1, lambda face, side: 2], "Give each its own name"),
    ],
)
def test_a_faulty_descriptor_is_named(lists, descriptors, message, tmp_path):
    with pytest.raises(citp.InputError, match=message):
        train(lists, descriptors, work=tmp_path)
