"""The passes over one block of sample pairs, and how their results combine.

A block is int8 (row, side, feature), widened as `dot` needs. Its only state is `cells`: for each
tree, (side, row), the finest node that the side's own functions send the row to. A pair trains a
node while both its sides are there. All sums are integers, so the way in which rows are cut into
blocks, and the order in which blocks combine, change nothing.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from citp_dask.compiled.jit import inlined, kernel, routine
from citp_dask.compiled.products import add_up_lanes, dot_in_lanes, lay_out
from citp_dask.compiled.vectors import (
    LANES,
    bits_equal,
    couple,
    fill,
    load,
    lowest_bit,
    multiply_add_couples,
    prefetch,
    store,
)
from citp_dask.trees.nodes import NODE_ID, Finalists, Requests, Splits, Summaries

Cells = dict[int, np.ndarray]
COUPLES = 64  # of rows, which are multiplied at once while they are in the fastest cache
EXACT_ROWS = 2**16  # int32 holds a sum of this many int8 products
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
    moments = np.zeros((len(requests.node), len(triangle(2 * width + 1))), np.int64)
    screens, counts = [np.empty((0, 2 * width), np.int8)], [0]
    for nodes, members, slots, draws in _members(start, cells, requests):
        members, starts, screened = _sort(members, slots, draws, requests.screen_limit[nodes])
        _sum_moments(rows, members, starts, width, moments[nodes])
        screens.append(np.empty((screened.sum(), 2 * width), np.int8))
        _gather(rows, members, starts, screened, screens[-1])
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
    """Move cells (side, row) of the rows from `start` to `stop` down one level, in place.

    slots: (node id,), from `_slots`. weights: (split, side, laid-out width).
    thresholds: (split * side,). children: (split,), the left ones.
    """
    moving, places = np.empty(stop - start, np.uint32), np.empty(stop - start, np.uint16)
    lanes, sums = np.zeros((BATCH, LANES), np.int32), np.empty(BATCH, np.int32)
    for side in range(2):
        nodes, count = cells[side], np.uint64(0)
        for row in range(np.uint64(start), np.uint64(stop)):
            slot = slots[nodes[row]]
            moving[count], places[count] = row, slot - 1
            count += np.uint64(slot > 0)
        for first in range(0, np.intp(count), BATCH):
            batch, splits = moving[first : min(first + BATCH, np.intp(count))], places[first:]
            for i in range(len(batch)):
                prefetch(rows, 2 * rows.shape[2] * (batch[i] + 4 * AHEAD))
                vector = 2 * np.intp(batch[i]) + side
                store(lanes, i * LANES, dot_in_lanes(rows, vector, weights, 2 * splits[i] + side))
            add_up_lanes(lanes, len(batch), sums)
            for i in range(len(batch)):
                right = sums[i] > thresholds[np.uint32(2 * splits[i] + side)]
                nodes[batch[i]] = children[splits[i]] + right


@kernel
def _count(cells: np.ndarray, positions: np.ndarray, joint: np.ndarray) -> None:
    """Add cells (side, row) to joint (photo's position, sketch's), by positions (node id,)."""
    for row in range(cells.shape[1]):
        joint[positions[cells[0, row]], positions[cells[1, row]]] += 1


@kernel
def _select(
    cells: np.ndarray, slot_of: np.ndarray, offsets: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that take part in a search, with their nodes' slots and their draws: (member,) each.

    cells: (side, row). slot_of, offsets, limits: (node id,).
    """
    n = cells.shape[1]
    members, count = np.empty(n, np.uint32), np.uint64(0)
    for first in range(0, n, 64):
        agreeing = np.uint64(0)
        if first + 64 <= n:
            agreeing = bits_equal(cells, first, n + first)
        else:
            for row in range(first, n):
                agreeing |= np.uint64(cells[0, row] == cells[1, row]) << np.uint64(row - first)
        while agreeing:
            row = first + lowest_bit(agreeing)
            agreeing &= agreeing - np.uint64(1)
            node = cells[0, np.uint64(row)]
            members[count] = row
            count += np.uint64(np.uint32(row * GOLDEN + offsets[node]) < limits[node])
    slots, draws = np.empty(count, np.uint16), np.empty(count, np.uint32)
    for i in range(count):
        node = cells[0, members[i]]
        slots[i], draws[i] = slot_of[node] - 1, np.intp(members[i]) * GOLDEN + offsets[node]
    return members[:count], slots, draws


