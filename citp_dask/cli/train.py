"""citp train"""

from typing import Any

import click

from citp_dask.cli.options import TRAINING_WEIGHT, align_option, cluster_for, cluster_options
from citp_dask.cli.pair_options import PairSources, pair_options
from citp_dask.cli.terminal import echo
from citp_dask.cluster.job import Job
from citp_dask.errors import InputError
from citp_dask.matching.model import Model
from citp_dask.matching.model_store import holds_model
from citp_dask.storage.paths import is_within, resolve
from citp_dask.training.settings import PRESETS, make_settings
from citp_dask.training.train import Training
from citp_dask.training.work import check_work_store, discard, open_work_store


@click.command()
@pair_options
@click.option(
    "-o", "--output", required=True, metavar="MODEL", help="The Zarr store or .zip file to write."
)
@click.option("--preset", type=click.Choice(PRESETS, False), help="[default: default]")
@click.option("--config", metavar="FILE.toml", help="Changes to the preset's settings.")
@click.option(
    "--network",
    metavar="FILE.toml|FILE.onnx|sface",
    help="A pretrained face network to use beside the trees. The model holds it.",
)
@click.option("--seed", type=click.IntRange(min=0), help="[default: 0]")
@align_option(default=None)
@click.option(
    "--work",
    metavar="STORE",
    help="Keep the finished stages here.  [default: MODEL.work, deleted on success]",
)
@click.option("--skip-unusable", is_flag=True, help="Leave out pairs with an unusable image.")
@click.option("--overwrite", is_flag=True, help="Replace a different model at MODEL.")
@click.option("--no-names", is_flag=True, help="Leave the subjects' names out of the model.")
@cluster_options
def command(
    sources: PairSources,
    output: str,
    preset: str | None,
    config: str | None,
    network: str | None,
    seed: int | None,
    align: str | None,
    work: str | None,
    skip_unusable: bool,
    overwrite: bool,
    no_names: bool,
    cluster: dict[str, Any],
) -> None:
    """Train a model on photo-sketch pairs. An interrupted job resumes when it is run again."""
    settings = make_settings(preset, config, network=network, seed=seed, align=align)
    store, lists = resolve(work or f"{resolve(output)}.work"), sources.read()
    if is_within(store, resolve(output)) or is_within(resolve(output), store):
        raise InputError("The work store and the model must lie apart.")
    exists = holds_model(output)
    if work or not exists:  # a finished job may lie in a read-only folder
        check_work_store(store)
    # On local threads, so that bad input and a finished job need no cluster.
    with Job() as job:
        training = Training.plan(job, lists, settings, skip_unusable)
    if exists and not overwrite:
        if (model := Model.load(output)).record.job != training.key:
            raise InputError(f"{output} holds a different model. Use --overwrite to replace it.")
        if no_names and model.record.subjects:
            model.save(output, overwrite=True, names=False)
        if not work:
            discard(store)
        echo(f"{output} is already trained on these pairs with these settings.")
        return
    with (
        cluster_for(TRAINING_WEIGHT * 2 * sum(map(len, lists)), cluster) as client,
        Job(client, dashboard=True) as job,
        open_work_store(job, store, keep=bool(work)) as stages,
    ):
        model = training.run(stages)
        model.save(output, overwrite, names=not no_names)
    echo(f"Saved {output}: model {model.identity[:12]}, from {model.record.pairs} pairs.")
