"""Segments: Zarr groups of a few thousand rows, written once and never changed.

Items of varying length (records, thumbnails, metadata columns) lie end to end in one uncompressed
chunk, with an index of their offsets and checksums. Showing a candidate then reads its own bytes
only, from a disk or from S3.
"""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import zarr

from citp_dask.gallery.store.manifest import revision_of
from citp_dask.gallery.store.records import Record
from citp_dask.storage.arrays import (
    METADATA_ERRORS,
    DamagedStoreError,
    create_array,
    read_array,
    write_array,
    write_rows,
)
from citp_dask.storage.stores import filesystem, open_group

Numbers = Sequence[int] | np.ndarray

# Up to this many items are fetched one by one; for more, one request for their span is quicker.
FEW_ITEMS = 32


class Stamp(NamedTuple):
    """When a photo got its template. Unless it `is_exact`, that was then or earlier."""

    revision: int
    time: int  # in seconds since 1970
    is_exact: bool = True


@dataclass(frozen=True, slots=True)
class Row:
    """One photo. The keys are salted hashes of the subject's name and of the file's content."""

    subject_key: int
    content_key: int
    record: bytes = b""
    thumbnail: bytes = b""
    template: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))
    enrolled: Stamp | None = None  # None for a photo that is enrolled by this very revision


def write_segment(url: str, rows: Sequence[Row], now: Stamp) -> list[str]:
    """Write the rows, and return the names of their metadata columns."""
    group = open_group(url, "w-")
    keys = np.array([(row.subject_key, row.content_key) for row in rows], np.uint64)
    write_array(group, "keys", keys, ["row", "key"])
    if rows[0].template.size:
        write_array(group, "templates", np.stack([row.template for row in rows]), ["row", "axis"])
        stamps = np.array([row.enrolled or now for row in rows], np.int64)
        write_array(group, "enrolled", stamps, ["row", "stamp"])

    metadata = [json.loads(row.record or "{}").get("metadata", {}) for row in rows]
    names = list(dict.fromkeys(name for values in metadata for name in values))
    items = [row.record for row in rows] + [row.thumbnail for row in rows]
    items += [json.dumps([values.get(name, "") for values in metadata]).encode() for name in names]
    sizes = np.array([len(item) for item in items])
    ends = sizes.cumsum()
    index = np.column_stack([ends - sizes, ends, [zlib.crc32(item) for item in items]])
    write_array(group, "index", index.astype(np.uint32), ["item", "field"])
    data = np.frombuffer(b"".join(items), np.uint8)
    write_rows(create_array(group, "items", data.shape, np.uint8, ["byte"], len(data)), 0, data)
    return names


class Segment:
    """Reads a segment lazily, and keeps what every search needs."""

    def __init__(self, url: str, size: int, columns: Sequence[str], version: int) -> None:
        self.url, self.size, self.columns, self.version = url, size, list(columns), version
        self._fs, self._path = filesystem(url)

    def __len__(self) -> int:
        return self.size

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @cached_property
    def keys(self) -> np.ndarray:
        """uint64 (rows, 2): subject and content."""
        return self._read("keys", np.uint64, 2)

    @cached_property
    def templates(self) -> np.ndarray:
        """int8 (rows, template size)."""
        return self._read("templates", np.int8)

    @cached_property
    def enrolled(self) -> np.ndarray:
        """int64 (rows, 3): each photo's `Stamp`."""
        if self.version > 1:
            return self._read("enrolled", np.int64, len(Stamp._fields))
        # Version 1 kept no stamps, but no row is younger than the segment that holds it.
        written = self._fs.modified(f"{self._path}/items/c/0").timestamp()
        latest = Stamp(revision_of(self.name), math.ceil(written), is_exact=False)
        return np.tile(np.array(latest, np.int64), (self.size, 1))

    def records(self, rows: Numbers) -> list[Record]:
        return [Record.from_json(item) for item in self._items(rows)]

    def thumbnails(self, rows: Numbers) -> list[bytes]:
        return self._items([self.size + row for row in rows])

    def at_paths(self, paths: Sequence[str]) -> list[int]:
        """The rows of the photos at these paths. Only a segment that mentions one is parsed."""
        texts = [json.dumps(path).encode() for path in paths]
        records = self._span(0, int(self._index[self.size - 1, 1]))
        if not any(text in records for text in texts):
            return []
        found = enumerate(self.records(range(self.size)))
        return [row for row, record in found if record.image.path in paths]

    def cells(self, name: str) -> list[str]:
        """A metadata column's value in each row."""
        if name not in self.columns:
            return [""] * self.size
        if len(self._index) != 2 * self.size + len(self.columns):
            raise DamagedStoreError(f"{self.url} is damaged: it has other columns than are listed")
        (item,) = self._items([2 * self.size + self.columns.index(name)])
        return json.loads(item)

    def rows(self, rows: Numbers, templates: bool) -> list[Row]:
        """Whole rows, to be written again. A writer has no use for keeping the templates."""
        columns: list[Sequence] = [
            *self.keys[list(rows)].T.tolist(),
            self._items(rows),
            self.thumbnails(rows),
        ]
        if templates:
            columns.append(list(self._read("templates", np.int8)[list(rows)]))
            columns.append(list(map(Stamp._make, self.enrolled[list(rows)].tolist())))
        return [Row(*values) for values in zip(*columns, strict=True)]

    @cached_property
    def _group(self) -> zarr.Group:
        try:
            return open_group(self.url)
        except (FileNotFoundError, *METADATA_ERRORS) as error:
            raise DamagedStoreError(f"The gallery is damaged: it lacks {self.url}") from error

    @cached_property
    def _index(self) -> np.ndarray:
        """uint32 (items, 3): start, end and CRC-32."""
        index = read_array(self._group, "index")
        if index.dtype != np.uint32 or index.shape[1:] != (3,) or len(index) < 2 * self.size:
            raise DamagedStoreError(f"{self.url} is damaged: its index does not fit the manifest")
        return index

    def _read(self, name: str, dtype: type, width: int | None = None) -> np.ndarray:
        values = read_array(self._group, name)
        if values.dtype != dtype or values.shape != (self.size, width or values.shape[-1]):
            raise DamagedStoreError(f"{self.url} is damaged: its {name} do not fit the manifest")
        return values

    def _items(self, numbers: Numbers) -> list[bytes]:
        index = self._index[list(numbers)].tolist()
        if len(index) <= FEW_ITEMS:
            items = [self._span(start, end) for start, end, _ in index]
        else:
            first = min(index)[0]
            span = self._span(first, max(index)[1])
            items = [span[start - first : end - first] for start, end, _ in index]
        if any(zlib.crc32(item) != crc for item, (*_, crc) in zip(items, index, strict=True)):
            raise DamagedStoreError(f"{self.url} is damaged: its items fail their checksums")
        return items

    def _span(self, start: int, end: int) -> bytes:
        if start == end:
            return b""
        try:
            return self._fs.cat_file(f"{self._path}/items/c/0", start=start, end=end)
        except FileNotFoundError as error:
            raise DamagedStoreError(f"{self.url} is damaged: its items are missing") from error
