"""What a descriptor is. Ours and a user's own follow the same protocol."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol, Self

import numpy as np

from citp_dask.errors import InputError
from citp_dask.features.patterns import Chip


class TrainingPairs(Protocol):
    """What a descriptor may learn from."""

    @property
    def seed(self) -> int: ...

    def read(self, limit: int | None = None) -> list[tuple[Chip, Chip]]:
        """Each pair's photo and sketch, or those of `limit` pairs from all over the list."""


class Channels(list[np.ndarray]):
    """Several vectors for each face, as arrays (face, half, feature). A CITE channel is one tree's.

    Each half gets a subspace of its own, which it shares with the same half of other channels.
    """


class Descriptor:
    """Turns aligned faces into vectors. A subclass needs only `describe`."""

    def fit(self, pairs: TrainingPairs) -> Self:
        """Learn from the training pairs, and return the fitted descriptor. Runs in one task."""
        return self

    def describe(self, faces: Sequence[Chip], side: str) -> np.ndarray | Channels:
        """(face, feature), for faces of one side: "photo" or "sketch"."""
        raise NotImplementedError(f"{type(self).__name__} needs a method describe(faces, side).")

    def leave_out(self, face: Chip, channels: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """A face's centred channels (half, feature), with zeros for the regions `face.ignored`.

        Those regions are already blurred out of the chip, so a subclass need not do this.
        """
        return channels

    def only_shown(self, face: Chip, channels: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Any values (half, feature), with zeros where `describe` leaves part of this face out."""
        return channels

    def pack(self) -> dict[str, Any]:
        """All that `unpack` needs: arrays, numbers and text, in lists, tuples and dictionaries."""
        return vars(self)

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        """The fitted descriptor, from what `pack` gave."""
        descriptor = cls.__new__(cls)
        vars(descriptor).update(state)
        return descriptor

    def explain(self, face: Chip, terms: Sequence[np.ndarray]) -> np.ndarray | None:
        """Spread each channel's terms of a score over the chip, or return None if it cannot.

        `terms` are (2, half, feature): the face's centred values, and the weights on them.
        """
        return None

    def __repr__(self) -> str:
        simple = [f"{k}={v!r}" for k, v in vars(self).items() if isinstance(v, str | int | float)]
        return f"{name_of(self)}({', '.join(simple)})"


def name_of(descriptor: Any) -> str:
    """Of a function, a class, or an object's class."""
    return getattr(descriptor, "__name__", type(descriptor).__name__)


def describe(descriptor: Descriptor, faces: Sequence[Chip], side: str) -> list[np.ndarray]:
    """The descriptor's channels, each float32 (face, half, feature)."""
    found = descriptor.describe(faces, side)
    with suppress(TypeError, ValueError):
        if not isinstance(found, Channels):
            found = Channels([np.reshape(found, (len(found), 1, -1))])
        channels = [np.asarray(channel, np.float32) for channel in found]
        shaped = all(c.ndim == 3 and c.size and len(c) == len(faces) for c in channels)
        if channels and shaped and all(np.isfinite(channel).all() for channel in channels):
            return channels
    raise uneven(descriptor)


def uneven(descriptor: Descriptor) -> InputError:
    return InputError(
        f"The descriptor {name_of(descriptor)} must give every photo and sketch a row of finite "
        "numbers, all of one length and of like size."
    )
