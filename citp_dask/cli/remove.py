"""citp remove"""

import click

from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@click.argument("subjects", nargs=-1, required=True, metavar="SUBJECT...")
def command(store: str, subjects: tuple[str, ...]) -> None:
    """Erase people from a gallery. They are kept out of later enrolments until restored."""
    echo(f"Photos erased: {Gallery.open(store).remove(*subjects):,}.")
