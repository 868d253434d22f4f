"""citp search"""

import json
from typing import Any

import click

from citp_dask.cli.face_options import face_options, image_ref
from citp_dask.cli.filter_options import filter_options
from citp_dask.cli.options import allow_synthetic, as_json
from citp_dask.cli.search_table import search_text
from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery
from citp_dask.views.search_wording import LEADS_NOTICE


@click.command()
@click.argument("store", metavar="GALLERY")
@click.argument("sketches", nargs=-1, required=True, metavar="SKETCH...")
@click.option(
    "--top", default=10, show_default=True, type=click.IntRange(min=1), help="People to list."
)
@filter_options
@click.option("--together", is_flag=True, help="The sketches are of one person: make one list.")
@face_options("", "sketch")
@click.option(
    "--report",
    metavar="FILE.html",
    help="Write a page with the faces, and the regions that support each match.",
)
@allow_synthetic
@as_json
def command(
    store: str,
    sketches: tuple[str, ...],
    top: int,
    filters: dict[str, Any],
    together: bool,
    landmarks: str | None,
    face: int | None,
    report: str | None,
    allow_synthetic: bool,
    as_json: bool,
) -> None:
    """Rank a gallery's people by their likeness to each sketch."""
    if (landmarks or face) and len(sketches) > 1:
        raise click.UsageError("--landmarks and --face are for a single sketch.")
    gallery = Gallery.open(store)
    refs = [image_ref(sketch, landmarks, face) for sketch in sketches]
    searches = gallery.rank(
        refs, top, together=together, allow_synthetic=allow_synthetic, **filters
    )
    if report:
        gallery.write_report(searches, report)
    if as_json:
        echo(json.dumps([search.to_dict() for search in searches], indent=2))
        echo(LEADS_NOTICE, err=True)
    else:
        echo(search_text(searches))
