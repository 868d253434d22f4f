"""Stated rates against counted strangers, among generated people whose sources are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from citp_dask.confidence import population as module
from citp_dask.confidence.population import Population, Usual
from citp_dask.confidence.tail import as_normal, normal_tail, tail_share

AXES = 256
NOTHING = np.empty(0, int)


class Source:
    """Photos that share a direction. The sketches of a source share it too."""

    def __init__(self, seed, share=0.25):
        self.rng = np.random.default_rng(seed)
        self.mean, self.rest = self.rng.normal(size=AXES) * share**0.5, (1 - share) ** 0.5

    def photos(self, n):
        values = self.mean + self.rest * self.rng.normal(size=(n, AXES))
        return np.rint(25 * values).clip(-127, 127).astype(np.int8)

    def scores(self, gallery, of=None):
        """For a sketch of someone absent, or `of` a photo. Unrelated photos get N(0, 1)."""
        sketch = self.photos(1)[0] + (0.0 if of is None else 0.8 * of)
        return gallery @ sketch / np.linalg.norm(sketch) / 25


def in_deviations(raw):
    return Usual(1.0, AXES**-0.5, lambda photos: np.array(raw(photos)) * AXES**-0.5)


class People(Population):
    """Whose raw scores are their scores, unless others are given."""

    def __init__(self, gallery, person=None):
        super().__init__(np.arange(len(gallery)) if person is None else person, gallery.__getitem__)
        self.keys = list(map(bytes, gallery))

    def rank(self, scores, top, hidden, searched, raw=None):
        known = dict(zip(self.keys, scores if raw is None else raw, strict=True))
        usual = in_deviations(lambda photos: [known[bytes(each)] for each in photos])
        return super().rank(scores, top, usual, hidden, searched)

    def rate(self, scores, photo, score):
        return super().rate(scores, photo, score, in_deviations(lambda _: [score]))


def firsts(gallery, source, searches=200, person=None, hidden=NOTHING):
    """The first candidate's figure in searches for people who are absent."""
    everyone = People(gallery, person)
    n = len(gallery) - len(hidden) if person is None else person.max() + 1
    ranked = (everyone.rank(source.scores(gallery), 1, hidden, n) for _ in range(searches))
    return np.array([ranking.strangers[0] for ranking in ranked])


def test_students_tail_is_scipys():
    t = np.linspace(-3, 8, 23)
    for freedom in 4, 13, 130:
        np.testing.assert_allclose(normal_tail(as_normal(t, freedom)), stats.t.sf(t, freedom), 0.25)


def test_the_tail_of_normal_scores_is_found_at_any_level_and_spread():
    scores = np.sort(np.random.default_rng(0).normal(5, 3, 20_000))[::-1]
    (share,) = tail_share(np.array([5 + 3 * 3.5]), scores[:200], len(scores), 1.0)
    assert share == pytest.approx(stats.norm.sf(3.5), rel=0.5)


@pytest.mark.parametrize("size", [5, 12, 50, 400])
def test_strangers_seldom_stand_out_and_the_figures_are_not_idle(size):
    source = Source(size)
    stated = firsts(source.photos(size), source)
    assert (stated <= 0.05).mean() <= 0.06
    assert (stated < 0.01).mean() <= 0.015
    assert 0.4 < np.median(stated) < 1.6


@pytest.mark.parametrize("size", [15, 400])
def test_the_person_stands_out_and_leaves_the_others_ordinary(size):
    source = Source(size)
    gallery = source.photos(size)
    everyone = People(gallery)
    found = [
        everyone.rank(source.scores(gallery, photo), 2, NOTHING, size) for photo in gallery[:15]
    ]
    assert [ranking.rows[0] for ranking in found] == list(range(15))
    assert sum(ranking.strangers[0] <= 0.05 for ranking in found) >= 14
    assert min(ranking.strangers[1] for ranking in found) >= 1


@pytest.mark.parametrize("rare", [1, 3, 10, 40])
def test_the_few_photos_of_the_sketchs_own_source_do_not_stand_out(rare):
    source = Source(1)
    gallery = np.vstack([Source(2, 0.1).photos(300), source.photos(rare)])
    assert np.mean([source.scores(gallery)[300:] for _ in range(20)]) > 2.5
    assert (firsts(gallery, source) <= 0.05).mean() <= 0.06


def test_a_lone_photos_figures_are_bounds_and_so_are_those_that_it_raises():
    source = Source(1)
    gallery = np.vstack([source.photos(1), Source(2, 0.1).photos(300)])
    scores = source.scores(gallery)
    scores[0] = 5
    ranking = People(gallery).rank(scores, 30, NOTHING, 301)
    assert ranking.rows[0] == 0
    assert ranking.strangers[0] > 1
    assert (ranking.is_bound == (ranking.strangers == ranking.strangers[0])).all()


