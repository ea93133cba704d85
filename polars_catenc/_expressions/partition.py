"""A partition of rows into numbered groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._kernels.factorize import canonicalize_series, factorize_column
from polars_catenc._kernels.sorting import sort_by_group, sort_keys

_HASHED_DTYPES = (pl.String, pl.Categorical, pl.Enum, pl.Int32, pl.Int64, pl.UInt32, pl.Date)


@dataclass(frozen=True, eq=False)
class Partition:
    ids: Array  # the group of each row
    count: int  # above every id; some groups may be empty

    @staticmethod
    def from_columns(columns: Sequence[pl.Series]) -> Partition:
        """Group the rows as Polars' `over` does."""
        partitions = (Partition(*_number_values(column)) for column in columns)
        return reduce(lambda outer, inner: outer.subdivide(inner.ids, inner.count), partitions)

    def subdivide(self, inner_ids: Array, inner_count: int) -> Cells:
        """Split each group by `inner_ids`. The new ids ascend by group, then by inner id."""
        pair_ids = self.ids * inner_count
        pair_ids += inner_ids
        if (pair_count := self.count * inner_count) <= len(pair_ids):
            return Cells(pair_ids, pair_count, np.arange(pair_count), inner_count)
        # Most pairs may be distinct, and then sorting is faster than hashing.
        order, sorted_pairs = sort_keys(pair_ids)
        is_first = np.append(True, sorted_pairs[1:] != sorted_pairs[:-1])
        distinct_pairs = sorted_pairs[is_first]
        is_first[0] = False
        pair_ids[order] = np.cumsum(is_first, out=sorted_pairs)
        return Cells(pair_ids, len(distinct_pairs), distinct_pairs, inner_count)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.ids, minlength=self.count)

    @cached_property
    def order(self) -> Array:
        """The row indices, stably sorted by group."""
        return sort_by_group(self.ids)[0]

    @cached_property
    def starts(self) -> Array:
        """The index in `order` of each group's first row."""
        return np.cumulative_sum(self.sizes, include_initial=True)[:-1]

    @cached_property
    def positions(self) -> Array:
        """The index of each row within its group."""
        positions = np.empty(len(self.ids), dtype=np.intp)
        positions[self.order] = self.compute_sorted_positions()
        return positions

    def find_groups_without(self, row_mask: Array) -> Array:
        """Return by group whether it has rows, and `row_mask` is false for all of them."""
        is_unmatched: Array = self.sizes > 0
        is_unmatched[self.ids[row_mask]] = False
        return is_unmatched

    def compute_sorted_positions(self) -> Array:
        """Return `positions[order]`."""
        positions: Array = np.arange(len(self.ids))
        positions -= np.repeat(self.starts, self.sizes)
        return positions


@dataclass(frozen=True, eq=False)
class Cells(Partition):
    """A partition by group and by an inner id."""

    pairs: Array  # by cell: `group_id * inner_count + inner_id`
    inner_count: int

    @cached_property
    def group_ids(self) -> Array:
        """The group of each cell."""
        return self.pairs // self.inner_count

    @cached_property
    def inner_ids(self) -> Array:
        """The inner id of each cell."""
        inner_ids: Array = self.pairs - self.group_ids * self.inner_count
        return inner_ids


def _number_values(column: pl.Series) -> tuple[Array, int]:
    """Return an id for each row's value, and a bound on the ids."""
    if column.dtype not in _HASHED_DTYPES:
        # As a level, NaN would equal null, and a nested value would be rejected.
        rows = column.to_frame("value").with_row_index()
        column = rows.select(pl.col("index").first().over("value")).to_series()
    values, codes = factorize_column(canonicalize_series(column))
    return codes.astype(np.intp), FIRST_VALUE_CODE + len(values)
