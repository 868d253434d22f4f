"""Measure any matcher, from its scores."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.errors import InputError
from citp_dask.evaluation.files import Outputs
from citp_dask.evaluation.score_tables import label, open_scores
from citp_dask.evaluation.summary import FARS, check_protocol, summarize_scores
from citp_dask.storage.stores import Location

logger = logging.getLogger(__name__)


def evaluate_scores(
    table: Any,
    probe_subjects: Sequence[Any] | None = None,
    reference_subjects: Sequence[Any] | None = None,
    *,
    distances: bool = False,
    distractors: Sequence[Any] = (),
    by: Any = None,
    fars: Sequence[float] = FARS,
    scores: Location | None = None,
    report: Location | None = None,
    output: Location | None = None,
) -> xr.Dataset:
    """The rates, curves and intervals that `evaluate` gives, for scores from anywhere.

    NaN is a comparison that failed. A subject with several columns gets its best score.

    Parameters
    ----------
    table
        A data frame with a row for each probe and a column for each reference, labelled by
        subject; a CSV file of that shape; a matrix; or a bob.bio score file.
    probe_subjects, reference_subjects
        The subjects of a matrix's rows and columns.
    distances
        Lower values are more alike. The result holds them with the sign changed.
    distractors
        The subjects that enter the ranks, but not the verification rates.
    by
        Groups to break the results down by: the name of a column or of a level of the index, a
        mapping or Series from subject to group, or a group for each probe.
    fars
        The false-accept rates at which to measure.
    scores, report, output
        Where to write every comparison as a bob.bio CSV file, an HTML page, and the result as
        NetCDF.
    """
    is_file = isinstance(table, str | os.PathLike)
    if is_file and not (probe_subjects is None and reference_subjects is None):
        raise InputError("A score file has its own subjects.")
    outputs = Outputs(scores, report, output)
    outputs.check([table] if is_file else [])
    source = table if is_file else _frame(table, probe_subjects, reference_subjects)
    named = [distractors] if isinstance(distractors, str) else distractors
    with open_scores(source, by if isinstance(by, str) else None) as given:
        subjects, strangers = given.people(list(map(label, named)))
        check_protocol(given.probe_subjects, subjects, fars)
        groups = (
            given.groups if by is None or isinstance(by, str) else _groups(by, given.probe_subjects)
        )
        matrix = given.matrix(subjects + strangers, distances)
    result = summarize_scores(
        matrix,
        given.probe_subjects,
        subjects,
        distractors=strangers,
        probes=given.probes,
        groups=groups and [group or "unknown" for group in groups],
        fars=fars,
    )
    if isinstance(by, str):
        result.attrs["by"] = by
    if result.eer_interval.sel(bound="low") > 0.5 and not result.failed_probes > result.probes / 2:
        logger.warning(
            "The scores do worse than chance. --distances (distances=True in Python) is for values "
            "of which the lower are more alike, and only for those."
        )
    outputs.write(result)
    return result


def _frame(table: Any, rows: Any, columns: Any) -> pd.DataFrame:
    """The scores with their labels, and without a copy."""
    if isinstance(table, xr.DataArray) and table.ndim == 2:
        rows = (
            table.coords.get("probe_subject", table.indexes.get(table.dims[0]))
            if rows is None
            else rows
        )
        columns = table.indexes.get(table.dims[1]) if columns is None else columns
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2 or rows is None or columns is None:
            raise InputError(
                "Give the scores as a data frame that is labelled by subject, or as a matrix with "
                "probe_subjects and reference_subjects."
            )
        table = pd.DataFrame(np.asarray(table), copy=False)
    for axis, labels in enumerate((rows, columns)):
        if labels is not None:
            if len(labels) != table.shape[axis]:
                raise InputError(f"Scores of shape {table.shape} do not fit {len(labels)} labels.")
            table = table.set_axis(np.asarray(labels, object), axis=axis)
    return table


def _groups(by: Any, subjects: list[str]) -> list[str]:
    # A Series is by subject, unless it is labelled just as the rows are.
    if isinstance(by, Mapping | pd.Series) and list(map(label, by.keys())) != subjects:
        known = {label(subject): label(group) for subject, group in by.items()}
        if known.keys().isdisjoint(subjects):
            raise InputError("The groups are not labelled by the probes' subjects.")
        return [known.get(subject, "") for subject in subjects]
    if len(by) != len(subjects):
        raise InputError(f"{len(by):,} groups do not fit {len(subjects):,} probes.")
    return list(map(label, by.values() if isinstance(by, Mapping) else np.asarray(by, object)))
