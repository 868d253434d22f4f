"""citp reenroll"""

from typing import Any

import click

from citp_dask.cli.enroll import finish, skipped_option
from citp_dask.cli.options import allow_synthetic, cluster_for, cluster_options
from citp_dask.gallery.gallery import Gallery
from citp_dask.matching.model import Model
from citp_dask.storage.outputs import check_outputs


@click.command()
@click.argument("store", metavar="GALLERY")
@click.argument("model_store", metavar="MODEL")
@click.option("-o", "--output", required=True, metavar="NEW_GALLERY", help="The gallery to write.")
@skipped_option
@allow_synthetic
@cluster_options
def command(
    store: str,
    model_store: str,
    output: str,
    skipped: str | None,
    allow_synthetic: bool,
    cluster: dict[str, Any],
) -> None:
    """Enrol a gallery's source photos with another model.

    Subjects, metadata, removals and the log carry over, and files that have changed are skipped.
    The old gallery is left as it is.
    """
    gallery, model = Gallery.open(store), Model.load(model_store)
    check_outputs([skipped], filter(None, [gallery.log]))
    with cluster_for(gallery.info()["photos"], cluster) as client:
        result = gallery.reenroll(output, model, allow_synthetic=allow_synthetic, client=client)
    finish(result, Gallery.open(output), skipped)
