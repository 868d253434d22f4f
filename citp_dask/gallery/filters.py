"""Filters on metadata. They exclude a photo only for a value that is known not to fit."""

import difflib
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.store.tables import Table
from citp_dask.inputs.records import fold
from citp_dask.inputs.tables import column_name

logger = logging.getLogger(__name__)

Where = str | Sequence[str] | Mapping[str, Any] | None

UNKNOWN = {
    "",
    "-",
    "--",
    "?",
    "u",
    "unk",
    "unknown",
    "not known",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
}
# Spellings that one list, or two lists in one gallery, often mix.
SYNONYMS = {"female": "f", "woman": "f", "male": "m", "man": "m"}
_NUMBER = r"\d+(?:\.\d+)?"
_DASHED = re.compile(rf"({_NUMBER})\s*[-\u2013]\s*({_NUMBER})")
_CONDITION = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==|=|<|>)\s*(.+?)\s*")


@dataclass(frozen=True)
class Span:
    """The numbers, or the days, from `low` to `high` inclusive."""

    low: float
    high: float
    is_date: bool


@dataclass(frozen=True)
class Filter:
    """`column` is in `span` if there is one, else among `values` (or, if `negated`, is not)."""

    text: str
    column: str
    values: frozenset[str | Span] = frozenset()
    negated: bool = False
    span: Span | None = None

    def verdict(self, cell: str) -> bool | None:
        """Whether the value fits. None if it is unknown, or cannot be compared with the span."""
        if cell.strip().casefold() in UNKNOWN:
            return None
        if self.span is None:
            return (_canonical(cell) in self.values) != self.negated
        own = _span(cell)
        if own is None or own.is_date != self.span.is_date:
            return None
        return own.low <= self.span.high and own.high >= self.span.low

    def passes(self, photos: Table) -> np.ndarray:
        """bool (photos,)."""
        names = [name for name in photos.columns if column_name(name) == column_name(self.column)]
        if not names:
            nearest = difflib.get_close_matches(self.column, photos.columns, 1)
            raise InputError(
                f"The gallery has no column {self.column!r} to filter on. "
                + (f"Did you mean {nearest[0]!r}? " if nearest else "")
                + f"Its columns are: {', '.join(photos.columns) or 'none'}."
            )
        verdicts: dict[str, bool | None] = {}
        passes = np.ones(len(photos), bool)
        for name in names:
            parts = []
            for segment in photos.segments:
                cells, codes = segment.column(name)
                verdicts |= {cell: self.verdict(cell) for cell in cells if cell not in verdicts}
                parts.append(np.array([verdicts[cell] is not False for cell in cells])[codes])
            passes &= np.concatenate(parts)
        if not any(verdicts.values()):
            logger.warning(
                "No known value fits the filter %s, so only people with an unknown one pass. "
                "The column has values such as %s.",
                self.text,
                ", ".join(map(repr, list(verdicts)[:6])),
            )
        return passes


def parse_filters(where: Where) -> list[Filter]:
    """Conditions as typed (`"age=25..40"`), or a mapping to a value, list or (low, high) tuple."""
    if isinstance(where, Mapping):
        return [_from_value(column, value) for column, value in where.items()]
    return [_from_text(text) for text in ([where] if isinstance(where, str) else where or [])]


def _from_value(column: str, value: Any) -> Filter:
    if isinstance(value, tuple) and len(value) == 2 and not isinstance(value[0], str):
        value = "..".join("" if end is None else str(end) for end in value)
    if isinstance(value, list | set | tuple):
        return _one_of(f"{column}={','.join(map(str, value))}", column, list(map(str, value)))
    return _from_text(f"{column}={value}")


def _from_text(text: str) -> Filter:
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(f"Cannot read the filter {text!r}. Write it as sex=F or age=25..40.")
    column, operator, value = match.groups()
    if operator == "!=":
        return _one_of(text, column, [value, *value.split(",")], negated=True)
    if operator[0] in "<>":
        low, high = (value, "") if operator[0] == ">" else ("", value)
        span = _between(text, low, high)
        if len(operator) == 1:
            ends = math.nextafter(span.low, math.inf), math.nextafter(span.high, -math.inf)
            span = Span(*ends, span.is_date)
        return Filter(text, column, span=span)
    if ".." in value:
        return Filter(text, column, span=_between(text, *value.split("..", 1)))
    if (own := _span(value)) and own.low < own.high:
        return Filter(text, column, span=own)
    return _one_of(text, column, [value, *value.split(",")])


def _one_of(text: str, column: str, values: list[str], negated: bool = False) -> Filter:
    return Filter(text, column, frozenset(map(_canonical, values)), negated)


def _between(text: str, low: str, high: str) -> Span:
    ends = [_span(end) for end in (low, high) if end.strip()]
    known = [end for end in ends if end]
    if not ends or len(known) < len(ends) or known[0].is_date != known[-1].is_date:
        raise InputError(f"The filter {text!r} needs numbers, or dates written as 1990-12-31.")
    span = Span(
        known[0].low if low.strip() else -math.inf,
        known[-1].high if high.strip() else math.inf,
        known[0].is_date,
    )
    if span.low > span.high:
        raise InputError(f"The filter {text!r} has its larger end first.")
    return span


def _span(cell: str) -> Span | None:
    """A number, a range such as 25-30, or an ISO date."""
    cell = cell.strip()
    if re.fullmatch(rf"[-+]?{_NUMBER}", cell):
        return Span(float(cell), float(cell), False)
    if (match := _DASHED.fullmatch(cell)) and float(match[1]) <= float(match[2]):
        return Span(float(match[1]), float(match[2]), False)
    try:
        day = date.fromisoformat(cell[:10]).toordinal()
    except ValueError:
        return None
    return Span(day, day, True)


def _canonical(cell: str) -> str | Span:
    word = fold(cell.strip())
    return _span(cell) or SYNONYMS.get(word, word)
