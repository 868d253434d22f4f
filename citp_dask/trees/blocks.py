"""The passes over one block of sample pairs, and how their results combine.

A block is int8 (row, side, feature), widened as `dot` needs. Its only state is `cells`: for each
tree, (side, row), the finest node that the side's own functions send the row to. A pair trains a
node while both its sides are there. All sums are integers, so the way in which rows are cut into
blocks, and the order in which blocks combine, change nothing.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from citp_dask.compiled.jit import inlined, kernel
from citp_dask.compiled.products import dot, lay_out
from citp_dask.compiled.vectors import LANES, load, prefetch, store
from citp_dask.trees.nodes import NODE_ID, Finalists, Requests, Splits, Summaries

Cells = dict[int, np.ndarray]
EXACT_ROWS = 1024  # float32 holds a sum of this many int8 products exactly
GOLDEN = 0x9E3779B9  # multiples of it spread evenly over 32 bits
CACHED_ROWS = 8192
BATCH = 128
AHEAD = 16  # a node's rows lie far apart, so each is fetched this many rows early
N_IDS = np.iinfo(NODE_ID).max + 1


def route(rows: np.ndarray, cells: Cells, splits: dict[int, tuple[Splits, np.ndarray]]) -> Cells:
    """Send each side of every row through the new splits, given with their left children."""
    shape = (2, len(rows))
    routed = {tree: cells[tree].copy() if cells else np.zeros(shape, NODE_ID) for tree in splits}
    steps = [
        (routed[tree], _slots(new.node), lay_out(new.weights), new.thresholds.ravel(), children)
        for tree, (new, children) in splits.items()
        if len(children)
    ]
    for start in range(0, len(rows), CACHED_ROWS):  # memory is read once for all the trees
        for step in steps:
            _route(rows, start, min(start + CACHED_ROWS, len(rows)), *step)
    return routed


def count_joint(parts: Sequence[np.ndarray], positions: np.ndarray) -> np.ndarray:
    """The joint histogram of one tree's finest nodes, at their left-to-right `positions`."""
    size = positions.max() + 1
    joint = np.zeros((size, size), np.uint32)
    for cells in parts:
        _count(cells, positions.astype(np.uint32), joint)
    return _narrowed(joint)


def summarize(
    rows: np.ndarray, start: int, cells: Cells, requests: Requests, width: int
) -> Summaries:
    """Each node's covariance block, as raw moments, and its screening rows."""
    upper = triangle(2 * width + 1)
    moments = np.zeros((len(requests.node), len(upper)), np.int64)
    screens, counts = [np.empty((0, 2 * width), np.int8)], [0]
    buffer = np.ones((EXACT_ROWS, 2 * width + 1), np.float32)
    for nodes, members, slots, draws in _members(start, cells, requests):
        members, starts, screened = _sort(members, slots, draws, requests.screen_limit[nodes])
        for i, total in enumerate(moments[nodes]):
            mine = members[starts[i] : starts[i + 1]]
            screens.append(np.empty((screened[i], 2 * width), np.int8))
            for at in range(0, len(mine), EXACT_ROWS):
                z = buffer[: len(mine) - at]
                _gather(rows, mine[at : at + EXACT_ROWS], z, screens[-1][at:])
                _accumulate((z.T @ z).ravel(), upper, total)
        counts += screened.tolist()
    return Summaries(_narrowed(moments), np.concatenate(screens), np.cumsum(counts))


def merge_summaries(parts: Sequence[Summaries]) -> Summaries:
    if len(parts) == 1:
        return parts[0]
    screens = [
        part.screen[part.starts[node] : part.starts[node + 1]]
        for node in range(len(parts[0].moments))
        for part in parts
    ]
    return Summaries(
        add([part.moments for part in parts]),
        np.concatenate([parts[0].screen[:0], *screens]),
        add([part.starts for part in parts]),
    )


