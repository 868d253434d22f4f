"""Training and test lists of different people: drawn from one list, or given."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from citp_dask.errors import InputError
from citp_dask.inputs.lists import read_pairs
from citp_dask.inputs.records import Pair, listing
from citp_dask.inputs.tables import ColumnNames
from citp_dask.storage.paths import Location, child, resolve
from citp_dask.storage.stores import filesystem
from citp_dask.training.people import MIN_PEOPLE, Identities, link_people
from citp_dask.training.train import image_refs

_LIST = re.compile(r"(train|test)(?:[-_]?(\d+))?\.csv", re.IGNORECASE)


@dataclass(frozen=True)
class Split:
    number: int
    train: list[Pair]
    test: list[Pair]


def read_splits(
    given: Location | Sequence[tuple[Any, Any]], landmarks: Any, columns: ColumnNames = None
) -> list[Split]:
    """From a folder of train-N.csv and test-N.csv, or from (training list, test list) pairs."""
    listed = isinstance(given, list | tuple)
    sources: Any = dict(enumerate(given)) if listed else _find_lists(given)  # type: ignore[arg-type]
    if not sources or not all(
        isinstance(s, list | tuple) and len(s) == 2 for s in sources.values()
    ):
        raise InputError("Give splits as a folder, or as [(training list, test list), ...].")
    return [
        Split(number, read_pairs(train, landmarks, columns), read_pairs(test, landmarks, columns))
        for number, (train, test) in sources.items()
    ]


def draw_splits(
    pairs: list[Pair], identities: Identities, count: int, train_size: float, seed: int
) -> list[Split]:
    """Independent draws of the training people: that share of them, or that many."""
    people = _people(pairs, identities)
    total = people.max() + 1
    size = round(train_size * total if train_size < 1 else train_size)
    if count < 1:
        raise InputError("A study needs at least one split.")
    if not MIN_PEOPLE <= size <= total - 2:
        raise InputError(
            f"The list has {total} people, of whom {size} would train. A split needs at least "
            f"{MIN_PEOPLE} to train and 2 to test: change --train-size (train_size= in Python)."
        )
    masks = (_turns(people, seed, number) < size for number in range(count))
    return [
        Split(number, list(compress(pairs, mask)), list(compress(pairs, ~mask)))
        for number, mask in enumerate(masks)
    ]


def choose_splits(splits: list[Split], only: Sequence[int]) -> list[Split]:
    numbers = [split.number for split in splits]
    if unknown := sorted(set(only) - set(numbers)):
        raise InputError(f"There is no split {unknown[0]}, only {', '.join(map(str, numbers))}.")
    return [split for split in splits if not only or split.number in only]


def check_disjoint(split: Split, identities: Identities) -> None:
    names = {pair.subject for pair in split.train} & {pair.subject for pair in split.test}
    trained = {identities[ref] for ref in image_refs([split.train])}
    copies = {ref.path for ref in image_refs([split.test]) if identities[ref] in trained}
    for kind, shared in (("subjects", names), ("images", copies)):
        if shared:
            raise InputError(
                f"Split {split.number} has {len(shared):,} {kind} in both its training and its "
                "test list. Keep each person in one of them, and give different people different "
                "names. A copy that was saved again is the same image.\n"
                f"{listing(sorted(shared), 5)}"
            )


def limited(pairs: list[Pair], identities: Identities, limit: int | None, seed: int) -> list[Pair]:
    """The pairs of random people, in their order. A larger limit keeps those of a smaller one."""
    if limit is None or limit >= len(pairs):
        return pairs
    order = np.argsort(_turns(_people(pairs, identities), seed), kind="stable")
    return [pairs[i] for i in np.sort(order[:limit])]


def _people(pairs: list[Pair], identities: Identities) -> np.ndarray:
    """Each pair's person, numbered in the order of their names and not of the list's rows."""
    order = np.argsort(np.array([pair.subject for pair in pairs], object), kind="stable")
    ordered = [pairs[i] for i in order]
    return link_people([(0, pair.subject) for pair in ordered], ordered, identities)[
        np.argsort(order)
    ]


def _turns(people: np.ndarray, *seed: int) -> np.ndarray:
    """For each pair, its person's place in a random order."""
    return np.random.default_rng(seed).permutation(people.max() + 1)[people]


def _find_lists(folder: Location) -> dict[int, tuple[str, str]]:
    fs, path = filesystem(folder)
    names = map(posixpath.basename, fs.ls(path, detail=False) if fs.isdir(path) else [])
    found: dict[int, list[str]] = {}
    for match in filter(None, map(_LIST.fullmatch, names)):
        found.setdefault(int(match[2] or 0), []).append(match[0])
    if not found:
        raise InputError(f"{folder} is not a folder with train-N.csv and test-N.csv files.")
    lists = {}
    for number, both in sorted(found.items()):
        both.sort(key=str.lower, reverse=True)
        if [name[:4].lower() for name in both] != ["trai", "test"]:
            raise InputError(
                f"Split {number} needs one training and one test list, and {folder} has "
                f"{', '.join(both)}."
            )
        lists[number] = child(resolve(folder), both[0]), child(resolve(folder), both[1])
    return lists
