"""citp evaluate-scores"""

import click
import xarray as xr

from citp_dask.cli.result_options import result_options
from citp_dask.evaluation.evaluate_scores import evaluate_scores
from citp_dask.evaluation.files import Outputs


@click.command()
@click.argument("table", metavar="SCORES")
@click.option("--distances", is_flag=True, help="Lower values are more alike.")
@click.option(
    "--distractor",
    "distractors",
    multiple=True,
    metavar="SUBJECT",
    help="A person who enters the ranks, not the verification rates. Repeat for more.",
)
@result_options
def command(
    table: str,
    distances: bool,
    distractors: tuple[str, ...],
    by: str | None,
    fars: tuple[float, ...],
    outputs: Outputs,
) -> xr.Dataset:
    """Measure any matcher's accuracy, from its scores.

    SCORES is a bob.bio score file, or a CSV matrix with the references' subjects in its first line
    and the probes' in its first column.
    """
    return evaluate_scores(
        table, distances=distances, distractors=distractors, by=by, fars=fars, **outputs._asdict()
    )
