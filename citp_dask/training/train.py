"""A training job, from lists of image files to a model."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from citp_dask.cluster.job import Job
from citp_dask.cluster.preflight import preflight
from citp_dask.config import Settings
from citp_dask.errors import InputError
from citp_dask.inputs.lists import as_sources, read_pairs
from citp_dask.inputs.records import Pair, image_refs, listing
from citp_dask.inputs.tables import ColumnNames
from citp_dask.matching.model import Model
from citp_dask.matching.record import TrainingRecord
from citp_dask.storage.stores import Location
from citp_dask.training.faces import Faces, Images, align_faces
from citp_dask.training.fit import fit_matchers
from citp_dask.training.memory import check_memory
from citp_dask.training.people import TrainingSet, check_people
from citp_dask.training.settings import Config, make_settings
from citp_dask.training.work import WorkStore, digest, open_work_store
from citp_dask.version import __version__

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)


def train(
    pairs: Any,
    preset: str | None = None,
    *,
    config: Config = None,
    descriptors: Any = None,
    network: Location | None = None,
    seed: int | None = None,
    align: str | None = None,
    landmarks: Any = None,
    columns: ColumnNames = None,
    skip_unusable: bool = False,
    work: Location | None = None,
    client: Client | None = None,
) -> Model:
    """Train a model. The same pairs, settings and seed give the same one on any cluster.

    Parameters
    ----------
    pairs
        A CSV file or data frame with subject, photo and sketch, or a list of several. Equal
        subjects in different lists are different people.
    preset, config
        "default", "paper" or "fast", and a TOML file or dictionary that changes its settings.
    descriptors
        In place of the preset's, one or a list of: a name such as "cite", "lbp" or "sift", a
        `Descriptor` of your own, or a function of a face and its side.
    network
        A pretrained face network to use beside them: a TOML description, an ArcFace-style ONNX
        file, or "sface". The model holds it.
    seed, align
        0 and "auto", unless `config` says otherwise. "none" takes images as already registered.
    columns
        A list's own headers, as in {"subject": "SID", "photo": "Image File"}.
    landmarks
        Folders of .3pts or .pts files, to use instead of the detector.
    skip_unusable
        Leave out, with a warning, the pairs that have an unusable image, instead of stopping.
    work
        Where to keep the finished stages; all workers must reach it. Without it they go to a
        temporary folder, which is deleted on success. Either way a failed job resumes.
    client
        Without one: the current client, else local threads.
    """
    settings = make_settings(
        preset, config, descriptors=descriptors, network=network, seed=seed, align=align
    )
    with Job(client) as job:
        training = Training.plan(
            job, read_lists(pairs, landmarks, columns), settings, skip_unusable
        )
        with open_work_store(job, work or temporary_store(training.key), bool(work)) as store:
            return training.run(store)


def read_lists(pairs: Any, landmarks: Any = None, columns: ColumnNames = None) -> list[list[Pair]]:
    sources = as_sources(pairs)
    one_list = not sources or isinstance(sources[0], Pair)
    return [
        read_pairs(source, landmarks, columns) for source in ([sources] if one_list else sources)
    ]


def temporary_store(key: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"citp-{digest(key, os.path.expanduser('~'))}.work")


@dataclass(frozen=True)
class Training:
    """A job whose files have been identified, so that it can be told from any other."""

    lists: Sequence[Sequence[Pair]]
    settings: Settings
    images: Images
    skip_unusable: bool = False

    @classmethod
    def plan(
        cls,
        job: Job,
        lists: Sequence[Sequence[Pair]],
        settings: Settings,
        skip_unusable: bool = False,
    ) -> Training:
        check_people(sum(len({pair.subject for pair in pairs}) for pairs in lists))
        refs = image_refs(lists)
        preflight(job, [ref.path for ref in refs])
        training = cls(lists, settings, Images.identify(job, refs, settings), skip_unusable)
        if not skip_unusable:
            refuse_unusable(training.images.unreadable)
        return training

    @property
    def key(self) -> str:
        keys = dict(zip(self.images.refs, self.images.keys, strict=True))
        rows = [[(p.subject, keys[p.photo], keys[p.sketch]) for p in pairs] for pairs in self.lists]
        return digest(rows, self.settings)

    def align(self, work: WorkStore) -> tuple[Faces, list[list[Pair]]]:
        """The faces, and the lists less the pairs that cannot be used."""
        preflight(work.job, [ref.path for ref in self.images.refs], work.url)
        with work.job.span("faces"):
            faces = align_faces(work, self.images)
        if not self.skip_unusable:
            refuse_unusable(faces.failures)
        elif faces.failures:
            logger.warning(
                "These images' pairs are left out:\n%s", listing([*faces.failures.values()])
            )
        return faces, usable(faces, self.lists)

    def run(self, work: WorkStore) -> Model:
        check_memory(work.job, self.settings, sum(map(len, self.lists)))
        settings, (faces, lists) = self.settings, self.align(work)
        pairs = TrainingSet.of(faces, lists, settings.classifier.core_pairs, settings.seed)
        [matcher] = fit_matchers(work, pairs, [settings])
        if not matcher.calibration.scores[0] < matcher.calibration.scores[-1]:
            raise InputError("The images are blank or all alike, so there is nothing to learn.")
        hashes = dict(zip(self.images.refs, self.images.hashes, strict=True))
        record = TrainingRecord(
            job=self.key,
            version=__version__,
            pairs=len(pairs),
            people=len(set(pairs.people)),
            synthetic=bool(faces.synthetic[pairs.chips.index].all()),
            subjects=tuple(sorted({pair.subject for each in lists for pair in each})),
            image_hashes=frozenset(map(hashes.__getitem__, image_refs(lists))),
            fingerprints=faces.fingerprints[sorted({*pairs.chips.index.flat})].tobytes(),
        )
        parts = matcher.descriptors, matcher.classifier, matcher.calibration
        settings = Settings(**settings.model_dump())  # without the unfitted descriptors
        return Model(*parts, settings, record, self.images.detector)


def usable(faces: Faces, lists: Sequence[Sequence[Pair]]) -> list[list[Pair]]:
    failed = {faces.images.refs[i] for i in faces.failures}
    return [[p for p in pairs if failed.isdisjoint((p.photo, p.sketch))] for pairs in lists]


def refuse_unusable(failures: dict[int, str]) -> None:
    if failures:
        raise InputError(
            f"{listing([*failures.values()])}\nMend these, or leave their pairs out with "
            "--skip-unusable (skip_unusable=True in Python)."
        )
