"""`citp check`."""

import sys
from pathlib import Path

import click

from citp_dask.cli.options import align_option
from citp_dask.cli.pair_options import PairSources, pair_options
from citp_dask.cli.terminal import echo
from citp_dask.faces.checking import inspect_images, problems_of
from citp_dask.faces.contact_sheet import SHEET_SUFFIXES, check_sheets, write_sheets
from citp_dask.inputs.records import image_refs


@click.command()
@pair_options
@align_option()
@click.option(
    "--contact-sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.png",
    help="Draw the aligned pairs.",
)
def command(sources: PairSources, align: str, contact_sheet: Path | None) -> None:
    """Report every problem with pairs, before a long job.

    The exit status is 2 if there is any. Several lists are also checked for images that they share.
    """
    if contact_sheet and contact_sheet.suffix.lower() not in SHEET_SUFFIXES:
        raise click.UsageError("--contact-sheet names a .png or .jpg file.")
    problems: list[str] = []
    lists = sources.scan(problems)
    pairs = [pair for listed in lists for pair in listed]
    if contact_sheet:
        check_sheets(contact_sheet, len(pairs), [ref.path for ref in image_refs(lists)])
    findings = inspect_images(pairs, align, tiles=contact_sheet is not None)
    problems += problems_of(lists, findings)

    for problem in problems:
        echo(problem)
    subjects = sum(len({pair.subject for pair in listed}) for listed in lists)
    echo(
        f"Checked {_count(len(pairs), 'pair')} of {_count(subjects, 'subject')}: "
        f"{_count(len(problems), 'problem')}."
    )
    if contact_sheet:
        cells = [(p.subject, findings[p.photo].tile, findings[p.sketch].tile) for p in pairs]
        for path in write_sheets(cells, contact_sheet):
            echo(f"Wrote {path}", err=True)
    if problems:
        sys.exit(2)


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
