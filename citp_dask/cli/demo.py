"""citp demo"""

from pathlib import Path

import click

from citp_dask.cli.terminal import echo


@click.command()
@click.option(
    "--out",
    default="citp-demo",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to write. Nothing is overwritten: a second run goes to DIR/run-2.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Processes of the local cluster.  [default: one per core, up to 4]",
)
def command(out: Path, workers: int | None) -> None:
    """Train, evaluate, enrol and search, on synthetic faces. Needs no download."""
    echo("The demo's faces are synthetic: drawn by this program, of no real person.\n")
    from dask.system import CPU_COUNT

    from citp_dask.cli.search_table import search_text
    from citp_dask.cli.tables import evaluation_text
    from citp_dask.cluster.connect import connect
    from citp_dask.demo.tour import OUTPUTS, free_folder, run_tour

    folder = free_folder(out)
    with connect(workers=workers or min(CPU_COUNT, 4)) as client:
        tour = run_tour(folder, client)
    echo(evaluation_text(tour.evaluation, brief=True))
    echo(f"\nSearching with a sketch of {tour.wanted.subject}:")
    echo(search_text(tour.searches))
    echo("\nWritten:")
    for name, content in OUTPUTS.items():
        echo(f"  {folder / name}: {content}")
