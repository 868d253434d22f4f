"""Tables as spreadsheets and people write them, and as spreadsheets can safely open them."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from citp_dask.config import SIDES
from citp_dask.errors import InputError
from citp_dask.inputs.files import read_text
from citp_dask.inputs.workbooks import WORKBOOK_SUFFIXES, read_sheets
from citp_dask.storage.outputs import open_output
from citp_dask.storage.paths import Location, parent, resolve

if TYPE_CHECKING:
    import pandas as pd

_DELIMITERS = ",;\t|"
_TITLE_LINES = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

Row = tuple[int, list[str]]
# The header of the "subject", "photo" or "sketch" column; several where lists differ.
ColumnNames = Mapping[str, str | Sequence[str]] | None

# What a cell holds where nobody knew the value, in lower case.
UNKNOWN = frozenset(
    {"", "-", "--", "---", "\u2013", "\u2014", ".", "?", "u", "unk", "unkn", "unknown", "xxx"}
    | {"not known", "not recorded", "not stated", "not given", "not available", "unspecified"}
    | {"missing", "tbd", "na", "n/a", "n.a.", "n/k", "#n/a", "<na>", "nan", "nat", "null", "none"}
    | {"\\n", "#value!", "#ref!", "#name?", "#div/0!", "#num!", "#null!"}
)


@dataclass(frozen=True)
class ListTable:
    """Rows of text. Each has its number for messages, and at least a cell for each column."""

    name: str
    unit: str  # what the numbers count: "line" or "row"
    folder: str  # what paths in it are relative to
    columns: list[str]
    rows: Iterable[Row]


def read_table(
    source: Location | pd.DataFrame,
    required: Sequence[str],
    names: ColumnNames = None,
    optional: Sequence[str] = (),
) -> ListTable:
    """Read a file or data frame that has the required columns. Its rows can be read once.

    `names` says what the table calls them. They come back under their usual names. A table with
    `optional` columns only borrows `names` from another, so the usual ones serve too.
    """
    wanted = _Wanted.of(required, names, optional)
    if not isinstance(source, str | os.PathLike):
        table = _from_frame(source, wanted)
    elif resolve(source).lower().endswith(WORKBOOK_SUFFIXES):
        table = _from_workbook(source, wanted)
    else:
        table = _from_text(source, wanted)
    for name, count in Counter(table.columns).items():
        if name and count > 1:
            raise InputError(f"{table.name} has {count} columns called {name}. Rename one.")
    return replace(table, columns=wanted.renamed(table.columns))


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


@dataclass(frozen=True)
class _Wanted:
    """For each required column, the names that it may have. The first one found counts."""

    names: dict[str, list[str]]
    optional: dict[str, list[str]]

    @classmethod
    def of(cls, required: Sequence[str], given: ColumnNames, optional: Sequence[str]) -> _Wanted:
        given = given or {}
        if not isinstance(given, Mapping) or given.keys() - {"subject", *SIDES}:
            raise InputError(
                f'`columns` maps subject, photo or sketch to a header, as in {{"subject": "SID"}}, '
                f"and cannot be {given!r}."
            )
        names = {}
        for usual in (*required, *optional):
            own = given.get(usual) or usual
            names[usual] = [column_name(name) for name in ([own] if isinstance(own, str) else own)]
            if optional and usual not in names[usual]:
                names[usual].append(usual)
        return cls(*({usual: names[usual] for usual in each} for each in (required, optional)))

    def missing(self, header: Sequence[str]) -> list[str]:
        return [usual for usual, names in self.names.items() if set(names).isdisjoint(header)]

    def renamed(self, header: list[str]) -> list[str]:
        present = self.names | {u: n for u, n in self.optional.items() if set(n) & set(header)}
        found = {next(n for n in names if n in header): usual for usual, names in present.items()}
        if len(found) < len(present):
            raise InputError(f"The {' and '.join(present)} need a column each.")
        # Beside a chosen column, one that has its usual name is metadata.
        return [found.get(n) or (f"listed_{n}" if n in present else n) for n in header]

    def refusal(self, name: str, headers: Iterable[list[str]]) -> InputError:
        """The error for a table in which none of these lines is the header."""
        nearest = max(headers, key=lambda h: (-len(self.missing(h)), len(h)), default=[])
        shown = {usual: " or ".join(names) for usual, names in self.names.items()}
        start = f"{name} needs a header with the columns {', '.join(shown.values())}."
        if not any(nearest):
            return InputError(f"{start} It is empty.")
        missing = self.missing(nearest)
        options = " and ".join(f"--{usual}-column" for usual in missing)
        advice = f"Say which to use with {options} (columns= in Python)."
        return InputError(
            f"{start} It has {', '.join(nearest)[:200]!r} and lacks "
            f"{', '.join(shown[usual] for usual in missing)}. "
            + ("Rename the column that holds them." if self.optional else advice)
        )


def _from_text(source: Location, wanted: _Wanted) -> ListTable:
    path = resolve(source)
    lines = io.StringIO(read_text(path), newline="")
    tried = []
    # The header is the first line that has the required names, whatever parts them.
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            columns = [column_name(cell) for cell in cells]
            if not wanted.missing(columns):
                rows = _filled(_rows(source, lines, delimiter, number), columns)
                return ListTable(str(source), "line", parent(path), columns, rows)
            tried.append(columns)
    raise wanted.refusal(str(source), tried)


def _from_workbook(source: Location, wanted: _Wanted) -> ListTable:
    path, tables, tried = resolve(source), {}, []
    for title, sheet in read_sheets(path).items():
        rows = enumerate(sheet, 1)
        for _, cells in itertools.islice(rows, _TITLE_LINES):
            columns = [column_name(cell) for cell in cells]
            if not wanted.missing(columns):
                name = f"{source}, sheet {title}"
                tables[title] = ListTable(
                    name, "row", parent(path), columns, _filled(rows, columns)
                )
                break
            tried.append(columns)
    if not tables:
        raise wanted.refusal(str(source), tried)
    if len(tables) > 1:
        raise InputError(
            f"{source} has a list on each of the sheets {', '.join(tables)}. Hide all but one, or "
            "save each as a file of its own."
        )
    return tables.popitem()[1]


def _filled(rows: Iterable[Row], columns: list[str]) -> Iterator[Row]:
    """The rows that hold a record, each with a cell for every column."""
    for number, cells in rows:
        if any(cells) and not _is_header(cells, columns):
            yield number, cells + [""] * (len(columns) - len(cells))


def _rows(source: Location, lines: Iterable[str], delimiter: str, above: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        for row in reader:
            cells = [_unescaped(cell) if cell[:1] in "='" else cell for cell in map(str.strip, row)]
            yield number, cells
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


def _from_frame(frame: Any, wanted: _Wanted) -> ListTable:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    columns = [column_name(str(name)) for name in frame.columns]
    if wanted.missing(columns):
        raise wanted.refusal("The data frame", [columns])
    values = frame.astype(object).where(frame.notna(), "").to_numpy()
    rows = enumerate([str(value).strip() for value in row] for row in values)
    return ListTable("The data frame", "row", resolve("."), columns, (r for r in rows if any(r[1])))
