import io
import shutil
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from citp_dask import Gallery, ImageRef, InputError, Probe
from citp_dask.faces.portraits import as_portrait, portrait
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import Entry
from citp_dask.views.search_pictures import AGAINST, FOR, tinted
from tests.gallery.people import copy_photo, entries, entry


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links, self.pictures, self.text = set(), set(), [], {}, ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.ids.add(attributes.get("id"))
        self.links += [attributes["href"]] if "href" in attributes else []
        if "src" in attributes:
            data = b64decode(attributes["src"].removeprefix("data:image/jpeg;base64,"))
            Image.open(io.BytesIO(data)).load()
            self.pictures.setdefault(attributes["alt"], []).append(data)

    def handle_data(self, data):
        self.text += f" {data} "


@pytest.fixture
def report(gallery, tmp_path):
    def searched(sketch, **options):
        gallery.search(sketch, report=tmp_path / "report.html", **options)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return searched


def test_pages_are_self_contained_and_text_stays_text(gallery, model, pairs, tmp_path):
    markup = "</title><script>alert(1)</script>"
    photo = copy_photo(pairs[0], tmp_path / "'&lt;b&gt;é.png")
    lost = copy_photo(pairs[1], tmp_path / "lost.png")
    others = Entry(markup, pairs[2].photo, {"<i>": "<b>"})
    gallery.enroll([Entry(markup, photo, {"<i>": "<u>&amp;"}), others, Entry("lost", lost)])
    Path(lost.path).unlink()
    sketch, file = pairs[0].sketch, tmp_path / "report.html"
    about = {"case": f"26 {markup}", "examiner": "<b>A. Name", "note": "<i>Second</i> witness"}
    result = gallery.search(sketch, report=file, **about)

    report, view = Page(file.read_text(encoding="utf-8")), Page(result._repr_html_())
    ranking = Page(gallery.widget(sketch)._answer["ranking"])
    for page in report, view, ranking, Page(gallery._repr_html_()):
        assert not page.tags & {"script", "b", "i", "u", "link"}
    for page in report, view, ranking:
        assert markup in page.text and "not identifications" in page.text
    assert "<u>&amp;" in report.text and "<u>&amp;" in view.text
    assert report.links and {link.removeprefix("#") for link in report.links} <= report.ids
    assert len(report.pictures["The regions that support the match"]) == 1
    facts = model.identity, gallery.info()["id"], model.face(sketch).sha256, photo.path, "No map"
    for fact in *facts, *about.values():
        assert fact in report.text


def test_a_candidate_has_their_own_other_photos_whatever_was_compared(
    gallery, model, pairs, report
):
    views = ["front", "left", "right"]
    gallery.enroll([entry(pair, "a", view=view) for pair, view in zip(pairs, views, strict=False)])
    gallery.enroll([entry(pairs[3], "b", view="front")])
    page = report(pairs[0].sketch, photo_where="view=front")
    others = {model.face(pair.photo, thumbnail=True).thumbnail for pair in pairs[1:3]}
    assert sorted(page.pictures["Another photo of candidate 1"]) == sorted(others)
    assert "Another photo of candidate 2" not in page.pictures
    assert "view: left" in page.text and "The map explains 100%" in page.text


def test_the_report_says_how_the_sketch_was_used(gallery, pairs, report, tmp_path):
    gallery.enroll(entries(pairs[:1]))
    sketch = pairs[0].sketch
    plain = report(sketch).text
    x = sketch.landmarks[0][0]
    assert f"Placed by hand: eyes and mouth at ({int(x)}." in plain
    for said in "Sheet Not straightened", "Style None given", "Ignored Nothing":
        assert said in plain

    (tmp_path / "torn.png").write_text("not an image")
    mask = np.zeros((264, 216), bool)
    mask[150:] = True
    Image.fromarray(mask).save(tmp_path / "scarf.png")
    style = [*pairs[1:4], pairs[4].sketch, tmp_path / "torn.png"]
    on_a_sheet = replace(sketch, corners=[(9, 2), (205, 8), (213, 260), (2, 255)])
    adjusted = report(Probe(on_a_sheet, style, ["hair", tmp_path / "scarf.png"])).text
    for said in [
        "Straightened, from corners that were placed by hand: (9.0, 2.0)",
        "by 4 other sketches (3 with their photos)",
        "Images left out of the style: 1.",
        "The region hair",
        "scarf.png",
    ]:
        assert said in adjusted


@pytest.mark.usefixtures("detector")
def test_landmarks_of_the_detector_are_not_said_to_be_by_hand(gallery, pairs, report):
    text = report(pairs[0].sketch.path).text
    assert "Landmarks Found automatically" in text and "by hand" not in text


def test_a_report_is_only_of_what_was_searched(gallery, model, pairs, tmp_path):
    sketch = replace(pairs[0].sketch, path=shutil.copy(pairs[0].sketch.path, tmp_path))
    searches, file = gallery.rank(sketch), tmp_path / "report.html"
    with pytest.raises(InputError, match="were not made in"):
        Gallery.create(tmp_path / "other.zarr", model).write_report(searches, file)
    with pytest.raises(InputError, match="print that to PDF"):
        gallery.write_report(searches, tmp_path / "report.pdf")
    shutil.copy(pairs[1].sketch.path, sketch.path)
    with pytest.raises(InputError, match="has changed since it was searched"):
        gallery.write_report(searches, file)
    assert not file.exists()


@pytest.mark.parametrize("zoom", [1, 12])
def test_a_portrait_lies_where_the_map_does(model, pairs, zoom):
    photo = pairs[0].photo
    pixels = cv2.resize(np.asarray(Image.open(photo.path)), None, fx=zoom, fy=zoom)
    points = (np.array(photo.landmarks) + 0.5) * zoom - 0.5
    image = ImageRef(cv2.imencode(".jpg", pixels)[1].tobytes(), points)
    face = model.accepting(True).face(image)
    head = portrait(Picture(read_image(image)), face)[100:500, 100:400, 0].astype(float)
    chip = as_portrait(face.chip, face)

    def error(down, across):
        return np.abs(head - chip[100 + down :, 100 + across :][:400, :300]).mean()

    assert error(0, 0) < min(3, error(2, 0), error(-2, 0), error(0, 2), error(0, -2))


def test_the_map_shows_the_sign_of_the_support():
    grey, support = np.full((1, 3, 3), 128, np.uint8), np.array([[2.0, 0.0, -2.0]])
    positive, neutral, negative = tinted(grey, support, 2.0)[0].astype(int)
    assert np.abs(positive - FOR).max() < 30
    assert np.abs(negative - AGAINST).max() < 30
    assert len(set(neutral)) == 1
