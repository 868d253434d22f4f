"""citp enroll"""

import sys
from contextlib import suppress
from typing import Any

import click

from citp_dask.cli.options import allow_synthetic, cluster_for, cluster_options, column_options
from citp_dask.cli.skipped import write_skipped
from citp_dask.cli.terminal import echo
from citp_dask.errors import ImageError
from citp_dask.gallery.gallery import Gallery
from citp_dask.gallery.identity import SameName
from citp_dask.gallery.results import Enrollment
from citp_dask.gallery.sources import read_sources
from citp_dask.inputs.tables import ColumnNames
from citp_dask.matching.model import Model
from citp_dask.storage.outputs import check_outputs

skipped_option = click.option(
    "--skipped",
    metavar="FILE.csv",
    help="Where to list the files that could not be enrolled.  [default: GALLERY-skipped.csv]",
)


@click.command()
@click.argument("model_store", metavar="MODEL")
@click.argument("photos", nargs=-1, required=True, metavar="PHOTO_OR_DIR_OR_CSV...")
@click.option("-o", "--output", required=True, metavar="GALLERY", help="Created if need be.")
@click.option(
    "--subjects",
    default="stem",
    show_default=True,
    metavar="stem|same-stem|folder|path|REGEX",
    help="Name subjects by the file's stem (same-stem: one person in whichever folder), "
    "its folder, its path, or a pattern's group.",
)
@column_options("subject", "photo")
@click.option("--landmarks", multiple=True, metavar="DIR", help="A folder of .3pts or .pts files.")
@click.option(
    "--same-name",
    type=click.Choice(["add", "replace"]),
    help="A new photo under an enrolled name joins that subject, or replaces their earlier photos.",
)
@skipped_option
@allow_synthetic
@cluster_options
def command(
    model_store: str,
    photos: tuple[str, ...],
    output: str,
    subjects: str,
    columns: ColumnNames,
    landmarks: tuple[str, ...],
    same_name: SameName | None,
    skipped: str | None,
    allow_synthetic: bool,
    cluster: dict[str, Any],
) -> None:
    """Add photos to a gallery. Unchanged files are passed over, and changed ones replaced."""
    model = Model.load(model_store).accepting(allow_synthetic)
    listing = read_sources(photos, subjects, list(landmarks) or None, columns)
    check_outputs([skipped], [*photos, *(entry.image.path for entry in listing.entries)])
    if model.record.synthetic:
        # A refusal must come first, or it would leave a gallery that is bound to the demo's model.
        with suppress(ImageError):
            model.face(listing.entries[0].image)
    gallery = Gallery.create(output, model, exist_ok=True)
    check_outputs([skipped], filter(None, [gallery.log]))
    with cluster_for(len(listing.entries), cluster) as client:
        result = gallery.enroll(listing, same_name=same_name, client=client)
    finish(result, gallery, skipped)


def finish(result: Enrollment, gallery: Gallery, skipped: str | None) -> None:
    """Print the outcome. If files were skipped, list them and exit with status 3."""
    info = gallery.info()
    echo(result)
    echo(f"The gallery has {info['photos']:,} photos of {info['subjects']:,} people.")
    if result.left_out:
        echo("To enrol what was removed again, first undo that with citp restore.", err=True)
    if not result.skipped:
        return
    echo(f"Warning: {result.skipped[0].cause}", err=True)
    skipped = write_skipped(gallery, skipped)
    echo(f"The skipped files and their causes are listed in {skipped}", err=True)
    sys.exit(3)
