"""Rows in sorted order, and the range of them that each query may read.

An event is a row that is summed, and a query is a row that reads the sum of earlier events.
In training, each row is both.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import gather_array, make_chunk_slices
from polars_catenc._kernels.sorting import search_sorted, sort_by_group, sort_keys


@dataclass(frozen=True, eq=False)
class SortedRows:
    keys: Array  # ascending; in a `GroupedTimeline`, the positions in its parent, ascending within each group
    order: Array | None  # the row index of each key; None if the rows were already sorted

    @classmethod
    def from_keys(cls, keys: Array) -> Self:
        """Sorts stably, so that no row changes the order in which others are summed."""
        if (keys[1:] >= keys[:-1]).all():
            return cls(keys, None)
        order, sorted_keys = sort_keys(keys)
        return cls(sorted_keys, order)

    def sort_values(self, values: Array) -> Array:
        return values if self.order is None else gather_array(values, self.order)

    def get_row_indices(self, chunk: slice) -> Array | slice:
        return chunk if self.order is None else self.order[chunk].astype(np.intp, copy=False)

    def read_chunk(self, values: Array, chunk: slice) -> Array:
        """`sort_values(values)[chunk]`."""
        return values[chunk] if self.order is None else values.take(self.order[chunk], mode="wrap")


class Timeline:
    """Events and queries, each in ascending order of a sort key. A position indexes the sorted events."""

    def __init__(self, event_keys: Array, query_keys: Array | None = None) -> None:
        self.events = SortedRows.from_keys(event_keys)
        self.queries = self.events if query_keys is None else SortedRows.from_keys(query_keys)
        self.query_count = len(self.queries.keys)
        # The events of group i have the positions `event_bounds[i]:event_bounds[i + 1]`.
        self.event_bounds = np.array([0, len(event_keys)])
        # For each sorted query, the position of the first event of its group.
        self.group_starts: Array = np.broadcast_to(np.int32(0), self.query_count)
        self._positions: dict[tuple[float, ...], Array] = {}

    @property
    def position_dtype(self) -> type:
        return np.int32 if len(self.events.keys) < 2**31 else np.int64

    @cached_property
    def has_distinct_rows(self) -> bool:
        """Whether the queries are the events and no two keys tie, so that no search is needed."""
        return self.queries is self.events and bool((self.events.keys[1:] != self.events.keys[:-1]).all())

    @cached_property
    def event_times(self) -> Array:
        return self.events.keys

    @cached_property
    def query_times(self) -> Array:
        return self.queries.keys

    def find_positions(self, *delays: float) -> Array:
        """For each sorted query, the first event of its group with `key >= query key - delays`."""
        delays = tuple(filter(None, delays))
        if delays not in self._positions:
            self._positions[delays] = self._search_positions(delays)
        return self._positions[delays]

    def _search_positions(self, delays: tuple[float, ...]) -> Array:
        keys = self.queries.keys
        if not delays and self.has_distinct_rows:
            return np.arange(len(keys), dtype=self.position_dtype)
        if not delays and self.queries is self.events:
            return _find_first_ties(keys, self.position_dtype)
        for delay in delays:
            keys = keys - delay
        return search_sorted(self.events.keys, keys, self.position_dtype)


class GroupedTimeline(Timeline):
    """A `Timeline` in which a query reads only its own group. Rows are sorted by group, then by time."""

    def __init__(self, parent: Timeline, event_groups: Array, query_groups: Array | None = None) -> None:
        self.parent = parent
        self.events, self.event_bounds = _sort_within_groups(parent.events, event_groups)
        self.queries, self._query_bounds = self.events, self.event_bounds
        if query_groups is not None:
            self.queries, self._query_bounds = _sort_within_groups(parent.queries, query_groups)
        self.query_count = len(self.queries.keys)
        starts = self.event_bounds.take(np.arange(len(self._query_bounds) - 1), mode="clip")
        self.group_starts = np.repeat(starts.astype(self.position_dtype), np.diff(self._query_bounds))
        self._positions = {}

    @cached_property
    def event_times(self) -> Array:
        return gather_array(self.parent.event_times, self.events.keys)

    @cached_property
    def query_times(self) -> Array:
        if self.queries is self.events:
            return self.event_times
        return gather_array(self.parent.query_times, self.queries.keys)

    @cached_property
    def _event_search_keys(self) -> Array:
        return _pack_with_groups(self.events.keys, self.event_bounds)

    def _search_positions(self, delays: tuple[float, ...]) -> Array:
        parent_positions = self.parent.find_positions(*delays)
        if not delays and self.parent.has_distinct_rows:
            return parent_positions
        keys = _pack_with_groups(gather_array(parent_positions, self.queries.keys), self._query_bounds)
        if not delays and self.queries is self.events:
            return _find_first_ties(keys, self.position_dtype)
        return search_sorted(self._event_search_keys, keys, self.position_dtype)


def _sort_within_groups(rows: SortedRows, group_ids: Array) -> tuple[SortedRows, Array]:
    """`rows` in a stable order by group, and the bounds of the groups."""
    positions, bounds = sort_by_group(rows.sort_values(group_ids))
    return SortedRows(
        positions, positions if rows.order is None else gather_array(rows.order, positions)
    ), bounds


def _pack_with_groups(positions: Array, bounds: Array) -> Array:
    """`group_id << 32 | position` for each sorted row."""
    keys = np.repeat(np.arange(len(bounds) - 1) << 32, np.diff(bounds))
    keys |= positions
    return keys


def _find_first_ties(keys: Array, dtype: type) -> Array:
    """`np.searchsorted(keys, keys)` in linear time."""
    positions: Array = np.zeros(len(keys), dtype)
    for chunk in make_chunk_slices(len(keys), 1):
        is_new_key = keys[chunk] != keys[chunk.start - 1 : chunk.stop - 1]
        run_starts: Array = np.arange(chunk.start, chunk.stop, dtype=dtype) * is_new_key
        run_starts[0] = max(run_starts[0], positions[chunk.start - 1])
        np.maximum.accumulate(run_starts, out=positions[chunk])
    return positions
