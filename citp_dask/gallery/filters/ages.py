"""Age on the day of an offence, from a date of birth or from an age and the day it was taken."""

import math
from dataclasses import KW_ONLY, dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.filters.columns import Column, find_column, kept, named_column
from citp_dask.gallery.filters.conditions import Doubt, Outcome, as_values, dates_of, unreadable
from citp_dask.gallery.filters.dates import YEAR, DateOrder, ambiguity, order_in, read_dates
from citp_dask.gallery.filters.numbers import Notation
from citp_dask.gallery.filters.spans import Span
from citp_dask.gallery.store.tables import Table

MARGIN = 5
OLDEST = 120  # A higher age, like 0, stands for an unknown one.
BIRTH_COLUMNS = (
    *("dob", "d.o.b.", "date_of_birth", "birth_date", "birthdate", "birthday", "born"),
    *("yob", "year_of_birth", "birth_year"),
)
AGE_COLUMNS = ("age", "age_at_booking", "age_at_arrest")
AGE_DATE_COLUMNS = (
    *("booked", "booking_date", "date_booked", "book_date", "arrested", "arrest_date"),
    *("date_of_arrest", "photo_date", "date_taken", "age_date"),
)

Births = tuple[np.ndarray, np.ndarray]  # float (photo,): the first and last possible day, or NaN


@dataclass(frozen=True)
class Age:
    """A filter for people who were `years` old on the day `on`, give or take `margin` years.

    `years` is a number or a (low, high) tuple. `on` is a date, or text such as "2026-06-01", or
    "2026-06" for some day of that month. The columns are found by their usual names, unless given.
    """

    years: Any
    on: date | str
    margin: float = MARGIN
    _: KW_ONLY
    birth_column: str | None = None
    age_column: str | None = None
    age_date_column: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.margin, Real) and 0 <= self.margin <= OLDEST):
            raise InputError(f"The age's margin is 0 to {OLDEST} years, not {self.margin!r}.")
        self._ages()

    @property
    def text(self) -> str:
        years = ", ".join(as_values(self.years))
        return f"age {years} on {self.on}, give or take {self.margin:g} years"

    def apply(self, photos: Table, order: DateOrder | None) -> Outcome:
        youngest, oldest = self._ages()
        days = self._days(order)
        earliest = min(day.low for day in days) - (oldest + 1) * YEAR + 1
        latest = max(day.high for day in days) - youngest * YEAR
        born, age, taken = self._columns(photos)
        key = born, age, taken, order
        births, warnings = kept(photos, key, lambda: _births(born, age, taken, order))
        fits, known = np.zeros((2, len(photos)), bool)
        for first, last in births:
            fits |= (first <= latest) & (last >= earliest)
            known |= ~np.isnan(first)
        if not fits.any():
            text = f"No known age fits {self.text}, so only unknown ones pass."
            warnings = [*warnings, Doubt(text)]
        return Outcome(fits | ~known, list(warnings))

    def _ages(self) -> tuple[float, float]:
        """The youngest and the oldest, in whole years."""
        spans = Notation(lists=True).read(";".join(as_values(self.years)).lower())
        if len(spans) != 1 or not (span := spans[0]) or span.unit or span.low > OLDEST:
            raise InputError(f"Cannot read the age {self.years!r}. Write it as 30 or 25..35.")
        youngest, oldest = max(span.low - self.margin, 0), min(span.high + self.margin, OLDEST)
        return math.floor(youngest), math.floor(oldest)

    def _days(self, order: DateOrder | None) -> list[Span]:
        text = ";".join(as_values(self.on)).strip().lower()
        proven, either = order_in([text])
        if either and not (proven or order):
            raise ambiguity("The day of the offence", either)
        if not (days := [day for day in read_dates(text, proven or [order or "day-first"]) if day]):
            raise InputError(f"Cannot read the day {self.on!r}. Write it as 2026-06-01.")
        return days

    def _columns(self, photos: Table) -> tuple[Column | None, Column | None, Column | None]:
        born, age, taken = (
            named_column(photos, given) if given else find_column(photos, usual)
            for given, usual in (
                (self.birth_column, BIRTH_COLUMNS),
                (self.age_column, AGE_COLUMNS),
                (self.age_date_column, AGE_DATE_COLUMNS),
            )
        )
        if not (born or (age and taken)):
            raise InputError(
                "To tell an age on a given day, the gallery needs a date of birth, or an age and "
                "the date on which it was recorded. Name them with --birth-column, or --age-column "
                "and --age-date-column (in Python, arguments of Age). Its columns are: "
                f"{', '.join(photos.columns) or 'none'}."
            )
        return born, age, taken


def _births(
    born: Column | None, age: Column | None, taken: Column | None, order: DateOrder | None
) -> tuple[list[Births], list[Doubt]]:
    """When each photo's person was born, by each source that the gallery has, and the warnings."""
    births, warnings = list[Births](), list[Doubt]()
    if born:
        births.append(_by_photo(dates_of(born, order, warnings).hull("day"), born.days.codes))
    if age and taken:
        warnings += unreadable(age, age.numbers, "a number")
        low, high = map(np.floor, age.numbers.hull(""))
        impossible = (low > OLDEST) | (high <= 0)
        low[impossible] = high[impossible] = np.nan
        low, high = _by_photo((low, high), age.distinct.codes)
        early, late = _by_photo(dates_of(taken, order, warnings).hull("day"), taken.days.codes)
        first, last = early - (high + 1) * YEAR + 1, late - low * YEAR
        if births:
            # A date of birth is the more exact. If the age contradicts it, either may be right.
            agree = (first <= births[0][1]) & (last >= births[0][0])
            first[agree] = last[agree] = np.nan
        births.append((first, last))
    elif age:
        text = (
            f"The column {age.name} is not used, as no column is known to date it. Name one with "
            "--age-date-column."
        )
        warnings.append(Doubt(text))
    return births, warnings


def _by_photo(ends: tuple[np.ndarray, np.ndarray], codes: np.ndarray) -> Births:
    return ends[0].take(codes), ends[1].take(codes)
