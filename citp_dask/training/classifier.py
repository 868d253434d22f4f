"""The task graph of the classifier: subspaces, fusion and calibration.

    multiply-descriptors   per part and batch of pairs   kernel rows; beyond the core, their scatter
    score-held-out         per part and fold             scores of people left out of the fit
    fit-subspace           per part                      the subspace of everybody
    project-channel        per channel                   that subspace as weights on descriptors
    fuse-and-calibrate     once

A person who is held out is left out of the subspace and of the cohort alike, so that their scores
are those of a stranger. The cohort, the fusion and the calibration take one pair of each person.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from citp_dask.cluster.job import Job, Node
from citp_dask.config import MAIN, ClassifierSettings, Settings, SubspaceSettings
from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Classifier, Projection
from citp_dask.matching.fusion import Fusion, euclidean, fit_fusion
from citp_dask.matching.subspace import evened, fit_subspace, scatter, side_means
from citp_dask.matching.templates import cosines, damping, hubness, round_part, standardizer
from citp_dask.training.descriptions import Channel
from citp_dask.training.people import TrainingSet

BATCH_ROWS = 1000  # descriptors that a task multiplies with the core's


class Core(NamedTuple):
    """What each task needs in order to read the core pairs."""

    size: int
    shares: np.ndarray  # float32 (pair,): one over the number of that person's pairs
    settings: SubspaceSettings

    def read(self, channel: Channel) -> tuple[np.ndarray, np.ndarray, float]:
        """Centred descriptors (half, column, feature), the means, and the channel's weight.

        The weight makes the channel count as its settings say, whatever the scale of its values.
        """
        x = channel.read(0, self.size, slice(1))[:, 0]
        mean = side_means(x, self.shares, self.settings)
        x -= mean
        power = float(np.average([np.vdot(pair, pair) / 2 for pair in x], weights=self.shares))
        columns = x.reshape(2 * self.size, *x.shape[2:]).transpose(1, 0, 2)
        return columns, mean, channel.weight / power if power > 1e-12 * channel.unit**2 else 0.0


class Fitted(NamedTuple):
    coefficients: np.ndarray  # (half, column, axis)
    photos: np.ndarray  # the core photos' coordinates
    sketches: np.ndarray


class HeldOut(NamedTuple):
    """The cosines of one fold, in one part of a template or in all together."""

    own: Any  # (sketch, photo) of the people who were held out
    sketches: Any  # (sketch, cohort)
    photos: Any  # (photo, cohort)
    cohort: Any  # (cohort, cohort)

    def scores(self, share: float, power: float) -> np.ndarray:
        """`own`, as the classifier's scorer would give it."""
        own, sketches = self.own, self.sketches
        if power:
            usual = hubness(self.cohort)
            own = own * damping(hubness(self.photos), usual, power)
            sketches = sketches * damping(usual, usual, power)
        return standardizer(sketches, share)(own)


def fit_classifier(
    job: Job,
    pairs: TrainingSet,
    channels: Sequence[Channel],
    settings: Settings,
    known: dict[Any, Any] | None = None,
) -> tuple[Classifier, Calibration]:
    """Calls with the same `settings.classifier` may share their parts through `known`."""
    known, options = {} if known is None else known, settings.classifier
    parts: list[list[int]] = []
    for group, run in groupby(range(len(channels)), lambda number: channels[number].group):
        numbers = list(run)
        parts += [[n] for n in numbers] if group == MAIN and options.per_tree else [numbers]
    folds = pairs.folds(options.n_folds, settings.seed)
    shares = (1 / np.bincount(pairs.people)[pairs.people]).astype(np.float32)
    chosen = _one_pair_each(pairs.people[: pairs.n_core], settings.seed)
    cohort = chosen & options.cohort
    batch = BATCH_ROWS // (2 + 2 * options.n_augmentations)

    def fit_part(part: list[int]) -> tuple[list[Projection], np.ndarray, list[Node]]:
        mine = tuple(channels[number] for number in part)
        subspace = settings.groups.get(mine[0].group, options).subspace
        core = Core(pairs.n_core, shares[: pairs.n_core], subspace)
        if (key := (core.settings, *((c.array.path, c.weight) for c in mine))) in known:
            return known[key]
        rows = [
            job.task("multiply-descriptors", _kernel_rows, mine, core, i, min(i + batch, core.size))
            for i in range(0, core.size, batch)
        ]
        rest = [
            job.task("multiply-descriptors", _scatter, mine, core, i, shares[i : i + 4 * batch])
            for i in range(core.size, len(pairs), 4 * batch)
        ]
        rest = job.reduce("merge-scatters", _total, rest)
        inputs = rows, job.task("merge-scatters", _total, rest) if rest else None, core
        fitted = job.task("fit-subspace", _fit, *inputs, np.ones(core.size, bool))
        scores = [
            job.task("score-held-out", _score_held_out, *inputs, fold, chosen, cohort)
            for fold in folds
        ]
        weights = [job.task("project-channel", _project, channel, core, fitted) for channel in mine]
        references = job.task("fit-subspace", _photos, fitted, cohort)
        results = job.persist([*scores, references, *weights])
        photos, *projections = job.gather(results[len(folds) :])
        known[key] = projections, photos, results[: len(folds)]
        return known[key]

    drivers, at_once = [partial(fit_part, part) for part in parts], job.capacity()[0] + 1
    fitted = job.concurrently(drivers, at_once, "fit classifiers")
    projections, photos, held_out = zip(*fitted, strict=True)
    groups = [channels[part[0]].group for part in parts]
    fixed = [settings.groups[group].weight for group in groups if group != MAIN]
    arguments = list(chain(*held_out)), groups, fixed, options
    last = job.task("fuse-and-calibrate", _fuse_and_calibrate, *arguments)
    [(fusion, calibration)] = job.compute([last])
    classifier = Classifier(
        parts,
        list(chain(*projections)),
        fusion,
        np.empty(0),
        options.cohort_share,
        _hub_damping(options, fusion),
    )
    return replace(classifier, cohort=classifier.templates(photos)), calibration


