"""The command group, its exit statuses, and its messages on standard error."""

import atexit
import gc
import logging
import re
import sys
from functools import cache
from importlib import import_module
from types import ModuleType

import click

from citp_dask.cli.terminal import echo, printable
from citp_dask.errors import CitpError, InputError

# Each module has a click command called `command`, and is imported only when it is needed.
COMMANDS = {
    "demo": "demo",
    "check": "check",
    "train": "train",
    "evaluate": "evaluate",
    "evaluate-scores": "evaluate_scores",
    "compare": "compare",
    "experiment": "experiment",
    "enroll": "enroll",
    "search": "search",
    "verify": "verify",
    "remove": "remove",
    "restore": "restore",
    "reenroll": "reenroll",
    "log": "log",
    "recover": "recover",
    "info": "info",
    "fetch-detector": "fetch",
}


@cache
def _import(name: str) -> ModuleType:
    """Libraries make many objects that never die. The collector need not search them at all."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)  # nor those that are left at the end


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        cmd_name = re.sub("enrol$", "enroll", cmd_name)  # the manual's prose has one l
        if cmd_name not in COMMANDS:
            return None
        return _import(f"citp_dask.cli.{COMMANDS[cmd_name]}").command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except click.UsageError as error:  # Click prints these itself.
            raise click.UsageError(printable(error.format_message()), error.ctx) from error
        except (CitpError, OSError) as error:
            echo(f"Error: {error}", err=True)
            bad_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
            sys.exit(2 if isinstance(error, InputError | bad_path) else 1)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        echo(prefix + record.getMessage(), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="citp-dask")
def main() -> None:
    """Find the person in a sketch among photos.

    Try `citp demo` first. A real job goes check, train, evaluate, enroll, search.
    """
    logger = logging.getLogger("citp_dask")
    logger.setLevel(logging.INFO)
    logger.handlers = [Messages()]
