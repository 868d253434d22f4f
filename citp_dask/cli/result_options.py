"""What `citp evaluate` and `citp evaluate-scores` share: what to measure, write and print."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import xarray as xr

from citp_dask.cli.options import as_json
from citp_dask.cli.tables import evaluation_text
from citp_dask.cli.terminal import echo
from citp_dask.evaluation.files import Outputs
from citp_dask.evaluation.summary import FARS
from citp_dask.views import evaluation as views

_OPTIONS = (
    click.option("--by", metavar="COLUMN", help="Break the results down by a metadata column."),
    click.option(
        "--far",
        "fars",
        multiple=True,
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="A further false-accept rate to measure at, such as 0.005.",
    ),
    click.option("--scores", metavar="FILE.csv", help="Write every comparison, for bob.bio."),
    click.option("--report", metavar="FILE.html", help="Write a page with the tables and plots."),
    click.option("-o", "--output", metavar="FILE.nc", help="Save the whole result, as NetCDF."),
    as_json,
)


def result_options(command: Callable[..., xr.Dataset]) -> Callable[..., None]:
    """Add the options. The command gets `by`, `fars` and `outputs`, and its result is printed."""

    @wraps(command)
    def printing(fars: tuple[float, ...], as_json: bool, **arguments: Any) -> None:
        outputs = Outputs(*map(arguments.pop, Outputs._fields))
        result = command(fars=FARS + fars, outputs=outputs, **arguments)
        echo(json.dumps(views.as_json(result), indent=2) if as_json else evaluation_text(result))

    for option in reversed(_OPTIONS):
        printing = option(printing)
    return printing
