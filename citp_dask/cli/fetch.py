"""`citp fetch-detector`."""

import click

from citp_dask.cli.terminal import echo
from citp_dask.faces.detector import detector_bytes, detector_path


@click.command()
def command() -> None:
    """Download the face detector now, and print its path.

    For a machine with no network, copy that file there and set CITP_DETECTOR to it.
    """
    detector_bytes()  # checks a file that CITP_DETECTOR names
    echo(str(detector_path()))
