"""Recognizing one face in copies of an image: saved again, resized, recompressed or made grey.

A fingerprint's bits are the signs of cosines of random projections (the universal quantization of
Boufounos, 2012). Near copies share most bits. Beyond a short distance any two images agree only by
chance, so fingerprints do not say who resembles whom, and are no picture of the face.
"""

import functools
import hashlib
import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numba import int64
from numba.extending import intrinsic

from citp_dask.compiled.jit import Compiled, inlined, kernel
from citp_dask.faces.chips import CHIP_EYES, Face
from citp_dask.faces.geometry import apply

_BITS = 256
_WORDS = _BITS // 64
# `file` is the start of its SHA-256. `place` is x and y between the eyes, and their distance.
# Of the two sets of `bits`, the first is of the aligned face, and outlasts a crop or a turn. The
# second is laid on the whole image, and outlasts other landmarks.
FINGERPRINT = np.dtype([("file", "<u8"), ("bits", "<u8", (2, _WORDS)), ("place", "<f4", 3)])
# How many of each set may differ in a copy. docs/inputs.md has the measured gap.
_ALIGNED_LIMIT, _WHOLE_LIMIT = 36, 44
_FREQUENCY = 2.0
_HEAD = np.s_[64:192, 64:160]  # of a chip
_CENTRE, _REACH = np.array([112, 128]), np.array([50, 64])
_LEAST_EYE_PIXELS = 7  # of an overview


def fingerprint(face: Face) -> np.void:
    """Return what tells this face in this image from all others, as a FINGERPRINT."""
    result = of_file(face.sha256)
    overview = face.overview.astype(np.float32)
    if np.isnan(face.points[0, 0]):
        result["bits"] = _bits(_detail(overview, 1.0))
        return result
    left, right = face.landmarks[:2]
    result["place"] = (*(left + right) / 2, math.dist(left, right))
    head = cv2.resize(face.chip[_HEAD], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    result["bits"] = _bits(_detail(head.astype(np.float32), 1.3))

    # Only the face counts: different people may be photographed in the very same setting.
    eyes = math.dist(*CHIP_EYES) * math.sqrt(np.linalg.det(face.to_overview[:, :2]))
    if eyes >= _LEAST_EYE_PIXELS:
        grid = np.indices(overview.shape)[::-1].reshape(2, -1).T
        from_centre = apply(cv2.invertAffineTransform(face.to_overview), grid) - _CENTRE
        window = np.exp(-(((from_centre / _REACH) ** 2).sum(axis=1) ** 2))
        detail = _detail(overview, max(eyes / 24, 0.7))
        result["bits"][1] = _bits(detail.ravel() * window)
    return result


def of_file(sha256: str) -> np.void:
    """Return a fingerprint that matches every face in one file, and no copy of it."""
    result = np.zeros(1, FINGERPRINT)[0]
    result["file"] = int(sha256[:16], 16)
    result["bits"] = np.frombuffer(bytes.fromhex(sha256), "<u8")
    result["place"] = np.nan
    return result


def stacked(prints: Iterable[np.void]) -> np.ndarray:
    return np.array(list(prints), FINGERPRINT)


def group_copies(prints: np.ndarray) -> np.ndarray:
    """Return, for each fingerprint, the index of the first that it is a copy of, or its own."""
    return _group(*_columns(prints))


def find_copies(prints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return, for each fingerprint, whether it is a copy of any that is `known`."""
    return _find(*_columns(np.concatenate([known, prints])), len(known))


def _detail(image: np.ndarray, sigma: float) -> np.ndarray:
    """Keep the middle frequencies, at even contrast. Compression spoils the higher ones."""
    band = cv2.GaussianBlur(image, (0, 0), sigma) - cv2.GaussianBlur(image, (0, 0), 1.6 * sigma)
    contrast = np.sqrt(cv2.GaussianBlur(band * band, (0, 0), 3 * sigma))
    return band / (contrast + 0.3 * contrast.mean() + 0.05)


def _bits(values: np.ndarray) -> np.ndarray:
    # Sums of small whole numbers are exact, so the bits do not depend on BLAS's threads.
    whole = np.rint(values.ravel() * 64).astype(np.int64)
    signs, phases = _projections(len(whole))
    angles = signs @ whole.astype(np.float32) * (_FREQUENCY / math.sqrt(whole @ whole or 1))
    return np.packbits(np.cos(angles + phases) > 0).view("<u8")


@functools.cache
def _projections(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return random signs (bit, size) and phases (bit,), which no library's version can change."""
    stream = np.frombuffer(hashlib.shake_128(b"citp").digest(_BITS * size // 8), np.uint8)
    signs = np.unpackbits(stream).reshape(_BITS, size).astype(np.float32) * 2 - 1
    return signs, np.linspace(0, 2 * np.pi, _BITS, endpoint=False)


def _columns(prints: np.ndarray) -> list[np.ndarray]:
    return [np.ascontiguousarray(prints[name]) for name in ("file", "bits", "place")]


@kernel
def _group(files: np.ndarray, bits: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Compare all pairs, and join the copies' groups under their first member."""
    first = np.arange(len(files))
    for i in range(len(files)):
        for j in range(i):
            if _same(files, bits, places, i, j):
                one, other = _root(first, i), _root(first, j)
                first[i] = first[one] = first[other] = min(one, other)
    for i in range(len(files)):
        first[i] = first[first[i]]
    return first


@kernel
def _find(files: np.ndarray, bits: np.ndarray, places: np.ndarray, n_known: int) -> np.ndarray:
    """For each row after the first `n_known`, whether it is a copy of one of those."""
    found = np.zeros(len(files), np.bool_)
    for i in range(n_known, len(files)):
        for j in range(n_known):
            found[i] |= _same(files, bits, places, i, j)
    return found[n_known:]


@inlined
def _root(first: np.ndarray, i: int) -> int:
    while first[i] != i:
        i = first[i]
    return i


@inlined
def _same(files: np.ndarray, bits: np.ndarray, places: np.ndarray, i: int, j: int) -> bool:
    if files[i] == files[j]:
        # A group photo may serve several people. An unknown place is NaN, and matches any.
        apart = math.hypot(places[i, 0] - places[j, 0], places[i, 1] - places[j, 1])
        return not apart >= min(places[i, 2], places[j, 2])
    aligned = whole = 0
    for word in range(_WORDS):
        aligned += _count_ones(bits[i, 0, word] ^ bits[j, 0, word])
        whole += _count_ones(bits[i, 1, word] ^ bits[j, 1, word])
    return aligned <= _ALIGNED_LIMIT or whole <= _WHOLE_LIMIT


def _popcount(context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_count_ones: Compiled = intrinsic(_popcount)
