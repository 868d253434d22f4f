"""citp search"""

import json
import sys
from typing import Any

import click

from citp_dask.cli.face_options import face_options, image_ref
from citp_dask.cli.filter_options import filter_options
from citp_dask.cli.options import allow_synthetic, as_json
from citp_dask.cli.probe_options import ignore_option, style_option
from citp_dask.cli.search_table import search_text
from citp_dask.cli.terminal import echo
from citp_dask.gallery.gallery import Gallery
from citp_dask.gallery.recent import STRANGERS
from citp_dask.gallery.results import unsolved_summary, worth_showing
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
    "--since",
    metavar="DATE|REVISION",
    help="For unsolved sketches: list only the photos enrolled since that are worth a look.",
)
@click.option(
    "--strangers",
    type=click.FloatRange(min=0, min_open=True),
    metavar="NUMBER",
    help=f"With --since: the strangers that a sketch may bring up.  [default: {STRANGERS}]",
)
@click.option("--case", metavar="NUMBER", help="The case, for the report and the gallery's log.")
@click.option("--examiner", metavar="NAME", help="Who searches, for the report and the log.")
@click.option("--note", metavar="TEXT", help="A note for the report and the log.")
@click.option(
    "--report",
    metavar="FILE.html",
    help="Write a page with the faces, and the regions that support each match.",
)
@style_option
@ignore_option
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
    corners: str | None,
    since: str | None,
    strangers: float | None,
    case: str | None,
    examiner: str | None,
    note: str | None,
    report: str | None,
    style: str | None,
    ignore: tuple[str, ...],
    allow_synthetic: bool,
    as_json: bool,
) -> None:
    """Rank a gallery's people by their likeness to each sketch.

    A SKETCH may be a folder, or a list in which each has its own landmarks, style and ignore.
    Among many sketches, those that cannot be used are listed, and the exit status is 3.
    """
    if strangers and since is None:
        raise click.UsageError("--strangers goes with --since.")
    if (landmarks or face or corners) and len(sketches) > 1:
        raise click.UsageError(
            "--landmarks, --face and --corners are for a single sketch. For several, give a list "
            "with the columns sketch, left_eye_x, left_eye_y and so on."
        )
    gallery = Gallery.open(store)
    refs = (
        [image_ref(sketches[0], landmarks, face, corners)]
        if landmarks or face or corners
        else sketches
    )
    searches = gallery.rank(
        refs,
        top,
        together=together,
        since=since,
        strangers=strangers or STRANGERS,
        case=case,
        examiner=examiner,
        note=note,
        style=style,
        ignore=ignore,
        allow_synthetic=allow_synthetic,
        **filters,
    )
    if report:
        gallery.write_report(searches, report)
    shown = worth_showing(searches)
    if as_json:
        echo(json.dumps([search.to_dict() for search in shown], indent=2))
        echo(LEADS_NOTICE, err=True)
    elif shown:
        echo(search_text(shown))
    if summary := unsolved_summary(searches):
        echo(summary, err=as_json)
    if searches.skipped:
        sys.exit(3)
