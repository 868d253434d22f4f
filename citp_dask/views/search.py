"""Pages of search results: the view in a notebook, a widget's ranking, and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from citp_dask.version import __version__
from citp_dask.views import search_wording
from citp_dask.views.html import data_url, render
from citp_dask.views.search_pictures import jpeg

Page = Mapping[str, Any]  # a search's JSON, with its pictures added


def search_html(searches: Sequence[Page]) -> str:
    return _render("search_view.html", searches=searches)


def ranking_html(search: Page) -> str:
    return _render("search_ranking.html", search=search)


def report_html(searches: Sequence[Page], summary: str | None) -> str:
    """One page that needs no other file, and runs no script."""
    return _render("search_report.html", searches=searches, summary=summary, version=__version__)


def picture_url(image: np.ndarray | bytes) -> str:
    """A data URL of pixels, or of the bytes of a JPEG file."""
    return data_url(jpeg(image) if isinstance(image, np.ndarray) else image, "image/jpeg")


def _render(template: str, **context: Any) -> str:
    return render(template, words=search_wording, picture=picture_url, **context)
