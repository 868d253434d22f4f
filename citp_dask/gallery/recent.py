"""Searching unsolved sketches against the photos that are new since they were last searched."""

import math
import time
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Integral
from typing import Self

import numpy as np

from citp_dask.confidence.population import Population, Usual
from citp_dask.errors import InputError
from citp_dask.gallery.results import NewPhotos
from citp_dask.gallery.store.tables import Revision

Moment = int | str | date

# About one sketch in ten then brings up a stranger, however many photos are new.
STRANGERS = 0.1


@dataclass(frozen=True)
class Since:
    """Photos are new if their revision is above `revision` and their time at least `time`."""

    text: str
    strangers: float
    revision: int = 0
    time: float = -math.inf

    @classmethod
    def of(cls, moment: Moment, strangers: float) -> Self:
        """From a revision's number, or a date or time, which is local unless it has a zone."""
        if not strangers > 0:
            raise InputError(f"The strangers allowed must be more than 0, not {strangers}.")
        text = str(moment).strip()
        if isinstance(moment, str | Integral) and text.isdecimal():
            return cls(f"enrolled after revision {int(text)}", strangers, revision=int(text))
        try:
            seconds = math.floor(datetime.fromisoformat(text).timestamp())
        except (ValueError, OverflowError, OSError):
            raise InputError(
                f"Cannot search since {text!r}. Give a revision's number, a date as 2026-06-01, "
                "or a time as 2026-06-01T18:30."
            ) from None
        if seconds > time.time():
            raise InputError(f"Cannot search since {text}, which is in the future.")
        return cls(f"enrolled since {text}", strangers, time=seconds)

    def select(self, revision: Revision, hidden: np.ndarray) -> "Recent":
        """`hidden` are the rows that filters exclude."""
        if self.revision > revision.manifest["revision"]:
            raise InputError(
                f"{revision.store.url} has no revision {self.revision}: it is at "
                f"{revision.manifest['revision']}. Write a date as 2026-06-01."
            )
        (n_people, person), (revisions, times, is_exact) = (
            revision.people,
            revision.photos.enrolled.T,
        )
        is_new = (revisions > self.revision) & (times >= self.time)
        is_new[hidden] = False
        has_new = np.zeros(n_people, bool)
        has_new[person[is_new]] = True
        counts = is_new, has_new, is_new & (is_exact == 0)
        new = NewPhotos(self.text, *(int(np.count_nonzero(each)) for each in counts))
        # A person with new photos is ranked by those alone.
        hidden = np.concatenate([hidden, np.flatnonzero(has_new[person] & ~is_new)])
        return Recent(new, np.flatnonzero(~is_new), hidden, self.strangers)


@dataclass(frozen=True)
class Recent:
    """`hidden` are the rows that the whole gallery's ranking leaves out."""

    new: NewPhotos
    old: np.ndarray  # the rows of all but the new photos
    hidden: np.ndarray
    strangers: float

    def worth_a_look(
        self, population: Population, scores: np.ndarray, top: int, usual: Usual
    ) -> np.ndarray:
        """The rows of the new photos that few enough of the new people would match as well.

        They are judged among themselves, since one batch may come from a source that the sketch
        favours.
        """
        ranking = population.rank(scores.copy(), top, usual, self.old, self.new.people)
        return ranking.rows[ranking.strangers <= self.strangers]
