"""False-accept rates for one sketch, from the photos of a gallery or of a reference.

Three things can make a stranger score high, and a rate is the largest that any of them gives:

- chance, which the tail of everybody's scores shows;
- being of a kind that the sketch favours, which the scores of the photo's neighbours show;
- being of a kind that nobody else is. Nothing shows what that does, so a wide allowance is made.

docs/method.md gives the formulas, and benchmarks/strangers.py counts the strangers who turn up.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from citp_dask.confidence.peers import Peers
from citp_dask.confidence.tail import DEPTH, depth, normal_tail, tail_share

FEWEST = 5  # people, to estimate anything from
SAMPLE = 1024  # people, by whom likeness is judged
KIND = 40  # A kind with more people than this makes a tail of its own,
HANDFUL = 6  # and one with more than this already bends the end of everybody's.
LEAST_SPREAD = 0.8  # of the usual one, since a few people may happen to score alike
# The raw scores of strangers whose source or population the sketch shares, and the training lacked,
# over the root of the usual raw spread. So they are alike in models of 50 to 2,000 pairs. This
# covers the data sets' highest mean, and their spread.
OUTSIDER_MEAN, OUTSIDER_SPREAD = 0.96, 0.385
# How many such people are allowed for, before the candidate's photo is looked at: this times the
# root of the people searched, within the limit. Some remain, as not all photos give them away.
OUTSIDERS, MOST_OUTSIDERS, UNNOTICED = 0.03, 3.0, 0.3
UNSUITED = 0.75  # the odds that a reference was not chosen to suit the photo
UNLIKE = 3  # From this likelihood ratio on, a figure that rests on that allowance is a bound.
RESOLUTION = 0.001  # in strangers: a lower figure would only be the formula's


class Usual(NamedTuple):
    """One sketch's measure: how strangers score among people like those of the model's training.

    The cohort raises the scores of a sketch and a photo that resemble none of it, and those are the
    outsiders. So they are judged by raw scores, in which the cohort has no part.
    """

    spread: float  # of scores
    raw_spread: float
    raw_scores: Callable[[np.ndarray], np.ndarray]  # from photos' templates, less the usual mean

    def outsider_share(self, photos: np.ndarray) -> np.ndarray:
        scaled = self.raw_scores(photos) / self.raw_spread**0.5
        return normal_tail((scaled - OUTSIDER_MEAN) / OUTSIDER_SPREAD)


class Ranking(NamedTuple):
    """For each candidate, best first."""

    rows: np.ndarray  # their best photo
    strangers: np.ndarray  # how many of the people searched would score as high by chance
    is_bound: np.ndarray


class Population:
    """`person` numbers each photo's subject, and `templates` gives those of some rows."""

    def __init__(self, person: np.ndarray, templates: Callable[[np.ndarray], np.ndarray]) -> None:
        self._person, self._templates = person, templates
        self._photos = np.bincount(person)

    def rank(
        self, scores: np.ndarray, top: int, usual: Usual, hidden: np.ndarray, searched: int
    ) -> Ranking:
        """The `top` people by their photos' `scores`. Those of the `hidden` rows are overwritten.

        The hidden photos leave `searched` people. They still count as evidence.
        """
        if not searched:
            return Ranking(np.empty(0, int), np.empty(0), np.empty(0, bool))
        (peers, sample), size = self._sample, depth(searched)
        peer_scores, least = scores[sample], LEAST_SPREAD * usual.spread
        scores[hidden] = -np.inf
        leaders = _leaders(scores, self._person, min(max(top, size), searched))
        rows, head = leaders[:top], leaders[:size]
        # Far down the list, and where there is nothing to fit, strangers are simply counted.
        strangers = np.searchsorted(-scores[leaders], -scores[rows], side="right").astype(float)
        if len(peers) < FEWEST:
            return Ranking(rows, strangers, np.ones(len(rows), bool))

        templates = self._templates(head)
        is_first = ~peers.repeats(templates)  # One face under two names is one piece of evidence.
        best, people = scores[head[is_first]], searched * is_first.mean()
        if len(best) < FEWEST or len(best) < min(DEPTH[0], len(peers) / 2):
            # The few whom filters leave show how high they lie, and everybody the tail's shape.
            higher = np.median(best[1:]) - np.median(peer_scores) if len(best) > 1 else 0
            best = np.sort(peer_scores)[::-1][: depth(len(peers))] + max(higher, 0)
            people = len(peers)
        judged, own = scores[head[:top]], self._person[head[:top]]
        is_own = own[:, None] == self._person[sample]
        like = peers.likeness(templates[:top], judged, peer_scores, is_own, least)

        tries = self._photos[own] - 1  # Each further photo of a person is one more chance.
        seen = searched * tail_share(judged, best, people, least)
        seen = np.maximum(seen, (min(searched, HANDFUL) + tries) * like.share)
        prior = _outsiders(searched)
        outsiders = np.clip(
            prior * like.outsider, min(prior, UNNOTICED), min(searched, KIND) + tries
        )
        unseen = outsiders * usual.outsider_share(templates[:top])
        # All who rank higher are strangers, if this is the person.
        ahead = np.cumsum(is_first[:top]) - 1
        strangers[: len(judged)] = np.clip(np.max([seen, unseen, ahead], 0), RESOLUTION, searched)
        is_bound = np.zeros(len(rows), bool)
        is_bound[: len(judged)] = (like.outsider >= UNLIKE) & (unseen >= strangers[: len(judged)])
        is_bound |= strangers == RESOLUTION
        # Nobody gets a better figure than someone who scored higher.
        rising = np.maximum.accumulate(strangers)
        source = np.maximum.accumulate(np.arange(len(rows)) * (strangers == rising))
        return Ranking(rows, rising, is_bound[source])

    def rate(
        self, scores: np.ndarray, template: np.ndarray, score: float, usual: Usual
    ) -> tuple[float, bool] | None:
        """The share of strangers like one photo who reach its `score`, and whether it is a bound.

        The photo may be among those that have `scores`. None if there are too few other people.
        """
        people = len(self._photos)
        if people < FEWEST:
            return None
        (peers, sample), least = self._sample, LEAST_SPREAD * usual.spread
        head = _leaders(scores, self._person, depth(people))
        is_other = ~peers.repeats(np.vstack([template, self._templates(head)]))[1:]
        peer_scores, judged = scores[sample], np.array([score])
        best, people = scores[head[is_other]], people * is_other.mean()
        if len(best) < FEWEST:
            return None
        nobody = np.zeros((1, len(peers)), bool)
        like = peers.likeness(template[None], judged, peer_scores, nobody, least)
        seen = np.maximum(tail_share(judged, best, people, least), like.share)
        odds = UNSUITED * like.outsider
        unseen = np.maximum(odds / (1 + odds), min(_outsiders(people), UNNOTICED) / people)
        unseen *= usual.outsider_share(template[None])
        rate, lowest = np.maximum(seen, unseen).item(), RESOLUTION / people
        return float(np.clip(rate, lowest, 1)), bool(unseen > seen or rate < lowest)

    @cached_property
    def _sample(self) -> tuple[Peers, np.ndarray]:
        """People from all through the photos, and the row of one photo of each."""
        rows = _spaced(np.arange(len(self._person)), 16 * SAMPLE)
        rows = _spaced(np.sort(rows[np.unique(self._person[rows], return_index=True)[1]]), SAMPLE)
        peers = Peers(self._templates(rows))
        return peers, rows[peers.kept]


def _outsiders(people: int) -> float:
    return min(OUTSIDERS * people**0.5, MOST_OUTSIDERS)


def _spaced(rows: np.ndarray, most: int) -> np.ndarray:
    count = min(len(rows), most)
    return rows[np.arange(count) * len(rows) // count]


def _leaders(scores: np.ndarray, person: np.ndarray, count: int) -> np.ndarray:
    """The best photo of each of the `count` best people, best first. There must be so many."""
    rows, taken = np.empty(0, int), count
    while len(rows) < count:
        # At least `taken` photos reach the best score of as many blocks. A partition of all the
        # scores would be slow where filters have made most of them equal.
        step = max(len(scores) // (16 * taken), 1)
        peaks = np.sort(np.maximum.reduceat(scores, np.arange(0, len(scores), step)))
        floor = peaks[-min(taken, len(peaks))]
        rows = np.flatnonzero(scores >= max(floor, np.finfo(float).min))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        rows = rows[np.sort(np.unique(person[rows], return_index=True)[1])]
        taken *= 8  # for when the best photos are of too few people
    return rows[:count]
