"""The CITE descriptor (section 3): regional histograms of each tree's codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from citp_dask.descriptors.regional import Regional
from citp_dask.features.histograms import regional_histograms
from citp_dask.features.patterns import Crop
from citp_dask.features.sampling import sample_rings
from citp_dask.trees.tree import DIMENSIONS, Tree


@dataclass(frozen=True, eq=False)
class Cite(Regional):
    """A forest takes the whole cluster, so training grows the `trees` before it calls `fit`."""

    trees: Sequence[Tree] = ()

    def codes(self, crop: Crop, side: str) -> list[np.ndarray]:
        """Each tree's code image."""
        samples = sample_rings(crop.filtered, self.pattern.rings)
        return [tree.encode(samples, side).reshape(self.pattern.shape) for tree in self.trees]

    def histograms(self, crop: Crop, votes: np.ndarray, side: str) -> list[np.ndarray]:
        return [
            regional_histograms(codes, tree.n_leaves, self.pattern.grid, self.pattern.window, votes)
            for tree, codes in zip(self.trees, self.codes(crop, side), strict=True)
        ]

    def pack(self) -> dict[str, Any]:
        return super().pack() | pack_trees(self.trees)

    @classmethod
    def unpack(cls, state: dict[str, Any]) -> Self:
        return replace(super().unpack(state), trees=unpack_trees(state))


def pack_trees(trees: Sequence[Tree]) -> dict[str, list[np.ndarray]]:
    return {f"tree_{field}": [getattr(tree, field) for tree in trees] for field in DIMENSIONS}


def unpack_trees(arrays: dict[str, list[np.ndarray]]) -> list[Tree]:
    return list(map(Tree, *(arrays[f"tree_{field}"] for field in DIMENSIONS)))
