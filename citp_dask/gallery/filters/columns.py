"""A gallery's metadata columns, read and parsed once for all the searches of a revision."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import chain, count, islice
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.filters.dates import (
    DateOrder,
    ambiguity,
    order_in,
    read_dates,
    without_times,
)
from citp_dask.gallery.filters.numbers import Notation, as_height, as_weight
from citp_dask.gallery.filters.spans import Readings, Span, is_unknown
from citp_dask.gallery.filters.words import Items
from citp_dask.gallery.store.segments import Segment
from citp_dask.gallery.store.tables import Table
from citp_dask.inputs.tables import column_name

T = TypeVar("T")

_SAMPLE = 30  # cells of each of three segments, by which a column's kind is told
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_kept: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


def kept(owner: object, key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gives. It is called once for this key, for as long as `owner` lives."""
    made = _kept.setdefault(owner, {})
    if key not in made:
        made[key] = make()
    return made[key]


class Distinct(NamedTuple):
    cells: list[str]
    codes: np.ndarray  # (photo,): its place in `cells`


class Dates(NamedTuple):
    readings: Readings
    orders: Sequence[DateOrder]  # those that the column proves
    either: str | None  # a date in it that could have either order


class Column:
    """One column of every photo. Lists may spell its name differently, so it may have several."""

    def __init__(self, segments: Sequence[Segment], names: Sequence[str]) -> None:
        self._segments, self._names = segments, names
        self.name = " or ".join(dict.fromkeys(map(column_name, names)))

    @cached_property
    def sample(self) -> list[str]:
        """Some of the known values."""
        having = [one for one in self._segments if set(self._names) & set(one.columns)]
        chosen = dict.fromkeys([having[0], having[len(having) // 2], having[-1]])
        distinct = (dict.fromkeys(self._cells(segment)) for segment in chosen)
        known = ((c for c in cells if not is_unknown(c.strip().lower())) for cells in distinct)
        return list(dict.fromkeys(chain.from_iterable(islice(k, _SAMPLE) for k in known)))

    @cached_property
    def has_dates(self) -> bool:
        """Whether it shows whole dates. One number that looks like 19960227 may be chance."""
        dated = [
            cell
            for cell in self.sample
            if any(span and span.low == span.high for span in read_dates(cell.strip().lower()))
        ]
        return len(dated) > len(self.sample) / 2 or not all(map(str.isdigit, dated))

    @cached_property
    def distinct(self) -> Distinct:
        return self._distinct(self._cells)

    @cached_property
    def days(self) -> Distinct:
        """The cells without their times of day, with which nearly all would be distinct."""

        def cells(segment: Segment) -> list[str]:
            whole = self._cells(segment)
            text = "\0".join(whole)
            cut = without_times(text).split("\0") if ":" in text else whole
            return cut if len(cut) == len(whole) else whole

        return self._distinct(cells)

    @cached_property
    def items(self) -> Items:
        return Items(self.distinct.cells)

    @cached_property
    def notation(self) -> Notation:
        return Notation.of(self.distinct.cells)

    @cached_property
    def numbers(self) -> Readings:
        """Its numbers, each in the unit that is written beside it, if any."""
        cells = self.distinct.cells
        is_plain = str.isdecimal if "," in self.notation.marks else _PLAIN.fullmatch
        plain = np.fromiter(map(bool, map(is_plain, cells)), bool)
        return Readings.of(cells, self.notation.read, plain)

    def with_unit(self, span: Span, dimension: str) -> list[Span]:
        """What a bare number may mean here, as a "length" or a "weight"."""
        return as_height(span) if dimension == "length" else as_weight(span, self.numbers.spans)

    def measures(self, dimension: str) -> Readings:
        """Its numbers, with the bare ones as lengths or weights."""

        def read(text: str) -> list[Span | None]:
            found = [
                self.with_unit(s, dimension) if s else [None] for s in self.notation.read(text)
            ]
            return list(chain.from_iterable(found)) if all(found) else []

        return kept(self, dimension, lambda: Readings.of(self.distinct.cells, read))

    def dates(self, order: DateOrder | None) -> Dates:
        """Its dates. `order` serves where the column itself does not show which comes first."""

        def parse() -> Dates:
            proven, either = order_in(self.days.cells)
            if either and not (proven or order):
                raise ambiguity(f"The column {self.name}", either)
            read = partial(read_dates, orders=proven or [order or "day-first"])
            return Dates(Readings.of(self.days.cells, read), proven, either)

        return kept(self, ("dates", order), parse)

    def _cells(self, segment: Segment) -> list[str]:
        own = [segment.cells(name) for name in self._names if name in segment.columns]
        if len(own) > 1:
            return [";".join(filter(None, cells)) for cells in zip(*own, strict=True)]
        return own[0] if own else [""] * len(segment)

    def _distinct(self, cells: Callable[[Segment], list[str]]) -> Distinct:
        numbers: dict[str, int] = defaultdict(count().__next__)
        every = chain.from_iterable(map(cells, self._segments))
        codes = np.fromiter(map(numbers.__getitem__, every), np.int32)
        return Distinct(list(numbers), codes)


def find_column(photos: Table, names: Sequence[str]) -> Column | None:
    """The photos' values under any of these names, or None if the gallery has none of them."""
    wanted = set(map(column_name, names))
    stored = tuple(name for name in photos.columns if column_name(name) in wanted)
    return kept(photos, stored, lambda: Column(photos.segments, stored)) if stored else None


def named_column(photos: Table, name: str) -> Column:
    if column := find_column(photos, [name]):
        return column
    nearest = difflib.get_close_matches(column_name(name), photos.columns, 1)
    raise InputError(
        f"The gallery has no column {name!r} to filter on. "
        + (f"Did you mean {nearest[0]!r}? " if nearest else "")
        + f"Its columns are: {', '.join(photos.columns) or 'none'}."
    )
