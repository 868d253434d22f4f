"""A node's split (sections 2.3 and 2.4), from the sums that the blocks give.

Each random sub-vector gives a CCA, and each CCA random mixes of its eigenvectors. These candidates
are screened on a sample of the node's pairs, at three thresholds a side. The finalists are then
scored by Eq. 3 at every pair of thresholds within median +- MAD.
"""

import numpy as np
from numba.extending import register_jitable

from citp_dask.compiled.jit import kernel, routine
from citp_dask.compiled.vectors import LANES, bits_below, count_bits, fill, fma, load
from citp_dask.config import INT8_MAX, ForestSettings
from citp_dask.trees.blocks import triangle
from citp_dask.trees.cca import canonical_directions
from citp_dask.trees.greedy import n_log_n
from citp_dask.trees.nodes import Finalists, Requests, Splits, Summaries

# Weights sum to this in absolute value, so that a projection is exact in float32 as in int32.
WEIGHT_SUM = 30_000
SCREEN_SPACING = 0.4  # standard deviations between the screening thresholds
NODES_AT_ONCE = 8


def covariances(moments: np.ndarray, width: int) -> np.ndarray:
    """(node, 2 * width, 2 * width), in int8 units squared."""
    size = 2 * width + 1
    out = np.empty((len(moments), size - 1, size - 1))
    _centre(moments.astype(np.int64, copy=False), triangle(size), out)
    return out


def propose(requests: Requests, summaries: Summaries, settings: ForestSettings) -> Finalists:
    width = summaries.screen.shape[1] // 2
    n_candidates = settings.n_subsets * settings.n_mixes if settings.randomized else 1
    shape = (len(requests.node), min(settings.n_finalists, n_candidates), 2)
    finalists = Finalists(
        np.zeros((*shape, width), np.int16), np.zeros(shape, np.int32), np.ones(shape, np.int32)
    )
    for first in range(0, shape[0], NODES_AT_ONCE):
        batch = slice(first, first + NODES_AT_ONCE)
        drawn = [_draw(key, width, settings) for key in requests.key[batch]]
        subsets, mixes = (np.stack(field) for field in zip(*drawn, strict=True))
        directions = canonical_directions(
            covariances(summaries.moments[batch], width),
            subsets,
            mixes.shape[-1],
            settings.ridge * INT8_MAX**2,
        )
        for node, (basis, mix) in enumerate(zip(directions, mixes, strict=True), first):
            rows = summaries.screen[summaries.starts[node] : summaries.starts[node + 1]]
            if len(rows) and np.isfinite(basis).all():
                sides = rows.astype(np.float32).reshape(-1, 2, width).transpose(1, 2, 0)
                weights = _best_candidates(sides, basis, mix, shape[1])
                projected = (weights.transpose(1, 0, 2) @ sides).astype(np.int32)
                finalists.weights[node] = weights
                _grids(
                    projected, settings.n_thresholds, finalists.lowest[node], finalists.step[node]
                )
    return finalists


def choose(requests: Requests, finalists: Finalists, counts: np.ndarray) -> Splits:
    """The finalist and thresholds with the most information, from their joint histograms."""
    nodes = np.arange(len(counts))
    best, information = np.zeros((len(counts), 3), np.int32), np.zeros(len(counts))
    _best_thresholds(counts, best, information)
    weights, lowest, step = (field[nodes, best[:, 0]] for field in finalists)
    return Splits(requests.tree, requests.node, weights, lowest + step * best[:, 1:], information)


def _draw(key: int, width: int, settings: ForestSettings) -> tuple[np.ndarray, np.ndarray]:
    """A node's sub-vectors (subset, size) and mixes (subset, mix, eigenvector)."""
    if not settings.randomized:
        return np.arange(width)[None], np.ones((1, 1, 1), np.float32)
    rng = np.random.default_rng(key)
    size = max(int(settings.subset_share * width), 1)
    subsets = rng.random((settings.n_subsets, width)).argsort(axis=1)[:, :size]
    shape = (settings.n_subsets, settings.n_mixes, min(settings.n_eigenvectors, size))
    return np.sort(subsets, axis=1), rng.standard_normal(shape, np.float32)


def _best_candidates(
    sides: np.ndarray, basis: np.ndarray, mixes: np.ndarray, count: int
) -> np.ndarray:
    """Whole-number weights (count, side, feature), from screening rows (side, feature, row)."""
    by_side = basis.reshape(-1, *basis.shape[2:]).transpose(1, 0, 2)
    scores = np.empty(mixes.shape[:2])
    _screen((by_side @ sides).reshape(2, *basis.shape[:2], -1), mixes, scores)
    best = np.argsort(-scores.ravel(), kind="stable")[:count]
    subset, mix = np.divmod(best, mixes.shape[1])
    weights = (mixes[subset, mix, :, None, None] * basis[subset]).sum(axis=1)
    total = np.abs(weights).sum(axis=2, keepdims=True)
    return np.rint(weights * (WEIGHT_SUM / np.maximum(total, 1e-20)))


@routine
def _table(both: int, photo: int, sketch: int, total: int) -> float:
    """sum(n log n) over the 2 x 2 table with these counts below the thresholds."""
    agreeing = n_log_n(both) + n_log_n(total - photo - sketch + both)
    return agreeing + n_log_n(photo - both) + n_log_n(sketch - both)


@routine
def _margin(count: int, total: int) -> float:
    return n_log_n(count) + n_log_n(total - count)


