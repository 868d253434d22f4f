"""The photos that an enrolment is given."""

import os
from dataclasses import dataclass
from typing import Any

from citp_dask.inputs.files import is_folder
from citp_dask.inputs.images import IMAGE_SUFFIXES
from citp_dask.inputs.lists import as_sources, read_entries
from citp_dask.inputs.records import Entry
from citp_dask.inputs.tables import ColumnNames


@dataclass(frozen=True)
class Listing:
    """`named_by_files`: neither a list nor a pattern says that equal names are one person."""

    entries: list[Entry]
    named_by_files: bool


def read_sources(
    sources: Any, subjects: str = "stem", landmarks: Any = None, columns: ColumnNames = None
) -> Listing:
    if isinstance(sources, Listing):
        return sources
    sources = as_sources(sources)
    entries = read_entries(sources, subjects=subjects, landmarks=landmarks, columns=columns)
    paths = (os.fspath(source) for source in sources if isinstance(source, str | os.PathLike))
    has_files = any(path.lower().endswith(IMAGE_SUFFIXES) or is_folder(path) for path in paths)
    return Listing(entries, has_files and subjects in ("stem", "folder", "path"))
