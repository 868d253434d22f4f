from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citp_dask import Gallery, InputError
from citp_dask.gallery import search
from citp_dask.gallery.store import tables
from tests.gallery.people import entries, entry, score_table, scores_in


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
        assert list(found.far) == list(found.expected_strangers / 7)


def test_search_agrees_with_verify(gallery, model, pairs):
    gallery.enroll(entries(pairs[:5]))
    match = gallery.search(pairs[0].sketch).set_index("subject").loc[pairs[0].subject]
    assert match.score == model.verify(pairs[0].photo, pairs[0].sketch)["score"]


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
