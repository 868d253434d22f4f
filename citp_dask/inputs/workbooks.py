"""Excel workbooks, with each cell as text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any

from citp_dask.errors import InputError
from citp_dask.inputs.files import read_file
from citp_dask.storage.paths import Location

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
WORKBOOK_SUFFIXES = (*EXCEL_SUFFIXES, ".xls", ".xlsb", ".ods", ".numbers")
# Excel keeps fifteen digits of a number, and turns the rest into zeros.
_EXACT_BELOW = 1e15


def read_sheets(path: Location) -> dict[str, Iterator[list[str]]]:
    """Return the rows of each sheet that is not hidden, by its name. A formula gives its value."""
    import openpyxl

    if not str(path).lower().endswith(EXCEL_SUFFIXES):
        raise InputError(f'{path} is a workbook of another kind. Save it as .xlsx or "CSV UTF-8".')
    data = io.BytesIO(read_file(path))
    with _explained(path), warnings.catch_warnings(action="ignore"):  # of styles that it drops
        book = openpyxl.load_workbook(data, read_only=True, data_only=True)
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _rows(path, sheet) for sheet in shown}


def _rows(path: Location, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some exporters state too small a size, which would cut rows off.
    with _explained(path), warnings.catch_warnings(action="ignore"):
        rows = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    yield from rows


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value).strip()
    if abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    # The number 12 in the format 00000 is the subject 00012.
    width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 1
    return f"{value:0{width}.15g}"


@contextmanager
def _explained(path: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its zip, XML and style readers each have their own kinds.
        raise InputError(
            f"{path} is damaged, has a password, or is not an Excel workbook ({error}). Save it "
            'again as .xlsx or "CSV UTF-8".'
        ) from error
