"""Evaluations and studies as text for a terminal."""

import pandas as pd
import xarray as xr

from citp_dask.cli.terminal import one_line, table
from citp_dask.views.evaluation import headline, notices, tables


def evaluation_text(result: xr.Dataset, brief: bool = False) -> str:
    """The headline and the tables, or only the first of them."""
    shown = list(tables(result).items())[: 1 if brief else None]
    titled = [titled_table(title, cells) for title, cells in shown]
    return "\n\n".join([headline(result), *notices(result), *titled])


def titled_table(title: str, cells: pd.DataFrame) -> str:
    lines = table([list(cells.columns), *cells.to_numpy().tolist()])
    return "\n  ".join([one_line(title), *lines])
