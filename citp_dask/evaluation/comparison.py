"""Whether one method is better than another, from their results on the same probes."""

import logging
from collections import Counter
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.errors import InputError
from citp_dask.metrics import schema
from citp_dask.metrics.intervals import CONFIDENCE, interval
from citp_dask.metrics.paired import resampled_p_value, sign_flip_p_value

logger = logging.getLogger(__name__)

_NEEDED = (
    "probe_rank",
    "probe_subject",
    "impostors",
    *schema.RESAMPLED,
    *schema.RESAMPLED.values(),
)
# With fewer false accepts than this expected, every resample has the highest impostor as its
# threshold. Resampling then misses that threshold's error, and finds differences that are chance.
_LEAST_FALSE_ACCEPTS = 0.5


def compare(result: xr.Dataset, other: xr.Dataset) -> xr.Dataset:
    """The paired differences `result` minus `other`, with intervals and two-sided p-values.

    Both come from `evaluate` or `evaluate_scores`, or are configurations of a study, as in
    ``study.sel(configuration="LFDA")``, whose differences are averaged over the splits. `result`
    may be a whole study. The probes must be the same, in any order.

    Returns `rate`, `other_rate`, `difference`, `difference_interval` and `p_value`, along
    `measure`: "rank1", "vr_at_far_0.001", "eer" and so on. See docs/evaluation.md.
    """
    for each in (result, other):
        if not isinstance(each, xr.Dataset) or not all(name in each for name in _NEEDED):
            raise InputError(
                "Only whole results of evaluate, evaluate_scores or experiment can be compared. "
                "One that citp-dask 0.1 saved has to be made again."
            )
    if "configuration" in other.dims:
        raise InputError('Compare with one configuration, as in study.sel(configuration="LFDA").')
    if "configuration" in result.dims:
        names = result.configuration.values
        parts = [compare(result.sel(configuration=name), other) for name in names]
        return xr.concat(parts, "configuration", data_vars="all").assign_coords(configuration=names)
    _check_same_probes(result, other)
    if "reference" in result.dims and "reference" in other.dims:
        _warn_of_other_gallery(result.sizes["reference"], other.sizes["reference"])

    theirs = schema.measures(other)
    shared = {name: place for name, place in schema.measures(result).items() if name in theirs}
    rates, other_rates, intervals, p_values = zip(
        *(_difference(result, other, *place) for place in shared.values()), strict=True
    )
    return schema.dataset(
        rate=np.array(rates),
        other_rate=np.array(other_rates),
        difference=np.subtract(rates, other_rates),
        difference_interval=np.array(intervals),
        p_value=np.array(p_values),
        measure=schema.text(list(shared)),
        bound=schema.text(schema.BOUNDS),
    ).assign_attrs(confidence=CONFIDENCE)


def _difference(
    result: xr.Dataset, other: xr.Dataset, name: str, where: dict[str, float]
) -> tuple[float, float, np.ndarray, float]:
    """Both rates, and their difference's interval and p-value."""

    def mean(each: xr.Dataset, variable: str) -> np.ndarray:
        values = each[variable].sel(where).astype(float)
        return (values.mean("split") if "split" in values.dims else values).values

    def resampled(each: xr.Dataset) -> np.ndarray:
        ends = mean(each, schema.RESAMPLED[name])
        if "far" in where and where["far"] * each.impostors.min() < _LEAST_FALSE_ACCEPTS:
            ends[0] = 0  # The true threshold may lie above every score.
        return ends

    # A person has the same weight in both results and in every split, so the resamples are paired.
    # The difference is lowest where the first result is at its low end and the other at its high.
    ends = resampled(result) - resampled(other)[::-1]
    if name == "rank_k":
        gains = _hits(result, where["k"]) - _hits(other, where["k"])
        p_value = sign_flip_p_value(gains.to_numpy())
    else:
        # These rates rest on a threshold that is itself estimated, which resampling covers.
        p_value = float(resampled_p_value(ends))
    return float(mean(result, name)), float(mean(other, name)), interval(ends), p_value


def _hits(result: xr.Dataset, k: float) -> pd.Series:
    """How many of each person's probes, in all splits, find that person among the first k."""
    found = (result.probe_rank <= k).transpose(*result.probe_subject.dims)
    return pd.Series(found.values.ravel()).groupby(result.probe_subject.values.ravel()).sum()


def _check_same_probes(result: xr.Dataset, other: xr.Dataset) -> None:
    """Probes are told apart by the surest label that both results have."""
    both = (result, other)
    by_content = all("probe_sha256" in each.coords for each in both)
    by_name = all(each.probe.dtype.kind not in "iuf" for each in both)

    def probes(each: xr.Dataset) -> Counter[tuple[str, int, bool, str]]:
        splits = [each.isel(split=i) for i in range(each.sizes.get("split", 0))] or [each]
        found: Counter[tuple[str, int, bool, str]] = Counter()
        for number, split in enumerate(splits):
            labels = split.probe_sha256.values if by_content else split.probe.values
            mated = split.probe_rank.notnull().values
            for subject, has_mate, label in zip(
                split.probe_subject.values, mated, labels, strict=True
            ):
                # The folders differ between machines, and other programs drop the suffix.
                name = PurePosixPath(label).stem if by_content or by_name else ""
                if subject:  # A study pads its smaller splits.
                    found[subject, number, has_mate, name] += 1
        return found

    ours, theirs = map(probes, both)
    if unpaired := (ours - theirs) + (theirs - ours):
        raise InputError(
            f"The results are not on the same probes: {unpaired.total():,} of them are in only "
            f"one, or have a mate in only one, such as a probe of subject {min(unpaired)[0]}. "
            "Evaluate both methods on the same list."
        )


def _warn_of_other_gallery(size: int, other_size: int) -> None:
    if size != other_size:
        logger.warning(
            "The galleries hold %d and %d people, and rank-k falls as a gallery grows.",
            size,
            other_size,
        )
