"""Exact inner products of int8 rows with integer weights.

Integer sums do not depend on their order, so a result is the same in any batch and on any machine.
"""

from typing import Any

import numpy as np

from citp_dask.compiled.jit import inlined, kernel
from citp_dask.compiled.vectors import LANES, fill, lane_sum, lane_sums, multiply_add, store

STEP = 2 * LANES


def widen(rows: np.ndarray) -> np.ndarray:
    """C-contiguous int8 rows of at least one step, padded with zeros if need be."""
    if rows.shape[-1] >= STEP:
        return np.ascontiguousarray(rows)
    wide = np.zeros((*rows.shape[:-1], STEP), rows.dtype)
    whole_row = f"V{rows.shape[-1] * rows.itemsize}"  # one copy a row, not one a number
    wide[..., : rows.shape[-1]].view(whole_row)[:] = np.ascontiguousarray(rows).view(whole_row)
    return wide


def lay_out(weights: np.ndarray) -> np.ndarray:
    """Weights (..., width) as `dot` takes them: int16 (..., a multiple of STEP).

    The last step of `dot` ends where the row ends, so rows need no padding. It overlaps the step
    before, and has zero weights there.
    """
    weights = widen(weights)
    width = weights.shape[-1]
    whole = width // STEP * STEP
    laid = np.zeros((*weights.shape[:-1], -(-width // STEP) * STEP), np.int16)
    laid[..., :whole] = weights[..., :whole]
    laid[..., laid.shape[-1] - (width - whole) :] = weights[..., whole:]
    return laid


@inlined
def dot(rows: np.ndarray, row: int, weights: np.ndarray, weight: int) -> int:
    """Row number `row` times weight vector number `weight`, counting through all leading axes."""
    return lane_sum(dot_in_lanes(rows, row, weights, weight))


@inlined
def dot_in_lanes(rows: np.ndarray, row: int, weights: np.ndarray, weight: int) -> Any:
    """A vector whose lanes add up to `dot`. Adding up many such vectors at once is quicker."""
    width, laid = rows.shape[-1], weights.shape[-1]
    x, w = row * width, weight * laid
    total = multiply_add(fill(0), rows, x + width - STEP, weights, w + laid - STEP)
    if laid == 2 * STEP:  # the commonest width is spared the loop
        return multiply_add(total, rows, x, weights, w)
    for at in range(0, laid - STEP, STEP):
        total = multiply_add(total, rows, x + at, weights, w + at)
    return total


@inlined
def add_up_lanes(lanes: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Sums (n,) of the first `count` vectors of lanes (n, LANES). LANES divides n."""
    for first in range(0, count, LANES):
        store(sums, first, lane_sums(lanes, first * LANES))


def inner_products(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """int32 (queries, rows) from int8 (queries, width) and (rows, width). Rows are read once."""
    if queries.shape[1] != rows.shape[1]:
        raise ValueError(f"Vectors of {queries.shape[1]} and of {rows.shape[1]} numbers.")
    products = np.empty((len(queries), len(rows)), np.int32)
    frozen = widen(np.asarray(rows)).view()
    frozen.flags.writeable = False  # as a memory map is, so that one compiled version serves
    _inner_products(lay_out(queries), frozen, products)
    return products


@kernel
def _inner_products(queries: np.ndarray, rows: np.ndarray, products: np.ndarray) -> None:
    """products (query, row) from queries (query, laid-out width) and rows (row, width)."""
    (n, width), laid = rows.shape, queries.shape[1]
    # Four rows far apart: they share each load of the query, and memory serves four streams faster.
    quarter = (n + 3) // 4
    group = max(1, 2**18 // laid)  # queries that stay in the cache
    for first in range(0, len(queries), group):
        for r0 in range(quarter):
            r1, r2 = min(r0 + quarter, n - 1), min(r0 + 2 * quarter, n - 1)
            r3 = min(r0 + 3 * quarter, n - 1)
            for q in range(first, min(first + group, len(queries))):
                t0 = t1 = t2 = t3 = fill(0)
                for at in range(0, laid, STEP):
                    x, w = min(at, width - STEP), q * laid + at
                    t0 = multiply_add(t0, rows, r0 * width + x, queries, w)
                    t1 = multiply_add(t1, rows, r1 * width + x, queries, w)
                    t2 = multiply_add(t2, rows, r2 * width + x, queries, w)
                    t3 = multiply_add(t3, rows, r3 * width + x, queries, w)
                products[q, r0], products[q, r1] = lane_sum(t0), lane_sum(t1)
                products[q, r2], products[q, r3] = lane_sum(t2), lane_sum(t3)
