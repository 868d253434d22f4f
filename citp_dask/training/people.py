"""The training pairs as people: who is who, and in what order they are used."""

import logging
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from citp_dask.errors import InputError
from citp_dask.inputs.records import ImageRef, Pair
from citp_dask.training.faces import Chips, Faces
from citp_dask.training.work import digest

logger = logging.getLogger(__name__)

MIN_PEOPLE = 6
Identities = Mapping[ImageRef, Hashable]  # equal for one face in copies of one image


@dataclass(frozen=True)
class TrainingSet:
    """Aligned pairs. The first `n_core` span the classifier's subspace and calibrate it."""

    chips: Chips  # (pair, side)
    people: np.ndarray  # (pair,) numbers from 0
    n_core: int
    key: str

    def __len__(self) -> int:
        return len(self.people)

    @classmethod
    def of(
        cls, faces: Faces, lists: Sequence[Sequence[Pair]], core_pairs: int, seed: int
    ) -> "TrainingSet":
        """From pairs whose images all have a chip."""
        position = {ref: i for i, ref in enumerate(faces.images.refs)}
        keys = faces.images.keys
        rows = {  # a row that is repeated counts once
            (number, pair.subject, keys[position[pair.photo]], keys[position[pair.sketch]]): pair
            for number, pairs in enumerate(lists)
            for pair in pairs
        }
        index = np.array([(position[p.photo], position[p.sketch]) for p in rows.values()], int)
        people = link_people([row[:2] for row in rows], rows.values(), faces.identities)
        n_subjects, n_people = len({row[:2] for row in rows}), len(set(people))
        check_people(n_subjects)
        if n_people < MIN_PEOPLE:
            raise InputError(
                f"The {n_subjects} subjects' images are blank or copies of each other. Training "
                f"needs {MIN_PEOPLE} different people and has {n_people}, so there is nothing to "
                "learn. `citp check` lists the copies."
            )
        if n_people < n_subjects:
            logger.info("%d subjects are %d people, as some share an image.", n_subjects, n_people)
        order, n_core = _core_first(people, core_pairs, seed)
        index, people = index[order], people[order]
        key = digest([keys[i] for i in index.ravel()], people.tolist(), n_core)
        return cls(faces.chips[index], people, n_core, key)

    def folds(self, n_folds: int, seed: int) -> list[np.ndarray]:
        """Masks that share out the core pairs, person by person."""
        names, person = np.unique(self.people[: self.n_core], return_inverse=True)
        n_folds = min(n_folds, len(names) // 2)
        fold = np.random.default_rng(seed).permutation(len(names))[person] % n_folds
        return [fold == number for number in range(n_folds)]


def check_people(count: int) -> None:
    if count < MIN_PEOPLE:
        raise InputError(
            f"Training needs pairs of at least {MIN_PEOPLE} different people, and has {count}. "
            "A useful model takes a hundred or more."
        )


def link_people(
    subjects: list[tuple[int, str]], pairs: Iterable[Pair], identities: Identities
) -> np.ndarray:
    """Pairs are of one person where they share a list's subject, or an image's identity."""
    numbers: dict[object, int] = {}
    links = [
        (
            numbers.setdefault(subject, len(numbers)),
            numbers.setdefault(identities[ref], len(numbers)),
        )
        for subject, pair in zip(subjects, pairs, strict=True)
        for ref in (pair.photo, pair.sketch)
    ]
    if not links:
        return np.zeros(0, int)
    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(numbers),) * 2)
    return connected_components(graph, directed=False)[1][[numbers[s] for s in subjects]]


def _core_first(people: np.ndarray, limit: int, seed: int) -> tuple[np.ndarray, int]:
    """The order of the pairs, and how many of them are the core.

    Of too many pairs, the core takes random people with all their pairs, so that a person who is
    held out is held out of everything. Where that leaves it few people, some pairs go unused.
    """
    if len(people) <= limit:
        return np.arange(len(people)), len(people)
    shuffled = np.random.default_rng(seed).permutation(people.max() + 1)
    counts = np.bincount(people)
    allowance = max(limit // min(len(counts), 200), 1)
    fits = np.minimum(counts, allowance)[shuffled].cumsum() <= limit
    chosen = np.isin(people, shuffled[fits])
    by_person = np.argsort(people, kind="stable")
    turn = np.empty(len(people), int)
    turn[by_person] = np.arange(len(people)) - np.repeat(counts.cumsum() - counts, counts)
    core = chosen & (turn < allowance)
    return np.concatenate([np.flatnonzero(core), np.flatnonzero(~chosen)]), int(core.sum())
