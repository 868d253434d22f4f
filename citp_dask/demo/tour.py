"""The whole job on synthetic faces: train, evaluate, enrol and search."""

from __future__ import annotations

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from citp_dask.demo.dataset import write_dataset
from citp_dask.evaluation.evaluate import evaluate
from citp_dask.gallery.gallery import Gallery
from citp_dask.gallery.results import Search
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Pair
from citp_dask.training.train import train

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

N_TRAIN, N_TEST = 300, 60
OUTPUTS = {
    "faces": "the images, with train.csv and test.csv",
    "model.zarr": "the model",
    "evaluation.html": "its accuracy, curves and first tree",
    "gallery.zarr": "the test people's photos",
    "search.html": "the search, and what supports each match",
}


@dataclass(frozen=True)
class Tour:
    evaluation: xr.Dataset
    wanted: Pair
    searches: list[Search]


def free_folder(out: Path) -> Path:
    """`out`, or else the first of its run-2, run-3... where the demo would overwrite nothing."""
    folders = itertools.chain([out], (out / f"run-{n}" for n in itertools.count(2)))
    folder = next(folder for folder in folders if _is_free(folder))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_tour(folder: Path, client: Client | None = None) -> Tour:
    """Write each of `OUTPUTS` in the folder."""
    logger.info("Drawing %d synthetic people.", N_TRAIN + N_TEST)
    data = write_dataset(folder / "faces", N_TRAIN, N_TEST, artist_error=0.7)

    logger.info("Training on %d of them. A first run also compiles the kernels.", N_TRAIN)
    model = train(data.train, preset="fast", client=client)
    model.save(folder / "model.zarr")

    logger.info("Evaluating on the other %d.", N_TEST)
    result = evaluate(model, data.test, by="sex", report=folder / "evaluation.html", client=client)

    logger.info("Enrolling their photos, and searching with the first one's sketch.")
    gallery = Gallery.create(folder / "gallery.zarr", model)
    gallery.enroll(data.test, client=client)
    wanted = read_pairs(data.test)[0]
    searches = gallery.rank(wanted.sketch, top=5)
    gallery.write_report(searches, folder / "search.html")
    return Tour(result, wanted, searches)


def _is_free(folder: Path) -> bool:
    paths = [folder / name for name in OUTPUTS]
    return not any(path.exists() or path.is_symlink() for path in paths)
