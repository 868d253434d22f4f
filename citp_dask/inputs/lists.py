"""Pair lists and gallery lists."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from citp_dask.config import SIDES
from citp_dask.errors import InputError
from citp_dask.inputs.files import is_folder
from citp_dask.inputs.folders import name_subjects
from citp_dask.inputs.landmark_folders import LandmarkFolders, pairs_with_landmarks, with_landmarks
from citp_dask.inputs.landmarks import parse_corners, to_number, to_points
from citp_dask.inputs.records import Entry, ImageRef, Pair, refuse
from citp_dask.inputs.spelling import as_stored
from citp_dask.inputs.tables import UNKNOWN, ColumnNames, ListTable, read_table
from citp_dask.inputs.workbooks import WORKBOOK_SUFFIXES
from citp_dask.storage.paths import Location, join, resolve

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
COORDINATES = [f"{part}_{axis}" for part in ("left_eye", "right_eye", "mouth") for axis in "xy"]
_NOT_METADATA = {"", "subject", *SIDES, *COORDINATES} | {
    f"{side}_{name}" for side in SIDES for name in (*COORDINATES, "face")
}
_LIST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *WORKBOOK_SUFFIXES)
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")


def read_pairs(
    source: Location | pd.DataFrame | Sequence[Pair],
    landmarks: LandmarkFolders = None,
    columns: ColumnNames = None,
) -> list[Pair]:
    """Read a list with the columns subject, photo and sketch. No image is opened.

    `columns` gives the list's own names for them, as in {"subject": "SID", "photo": "Image File"}.
    """
    problems: list[str] = []
    pairs = scan_pairs(source, landmarks, problems, columns)
    refuse(problems)
    return pairs


def scan_pairs(
    source: Any, landmarks: LandmarkFolders, problems: list[str], columns: ColumnNames = None
) -> list[Pair]:
    """Return the usable pairs of a list, and add what is wrong with the others to `problems`."""
    if isinstance(source, str | os.PathLike) and is_folder(source):
        raise InputError(
            f"{source} is a folder, not a list of pairs. Give two folders as --photos DIR "
            "--sketches DIR (pair_folders in Python)."
        )
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        rows = _read_rows(source, SIDES, columns, problems)
        pairs = [Pair(subject, photo, sketch, more) for subject, (photo, sketch), more in rows]
    else:
        pairs = [_absolute_pair(pair) for pair in as_sources(source)]
        if not pairs:
            problems.append("The list of pairs is empty.")
    return pairs_with_landmarks(pairs, landmarks, problems)


def read_entries(
    sources: Location | pd.DataFrame | Iterable[Location | pd.DataFrame | Entry],
    column: str = "photo",
    subjects: str = "stem",
    landmarks: LandmarkFolders = None,
    columns: ColumnNames = None,
) -> list[Entry]:
    """Read lists with the columns subject and `column`, folders, single images and ready entries.

    `subjects` names the people in folders and single images; see `name_subjects`. No image is
    opened, so one that a list names in vain fails only when it is loaded.
    """
    entries: list[Entry] = []
    problems: list[str] = []
    unnamed = []
    for source in as_sources(sources):
        if isinstance(source, Entry):
            entries.append(replace(source, image=_absolute(source.image)))
        elif hasattr(source, "columns") or is_list(source):
            rows = _read_rows(source, [column], columns, problems)
            entries += (Entry(subject, image, more) for subject, (image,), more in rows)
        else:
            unnamed.append(source)
    entries += name_subjects(unnamed, subjects, problems)
    if landmarks:
        refs = with_landmarks([(column, e.subject, e.image) for e in entries], landmarks, problems)
        entries = [replace(entry, image=ref) for entry, ref in zip(entries, refs, strict=True)]
    refuse(problems)
    return entries


def read_sketch_rows(
    source: Location | pd.DataFrame, with_photos: bool, columns: ColumnNames = None
) -> tuple[list[tuple[ImageRef, ImageRef | None, dict[str, str]]], str]:
    """Read a list that needs only the column sketch: each row's sketch, photo and filled cells.

    Also returns the folder that its paths start from. `columns` are headers that it may have
    in place of the usual ones.
    """
    table, problems = read_table(source, ["sketch"], columns, ["subject", "photo"]), list[str]()
    sides = [side for side in SIDES[::-1] if side in table.columns][: 1 + with_photos]
    sketch, *photo = (_image_reader(table, side, alone=len(sides) == 1) for side in sides)

    def read(cells: list[str]) -> tuple[ImageRef, ImageRef | None, dict[str, str]]:
        named = zip(table.columns, cells, strict=False)
        more = {name: cell for name, cell in named if cell.lower() not in UNKNOWN}
        corners = parse_corners(more["sketch_corners"]) if "sketch_corners" in more else None
        image = replace(sketch(cells), corners=corners)
        return image, photo[0](cells) if photo and "photo" in more else None, more

    rows = list(_usable(table, read, problems))
    refuse(problems)
    return rows, table.folder


def as_sources(sources: Any) -> list[Any]:
    """Return None, one path, entry or data frame, or any collection of them, as a list."""
    single = isinstance(sources, str | os.PathLike | Entry) or hasattr(sources, "columns")
    return [sources] if single else [] if sources is None else list(sources)


def is_list(source: Location) -> bool:
    return os.fspath(source).lower().endswith(_LIST_SUFFIXES) and not is_folder(source)


def _absolute(image: ImageRef) -> ImageRef:
    return replace(image, path=resolve(image.path))


def _absolute_pair(pair: object) -> Pair:
    if not isinstance(pair, Pair):
        raise InputError(f"Give a CSV file, a data frame or Pair objects, not a list of {pair!r}.")
    return replace(pair, photo=_absolute(pair.photo), sketch=_absolute(pair.sketch))


def _read_rows(
    source: Any, sides: Sequence[str], columns: ColumnNames, problems: list[str]
) -> Iterator[tuple[str, list[ImageRef], dict[str, str]]]:
    """Yield each usable row's subject, images and metadata."""
    table = read_table(source, ["subject", *sides], columns)
    subject = table.columns.index("subject")
    readers = [_image_reader(table, side, alone=len(sides) == 1) for side in sides]
    further = [(name, i) for i, name in enumerate(table.columns) if name not in _NOT_METADATA]

    def read(cells: list[str]) -> tuple[str, list[ImageRef], dict[str, str]]:
        images = [reader(cells) for reader in readers]
        return _subject(cells[subject]), images, {name: cells[i] for name, i in further}

    return _usable(table, read, problems)


