"""citp verify"""

import json

import click

from citp_dask.cli.face_options import face_options, image_ref
from citp_dask.cli.options import allow_synthetic, as_json
from citp_dask.cli.probe_options import ignore_option, style_option
from citp_dask.cli.terminal import echo
from citp_dask.matching.model import Model
from citp_dask.views.search_wording import LEADS_NOTICE, NO_REFERENCE, SMALL_REFERENCE, far_text


@click.command()
@click.argument("store", metavar="MODEL")
@click.argument("photo")
@click.argument("sketch")
@click.option(
    "--reference",
    metavar="GALLERY_OR_DIR",
    help="Photos of other people like the one in PHOTO, from which to state a false-accept rate.",
)
@face_options("photo-", "photo")
@face_options("sketch-", "sketch")
@style_option
@ignore_option
@click.option("--case", metavar="NUMBER", help="The case, for the reference gallery's log.")
@click.option("--examiner", metavar="NAME", help="Who verifies, for the log.")
@click.option("--note", metavar="TEXT", help="A note for the log.")
@allow_synthetic
@as_json
def command(
    store: str,
    photo: str,
    sketch: str,
    reference: str | None,
    photo_landmarks: str | None,
    photo_face: int | None,
    photo_corners: str | None,
    sketch_landmarks: str | None,
    sketch_face: int | None,
    sketch_corners: str | None,
    style: str | None,
    ignore: tuple[str, ...],
    case: str | None,
    examiner: str | None,
    note: str | None,
    allow_synthetic: bool,
    as_json: bool,
) -> None:
    """Score one photo against one sketch."""
    result = Model.load(store).verify(
        image_ref(photo, photo_landmarks, photo_face, photo_corners),
        image_ref(sketch, sketch_landmarks, sketch_face, sketch_corners),
        style=style,
        ignore=ignore,
        reference=reference,
        case=case,
        examiner=examiner,
        note=note,
        allow_synthetic=allow_synthetic,
    )
    echo(json.dumps(result) if as_json else f"Score  {result['score']:.3f}")
    if result["far"] is None:
        echo(NO_REFERENCE if reference is None else SMALL_REFERENCE, err=as_json)
    elif not as_json:
        far = far_text(result["far"], result["far_is_bound"])
        echo(f"FAR    {far} (the share of strangers like this person who would score as high)")
    echo(LEADS_NOTICE, err=as_json)
