"""Conditions on one column, such as sex=F or height=5'8"..6'0"."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery.filters.columns import Column, named_column
from citp_dask.gallery.filters.dates import DateOrder, ambiguity, order_in, read_dates
from citp_dask.gallery.filters.numbers import Notation
from citp_dask.gallery.filters.spans import FITS, UNFIT, UNITS, Readings, Span
from citp_dask.gallery.filters.words import items_of
from citp_dask.gallery.store.tables import Table

Where = str | Sequence[str] | Mapping[str, Any] | None

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<>|>=|<=|=>|=<|==|=|<|>)\s*(\S.*?)\s*", re.DOTALL)
_RANGE = re.compile(r"^[<>]|\.\.")


class Doubt(NamedTuple):
    """A warning. Its `examples` quote cells of anybody's records, so they are never filed."""

    text: str
    examples: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.examples}".rstrip()


class Outcome(NamedTuple):
    passes: np.ndarray  # bool (photo,): not known not to fit
    warnings: list[Doubt]
    hint: str = ""  # If no known value fits: what the column holds.


@dataclass(frozen=True)
class Condition:
    """`column` has one of the `values` or, if `negated`, another. A value may be a range."""

    text: str
    column: str
    values: tuple[str, ...]
    negated: bool = False

    def apply(self, photos: Table, order: DateOrder | None) -> Outcome:
        """The values are dates or numbers if they can be read so, and otherwise words."""
        column, warnings = named_column(photos, self.column), list[Doubt]()
        values = [value.strip().lower() for value in self.values]
        if all(_is_date(value, column) for value in values):
            verdicts, codes = self._by_date(values, column, order, warnings), column.days.codes
        else:
            verdicts, codes = self._by_value(values, column, warnings), column.distinct.codes
        hint = ""
        if not (verdicts == FITS).any():
            shown = ", ".join(repr(cell[:40]) for cell in column.sample[:6] or [""])
            hint = f"The column {column.name} has values such as {shown}."
            text = (
                f"No known value fits the filter {self.text}, so only records with an unknown one "
                "pass."
            )
            warnings = [Doubt(text, hint)]
        return Outcome((verdicts != UNFIT).take(codes), warnings, hint)

    def _by_date(
        self, values: list[str], column: Column, order: DateOrder | None, warnings: list[Doubt]
    ) -> np.ndarray:
        readings = dates_of(column, order, warnings)
        proven, either = order_in(values)
        orders = proven or ([order] if order else column.dates(order).orders)
        if either and len(orders) != 1:
            raise ambiguity(f"The filter {self.text}", either)
        if either and not (proven or order):
            warnings.append(Doubt(f"{either} is read {orders[0]}, like the column {column.name}."))
        wanted = [span for value in values for span in read_dates(value, orders) if span]
        if not wanted:
            raise self._unreadable()
        return readings.verdicts(wanted, self.negated)

    def _by_value(self, values: list[str], column: Column, warnings: list[Doubt]) -> np.ndarray:
        words = [value for value in values if not _is_number(value)]
        if any(map(_RANGE.search, words)) or not all(map(items_of, words)):
            raise self._unreadable()
        items = [item for value in words for item in items_of(value)]
        # A value such as 10,large lists both kinds.
        numbers = [value for value in values if value not in words]
        numbers += filter(_is_number, items)
        parts = [self._by_number(numbers, column, warnings)] if numbers else []
        if items:
            parts.append(column.items.verdicts(items, self.negated))
            misspelt = any(re.search(r"\d", item) and not _is_number(item) for item in items)
            if misspelt and not (parts[-1] == FITS).any() and _is_measured(column):
                raise self._unreadable()
        return np.min(parts, axis=0) if self.negated else np.max(parts, axis=0)

    def _by_number(self, values: list[str], column: Column, warnings: list[Doubt]) -> np.ndarray:
        def read(notation: Notation) -> list[Span]:
            return [span for value in values for span in notation.read(value) if span]

        wanted, readings = read(Notation()), column.numbers
        units = [*(span.unit for span in wanted), *readings.spans]
        dimension = next(filter(None, (UNITS[unit][0] for unit in units)), "")
        dimension = dimension or "length" * ("height" in column.name)
        in_units = [column.with_unit(span, dimension) for span in wanted] if dimension else []
        if in_units and (all(in_units) or any(span.unit for span in wanted)):
            wanted = [span for spans in in_units for span in spans]
            readings = column.measures(dimension)
        else:
            # 1,2 is two values as well, unless the column has decimal commas.
            notation = column.notation
            wanted = read(Notation(lists=notation.lists or "," not in notation.marks))
        warnings += unreadable(column, readings, "a number")
        return readings.verdicts(wanted, self.negated)

    def _unreadable(self) -> InputError:
        return InputError(
            f"Cannot read the filter {self.text}. Write numbers or dates, the smaller first, as in "
            "25..40, 30+-5, 5'8\"..6'0\" or 1990-01-01..1990-12-31."
        )


