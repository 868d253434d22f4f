from dataclasses import replace

import numpy as np
import pytest

from citp_dask.cli.search_table import search_text
from citp_dask.gallery.strangers import expected_strangers
from tests.gallery.people import entries


def expect(everyone, top=5):
    far = np.full(min(top, len(everyone)), 1e-4)
    return expected_strangers(np.sort(everyone)[::-1], len(everyone), far)


@pytest.mark.parametrize(("people", "caution"), [(30, 4), (300, 2), (5000, 2)])
def test_stated_and_counted_strangers_agree_whatever_the_scores_level(people, caution):
    """A small gallery shows little of its tail, and there the estimate errs on the safe side."""
    rng = np.random.default_rng(people)
    stated = np.array(
        [expect(rng.normal(rng.uniform(-3, 6), rng.uniform(0.3, 3), people)) for _ in range(1000)]
    )
    for level in 0.05, 0.3, 1:
        assert level / caution < (stated <= level).sum(axis=1).mean() < level * 1.5


def test_a_true_match_stands_out_and_leaves_the_others_ordinary():
    everyone = np.append(np.random.default_rng(0).normal(2, 1, 1000), 9)
    stated = expect(everyone, top=1001)
    assert stated[0] < 0.001 < 0.1 < stated[1]
    assert (np.diff(stated) >= 0).all()
    assert stated[500] == 501


def test_too_few_or_equal_scores():
    assert expect(np.array([1.0, 5.0])).tolist() == [2e-4, 2e-4]
    assert expect(np.ones(50)).tolist() == [50] * 5


def test_a_search_says_when_nobody_stands_out(gallery, pairs):
    gallery.enroll(entries(pairs[:20]))
    searches = gallery.rank([pair.sketch for pair in pairs])
    present, absent = searches[:20], searches[20:]
    assert sum(search.stands_out for search in present) >= 10
    assert sum(search.stands_out for search in absent) <= 2
    assert search_text(searches).count("No candidate") == sum(
        not one.stands_out for one in searches
    )


def test_a_search_says_when_far_is_too_low_for_the_gallery(gallery, pairs):
    gallery.enroll(entries(pairs[:20]))
    (search,) = gallery.rank(pairs[25].sketch)
    for far, warned in (0.2, False), (1e-4, True):
        candidates = [replace(candidate, far=far) for candidate in search.candidates]
        assert (
            "than the FAR implies" in search_text([replace(search, candidates=candidates)])
        ) == warned
