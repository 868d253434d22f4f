"""citp experiment"""

from typing import Any

import click

from citp_dask.cli.options import align_option, cluster_options
from citp_dask.cli.pair_options import PairSources, optional_pair_options
from citp_dask.cli.terminal import echo
from citp_dask.cluster.connect import connect
from citp_dask.cluster.job import Job


@click.command()
@click.argument("study")
@optional_pair_options
@click.option("-o", "--output", required=True, metavar="DIR", help="For results, tables and plots.")
@click.option("--n-splits", type=click.IntRange(min=1), help="Splits to draw.  [default: 5]")
@click.option(
    "--train-size",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="SIZE",
    help="The share, or the number, of people who train.  [default: 0.7]",
)
@click.option("--splits", metavar="DIR", help="Ready splits: train-N.csv and test-N.csv files.")
@click.option(
    "--split", nargs=2, multiple=True, metavar="TRAIN.csv TEST.csv", help="One ready split."
)
@click.option("--only", multiple=True, metavar="NAME", help="Run this configuration or sweep.")
@click.option("--only-split", multiple=True, type=int, metavar="N", help="Run this split.")
@click.option(
    "--against",
    metavar="NAME",
    help="Give each configuration's paired difference from this one.  [default: the first]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="[default: 0]")
@align_option()
@click.option(
    "--work",
    metavar="STORE",
    help="Keep faces, forests and scores here.  [default: DIR/work, deleted on success]",
)
@click.option("--skip-unusable", is_flag=True, help="Train without pairs with an unusable image.")
@click.option("--overwrite", is_flag=True, help="Replace a different study's results in DIR.")
@cluster_options
def command(
    study: str,
    sources: PairSources,
    output: str,
    n_splits: int | None,
    train_size: float | None,
    splits: str | None,
    split: tuple[tuple[str, str], ...],
    only: tuple[str, ...],
    only_split: tuple[int, ...],
    against: str | None,
    seed: int,
    align: str,
    work: str | None,
    skip_unusable: bool,
    overwrite: bool,
    cluster: dict[str, Any],
) -> None:
    """Train and test several configurations on several splits.

    STUDY is a TOML file, or figure5, figure6, figure7, coupling, training-size or baselines. Splits
    are drawn from PAIRS.csv, or given. An interrupted study resumes when it is run again.
    """
    # `citp --help` imports every command, and these bring Matplotlib and scikit-image.
    from citp_dask.cli.tables import titled_table
    from citp_dask.studies.experiment import Data, Experiment
    from citp_dask.studies.results import difference_table, summary_table
    from citp_dask.studies.specification import read_study
    from citp_dask.views.study_tables import difference_cells, summary_cells

    if len(sources.lists) + sum(map(bool, (sources.folders, splits, split))) != 1:
        raise click.UsageError("Give one PAIRS.csv to draw splits from, or --splits, or --split.")
    chosen = read_study(study, only, seed, align)
    pairs = next(iter(sources.read()), None)
    drawing = n_splits, train_size, only_split, seed
    data = Data(
        pairs, splits or split or None, *drawing, sources.landmarks, sources.columns, skip_unusable
    )
    # On local threads, so that bad input and a finished study need no cluster.
    with Job() as job:
        plan = Experiment.of(job, chosen, data, output, work, against)
    result = plan.earlier_result(overwrite)
    if result is None:
        with connect(**cluster) as client, Job(client) as job:
            result = plan.run(job)
    echo(titled_table(result.title, summary_cells(summary_table(result))))
    spread = ", as mean ± standard deviation of the splits" * (result.sizes["split"] > 1)
    echo(f"In percent{spread}, with {result.confidence:.0%} intervals over subjects.")
    if result.sizes["configuration"] > 1:
        title = f"Paired differences from {result.against}, in points"
        echo(f"\n{titled_table(title, difference_cells(difference_table(result)))}\n")
    if result.synthetic:
        echo("The faces are synthetic, so these figures say nothing about real ones.")
    echo(f"The tables, plots and Dataset are in {output}.")
