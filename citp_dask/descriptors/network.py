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
RIDGE, WHITENING = 0.5, 0.15  # of the feature axes, as the classifier's settings of those names
_session = lru_cache(maxsize=2)(open_session)


@dataclass(frozen=True, eq=False)
class Network(Regional):
    """A channel for each output of `onnx`: its feature maps on the grid, then its embedding."""

    onnx: bytes = b""
    input: NetworkInput | None = None
    evens_regions = False  # The strength of a response says how sure the network is.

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
        unit = embedding.reshape(1, -1) / (np.linalg.norm(embedding) + np.float32(1e-12))
        return [*(_pooled(each[0]) for each in maps), unit]

    def axes(self, photos: np.ndarray, sketches: np.ndarray) -> np.ndarray:
        """The mixes of features that vary most between people, beside a photo and its sketch."""
        from scipy.linalg import eigh

        _, regions, features = photos.shape
        if regions == 1:  # So few embeddings cannot tell.
            return np.empty((features, 0))
        a, b = (side.reshape(-1, features).astype(np.float64) for side in (photos, sketches))
        within = (a - b).T @ (a - b)
        within = within / (within.diagonal().mean() + 1e-30) + RIDGE * np.eye(features)
        ratios, axes = (
            x[..., ::-1][..., : self.settings.code_axes] for x in eigh(a.T @ a + b.T @ b, within)
        )
        return axes * (ratios / (ratios.mean() + 1e-30)).clip(1e-2) ** -WHITENING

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
