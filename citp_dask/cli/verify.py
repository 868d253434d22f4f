"""citp verify"""

import json

import click

from citp_dask.cli.face_options import face_options, image_ref
from citp_dask.cli.options import allow_synthetic, as_json
from citp_dask.cli.probe_options import ignore_option, style_option
from citp_dask.cli.terminal import echo
from citp_dask.matching.model import Model
from citp_dask.views.search_wording import LEADS_NOTICE, far_text


@click.command()
@click.argument("store", metavar="MODEL")
@click.argument("photo")
@click.argument("sketch")
@face_options("photo-", "photo")
@face_options("sketch-", "sketch")
@style_option
@ignore_option
@allow_synthetic
@as_json
def command(
    store: str,
    photo: str,
    sketch: str,
    photo_landmarks: str | None,
    photo_face: int | None,
    photo_corners: str | None,
    sketch_landmarks: str | None,
    sketch_face: int | None,
    sketch_corners: str | None,
    style: str | None,
    ignore: tuple[str, ...],
    allow_synthetic: bool,
    as_json: bool,
) -> None:
    """Score one photo against one sketch."""
    result = Model.load(store).verify(
        image_ref(photo, photo_landmarks, photo_face, photo_corners),
        image_ref(sketch, sketch_landmarks, sketch_face, sketch_corners),
        style=style,
        ignore=ignore,
        allow_synthetic=allow_synthetic,
    )
    if as_json:
        echo(json.dumps(result))
    else:
        far = far_text(result["far"], result["far_is_bound"])
        echo(f"Score  {result['score']:.3f}")
        echo(f"FAR    {far} (the share of different-person comparisons that score as high,")
        echo("       among images like the model's training; it can be far higher on others)")
    echo(LEADS_NOTICE, err=as_json)