def test_a_score_that_only_the_cohort_made_high_does_not_stand_out():
    gallery = Source(1, 0).photos(150)
    raw = np.random.default_rng(0).normal(size=150)
    scores, raw[0] = np.append(7, raw[1:]), 3.5
    assert People(gallery).rank(scores.copy(), 1, NOTHING, 150).strangers[0] < 0.01
    assert People(gallery).rank(scores, 1, NOTHING, 150, raw).strangers[0] > 0.1


@pytest.mark.parametrize("left", [1, 3, 10, 30])
def test_filters_may_leave_only_a_source_that_the_sketch_favours(left):
    source = Source(3)
    gallery = np.vstack([Source(4, 0.1).photos(200), source.photos(left)])
    assert (firsts(gallery, source, hidden=np.arange(200)) <= 0.05).mean() <= 0.08


def test_hidden_people_are_evidence_for_the_few_that_filters_leave():
    source = Source(5)
    gallery = source.photos(100)
    scores = source.scores(gallery, gallery[0])
    assert People(gallery).rank(scores.copy(), 1, np.arange(2, 100), 2).strangers[0] < 0.05
    alone = People(gallery[:2]).rank(scores[:2], 2, NOTHING, 2)
    assert (alone.strangers.tolist(), alone.is_bound.all()) == ([1, 2], True)


def test_many_photos_do_not_make_one_person_stand_out():
    source = Source(6)
    person = np.append(np.arange(20), np.zeros(200, int))
    assert (firsts(source.photos(220), source, person=person) <= 0.05).mean() <= 0.06


def test_one_face_under_several_names_is_one_piece_of_evidence():
    source = Source(7)
    distinct = source.photos(8)
    assert (firsts(np.repeat(distinct, 5, axis=0), source) <= 0.05).mean() <= 0.05
    gallery = np.vstack([distinct[:1]] * 3 + [source.photos(30)])
    ranking = People(gallery).rank(source.scores(gallery, distinct[0]), 4, NOTHING, 33)
    assert (ranking.strangers <= 0.05).tolist() == [True, True, True, False]


@pytest.mark.parametrize("alike", [0, 5, 40, 200])
def test_a_verifications_rate_holds_however_many_of_the_reference_are_like_the_photo(alike):
    source = Source(8)
    photos = np.vstack(
        [source.photos(300), Source(9, 0.1).photos(200 - alike), source.photos(alike)]
    )
    reference, rates = People(photos[300:]), []
    for i, photo in enumerate(photos[:300]):
        scores = source.scores(photos)
        rates.append(reference.rate(scores[300:], photo, scores[i])[0])
    assert (np.array(rates) <= 0.01).mean() <= 0.02
    assert alike < 200 or 0.1 < (np.array(rates) <= 0.3).mean() < 0.35


def test_the_photos_own_person_in_the_reference_hardly_changes_its_rate():
    source = Source(10)
    photo, another, *others = source.photos(32)
    photos = np.array([photo, photo, 0.6 * photo + 0.6 * another, *others], np.int8)
    scores = source.scores(photos, photo)
    clean, spoilt = (
        People(photos[first:]).rate(scores[first:], photo, scores[0])[0] for first in (3, 0)
    )
    assert clean < 0.001
    assert clean / 3 < spoilt < clean * 3
    assert People(photos[:6]).rate(scores[:6], photo, scores[0]) is None


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 80), st.sampled_from([0, 1, 3]))
def test_any_list_rises_and_does_not_depend_on_its_length(seed, size, top, scale):
    rng, source = np.random.default_rng(seed), Source(seed)
    distinct = source.photos(size) * np.int8(seed % 7 > 0)
    gallery = distinct[rng.integers(size, size=size)]
    person = np.unique(rng.integers(size, size=size), return_inverse=True)[1]
    hidden = np.flatnonzero(rng.random(size) < rng.random())
    searched, scores = len(np.unique(np.delete(person, hidden))), scale * source.scores(gallery)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "SAMPLE", 30)
        everyone = People(gallery, person)
        short, whole = (everyone.rank(scores.copy(), k, hidden, searched) for k in (top, 99))
    assert len(whole.rows) == searched
    assert (np.diff(whole.strangers) >= 0).all()
    assert ((whole.strangers > 0) & (whole.strangers <= searched)).all()
    assert short.strangers.tolist() == whole.strangers[:top].tolist()
