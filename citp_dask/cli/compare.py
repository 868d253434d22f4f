"""citp compare"""

import json

import click

from citp_dask.cli.options import as_json
from citp_dask.cli.tables import titled_table
from citp_dask.cli.terminal import echo
from citp_dask.errors import InputError
from citp_dask.evaluation.comparison import compare
from citp_dask.evaluation.files import read_result
from citp_dask.views.evaluation import comparison_cells, comparison_json


@click.command()
@click.argument("first", metavar="FIRST.nc")
@click.argument("second", metavar="SECOND.nc")
@as_json
def command(first: str, second: str, as_json: bool) -> None:
    """Test whether two results on the same probes differ.

    They are files that --output of evaluate or evaluate-scores wrote.
    """
    results = read_result(first), read_result(second)
    if any("configuration" in result.dims for result in results):
        raise InputError("To compare a study's configurations, use citp experiment --against.")
    comparison = compare(*results)
    if as_json:
        echo(json.dumps(comparison_json(comparison), indent=2))
    else:
        echo(titled_table(f"{first} minus {second}, in points", comparison_cells(comparison)))
