"""An evaluation's Dataset as JSON, and as the tables and sentences that readers see."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def as_json(result: xr.Dataset) -> dict[str, Any]:
    """The figures without the curves and scores. What could not be measured is None."""
    summary = _rates(result) | {
        "threshold": _keyed(result.threshold),
        "gallery_size": result.sizes["reference"],
        "distractors": int(result.is_distractor.sum()),
        "impostors": int(result.impostors),
        "unmated_probes": result.sizes["probe"] - int(result.probes),
        "rank_k_by_size": _keyed(result.rank_k_by_size),
    }
    if "observed_far" in result:
        summary["observed_far"] = _keyed(result.observed_far)
    if "group" in result.dims:
        summary["groups"] = {
            name: _rates(group) | {"false_accepts": _keyed(group.false_accepts)}
            for name, group in _groups(result)
        }
    return summary | result.attrs


def tables(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    """Tables of formatted text, by title."""
    confidence = f"{result.confidence:.0%} interval"
    by_size = result.rank_k_by_size.to_pandas().map(_percent)
    found = {
        "Accuracy": pd.DataFrame(list(_measures(result)), columns=["Measure", "Rate", confidence]),
        "Expected identification rate by gallery size": by_size.add_prefix("Rank ")
        .rename(index="{:,}".format)
        .reset_index(names="People"),
    }
    if "observed_far" in result:
        observed = result.observed_far.dropna("far").to_series()
        found["False accepts at the model's stated rate"] = pd.DataFrame(
            [(_short(far), _short(rate)) for far, rate in observed.items()],
            columns=["Stated", "Observed"],
        )
    if "group" in result.dims:
        title = f"By {result.attrs.get('by', 'group')}, with {confidence}s"
        found[title] = pd.DataFrame([_group_row(*item) for item in _groups(result)])
    return {title: table for title, table in found.items() if len(table)}


def headline(result: xr.Dataset) -> str:
    distractors = int(result.is_distractor.sum())
    among = f", {distractors:,} of them distractors" if distractors else ""
    return (
        f"{int(result.probes):,} sketches against {result.sizes['reference']:,} people{among}; "
        f"{int(result.impostors):,} impostor comparisons."
    )


def notices(result: xr.Dataset) -> list[str]:
    lines = []
    if result.attrs.get("synthetic"):
        lines.append("The model learned from synthetic faces: this says nothing about real ones.")
    if failed := int(result.failed_probes):
        lines.append(f"Sketches counted as failures, for want of a usable image: {failed:,}.")
    if unmated := result.sizes["probe"] - int(result.probes):
        lines.append(f"Sketches of people with no photo, used as impostors only: {unmated:,}.")
    if "observed_far" in result:
        # With fewer false accepts expected, a factor of two is chance.
        excess = (result.observed_far / result.far).where(result.far * result.impostors >= 10)
        if (excess > 2).any():
            lines.append(
                f"On these images, false accepts are up to {float(excess.max()):.1f} times as "
                "frequent as the model's own far says."
            )
    return lines


def _measures(result: xr.Dataset) -> Iterable[tuple[str, str, str]]:
    for k in result.k.values:
        at = result.sel(k=k)
        if k < result.sizes["reference"]:
            yield f"Rank {k}", _percent(at.rank_k), _range(at.rank_k_interval)
    for far in result.far.values:
        at = result.sel(far=far)
        remark = " (too few impostors to resolve)" if far * result.impostors < 1 else ""
        name = f"Verified at {_short(far)} FAR{remark}"
        yield name, _percent(at.vr_at_far), _range(at.vr_at_far_interval)
    yield "Equal error rate", _percent(result.eer), _range(result.eer_interval)


def _group_row(name: str, group: xr.Dataset) -> dict[str, str]:
    at = group.sel(k=1).sel(far=0.001, method="nearest")
    return {
        "Group": name,
        "Sketches": f"{int(group.probes):,}",
        "Rank 1": f"{_percent(at.rank_k)} ({_range(at.rank_k_interval)})",
        f"Verified at {_short(at.far)} FAR": (
            f"{_percent(at.vr_at_far)} ({_range(at.vr_at_far_interval)})"
        ),
        "False accepts": _short(at.false_accepts),
    }


def _groups(result: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    names = {name: name[6:] for name in map(str, result.data_vars) if name.startswith("group_")}
    table = result[list(names)].rename(names)
    return [(name, table.sel(group=name)) for name in table.group.values]


def _rates(result: xr.Dataset) -> dict[str, Any]:
    names = ["rank1", "vr_at_far", "probes", "failed_probes", "rank_k", "eer"]
    intervals = ["rank_k_interval", "vr_at_far_interval", "eer_interval"]
    return {name: _keyed(result[name]) for name in names + intervals}


def _keyed(array: xr.DataArray) -> Any:
    """Nested dicts by coordinate; an interval is a list of its two ends."""
    if array.ndim == 0:
        return None if np.isnan(array) else array.item()
    if array.dims == ("bound",):
        return array.values.tolist()
    return {
        np.format_float_positional(key, trim="-"): _keyed(part)
        for key, part in zip(array[array.dims[0]].values, array, strict=True)
    }


def _percent(rate: Any) -> str:
    return f"{float(rate):.2%}"


def _short(rate: Any) -> str:
    return f"{100 * float(rate):.3g}%"


def _range(ends: xr.DataArray) -> str:
    low, high = ends.values
    return f"{100 * low:.2f} to {100 * high:.2f}"
