"""Another matcher's scores, from a data frame or a file, as one labelled matrix."""

import csv
import gzip
import logging
import struct
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import IO, Any

import numpy as np
import pandas as pd

from citp_dask.errors import InputError
from citp_dask.evaluation.bob_files import DISTRACTOR, OLD_COLUMNS, REQUIRED, unmarked
from citp_dask.inputs.tables import column_name
from citp_dask.metrics.blocks import row_blocks
from citp_dask.storage.stores import Location, filesystem

logger = logging.getLogger(__name__)

# Row numbers, column numbers and their scores, which broadcast against each other.
Cells = tuple[np.ndarray, np.ndarray, np.ndarray]

_CELL = np.dtype([("row", "<i4"), ("column", "<i4"), ("score", "<f8")])
_CELLS_AT_ONCE = 2**16
_NO_SCORE = {"", "na", "n/a", "#n/a", "none", "null"}


@dataclass(frozen=True)
class ScoreTable:
    """Labels as they were given, and the scores a part at a time. The parts can be read once."""

    probe_subjects: list[str]
    reference_subjects: list[str]  # A subject may have several columns.
    probes: list[str] | None
    groups: list[str] | None
    cells: Iterable[Cells]

    def people(self, distractors: Collection[str]) -> tuple[list[str], list[str]]:
        """The gallery's test subjects, and its distractors."""
        probed, people = set(self.probe_subjects), dict.fromkeys(self.reference_subjects)
        if "" in probed or "" in people:
            raise InputError("A row or a column of the scores has no subject.")
        if wrong := [name for name in distractors if name in probed or name not in people]:
            raise InputError(f"{wrong[0]} is no distractor: that takes a column, and no probe.")
        _check_spelling(probed - people.keys(), people.keys() - probed)
        strangers = {*distractors, *filter(DISTRACTOR.match, people.keys() - probed)}
        return [p for p in people if p not in strangers], [p for p in people if p in strangers]

    def matrix(self, people: Sequence[str], distances: bool) -> np.ndarray:
        """Each probe's best score with each of the people; NaN where it has none."""
        targets = pd.Index(people, object).get_indexer(self.reference_subjects)
        shape = len(self.probe_subjects), len(people)
        scores = np.full(shape[0] * shape[1], np.nan)
        for rows, columns, values in self.cells:
            places = rows.astype(int) * len(people) + targets[columns]
            np.fmax.at(scores, places.ravel(), (-values if distances else values).ravel())
        return scores.reshape(shape)


@contextmanager
def open_scores(source: Location | pd.DataFrame, by: str | None) -> Iterator[ScoreTable]:
    """A matrix, or a list of comparisons as bob writes them. `by` names a column of groups."""
    if isinstance(source, pd.DataFrame) and not set(REQUIRED) <= set(source.columns):
        yield _from_frame(source, by)
        return
    # The matrix's size is known only at the end of the list, so its cells wait on disk.
    with tempfile.TemporaryFile() as spool:
        if isinstance(source, pd.DataFrame):
            rows = ([label(cell) for cell in row] for row in source.itertuples(index=False))
            yield _from_list(list(map(label, source.columns)), rows, _number, by, spool)
        else:
            yield _from_file(source, by, spool)


