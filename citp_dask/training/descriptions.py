"""What the descriptors give for every training image, and for its augmented copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, cast

import numpy as np
import zarr

from citp_dask.config import MAIN, SIDES
from citp_dask.descriptors.protocol import Descriptor, describe, uneven
from citp_dask.storage.arrays import create_array, open_arrays, read_rows, write_rows
from citp_dask.storage.buckets import map_requests
from citp_dask.training.faces import Chips
from citp_dask.training.forests import augmented, spread
from citp_dask.training.people import TrainingSet
from citp_dask.training.work import WorkStore

CHUNK_PAIRS = 25
FLOAT16_MAX = 65504
DIMENSIONS = ["pair", "copy", "side", "half", "feature"]


@dataclass(frozen=True)
class Channel:
    """One channel's stored values, float16 of `DIMENSIONS`, and its place in the classifier."""

    array: zarr.Array
    group: str = MAIN
    weight: float = 1.0

    @property
    def unit(self) -> float:
        """What a stored 1 stands for."""
        return 2.0 ** cast(int, self.array.attrs.get("exponent", 0))

    def read(self, start: int, stop: int, copies: slice = slice(None)) -> np.ndarray:
        return read_rows(self.array, start, stop)[:, copies] * np.float32(self.unit)


def describe_pairs(
    work: WorkStore,
    pairs: TrainingSet,
    descriptors: Sequence[Descriptor],
    copies: int,
    seed: int,
    stage: str,
) -> list[list[Channel]]:
    """Each descriptor's channels. The `stage` is named by a digest of the other arguments."""
    job = work.job

    def build(group: zarr.Group) -> None:
        shared = job.constant("descriptors", list(descriptors))
        [examples] = job.compute(
            [job.task("describe-faces", _examples, shared, spread(pairs.chips, 4))]
        )

        def create(name: str, example: np.ndarray) -> zarr.Array:
            shape = (len(pairs), 1 + copies, 2, *example.shape[1:])
            # float16 has a narrow range, and a power of two moves values into it with no loss.
            exponent = int(np.frexp(abs(example).max())[1])
            return create_array(
                group, name, shape, np.float16, DIMENSIONS, CHUNK_PAIRS, exponent=exponent
            )

        arrays = [
            map_requests(group, create, [f"channel_{i}_{j}" for j in range(len(own))], own)
            for i, own in enumerate(examples)
        ]
        common = shared, job.constant("description-arrays", tuple(arrays)), seed
        tasks = [
            job.task("describe-faces", _describe, pairs.chips[i : i + CHUNK_PAIRS], i, *common)
            for i in range(0, len(pairs), CHUNK_PAIRS)
        ]
        group.attrs["channels"] = [[array.basename for array in own] for own in arrays]
        for _ in job.stream(tasks, "describe faces"):
            pass

    group = work.stage(stage, build)
    names: Any = group.attrs["channels"]
    return [list(map(Channel, open_arrays(group, own))) for own in names]


def _examples(descriptors: list[Descriptor], chips: Chips) -> list[list[np.ndarray]]:
    return [describe(each, chips.read()[::2], "photo") for each in descriptors]


def _describe(
    chips: Chips,
    first: int,
    descriptors: list[Descriptor],
    arrays: Sequence[Sequence[zarr.Array]],
    seed: int,
) -> None:
    plain, copies = chips.read_pairs(), arrays[0][0].shape[1]
    batches = {
        (copy, s): [
            augmented(pair[s], SIDES[s], seed, number, s, copy) if copy else pair[s]
            for number, pair in enumerate(plain, first)
        ]
        for copy, s in np.ndindex(copies, 2)
    }

    def chunks_of(descriptor: Descriptor, own: Sequence[zarr.Array]) -> list[np.ndarray]:
        chunks = [np.empty((len(chips), *array.shape[1:]), np.float16) for array in own]
        for (copy, s), faces in batches.items():
            channels = describe(descriptor, faces, SIDES[s])
            if [channel.shape[1:] for channel in channels] != [array.shape[3:] for array in own]:
                raise uneven(descriptor)
            for array, chunk, channel in zip(own, chunks, channels, strict=True):
                scaled = channel / Channel(array).unit
                if abs(scaled).max() > FLOAT16_MAX:
                    raise uneven(descriptor)
                chunk[:, copy, s] = scaled
        return chunks

    # Lazily, so that one descriptor's chunks are on their way while the next one's are computed.
    chunks = chain.from_iterable(map(chunks_of, descriptors, arrays))
    map_requests(arrays[0][0], write_rows, chain(*arrays), repeat(first), chunks)