def count_finalists(
    rows: np.ndarray,
    start: int,
    cells: Cells,
    requests: Requests,
    finalists: Finalists,
    n_thresholds: int,
) -> np.ndarray:
    """(node, finalist, photo bin, sketch bin). A bin is the number of thresholds below a value."""
    bins = n_thresholds + 1
    counts = np.zeros((*finalists.weights.shape[:2], bins, bins), np.uint32)
    for nodes, members, slots, _ in _members(start, cells, requests):
        weights, lowest, step = (field[nodes] for field in finalists)
        grid = lowest.ravel(), step.ravel()
        _count_bins(rows, members, slots, lay_out(weights), *grid, counts[nodes])
    return _narrowed(counts)


def add(parts: Sequence[np.ndarray]) -> np.ndarray:
    total = parts[0].astype(np.int64)
    for part in parts[1:]:
        total += part
    return total


@cache
def triangle(size: int) -> np.ndarray:
    """The flat positions of a square matrix's upper triangle."""
    return np.ravel_multi_index(np.triu_indices(size), (size, size)).astype(np.uint32)


def _narrowed(counts: np.ndarray) -> np.ndarray:
    """In the smallest type that holds them, since they travel between workers."""
    largest = max(int(counts.max(initial=0)), -int(counts.min(initial=0)))
    return counts.astype(np.min_scalar_type(-1 - largest))


def _slots(nodes: np.ndarray) -> np.ndarray:
    """For each node id, 1 + its place among `nodes`, or 0."""
    slots = np.zeros(N_IDS, np.uint16)
    slots[nodes] = np.arange(1, len(nodes) + 1)
    return slots


