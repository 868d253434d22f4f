"""Finding damage in the arrays of a sample store, which users open by themselves."""

from typing import Any

import numpy as np
import zarr

from citp_dask.storage.arrays import DamagedStoreError


def seal(array: zarr.Array) -> None:
    """Repeat the metadata among the attributes, since no checksum covers it."""
    array.update_attributes({"written_shape": array.shape, "written_chunks": array.chunks})


def checked(x: Any) -> Any:
    """Any array as it is, but a sample store's Zarr or xarray array only if it is as written."""
    attributes = getattr(x, "attrs", {})
    if not attributes.get("every_chunk_written"):
        return x
    is_zarr = isinstance(x, zarr.Array)
    # xarray keeps the store's metadata as the encoding, until the values are changed.
    found = {"dtype": x.dtype, "chunks": x.chunks, "shape": x.shape} if is_zarr else x.encoding
    written = {
        "dtype": np.int8,
        **{key: tuple(attributes.get(f"written_{key}", ())) for key in ("chunks", "shape")},
    }
    for key in written.keys() & found.keys():
        if written[key] and found[key] != written[key]:
            raise DamagedStoreError(f"The sample store is damaged: its {key} has been edited.")
    if is_zarr or "chunks" not in found or x.chunks is None:
        return x
    return x.copy(data=x.data.map_blocks(_present, found["chunks"], meta=np.empty((0, 0), x.dtype)))


def _present(block: np.ndarray, chunk_shape: tuple[int, ...]) -> np.ndarray:
    """xarray reads a missing chunk as zeros, which the samples of many faces never are."""
    if block.shape == tuple(chunk_shape) and not block.any():
        raise DamagedStoreError("The sample store is damaged: a chunk is missing.")
    return block
