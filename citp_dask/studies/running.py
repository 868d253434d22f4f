"""The stages of a study, from aligned faces to a score matrix for each configuration and split.

First all forests grow, and then all classifiers are fitted and tested. Several of either run at
once, so that one's waits are filled by another's tasks. Samples and descriptors are large, and are
deleted as soon as nothing needs them.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np
import pandas as pd
import zarr

from citp_dask.cluster.events import TreeProgress
from citp_dask.cluster.job import Job
from citp_dask.config import Pattern
from citp_dask.descriptors.cite import Cite
from citp_dask.descriptors.kinds import unfitted
from citp_dask.descriptors.protocol import Descriptor, describe
from citp_dask.errors import ImageError
from citp_dask.evaluation.scores import best_scores
from citp_dask.features.patterns import Chip
from citp_dask.inputs.records import Entry
from citp_dask.matching.distances import chi_square
from citp_dask.matching.matcher import Matcher
from citp_dask.storage.arrays import read_array, write_array
from citp_dask.studies.specification import Configuration
from citp_dask.training.faces import Chips, Faces
from citp_dask.training.fit import descriptors_key, fit_descriptors, fit_matchers
from citp_dask.training.forests import samples_key, train_forest
from citp_dask.training.people import TrainingSet
from citp_dask.training.work import WorkStore, digest

T = TypeVar("T")
IMAGES_PER_TASK = 50
MAX_AT_ONCE = 8


@dataclass(frozen=True)
class Trial:
    """One split's test images: sketches to search with, and photos to be found."""

    split: int
    probes: list[Entry]
    gallery: list[Entry]
    faces: Faces

    @cached_property
    def index(self) -> dict[str, list[int]]:
        """Where each side's images are among the faces."""
        position = {ref: i for i, ref in enumerate(self.faces.images.refs)}
        sides = {"sketch": self.probes, "photo": self.gallery}
        return {side: [position[e.image] for e in entries] for side, entries in sides.items()}

    @cached_property
    def key(self) -> str:
        keys = self.faces.images.keys
        images = {side: [keys[i] for i in index] for side, index in self.index.items()}
        return digest(images, [entry.subject for entry in self.gallery])


@dataclass(frozen=True)
class Run:
    """One configuration on one split."""

    configuration: Configuration
    pairs: TrainingSet
    test: Trial

    @cached_property
    def stage(self) -> str:
        method, settings = self.configuration.method, self.configuration.settings
        inputs = method.distance, settings.model_dump(exclude={"preset"})
        return f"scores-{digest(self.pairs.key, self.test.key, *inputs)}"

    @property
    def forests(self) -> list[Pattern]:
        """The patterns that need a forest."""
        settings = self.configuration.settings
        wanted = (each for _, choice in settings.choices for each in unfitted(choice, settings))
        return [each.pattern for each in wanted if isinstance(each, Cite)]

    @property
    def descriptions_key(self) -> tuple[str, int]:
        """Runs with the same key differ at most in their classifier and their number of trees."""
        settings = self.configuration.settings
        return descriptors_key(self.pairs, settings), settings.classifier.n_augmentations


@dataclass(frozen=True)
class Unlearned:
    """A matcher with no classifier (section 4.1): minus the distance between descriptors."""

    descriptors: Sequence[Descriptor]
    distance: str

    def templates(self, faces: Sequence[Chip], side: str) -> np.ndarray:
        channels = (channel for each in self.descriptors for channel in describe(each, faces, side))
        return np.hstack([channel.reshape(len(faces), -1) for channel in channels])

    def compare(self, sketches: np.ndarray, photos: np.ndarray) -> np.ndarray:
        if self.distance == "chi-square":
            return -chi_square(sketches, photos)
        from sklearn.metrics import pairwise_distances

        return -pairwise_distances(sketches.astype(float), photos.astype(float), self.distance)


