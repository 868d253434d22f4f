"""What descriptors pack, as JSON and lists of arrays, so that a store needs no pickle."""

import math
from typing import Any

import numpy as np

from citp_dask.errors import InputError

Arrays = dict[str, list[np.ndarray]]


def to_json(value: Any, arrays: Arrays, place: str = "state") -> Any:
    """`value`, with each array moved to the list for its type in `arrays`."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        members = arrays.setdefault(f"state_{value.dtype.name}", [])
        members.append(value)
        return {"array": [value.dtype.name, len(members) - 1]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: to_json(item, arrays, key) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [to_json(item, arrays, place) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InputError(
        f"A descriptor's {place} ({type(value).__name__}) cannot be stored. Give it methods pack "
        "and unpack that turn it into arrays, finite numbers and text, and back."
    )


def from_json(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"array": [dtype, index]}:
            return arrays[f"state_{dtype}"][index]
        case {"dict": items}:
            return {key: from_json(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(from_json(items, arrays))
        case list():
            return [from_json(item, arrays) for item in value]
    return value
