"""Linear algebra that both matchers of pseudo-photos need."""

import numpy as np
import scipy.linalg

from citp_dask.matching.subspace import RANK_TOLERANCE


def principal_axes(rows: np.ndarray, limit: int) -> np.ndarray:
    """The leading (feature, axis) of fewer rows than features. Rows of zeros give a zero axis."""
    variances, vectors = scipy.linalg.eigh(rows @ rows.T, driver="evd")
    rank = int((variances > RANK_TOLERANCE * variances[-1]).sum())
    return unit_rows(vectors[:, ::-1][:, : max(min(rank, limit), 1)].T @ rows).T


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
