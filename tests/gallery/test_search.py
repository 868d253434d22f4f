import io
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from citp_dask import Gallery, InputError
from citp_dask.gallery import search
from citp_dask.gallery.store import tables
from citp_dask.inputs.records import Entry
from citp_dask.views.search import AGAINST, FOR, support_picture
from tests.gallery.people import copy_photo, entries, entry, score_table, scores_in


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("together", [False, True])
def test_ranking_is_each_subjects_best_score(gallery, model, pairs, monkeypatch, together):
    monkeypatch.setattr(tables, "SEGMENT_ROWS", 5)
    monkeypatch.setattr(search, "SCORES_AT_ONCE", 40)
    listed = [entry(pair, f"s{i % 7}") for i, pair in enumerate(pairs[:18])]
    gallery.enroll(listed)
    sketches = [pair.sketch for pair in pairs[:3]]
    scores = score_table(model, sketches, [one.image for one in listed])
    result = Gallery.open(gallery.url).search(sketches, top=4, together=together)

    groups = result.groupby("probe", sort=False)
    for (_, found), row in zip(groups, [scores.mean(axis=0)] if together else scores, strict=True):
        table = pd.DataFrame(
            [(one.subject, one.image.path, score) for one, score in zip(listed, row, strict=True)],
            columns=["subject", "photo", "score"],
        )
        expected = table.sort_values("score", ascending=False).drop_duplicates("subject")[:4]
        assert found[list(table)].values.tolist() == expected.values.tolist()
        assert list(found["rank"]) == [1, 2, 3, 4]
        assert list(found.far) == list(model.far(found.score.to_numpy())[0])


def test_search_agrees_with_verify(gallery, model, pairs):
    gallery.enroll(entries(pairs[:5]))
    match = gallery.search(pairs[0].sketch).set_index("subject").loc[pairs[0].subject]
    verified = model.verify(pairs[0].photo, pairs[0].sketch)
    assert (match.score, match.far) == (verified["score"], verified["far"])


def test_every_unusable_sketch_of_a_folder_is_named(gallery, pairs, tmp_path):
    (tmp_path / "sketches").mkdir()
    for name in "ab":
        (tmp_path / f"sketches/{name}.png").write_text("not an image")
    with pytest.raises(InputError, match=r"a\.png.*\n.*b\.png"):
        gallery.search(tmp_path / "sketches")
    mixed = [pairs[0].sketch, tmp_path / "sketches"]
    with pytest.raises(InputError, match=r"a\.png.*\n.*b\.png"):
        gallery.search(mixed, together=True)
    assert [Path(name).name for name in gallery.search(mixed).skipped] == ["a.png", "b.png"]


def test_an_empty_gallery_has_no_candidates(gallery, pairs):
    result = gallery.search(pairs[0].sketch)
    assert result.empty
    assert "No candidate stands out" in result._repr_html_()


def test_filters_never_hide_a_gap_in_the_records(gallery, pairs, monkeypatch, caplog):
    monkeypatch.setattr(tables, "SEGMENT_ROWS", 2)
    gallery.enroll(
        [
            entry(pairs[0], "fits", sex="F", age="30"),
            entry(pairs[1], "too old", sex="F", age="60"),
            entry(pairs[2], "man", sex="M", age="30"),
            entry(pairs[3], "blank", sex="", age="?"),
            entry(pairs[4], "aged", sex="F", age="18"),
            entry(pairs[5], "aged", sex="F", age="26"),
            entry(pairs[6], "no columns"),
            entry(pairs[7], "no columns either"),
            entry(pairs[8], "other list", Sex="male"),
        ]
    )
    caplog.clear()
    sketch, where = pairs[0].sketch, ["SEX=f", "age=25..40"]
    everyone, found = scores_in(gallery, sketch), scores_in(gallery, sketch, where=where)
    assert found.keys() == {"fits", "blank", "aged", "no columns", "no columns either"}
    assert found.items() <= everyone.items()
    (top,) = gallery.rank(sketch, 2, where=where)
    assert [one.record.subject for one in top.candidates] == list(found)[:2]
    assert (top.coverage.searched, top.coverage.filtered_out) == (5, 3)

    assert not caplog.messages
    gallery.rank(sketch, where="sex=w")
    assert "No known value fits" in caplog.text
    with pytest.raises(InputError, match=r"no column 'agee'.*Did you mean 'age'"):
        gallery.rank(sketch, where="agee=30")


def test_metadata_cannot_overwrite_a_result(gallery, pairs):
    gallery.enroll([entry(pairs[0], score="high", sex="F")])
    row = gallery.search(pairs[0].sketch).iloc[0]
    assert (row.metadata_score, row.sex, type(row.score)) == ("high", "F", np.float64)


def test_pages_are_self_contained_and_text_stays_text(gallery, model, pairs, tmp_path):
    markup = "<script>alert(1)</script>"
    photo = copy_photo(pairs[0], tmp_path / '"><b>é.png')
    lost = copy_photo(pairs[1], tmp_path / "lost.png")
    gallery.enroll([Entry(markup, photo, {"<i>": "<u>&amp;"}), Entry("lost", lost)])
    Path(lost.path).unlink()
    sketch, file = pairs[0].sketch, tmp_path / "report.html"
    result = gallery.search(sketch, report=file)

    report, view = Page(file.read_text(encoding="utf-8")), Page(result._repr_html_())
    for page in report, view, Page(gallery._repr_html_()):
        assert not page.tags & {"script", "b", "i", "u", "link"}
        for source in page.sources:
            Image.open(io.BytesIO(b64decode(source.removeprefix("data:image/jpeg;base64,")))).load()
    for page in report, view:
        assert markup in page.text
        assert "<u>&amp;" in page.text
        assert page.text.count("not identifications") == 1
    assert len(report.sources) == 2 + 2 + 1  # the sketch and its crop, two photos, one map
    x, y = sketch.landmarks[0]
    facts = model.identity, gallery.info()["id"], model.face(sketch).sha256, photo.path, "No map"
    for fact in *facts, f"({np.float32(x):.1f}, {np.float32(y):.1f})":
        assert fact in report.text


def test_the_map_shows_the_sign_of_the_support():
    chip, support = np.full((1, 3), 128, np.uint8), np.array([[2.0, 0.0, -2.0]])
    positive, neutral, negative = support_picture(chip, support, 2.0)[0].astype(int)
    assert np.abs(positive - FOR).max() < 30
    assert np.abs(negative - AGAINST).max() < 30
    assert len(set(neutral)) == 1
