"""Dates as records and people write them. A day is the number YYYYMMDD, which sorts as days do."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from typing import Literal

from citp_dask.errors import InputError
from citp_dask.gallery.filters.spans import SEVERAL, Span, is_unknown, read_range

DateOrder = Literal["day-first", "month-first"]
ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first")
YEAR = 10_000  # One date less another, divided by this and rounded down, is an age.

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS, 1) for n in (3, 4, None)}
_TIME = re.compile(r"[ Tt]\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm]|[Zz]|[+-]\d\d:?\d\d\b)?")
_EITHER_ORDER = r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)"
_NUMERIC = re.compile(_EITHER_ORDER)
_NUMERIC_IN_TEXT = re.compile(rf"(?<![\d/-])(?<!\d\.){_EITHER_ORDER}(?!\d)")
_DAY, _NAME, _GAP = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"[-/., ]*"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})(?:[-/.](?P<m>\d\d?)(?:[-/.](?P<d>\d\d?))?)?",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<m>\d\d?)[-/.](?P<y>\d{4})",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}(?P<y>\d{{4}}|\d\d)",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]+(?P<y>\d{{4}}|\d\d)",
        rf"{_NAME}{_GAP}(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}}){_GAP}{_NAME}(?:{_GAP}{_DAY})?",
    )
]
# What databases and spreadsheets write where they must have a date and know none.
_PLACEHOLDERS = {0, 17530101, 18000101, 18991230, 18991231, 19000101, 19010101, 99991231}
_THIS_YEAR = date.today().year


def without_times(text: str) -> str:
    return _TIME.sub("", text) if ":" in text else text


def read_dates(text: str, orders: Sequence[DateOrder] = ORDERS) -> list[Span | None]:
    """Every span that lower-case text may mean, or none if a part cannot be read.

    `orders` are the ways to read 03/04/2016. A date that has one reading only keeps that one.
    """
    read = partial(_date, orders=orders)
    found = read(text)  # Nearly every cell is one date.
    if not found:
        for part in filter(None, map(str.strip, SEVERAL.split(without_times(text)))):
            if is_unknown(part):
                found.append(Span(0, 0))
            elif whole := read_range(part.rstrip(","), read):
                found += whole
            elif all(pieces := [read_range(piece.strip(), read) for piece in part.split(",")]):
                found += [span for piece in pieces for span in piece]
            else:
                return []
    return [None if s.low == s.high and s.low in _PLACEHOLDERS else s for s in found]


def order_in(texts: Iterable[str]) -> tuple[list[DateOrder], str | None]:
    """The orders that some of these dates prove, and a date that could have either."""
    proven: set[DateOrder] = set()
    either = None
    for match in _NUMERIC_IN_TEXT.finditer("\n".join(texts)):
        first, second = int(match[1]), int(match[2])
        if not (0 < min(first, second) <= 12 and max(first, second) <= 31):
            continue
        if max(first, second) > 12:
            proven.add("day-first" if first > 12 else "month-first")
        elif first != second:
            either = either or match[0]
    return sorted(proven), either


def ambiguity(where: str, example: str) -> InputError:
    return InputError(
        f"{where} has dates such as {example}, which may have the day or the month first. Say "
        "which with --date-order day-first or month-first (date_order= in Python)."
    )


def _date(text: str, orders: Sequence[DateOrder]) -> list[Span]:
    if match := _NUMERIC.fullmatch(text):
        first, second = int(match[1]), int(match[2])
        if max(first, second) > 12:
            return _days(match[3], min(first, second), max(first, second))
        ways = {"day-first": (second, first), "month-first": (first, second)}
        return [span for order in orders for span in _days(match[3], *ways[order])]
    for form in _FORMS:
        if match := form.fullmatch(text):
            name, day = match["m"], match.groupdict().get("d")
            month = name and (int(name) if name.isdigit() else _MONTH_NUMBERS.get(name, 0))
            return _days(match["y"], month, day and int(day))  # type: ignore[arg-type]
    return []


def _days(year: str, month: int | None, day: int | None) -> list[Span]:
    """A day, or a whole month or year."""
    years = [int(year)]
    if len(year) == 2:  # The latest such year that is past, and also one that is soon to come.
        past = _THIS_YEAR - (_THIS_YEAR - int(year)) % 100
        years = [past, past + 100] if past + 100 <= _THIS_YEAR + 10 else [past]
    spans = []
    for each in years:
        try:
            date(each, 1 if month is None else month, 1 if day is None else day)
        except ValueError:
            continue
        low = each * YEAR + (month or 1) * 100 + (day or 1)
        if 1800 <= each <= 2200 or low in _PLACEHOLDERS:
            spans.append(Span(low, each * YEAR + (month or 12) * 100 + (day or 31), "day"))
    return spans
