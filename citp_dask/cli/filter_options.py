"""The options that narrow a search."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from citp_dask.gallery.filters.ages import MARGIN, Age
from citp_dask.gallery.filters.dates import ORDERS

_PARAMETERS = (
    click.option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Filter people, as in sex=F or height=170..180. Unknown values pass. May be repeated.",
    ),
    click.option(
        "--photo-where",
        multiple=True,
        metavar="CONDITION",
        help="Compare only the photos that pass, as in view=front. May be repeated.",
    ),
    click.option("--age", metavar="YEARS", help="The age at the offence, as 30 or 25..35."),
    click.option("--age-on", metavar="DATE", help="The day of the offence, as 2026-06-01."),
    click.option(
        "--age-margin",
        type=click.FloatRange(min=0),
        metavar="YEARS",
        help=f"How far the age may be off.  [default: {MARGIN}]",
    ),
    click.option("--birth-column", metavar="NAME", help="For --age: the date of birth."),
    click.option("--age-column", metavar="NAME", help="For --age: a recorded age."),
    click.option("--age-date-column", metavar="NAME", help="For --age: when that was recorded."),
    click.option(
        "--date-order",
        type=click.Choice(ORDERS, case_sensitive=False),
        help="How to read 03/04/2016, where its column does not show it.",
    ),
)


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. The command gets them as `filters`, which are arguments of a search."""

    @wraps(command)
    def with_filters(
        age: str | None, age_on: str | None, age_margin: float | None, **arguments: Any
    ) -> Any:
        filters = {name: arguments.pop(name) for name in ("where", "photo_where", "date_order")}
        columns = {n: arguments.pop(n) for n in ("birth_column", "age_column", "age_date_column")}
        if age is not None and age_on is not None:
            margin = MARGIN if age_margin is None else age_margin
            filters["age"] = Age(age, age_on, margin, **columns)
        elif any(given is not None for given in (age, age_on, age_margin, *columns.values())):
            raise click.UsageError(
                "A filter on age needs both --age and the day of the offence, --age-on."
            )
        return command(filters=filters, **arguments)

    for parameter in reversed(_PARAMETERS):
        with_filters = parameter(with_filters)
    return with_filters
