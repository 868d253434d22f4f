import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citp_dask.gallery.store import tables
from citp_dask.gallery.store.segments import Row
from citp_dask.gallery.store.tables import Table, among


class HeldSegment:
    def __init__(self, rows):
        self.held = list(rows)

    def __len__(self):
        return len(self.held)

    def rows(self, rows, _templates):
        return [self.held[row] for row in rows]


def change(table, drop, add):
    """The new table, and how many rows had to be written."""
    parts = list(table.rewritten(drop, add))
    segments = [part if isinstance(part, HeldSegment) else HeldSegment(part) for part in parts]
    return Table(segments, False), sum(len(part) for part in parts if isinstance(part, list))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sets(st.integers(0, 99)), st.integers(0, 40)), max_size=12))
def test_a_table_holds_what_a_set_would(changes):
    table, expected = Table([], False), set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "SEGMENT_ROWS", 16)
        for step, (drop, count) in enumerate(changes):
            drop = [row for row in drop if row < len(table)]
            add = [(step, i) for i in range(count)]
            expected = expected - set(table.rows(drop)) | set(add)
            table, _ = change(table, drop, add)
            assert sorted(table.rows(range(len(table)))) == sorted(expected)
            assert all(0 < len(segment) <= 16 for segment in table.segments)


@pytest.mark.parametrize("batch", [7, 150, 5000])
def test_many_batches_write_each_row_a_few_times(batch):
    table, written = Table([], False), 0
    while len(table) < 50_000:
        table, rows = change(table, [], [Row(0, 0)] * batch)
        written += rows
    assert written <= len(table) * (1 + math.log2(tables.SEGMENT_ROWS / batch))
    assert len(table.segments) <= 2 * len(table) / tables.SEGMENT_ROWS + 8
    assert change(table, [123], [])[1] <= tables.SEGMENT_ROWS


def test_among_is_isin():
    keys = np.random.default_rng(0).integers(0, 2**64, 50_000, np.uint64)
    wanted = np.concatenate([keys[:500], keys[500:1000] ^ np.uint64(2**63)])
    np.testing.assert_array_equal(among(keys, wanted), np.isin(keys, wanted))
