"""Finding each sketch pixel's counterpart in the photo, to pair their sampled vectors.

Each function returns int32 (pixels,) indices, so that `photo_samples[index]` lines up with the
sketch's samples. Pairing follows sampling, so that the warp does not deform local structure.
"""

import cv2
import numpy as np

# The width, in pixels, of the neighbourhood whose contrast is evened out before the flow.
_CONTRAST_SIGMA = 4.0


def pair_in_place(shape: tuple[int, ...]) -> np.ndarray:
    """Pair the pixels that have the same position."""
    return np.arange(shape[0] * shape[1], dtype=np.int32)


def pair_by_flow(photo: np.ndarray, sketch: np.ndarray) -> np.ndarray:
    """Pair pixels by dense optical flow between two DoG-filtered crops (height, width)."""
    flow = cv2.calcOpticalFlowFarneback(
        _even_contrast(sketch),
        _even_contrast(photo),
        np.zeros((*sketch.shape, 2), np.float32),
        pyr_scale=0.5,
        levels=1,
        winsize=11,
        iterations=2,
        poly_n=5,
        poly_sigma=1.1,
        flags=0,
    )
    return _displaced_index(flow)


def pair_by_landmarks(
    photo_points: np.ndarray, sketch_points: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Pair pixels by a smooth warp through corresponding (n, 2) points in the two crops.

    A pixel moves by the landmarks' displacements, weighted by inverse distance. Points that
    are NaN or lacking on either side are left out; with none left, pixels are paired in place.
    """
    count = min(len(photo_points), len(sketch_points))
    photo_points, sketch_points = photo_points[:count], sketch_points[:count]
    moves = photo_points - sketch_points
    known = ~np.isnan(moves).any(axis=1)
    if not known.any():
        return pair_in_place(shape)
    x, y = sketch_points[known].T
    squared = (np.arange(shape[1])[:, None] - x) ** 2 + (
        np.arange(shape[0])[:, None, None] - y
    ) ** 2
    # With a lower power, the many far points of a dense mark-up would outweigh the near ones.
    weights = 1 / (squared + 1e-6) ** 2
    return _displaced_index(weights @ moves[known] / weights.sum(axis=-1, keepdims=True))


def _even_contrast(filtered: np.ndarray) -> np.ndarray:
    """Bring pencil strokes and shading to the same local contrast, as uint8."""
    contrast = np.sqrt(cv2.GaussianBlur(filtered * filtered, (0, 0), _CONTRAST_SIGMA))
    even = filtered / (contrast + 0.1 * contrast.mean() + 1e-3)
    return np.clip(128 + 50 * even, 0, 255).astype(np.uint8)


def _pixel_grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1)


def _displaced_index(flow: np.ndarray) -> np.ndarray:
    """Return the index of the pixel nearest to where `flow` (height, width, 2) takes each one."""
    x, y = np.rint(_pixel_grid(flow.shape) + flow).astype(np.intp).reshape(-1, 2).T
    return np.ravel_multi_index((y, x), flow.shape[:2], mode="clip").astype(np.int32)