@kernel
def _centre(moments: np.ndarray, upper: np.ndarray, out: np.ndarray) -> None:
    """Covariances out (node, size, size) from raw moments (node, entry), at places `upper`."""
    size = out.shape[1]
    raw = np.empty((size + 1, size + 1))
    for node in range(len(out)):
        for i in range(len(upper)):
            raw.flat[upper[i]] = moments[node, i]
        n = max(float(raw[size, size]), 2.0)
        share = 1 / (n * (n - 1))
        for i in range(size):
            for j in range(i, size):
                value = (n * raw[i, j] - raw[i, size] * raw[j, size]) * share
                out[node, i, j] = out[node, j, i] = value


@kernel
def _screen(projected: np.ndarray, mixes: np.ndarray, scores: np.ndarray) -> None:
    """projected: (side, subset, eigenvector, row). Eq. 3 on bit sets, at 3 x 3 thresholds."""
    count, n = projected.shape[2:]
    words = (n + 63) // 64
    # Rows past the last are NaN, which is below no threshold.
    centred = np.full((2, count, 64 * words), np.nan, np.float32)
    spread, below = np.empty((2, count, count)), np.empty((2, 3, words), np.uint64)
    counts = np.empty((2, 3), np.int64)
    for subset in range(len(mixes)):
        for side in range(2):
            _spread(projected[side, subset], centred[side], spread[side])
        for m in range(mixes.shape[1]):
            for side in range(2):
                variance = 0.0
                for a in range(count):
                    for b in range(count):
                        variance += mixes[subset, m, a] * spread[side, a, b] * mixes[subset, m, b]
                cut = SCREEN_SPACING * np.sqrt(max(variance, 0.0))
                for word in range(words):
                    y0 = y1 = y2 = y3 = fill(0.0)
                    for a in range(count):
                        at, share = (
                            ((side * count + a) * words + word) * 64,
                            fill(mixes[subset, m, a]),
                        )
                        y0 = fma(share, load(centred, at), y0)
                        y1 = fma(share, load(centred, at + LANES), y1)
                        y2 = fma(share, load(centred, at + 2 * LANES), y2)
                        y3 = fma(share, load(centred, at + 3 * LANES), y3)
                    for k in range(3):
                        below[side, k, word] = bits_below((y0, y1, y2, y3), fill((k - 1) * cut))
                for k in range(3):
                    total = 0
                    for word in range(words):
                        total += count_bits(below[side, k, word])
                    counts[side, k] = total
            best = -np.inf
            for i in range(3):
                for j in range(3):
                    both = 0
                    for word in range(words):
                        both += count_bits(below[0, i, word] & below[1, j, word])
                    photo, sketch = counts[0, i], counts[1, j]
                    margins = _margin(photo, n) + _margin(sketch, n)
                    best = max(best, _table(both, photo, sketch, n) - margins)
            scores[subset, m] = best


@register_jitable(fastmath={"reassoc"})
def _spread(values: np.ndarray, centred: np.ndarray, covariance: np.ndarray) -> None:
    count, n = values.shape
    for a in range(count):
        total = np.float32(0)
        for i in range(n):
            total += values[a, i]
        mean = np.float32(total / n)
        for i in range(n):
            centred[a, i] = values[a, i] - mean
        for b in range(a + 1):
            total = np.float32(0)
            for i in range(n):
                total += centred[a, i] * centred[b, i]
            covariance[a, b] = covariance[b, a] = total / n


@routine
def _median(values: np.ndarray) -> int:
    """The lower median, by bisection: counting vectorizes, and sorting does not."""
    low, high = np.int64(-(2**23)), np.int64(2**23)
    while low < high:
        middle, count = np.int32((low + high) >> 1), np.int32(0)
        for i in range(len(values)):
            count = np.int32(count + (values[i] <= middle))
        if 2 * count >= len(values):
            high = np.int64(middle)
        else:
            low = np.int64(middle + 1)
    return int(low)


@kernel
def _grids(projected: np.ndarray, n_thresholds: int, lowest: np.ndarray, step: np.ndarray) -> None:
    """Even, whole thresholds within median +- MAD. Spoils projected (side, finalist, row)."""
    for side in range(2):
        for f in range(projected.shape[1]):
            values = projected[side, f]
            median = _median(values)
            for i in range(len(values)):
                values[i] = abs(values[i] - median)
            step[f, side] = max(2 * _median(values) // (n_thresholds - 1), 1)
            lowest[f, side] = median - step[f, side] * (n_thresholds - 1) // 2


@kernel
def _best_thresholds(counts: np.ndarray, best: np.ndarray, information: np.ndarray) -> None:
    """Eq. 3 by brute force; cumulative sums score all thresholds at once.

    From counts (node, finalist, photo bin, sketch bin), it writes information (node,) and best
    (node, 3): the finalist, the photo's threshold and the sketch's.
    """
    bins = counts.shape[2]
    below, margins = np.zeros((bins + 1, bins + 1), np.int64), np.empty(bins)
    for node in range(len(counts)):
        for f in range(counts.shape[1]):
            for i in range(bins):
                running = 0
                for j in range(bins):
                    running += counts[node, f, i, j]
                    below[i + 1, j + 1] = below[i, j + 1] + running
            total = below[bins, bins]
            for j in range(1, bins):
                margins[j] = _margin(below[bins, j], total) - n_log_n(total)
            for i in range(1, bins):
                photo = below[i, bins]
                margin = _margin(photo, total)
                for j in range(1, bins):
                    both, sketch = below[i, j], below[bins, j]
                    # Only sides that agree more often than by chance make a split.
                    if both * total > photo * sketch:
                        score = (_table(both, photo, sketch, total) - margin - margins[j]) / total
                        if score > information[node]:
                            information[node] = score
                            best[node, 0], best[node, 1], best[node, 2] = f, i - 1, j - 1
