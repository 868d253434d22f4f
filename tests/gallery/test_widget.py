"""The widget's Python side. tests/systems/test_browser.py has the other."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from citp_dask import ImageRef, InputError, Probe
from citp_dask.cli.main import main
from citp_dask.faces.masks import read_paint
from citp_dask.inputs.images import Picture, read_image
from tests.gallery.people import entries, scores_in

SIZE = (216, 264)
ACROSS_THE_MOUTH = {"points": [[60, 175], [156, 175]], "radius": 20}


@pytest.fixture
def gallery(gallery, pairs):
    gallery.enroll(entries(pairs[:6]))
    return gallery


def scores(widget):
    return dict(zip(widget.result.subject, widget.result.score, strict=True))


def paint(widget):
    [mask] = widget.probe.ignore
    painted = Image.fromarray(read_paint(mask, Picture(read_image(widget.probe.image)), None))
    return np.asarray(painted.resize(SIZE, Image.Resampling.NEAREST))


def test_each_change_is_one_ordinary_logged_search(gallery, pairs, tmp_path):
    gallery.set_log(tmp_path / "log.jsonl")
    sketch, style = pairs[0].sketch, pairs[6:9]
    widget = gallery.widget(sketch, style=style, case="26-1")
    first, moved = scores(widget), np.add(sketch.landmarks, [3, -2])
    widget.landmarks = moved
    widget.regions = ["hair"]

    lines = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [line["case"] for line in lines] == ["26-1"] * 3
    assert np.allclose(lines[-1]["sketches"][0]["landmarks"], moved)
    assert first == scores_in(gallery, sketch, style=style)
    expected = scores_in(gallery, ImageRef(sketch.path, moved), style=style, ignore="hair")
    assert scores(widget) == expected != first

    (tmp_path / "log.jsonl").unlink()
    (tmp_path / "log.jsonl").mkdir()
    widget.regions = []
    assert "the search is refused" in widget._answer["problem"] and "ranking" not in widget._answer


def test_the_brush_paints_and_erases_where_it_goes(gallery, pairs):
    y, x = np.indices(SIZE[::-1])
    given = y < 80
    widget = gallery.widget(pairs[0].sketch, ignore=given)
    widget.strokes = [ACROSS_THE_MOUTH, {"points": [[100, 70]], "radius": 15, "erases": True}]
    expected = given | (np.hypot(x - x.clip(60, 156), y - 175) < 20)
    expected &= np.hypot(x - 100, y - 70) > 15
    assert (paint(widget) != expected).sum() < 0.01 * expected.sum()

    widget.strokes = [{"points": [[108, 132]], "radius": 264, "erases": True}]
    assert scores(widget) == scores_in(gallery, pairs[0].sketch)
    widget.strokes = []
    assert scores(widget) == scores_in(gallery, pairs[0].sketch, ignore=given)


def test_impossible_points_have_no_ranking_until_they_are_mended(gallery, pairs, tmp_path):
    left, right, mouth = pairs[0].sketch.landmarks
    widget = gallery.widget(replace(pairs[0].sketch, landmarks=(right, left, mouth)))
    for _ in range(2):
        assert "eyes swapped" in widget._answer["problem"] and "ranking" not in widget._answer
        with pytest.raises(InputError, match="no ranking"):
            widget.write_report(tmp_path / "report.html")
        widget.landmarks = left, right, mouth
        assert widget.result.subject[0] == pairs[0].subject and "problem" not in widget._answer
        widget.landmarks = right, left, mouth


def test_what_the_widget_cannot_mend_is_refused_at_once(gallery, pairs, tmp_path):
    for sketch, options, message in [
        (pairs[0].sketch, {"where": "eyes=blue"}, "no column"),
        ([pair.sketch for pair in pairs[:2]], {}, "one sketch"),
        (tmp_path / "absent.png", {}, "no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            gallery.widget(sketch, **options)


@pytest.mark.parametrize("in_memory", [False, True])
def test_the_saved_state_scores_alike_on_the_command_line(gallery, pairs, tmp_path, in_memory):
    case, sketch = tmp_path / "case; one", pairs[0].sketch
    case.mkdir()
    path = shutil.copy(sketch.path, case / "=witness, é.png")
    corners = [(9, 2), (205, 8), (213, 260), (2, 255)]
    image = ImageRef(path.read_bytes() if in_memory else path, sketch.landmarks, corners=corners)
    style = [*pairs[6:8], pairs[8].sketch]
    widget = gallery.widget(Probe(image, style, "hair"))
    widget.landmarks = np.add(sketch.landmarks, 1 / 3)
    widget.strokes = [ACROSS_THE_MOUTH]
    widget.save(case / "state.csv")
    widget.write_report(case / "report.html")

    report = (case / "report.html").read_text(encoding="utf-8")
    assert all(said in report for said in ("Placed by hand", "region hair", "A painted mask"))
    saved = case.rename(tmp_path / "moved") / "state.csv"
    done = CliRunner().invoke(main, ["search", gallery.url, str(saved), "--json"])
    [found] = json.loads(done.stdout)
    assert {match["subject"]: match["score"] for match in found["matches"]} == scores(widget)
    assert scores(gallery.widget(saved)) == scores(widget)


def test_saving_loses_no_input(gallery, pairs, demo_data):
    widget = gallery.widget(pairs[0].sketch, style=demo_data.test)
    for path, message in (demo_data.test, "one of the inputs"), (pairs[0].sketch.path, r"\.csv"):
        with pytest.raises(InputError, match=message):
            widget.save(path)
