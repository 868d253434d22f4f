"""Named lists of arrays, and JSON attributes, as one Zarr group.

A list is stored as one flat array, with its members' shapes among the group's attributes. A model
has hundreds of small arrays, and opening each would take longer than a search.
"""

import hashlib
import json
import math
from typing import Any, NamedTuple

import numpy as np
import zarr

from citp_dask.storage.arrays import DamagedStoreError, read_array, write_array
from citp_dask.storage.buckets import map_requests


class Contents(NamedTuple):
    arrays: dict[str, list[np.ndarray]]
    attributes: dict[str, Any]

    @property
    def shapes(self) -> dict[str, list[list[int]]]:
        return {name: [list(a.shape) for a in members] for name, members in self.arrays.items()}

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.attributes, self.shapes], sort_keys=True).encode())
        for name in sorted(self.arrays):
            for member in self.arrays[name]:
                digest.update(np.ascontiguousarray(member).ravel().data)
        return digest.hexdigest()


def write_contents(group: zarr.Group, contents: Contents, **more: Any) -> None:
    def write(name: str) -> None:
        if members := contents.arrays[name]:
            write_array(group, name, np.concatenate([a.ravel() for a in members]), [f"{name}_item"])

    map_requests(group, write, contents.arrays)
    group.update_attributes(contents.attributes | more | {"shapes": contents.shapes})


def read_contents(group: zarr.Group) -> Contents:
    attributes: dict[str, Any] = dict(group.attrs)
    if "shapes" not in attributes:
        raise DamagedStoreError(f"{group.store_path} is damaged: it lists no arrays")

    def read(name: str, shapes: list[list[int]]) -> list[np.ndarray]:
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        flat = np.split(read_array(group, name), ends[:-1]) if shapes else []
        return [part.reshape(shape) for part, shape in zip(flat, shapes, strict=True)]

    listed = attributes.pop("shapes")
    arrays = map_requests(group, read, listed.keys(), listed.values())
    return Contents(dict(zip(listed, arrays, strict=True)), attributes)
