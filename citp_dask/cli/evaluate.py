"""citp evaluate"""

from typing import Any

import click
import xarray as xr

from citp_dask.cli.options import allow_synthetic, cluster_for, cluster_options
from citp_dask.cli.pair_options import PairSources, optional_pair_options
from citp_dask.cli.probe_options import style_option
from citp_dask.cli.result_options import result_options
from citp_dask.evaluation.evaluate import run_protocol
from citp_dask.evaluation.files import Outputs
from citp_dask.evaluation.protocol import Protocol
from citp_dask.inputs.probes import read_style
from citp_dask.matching.model import Model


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
@style_option
@allow_synthetic
@result_options
@cluster_options
def command(
    model_store: str,
    sources: PairSources,
    gallery: tuple[str, ...],
    probes: tuple[str, ...],
    subjects: str,
    distractors: tuple[str, ...],
    style: str | None,
    by: str | None,
    fars: tuple[float, ...],
    outputs: Outputs,
    allow_synthetic: bool,
    cluster: dict[str, Any],
) -> xr.Dataset:
    """Measure a model's accuracy on people that it has not seen."""
    if len(sources.lists) > 1:
        raise click.UsageError(
            "Give one list of pairs. For several distractor folders, repeat --distractors."
        )
    pairs = sources.read()[0] if sources.folders else next(iter(sources.lists), None)
    protocol = Protocol.read(
        pairs,
        gallery or None,
        probes or None,
        distractors,
        subjects,
        sources.landmarks,
        sources.columns,
    )
    model = Model.load(model_store).accepting(allow_synthetic)
    examples = read_style(style, sources.columns)
    with cluster_for(len(protocol.paths()), cluster) as client:
        return run_protocol(model, protocol, by, fars, outputs, client, examples)
