"""A study's output folder: its Dataset, tables and plots."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import xarray as xr
import zarr

from citp_dask.errors import InputError
from citp_dask.inputs.files import read_file
from citp_dask.inputs.tables import write_csv
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.deleting import delete_file
from citp_dask.storage.outputs import check_outputs, open_output, write_page
from citp_dask.storage.publishing import check_dataset_target, publish_dataset
from citp_dask.storage.stores import is_vacant, kind_of, mark, marks, open_group
from citp_dask.studies.results import difference_table, split_table, summary_table
from citp_dask.studies.split_lists import LIST_NAME
from citp_dask.views import studies
from citp_dask.views.study_tables import as_latex, difference_cells, split_cells, summary_cells

logger = logging.getLogger(__name__)

KIND, VERSION = "study", 1
STORE = "results.zarr"
TABLES = {
    "summary": (summary_table, summary_cells),
    "splits": (split_table, split_cells),
    "differences": (difference_table, difference_cells),
}
_STORE_ATTRIBUTES = (*marks(KIND, VERSION), "arrays", "files")
FILES = (
    *(f"{table}.{suffix}" for table in TABLES for suffix in ("csv", "tex")),
    *(f"{plot}.{suffix}" for plot in ("roc", "cmc", "sweeps") for suffix in ("png", "pdf")),
)


def earlier_result(
    folder: str, key: str, against: str, overwrite: bool, lists: Iterable[str]
) -> xr.Dataset | None:
    """The finished result of the job `key`. Refuses a folder where anything else would be lost.

    If its differences were taken against another configuration, the tables are written again.
    """
    store = f"{folder}/{STORE}"
    names = [*FILES, *lists]
    check_outputs([f"{folder}/{name}" for name in names], [])
    check_dataset_target(store, KIND)
    if kind_of(store) == KIND and not overwrite:
        group = open_group(store)
        if group.attrs.get("job") != key:
            raise InputError(
                f"{folder} holds the results of a different study. Choose another folder, or "
                "replace them with --overwrite (overwrite=True in Python)."
            )
        if "against" in group.attrs:  # Otherwise it is from citp-dask 0.1, and is made again.
            result = _read(store, group)
            kept = {name: v for name, v in result.attrs.items() if name not in _STORE_ATTRIBUTES}
            result = result.drop_encoding().drop_attrs(deep=False).assign_attrs(kept)
            if result.against != against:
                result.attrs["against"] = against
                write_results(result, folder, {})
            return result
    own = _own_files(store)
    if taken := [n for n in names if n not in own and not is_vacant(f"{folder}/{n}")]:
        raise InputError(f"{folder} has a {taken[0]} that is not a study's. Choose another folder.")
    return None


def write_results(result: xr.Dataset, folder: str, lists: Mapping[str, pd.DataFrame]) -> None:
    """The store is marked last, so a folder with a finished store has all its files."""
    store, figures = f"{folder}/{STORE}", studies.figures(result)
    tables = [n for n in TABLES if n != "differences" or result.sizes["configuration"] > 1]
    names = [name for name in FILES if name.partition(".")[0] in (*tables, *figures)]
    names += lists
    earlier = _own_files(store)
    # An earlier draw's lists give way only to a new draw: they may be this study's input.
    kept = {name: sha for name, sha in earlier.items() if LIST_NAME.fullmatch(name) and not lists}

    def write(group: zarr.Group) -> None:
        listed = result.assign_attrs(files=json.dumps(earlier | dict.fromkeys(names, "")))
        listed.to_zarr(group.store, mode="a", consolidated=False)

    publish_dataset(store, KIND, VERSION, write, finished=False)
    for name in tables:
        tabulate, cells = TABLES[name]
        table = tabulate(result)
        rounded = table.round(dict.fromkeys(table.columns.difference(["p_value"]), 6))
        write_csv(rounded, f"{folder}/{name}.csv")
        write_page(f"{folder}/{name}.tex", as_latex(cells(table)))
    for name, rows in lists.items():
        write_csv(rows, f"{folder}/{name}")
    for name, figure in figures.items():
        for suffix in ("png", "pdf"):
            with open_output(f"{folder}/{name}.{suffix}") as file:
                figure.savefig(file, format=suffix)
    for name in {n for n in earlier if n in FILES or LIST_NAME.fullmatch(n)} - {*names, *kept}:
        if is_vacant(path := f"{folder}/{name}") or _sha256(path) == earlier[name]:
            delete_file(path)
        else:
            logger.warning("%s is not of this study. It may have been edited, so it stays.", path)
    files = kept | {name: _sha256(f"{folder}/{name}") for name in names}
    mark(open_group(store, "r+"), KIND, VERSION, files=json.dumps(files))


def _read(store: str, group: zarr.Group) -> xr.Dataset:
    try:
        result = xr.open_zarr(group.store, consolidated=False, chunks=None).load()
        if missing := set(result.attrs["arrays"]) - set(result.variables):
            raise ValueError(f"it lacks {min(missing)}")
    except (*METADATA_ERRORS, RuntimeError) as error:
        raise DamagedStoreError(
            f"{store} is damaged ({error}). Replace it with --overwrite (overwrite=True in Python)."
        ) from error
    return result


def _own_files(store: str) -> dict[str, str]:
    """The files that a study wrote beside this store, each with its SHA-256 if that is known."""
    if kind_of(store) is None:
        return {}
    attributes: Any = open_group(store).attrs
    if "files" in attributes:
        return json.loads(attributes["files"])  # It is text, so that the store converts to NetCDF.
    # citp-dask 0.1 listed no files. A store with no job was stopped before it had written any.
    names = [name for name in FILES if not name.startswith("differences")]
    return dict.fromkeys(names, "") if "job" in attributes else {}


def _sha256(path: str) -> str:
    return hashlib.sha256(read_file(path)).hexdigest()
