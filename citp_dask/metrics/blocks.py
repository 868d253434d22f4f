"""Going through a score matrix in parts, so that nothing else of its size is ever in memory."""

from typing import Any

_PARTS = 32
_LEAST_CELLS = 2**17


def row_blocks(scores: Any) -> list[slice]:
    """Slices that cover the rows of an array or a data frame."""
    step = max(-(-len(scores) // _PARTS), _LEAST_CELLS // max(scores.shape[1], 1), 1)
    return [slice(start, start + step) for start in range(0, len(scores), step)]
