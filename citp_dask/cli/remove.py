"""citp remove"""

from typing import Any

import click

from citp_dask.cli.item_options import item_options
from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@item_options
def command(store: str, subjects: tuple[str, ...], items: dict[str, Any]) -> None:
    """Erase people, or single photos or records. They stay out of later enrolments until restored.

    With --photo or --record, the person's other and later photos are not affected.
    """
    echo(f"Photos erased: {Gallery.open(store).remove(*subjects, **items):,}.")
