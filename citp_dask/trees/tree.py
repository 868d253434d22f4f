"""A finished tree as flat arrays, and encoding with it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from citp_dask.compiled.jit import kernel
from citp_dask.compiled.products import dot, lay_out, widen
from citp_dask.config import SIDES
from citp_dask.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

DIMENSIONS = {
    "children": ("split", "branch"),
    "weights": ("split", "side", "feature"),
    "thresholds": ("split", "side"),
    "information": ("split",),
}
BATCH = 256


def side_index(side: str) -> int:
    if side not in SIDES:
        raise InputError(f'The side is "photo" or "sketch", not {side!r}.')
    return SIDES.index(side)


@dataclass(frozen=True, eq=False)
class Tree:
    """Splits in the order of their growth; split 0 is the root. A tree of one leaf has none.

    A vector goes right where its product with its side's weights is above the threshold (Eq. 2).
    """

    children: np.ndarray  # int32 (split, 2): a later split, or -1 - code for a leaf
    weights: np.ndarray  # int16 (split, side, feature)
    thresholds: np.ndarray  # int32 (split, side)
    information: np.ndarray  # float64 (split,): Eq. 1 in nats, once that split is made

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    @property
    def mutual_information(self) -> float:
        """Between the photo and sketch codes of all training pairs, in nats."""
        return float(self.information[-1]) if len(self.information) else 0.0

    def encode(self, vectors: np.ndarray, side: str) -> np.ndarray:
        """Codes, uint16 (n,), of int8 vectors (n, feature)."""
        if vectors.dtype != np.int8 or vectors.shape[1:] != self.weights.shape[2:]:
            raise InputError(f"This tree encodes int8 vectors of {self.weights.shape[2]} numbers.")
        codes = np.zeros(len(vectors), np.uint16)
        weights, thresholds = self._sides[side_index(side)]
        if len(self.children):
            _descend(widen(vectors), weights, thresholds, self.children.ravel(), codes)
        return codes

    def truncated(self, n_leaves: int) -> Tree:
        """The tree as it was when it had that many leaves, which is what growth would stop at."""
        splits = min(n_leaves - 1, len(self.children))
        children = self.children[:splits].copy()
        leaves = (children < 0) | (children >= splits)
        children[leaves] = -1 - np.arange(leaves.sum())
        return Tree(
            children, self.weights[:splits], self.thresholds[:splits], self.information[:splits]
        )

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        return xr.Dataset(
            {name: (dims, getattr(self, name)) for name, dims in DIMENSIONS.items()},
            coords={
                "side": np.array(SIDES, object),
                "branch": np.array(["left", "right"], object),
                "leaves": ("split", np.arange(2, self.n_leaves + 1)),
            },
        )

    @cached_property
    def _sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(lay_out(self.weights[:, i]), self.thresholds[:, i].copy()) for i in (0, 1)]


@kernel
def _descend(
    rows: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    codes: np.ndarray,
) -> None:
    """A batch goes down level by level, so that no row waits for its own last step.

    Writes codes (row,), from rows (row, width), one side's weights (split, laid-out width) and
    thresholds (split,), and children (split * 2,).
    """
    active, splits = np.empty(BATCH, np.uint32), np.empty(BATCH, np.int32)
    for start in range(0, len(rows), BATCH):
        count = min(BATCH, len(rows) - start)
        for i in range(count):
            active[i], splits[i] = i, 0
        while count:
            lowest = 0
            for i in range(count):
                split = np.uint32(splits[i])
                right = dot(rows, start + active[i], weights, split) > thresholds[split]
                splits[i] = children[np.uint32(2 * split + right)]
                lowest = min(lowest, splits[i])
            if lowest < 0:
                kept = np.uint64(0)
                for i in range(count):
                    row, child = active[i], splits[i]
                    codes[np.uint64(start + row)] = -1 - child
                    active[kept], splits[kept] = row, child
                    kept += np.uint64(child >= 0)
                count = int(np.intp(kept))
