"""Drawn splits as lists, which `train`, `evaluate` and `experiment --splits` read."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from citp_dask.config import SIDES
from citp_dask.inputs.records import ImageRef, Pair
from citp_dask.studies.splits import Split

LIST_NAME = re.compile(r"splits/(train|test)-\d+\.csv")
_COORDINATES = [f"{part}_{axis}" for part in ("left_eye", "right_eye", "mouth") for axis in "xy"]


def split_lists(splits: Sequence[Split]) -> dict[str, pd.DataFrame]:
    """Each list, under its name in a study's folder."""
    return {
        f"splits/{role}-{split.number}.csv": pd.DataFrame(map(_row, pairs), dtype=object)
        for split in splits
        for role, pairs in (("train", split.train), ("test", split.test))
    }


def _row(pair: Pair) -> dict[str, Any]:
    row = {"subject": pair.subject} | {side: getattr(pair, side).path for side in SIDES}
    for side in SIDES:
        row |= {f"{side}_{name}": value for name, value in _cells(getattr(pair, side)).items()}
    return row | {name: value for name, value in pair.metadata.items() if name not in row}


def _cells(image: ImageRef) -> dict[str, Any]:
    cells = dict(zip(_COORDINATES, np.ravel(image.landmarks or []).tolist(), strict=False))
    return cells if image.face is None else cells | {"face": image.face}
