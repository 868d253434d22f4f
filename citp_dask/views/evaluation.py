"""An evaluation's Dataset as JSON, and as the tables and sentences that readers see."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.metrics import schema


def as_json(result: xr.Dataset) -> dict[str, Any]:
    """The figures without the curves and scores. What could not be measured is None."""
    summary = _rates(result) | {
        "threshold": _keyed(result.threshold),
        "fpir_threshold": _keyed(result.fpir_threshold),
        "non_mated_searches": int(result.non_mated_searches),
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
            for name, group in schema.groups(result).items()
        }
    return summary | attributes(result)


def attributes(result: xr.Dataset) -> dict[str, Any]:
    """The attributes, with the types that they had to give up to be stored as NetCDF."""
    read: dict[str, Any] = {
        "confidence": float,
        "synthetic": bool,
        "failures": json.loads,
        "skipped_distractors": json.loads,
    }
    return {name: read.get(name, str)(value) for name, value in result.attrs.items()}


def tables(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    """Tables of formatted text, by title."""
    confidence = f"{result.confidence:.0%} interval"
    by_size = result.rank_k_by_size.to_pandas().map(_percent)
    found = {
        "Accuracy": pd.DataFrame(list(_measures(result)), columns=["Measure", "Rate", confidence]),
        "Expected identification rate by gallery size": by_size.add_prefix("Rank ")
        .rename(index="{:,}".format)
        .reset_index(names="People"),
        _open_set_title(result): pd.DataFrame(
            list(_open_set(result)), columns=["Measure", "Rate", confidence]
        ),
    }
    if "observed_far" in result:
        observed = result.observed_far.dropna("far").to_series()
        found["False accepts at the model's stated rate"] = pd.DataFrame(
            [(_short(far), _short(rate)) for far, rate in observed.items()],
            columns=["Stated", "Observed"],
        )
    if "group" in result.dims:
        title = f"By {result.attrs.get('by', 'group')}, with {confidence}s"
        found[title] = pd.DataFrame([_group_row(*item) for item in schema.groups(result).items()])
    return {title: table for title, table in found.items() if len(table)}


def misses(result: xr.Dataset) -> pd.DataFrame:
    """A row for each of the worst misses, the worst first."""
    names = ["probe_subject", "probe_rank", "genuine_score", "rival", "rival_score"]
    chosen = result.miss.values if "miss" in result.dims else np.array([], int)
    return pd.DataFrame({name: result[name].values[chosen] for name in ["probe", *names]})


def comparison_json(comparison: xr.Dataset) -> dict[str, Any]:
    """Each measure's figures."""
    return {
        measure: {name: _keyed(each) for name, each in comparison.sel(measure=measure).items()}
        for measure in comparison.measure.values
    }


def comparison_cells(comparison: xr.Dataset) -> pd.DataFrame:
    """A row of formatted text for each measure."""
    confidence = f"{comparison.confidence:.0%} interval"
    rows = []
    for name in comparison.measure.values:
        at = comparison.sel(measure=name)
        difference = f"{100 * float(at.difference):+.2f}", _range(at.difference_interval)
        p_value = f"{float(at.p_value):.2g}"
        rows.append([name, _percent(at.rate), _percent(at.other_rate), *difference, p_value])
    return pd.DataFrame(rows, columns=["Measure", "First", "Second", "Difference", confidence, "p"])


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
        lack = "a usable image" if "model" in result.attrs else "a score with their mate"
        lines.append(f"Sketches counted as failures, for want of {lack}: {failed:,}.")
    if unmated := result.sizes["probe"] - int(result.probes):
        lines.append(f"Sketches of people with no photo, used only for false matches: {unmated:,}.")
    if "observed_far" in result:
        # With fewer false accepts expected, a factor of two is chance.
        excess = (result.observed_far / result.far).where(result.far * result.impostors >= 10)
        if (excess > 2).any():
            lines.append(
                f"On these images, false accepts are up to {float(excess.max()):.1f} times as "
                "frequent as the model's own far says. The rates of search and verify come from "
                "other people's photos instead."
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


def _open_set_title(result: xr.Dataset) -> str:
    is_absent = result.probe_rank.isnull() & result.rival_score.notnull()
    kind = "for people with no photo" if is_absent.any() else "with the mate left out"
    return f"Open-set identification, from {int(result.non_mated_searches):,} searches {kind}"


def _open_set(result: xr.Dataset) -> Iterable[tuple[str, str, str]]:
    for fpir in result.fpir.values:
        at = result.sel(fpir=fpir)
        remark = " (too few searches to resolve)" if fpir * result.non_mated_searches < 1 else ""
        name = f"Missed at {_short(fpir)} FPIR{remark}"
        yield name, _percent(at.fnir_at_fpir), _range(at.fnir_at_fpir_interval)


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


def _rates(result: xr.Dataset) -> dict[str, Any]:
    names = ["rank1", "probes", "failed_probes", *schema.RATES, *schema.INTERVAL.values()]
    return {name: _keyed(result[name]) for name in names}


def _keyed(array: xr.DataArray) -> Any:
    """Nested dicts by coordinate; an interval is a list of its two ends."""
    if array.ndim == 0:
        return array.item() if np.isfinite(array) else None
    if array.dims == ("bound",):
        return array.values.tolist()
    return {
        schema.plain(key): _keyed(part)
        for key, part in zip(array[array.dims[0]].values, array, strict=True)
    }


def _percent(rate: Any) -> str:
    return f"{float(rate):.2%}"


def _short(rate: Any) -> str:
    return f"{100 * float(rate):.3g}%"


def _range(ends: xr.DataArray) -> str:
    low, high = ends.values
    return f"{100 * low:.2f} to {100 * high:.2f}"
