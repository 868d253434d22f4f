"""The files that an evaluation writes, and reading a saved result."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import xarray as xr

from citp_dask.errors import InputError
from citp_dask.evaluation.bob_files import write_scores
from citp_dask.storage.outputs import check_outputs, open_output, write_page
from citp_dask.storage.stores import Location, filesystem


class Outputs(NamedTuple):
    """Where to write a score file, a page and a NetCDF file. None is one that is not wanted."""

    scores: Location | None
    report: Location | None
    output: Location | None

    def check(self, inputs: Iterable[Location]) -> None:
        check_outputs(self, inputs)

    def write(self, result: xr.Dataset, **page: Any) -> None:
        """`page` goes to `evaluation_page`."""
        if self.output is not None:
            # HDF5 reads back what it has written, so the draft is opened for both.
            with open_output(self.output) as draft, open(draft.name, "r+b") as file:
                result.to_netcdf(file, engine="h5netcdf")
        if self.scores is not None:
            write_scores(result, self.scores)
        if self.report is not None:
            from citp_dask.views.evaluation_page import evaluation_page  # It is slow to import.

            write_page(self.report, evaluation_page(result, **page))


def read_result(location: Location) -> xr.Dataset:
    """A result that was saved as NetCDF, without its matrices."""
    fs, path = filesystem(location)
    if not fs.isfile(path):
        raise InputError(f"{location}: there is no such file.")
    with fs.open(path) as file:
        try:
            return xr.load_dataset(file, drop_variables=["score", "is_impostor"])
        except (ValueError, OSError) as error:
            raise InputError(
                f"{location} is not a whole NetCDF file. Save a result with --output."
            ) from error
