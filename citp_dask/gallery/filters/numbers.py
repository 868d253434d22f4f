"""Numbers, heights and weights as records and people write them."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations
from typing import Self

from citp_dask.gallery.filters.spans import SEVERAL, Span, is_unknown, read_range

# Each spelling's unit, and how many of that it is. Years are bare numbers.
_UNIT_WORDS = {
    word: (unit, factor)
    for words, unit, factor in [
        (("", "y", "yo", "yr", "yrs", "year", "years", "years old"), "", "1"),
        (("m", "metre", "metres", "meter", "meters"), "cm", "100"),
        (("cm", "cms"), "cm", "1"),
        (("mm",), "cm", "0.1"),
        (('"', "in", "ins", "inch", "inches"), "in", "1"),
        (("kg", "kgs"), "kg", "1"),
        (("lb", "lbs", "pounds"), "lb", "1"),
    ]
    for word in words
}
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u2032\u201c\u201d\u2033\u2212\xa0\u202f", "'''\"\"\"-  ")
_QUANTITY = re.compile(r'([-+]?[.,]?\d(?:[\d., ]*\d)?(?:e[-+]?\d{1,3})?)\s*([a-z" ]*?)\.?')
_FEET = re.compile(
    r"(\d)\s*(?:'|ft\.?|foot|feet)[\s-]*(?:((?:1[01]|0?\d)(?:[.,]\d+)?)\s*(?:\"|in\w*\.?)?)?"
)
# A number whose decimal mark is this one. The other mark, or a space, may part its thousands.
_WITH_MARK = {
    mark: re.compile(rf"[-+]?(?:[1-9]\d?\d?(?:[ {other}]\d{{3}})+|\d*)(?:[{mark}]\d+)?(?:e.+)?")
    for mark, other in (".,", ",.")
}
_SHOWS_MARK = {mark: re.compile(rf"[{mark}](?<=\d.)(?:\d\d?|\d{{4,}})\b") for mark in ".,"}
_SHOWS_LISTS = re.compile(r",\d\d?,\d")
_SHARED_UNIT = re.compile(r"^([\d.,]*\d)(?=\s*(?:-|\u2013|\.\.|to)\s*[\d.,]*\d\s*([a-z]+|['\"])$)")
_GIVE_OR_TAKE = re.compile(r"(.+?)\s*(?:\u00b1|\+/?-)\s*(.+)")
_DECADE = re.compile(r"([1-9]0)'?s")
_IDENTIFIER = re.compile(r"\d+-0\d+|\d{4,}-\d{6,}")  # 2016-000014 is no range.


@dataclass(frozen=True)
class Notation:
    """How a column writes numbers, which settles what 1,750 or 1,2 means in it."""

    marks: str = ""  # the decimal marks that it is seen to use
    lists: bool = False  # whether a comma between digits may part two numbers

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        text = "\n".join(cells)
        marks = "".join(mark for mark, shows in _SHOWS_MARK.items() if shows.search(text))
        return cls(marks, bool(_SHOWS_LISTS.search(text)))

    def read(self, text: str) -> list[Span | None]:
        """Every span that lower-case text may mean, or none if a part cannot be read."""
        text = text.translate(_TYPOGRAPHY).replace("''", '"')
        spans: list[Span | None] = []
        for part in filter(None, map(str.strip, SEVERAL.split(text.replace(", ", ";")))):
            found: Sequence[Span | None] = [None] if is_unknown(part) else self._with_commas(part)
            if not found:
                return []
            spans += found
        return spans

    def _with_commas(self, text: str) -> list[Span]:
        """A comma may be a decimal mark or part a list. Where both make sense, both count."""
        whole = self._range(text)
        pieces = [self._range(piece.strip()) for piece in text.split(",")] if "," in text else []
        if not pieces or not all(pieces):
            return whole
        listed = [span for piece in pieces for span in piece]
        if not whole:
            return listed
        if any(a.low <= b.high and b.low <= a.high for a, b in combinations(listed, 2)):
            return whole  # 70,5..80: no list would give 70 twice
        # 20,25 looks like a list, and 72,5 or 1,75 does not.
        around = re.search(r"(\d\d+),([1-9]\d+)", text)
        if around and len(around[1]) == len(around[2]) and around[1] < around[2]:
            return listed + [span for span in whole if span.low == span.high]
        return whole + listed * self.lists

    def _range(self, text: str) -> list[Span]:
        if _IDENTIFIER.fullmatch(text):
            return []
        if match := _DECADE.fullmatch(text):
            return [Span(int(match[1]), int(match[1]) + 9)]
        if match := _GIVE_OR_TAKE.fullmatch(text):
            return [
                Span(
                    middle.low - margin.high, middle.high + margin.high, middle.unit or margin.unit
                )
                for middle in self._value(match[1])
                for margin in self._value(match[2])
                if margin.low >= 0 and middle.unit in ("", margin.unit)
            ]
        return read_range(_SHARED_UNIT.sub(r"\1\2", text), self._value)  # 170-180 cm

    def _value(self, text: str) -> list[Span]:
        if match := _FEET.fullmatch(text):
            inches = 12 * int(match[1]) + float((match[2] or "0").replace(",", "."))
            return [Span(inches, inches, "in")]
        if not (match := _QUANTITY.fullmatch(text)) or match[2] not in _UNIT_WORDS:
            return []
        number, (unit, factor) = match[1], _UNIT_WORDS[match[2]]
        marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(number)]
        if len(marks) == 2:
            marks = list(self.marks or (".," if "," in number else "."))
        digits = {re.sub(rf"[^\de+{mark}-]", "", number).replace(",", ".") for mark in marks}
        values = sorted(_times(float(each), factor) for each in digits)
        return [Span(value, value, unit) for value in values]


def as_height(span: Span) -> list[Span]:
    """A bare number in the unit that makes it a person's height, if one does."""
    if span.unit:
        return [span]
    ends = [end for end in span[:2] if math.isfinite(end)]

    def all_between(least: float, most: float) -> bool:
        return bool(ends) and all(least <= end <= most for end in ends)

    for least, most, factor in (0.9, 2.6, "100"), (100, 260, "1"), (900, 2600, "0.1"):
        if all_between(least, most):
            return [Span(_times(span.low, factor), _times(span.high, factor), "cm")]
    if all_between(36, 96):
        return [span._replace(unit="in")]
    if all_between(3, 8):  # 5.9 may be 5.9 feet or 5'9", so only the whole feet are sure.
        low, high = (12 * math.floor(end) if end in ends else end for end in span[:2])
        return [Span(low, high + 11.99, "in")]
    if all_between(300, 811) and all(end % 100 < 12 for end in ends):  # 510 is 5'10".
        low, high = (12 * (end // 100) + end % 100 if end in ends else end for end in span[:2])
        return [Span(low, high, "in")]
    return []


def as_weight(span: Span, units: Collection[str]) -> list[Span]:
    """A bare number in each of the column's units or, if it shows none, in both."""
    known = [unit for unit in ("kg", "lb") if unit in units] or ["kg", "lb"]
    return [span] if span.unit else [span._replace(unit=unit) for unit in known]


def _times(value: float, factor: str) -> float:
    """In decimal arithmetic, so that 1.13 m is exactly 113 cm."""
    return float(Decimal(repr(value)) * Decimal(factor))
