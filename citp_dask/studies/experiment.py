"""Run a study: several configurations, each trained and tested on several splits."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.config import Settings
from citp_dask.errors import InputError
from citp_dask.evaluation.protocol import Protocol
from citp_dask.evaluation.summary import FARS, check_protocol
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import image_refs, listing, refuse
from citp_dask.inputs.tables import ColumnNames
from citp_dask.storage.paths import Location, is_within, resolve
from citp_dask.studies.folder import earlier_result, write_results
from citp_dask.studies.results import summarize_runs
from citp_dask.studies.running import Run, Trial, score_runs
from citp_dask.studies.specification import Study, read_study
from citp_dask.studies.split_lists import split_lists
from citp_dask.studies.splits import (
    Split,
    check_disjoint,
    choose_splits,
    draw_splits,
    limited,
    read_splits,
)
from citp_dask.training.faces import Faces, Images, align_faces
from citp_dask.training.memory import check_memory
from citp_dask.training.people import Identities, TrainingSet, check_people
from citp_dask.training.train import refuse_unusable, temporary_store, usable
from citp_dask.training.work import WorkStore, check_work_store, digest, discard, open_work_store
from citp_dask.version import __version__

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

N_SPLITS, TRAIN_SIZE = 5, 0.7
# Draws or checks the splits, given which images are the same.
Splitter = Callable[[Identities], list[Split]]


def experiment(
    study: Location | Mapping[str, Any],
    pairs: Any = None,
    *,
    splits: Location | Sequence[tuple[Any, Any]] | None = None,
    n_splits: int | None = None,
    train_size: float | None = None,
    only: str | Sequence[str] = (),
    only_splits: Sequence[int] = (),
    against: str | None = None,
    seed: int = 0,
    align: str = "auto",
    landmarks: Any = None,
    columns: ColumnNames = None,
    skip_unusable: bool = False,
    output: Location | None = None,
    overwrite: bool = False,
    work: Location | None = None,
    client: Client | None = None,
) -> xr.Dataset:
    """Train and test each configuration of a study on each split, and return the error rates.

    Each result is what `train` and `evaluate` give on the same lists. docs/experiments.md describes
    study files and the Dataset.

    Parameters
    ----------
    study
        "figure5", "figure6", "figure7", "coupling", "training-size", "baselines", or a TOML file
        or dictionary.
    pairs, n_splits, train_size
        A list to draw 5 splits from, in which 0.7 of the people (or a number of them) train.
    splits
        In place of those: a folder of train-N.csv and test-N.csv, or [(train, test), ...].
    only, only_splits
        Run just these configurations or sweeps, and just the splits with these numbers.
    against
        The configuration from which the tables give paired differences; by default the first.
    seed
        Of the splits, and of the configurations that have none of their own.
    align, landmarks, columns, skip_unusable
        As in `train`. An unusable test image is never left out: it counts as a failure.
    output, overwrite
        A folder for the Dataset, tables and plots, and whether to replace another study's.
    work
        Where to keep the faces, forests and scores, for other studies to share. Without it they
        are deleted on success. Either way a failed job resumes.
    client
        Without one: the current client, else local threads.
    """
    chosen = read_study(study, [only] if isinstance(only, str) else only, seed, align)
    data = Data(
        pairs, splits, n_splits, train_size, only_splits, seed, landmarks, columns, skip_unusable
    )
    with Job(client) as job:
        plan = Experiment.of(job, chosen, data, output, work, against)
        earlier = plan.earlier_result(overwrite)
        return plan.run(job) if earlier is None else earlier


@dataclass(frozen=True)
class Data:
    """What `experiment` is told about its pairs."""

    pairs: Any
    splits: Any
    n_splits: int | None
    train_size: float | None
    only_splits: Sequence[int]
    seed: int
    landmarks: Any
    columns: ColumnNames
    skip_unusable: bool

    def read(self, job: Job, settings: Settings) -> tuple[Splitter, Images]:
        if (self.pairs is None) == (self.splits is None):
            raise InputError("Give either one list of pairs to split, or ready splits.")
        if self.splits is None:
            lists = [read_pairs(self.pairs, self.landmarks, self.columns)]
        elif self.n_splits is not None or self.train_size is not None:
            raise InputError("Ready splits have their own number and training size.")
        else:
            ready = choose_splits(
                read_splits(self.splits, self.landmarks, self.columns), self.only_splits
            )
            lists = [pairs for split in ready for pairs in (split.train, split.test)]
        # Sorted, so that other splits of the same images find the same aligned faces.
        refs = sorted(set(image_refs(lists)), key=repr)
        preflight(job, [ref.path for ref in refs])
        images = Images.identify(job, refs, settings)
        refuse(list(images.unreadable.values()))

        def splitter(identities: Identities) -> list[Split]:
            if self.splits is None:
                count = N_SPLITS if self.n_splits is None else self.n_splits
                size = TRAIN_SIZE if self.train_size is None else self.train_size
                drawn = draw_splits(lists[0], identities, count, size, self.seed)
                splits = choose_splits(drawn, self.only_splits)
            else:
                splits = ready
            for split in splits:
                check_disjoint(split, identities)
                check_people(len({pair.subject for pair in split.train}))
                subjects = list({pair.subject for pair in split.test})
                check_protocol(subjects, subjects, FARS)
            return splits

        return splitter, images


@dataclass(frozen=True)
class Experiment:
    """A study whose files have been identified, so that it can be told from any other."""

    study: Study
    splitter: Splitter
    # As far as the files' bytes tell. Copies that were saved again show once the faces are aligned.
    splits: list[Split]
    images: Images
    skip_unusable: bool
    output: str | None
    work: Location | None
    against: str
    lists: Mapping[str, pd.DataFrame]  # the splits, if they were drawn

    @classmethod
    def of(
        cls,
        job: Job,
        study: Study,
        data: Data,
        output: Location | None,
        work: Location | None,
        against: str | None,
    ) -> Experiment:
        names = [each.name for each in study.configurations]
        if against is not None and against not in names:
            raise InputError(
                f"There is no configuration {against} to compare with. Those to be run are:\n"
                f"{listing(names)}"
            )
        splitter, images = data.read(job, study.configurations[0].settings)
        splits = splitter(dict(zip(images.refs, images.keys, strict=True)))
        folder = None if output is None else resolve(output)
        lists = split_lists(splits) if folder and data.splits is None else {}
        plan = cls(
            study,
            splitter,
            splits,
            images,
            data.skip_unusable,
            folder,
            work,
            against or names[0],
            lists,
        )
        if folder and is_within(folder, plan.store):
            raise InputError("The output folder cannot be the work store, or lie in it.")
        check_work_store(plan.store)
        fewest = min(len(split.train) for split in splits)
        for each in study.configurations:
            if (each.method.train_pairs or 0) > fewest:
                logger.warning("%s gets only the %d training pairs there are.", each.name, fewest)
        return plan

    @cached_property
    def key(self) -> str:
        keys = dict(zip(self.images.refs, self.images.keys, strict=True))
        lists = [
            (split.number, [(pair.subject, keys[pair.photo], keys[pair.sketch]) for pair in pairs])
            for split in self.splits
            for pairs in (split.train, split.test)
        ]
        methods = [(each.name, each.method, each.settings) for each in self.study.configurations]
        return digest(self.study.title, methods, lists)

    @property
    def store(self) -> str:
        if self.work:
            return resolve(self.work)
        return f"{self.output}/work" if self.output else temporary_store(self.key)

    def earlier_result(self, overwrite: bool) -> xr.Dataset | None:
        """The result, if the output folder has it already."""
        if not self.output:
            return None
        result = earlier_result(self.output, self.key, self.against, overwrite, self.lists)
        if result is not None and not self.work:
            discard(self.store)
        return result

    def run(self, job: Job) -> xr.Dataset:
        self._check_memory(job)
        with open_work_store(job, self.store, keep=bool(self.work)) as work:
            faces, splits = self._align(work)
            runs = [self._runs(split, faces) for split in splits]
            score_runs(work, [run for split in runs for run in split])
            failures = {self.images.refs[i].path: why for i, why in faces.failures.items()}
            # NetCDF stores only text and numbers as attributes.
            result = summarize_runs(work, runs).assign_attrs(
                title=self.study.title,
                job=self.key,
                version=__version__,
                synthetic=int(faces.synthetic.all()),
                failures=json.dumps(failures),
                against=self.against,
            )
            if self.output:
                write_results(result, self.output, self.lists and split_lists(splits))
        return result

    def _check_memory(self, job: Job) -> None:
        most = max(len(split.train) for split in self.splits)
        for each in self.study.configurations:
            try:
                if not each.method.distance:  # The estimates are of a classifier's arrays.
                    check_memory(job, each.settings, min(most, each.method.train_pairs or most))
            except InputError as error:
                raise InputError(f"{each.name}: {error}") from None

    def _align(self, work: WorkStore) -> tuple[Faces, list[Split]]:
        preflight(work.job, [ref.path for ref in self.images.refs], work.url)
        with work.job.span("faces"):
            faces = align_faces(work, self.images)
        splits = self.splitter(faces.identities)
        if not self.skip_unusable:
            trained = set(image_refs([split.train for split in splits]))
            refs = self.images.refs
            refuse_unusable({i: why for i, why in faces.failures.items() if refs[i] in trained})
        if faces.failures:
            logger.warning(
                "These images fail every test, and are in no training:\n%s",
                listing(list(faces.failures.values())),
            )
        return faces, splits

    def _runs(self, split: Split, faces: Faces) -> list[Run]:
        protocol = Protocol.read(split.test, None, None, None, "stem", None)
        trial = Trial(split.number, protocol.probes, protocol.gallery, faces)
        [pairs] = usable(faces, [split.train])

        @cache
        def training_set(limit: int | None, core_pairs: int, seed: int) -> TrainingSet:
            chosen = limited(pairs, faces.identities, limit, seed)
            return TrainingSet.of(faces, [chosen], core_pairs, seed)

        runs = []
        for each in self.study.configurations:
            sizes = each.method.train_pairs, each.settings.classifier.core_pairs
            runs.append(Run(each, training_set(*sizes, each.settings.seed), trial))
        return runs
