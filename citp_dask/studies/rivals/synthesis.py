"""Pseudo-photos from sketches, by a two-scale Markov random field of patches (Wang and Tang 2009).

Each patch of a sketch finds the training sketches that are most like it near the same place. Their
photos' patches are its candidates, and the field chooses those that also agree where they overlap.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from citp_dask.compiled.jit import kernel
from citp_dask.studies.rivals.markov import propagate
from citp_dask.studies.rivals.quilting import quilt

SWEEPS = 5


@dataclass(frozen=True, eq=False)
class Synthesizer:
    """Images are int8 (image, height, width).

    float32 holds the products of such patches exactly up to 32 x 32 pixels, so a pseudo-photo does
    not depend on its batch.
    """

    photos: np.ndarray
    sketches: np.ndarray
    size: int = 8  # of a fine patch. A coarse patch covers 2 x 2 of them.
    overlap: int = 3  # at least
    reach: int = 2  # how far from a patch's own place its candidates may lie
    n_candidates: int = 10
    smoothness: float = 0.1  # the weight of an overlap's error, beside 1 for the sketch's

    @cached_property
    def starts(self) -> list[np.ndarray]:
        """The fine patches' tops and lefts, an even number of each."""
        step, ends = self.size - self.overlap, np.subtract(self.photos.shape[1:], self.size)
        return [np.linspace(0, e, 2 * ceil((e / step + 1) / 2)).round().astype(int) for e in ends]

    @cached_property
    def field(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes (top, left, bottom, right), the fine ones first and in row order, and edges."""
        tops, lefts = self.starts
        corners = np.stack(np.meshgrid(tops, lefts, indexing="ij"), -1)
        fine = np.dstack([corners, corners + self.size])
        coarse = np.dstack([fine[::2, ::2, :2], fine[1::2, 1::2, 2:]])
        small = np.arange(fine[..., 0].size).reshape(fine.shape[:2])
        large = np.arange(coarse[..., 0].size).reshape(coarse.shape[:2]) + small.size
        links = [(small, large.repeat(2, 0).repeat(2, 1))]
        for grid in (small, large):
            links += [(grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])]
        edges = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in links])
        return np.vstack([fine.reshape(-1, 4), coarse.reshape(-1, 4)]), edges

    def pseudo_photos(self, sketches: np.ndarray | None = None) -> np.ndarray:
        """Of these sketches. Without any: of each training sketch, from the other pairs alone."""
        (nodes, edges), (tops, lefts) = self.field, self.starts
        found = [self.candidates(node, sketches) for node in nodes]
        errors, sources = (np.stack(each, axis=1) for each in zip(*found, strict=True))
        patches = sliding_window_view(self.photos, (self.size, self.size), axis=(1, 2))
        fine, images = np.arange(len(tops) * len(lefts)), []
        for unary, source in zip(errors, sources, strict=True):
            costs = self.smoothness * overlap_errors(self.photos, nodes, edges, source)
            chosen = source[fine, propagate(unary, edges, costs, SWEEPS)[fine]]
            grid = patches[tuple(chosen.T)].reshape(len(tops), len(lefts), self.size, self.size)
            images.append(quilt(grid, tops, lefts))
        return np.array(images)

    def candidates(
        self, node: np.ndarray, sketches: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The node's nearest training patches, at most one from each pair, the nearest first.

        Returns their mean squared errors (sketch, candidate), and their pair, top and left
        (sketch, candidate, 3).
        """
        (top, left, bottom, right), n, reach = node.tolist(), len(self.sketches), self.reach
        queries = (self.sketches if sketches is None else sketches)[:, top:bottom, left:right]
        y, x = max(top - reach, 0), max(left - reach, 0)
        around = self.sketches[:, y : bottom + reach, x : right + reach]
        windows = sliding_window_view(around.astype(np.float32), queries.shape[1:], axis=(1, 2))
        flat = queries.reshape(len(queries), -1).astype(np.float32)
        distances, places = np.full((2, len(flat), n), np.iinfo(np.int32).max, np.int32)
        for place, (down, across) in enumerate(np.ndindex(windows.shape[1:3])):
            rows = windows[:, down, across].reshape(n, -1)
            _keep_nearer(flat @ rows.T, _squares(rows), place, distances, places)
        keys = (distances + _squares(flat)[:, None]) * np.int64(n) + np.arange(n)  # with no ties
        if sketches is None:
            np.fill_diagonal(keys, np.iinfo(np.int64).max)
        count = min(self.n_candidates, n - 1)
        distances, pairs = np.divmod(np.sort(np.partition(keys, count)[:, :count]), n)
        shifts = np.divmod(np.take_along_axis(places, pairs, 1), windows.shape[2])
        return distances / flat.shape[1], np.dstack([pairs, y + shifts[0], x + shifts[1]])


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows).astype(np.int32)


@kernel
def _keep_nearer(
    products: np.ndarray, squares: np.ndarray, place: int, least: np.ndarray, places: np.ndarray
) -> None:
    """Where squares (pair,) - 2 * products (query, pair) is below `least`, note it and `place`."""
    for query in range(len(products)):
        for pair in range(len(squares)):
            value = np.int32(squares[pair] - 2 * np.int32(products[query, pair]))
            nearer = value < least[query, pair]
            places[query, pair] = np.int32(place) if nearer else places[query, pair]
            least[query, pair] = min(value, least[query, pair])


@kernel
def overlap_errors(
    photos: np.ndarray, nodes: np.ndarray, edges: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """Mean squared differences (edge, candidate, candidate) where two nodes' candidates overlap.

    sources (node, candidate, 3) say where in the photos each candidate lies.
    """
    count = sources.shape[1]
    errors = np.empty((len(edges), count, count))
    for edge in range(len(edges)):
        a, b = nodes[edges[edge, 0]], nodes[edges[edge, 1]]
        top, left = max(a[0], b[0]), max(a[1], b[1])
        height, width = min(a[2], b[2]) - top, min(a[3], b[3]) - left
        shared = np.empty((2, count, height * width), np.int16)
        for end in range(2):
            node = edges[edge, end]
            for i in range(count):
                pair, y0, x0 = sources[node, i]
                y0, x0 = y0 + top - nodes[node, 0], x0 + left - nodes[node, 1]
                for y in range(height):
                    for x in range(width):
                        shared[end, i, y * width + x] = photos[pair, y0 + y, x0 + x]
        for i in range(count):
            for j in range(count):
                total = np.int32(0)
                for k in range(height * width):
                    difference = np.int32(shared[0, i, k] - shared[1, j, k])
                    total = np.int32(total + difference * difference)
                errors[edge, i, j] = total / (height * width)
    return errors
