"""Canonical correlation analysis of many small problems at once (Eq. 6).

The paper's eigenproblem S_m w = lambda (S_n + ridge I) w has the eigenvectors of ridge CCA: whiten
each side by its Cholesky factor, and take the leading singular vectors of the cross-covariance. A
tree has 5,000 such problems, too small for LAPACK, so sixteen share each vector instruction: every
matrix below is float32 (rows, columns, LANES).
"""

from typing import Any

import numpy as np

from citp_dask.compiled.jit import inlined, kernel, routine
from citp_dask.compiled.vectors import LANES, fill, fma, inverse_root, load, store

# Each one shrinks an unwanted direction by the fourth power of the ratio of correlations.
ITERATIONS = 24
TINY = 1e-30


def canonical_directions(
    covariances: np.ndarray, subsets: np.ndarray, count: int, ridge: float
) -> np.ndarray:
    """The leading `count` eigenvectors, photo stacked on sketch, made orthonormal (footnote 5).

    covariances: (node, 2 * width, 2 * width), photo features first.
    subsets: (node, subset, size), the features that each problem may use.
    Returns float32 (node, subset, count, 2, width), zero outside the subset.
    """
    nodes, per_node, size = subsets.shape
    directions = np.zeros((nodes, per_node, count, 2, covariances.shape[1] // 2), np.float32)
    start = np.random.default_rng(0).standard_normal((count, size, 1), np.float32)
    _solve(
        covariances.astype(np.float32),
        subsets.reshape(-1, size),
        np.repeat(start, LANES, axis=2),
        ridge,
        directions.reshape(-1, *directions.shape[2:]),
    )
    return directions


@inlined
def _at(matrix: np.ndarray, row: int, column: int) -> int:
    return (row * matrix.shape[1] + column) * LANES


@inlined
def _row_product(a: np.ndarray, i: int, b: np.ndarray, j: int, length: int) -> Any:
    x, y = _at(a, i, 0), _at(b, j, 0)
    even = odd = fill(0.0)  # two sums, as each addition waits for the one before
    for at in range(0, (length - 1) * LANES, 2 * LANES):
        even = fma(load(a, x + at), load(b, y + at), even)
        odd = fma(load(a, x + at + LANES), load(b, y + at + LANES), odd)
    if length % 2:
        last = (length - 1) * LANES
        even = fma(load(a, x + last), load(b, y + last), even)
    return even + odd


@routine
def _factor(matrix: np.ndarray, ridge: float) -> None:
    """In place: the lower Cholesky factor of matrix + ridge I, with its diagonal inverted."""
    for j in range(len(matrix)):
        pivot = load(matrix, _at(matrix, j, j)) - _row_product(matrix, j, matrix, j, j)
        inverse = inverse_root(pivot + fill(ridge), fill(ridge))
        store(matrix, _at(matrix, j, j), inverse)
        for i in range(j + 1, len(matrix)):
            rest = load(matrix, _at(matrix, i, j)) - _row_product(matrix, i, matrix, j, j)
            store(matrix, _at(matrix, i, j), rest * inverse)


@routine
def _whiten(factor: np.ndarray, rows: np.ndarray, transposed: np.ndarray) -> None:
    """Replace each row r by L^-1 r, and write the transpose of the result as well."""
    for i in range(len(factor)):
        for r in range(len(rows)):
            rest = load(rows, _at(rows, r, i)) - _row_product(factor, i, rows, r, i)
            value = rest * load(factor, _at(factor, i, i))
            store(rows, _at(rows, r, i), value)
            store(transposed, _at(transposed, i, r), value)


@routine
def _unwhiten(factor: np.ndarray, rows: np.ndarray) -> None:
    """Replace each row r by L^-T r."""
    for r in range(len(rows)):
        for i in range(len(factor) - 1, -1, -1):
            value = load(rows, _at(rows, r, i)) * load(factor, _at(factor, i, i))
            store(rows, _at(rows, r, i), value)
            for j in range(i):
                at = _at(rows, r, j)
                store(rows, at, load(rows, at) - value * load(factor, _at(factor, i, j)))


@routine
def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, symmetric: bool) -> None:
    """out = a b^T."""
    for j in range(len(b)):
        for i in range(j + 1 if symmetric else len(a)):
            value = _row_product(a, i, b, j, a.shape[1])
            store(out, _at(out, i, j), value)
            if symmetric:
                store(out, _at(out, j, i), value)


@routine
def _orthonormalize(rows: np.ndarray, out: np.ndarray) -> None:
    """Gram-Schmidt, from `rows` (which it spoils) into `out`. A zero row stays zero."""
    size = rows.shape[1]
    for r in range(len(rows)):
        for done in range(r):
            overlap = _row_product(rows, r, out, done, size)
            for i in range(size):
                at = _at(rows, r, i)
                store(rows, at, load(rows, at) - overlap * load(out, _at(out, done, i)))
        scale = inverse_root(_row_product(rows, r, rows, r, size), fill(TINY))
        for i in range(size):
            store(out, _at(out, r, i), load(rows, _at(rows, r, i)) * scale)


@kernel
def _solve(
    covariances: np.ndarray, subsets: np.ndarray, start: np.ndarray, ridge: float, out: np.ndarray
) -> None:
    """Write out (problem, count, side, width), for subsets (problem, size) in their nodes' order.

    covariances: (node, 2 * width, 2 * width). start: (count, size, LANES), the first guess.
    """
    (problems, size), count, width = subsets.shape, len(start), out.shape[3]
    per_node = problems // len(covariances)
    square = np.empty((6, size, size, LANES), np.float32)
    photo, sketch, cross, turned, gram, power = (
        square[0], square[1], square[2], square[3], square[4], square[5]
    )  # fmt: skip
    thin = np.empty((3, count, size, LANES), np.float32)
    u, v, spare = thin[0], thin[1], thin[2]
    stacked = np.empty((count, 2 * size, LANES), np.float32)
    yes, no = np.bool_(size > 0), np.bool_(size < 0)  # not literals, which would compile twice
    for first in range(0, problems, LANES):
        for i in range(size):
            for lane in range(LANES):
                problem = min(first + lane, problems - 1)
                node, row = problem // per_node, subsets[problem, i]
                for j in range(size):
                    column = np.uint64(subsets[problem, j])
                    other = column + np.uint64(width)
                    photo[i, j, lane] = covariances[node, row, column]
                    cross[i, j, lane] = covariances[node, row, other]
                    sketch[i, j, lane] = covariances[node, row + width, other]
        _factor(photo, ridge)
        _factor(sketch, ridge)
        _whiten(sketch, cross, turned)
        _whiten(photo, turned, cross)  # cross is now Lp^-1 Cps Ls^-T, and turned its transpose
        _multiply(cross, cross, gram, yes)
        _multiply(gram, gram, power, yes)
        for iteration in range(ITERATIONS):
            _multiply(u if iteration else start, power, spare, no)
            _orthonormalize(spare, u)
        _multiply(u, turned, spare, no)
        _orthonormalize(spare, v)
        _unwhiten(photo, u)
        _unwhiten(sketch, v)
        for r in range(count):
            for i in range(size):
                store(stacked, _at(stacked, r, i), load(u, _at(u, r, i)))
                store(stacked, _at(stacked, r, size + i), load(v, _at(v, r, i)))
        _orthonormalize(stacked, stacked)
        for lane in range(min(LANES, problems - first)):
            for r in range(count):
                for i in range(2 * size):
                    feature = subsets[first + lane, i % size]
                    out[first + lane, r, i // size, feature] = stacked[r, i, lane]
