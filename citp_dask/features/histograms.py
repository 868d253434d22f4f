"""Regional histograms of a code image: the CITE descriptor (section 3 of the paper)."""

from functools import cache

import cv2
import numpy as np

from citp_dask.compiled.jit import kernel


@cache
def region_weights(length: int, regions: int, sigma: float = 0.0) -> np.ndarray:
    """Return how much each pixel along one axis counts in each region, float32 (regions, length).

    With `sigma` 0 the regions are the paper's blocks, equal to within a pixel. Otherwise they
    are Gaussian windows of `sigma` pixels around evenly spaced centres. Each row sums to one.
    """
    pixels, region = np.arange(length), np.arange(regions)[:, None]
    if sigma == 0:
        weights = (pixels * regions // length == region).astype(float)
    else:
        distance = pixels + 0.5 - (region + 0.5) * length / regions
        weights = np.exp(-0.5 * (distance / sigma) ** 2) * (abs(distance) <= max(3 * sigma, 0.5))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    weights.flags.writeable = False
    return weights


def edge_votes(filtered: np.ndarray, floor: float) -> np.ndarray:
    """Return how much each pixel of a DoG-filtered crop should count, float32 from 0 to 1.

    Normalized samples of blank paper or a plain wall are noise, or all one code, and tell of the
    scanner, not the face. A pixel gets half a vote where its gradient energy is `floor` times
    the crop's mean. With `floor` 0 all count alike, as in the paper.
    """
    if floor == 0:
        return np.ones(filtered.shape, np.float32)
    across, down = (cv2.Sobel(filtered, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    energy = cv2.GaussianBlur(across * across + down * down, (0, 0), 1.0)
    return energy / (energy + np.float32(floor * energy.mean() + 1e-6))


def regional_histograms(
    codes: np.ndarray,
    n_codes: int,
    grid: tuple[int, int] = (7, 5),
    sigma: float = 0.0,
    votes: np.ndarray | None = None,
) -> np.ndarray:
    """Return the share of each code in each region, float32 (rows * columns, n_codes).

    `codes` is an integer image (height, width), and `grid` the number of rows and columns of
    regions, shaped as `region_weights` says. A pixel counts by its entry in `votes`, if given.
    """
    votes = np.ones(codes.shape, np.float32) if votes is None else votes.reshape(codes.shape)
    if codes.min() < 0 or codes.max() >= n_codes:
        raise ValueError(f"Codes must lie between 0 and {n_codes - 1}.")
    rows = region_weights(codes.shape[0], grid[0], sigma)
    columns = region_weights(codes.shape[1], grid[1], sigma)
    return _pool(codes, votes, n_codes, rows, columns).reshape(-1, n_codes)


@kernel
def _pool(
    codes: np.ndarray, votes: np.ndarray, n_codes: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Histograms (region row, region column, code) from codes and votes (height, width).

    rows (region row, height) and columns (region column, width) are the windows. They are
    separable, so each image row is pooled by columns, and then added to the region rows.
    """
    height, width = codes.shape
    n_rows, n_columns = len(rows), len(columns)
    by_pixel = np.ascontiguousarray(columns.T)
    line = np.empty(n_codes * n_columns, np.float32)
    pooled = np.zeros((n_rows, n_codes * n_columns), np.float32)
    for y in range(height):
        line[:] = 0
        for x in range(width):
            start, vote = np.uint64(codes[y, x] * n_columns), votes[y, x]
            for column in range(np.uint64(n_columns)):
                line[start + column] += vote * by_pixel[x, column]
        for row in range(n_rows):
            weight = rows[row, y]
            if weight > 0:
                for i in range(len(line)):
                    pooled[row, i] += weight * line[i]
    return np.ascontiguousarray(pooled.reshape(n_rows, n_codes, n_columns).transpose(0, 2, 1))
