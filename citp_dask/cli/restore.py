"""citp restore"""

from typing import Any

import click

from citp_dask.cli.item_options import item_options
from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@item_options
def command(store: str, subjects: tuple[str, ...], items: dict[str, Any]) -> None:
    """Let removed people, photos or records be enrolled again."""
    Gallery.open(store).restore(*subjects, **items)
    echo("Restored. Enrol the photos again to make them searchable.")
