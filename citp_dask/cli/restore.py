"""citp restore"""

import click

from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@click.argument("subjects", nargs=-1, required=True, metavar="SUBJECT...")
def command(store: str, subjects: tuple[str, ...]) -> None:
    """Let removed people be enrolled again."""
    Gallery.open(store).restore(*subjects)
    echo("Restored. Enrol their photos again to make them searchable.")
