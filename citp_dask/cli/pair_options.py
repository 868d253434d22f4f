"""The ways to name pairs on the command line: CSV lists, or two folders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from citp_dask.cli.options import column_options
from citp_dask.errors import InputError
from citp_dask.inputs.folders import pair_folders, scan_folders
from citp_dask.inputs.landmark_folders import LandmarkFolders
from citp_dask.inputs.lists import read_pairs, scan_pairs
from citp_dask.inputs.records import Pair
from citp_dask.inputs.tables import ColumnNames

_PARAMETERS = (
    click.argument("lists", nargs=-1, metavar="[PAIRS.csv]..."),
    column_options("subject", "photo", "sketch"),
    click.option("--photos", metavar="DIR", help="A folder of photos, to pair by name."),
    click.option("--sketches", metavar="DIR", help="A folder of sketches, to pair by name."),
    click.option(
        "--pattern",
        metavar="REGEX",
        help="Its groups are what the names of a photo and its sketch share.",
    ),
    click.option(
        "--landmarks", multiple=True, metavar="DIR", help="A folder of .3pts or .pts files."
    ),
    click.option("--photo-landmarks", metavar="DIR", help="The same, for the photos only."),
    click.option("--sketch-landmarks", metavar="DIR", help="The same, for the sketches only."),
)


@dataclass(frozen=True)
class PairSources:
    lists: tuple[str, ...]
    folders: tuple[str, str, str | None] | None  # photos, sketches, pattern
    landmarks: LandmarkFolders
    columns: ColumnNames

    def read(self) -> list[list[Pair]]:
        """Return the pairs of each list, or raise an InputError."""
        if self.folders:
            return [pair_folders(*self.folders, self.landmarks)]
        return [read_pairs(path, self.landmarks, self.columns) for path in self.lists]

    def scan(self, problems: list[str]) -> list[list[Pair]]:
        """Return the usable pairs of each list, and add all that is wrong to `problems`."""
        if self.folders:
            pairs, unmatched = scan_folders(*self.folders, self.landmarks, problems)
            problems += unmatched
            return [pairs]
        lists: list[list[Pair]] = [[] for _ in self.lists]
        for pairs, path in zip(lists, self.lists, strict=True):
            try:
                pairs += scan_pairs(path, self.landmarks, problems, self.columns)
            except InputError as error:
                problems.append(str(error))
        return lists


def pair_options(command: Callable[..., Any], required: bool = True) -> Callable[..., Any]:
    """Add the arguments and options that name pairs. The command gets them as `sources`."""

    @wraps(command)
    def with_sources(
        lists: tuple[str, ...],
        columns: ColumnNames,
        photos: str | None,
        sketches: str | None,
        pattern: str | None,
        landmarks: tuple[str, ...],
        photo_landmarks: str | None,
        sketch_landmarks: str | None,
        **arguments: Any,
    ) -> Any:
        folders = (photos, sketches, pattern) if photos and sketches else None
        by_folder = photos or sketches or pattern
        if (lists or not folders) if by_folder else (required and not lists):
            raise click.UsageError("Give either PAIRS.csv, or both --photos and --sketches.")
        if landmarks and (photo_landmarks or sketch_landmarks):
            raise click.UsageError("Give either --landmarks, or --photo- and --sketch-landmarks.")
        by_side = {"photo": photo_landmarks, "sketch": sketch_landmarks}
        given = by_side if any(by_side.values()) else landmarks
        return command(sources=PairSources(lists, folders, given, columns), **arguments)

    for parameter in reversed(_PARAMETERS):
        with_sources = parameter(with_sources)
    return with_sources


def optional_pair_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`pair_options` for a command that has another way to name its images."""
    return pair_options(command, required=False)
