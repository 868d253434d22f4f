"""citp evaluate"""

import json
from typing import Any

import click

from citp_dask.cli.options import allow_synthetic, as_json, cluster_for, cluster_options
from citp_dask.cli.pair_options import PairSources, optional_pair_options
from citp_dask.cli.tables import evaluation_text
from citp_dask.cli.terminal import echo
from citp_dask.evaluation.evaluate import run_protocol
from citp_dask.evaluation.protocol import Protocol
from citp_dask.evaluation.summary import FARS
from citp_dask.matching.model import Model
from citp_dask.views import evaluation as views


@click.command()
@click.argument("model_store", metavar="MODEL")
@optional_pair_options
@click.option(
    "--gallery", multiple=True, metavar="DIR_OR_CSV", help="Photos, in place of the pairs'."
)
@click.option(
    "--probes", multiple=True, metavar="DIR_OR_CSV", help="Sketches, in place of the pairs'."
)
@click.option(
    "--subjects",
    default="stem",
    show_default=True,
    metavar="stem|same-stem|folder|REGEX",
    help="How subjects are named in the folders of --gallery and --probes.",
)
@click.option(
    "--distractors",
    multiple=True,
    metavar="DIR_OR_CSV",
    help="Strangers' photos. They enter the ranks, not the verification rates. Repeat for more.",
)
@click.option("--by", metavar="COLUMN", help="Break the results down by a metadata column.")
@click.option(
    "--far",
    "fars",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="A further false-accept rate to measure at, such as 0.005.",
)
@click.option("--scores", metavar="FILE.csv", help="Write every comparison, for bob.bio.")
@click.option("--report", metavar="FILE.html", help="Write a page with the tables and plots.")
@allow_synthetic
@as_json
@cluster_options
def command(
    model_store: str,
    sources: PairSources,
    gallery: tuple[str, ...],
    probes: tuple[str, ...],
    subjects: str,
    distractors: tuple[str, ...],
    by: str | None,
    fars: tuple[float, ...],
    scores: str | None,
    report: str | None,
    allow_synthetic: bool,
    as_json: bool,
    cluster: dict[str, Any],
) -> None:
    """Measure a model's accuracy on people that it has not seen."""
    if len(sources.lists) > 1:
        raise click.UsageError(
            "Give one list of pairs. For several distractor folders, repeat --distractors."
        )
    pairs = sources.read()[0] if sources.folders else next(iter(sources.lists), None)
    protocol = Protocol.read(
        pairs, gallery or None, probes or None, distractors, subjects, sources.landmarks
    )
    model = Model.load(model_store).accepting(allow_synthetic)
    with cluster_for(len(protocol.paths()), cluster) as client:
        result = run_protocol(model, protocol, by, FARS + fars, scores, report, client)
    echo(json.dumps(views.as_json(result), indent=2) if as_json else evaluation_text(result))