def parse_conditions(where: Where) -> list[Condition]:
    """Conditions as typed (`"age=25..40"`), or a mapping to a value, list or (low, high) tuple."""
    if isinstance(where, Mapping):
        return [_from_value(column, value) for column, value in where.items()]
    return [_from_text(text) for text in ([where] if isinstance(where, str) else where or [])]


def as_values(value: Any) -> list[str]:
    """A Python value as it would be typed. A pair of numbers or dates in a tuple is a range."""
    if isinstance(value, tuple) and len(value) == 2:
        ends = ["" if end is None else str(end) for end in value]
        if all(not end or _is_number(end.lower()) or read_dates(end.lower()) for end in ends):
            return ["..".join(ends)]
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [str(one) for one in (value if several else [value]) if one is not None]


def dates_of(column: Column, order: DateOrder | None, warnings: list[Doubt]) -> Readings:
    """A column's dates. What is doubtful about them is added to `warnings`."""
    readings, proven, either = column.dates(order)
    if either and len(proven) > 1:
        text = (
            f"The column {column.name} has dates with the day first and with the month first. One "
            "that could be either passes if either reading fits."
        )
        warnings.append(Doubt(text, f"An example is {either}."))
    warnings += unreadable(column, readings, "a date")
    return readings


def unreadable(column: Column, readings: Readings, kind: str) -> list[Doubt]:
    if not (cells := readings.unreadable):
        return []
    shown = ", ".join(repr(cell[:40]) for cell in cells[:3])
    more = f" and {len(cells) - 3:,} more" * (len(cells) > 3)
    text = f"In the column {column.name}, what is not {kind} counts as unknown."
    return [Doubt(text, f"That is {shown}{more}.")]


def _from_value(column: str, value: Any) -> Condition:
    if not (values := as_values(value)):
        raise InputError(f"The filter on {column} has no value.")
    return Condition(f"{column}={', '.join(values)}", column, tuple(values))


def _from_text(text: str) -> Condition:
    if not isinstance(text, str) or not (match := _CONDITION.fullmatch(text)):
        raise InputError(f"Cannot read the filter {text!r}. Write it as sex=F or age=25..40.")
    column, operator, value = match.groups()
    operator = {"<>": "!=", "=>": ">=", "=<": "<="}.get(operator, operator)
    value = operator + value if operator[0] in "<>" else value
    return Condition(text, column, (value,), negated=operator == "!=")


def _is_number(text: str) -> bool:
    return any(Notation().read(text))


def _is_date(text: str, column: Column) -> bool:
    """1990..1995 is years only in a column of dates, and 12-03-45 may be a file's number."""
    if not read_dates(text) or not re.search(r"\d", text):
        return False
    return (bool(re.search(r"\d{4}", text)) and not _is_number(text)) or column.has_dates


def _is_measured(column: Column) -> bool:
    """Whether the column is mostly numbers or dates, so that words cannot be what was meant."""
    cells = [cell.strip().lower() for cell in column.sample]
    return sum(_is_number(cell) or any(read_dates(cell)) for cell in cells) > len(cells) / 2
