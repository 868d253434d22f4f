"""Any paired vectors as the int8 samples that trees take."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import zarr

from citp_dask.cluster.job import Job, Node
from citp_dask.compiled.jit import kernel
from citp_dask.compiled.products import STEP
from citp_dask.config import INT8_MAX
from citp_dask.errors import InputError
from citp_dask.storage.arrays import read_rows
from citp_dask.trees.waves import Reader

SCALE_ROWS = 8192
PIECE_BYTES = 8 * 2**20
COVERED = 0.999  # of a feature's values; the rest may be clipped, so outliers cost no precision


@dataclass(frozen=True)
class Rounding:
    """int8 = round((x - centre) * scale) for each feature, clipped. With no scale, x is int8."""

    centre: np.ndarray | None = None
    scale: np.ndarray | None = None

    @classmethod
    def fit(cls, x: Any) -> Rounding:
        if x.dtype == np.int8:
            return cls()
        sample = _spread_rows(x).astype(np.float64).T.copy()
        _require_finite(np.isfinite(sample).all())
        sample.sort(axis=1)
        cut = int((1 - COVERED) / 2 * sample.shape[1])
        low, high = sample[:, cut], sample[:, -1 - cut]
        rare = low == high  # constant but for a few rows
        low, high = np.where(rare, sample[:, 0], low), np.where(rare, sample[:, -1], high)
        # Half of int8 for the bulk leaves room for the tails, and suits the ridge's scale.
        return cls(low / 2 + high / 2, 160 / np.where(high > low, high - low, 1))

    def apply(self, x: Any) -> np.ndarray:
        x = np.asarray(x)
        if self.centre is None or self.scale is None:
            if x.dtype != np.int8:
                raise InputError(f"The forest was fitted on int8 vectors, and these are {x.dtype}.")
            return x
        x = np.ascontiguousarray(x, np.float32 if x.dtype == np.float32 else np.float64)
        rounded = np.empty(x.shape, np.int8)
        centre, scale = (np.tile(values, 64) for values in (self.centre, self.scale))
        _require_finite(_round(x.ravel(), centre, scale, rounded.ravel()))
        return rounded


@dataclass(frozen=True)
class ArraySamples:
    """Samples in two NumPy, Dask or Zarr arrays."""

    sides: tuple[Any, Any]
    roundings: tuple[Rounding, Rounding]

    @property
    def shape(self) -> tuple[int, int]:
        return self.sides[0].shape[0], max(side.shape[1] for side in self.sides)

    def block(self, job: Job, start: int, stop: int, home: int) -> Node | Reader:
        """Those rows as a block: a node, or a function that can read them anew."""
        if all(isinstance(side, zarr.Array) for side in self.sides):
            return partial(_round_block, self.roundings, *self.sides, start, stop)
        parts = [side[start:stop] for side in self.sides]
        if any(map(dask.is_dask_collection, parts)):
            return job.adopt("read-pairs", dask.delayed(_round_block)(self.roundings, *parts))
        if job.client is None:
            return job.task("read-pairs", _round_block, self.roundings, *parts)
        return job.constant("read-pairs", _round_block(self.roundings, *parts), home)


def _round_block(
    roundings: tuple[Rounding, Rounding],
    photo: Any,
    sketch: Any,
    start: int = 0,
    stop: int | None = None,
) -> np.ndarray:
    """A block, (row, side, feature), of those rows.

    It is filled piece by piece, since fresh memory for whole copies costs more than the rounding.
    """
    stop = photo.shape[0] if stop is None else stop
    block = np.zeros((stop - start, 2, max(photo.shape[1], sketch.shape[1], STEP)), np.int8)
    for side, (rounding, x) in enumerate(zip(roundings, (photo, sketch), strict=True)):
        whole_row = f"V{x.shape[1]}"  # one copy a row, not one a number
        target = block[:, side, : x.shape[1]].view(whole_row)
        chunk = x.chunks[0] if isinstance(x, zarr.Array) else 1
        step = chunk * -(-PIECE_BYTES // (chunk * x.shape[1] * x.dtype.itemsize))
        for first, last in pairwise([start, *range(start - start % step + step, stop, step), stop]):
            rows = _zarr_rows(x, first, last) if isinstance(x, zarr.Array) else x[first:last]
            rounded = np.ascontiguousarray(rounding.apply(rows))
            target[first - start : last - start] = rounded.view(whole_row)
    return block


def _zarr_rows(x: zarr.Array, start: int, stop: int) -> np.ndarray:
    # A user's array may leave out chunks of zeros; one of ours never does.
    return (
        read_rows(x, start, stop)
        if x.attrs.get("every_chunk_written")
        else np.asarray(x[start:stop])
    )


def _spread_rows(x: Any) -> np.ndarray:
    """A few thousand rows from all over the array, the same whatever kind of array it is."""
    step = -(-x.shape[0] // SCALE_ROWS)
    return np.asarray(x[::step])


def _require_finite(finite: Any) -> None:
    if not finite:
        raise InputError("The vectors contain NaN or infinity. Remove or fill those rows.")


@kernel
def _round(x: np.ndarray, centre: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    """Flat arrays; centre and scale repeat over many rows, so that the loop is long."""
    faults = 0
    for start in range(0, len(x), len(scale)):
        run, target = x[start : start + len(scale)], out[start : start + len(scale)]
        for i in range(len(run)):
            faults += not abs(run[i]) < np.inf
            target[i] = np.int32(
                np.rint(min(max((run[i] - centre[i]) * scale[i], -INT8_MAX), INT8_MAX))
            )
    return faults == 0
