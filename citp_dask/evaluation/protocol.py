"""Who is compared with whom in an evaluation, and which files may take part."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from citp_dask.errors import ImageError, InputError
from citp_dask.faces.copies import FINGERPRINT, find_copies, group_copies, of_file, stacked
from citp_dask.inputs.lists import as_sources, read_entries, read_pairs
from citp_dask.inputs.records import Entry, ImageRef, listing, refuse
from citp_dask.inputs.tables import ColumnNames, column_name
from citp_dask.matching.model import Model
from citp_dask.storage.stores import Location

logger = logging.getLogger(__name__)

Hashes = Mapping[str, str | ImageError]
Prints = dict[ImageRef, np.void]  # the fingerprint of each image in which a face was found


@dataclass(frozen=True)
class Protocol:
    """The sketches to search with, the test subjects' photos, and strangers' photos."""

    probes: list[Entry]
    gallery: list[Entry]
    distractors: list[Entry]
    sources: list[Location]  # the lists and folders that these came from

    @classmethod
    def read(
        cls,
        pairs: Any,
        gallery: Any,
        probes: Any,
        distractors: Any,
        subjects: str,
        landmarks: Any,
        columns: ColumnNames = None,
    ) -> Self:
        """From the arguments of `evaluate`. No image is opened."""
        if (pairs is None) == (gallery is None or probes is None):
            raise InputError("Give either pairs, or both a gallery and probes.")
        distractors = as_sources(distractors)
        listed = [] if pairs is None else read_pairs(pairs, landmarks, columns)

        def side(given: Any, column: str) -> list[Entry]:
            if given is None:
                return _once(Entry(p.subject, getattr(p, column), p.metadata) for p in listed)
            return _once(read_entries(given, column, subjects, landmarks, columns))

        # The prefix keeps strangers apart from test subjects, and from each other's namesakes.
        strangers = [
            replace(entry, subject=f"distractor-{number}:{entry.subject}")
            for number, source in enumerate(distractors, start=1)
            for entry in read_entries(source, "photo", "path", columns=columns)
        ]
        given = [one for some in (pairs, gallery, probes, distractors) for one in as_sources(some)]
        sources = [source for source in given if isinstance(source, str | os.PathLike)]
        return cls(side(probes, "sketch"), side(gallery, "photo"), strangers, sources)

    def test_paths(self) -> list[str]:
        return _paths(self.probes + self.gallery)

    def paths(self) -> list[str]:
        return _paths(self.probes + self.gallery + self.distractors)

    def groups(self, by: str) -> list[str]:
        """Each probe's value in a metadata column: its own, else that of its subject's photo."""
        column = column_name(by)
        known = sorted({name for entry in self.probes + self.gallery for name in entry.metadata})
        if column not in known:
            have = f"They have: {', '.join(known)}." if known else "They have no further columns."
            raise InputError(f"The lists have no column {by} to break the results down by. {have}")
        inherited = {e.subject: e.metadata[column] for e in self.gallery if e.metadata.get(column)}
        return [e.metadata.get(column) or inherited.get(e.subject, "unknown") for e in self.probes]

    def check_files(self, model: Model, hashes: Hashes) -> None:
        """Refuse test files that are missing, and warn of likely leaks."""
        refuse([str(result) for result in hashes.values() if isinstance(result, ImageError)])
        names = {entry.subject for entry in self.probes + self.gallery}
        if shared := sorted(names.intersection(model.record.subjects)):
            logger.warning(
                "Subject names that were also in the training list: %d. If they are the same "
                "people, the result is too good.\n%s",
                len(shared),
                listing(shared, 5),
            )

    def check_unseen(self, model: Model, prints: Prints) -> None:
        """Refuse test faces that were trained on, in the same image or in a copy of it."""
        if seen := _trained_on(model, self.probes + self.gallery, prints):
            raise InputError(
                f"The model was trained on {len(seen):,} of the test images, or on copies of them, "
                "so the result would mean nothing. Evaluate on other people's images.\n"
                f"{listing(seen, 5)}"
            )

    def true_strangers(self, model: Model, prints: Prints) -> list[bool]:
        """Which distractors are usable, and no copy of a test image or of an earlier distractor."""
        entries = [*self.probes, *self.gallery, *self.distractors]
        usable = np.flatnonzero([entry.image in prints for entry in entries])
        first = usable[group_copies(stacked(prints[entries[i].image] for i in usable))]
        original = np.isin(np.arange(len(entries)), first)[len(entries) - len(self.distractors) :]
        if copies := sum(entry.image in prints for entry in self.distractors) - original.sum():
            logger.info("Distractors left out as copies of a test image or another: %d.", copies)
        if seen := _trained_on(model, self.distractors, prints):
            logger.warning("Distractors that the model was trained on: %d.", len(seen))
        return original.tolist()


def _trained_on(model: Model, entries: Sequence[Entry], prints: Prints) -> list[str]:
    record = model.record
    known = np.frombuffer(record.fingerprints, FINGERPRINT)
    known = known if len(known) else stacked(map(of_file, record.image_hashes))
    usable = [entry for entry in entries if entry.image in prints]
    return _paths(
        list(compress(usable, find_copies(stacked(prints[e.image] for e in usable), known)))
    )


def _once(entries: Iterable[Entry]) -> list[Entry]:
    first: dict[tuple[str, ImageRef], Entry] = {}
    for entry in entries:
        first.setdefault((entry.subject, entry.image), entry)
    return list(first.values())


def _paths(entries: Sequence[Entry]) -> list[str]:
    return list(dict.fromkeys(entry.image.path for entry in entries))