def label(value: Any) -> str:
    """A subject as text, so that 7, 7.0 and "7" are one person. A missing value is empty."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value).strip()


def _from_frame(frame: pd.DataFrame, by: str | None) -> ScoreTable:
    if frame.columns.nlevels > 1:
        raise InputError("The columns of the scores need one label each: the subject.")
    if inside := [c for c in frame.columns if c == "subject" or (by is not None and c == by)]:
        frame = frame.set_index(inside, append="subject" not in inside)
    names = [column_name(str(name)) for name in frame.index.names]
    if len(names) > 1 and "subject" not in names:
        # Without a level of that name, the subjects are the one level that has no other use.
        others = [i for i, name in enumerate(names) if name not in ("probe", column_name(by or ""))]
        if len(others) != 1:
            raise InputError(
                "The rows of the scores have several labels. Name one of them subject."
            )
        names[others[0]] = "subject"

    def level(number: int) -> list[str]:
        return list(map(label, frame.index.get_level_values(number)))

    def cells() -> Iterator[Cells]:
        for rows in row_blocks(frame):
            try:
                values = frame.iloc[rows].to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"The scores must be numbers, with the subjects as labels ({error})."
                ) from error
            yield np.arange(len(frame))[rows, None], np.arange(frame.shape[1]), values

    return ScoreTable(
        level(names.index("subject") if len(names) > 1 else 0),
        list(map(label, frame.columns)),
        level(names.index("probe")) if len(names) > 1 and "probe" in names else None,
        None if by is None else level(_group_column(names, by)),
        cells(),
    )


def _from_file(source: Location, by: str | None, spool: IO[bytes]) -> ScoreTable:
    fs, path = filesystem(source)
    if not fs.isfile(path):
        raise InputError(f"{source}: there is no such file.")
    reader = csv.reader([])
    try:
        with fs.open(path, "r", encoding="utf-8-sig", newline="", compression="infer") as file:
            first = file.readline()
            delimiter = max(",;\t", key=first.count) if set(first) & set(",;\t") else " "
            reader = csv.reader(chain([first], file), delimiter=delimiter, skipinitialspace=True)
            rows: Iterator[list[str]] = (row for row in reader if any(row))
            header = next(rows, [])
            if delimiter == " " and len(header) in OLD_COLUMNS:
                header, rows = OLD_COLUMNS[len(header)], chain([header], rows)
            elif delimiter == " ":
                raise ValueError("this starts neither a matrix in CSV nor a bob score file")
            # Where semicolons part the cells, a comma is the decimal mark.
            number = (lambda text: _number(text.replace(",", "."))) if delimiter == ";" else _number
            rows = (_of_length(row, len(header)) for row in rows if row != header)
            is_list = {"score", "probe_subject_id"} & set(map(column_name, header))
            return (_from_list if is_list else _from_matrix)(header, rows, number, by, spool)
    except UnicodeDecodeError as error:
        raise InputError(f'{source} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except InputError:
        raise
    except (ValueError, EOFError, gzip.BadGzipFile, csv.Error) as error:
        raise InputError(f"{source}, line {max(reader.line_num, 1)}: {error}.") from error


def _from_list(
    header: list[str],
    rows: Iterable[list[str]],
    number: Callable[[str], float],
    by: str | None,
    spool: IO[bytes],
) -> ScoreTable:
    names = list(map(column_name, header))
    ids = [names.index(name) for name in ("probe_key", "probe_template_id") if name in names]
    if not (ids and set(REQUIRED) <= set(names)):
        raise InputError(
            f"A list of comparisons needs the columns {', '.join(REQUIRED)}, and "
            f"probe_template_id or probe_key. This one has {', '.join(names)[:200]}."
        )
    subject, reference, score = map(names.index, REQUIRED)
    group = subject if by is None else _group_column(names, by)
    probe_of, pack = itemgetter(subject, group, *ids), struct.Struct("<iid").pack
    probes: dict[tuple[str, ...], int] = {}
    references: dict[str, int] = {}
    for cells in rows:
        row = probes.setdefault(probe_of(cells), len(probes))
        column = references.setdefault(cells[reference], len(references))
        spool.write(pack(row, column, number(cells[score])))
    if (missing := len(probes) * len(references) - spool.tell() // _CELL.itemsize) > 0:
        logger.warning("Comparisons that are not in the list, and count as failed: %d.", missing)
    subjects, groups, keys = ([unmarked(probe[i]) for probe in probes] for i in range(3))
    # Keys that only count the probes do not name them.
    named = "probe_key" in names and keys != list(map(str, range(len(keys))))
    return ScoreTable(
        subjects,
        list(map(unmarked, references)),
        keys if named else None,
        None if by is None else groups,
        _spooled(spool),
    )


def _from_matrix(
    header: list[str],
    rows: Iterable[list[str]],
    number: Callable[[str], float],
    by: str | None,
    spool: IO[bytes],
) -> ScoreTable:
    """The header has the references' subjects, and the first column the probes'."""
    group = 0 if by is None else _group_column(list(map(column_name, header)), by)
    blank = [i for i in range(1, len(header)) if not header[i].strip()]
    columns = [i for i in range(1, len(header)) if i != group and header[i].strip()]
    line = np.zeros(len(columns), _CELL)
    line["column"] = np.arange(len(columns))
    subjects: list[str] = []
    groups: list[str] = []
    for cells in rows:
        if any(cells[i].strip() for i in blank):
            raise ValueError("it has a score in a column that has no subject")
        line["row"], line["score"] = len(subjects), [number(cells[i]) for i in columns]
        spool.write(line.tobytes())
        subjects.append(unmarked(cells[0]))
        groups.append(unmarked(cells[group]))
    references = [unmarked(header[i]) for i in columns]
    return ScoreTable(subjects, references, None, None if by is None else groups, _spooled(spool))


def _spooled(spool: IO[bytes]) -> Iterator[Cells]:
    spool.seek(0)
    while data := spool.read(_CELLS_AT_ONCE * _CELL.itemsize):
        cells = np.frombuffer(data, _CELL)
        yield cells["row"], cells["column"], cells["score"]


def _of_length(cells: list[str], length: int) -> list[str]:
    if len(cells) != length:
        raise ValueError(f"it has {len(cells)} cells, and the first line has {length}")
    return cells


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        if text.strip().lower() in _NO_SCORE:
            return np.nan
        raise ValueError(f"{text[:40]!r} is not a score") from None


def _group_column(names: list[str], by: str) -> int:
    for name in (column_name(by), column_name(f"probe_{by}")):
        if name in names:
            return names.index(name)
    raise InputError(f"The scores have no column {by} to break the results down by.")


def _check_spelling(probes: Collection[str], references: Collection[str]) -> None:
    """Refuse a probe and a reference that fail to meet only by their zeros or their case.

    Spreadsheets and pandas read a first column's 007 as 7, but leave it alone in the header.
    """
    spelled = {name.casefold().lstrip("0"): name for name in references}
    for name in sorted(probes):
        if other := spelled.get(name.casefold().lstrip("0")):
            raise InputError(
                f"A probe is of subject {name}, and a reference of subject {other}. If they are "
                "one person, spell them alike (in pandas, read the labels as text). If not, "
                "rename one."
            )
