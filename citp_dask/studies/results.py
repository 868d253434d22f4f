"""A study's error rates as one Dataset, and as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from citp_dask.evaluation.comparison import compare
from citp_dask.evaluation.summary import summarize_scores
from citp_dask.inputs.batches import batched
from citp_dask.metrics import schema
from citp_dask.studies.running import Run, Trial, read_scores
from citp_dask.studies.specification import Configuration
from citp_dask.training.work import WorkStore

KEPT = (
    *(*schema.RATES, *schema.INTERVAL.values(), *schema.RESAMPLED.values()),
    *("rank1", "threshold", "cmc", "probes", "failed_probes", "impostors"),
    *("genuine_score", "probe_rank"),
)
TABULATED = ("vr_at_far_0.001", "vr_at_far_0.01", "rank1", "rank10", "rank50", "eer")
# Splits have different corners, so all their ROC curves are read at these rates.
ROC_FARS = np.array([float(f"{far:.3g}") for far in np.logspace(-5, 0, 101)])


def summarize_runs(work: WorkStore, runs: Sequence[Sequence[Run]]) -> xr.Dataset:
    """From each split's finished runs. docs/experiments.md lists the variables."""
    tasks = [
        work.job.task(
            "summarize-scores",
            _summarize,
            work.finished(run.stage),
            [entry.subject for entry in run.test.probes],
            list(dict.fromkeys(entry.subject for entry in run.test.gallery)),
        )
        for split in runs
        for run in split
    ]
    summaries = list(work.job.stream(tasks, "summarize"))
    n = len(runs[0])
    grid = batched(summaries, n)
    result = xr.combine_nested(
        grid, ["split", "configuration"], data_vars="all", join="outer", combine_attrs="override"
    )
    return (
        result.assign(
            cmc=result.cmc.fillna(result.cmc.max("rank")),  # beyond a smaller gallery's end
            training_pairs=(("split", "configuration"), [[len(r.pairs) for r in s] for s in runs]),
        )
        .assign_coords(_configuration_labels([run.configuration for run in runs[0]]))
        .assign_coords(_split_labels([split[0].test for split in runs]))
        .transpose("configuration", "split", ...)
    )


def split_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each configuration, split and measure: the rate, and its interval's ends."""
    known = schema.measures(result)
    measures = {measure: known[measure] for measure in TABULATED}
    counts = result[["training_pairs", "probes", "failed_probes"]]
    parts = [
        counts.assign(
            rate=result[name].sel(where, drop=True),
            low=result[schema.INTERVAL[name]].sel(where | {"bound": "low"}, drop=True),
            high=result[schema.INTERVAL[name]].sel(where | {"bound": "high"}, drop=True),
        ).expand_dims(measure=[measure])
        for measure, (name, where) in measures.items()
    ]
    table = xr.concat(parts, "measure").to_dataframe(["configuration", "split", "measure"])
    return table[["rate", "low", "high", *counts]].reset_index()


def summary_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each configuration and measure: the mean and spread over the splits.

    `low` and `high` are the means of the splits' interval ends. Splits of one list share their
    people, so more of them do not narrow the interval.
    """
    groups = split_table(result).groupby(["configuration", "measure"], sort=False)
    rates = {name: ("rate", name) for name in ("mean", "std", "min", "max")}
    ends = {name: (name, "mean") for name in ("low", "high")}
    return groups.agg(**rates, **ends, splits=("rate", "size")).reset_index()


def difference_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each other configuration and measure: its paired difference from `against`."""
    against = result.attrs["against"]
    found = compare(result.drop_sel(configuration=against), result.sel(configuration=against))
    ends = found.difference_interval.to_dataset("bound")
    figures = ends.assign(found[["difference", "p_value"]]).sel(measure=list(TABULATED))
    table = figures.to_dataframe(["configuration", "measure"]).reset_index().assign(against=against)
    return table[["configuration", "against", "measure", "difference", "low", "high", "p_value"]]


def _summarize(group: zarr.Group, probes: list[str], references: list[str]) -> xr.Dataset:
    full = summarize_scores(read_scores(group), probes, references)
    roc = full.roc.sel(roc_far=ROC_FARS, method="pad").assign_coords(roc_far=ROC_FARS)
    return full[list(KEPT)].drop_vars("probe_subject").assign(roc=roc)


def _configuration_labels(configurations: Sequence[Configuration]) -> dict[str, tuple]:
    columns = {
        "configuration": [each.name for each in configurations],
        "family": [each.family for each in configurations],
        "parameter": [", ".join(each.swept) for each in configurations],
        "value": [each.value for each in configurations],
        "method": [each.method.model_dump_json(exclude_none=True) for each in configurations],
        "settings": [each.settings.model_dump_json() for each in configurations],
    }
    return {name: ("configuration", np.array(texts, object)) for name, texts in columns.items()}


def _split_labels(trials: Sequence[Trial]) -> dict[str, tuple]:
    subjects = np.full((len(trials), max(len(trial.probes) for trial in trials)), "", object)
    for row, trial in zip(subjects, trials, strict=True):
        row[: len(trial.probes)] = [entry.subject for entry in trial.probes]
    return {
        "split": ("split", [trial.split for trial in trials]),
        "probe_subject": (("split", "probe"), subjects),
    }