def score_runs(work: WorkStore, runs: Sequence[Run]) -> None:
    """Finish every run's stage."""
    job, work = work.job, _without_steps(work)
    pending = list({run.stage: run for run in runs if work.finished(run.stage) is None}.values())
    at_once = min(job.capacity()[0] + 1, MAX_AT_ONCE)
    forests = [(run, pattern) for run in pending for pattern in run.forests]
    growers = [partial(_grow, work, same, at_once) for same in _grouped(forests, _samples)]
    if growers:
        job.concurrently(growers, at_once, "grow the study's forests")
    scorers = [
        partial(_score, work, same) for same in _grouped(pending, lambda r: r.descriptions_key)
    ]
    if scorers:
        job.concurrently(scorers, at_once, "test configurations")


def read_scores(group: zarr.Group) -> np.ndarray:
    """A finished run's scores, (probe, subject); NaN where an image has no face."""
    return read_array(group, "score")


def _without_steps(work: WorkStore) -> WorkStore:
    """The same store and job, but silent on stages: those of concurrent runs have equal names."""
    quiet, job = copy(work), work.job
    quiet.job = copy(job)
    quiet.job.listeners = [
        lambda event: job.report(event) if isinstance(event, TreeProgress) else None
    ]
    return quiet


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _samples(forest: tuple[Run, Pattern]) -> str:
    run, pattern = forest
    return f"samples-{samples_key(run.pairs, pattern, run.configuration.settings)}"


def _grow(work: WorkStore, forests: list[tuple[Run, Pattern]], at_once: int) -> None:
    """Forests on the same samples. The large ones go first, since they hold the small ones."""

    def size(forest: tuple[Run, Pattern]) -> tuple[int, int]:
        settings = forest[0].configuration.settings.forest
        return settings.n_trees, settings.n_leaves

    for run, pattern in sorted(forests, key=size, reverse=True):
        settings = run.configuration.settings
        number = run.forests.index(pattern) + 1
        name = f"{run.configuration.name}, split {run.test.split}, pattern {number}"
        train_forest(work, run.pairs, pattern, settings, name, at_once)
    work.drop(_samples(forests[0]))


def _score(work: WorkStore, runs: list[Run]) -> None:
    """Runs with one `descriptions_key`."""
    for run in runs:
        if distance := run.configuration.method.distance:
            descriptors = fit_descriptors(work, run.pairs, run.configuration.settings)
            _test(work, run, Unlearned(descriptors, distance))
    learned = [run for run in runs if not run.configuration.method.distance]
    learned.sort(key=lambda run: repr(run.configuration.settings.classifier))
    if variants := [run.configuration.settings for run in learned]:
        matchers = fit_matchers(work, runs[0].pairs, variants, scores_only=True)
        for run, matcher in zip(learned, matchers, strict=True):
            _test(work, run, matcher)


def _test(work: WorkStore, run: Run, matcher: Matcher | Unlearned) -> None:
    def build(group: zarr.Group) -> None:
        with work.job.span("test"):
            write_array(
                group, "score", _scores(work.job, run.test, matcher), ["probe", "reference"]
            )

    work.stage(run.stage, build)


def _scores(job: Job, test: Trial, matcher: Matcher | Unlearned) -> np.ndarray:
    node, failures = job.constant("matcher", matcher), test.faces.failures
    tasks = []
    for side, index in test.index.items():
        chips = test.faces.chips[[i for i in index if i not in failures]]
        batches = (chips[i : i + IMAGES_PER_TASK] for i in range(0, len(chips), IMAGES_PER_TASK))
        tasks += [job.task("encode-faces", _templates, node, batch, side) for batch in batches]
    templates = chain.from_iterable(job.compute(tasks))
    sketches, photos = (
        [ImageError(failures[i]) if i in failures else next(templates) for i in index]
        for index in test.index.values()
    )
    columns, _ = pd.factorize(np.array([entry.subject for entry in test.gallery], object))
    return best_scores(job, node, sketches, photos, columns)


def _templates(matcher: Matcher | Unlearned, chips: Chips, side: str) -> np.ndarray:
    return matcher.templates(chips.read(), side)
