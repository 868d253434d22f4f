"""A study's output folder: its Dataset, tables and plots."""

import xarray as xr

from citp_dask.errors import InputError
from citp_dask.inputs.tables import write_csv
from citp_dask.storage.outputs import check_outputs, open_output, write_page
from citp_dask.storage.publishing import check_target
from citp_dask.storage.stores import delete, is_vacant, kind_of, mark, open_group
from citp_dask.studies.results import split_table, summary_table
from citp_dask.views import studies
from citp_dask.views.study_tables import as_latex, split_cells, summary_cells

KIND, VERSION = "study", 1
STORE = "results.zarr"
FILES = (
    *(f"{table}.{suffix}" for table in ("summary", "splits") for suffix in ("csv", "tex")),
    *(f"{plot}.{suffix}" for plot in ("roc", "cmc", "sweeps") for suffix in ("png", "pdf")),
)


def earlier_result(folder: str, key: str, overwrite: bool) -> xr.Dataset | None:
    """The finished result of the job `key`. Refuses a folder where anything else would be lost."""
    store = f"{folder}/{STORE}"
    check_outputs([f"{folder}/{name}" for name in FILES], [])
    check_target(store, KIND)
    if overwrite:
        return None
    if kind_of(store) == KIND:
        group = open_group(store)
        if group.attrs["job"] != key:
            raise InputError(
                f"{folder} holds the results of a different study. Choose another folder, or "
                "replace them with --overwrite (overwrite=True in Python)."
            )
        return xr.open_zarr(group.store, consolidated=False, chunks=None).load()
    if is_vacant(store) and (taken := [n for n in FILES if not is_vacant(f"{folder}/{n}")]):
        raise InputError(f"{folder} has a {taken[0]} that is not a study's. Choose another folder.")
    return None


def write_results(result: xr.Dataset, folder: str) -> None:
    """The store is marked last, so a folder with a finished store has all its files."""
    group = open_group(f"{folder}/{STORE}", "w", {"citp_format": f"unfinished {KIND}"})
    for name in FILES:
        delete(f"{folder}/{name}")
    result.assign_attrs(group.attrs).to_zarr(group.store, mode="a", consolidated=False)
    for name, table, cells in (
        ("summary", summary_table(result), summary_cells),
        ("splits", split_table(result), split_cells),
    ):
        write_csv(table.round(6), f"{folder}/{name}.csv")
        write_page(f"{folder}/{name}.tex", as_latex(cells(table)))
    for name, figure in studies.figures(result).items():
        for suffix in ("png", "pdf"):
            with open_output(f"{folder}/{name}.{suffix}") as file:
                figure.savefig(file, format=suffix)
    mark(open_group(f"{folder}/{STORE}", "r+"), KIND, VERSION)
