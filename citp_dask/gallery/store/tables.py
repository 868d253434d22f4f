"""One revision of a gallery, as tables of segments."""

import hashlib
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from citp_dask.confidence.population import Population
from citp_dask.gallery.store.manifest import TABLES, VERSION, Manifest, damaged
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Numbers, Row, Segment, Stamp, write_segment
from citp_dask.gallery.store.transactions import Store

T = TypeVar("T")

# A removal rewrites one segment, and a search has a small cost for each.
SEGMENT_ROWS = 8192


class Table:
    """Segments read as one. Rows are numbered through, and keep a number for one revision only."""

    def __init__(self, segments: list[Segment], has_templates: bool) -> None:
        self.segments, self.has_templates = segments, has_templates
        self._starts = np.cumsum([0, *map(len, segments)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def subject_keys(self) -> np.ndarray:
        return self._keys(0)

    @cached_property
    def content_keys(self) -> np.ndarray:
        return self._keys(1)

    @cached_property
    def enrolled(self) -> np.ndarray:
        """int64 (rows, 3): each photo's `Stamp`."""
        parts = [segment.enrolled for segment in self.segments]
        return np.concatenate([np.empty((0, len(Stamp._fields)), np.int64), *parts])

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for segment in self.segments for name in segment.columns))

    def find(self, subject_keys: Iterable[int]) -> list[int]:
        """The rows of these subjects."""
        wanted = np.fromiter(subject_keys, np.uint64)
        return np.flatnonzero(among(self.subject_keys, wanted)).tolist()

    def at_paths(self, paths: Sequence[str]) -> list[int]:
        return [start + row for start, one in self._numbered() for row in one.at_paths(paths)]

    def with_cell(self, is_column: Callable[[str], bool], fits: Callable[[str], bool]) -> list[int]:
        """The rows with a value that `fits`, in a column whose name `is_column`."""
        rows = set()
        for start, segment in self._numbered():
            for cells in map(segment.cells, filter(is_column, segment.columns)):
                rows |= {row for row, cell in enumerate(cells, start) if fits(cell)}
        return sorted(rows)

    def records(self, rows: Numbers) -> list[Record]:
        return self._gather(rows, Segment.records)

    def templates(self, rows: Numbers) -> np.ndarray:
        return np.array(self._gather(rows, lambda segment, own: list(segment.templates[own])))

    def thumbnails(self, rows: Numbers) -> list[bytes]:
        return self._gather(rows, Segment.thumbnails)

    def rows(self, rows: Numbers) -> list[Row]:
        return self._gather(rows, lambda segment, own: segment.rows(own, self.has_templates))

    def rewritten(
        self, drop: Iterable[int], add: Sequence[Row]
    ) -> Iterator[Segment | Sequence[Row]]:
        """The table after a change: the segments that stay, and the rows of each new one.

        New rows absorb the smallest segments of about their own size. A row is thus rewritten a
        few times in all however small the batches are, and there are few segments.
        """
        dropped = self._by_segment(list(drop))
        whole = [segment for segment in self.segments if segment not in dropped]
        whole.sort(key=len, reverse=True)
        rows = list(add)
        for segment, gone in dropped.items():
            if kept := sorted(set(range(len(segment))) - set(gone.values())):
                rows += segment.rows(kept, self.has_templates)
            yield from _full_segments(rows)
        yield from _full_segments(rows)
        while whole and len(whole[-1]) <= min(2 * len(rows), SEGMENT_ROWS - len(rows)):
            smallest = whole.pop()
            rows = smallest.rows(range(len(smallest)), self.has_templates) + rows
        yield from whole
        if rows:
            yield rows

    def _numbered(self) -> Iterator[tuple[int, Segment]]:
        return zip(self._starts[:-1].tolist(), self.segments, strict=True)

    def _keys(self, column: int) -> np.ndarray:
        parts = [segment.keys[:, column] for segment in self.segments]
        return np.concatenate([np.empty(0, np.uint64), *parts])

    def _by_segment(self, rows: Numbers) -> dict[Segment, dict[int, int]]:
        """For each segment: position in `rows` -> row of the segment."""
        numbers = np.searchsorted(self._starts, rows, side="right") - 1
        own = np.asarray(rows, int) - self._starts[numbers]
        groups: dict[Segment, dict[int, int]] = defaultdict(dict)
        for position, (number, row) in enumerate(zip(numbers.tolist(), own.tolist(), strict=True)):
            groups[self.segments[number]][position] = row
        return groups

    def _gather(self, rows: Numbers, read: Callable[[Segment, list[int]], list[T]]) -> list[T]:
        found: dict[int, T] = {}
        for segment, own in self._by_segment(rows).items():
            found.update(zip(own, read(segment, list(own.values())), strict=True))
        return [found[position] for position in range(len(rows))]


