"""From a matrix of scores and its labels to the Dataset of error rates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.errors import InputError
from citp_dask.inputs.batches import batched
from citp_dask.metrics import schema
from citp_dask.metrics.blocks import row_blocks
from citp_dask.metrics.identification import (
    expected_rank_k,
    genuine_scores,
    probe_ranks,
    rivals,
    share_within,
    worst_misses,
)
from citp_dask.metrics.intervals import CONFIDENCE, Resamples, interval, subject_keys
from citp_dask.metrics.verification import Impostors, equal_error_rate, is_impostor

FARS = (0.0001, 0.001, 0.01, 0.1)
FPIRS = (0.001, 0.01, 0.1)
RANKS = (1, 5, 10, 50)
MISSES = 8
_GROUPS_AT_ONCE = 32  # Each holds all its resampled rates until its intervals are known.


def summarize_scores(
    scores: np.ndarray,
    probe_subjects: Sequence[str],
    reference_subjects: Sequence[str],
    *,
    distractors: Sequence[str] = (),
    probes: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    fars: Sequence[float] = FARS,
    stated_far: Callable[[np.ndarray], np.ndarray] | None = None,
) -> xr.Dataset:
    """Rates, curves and intervals of any matcher's scores; docs/evaluation.md lists the variables.

    ``scores`` has a row per probe, and a column per reference subject followed by one per
    distractor. NaN marks a comparison that failed. ``probes`` names the rows, ``groups`` labels
    them for a breakdown, and ``stated_far`` maps scores to the matcher's own claim about them.
    The result holds ``scores`` itself, which is never copied.
    """
    n_subjects, n_references = len(reference_subjects), len(reference_subjects) + len(distractors)
    if scores.shape != (len(probe_subjects), n_references):
        raise InputError(f"Scores of shape {scores.shape} do not fit their labels.")
    check_protocol(probe_subjects, reference_subjects, fars)
    fars = sorted(set(fars))
    subjects, references = map(schema.text, (probe_subjects, [*reference_subjects, *distractors]))
    mates = pd.Index(references[:n_subjects], object).get_indexer(subjects)
    mated = mates >= 0

    genuine, ranks = genuine_scores(scores, mates), probe_ranks(scores, mates)
    impostors = Impostors.of(scores[:, :n_subjects], mates)
    rival, rival_score = rivals(scores, mates)
    non_mated = _non_mated_searches(mated, rival >= 0)
    alarms = Impostors.of(
        np.where(non_mated, rival_score, np.nan)[:, None], np.full_like(mates, -1)
    )
    outcomes = _Outcomes(
        subject_keys(subjects),
        subject_keys(references[:n_subjects]),
        ranks,
        impostors.far(genuine),
        alarms.far(np.where(ranks == 1, genuine, np.nan)),
        impostors,
        alarms,
        non_mated,
    )
    [resampled] = outcomes.resampled([mated], fars)
    values = outcomes.figures(mated, fars, resampled) | outcomes.curves(mated, n_references)
    values |= {kept: resampled[name] for name, kept in schema.RESAMPLED.items()}
    values["threshold"] = impostors.threshold(fars)
    if stated_far is not None:
        values["observed_far"] = _observed_far(impostors, stated_far, fars)
    if groups is not None:
        values |= _by_group(outcomes, schema.text(groups), fars, values["threshold"])
    if len(misses := worst_misses(ranks, rival_score, MISSES)):
        values["miss"] = misses  # NetCDF has no dimensions of length zero.
    counted = is_impostor(scores, mates)
    counted[:, n_subjects:] = False
    return schema.dataset(
        **values,
        score=scores,
        is_impostor=counted,
        genuine_score=genuine,
        probe_rank=np.where(mated, ranks, np.nan),
        rival=np.where(rival >= 0, references[rival], ""),
        rival_score=rival_score,
        impostors=len(impostors),
        non_mated_searches=len(alarms),
        fpir_threshold=alarms.threshold(FPIRS),
        k=list(RANKS),
        far=fars,
        fpir=list(FPIRS),
        bound=schema.text(schema.BOUNDS),
        probe=np.arange(len(scores)) if probes is None else schema.text(probes),
        probe_subject=subjects,
        reference=references,
        is_distractor=np.arange(n_references) >= n_subjects,
    ).assign_attrs(confidence=CONFIDENCE)


def check_protocol(
    probe_subjects: Sequence[str], reference_subjects: Sequence[str], fars: Sequence[float]
) -> None:
    """Refuse labels and false-accept rates from which no error rate follows."""
    if not len(fars) or not all(0 < far < 1 for far in fars):
        raise InputError("A false-accept rate must lie between 0 and 1: 0.001 means 0.1%.")
    if len(set(reference_subjects)) < len(reference_subjects):
        raise InputError("Scores need one column per subject: keep each subject's best score.")
    if not set(probe_subjects) & set(reference_subjects):
        raise InputError("No sketch has a photo of the same subject. Check the subject names.")
    if len({*probe_subjects, *reference_subjects}) < 2:
        raise InputError("An evaluation needs at least two subjects. For one pair, use verify.")


def _non_mated_searches(mated: np.ndarray, has_rival: np.ndarray) -> np.ndarray:
    """The probes of people who are not in the gallery; with none, every probe without its mate."""
    absent = has_rival & ~mated
    return absent if absent.any() else has_rival


@dataclass(frozen=True)
class _Outcomes:
    """How each probe fared. A selection of probes is an index or a mask."""

    subjects: np.ndarray  # (n_probes,), keys
    references: np.ndarray  # (n_subjects,), keys
    ranks: np.ndarray  # (n_probes,)
    fars: np.ndarray  # (n_probes,), the false-accept rate that verifying the probe costs
    fpirs: np.ndarray  # (n_probes,), the FPIR that identifying it costs
    impostors: Impostors
    alarms: Impostors  # the highest score of each non-mated search
    non_mated: np.ndarray  # (n_probes,)

    def resampled(
        self, selections: Sequence[np.ndarray], fars: Sequence[float]
    ) -> list[dict[str, np.ndarray]]:
        """For each selection, each rate's ends in each resample, (..., bound, resample)."""
        found: list[dict[str, list]] = [{name: [] for name in schema.RATES} for _ in selections]
        for everyone in Resamples.blocks(self.subjects, self.impostors):
            all_fars = everyone.probe_fars(self.impostors, self.fars, self.references)
            all_fpirs = everyone.probe_fars(self.alarms, self.fpirs)
            non_mated = everyone.select(self.non_mated)
            for chosen, parts in zip(selections, found, strict=True):
                some, ranks = everyone.select(chosen), self.ranks[chosen, None]
                probe_fars, probe_fpirs = all_fars[chosen], all_fpirs[chosen]
                ends = {
                    "rank_k": [some.rate_ends(ranks <= k) for k in RANKS],
                    "vr_at_far": [some.rate_ends(probe_fars <= far) for far in fars],
                    "eer": some.eer_ends(probe_fars),
                    "fnir_at_fpir": [some.fnir_ends(probe_fpirs, non_mated, f) for f in FPIRS],
                }
                for name, block in ends.items():
                    parts[name].append(np.array(block, np.float32))
        return [
            {name: np.concatenate(parts.pop(name), axis=-1).clip(0, 1) for name in schema.RATES}
            for parts in found
        ]

    def figures(
        self, chosen: np.ndarray, fars: Sequence[float], resampled: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        ranks = self.ranks[chosen]
        return {
            "rank1": share_within(ranks, 1),
            "rank_k": share_within(ranks, RANKS),
            "vr_at_far": share_within(self.fars[chosen], fars),
            "eer": equal_error_rate(self.fars[chosen]),
            "fnir_at_fpir": 1 - share_within(self.fpirs[chosen], FPIRS),
            "probes": len(ranks),
            "failed_probes": np.isinf(ranks).sum(),
        } | {schema.INTERVAL[name]: interval(ends) for name, ends in resampled.items()}

    def curves(self, chosen: np.ndarray, n_references: int) -> dict[str, np.ndarray]:
        ranks, fars, fpirs = self.ranks[chosen], self.fars[chosen], self.fpirs[chosen]
        far_corners, fpir_corners = (np.union1d(x[np.isfinite(x)], [0, 1]) for x in (fars, fpirs))
        places = np.arange(1, n_references + 1)
        round_sizes = np.outer(10 ** np.arange(1, 9), [1, 2, 5]).ravel()
        sizes = np.append(round_sizes[round_sizes < n_references], n_references)
        return {
            "roc": share_within(fars, far_corners),
            "roc_far": far_corners,
            "fnir": 1 - share_within(fpirs, fpir_corners),
            "fnir_fpir": fpir_corners,
            "cmc": share_within(ranks, places),
            "rank": places,
            "rank_k_by_size": expected_rank_k(ranks, n_references, sizes, RANKS),
            "gallery_size": sizes,
        }


def _by_group(
    outcomes: _Outcomes, labels: np.ndarray, fars: Sequence[float], thresholds: np.ndarray
) -> dict[str, np.ndarray]:
    """Each group's rates against the whole gallery, at the thresholds that all groups share."""
    scores, mates = outcomes.impostors.matrix, outcomes.impostors.mates
    compared, accepted = np.empty(len(scores)), np.empty((len(scores), len(fars)))
    for rows in row_blocks(scores):
        counted = is_impostor(scores[rows], mates[rows])
        compared[rows] = counted.sum(axis=1)
        accepted[rows] = np.transpose([(counted & (scores[rows] > t)).sum(1) for t in thresholds])

    names, figures = np.unique(labels[mates >= 0]), []
    for batch in batched(names.tolist(), _GROUPS_AT_ONCE):
        members = [np.flatnonzero(labels == name) for name in batch]
        mated = [rows[mates[rows] >= 0] for rows in members]
        for group, chosen, ends in zip(
            members, mated, outcomes.resampled(mated, fars), strict=True
        ):
            false_accepts = accepted[group].sum(axis=0) / (compared[group].sum() or np.nan)
            figures.append(outcomes.figures(chosen, fars, ends) | {"false_accepts": false_accepts})
    stacked = {kept: np.array([f[name] for f in figures]) for name, kept in schema.GROUPED.items()}
    return stacked | {"group": names, "probe_group": labels}


def _observed_far(
    impostors: Impostors, stated_far: Callable[[np.ndarray], np.ndarray], fars: Sequence[float]
) -> np.ndarray:
    """The share of impostors that were said to be this rare; NaN for a rate never stated."""
    counts = np.zeros(len(fars))
    for stated in map(stated_far, impostors.blocks()):
        counts += [np.count_nonzero(stated <= far) for far in fars]
    lowest = stated_far(np.array([np.inf]))[0]
    return np.where(lowest <= np.array(fars), counts / (len(impostors) or np.nan), np.nan)
