"""Algorithm 1's choice of the next leaf, replayed from a joint histogram alone.

A node's split depends only on its ancestors, and the joint histogram of the finest nodes gives
every coarser one by summing. So nodes are searched ahead, many at once, and after each wave the
greedy choice is replayed from the root. A replay that meets no unsearched leaf is exactly the
sequential algorithm.
"""

import math
from typing import NamedTuple

import numpy as np

from citp_dask.compiled.jit import inlined, kernel, routine

UNSEARCHED, BARREN = -1, -2  # in place of a left child; the right child is the next node
# An unsearched leaf competes at this share of its parent's gain. Only speed depends on it.
OPTIMISM = 0.7
_COUNTS = np.arange(4096)
_SMALL = _COUNTS * np.log(np.maximum(_COUNTS, 1))


class Replay(NamedTuple):
    chosen: np.ndarray  # the nodes that were split, in order
    information: np.ndarray  # Eq. 1 after each of those splits, in nats
    wanted: np.ndarray  # the unsearched leaves that had a chance to be chosen
    agreed: np.ndarray  # how many pairs reach each of those on both sides


def spans(left: np.ndarray) -> np.ndarray:
    """(node, 2): the run of finest nodes under each node, counted from left to right."""
    sizes, children = [1] * len(left), left.tolist()
    for node in reversed(range(len(left))):
        if children[node] >= 0:
            sizes[node] = sizes[children[node]] + sizes[children[node] + 1]
    starts = [0] * len(left)
    for node, child in enumerate(children):
        if child >= 0:
            starts[child], starts[child + 1] = starts[node], starts[node] + sizes[child]
    return np.column_stack([starts, np.add(starts, sizes)])


def replay(joint: np.ndarray, left: np.ndarray, n_leaves: int, min_pairs: int) -> Replay:
    """joint: counts of (photo, sketch) over the finest nodes, in left-to-right order."""
    chosen, gains, wanted, agreed = _replay(joint, left, spans(left), n_leaves, min_pairs)
    return Replay(chosen, gains.cumsum() / joint.sum(), wanted, agreed)


@inlined
def n_log_n(n: int) -> float:
    return _SMALL[n] if n < len(_SMALL) else n * math.log(n)


@routine
def _count(below: np.ndarray, top: int, bottom: int, first: int, last: int) -> int:
    return below[bottom, last] - below[top, last] - below[bottom, first] + below[top, first]


@routine
def _change(below: np.ndarray, a: int, cut: int, b: int, first: int, last: int) -> float:
    """What cutting nodes [a, b) adds to sum(n log n), where they meet nodes [first, last).

    below[0] has photos along its rows, and below[1] sketches.
    """
    change = 0.0
    for side in range(2):
        before = below[side, last, a] - below[side, first, a]
        middle = below[side, last, cut] - below[side, first, cut]
        after = below[side, last, b] - below[side, first, b]
        change += n_log_n(middle - before) + n_log_n(after - middle) - n_log_n(after - before)
    return change


@kernel
def _replay(
    joint: np.ndarray, left: np.ndarray, span: np.ndarray, n_leaves: int, min_pairs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Replay`, with each split's gain in place of the information.

    joint: (finest node, finest node). left: (node,). span: (node, 2), from `spans`.
    """
    size, nodes = len(joint), len(left)
    below = np.zeros((2, size + 1, size + 1), np.int64)
    for i in range(size):
        running = 0
        for j in range(size):
            running += joint[i, j]
            below[0, i + 1, j + 1] = below[1, j + 1, i + 1] = below[0, i, j + 1] + running
    sums = below[0]

    gain = np.empty(nodes)  # of each current leaf, in pairs times nats
    leaves, chosen = np.zeros(n_leaves, np.int64), np.empty(n_leaves, np.int64)
    wanted, agreed = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    gains = np.empty(n_leaves)
    n_current, n_chosen, n_wanted = 1, 0, 0
    first_new, last_new, parent_gain = 0, 1, 0.0
    for _ in range(n_leaves - 1):
        for node in range(first_new, last_new):
            a, b = span[node, 0], span[node, 1]
            pairs = _count(sums, a, b, a, b)
            gain[node] = -np.inf
            if left[node] == UNSEARCHED and pairs >= min_pairs:
                wanted[n_wanted], agreed[n_wanted] = node, pairs
                n_wanted += 1
                gain[node] = OPTIMISM * parent_gain
            elif left[node] >= 0:
                cut = span[left[node], 1]
                own = n_log_n(_count(sums, a, cut, a, cut)) + n_log_n(_count(sums, a, cut, cut, b))
                own += n_log_n(_count(sums, cut, b, a, cut)) + n_log_n(_count(sums, cut, b, cut, b))
                own -= n_log_n(pairs) + _change(below, a, cut, b, 0, size)
                for other in leaves[:n_current]:
                    if other != node:
                        own += _change(below, a, cut, b, span[other, 0], span[other, 1])
                gain[node] = own

        place = 0
        for i in range(n_current):
            node, best = leaves[i], leaves[place]
            if gain[node] > gain[best] or (
                gain[node] == gain[best] and span[node, 0] < span[best, 0]
            ):
                place = i
        best = leaves[place]
        parent_gain, gain[best] = gain[best], -np.inf
        if parent_gain == -np.inf:
            break
        if left[best] < 0:  # unsearched: it uses up a split, and has no children
            first_new = last_new
            continue

        chosen[n_chosen], gains[n_chosen] = best, parent_gain
        n_chosen += 1
        first, middle, last = span[best, 0], span[left[best], 1], span[best, 1]
        for node in leaves[:n_current]:  # a leaf's gain changes when another leaf splits
            if left[node] >= 0 and node != best:
                a, cut, b = span[node, 0], span[left[node], 1], span[node, 1]
                gain[node] += (
                    _change(below, a, cut, b, first, middle)
                    + _change(below, a, cut, b, middle, last)
                    - _change(below, a, cut, b, first, last)
                )
        first_new, last_new = left[best], left[best] + 2
        leaves[place], leaves[n_current] = first_new, first_new + 1
        n_current += 1
    return chosen[:n_chosen], gains[:n_chosen], wanted[:n_wanted], agreed[:n_wanted]