def _usable(table: ListTable, read: Callable[[list[str]], T], problems: list[str]) -> Iterator[T]:
    """Yield what `read` makes of each row, and add what is wrong with the others to `problems`."""
    number = None
    for number, cells in table.rows:
        try:
            if any(cells[len(table.columns) :]):
                raise InputError(
                    "there are more cells than columns. Put quotation marks around a cell that "
                    "has the separator in it."
                )
            yield read(cells)
        except InputError as error:
            problems.append(f"{table.name}, {table.unit} {number}: {error}")
    if number is None:
        problems.append(f"{table.name} has a header but no rows.")


def _subject(cell: str) -> str:
    if not cell:
        raise InputError("the subject is empty.")
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise InputError(
            f"the subject {cell} is a long number that a spreadsheet rounded, so different people "
            "may share it. Format the column as text and enter it again."
        )
    return unicodedata.normalize("NFC", cell)


def _image_reader(table: ListTable, side: str, alone: bool) -> Callable[[list[str]], ImageRef]:
    """Return what reads one side's image from a row. With one side, x and y need no prefix."""
    position = {name: i for i, name in enumerate(table.columns)}
    bare = not position.keys().isdisjoint(COORDINATES)
    if bare and not alone:
        raise InputError(f"{table.name}: start each landmark column with photo_ or sketch_.")
    names = COORDINATES if bare else [f"{side}_{name}" for name in COORDINATES]
    coordinates = [position[name] for name in names if name in position]
    if 0 < len(coordinates) < len(names):
        missing = ", ".join(name for name in names if name not in position)
        raise InputError(f"{table.name} has some landmark columns, but lacks {missing}.")
    path, choice = position[side], position.get(f"{side}_face")

    def read(cells: list[str]) -> ImageRef:
        if not cells[path] or "\0" in cells[path]:
            raise InputError(f"the {side} is not named.")
        numbers = [to_number(cells[i]) for i in coordinates if cells[i].lower() not in UNKNOWN]
        if 0 < len(numbers) < len(names):
            raise InputError(f"the {side} has only some of its landmarks. Give all six or none.")
        face = None if choice is None else _face(cells[choice])
        return ImageRef(
            as_stored(join(table.folder, cells[path])),
            to_points(numbers) if numbers else None,
            face,
        )

    return read


def _face(cell: str) -> int | None:
    if cell.lower() in UNKNOWN:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,3})([.,]0*)?", cell)):
        raise InputError(f"{cell!r} is not a face's number. They count from 1, left to right.")
    return int(match[1])
