"""Options that several commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

import click

# Up to about this many images, worker processes do not win back the time they take to start.
FEW_IMAGES = 500
TRAINING_WEIGHT = 5  # Training on an image is the work of enrolling about this many.

allow_synthetic = click.option(
    "--allow-synthetic",
    is_flag=True,
    help="Use a model of synthetic demo faces on other images, where its scores mean nothing.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

CLUSTER_OPTIONS = {
    "workers": click.option(
        "--workers",
        type=click.IntRange(min=1),
        help="Processes of the local cluster.  [default: one per core]",
    ),
    "scheduler": click.option("--scheduler", metavar="ADDRESS", help="A running Dask scheduler."),
    "scheduler_file": click.option(
        "--scheduler-file", metavar="FILE", help="The file that a running Dask scheduler wrote."
    ),
    "performance_report": click.option(
        "--performance-report", metavar="FILE.html", help="Save Dask's performance report."
    ),
}


def align_option(default: str | None = "auto") -> Callable[[Any], Any]:
    """With no default, a settings file has its say."""
    return click.option(
        "--align",
        type=click.Choice(["auto", "none"], case_sensitive=False),
        default=default,
        help="none takes images as already registered; they need not be faces.  [default: auto]",
    )


def column_options(*usual: str) -> Callable[[Any], Any]:
    """Add --subject-column and the like for these columns. The command gets them as `columns`."""

    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_columns(**arguments: Any) -> Any:
            columns = {name: arguments.pop(f"{name}_column") for name in usual}
            return command(columns=columns, **arguments)

        for name in reversed(usual):
            with_columns = click.option(
                f"--{name}-column",
                multiple=True,
                metavar="NAME",
                help=f"What a list calls its {name} column. Repeat it where lists differ.",
            )(with_columns)
        return with_columns

    return add


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the cluster options. The command gets those given as `cluster`, for `connect`."""

    @wraps(command)
    def with_cluster(**arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in CLUSTER_OPTIONS}
        cluster = {name: value for name, value in given.items() if value is not None}
        if len(cluster.keys() - {"performance_report"}) > 1:
            raise click.UsageError("Give only one of --workers, --scheduler and --scheduler-file.")
        return command(cluster=cluster, **arguments)

    for option in reversed(CLUSTER_OPTIONS.values()):
        with_cluster = option(with_cluster)
    return with_cluster


def cluster_for(images: int, options: dict[str, Any]) -> AbstractContextManager[Any]:
    """A client as `connect` gives it or, for few images and no cluster asked for, None."""
    import dask.config  # `citp search` uses this module, and starts faster without Dask

    if images <= FEW_IMAGES and not options and not dask.config.get("scheduler-address", None):
        return nullcontext()
    from citp_dask.cluster.connect import connect

    return connect(**options)
