"""Zarr arrays whose missing or damaged chunks are found, never read as zeros.

Chunks are uncompressed, cut along the first axis only, and end in a CRC-32C. All are written, even
those of zeros, so a chunk that is absent is a fault.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore, StorePath, WrapperStore

from citp_dask.errors import InputError
from citp_dask.storage.buckets import map_requests

CHUNK_BYTES = 16 * 2**20
# Zarr raises any of these for a zarr.json that is damaged or has been edited.
METADATA_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class DamagedStoreError(InputError):
    """A chunk is missing, or its bytes are not the ones that were written."""


class _WholeStore(WrapperStore):
    """A missing chunk is found by the very read, so a delete cannot slip in after a check."""

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        if (value := await super().get(key, *arguments, **options)) is None:
            raise ValueError(f"chunk {key} is missing")
        return value


def create_array(
    group: zarr.Group,
    name: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    dims: Sequence[str],
    chunk_rows: int,
    **attributes: Any,
) -> zarr.Array:
    """An empty array in a new group, which `xarray.open_zarr` reads with these dimension names."""
    # Zarr would first look for what is in the way, at eight requests to a bucket for this one.
    draft = zarr.create_array(
        MemoryStore(),
        shape=tuple(shape),
        dtype=np.dtype(dtype),
        chunks=tuple(max(size, 1) for size in (min(chunk_rows, shape[0]), *shape[1:])),
        compressors=[Crc32cCodec()],
        dimension_names=list(dims),
    )
    return _moved(draft, group.store_path / name).update_attributes(attributes)


def write_rows(array: zarr.Array, start: int, rows: np.ndarray) -> None:
    """Write whole chunks from row `start` on. No two tasks may share a chunk."""
    array.with_config({"write_empty_chunks": True})[start : start + len(rows)] = rows


def read_rows(array: zarr.Array, start: int = 0, stop: int | None = None) -> np.ndarray:
    path = StorePath(_WholeStore(array.store), array.path)
    try:
        return np.asarray(_moved(array, path)[start:stop])
    except METADATA_ERRORS as error:
        raise DamagedStoreError(f"{array.store_path} is damaged: {error}") from error


def open_array(group: zarr.Group, name: str) -> zarr.Array:
    try:
        array = group[name]
    except METADATA_ERRORS as error:
        raise DamagedStoreError(f"{group.store_path} is damaged: it lacks {name}") from error
    # No checksum covers the metadata, and another byte order would give other numbers.
    if not isinstance(array, zarr.Array) or array.filters or _is_big_endian(array):
        raise DamagedStoreError(f"{group.store_path} is damaged: {name} has been edited")
    return array


def open_arrays(group: zarr.Group, names: Iterable[str]) -> list[zarr.Array]:
    return map_requests(group, partial(open_array, group), names)


def write_array(group: zarr.Group, name: str, values: np.ndarray, dims: Sequence[str]) -> None:
    """Store a whole array, in chunks of equal size so that the last one has little padding."""
    chunks = max(-(-values.nbytes // CHUNK_BYTES), 1)
    array = create_array(group, name, values.shape, values.dtype, dims, -(-len(values) // chunks))
    write_rows(array, 0, values)


def read_array(group: zarr.Group, name: str) -> np.ndarray:
    return read_rows(open_array(group, name))


def _moved(array: zarr.Array, path: StorePath) -> zarr.Array:
    metadata: Any = array.metadata
    return zarr.Array(zarr.AsyncArray(metadata, path))


def _is_big_endian(array: zarr.Array) -> bool:
    codec: Any = array.serializer and array.serializer.to_dict()
    return bool(codec) and codec.get("configuration", {}).get("endian") == "big"
