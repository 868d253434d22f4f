"""Numbers and dates as spans: how ranges of them are written, and how they compare."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from citp_dask.inputs.tables import UNKNOWN

# What a filter says of a value. Of several values in one cell, the highest verdict counts.
UNFIT, UNSURE, FITS = np.arange(3, dtype=np.int8)

# Each unit's dimension, and its size in centimetres or kilograms. A bare number has the unit "".
UNITS = {
    "": ("", 1.0),
    "day": ("date", 1.0),
    "cm": ("length", 1.0),
    "in": ("length", 2.54),
    "kg": ("weight", 1.0),
    "lb": ("weight", 0.45359237),
}
SEVERAL = re.compile(r"[;|\r\n]| (?:/|&|or|and) ")
_LONGEST = 100  # Longer text is a remark, and no range.
_RANGE_MARK = re.compile(r"\.\.|\bto\b|[-\u2013\u2014]")
_OPEN = re.compile(r"([<>]=?|under|over|before|after)\s*(.+)")


class Span(NamedTuple):
    """From `low` to `high`, inclusive. A day is the number YYYYMMDD."""

    low: float
    high: float
    unit: str = ""


# From text to each span that it may mean. None stands for a part that nobody knew.
Reader = Callable[[str], Sequence[Span | None]]


def is_unknown(text: str) -> bool:
    """Whether lower-case text says that the value is not known, or doubts it."""
    return text in UNKNOWN or text.endswith("?")


def read_range(text: str, read_value: Callable[[str], list[Span]]) -> list[Span]:
    """A value, or a range such as 25-35, 25..35, 25 to 35, 25.., 25+ or >25. Else nothing."""
    if len(text) > _LONGEST:
        return []
    if value := read_value(text):
        return value
    if match := _OPEN.fullmatch(f">={text[:-1].strip()}" if text.endswith("+") else text):
        return [_beyond(span, match[1]) for span in read_value(match[2])]
    for mark in _RANGE_MARK.finditer(text):
        first, last = text[: mark.start()].strip(), text[mark.end() :].strip()
        if mark[0] == ".." and not (first and last):
            return [_beyond(span, ">=" if first else "<=") for span in read_value(first or last)]
        spans = [_from_to(low, high) for low in read_value(first) for high in read_value(last)]
        if found := [span for span in spans if span]:
            return found
    return []


def _beyond(span: Span, side: str) -> Span:
    """People use the words loosely, so only the signs < and > leave the value itself out."""
    if side in (">", ">=", "over", "after"):
        low = math.nextafter(span.high, math.inf) if side == ">" else span.low
        return Span(low, math.inf, span.unit)
    high = math.nextafter(span.low, -math.inf) if side == "<" else span.high
    return Span(-math.inf, high, span.unit)


def _from_to(first: Span, last: Span) -> Span | None:
    (dimension, size), (last_dimension, last_size) = UNITS[first.unit], UNITS[last.unit]
    low = first.low * (size / last_size)
    in_order = dimension == last_dimension and low <= last.high
    return Span(low, last.high, last.unit) if in_order else None


@dataclass(frozen=True)
class Readings:
    """All that a column's distinct cells may mean, as arrays, so that a filter parses nothing."""

    # For each unit: the cell, the low end and the high end of every span.
    spans: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]
    unsure: np.ndarray  # bool (cell,): all or part of it is unknown, or cannot be read
    unreadable: list[str]

    @classmethod
    def of(cls, cells: Sequence[str], read: Reader, plain: np.ndarray | None = None) -> Self:
        """`plain` marks the cells that `float` reads, which is far quicker."""
        plain = np.zeros(len(cells), bool) if plain is None else plain
        unsure, unreadable = np.zeros(len(cells), bool), []
        found: dict[str, list[tuple[int, float, float]]] = {"": []}
        for i in np.flatnonzero(~plain).tolist():
            text = cells[i].strip().lower()
            spans = [None] if is_unknown(text) else read(text)
            if not spans:
                unsure[i] = True
                unreadable.append(cells[i])
            for span in spans:
                if span is None:
                    unsure[i] = True
                else:
                    found.setdefault(span.unit, []).append((i, span.low, span.high))
        tables = {unit: np.array(rows, float).reshape(-1, 3).T for unit, rows in found.items()}
        where = np.flatnonzero(plain)
        values = np.fromiter(map(float, map(cells.__getitem__, where.tolist())), float)
        tables[""] = np.hstack([tables[""], [where, values, values]])
        arrays = {unit: (t[0].astype(np.intp), t[1], t[2]) for unit, t in tables.items()}
        return cls(arrays, unsure, unreadable)

    def verdicts(self, wanted: Sequence[Span], negated: bool) -> np.ndarray:
        """int8 (cell,): whether it can be in a wanted span or, if `negated`, outside them all."""
        verdicts = np.where(self.unsure, UNSURE, UNFIT)
        for unit, (cells, low, high) in self.spans.items():
            dimension, size = UNITS[unit]
            comparable = [span for span in wanted if UNITS[span.unit][0] == dimension]
            if not comparable:
                verdicts[cells] = np.maximum(verdicts[cells], UNSURE)
                continue
            meets = np.zeros(len(cells), bool)
            for span in comparable:
                scale = UNITS[span.unit][1] / size
                # A record in another unit was rounded in that unit: 5'8" may be 174 cm.
                slack = 0 if span.unit == unit else 0.5
                if negated:
                    meets |= (low - slack >= span.low * scale) & (high + slack <= span.high * scale)
                else:
                    meets |= (low <= span.high * scale + slack) & (high >= span.low * scale - slack)
            verdicts[cells[meets != negated]] = FITS
        return verdicts

    def hull(self, unit: str) -> tuple[np.ndarray, np.ndarray]:
        """float (cell,) twice: the least and the most that it may mean, or NaN if it is unsure."""
        least, most = np.full((2, len(self.unsure)), np.nan)
        if unit in self.spans:
            cells, low, high = self.spans[unit]
            np.fmin.at(least, cells, low)
            np.fmax.at(most, cells, high)
        least[self.unsure] = most[self.unsure] = np.nan
        return least, most
