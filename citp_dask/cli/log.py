"""citp log"""

import click

from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@click.argument("file", required=False, metavar="[FILE.jsonl]")
@click.option("--off", is_flag=True, help="Stop logging. The file stays.")
def command(store: str, file: str | None, off: bool) -> None:
    """Name the file in which a gallery logs every search, or show which it is."""
    if file and off:
        raise click.UsageError("Give either a file or --off.")
    gallery = Gallery.open(store)
    if file or off:
        gallery.set_log(file)
    echo(f"Searches are logged in {gallery.log}" if gallery.log else "Searches are not logged.")
