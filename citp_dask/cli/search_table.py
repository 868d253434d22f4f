"""Searches as text for a terminal."""

from collections.abc import Sequence

from citp_dask.cli.terminal import one_line, table
from citp_dask.gallery.results import Search
from citp_dask.views.search_wording import LEADS_NOTICE, far_text, people_text, strangers_text


def search_text(searches: Sequence[Search]) -> str:
    """A table for each search, then the caution that holds for all."""
    return "\n\n".join([*map(_table, searches), LEADS_NOTICE])


def _table(search: Search) -> str:
    rows = [["Rank", "Subject", "Score", "FAR", "Strangers expected", ""]]
    for rank, one in enumerate(search.candidates, 1):
        metadata = [f"{name}={value}" for name, value in one.record.metadata.items() if value]
        bound = one.far_is_bound
        figures = far_text(one.far, bound), strangers_text(one.expected_strangers, bound)
        rows.append(
            [str(rank), one.record.subject, f"{one.score:.3f}", *figures, "  ".join(metadata)]
        )
    coverage = search.coverage
    lines = [
        one_line(search.probe),
        people_text(coverage.searched, coverage.filtered_out, coverage.failed_to_enroll),
        *table(rows if search.candidates else [], "><>>><", gap=2),
    ]
    return "\n".join(lines + [one for one in search.cautions if one not in coverage.warnings])
