"""A user's own descriptors. A store holds their names and what they pack, but never their code."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import cv2
import numpy as np

from citp_dask.config import SIDES
from citp_dask.descriptors.fingerprint import fingerprint
from citp_dask.descriptors.protocol import Descriptor, describe, name_of
from citp_dask.errors import InputError
from citp_dask.faces.chips import CHIP_EYES, CHIP_SHAPE
from citp_dask.features.patterns import Chip

TOLERANCE = 0.02  # Another processor or library version may move a response by this share.


class Function(Descriptor):
    """A descriptor that learns nothing, from a function of one face and its side."""

    def __init__(self, function: Callable[[Chip, str], Any]) -> None:
        self.function = function
        self.__name__ = name_of(getattr(function, "func", function))  # A partial has no name.

    def describe(self, faces: Sequence[Chip], side: str) -> Any:
        return [self.function(face, side) for face in faces]

    def pack(self) -> dict[str, Any]:
        return {}

    def unpack(self, state: dict[str, Any]) -> Self:  # type: ignore[override]
        return self

    def __repr__(self) -> str:
        return self.__name__


def as_descriptor(given: Any) -> Descriptor:
    """From an instance of `Descriptor`, a subclass that needs no arguments, or a function."""
    own = _as_kind(given)
    return own() if isinstance(own, type) else own


def code_of(descriptor: Descriptor) -> str:
    """A digest of the descriptor's code and parameters."""
    source = descriptor.function if isinstance(descriptor, Function) else descriptor
    return fingerprint(descriptor, getattr(getattr(source, "func", source), "__module__", ""))


def response(descriptor: Descriptor) -> list[list[float]]:
    """A few numbers from what it makes of two made-up faces, to tell it from other code later."""
    rng = np.random.RandomState(0)  # Unlike a Generator's, its numbers never change.
    lower = [[112, 162], [112, 138], [92, 162], [132, 162]]
    points = np.vstack([CHIP_EYES, lower]).astype(np.float32)
    noise = rng.uniform(0, 255, (2, 64, 56)).astype(np.float32)
    faces = [Chip(cv2.resize(image, CHIP_SHAPE[::-1]), points) for image in noise]
    with suppress(Exception):  # One that needs a real face may fail in any way, and goes unchecked.
        channels = [c for side in SIDES for c in describe(descriptor, faces, side)]
        first, second = np.hstack([channel.reshape(2, -1) for channel in channels])
        rows = np.array([first, first - second], np.float64)
        return np.array([rows @ rng.standard_normal(len(first)) for _ in range(8)]).T.tolist()
    return []


def restored(
    name: str, state: dict[str, Any], expected: list[list[float]], supplied: Any
) -> Descriptor:
    """The stored descriptor, by the class or function of its name among those `supplied`."""
    given = supplied if isinstance(supplied, list | tuple) else [supplied]
    kinds = {name_of(kind): kind for kind in map(_as_kind, given)}
    if name not in kinds:
        raise InputError(
            f"This model has a descriptor of its trainer's own, {name}, and stores hold no code. "
            f"In Python, give Model.load or Gallery.open the argument descriptors=[{name}]."
        )
    descriptor = kinds[name].unpack(state)
    if expected:
        error = np.linalg.norm(np.subtract(response(descriptor) or np.inf, expected), axis=1)
        if (error > TOLERANCE * np.linalg.norm(expected, axis=1)).any():
            raise InputError(
                f"This {name} does not give what it gave when the model was trained, so scores "
                "would be wrong. Supply the code as it was then, or train again."
            )
    return descriptor


def _as_kind(given: Any) -> Any:
    """Something with a descriptor's `unpack`."""
    if issubclass(given if isinstance(given, type) else type(given), Descriptor):
        return given
    if isinstance(given, type) or not callable(given):
        raise InputError(
            "A descriptor of your own is a subclass of citp_dask.Descriptor, an instance of one, "
            f"or a function of a face and its side, and not {given!r}."
        )
    return Function(given)
