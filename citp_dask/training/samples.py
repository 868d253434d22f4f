"""A sample store on its own, for studying the trees."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import xarray as xr
import zarr

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.storage.publishing import check_dataset_target, publish_dataset
from citp_dask.storage.samples import seal
from citp_dask.storage.stores import Location, open_group
from citp_dask.training.forests import fill_samples
from citp_dask.training.people import TrainingSet
from citp_dask.training.settings import make_settings
from citp_dask.training.train import Training, read_lists, temporary_store
from citp_dask.training.work import VERSION, open_work_store

if TYPE_CHECKING:
    from distributed import Client


def write_samples(
    pairs: Any,
    store: Location,
    *,
    pairing: str = "flow",
    align: str = "auto",
    work: Location | None = None,
    client: Client | None = None,
    **pattern: Any,
) -> xr.Dataset:
    """Write the sample pairs of one pattern, such as `rings=[2]`, to a Zarr store, and open it.

    The Dataset has `photo` and `sketch`, int8 (pair, feature), which `CITPForest.fit` takes. Other
    settings are the paper's, with `zoom=1`. An earlier sample store in the same place is replaced.
    """
    config = {"patterns": [{"zoom": 1} | pattern], "samples": {"pairing": pairing}}
    settings = make_settings("paper", config, align=align)
    check_dataset_target(store, "samples", usual=("photo", "sketch"))
    with Job(client) as job:
        training = Training.plan(job, read_lists(pairs), settings)
        preflight(job, [], store)
        with open_work_store(job, work or temporary_store(training.key), bool(work)) as stages:
            faces, lists = training.align(stages)
            aligned = TrainingSet.of(faces, lists, sum(map(len, lists)), settings.seed)

            def write(group: zarr.Group) -> None:
                fill_samples(job, aligned, settings.patterns[0], settings, group)
                for array in group.array_values():
                    seal(array)

            publish_dataset(store, "samples", VERSION, write)
    return xr.open_zarr(open_group(store).store, consolidated=False)
