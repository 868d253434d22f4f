"""citp recover"""

import click

from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery


@click.command()
@click.argument("store", metavar="GALLERY")
@click.option(
    "--forget-removals",
    is_flag=True,
    help="Go on even if the key by which removed people are kept out is lost.",
)
def command(store: str, forget_removals: bool) -> None:
    """Mend a gallery whose zarr.json is lost, damaged or out of date."""
    info = Gallery.recover(store, forget_removals=forget_removals).info()
    echo(
        f"The gallery has {info['photos']:,} photos of {info['subjects']:,} people, and keeps "
        f"{info['removed']:,} removed people out."
    )
