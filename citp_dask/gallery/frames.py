"""Search results and listings as pandas objects."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from citp_dask.gallery.results import Searches
from citp_dask.gallery.store.records import Record

MATCH_COLUMNS = [
    *("probe", "rank", "subject", "score", "far", "far_is_bound", "expected_strangers", "photo")
]


class SearchResult(pd.DataFrame):
    """A row for each candidate, which a notebook shows with the faces.

    `searches` has what does not fit in rows, such as how many people were searched. Frames derived
    from this one are plain DataFrames.
    """

    _metadata = ["searches"]  # noqa: RUF012 (pandas' own way to declare an attribute)
    searches: Searches

    @property
    def skipped(self) -> Mapping[str, str]:
        """For each sketch that was not searched, the cause."""
        return self.searches.skipped

    def _repr_html_(self) -> str:
        from citp_dask.gallery.report import notebook_view

        return notebook_view(self.searches)


def search_frame(searches: Searches) -> SearchResult:
    rows = (
        {"probe": search.probe, "rank": rank, **candidate.to_dict()}
        for search in searches
        for rank, candidate in enumerate(search.candidates, 1)
    )
    result = SearchResult(_frame(rows, MATCH_COLUMNS))
    result.searches = searches
    return result


def photo_frame(records: Iterable[Record]) -> pd.DataFrame:
    rows = (
        {"subject": one.subject, "photo": one.image.path, "metadata": one.metadata}
        for one in records
    )
    return _frame(rows, ["subject", "photo"]).sort_values(["subject", "photo"], ignore_index=True)


def skipped_frame(records: Iterable[Record]) -> pd.DataFrame:
    unknown = "citp-dask 0.1 did not record the cause."
    rows = sorted((one.subject, one.image.path, one.cause or unknown) for one in records)
    return pd.DataFrame(rows, columns=["subject", "photo", "cause"])


def _frame(rows: Iterable[Mapping[str, Any]], columns: list[str]) -> pd.DataFrame:
    """The columns, then the metadata, which must not overwrite a column of the same name."""
    flat = [
        {name: row[name] for name in columns}
        | {f"metadata_{k}" if k in columns else k: value for k, value in row["metadata"].items()}
        for row in rows
    ]
    return pd.DataFrame(flat, columns=None if flat else columns)
