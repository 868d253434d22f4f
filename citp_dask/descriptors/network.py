"""A pretrained face network as a descriptor.

Its last layer was trained to tell photos apart, and makes little of a drawing. The feature maps in
its second half respond to parts of a face in photos and sketches alike, and they say where.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import cv2
import numpy as np

from citp_dask.config import NetworkInput
from citp_dask.descriptors.regional import Regional
from citp_dask.faces.geometry import similarity
from citp_dask.faces.runtime import open_session
from citp_dask.features.crops import crop_matrix, cut
from citp_dask.features.patterns import Chip, Crop

GRID = (7, 7)
_session = lru_cache(maxsize=2)(open_session)


@dataclass(frozen=True, eq=False)
class Network(Regional):
    """A channel for each output of `onnx`: its feature maps on the grid, then its embedding."""

    onnx: bytes = b""
    input: NetworkInput | None = None

    def crop(self, face: Chip) -> Crop:
        assert self.input
        shape, mouth = self.input.shape, self.input.mouth
        places = np.array([*self.input.eyes, *([mouth] if mouth else [])])
        if np.isnan(face.points[:3]).any():
            matrix = crop_matrix(face.points, face.chip.shape, shape)
        else:
            matrix = similarity(face.points[: len(places)].astype(float), places)
        pixels = cut(face.chip, matrix, shape)
        return Crop(matrix, pixels, pixels)

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        assert self.input
        *maps, embedding = forward(_session(self.onnx), self.input, crop.pixels)
        return [*(_pooled(each[0]) for each in maps), embedding.reshape(1, -1)]

    def pack(self) -> dict[str, Any]:
        assert self.input
        file = np.frombuffer(self.onnx, np.uint8)
        return super().pack() | {"onnx": file, "input": self.input.model_dump(mode="json")}

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        network = super().unpack(state)
        return replace(network, onnx=state["onnx"].tobytes(), input=NetworkInput(**state["input"]))

    def explain(self, face: Chip, terms: Any) -> np.ndarray | None:
        """The embedding's share of a score has no place on the face, and is left out."""
        return super().explain(face, terms[:-1]) if len(terms) > 1 else None

    def __repr__(self) -> str:
        return f"Network({len(self.onnx):,} bytes)"


def forward(session: Any, scaling: NetworkInput, pixels: np.ndarray) -> list[np.ndarray]:
    """The network's outputs for one grey crop."""
    values = (pixels - np.array(scaling.mean, np.float32)[:, None, None]) * scaling.scale
    outputs = session.run(None, {session.get_inputs()[0].name: values[None]})
    return [np.asarray(output, np.float32) for output in outputs]


def _pooled(maps: np.ndarray) -> np.ndarray:
    """(region, feature) from (feature, height, width)."""
    rows, columns = (
        cv2.resize(np.eye(size, dtype=np.float32), (size, cells), interpolation=cv2.INTER_AREA)
        for size, cells in zip(maps.shape[1:], GRID, strict=True)
    )
    return np.kron(rows, columns) @ maps.reshape(len(maps), -1).T
