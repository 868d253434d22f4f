"""Options that name single photos and records, for `remove` and `restore`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def item_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add SUBJECT..., --photo and --record. The command gets the last two as `items`."""

    @click.argument("subjects", nargs=-1, metavar="[SUBJECT]...")
    @click.option(
        "--photo", multiple=True, metavar="FILE", help="Only this photo. May be repeated."
    )
    @click.option(
        "--record",
        multiple=True,
        metavar="COLUMN=VALUE",
        help="Only the photos of this record, as in booking=2016-000014. May be repeated.",
    )
    @wraps(command)
    def with_items(photo: tuple[str, ...], record: tuple[str, ...], **arguments: Any) -> Any:
        if not (arguments["subjects"] or photo or record):
            raise click.UsageError("Give a subject, --photo or --record.")
        return command(items={"photo": photo or None, "record": record or None}, **arguments)

    return with_items