@kernel
def _sort(
    members: np.ndarray, slots: np.ndarray, draws: np.ndarray, screen_limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Members (member,) by node, with its screening rows first.

    Also where each node starts, (node + 1,), and how many screening rows it has, (node,).
    """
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
def _gather(
    rows: np.ndarray, members: np.ndarray, starts: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    """Copy the first `counts` members of each node to out (row, 2 * width). See `_sort`."""
    width, vector = out.shape[1] // 2, 0
    for node in range(len(counts)):
        for i in range(starts[node], starts[node] + counts[node]):
            _fetch_ahead(rows, members, i)
            for side in range(2):
                source = (2 * np.intp(members[i]) + side) * rows.shape[2]
                _copy(rows, source, out, vector * width, width)
                vector += 1


@kernel
def _sum_moments(
    rows: np.ndarray, members: np.ndarray, starts: np.ndarray, width: int, moments: np.ndarray
) -> None:
    """Add to moments (node, entry), from members (member,) and their nodes' starts (node + 1,)."""
    size = 2 * width + 1
    padded = -(-size // LANES) * LANES
    z = np.zeros((COUPLES, padded + LANES), np.int32)
    gram = np.empty((padded, padded), np.int32)
    for node in range(len(moments)):
        for start in range(starts[node], starts[node + 1], EXACT_ROWS):
            stop = min(start + EXACT_ROWS, starts[node + 1])
            gram[:] = 0
            for first in range(start, stop, 2 * COUPLES):
                count = min(2 * COUPLES, stop - first)
                _couple_rows(rows, members, first, count, width, z)
                _add_gram(z, (count + 1) // 2, size, gram)
            entry = 0
            for i in range(size):
                for j in range(i, size):
                    moments[node, entry] += gram[i, j]
                    entry += 1


@routine
def _couple_rows(
    rows: np.ndarray, members: np.ndarray, first: int, count: int, width: int, z: np.ndarray
) -> None:
    """Fill z (couple, column) with [photo, sketch, 1] of `count` members, two to a number."""
    wide = rows.shape[2]
    for c in range((count + 1) // 2):
        i, j = first + 2 * c, first + min(2 * c + 1, count - 1)
        _fetch_ahead(rows, members, i)
        _fetch_ahead(rows, members, j)
        for side in range(2):  # what spills past one side's end is overwritten by the next
            a, b = (2 * np.intp(members[i]) + side) * wide, (2 * np.intp(members[j]) + side) * wide
            for column in range(0, width, LANES):
                at = min(column, wide - LANES)
                both = couple(load(rows, a + at), load(rows, b + at))
                store(z, c * z.shape[1] + side * width + at, both)
        z[c, 2 * width] = 0x10001
    if count % 2:  # the last row was coupled with itself, and counts once
        for column in range(2 * width + 1):
            z[count // 2, column] &= 0xFFFF


@routine
def _add_gram(z: np.ndarray, count: int, size: int, gram: np.ndarray) -> None:
    """Add Z^T Z of `count` couples to gram's upper triangle, eight rows by LANES at a time."""
    step = gram.shape[1]
    for j in range(0, size, LANES):
        for i in range(0, min(j + LANES, size), 8):
            at = i * step + j
            t0, t1 = load(gram, at), load(gram, at + step)
            t2, t3 = load(gram, at + 2 * step), load(gram, at + 3 * step)
            t4, t5 = load(gram, at + 4 * step), load(gram, at + 5 * step)
            t6, t7 = load(gram, at + 6 * step), load(gram, at + 7 * step)
            for c in range(count):
                x, y = load(z, c * z.shape[1] + j), c * z.shape[1] + i
                t0 = multiply_add_couples(t0, x, fill(z.flat[y]))
                t1 = multiply_add_couples(t1, x, fill(z.flat[y + 1]))
                t2 = multiply_add_couples(t2, x, fill(z.flat[y + 2]))
                t3 = multiply_add_couples(t3, x, fill(z.flat[y + 3]))
                t4 = multiply_add_couples(t4, x, fill(z.flat[y + 4]))
                t5 = multiply_add_couples(t5, x, fill(z.flat[y + 5]))
                t6 = multiply_add_couples(t6, x, fill(z.flat[y + 6]))
                t7 = multiply_add_couples(t7, x, fill(z.flat[y + 7]))
            for k, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7)):
                store(gram, at + k * step, total)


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
    """Add the members to counts (node, finalist, photo bin, sketch bin).

    members, slots: (member,). weights: (node, finalist, side, laid-out width).
    lowest, step: (node * finalist * side,). Each step has its own loop over a batch, so that
    projections never wait for a histogram's address.
    """
    finalists, top = counts.shape[1], np.float32(counts.shape[2] - 1)
    size = 2 * finalists
    at_once = max(2 * BATCH // size, 1)
    room = -(-at_once * size // LANES) * LANES
    lanes, sums = np.zeros((room, LANES), np.int32), np.empty(room, np.int32)
    floors, steps = np.zeros(room, np.int32), np.ones(room, np.int32)
    bins = np.empty(room, np.uint8)
    for start in range(0, len(members), at_once):
        batch = range(start, min(start + at_once, len(members)))
        for i in batch:
            _fetch_ahead(rows, members, i)
            row, first, at = 2 * np.intp(members[i]), slots[i] * size, (i - start) * size
            for k in range(0, size, 2):
                for side in range(2):
                    products = dot_in_lanes(rows, row + side, weights, first + k + side)
                    store(lanes, (at + k + side) * LANES, products)
                    place, candidate = np.uint64(at + k + side), np.uint64(first + k + side)
                    floors[place], steps[place] = lowest[candidate], step[candidate]
        add_up_lanes(lanes, room, sums)
        for j in range(room):
            above = np.float32(np.int32(sums[j] - floors[j])) / np.float32(steps[j])
            bins[j] = np.int32(min(max(np.ceil(above), np.float32(0)), top))
        for i in batch:
            for f in range(finalists):
                photo = np.uint64((i - start) * size + 2 * f)
                counts[slots[i], f, bins[photo], bins[photo + np.uint64(1)]] += 1
