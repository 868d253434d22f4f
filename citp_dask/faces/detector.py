"""The YuNet face detector (Wu, Peng and Yu, 2023): its file, and one pass of the network."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from citp_dask.errors import InputError
from citp_dask.faces.downloads import HubFile, fetch
from citp_dask.faces.geometry import apply, step
from citp_dask.faces.runtime import open_session, without_shapes
from citp_dask.inputs.images import content_hash

YUNET = HubFile(
    title="the face detector",
    repository="opencv/face_detection_yunet",
    name="face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    way_out="Run `citp fetch-detector` where there is a network, copy the file here and set "
    "CITP_DETECTOR to its path; or give landmarks for every image.",
)

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{head}_{stride}" for head in ("cls", "obj", "bbox", "kps") for stride in _STRIDES]
_MIN_SCORE = 0.3
# Larger inputs are rare, and their networks would hold over 100 MB in every thread.
_LARGEST_KEPT = 320
_local = threading.local()

# From the detector's file and images (n, 3, h, w) to each of `_OUTPUTS`, (n, cell, value).
Engine = Callable[[bytes, np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Detection:
    """A face: its points (5, 2) are the eyes, the nose and the mouth's corners, left first."""

    points: np.ndarray
    size: float
    score: float

    @functools.cached_property
    def centre(self) -> np.ndarray:
        return self.points.mean(axis=0)

    def moved(self, transform: np.ndarray) -> "Detection":
        """Return the face as it lies in the image that a cut was made from."""
        return Detection(apply(transform, self.points), self.size * step(transform), self.score)


def detector_bytes() -> bytes:
    """Return the detector's ONNX file: the one that CITP_DETECTOR names, else the cached one."""
    return _read(detector_path())


def detector_path() -> Path:
    """Return where the detector is, after downloading it if it is neither named nor cached."""
    if named := os.environ.get("CITP_DETECTOR"):
        return Path(named).expanduser().absolute()
    return fetch(YUNET)


@functools.cache
def _read(path: Path) -> bytes:
    way_out = f"Set CITP_DETECTOR to a copy of {YUNET.name}, or unset it to download one."
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the detector {path}: {error.strerror}. {way_out}") from error
    if content_hash(data) != YUNET.sha256:
        raise InputError(f"{path} is not the face detector: its SHA-256 differs. {way_out}")
    return data


def detect(detector: bytes, images: np.ndarray, engine: Engine) -> list[list[Detection]]:
    """Find the faces in grey images (n, h, w) whose sides are multiples of 32, surest first."""
    channels = np.empty((len(images), 3, *images.shape[1:]), np.float32)
    channels[:] = images[:, None]
    outputs = engine(detector, channels)
    heads = (np.concatenate(outputs[i : i + 3], axis=1) for i in range(0, 12, 3))
    return [_decode(each, *_grid(images.shape[1:])) for each in zip(*heads, strict=True)]


def run_in_onnxruntime(detector: bytes, channels: np.ndarray) -> list[np.ndarray]:
    kept = max(channels.shape[2:]) <= _LARGEST_KEPT
    session = _session(detector) if kept else _session.__wrapped__(detector)
    outputs = session.run(_OUTPUTS, {"input": channels})
    return [output.reshape(len(channels), -1, output.shape[2]) for output in outputs]


def run_in_opencv(detector: bytes, channels: np.ndarray) -> list[np.ndarray]:
    """Take twice as long, and round exactly as the models of release 0.1 expect."""
    network, outputs = _opencv_network(detector, channels.shape[2:]), []
    for image in channels:
        network.setInput(image[None])
        outputs.append([output.copy() for output in network.forward(_OUTPUTS)])
    return [np.concatenate(each) for each in zip(*outputs, strict=True)]


def _decode(heads: Sequence[np.ndarray], cells: np.ndarray, strides: np.ndarray) -> list[Detection]:
    """Turn the network's answers for each cell of one image into faces."""
    kind, presence, boxes, offsets = heads
    scores = np.sqrt(kind.clip(0, 1) * presence.clip(0, 1))[:, 0].astype(np.float64)
    kept = np.flatnonzero(scores > _MIN_SCORE)
    scores, cells, strides = scores[kept], cells[kept], strides[kept]
    centres = (cells + boxes[kept, :2]) * strides[:, None]
    sizes = np.exp(boxes[kept, 2:].mean(axis=1)) * strides
    points = (cells[:, None] + offsets[kept].reshape(-1, 5, 2)) * strides[:, None, None]

    # Several cells see each face. Their mean is steadier than the best one, which is all that
    # non-maximum suppression would keep.
    faces = []
    while scores.any():
        best = scores.argmax()
        same = np.hypot(*(centres - centres[best]).T) <= 0.4 * sizes[best]
        weights = scores**8 * same
        mean = np.dot(weights[None] / weights.sum(), points.reshape(-1, 10)).reshape(5, 2)
        faces.append(Detection(mean, float(sizes[best]), float(scores[best])))
        scores = scores * ~same
    return faces


@functools.cache
def _grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's cells (n, 2) for one input shape, and their strides (n,)."""
    grids = [np.indices((shape[0] // s, shape[1] // s)).reshape(2, -1)[::-1].T for s in _STRIDES]
    return np.concatenate(grids), np.repeat(_STRIDES, [len(grid) for grid in grids])


@functools.lru_cache(2)
def _session(detector: bytes) -> Any:
    return open_session(without_shapes(detector))


def _opencv_network(detector: bytes, shape: tuple[int, ...]) -> cv2.dnn.Net:
    """Return this thread's network for one input shape.

    A network is not thread-safe, and plans its memory again whenever the shape changes.
    """
    if getattr(_local, "detector", None) != detector:
        _local.detector, _local.networks = detector, {}
    if shape in _local.networks:
        return _local.networks[shape]
    network = cv2.dnn.readNetFromONNX(np.frombuffer(detector, np.uint8))
    if max(shape) <= _LARGEST_KEPT:
        _local.networks[shape] = network
    return network
