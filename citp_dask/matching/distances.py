"""Comparing histograms with no classifier (section 4.1)."""

import numpy as np

from citp_dask.compiled.jit import kernel

BLOCK = 64


def chi_square(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """sum((x - y)^2 / (x + y)) for each row x of `a` and y of `b`, float64 (len(a), len(b))."""
    return _chi_square(np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b.T, np.float32))


@kernel
def _chi_square(a: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Distances (row, column) between a (row, bin) and columns (bin, column)."""
    distances = np.zeros((len(a), columns.shape[1]))
    partial = np.empty(columns.shape[1], np.float32)
    for start in range(0, len(columns), BLOCK):  # these bins stay in the cache
        for i in range(len(a)):
            partial[:] = 0
            for k in range(start, min(start + BLOCK, len(columns))):
                x = a[i, k]
                for j in range(len(partial)):
                    y = columns[k, j]
                    partial[j] += (x - y) * (x - y) / (x + y + np.float32(1e-30))
            for j in range(len(partial)):
                distances[i, j] += partial[j]
    return distances
