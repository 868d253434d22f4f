"""Joining overlapping patches along the seams where they differ least."""

import numpy as np

from citp_dask.compiled.jit import kernel


@kernel
def seam(errors: np.ndarray) -> np.ndarray:
    """The column in each row of the cheapest connected path down errors (row, column)."""
    height, width = errors.shape
    totals = errors.copy()
    for y in range(1, height):
        for x in range(width):
            totals[y, x] += totals[y - 1, max(x - 1, 0) : x + 2].min()
    path = np.empty(height, np.int64)
    path[-1] = totals[-1].argmin()
    for y in range(height - 2, -1, -1):
        first = max(path[y + 1] - 1, 0)
        path[y] = first + totals[y, first : path[y + 1] + 2].argmin()
    return path


@kernel
def quilt(patches: np.ndarray, tops: np.ndarray, lefts: np.ndarray) -> np.ndarray:
    """One image from square patches (row, column, y, x), whose corners are at tops and lefts."""
    size = patches.shape[2]
    image = np.zeros((tops[-1] + size, lefts[-1] + size), patches.dtype)
    errors = np.empty((size, size))
    for row in range(len(tops)):
        for column in range(len(lefts)):
            patch, top, left = patches[row, column], tops[row], lefts[column]
            for y in range(size):
                for x in range(size):
                    errors[y, x] = (np.float64(image[top + y, left + x]) - patch[y, x]) ** 2
            first_x = first_y = np.zeros(size, np.int64)
            if column:
                first_x = seam(errors[:, : lefts[column - 1] + size - left].copy())
            if row:
                first_y = seam(errors[: tops[row - 1] + size - top].T.copy())
            for y in range(size):
                for x in range(first_x[y], size):
                    if y >= first_y[x]:
                        image[top + y, left + x] = patch[y, x]
    return image
