"""From a matrix of scores and its labels to the Dataset of error rates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.errors import InputError
from citp_dask.metrics.identification import (
    expected_rank_k,
    genuine_scores,
    probe_ranks,
    share_within,
)
from citp_dask.metrics.intervals import CONFIDENCE, Resamples
from citp_dask.metrics.verification import Impostors, equal_error_rate

FARS = (0.0001, 0.001, 0.01, 0.1)
RANKS = (1, 5, 10, 50)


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
    """
    n_subjects, n_references = len(reference_subjects), len(reference_subjects) + len(distractors)
    if scores.shape != (len(probe_subjects), n_references):
        raise InputError(f"Scores of shape {scores.shape} do not fit their labels.")
    check_protocol(probe_subjects, reference_subjects, fars)
    fars = sorted(set(fars))
    # Subjects are numbered by their column; those with no column come after.
    numbers, subjects = pd.factorize(_text([*reference_subjects, *probe_subjects]))
    numbers = numbers[n_subjects:]
    mated = numbers < n_subjects
    mates = np.where(mated, numbers, -1)

    genuine = genuine_scores(scores, mates)
    impostors = Impostors.of(scores[:, :n_subjects], mates)
    is_impostor = ~np.isnan(scores) & (mates[:, None] != np.arange(n_references))
    is_impostor[:, n_subjects:] = False
    resamples = Resamples.draw(numbers, len(subjects))
    outcomes = _Outcomes(
        probe_ranks(scores, mates),
        impostors.far(genuine),
        resamples.probe_fars(impostors, genuine, n_subjects),
        resamples,
    )
    result = outcomes.rates(mated, fars).merge(outcomes.curves(mated, n_references))
    result = result.assign(
        score=(("probe", "reference"), scores),
        is_impostor=(("probe", "reference"), is_impostor),
        genuine_score=("probe", genuine),
        probe_rank=("probe", np.where(mated, outcomes.ranks, np.nan)),
        threshold=("far", impostors.threshold(fars)),
        impostors=len(impostors),
    ).assign_coords(
        probe=np.arange(len(scores)) if probes is None else _text(probes),
        probe_subject=("probe", _text(probe_subjects)),
        reference=_text([*reference_subjects, *distractors]),
        is_distractor=("reference", np.arange(n_references) >= n_subjects),
    )
    if stated_far is not None:
        result["observed_far"] = ("far", _observed_far(impostors, stated_far, fars))
    if groups is not None:
        result = result.assign_coords(probe_group=("probe", _text(groups)))
        result = result.merge(_by_group(result, outcomes, mated))
    return result.assign_attrs(confidence=CONFIDENCE)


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


@dataclass(frozen=True)
class _Outcomes:
    """How each probe fared."""

    ranks: np.ndarray  # (n_probes,)
    fars: np.ndarray  # (n_probes,)
    resampled_fars: np.ndarray  # (n_probes, n_resamples)
    resamples: Resamples

    def rates(self, chosen: np.ndarray, fars: Sequence[float]) -> xr.Dataset:
        ranks, resampled = self.ranks[chosen], self.resampled_fars[chosen]
        resamples = self.resamples.select(chosen)
        rank_ends = [resamples.rate_interval(ranks[:, None] <= k) for k in RANKS]
        far_ends = [resamples.rate_interval(resampled <= far) for far in fars]
        return xr.Dataset(
            {
                "rank1": share_within(ranks, 1),
                "rank_k": ("k", share_within(ranks, RANKS)),
                "rank_k_interval": (("k", "bound"), rank_ends),
                "vr_at_far": ("far", share_within(self.fars[chosen], fars)),
                "vr_at_far_interval": (("far", "bound"), far_ends),
                "eer": equal_error_rate(self.fars[chosen]),
                "eer_interval": ("bound", resamples.eer_interval(resampled)),
                "probes": len(ranks),
                "failed_probes": np.isinf(ranks).sum(),
            },
            {"k": list(RANKS), "far": list(fars), "bound": _text(["low", "high"])},
        )

    def curves(self, chosen: np.ndarray, n_references: int) -> xr.Dataset:
        ranks, fars = self.ranks[chosen], self.fars[chosen]
        corners = np.union1d(fars[np.isfinite(fars)], [0, 1])
        places = np.arange(1, n_references + 1)
        round_sizes = np.outer(10 ** np.arange(1, 9), [1, 2, 5]).ravel()
        sizes = np.append(round_sizes[round_sizes < n_references], n_references)
        by_size = expected_rank_k(ranks, n_references, sizes, RANKS)
        return xr.Dataset(
            {
                "roc": ("roc_far", share_within(fars, corners)),
                "cmc": ("rank", share_within(ranks, places)),
                "rank_k_by_size": (("gallery_size", "k"), by_size),
            },
            {"roc_far": corners, "rank": places, "gallery_size": sizes},
        )


def _by_group(result: xr.Dataset, outcomes: _Outcomes, mated: np.ndarray) -> xr.Dataset:
    """Each group's rates against the whole gallery, at the thresholds that all groups share."""
    labels, is_impostor = result.probe_group.values, result.is_impostor.values
    names, parts = np.unique(labels[mated]), []
    for name in names:
        members = labels == name
        scores = result.score.values[is_impostor & members[:, None]]
        accepted = np.array([np.count_nonzero(scores > t) for t in result.threshold.values])
        rates = outcomes.rates(members & mated, result.far.values.tolist())
        parts.append(rates.assign(false_accepts=("far", accepted / (len(scores) or np.nan))))
    table = xr.concat(parts, "group", data_vars="all").assign_coords(group=names)
    return table.rename({name: f"group_{name}" for name in table.data_vars})


def _observed_far(
    impostors: Impostors, stated_far: Callable[[np.ndarray], np.ndarray], fars: Sequence[float]
) -> np.ndarray:
    """The share of impostors that were said to be this rare; NaN for a rate never stated."""
    if not len(impostors):
        return np.full(len(fars), np.nan)
    lowest = stated_far(np.array([np.inf]))[0]
    return np.where(
        lowest <= np.array(fars), share_within(stated_far(impostors.scores), fars), np.nan
    )


def _text(values: Sequence[str]) -> np.ndarray:
    # Fixed-width strings have no Zarr 3 data type.
    return np.array(values, dtype=object)