def _hub_damping(options: ClassifierSettings, fusion: Fusion) -> float:
    """It takes a cohort, and scores that grow with a template's length."""
    return options.hub_damping if options.cohort and not fusion.of_distances else 0.0


def _one_pair_each(people: np.ndarray, seed: int) -> np.ndarray:
    """A mask that picks a random pair of each person."""
    order = np.random.default_rng(seed).permutation(len(people))
    return np.isin(np.arange(len(people)), order[np.unique(people[order], return_index=True)[1]])


def _kernel_rows(channels: Sequence[Channel], core: Core, start: int, stop: int) -> np.ndarray:
    """(half, pair, copy, side, column), summed over the channels that have each half."""
    halves: defaultdict[int, Any] = defaultdict(int)
    for channel in channels:
        columns, mean, weight = core.read(channel)
        x = channel.read(start, stop)
        x -= mean
        for h, half in enumerate(columns):
            halves[h] += weight * (x.reshape(-1, *x.shape[3:])[:, h] @ half.T)
    return np.reshape(list(halves.values()), (len(halves), *x.shape[:3], -1))


def _scatter(channels: Sequence[Channel], core: Core, start: int, shares: np.ndarray) -> np.ndarray:
    halves = _kernel_rows(channels, core, start, start + len(shares))
    return np.array([scatter(half, shares) for half in halves])


def _total(scatters: list[np.ndarray]) -> np.ndarray:
    return sum(scatters[1:], scatters[0])


def _fit(
    batches: list[np.ndarray], rest: np.ndarray | None, core: Core, used: np.ndarray
) -> Fitted:
    """Each half's subspace of the `used` pairs."""
    halves = np.concatenate(batches, axis=1)
    spaces = [
        fit_subspace(rows, None if rest is None else rest[h], core.shares * used, core.settings)
        for h, rows in enumerate(halves)
    ]
    size = max(space.coefficients.shape[1] for space in spaces)  # Halves may differ in rank.
    spaces = [evened(space, size) for space in spaces]
    z = np.concatenate([s.project(rows[:, 0]) for s, rows in zip(spaces, halves, strict=True)], 2)
    return Fitted(np.array([space.coefficients for space in spaces]), z[:, 0], z[:, 1])


def _photos(fitted: Fitted, chosen: np.ndarray) -> np.ndarray:
    return fitted.photos[chosen]


def _score_held_out(
    batches: list[np.ndarray],
    rest: np.ndarray | None,
    core: Core,
    fold: np.ndarray,
    chosen: np.ndarray,
    cohort: np.ndarray,
) -> HeldOut:
    photos, sketches = map(round_part, _fit(batches, rest, core, ~fold)[1:])
    probes, own, others = sketches[fold & chosen], photos[fold & chosen], photos[cohort & ~fold]
    pairs = (probes, own), (probes, others), (own, others), (others, others)
    return HeldOut(*(cosines(*pair) for pair in pairs))


def _project(channel: Channel, core: Core, fitted: Fitted) -> Projection:
    columns, mean, weight = core.read(channel)
    coefficients = fitted.coefficients[: len(columns)].transpose(0, 2, 1)
    return Projection.rounded(mean, (weight * coefficients) @ columns)


def _fuse_and_calibrate(
    held_out: list[HeldOut],
    groups: list[str],
    fixed: list[float],
    options: ClassifierSettings,
) -> tuple[Fusion, Calibration]:
    """`held_out` runs through the folds of the first part, then those of the next.

    The SVM shares out the main group's weight. The other groups' weights are `fixed`.
    """
    n_folds = len(held_out) // len(groups)
    folds = [HeldOut(*zip(*held_out[f::n_folds], strict=True)) for f in range(n_folds)]
    genuine = np.concatenate([np.eye(len(fold.own[0]), dtype=bool).ravel() for fold in folds])
    main = groups.count(MAIN)
    table = np.hstack([np.reshape(fold.own[:main], (main, -1)) for fold in folds])
    weights = np.append(fit_fusion(euclidean(table.T), genuine, options.svm_c), fixed) / (
        1 + sum(fixed)
    )
    fusion = Fusion(groups, weights, of_distances=main > 1)
    how = options.cohort_share, _hub_damping(options, fusion)
    scores = [HeldOut(*map(fusion.fuse, fold)).scores(*how).ravel() for fold in folds]
    raw = [fusion.mean(fold.own).ravel() for fold in folds]
    return fusion, Calibration.fit(*(np.concatenate(each)[~genuine] for each in (scores, raw)))
