"""Tables of metadata held in memory, and what a filter makes of them."""

from citp_dask.gallery.filters.conditions import parse_conditions
from citp_dask.gallery.store.tables import Table


class HeldSegment:
    def __init__(self, columns):
        self.held, self.columns = columns, list(columns)

    def __len__(self):
        return len(next(iter(self.held.values())))

    def cells(self, name):
        return list(self.held[name])


def table(**columns):
    """Two segments, since a column is read across them."""
    half = len(next(iter(columns.values()))) // 2
    parts = [slice(half), slice(half, None)][half == 0 :]
    return Table([HeldSegment({n: c[part] for n, c in columns.items()}) for part in parts], False)


def outcome(where, cells, order=None):
    (condition,) = parse_conditions(where)
    return condition.apply(table(**{condition.column: cells}), order)


def passing(where, cells, order=None):
    passes = outcome(where, cells, order).passes
    return [cell for cell, kept in zip(cells, passes, strict=True) if kept]
