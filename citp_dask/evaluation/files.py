"""The files that an evaluation writes, and reading a saved result."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
            with open_output(self.output) as draft, _HdfFile(draft.name, "r+") as file:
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


class _HdfFile(io.FileIO):
    """Keeps a failed write to itself until the end, since HDF5 crashes the process after one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._deferring():
            while rest:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._deferring():
            return super().truncate(size)
        return size or 0

    def __exit__(self, *error: Any) -> None:
        self.close()
        if self.failure:
            raise self.failure

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
