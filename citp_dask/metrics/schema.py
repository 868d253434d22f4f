"""The names, dimensions and meanings of the variables in evaluations, studies and comparisons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr


class Variable(NamedTuple):
    dims: tuple[str, ...]
    meaning: str
    is_label: bool = False  # It is a coordinate.


def _data(dims: str, meaning: str) -> Variable:
    return Variable(tuple(dims.split()), meaning)


def _label(dims: str, meaning: str) -> Variable:
    return Variable(tuple(dims.split()), meaning, is_label=True)


# Each of these has an interval, and the resampled values that the interval came from.
RATES = {
    "rank_k": _data("k", "Rank-k identification rate"),
    "vr_at_far": _data("far", "Verification rate"),
    "eer": _data("", "Equal error rate"),
    "fnir_at_fpir": _data("fpir", "False-negative identification rate"),
}
INTERVAL = {name: f"{name}_interval" for name in RATES}
RESAMPLED = {name: f"resampled_{name}" for name in ("vr_at_far", "rank_k", "eer")}

# A breakdown gives these for each group.
_FIGURES = {
    "rank1": _data("", "Rank-1 identification rate"),
    "probes": _data("", "Probes whose subject is in the gallery"),
    "failed_probes": _data("", "Those of them with no genuine score"),
    **RATES,
    **{
        INTERVAL[name]: Variable((*rate.dims, "bound"), f"{rate.meaning}: interval")
        for name, rate in RATES.items()
    },
}
_GROUP_FIGURES = _FIGURES | {"false_accepts": _data("far", "False-accept rate")}
GROUPED = {name: f"group_{name}" for name in _GROUP_FIGURES}

VARIABLES = {
    **_FIGURES,
    **{
        GROUPED[name]: Variable(("group", *figure.dims), figure.meaning)
        for name, figure in _GROUP_FIGURES.items()
    },
    **{
        resampled: Variable((*RATES[name].dims, "bound", "resample"), RATES[name].meaning)
        for name, resampled in RESAMPLED.items()
    },
    "impostors": _data("", "Impostor comparisons"),
    "threshold": _data("far", "Scores above this are accepted"),
    "observed_far": _data("far", "Share of impostors that the model said to be this rare"),
    "non_mated_searches": _data("", "Searches from which the FPIR is counted"),
    "fpir_threshold": _data("fpir", "Candidates above this score are returned"),
    "roc": _data("roc_far", "Verification rate"),
    "cmc": _data("rank", "Identification rate"),
    "fnir": _data("fnir_fpir", "False-negative identification rate"),
    "rank_k_by_size": _data("gallery_size k", "Expected rank-k identification rate"),
    "score": _data("probe reference", "Score"),
    "is_impostor": _data("probe reference", "Whether the score counts as an impostor's"),
    "genuine_score": _data("probe", "Score with the probe's own subject"),
    "probe_rank": _data("probe", "Place of the probe's own subject"),
    "rival": _data("probe", "Highest-scoring other person"),
    "rival_score": _data("probe", "Score with that person"),
    "miss_image": _data("miss role", "Image file"),
    "miss_landmarks": _data("miss role point xy", "Eyes and mouth in the image"),
    "k": _label("k", "Rank"),
    "rank": _label("rank", "Rank"),
    "far": _label("far", "False-accept rate"),
    "roc_far": _label("roc_far", "False-accept rate"),
    "fpir": _label("fpir", "False-positive identification rate"),
    "fnir_fpir": _label("fnir_fpir", "False-positive identification rate"),
    "gallery_size": _label("gallery_size", "People in the gallery"),
    "bound": _label("bound", "End of the interval"),
    "group": _label("group", "Group"),
    "probe": _label("probe", "Probe"),
    "probe_subject": _label("probe", "Subject of the probe"),
    "probe_group": _label("probe", "Group of the probe"),
    "probe_sha256": _label("probe", "SHA-256 of the probe's file"),
    "reference": _label("reference", "Person in the gallery"),
    "is_distractor": _label("reference", "Whether the person is a distractor"),
    "miss": _label("miss", "Position of the missed probe along the probe dimension"),
    "role": _label("role", "The sketch, its mate or its rival"),
    # A comparison of two results.
    "measure": _label("measure", "Measure"),
    "rate": _data("measure", "Rate of the first result"),
    "other_rate": _data("measure", "Rate of the other result"),
    "difference": _data("measure", "The first rate minus the other"),
    "difference_interval": _data("measure bound", "Difference: interval"),
    "p_value": _data("measure", "Two-sided p-value of the difference"),
}
BOUNDS = ("low", "high")
ROLES = ("sketch", "mate", "rival")


def dataset(**values: Any) -> xr.Dataset:
    """A Dataset of these variables, each with the dimensions and the meaning that its name has."""
    data: dict[str, tuple] = {}
    labels: dict[str, tuple] = {}
    for name, value in values.items():
        dims, meaning, is_label = VARIABLES[name]
        (labels if is_label else data)[name] = dims, value, {"long_name": meaning}
    return xr.Dataset(data, labels)


def text(values: Sequence[str]) -> np.ndarray:
    """Names as Zarr and NetCDF can store them: of any length, and valid Unicode without NUL."""
    valid = (v.encode(errors="backslashreplace").decode().replace("\0", r"\x00") for v in values)
    return np.array(list(valid), dtype=object)


def groups(result: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each group's figures, under the names that the whole result's have."""
    table = result[list(GROUPED.values())].rename({g: name for name, g in GROUPED.items()})
    return {name: table.sel(group=name) for name in table.group.values}


def measures(result: xr.Dataset) -> dict[str, tuple[str, dict[str, Any]]]:
    """The single figures that results are compared by: their variables, and where in them."""
    return {
        **{f"vr_at_far_{plain(far)}": ("vr_at_far", {"far": far}) for far in result.far.values},
        **{f"rank{k}": ("rank_k", {"k": k}) for k in result.k.values},
        "eer": ("eer", {}),
    }


def plain(number: float) -> str:
    """A rate or a rank as it is spelled in a name: 0.00001, never 1e-05."""
    return np.format_float_positional(number, trim="-")