def _members(
    start: int, cells: Cells, requests: Requests
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """For each tree: its requests, and the rows that search them with their slots and draws."""
    for tree in np.unique(requests.tree):
        nodes = slice(*np.searchsorted(requests.tree, [tree, tree + 1]))
        ids = requests.node[nodes]
        offsets, limits = np.zeros(N_IDS, np.uint32), np.zeros(N_IDS, np.uint64)
        offsets[ids] = (requests.key[nodes] + np.uint64(start * GOLDEN % 2**32)).astype(np.uint32)
        limits[ids] = requests.search_limit[nodes]
        members, slots, draws = _select(cells[tree], _slots(ids), offsets, limits)
        yield nodes, members, slots, draws


@kernel
def _route(
    rows: np.ndarray,
    start: int,
    stop: int,
    cells: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
) -> None:
    moving, right = np.empty(stop - start, np.uint32), np.empty(stop - start, np.uint8)
    places = np.empty(stop - start, np.uint16)
    for side in range(2):
        nodes, count = cells[side], np.uint64(0)
        for row in range(np.uint64(start), np.uint64(stop)):
            slot = slots[nodes[row]]
            moving[count], places[count] = row, slot - 1
            count += np.uint64(slot > 0)
        for i in range(count):
            split = np.uint32(2 * places[i] + side)
            prefetch(rows, 2 * rows.shape[2] * (moving[i] + 4 * AHEAD))
            right[i] = dot(rows, 2 * np.intp(moving[i]) + side, weights, split) > thresholds[split]
        for i in range(count):
            nodes[moving[i]] = children[places[i]] + right[i]


@kernel
def _count(cells: np.ndarray, positions: np.ndarray, joint: np.ndarray) -> None:
    for row in range(cells.shape[1]):
        joint[positions[cells[0, row]], positions[cells[1, row]]] += 1


@kernel
def _select(
    cells: np.ndarray, slot_of: np.ndarray, offsets: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    members, count = np.empty(cells.shape[1], np.uint32), np.uint64(0)
    for row in range(cells.shape[1]):
        node = cells[0, row]
        draw = np.uint32(row * GOLDEN + offsets[node])
        members[count] = row
        count += np.uint64((node == cells[1, row]) & (draw < limits[node]))
    slots, draws = np.empty(count, np.uint16), np.empty(count, np.uint32)
    for i in range(count):
        node = cells[0, members[i]]
        slots[i], draws[i] = slot_of[node] - 1, np.intp(members[i]) * GOLDEN + offsets[node]
    return members[:count], slots, draws


@kernel
def _sort(
    members: np.ndarray, slots: np.ndarray, draws: np.ndarray, screen_limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Members by node, screening rows first; where each node starts; its screening rows' count."""
    nodes = len(screen_limits)
    groups, places = np.empty(len(members), np.uint32), np.zeros(2 * nodes + 1, np.int64)
    for i in range(len(members)):
        groups[i] = 2 * slots[i] + (draws[i] >= screen_limits[slots[i]])
        places[groups[i] + 1] += 1
    starts, screened = np.zeros(nodes + 1, np.int64), np.empty(nodes, np.int64)
    for node in range(nodes):
        screened[node] = places[2 * node + 1]
        places[2 * node + 1] += places[2 * node]
        places[2 * node + 2] += places[2 * node + 1]
        starts[node + 1] = places[2 * node + 2]
    ordered = np.empty(len(members), np.uint32)
    for i in range(len(members)):
        ordered[places[groups[i]]] = members[i]
        places[groups[i]] += 1
    return ordered, starts, screened


@inlined
def _fetch_ahead(rows: np.ndarray, members: np.ndarray, i: int) -> None:
    size = 2 * rows.shape[2]
    first = size * np.intp(members[np.uint64(min(i + AHEAD, len(members) - 1))])
    for at in range(first, first + size + 63, 64):
        prefetch(rows, min(at, first + size - 1))


@inlined
def _copy(source: np.ndarray, origin: int, target: np.ndarray, start: int, length: int) -> None:
    if length < LANES:
        for i in range(length):
            target.flat[start + i] = source.flat[origin + i]
    else:
        for i in range(0, length, LANES):
            at = min(i, length - LANES)
            store(target, start + at, load(source, origin + at))


@kernel
def _gather(rows: np.ndarray, members: np.ndarray, z: np.ndarray, screen: np.ndarray) -> None:
    width = screen.shape[1] // 2
    for i in range(len(members)):
        for side in range(2):
            source = (2 * np.intp(members[i]) + side) * rows.shape[2]
            _copy(rows, source, z, i * z.shape[1] + side * width, width)
            if i < len(screen):
                _copy(rows, source, screen, (2 * i + side) * width, width)
        _fetch_ahead(rows, members, i)


@kernel
def _accumulate(gram: np.ndarray, upper: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(upper)):
        total[i] += np.int64(gram[upper[i]])


@kernel
def _count_bins(
    rows: np.ndarray,
    members: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    lowest: np.ndarray,
    step: np.ndarray,
    counts: np.ndarray,
) -> None:
    """In three loops a batch, so that projections never wait for a histogram's address."""
    finalists, top = counts.shape[1], np.float32(counts.shape[2] - 1)
    size = 2 * finalists
    above, steps = np.zeros(BATCH * size, np.float32), np.ones(BATCH * size, np.float32)
    bins = np.empty(BATCH * size, np.uint8)
    for start in range(0, len(members), BATCH):
        batch = range(start, min(start + BATCH, len(members)))
        for i in batch:
            _fetch_ahead(rows, members, i)
            row, first = 2 * np.intp(members[i]), slots[i] * size
            for k in range(size):
                at, candidate = np.uint64((i - start) * size + k), np.uint64(first + k)
                above[at] = dot(rows, row + (k & 1), weights, first + k) - lowest[candidate]
                steps[at] = step[candidate]
        for j in range(len(bins)):
            bins[j] = np.int32(min(max(np.ceil(above[j] / steps[j]), np.float32(0)), top))
        for i in batch:
            for f in range(finalists):
                photo = np.uint64((i - start) * size + 2 * f)
                counts[slots[i], f, bins[photo], bins[photo + np.uint64(1)]] += 1
