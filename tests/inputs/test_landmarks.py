import pytest

from citp_dask.errors import ImageError, InputError
from citp_dask.inputs.landmarks import check_inside, check_landmarks, parse_landmarks
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import ImageRef, Pair

POINTS = ((30.5, 40), (70, 40), (50, 85))
PLAIN = "30.5 40\n70 40\n50 85\n"
IBUG = ["1 1"] * 36 + ["30.5 41", "32.5 41"] * 3 + ["71 40", "71 42"] * 3 + ["41 86", "61 86"] * 10


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.3pts", PLAIN),
        ("a.3pts", "\ufeffx,y\r\n30.5,40\r\n70, 40\r\n\r\n50,85 # mouth"),
        ("a.3pts", "30,5\t40\n70,0\t40\n50\t85"),
        ("a.PTS", "version: 1\nn_points: 3\n{\n31.5 41\n71 41\n51 86\n}"),
        ("a.pts", "{\n31.5 41\n71 41\n9 9\n41 85\n61 87\n}"),
        ("a.pts", "\n".join(["version: 1", "n_points:  68", "{", *IBUG, "}"])),
    ],
)
def test_landmark_files(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert ImageRef("a.png", parse_landmarks(str(tmp_path / name))).landmarks == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 4", "2 points"),
        ("1 2\n3 x\n5 6", "line 2"),
        ("n_points: 68\n" + PLAIN, "68 points"),
    ],
)
def test_bad_landmark_files(tmp_path, text, message):
    (tmp_path / "a.pts").write_text(text)
    with pytest.raises(InputError, match=rf"a\.pts.*{message}"):
        parse_landmarks(str(tmp_path / "a.pts"))


def test_typed_points():
    assert parse_landmarks("30.5,40,70,40,50,85") == POINTS
    assert parse_landmarks("(30.5, 40) (70, 40); (50, 85)") == POINTS
    with pytest.raises(InputError, match="six numbers"):
        parse_landmarks("1,2,3,4")


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (((70, 40), (30, 40), (50, 85)), "swapped"),
        (((30, 40), (70, 40), (50, 185)), "outside the image of 100 x 120"),
        (((30, 40), (70, float("nan")), (50, 85)), "outside"),
        (((0.3, 0.4), (0.7, 0.4), (0.5, 0.8)), "in pixels"),
        (((30, 40), (70, 40), (50, 42)), "shape of a face"),
    ],
)
def test_impossible_landmarks(points, message):
    with pytest.raises(ImageError, match=message):
        check_inside(points, (100, 120))
        check_landmarks(points, points)


def marked(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(PLAIN)
    return root


def given(landmarks, photo="/p/x.jpg", sketch="/s/x.jpg"):
    (pair,) = read_pairs([Pair("007", ImageRef(photo), ImageRef(sketch))], landmarks)
    return pair.photo.landmarks, pair.sketch.landmarks


def test_files_match_by_stem_or_subject_on_the_side_that_is_meant(tmp_path):
    marked(tmp_path, "sketch_points/007.3pts points/X.3pts both/photos/x.3pts both/sketches/x.3pts")
    assert given(tmp_path / "sketch_points") == (None, POINTS)
    assert given({"photo": tmp_path / "sketch_points"}) == (POINTS, None)
    assert given([tmp_path / "points"], sketch="/s/y.jpg") == (POINTS, None)
    assert given(tmp_path / "both") == (POINTS, POINTS)
    with pytest.raises(InputError, match=r"fits both /p/x\.jpg and /s/x\.jpg"):
        given(tmp_path / "points")
    with pytest.raises(InputError, match="No landmark file"):
        given(tmp_path / "points", "/p/a.jpg", "/s/b.jpg")


def test_files_of_one_name_go_by_their_folders(tmp_path):
    marked(tmp_path, "p/x.3pts s/x.3pts")
    (tmp_path / "s/x.3pts").write_text("1 2 3 4 5 6")
    assert given(tmp_path) == (POINTS, ((1, 2), (3, 4), (5, 6)))
