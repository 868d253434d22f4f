"""CSV files as spreadsheets and people write them, and as spreadsheets can safely open them."""

from __future__ import annotations

import csv
import io
import itertools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from citp_dask.errors import InputError
from citp_dask.inputs.files import read_text
from citp_dask.storage.outputs import open_output
from citp_dask.storage.stores import Location, resolve

if TYPE_CHECKING:
    import pandas as pd

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_TITLE_LINES = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """Rows of text. Each has its number for messages, and at least a cell for each column."""

    name: str
    unit: str  # what the numbers count: "line" or "row"
    folder: str  # what paths in it are relative to
    columns: list[str]
    rows: Iterable[Row]


def read_table(source: Location | pd.DataFrame, required: Sequence[str]) -> Table:
    """Read a file or data frame that has the required columns. Its rows can be read once."""
    read = _from_file if isinstance(source, str | os.PathLike) else _from_frame
    table = read(source, required)
    for name, count in Counter(table.columns).items():
        if name and count > 1:
            raise InputError(f"{table.name} has {count} columns called {name}. Rename one.")
    return table


def column_name(text: str) -> str:
    """Return a column's name as it is compared and stored: "Eye Colour" is eye_colour."""
    return re.sub(r"[\s_-]+", "_", text.strip().lstrip("#\ufeff").strip()).lower()


def write_csv(frame: pd.DataFrame, path: Location) -> None:
    """Write a data frame, without its index, so that a spreadsheet takes no text for a formula."""
    safe = frame.rename(columns=as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, frame.iloc[:, position].map(as_text))
    # Excel needs the byte-order mark to read accents.
    with open_output(path, "utf-8-sig") as file:
        safe.to_csv(file, index=False, lineterminator="\r\n")


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def _from_file(source: Any, required: Sequence[str]) -> Table:
    path = resolve(source)
    if path.lower().endswith(WORKBOOK_SUFFIXES):
        raise InputError(f'{source} is a workbook. Save its sheet as "CSV UTF-8".')
    lines = io.StringIO(read_text(path), newline="")
    nearest: list[str] = []
    # The header is the first line that has the required names, whatever parts them.
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            columns = [column_name(cell) for cell in cells]
            if set(required) <= set(columns):
                rows = _rows(source, lines, delimiter, number, columns)
                return Table(str(source), "line", posixpath.dirname(path), columns, rows)
            nearest = max(nearest, columns, key=lambda c: (len(set(required) & set(c)), len(c)))
    raise _no_header(str(source), required, nearest)


def _rows(
    source: Location, lines: Iterable[str], delimiter: str, above: int, columns: list[str]
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        for row in reader:
            cells = [_unescaped(cell) if cell[:1] in "='" else cell for cell in map(str.strip, row)]
            if any(cells) and not _is_header(cells, columns):
                yield number, cells + [""] * (len(columns) - len(cells))
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: a quotation mark is out of place or never closed ({error})."
        ) from error


def _is_header(cells: list[str], columns: list[str]) -> bool:
    """Whether a row repeats the header, as in lists that were joined."""
    first = cells[0].lstrip("\ufeff")[:1].lower()
    return first == columns[0][:1] and all(map(str.__eq__, map(column_name, cells), columns))


def _unescaped(cell: str) -> str:
    """Undo the two ways of keeping a cell as text: ="007" and a leading apostrophe."""
    if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return cell[2:-1]
    return cell[1:] if as_text(cell[1:]) == cell else cell


def _from_frame(frame: Any, required: Sequence[str]) -> Table:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    columns = [column_name(str(name)) for name in frame.columns]
    if not set(required) <= set(columns):
        raise _no_header("The data frame", required, columns)
    values = frame.astype(object).where(frame.notna(), "").to_numpy()
    rows = enumerate([str(value).strip() for value in row] for row in values)
    return Table("The data frame", "row", os.getcwd(), columns, (r for r in rows if any(r[1])))


def _no_header(name: str, required: Sequence[str], found: Sequence[str]) -> InputError:
    missing = ", ".join(column for column in required if column not in found)
    seen = f"has {', '.join(found)[:200]!r} and lacks {missing}" if any(found) else "is empty"
    return InputError(f"{name} needs a header with the columns {', '.join(required)}. It {seen}.")