class Revision:
    """`photos` are enrolled, and `failed` could not be. `removed` and `erased` keep others out."""

    def __init__(self, store: Store, manifest: Manifest, earlier: "Revision | None" = None) -> None:
        self.store, self.manifest = store, manifest
        loaded = earlier._segments if earlier else {}
        self._segments: dict[str, Segment] = {
            part["name"]: loaded.get(part["name"])
            or Segment(
                store.part(part["name"]), part["rows"], part["columns"], part.get("version", 1)
            )
            for table in TABLES
            for part in manifest[table]
        }
        self.photos, self.failed, self.removed, self.erased = (
            Table([self._segments[part["name"]] for part in manifest[table]], table == "photos")
            for table in TABLES
        )

    def key(self, text: str) -> int:
        """A hash that stands for a subject or a file, and that no other gallery shares."""
        return salted_key(self.manifest["salt"], text)

    @cached_property
    def people(self) -> tuple[int, np.ndarray]:
        """The number of enrolled subjects, and each photo's subject as a number below that."""
        keys, numbers = np.unique(self.photos.subject_keys, return_inverse=True)
        return len(keys), numbers.astype(np.int32)

    @cached_property
    def population(self) -> Population:
        """The enrolled people, as evidence of how strangers score."""
        return Population(self.people[1], self.photos.templates)

    @cached_property
    def failed_people(self) -> int:
        """Subjects of whom no photo could be enrolled."""
        keys = np.unique(self.failed.subject_keys)
        return int((~among(keys, self.photos.subject_keys)).sum())

    def edited(self, **changes: tuple[Iterable[int], Sequence[Row]]) -> Manifest:
        """Write the segments for the tables' (rows to drop, rows to add); return the manifest."""
        manifest = dict(self.manifest)
        for name, (drop, add) in changes.items():
            manifest[name] = [self.write(part) for part in getattr(self, name).rewritten(drop, add)]
        return manifest

    def write(self, part: Segment | Sequence[Row]) -> dict[str, Any]:
        """A segment's entry in the next manifest. Rows are written as a new segment."""
        if isinstance(part, Segment):
            name, columns, version = part.name, part.columns, part.version
        else:
            name, version = self.store.new_part(self.manifest), VERSION
            now = Stamp(self.manifest["revision"] + 1, int(time.time()))
            columns = write_segment(self.store.part(name), part, now)
        return {"name": name, "rows": len(part), "columns": columns, "version": version}

    def has_its_salt(self) -> bool:
        """Version 1 has no checksum, and with another salt nobody would be known again."""
        if "checksum" in self.manifest or not len(self.photos):
            return True
        return self.key(self.photos.records([0])[0].subject) == self.photos.segments[0].keys[0, 0]


class Revisions:
    """A store's newest revision. Segments that an earlier one has read are not read again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: Revision | None = None

    def read(self, function: Callable[[Revision], T]) -> T:
        return self._store.read(lambda manifest: function(self._of(manifest)))

    def change(self, edit: Callable[[Revision], Manifest]) -> None:
        def edit_manifest(manifest: Manifest) -> Manifest:
            revision = self._of(manifest)
            if not revision.has_its_salt():
                raise damaged(self._store.url, "its manifest has been edited")
            return edit(revision)

        self._store.change(edit_manifest)

    def _of(self, manifest: Manifest) -> Revision:
        revision = self._latest
        if revision is None or revision.manifest != manifest:
            revision = self._latest = Revision(self._store, manifest, revision)
        return revision


def salted_key(salt: str, text: str) -> int:
    data = unicodedata.normalize("NFC", text).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8, key=bytes.fromhex(salt)).digest())


def among(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`np.isin` for hashes. Their low bits rule out nearly all keys, with no sorting."""
    if not len(keys):
        return np.zeros(0, bool)
    bits = np.uint64(2**20 - 1)
    possible = np.zeros(2**20, bool)
    possible[(wanted & bits).view(np.int64)] = True
    found = possible[(keys & bits).view(np.int64)]
    found[found] = np.isin(keys[found], wanted)
    return found


def _full_segments(rows: list[Row]) -> Iterator[list[Row]]:
    while len(rows) >= SEGMENT_ROWS:
        yield rows[:SEGMENT_ROWS]
        del rows[:SEGMENT_ROWS]
