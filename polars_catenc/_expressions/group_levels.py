"""Applies a level policy to all groups at once. A cell is the rows of one level in one group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from polars_catenc._core.levels import RETURN_NULL, USE_DEFAULT, LevelMapping, LevelPolicy
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, Array
from polars_catenc._expressions.partition import Cells, Partition
from polars_catenc._kernels.arrays import gather_array
from polars_catenc._kernels.sorting import sort_keys
from polars_catenc.errors import DataError

# A slot is the index of a value's level in the fit on all rows, or the number of those plus one of these.
OTHER_OFFSET, MISSING_OFFSET, DEFAULT_OFFSET, NULL_OFFSET = range(4)


@dataclass(frozen=True, eq=False)
class GroupLevels:
    """The level of each row in its group's own fit, as a slot. Slots ascend in level order."""

    groups: Partition
    slots: Array  # of each row
    value_count: int  # the number of slots that stand for values

    @classmethod
    def select_levels(
        cls, policy: LevelPolicy, unpooled: LevelMapping, value_codes: Array, groups: Partition
    ) -> Self:
        """Apply the pooling and the mode of `policy` in each group. `unpooled` is fitted on all rows."""
        value_count = int(np.count_nonzero(unpooled.level_codes >= FIRST_VALUE_CODE))
        slot_by_code = unpooled.level_indices.copy()
        slot_by_code[unpooled.level_indices == USE_DEFAULT] = value_count + DEFAULT_OFFSET
        slot_by_code[unpooled.level_indices < USE_DEFAULT] = value_count + NULL_OFFSET
        if policy.missing in ("level", "mode"):
            slot_by_code[unpooled.merged_codes == NULL_CODE] = value_count + MISSING_OFFSET
        levels = cls(groups, gather_array(slot_by_code, value_codes), value_count)
        if not policy.pools_rare_levels and policy.missing != "mode":
            return levels
        return cls(groups, levels._reassign_slots(policy).take(levels.cells.ids), value_count)

    @cached_property
    def cells(self) -> Cells:
        return self.groups.subdivide(self.slots, self.value_count + NULL_OFFSET + 1)

    @cached_property
    def is_level(self) -> Array:
        """By cell: whether it is a level of its group's fit."""
        return (self.cells.inner_ids <= self.value_count + MISSING_OFFSET) & (self.cells.sizes > 0)

    def replace_non_levels(self, ids: Array, slots: Array) -> Array:
        """Return `ids`, with the negative level index wherever the entry of `slots` is no level."""
        default_slot = self.value_count + DEFAULT_OFFSET
        if slots.max() < default_slot:
            return ids
        return np.select([slots < default_slot, slots == default_slot], [ids, USE_DEFAULT], RETURN_NULL)

    def rank_cells(self, keys: Array | None = None) -> Array:
        """Return each level's rank in its group, by `keys` and then by slot. Other cells get 0."""
        cell_ids = np.flatnonzero(self.is_level)
        group_ids = self.cells.group_ids.take(cell_ids)
        if keys is not None and len(cell_ids):
            cell_ids = cell_ids.take(_sort_within_groups(group_ids, keys.take(cell_ids)))
        ranks = np.zeros(self.cells.count, dtype=np.int32)
        ranks[cell_ids] = Partition(group_ids, self.groups.count).compute_sorted_positions()
        return ranks

    def rank_by_frequency(self) -> Array:
        """`rank_cells` from the most frequent value, with *other* and missing last."""
        sizes = np.where(self.cells.inner_ids < self.value_count, self.cells.sizes, 0)
        return self.rank_cells(sizes.max() - sizes)

    def _reassign_slots(self, policy: LevelPolicy) -> Array:
        """Return the slot of each cell after pooling and after replacing null by the mode."""
        cells, slots = self.cells, self.cells.inner_ids.copy()
        counts, is_value = cells.sizes.copy(), self.is_level & (slots < self.value_count)
        null_cells = mode_cells = np.zeros(0, dtype=np.intp)
        if policy.missing == "mode":
            null_cells = np.flatnonzero(self.is_level & ~is_value)
            mode_cells = self._find_mode_cells(counts * is_value, cells.group_ids[null_cells])
            counts[mode_cells] += counts[null_cells]

        is_rare = counts < (policy.min_count or 0)
        if policy.min_share is not None:
            is_rare |= counts / self.groups.sizes.clip(1).take(cells.group_ids) < policy.min_share
        if policy.max_levels is not None:
            is_rare |= self.rank_by_frequency() >= policy.max_levels
        slots[is_value & is_rare] = self.value_count + OTHER_OFFSET
        slots[null_cells] = slots[mode_cells]
        return slots

    def _find_mode_cells(self, counts: Array, group_ids: Array) -> Array:
        """Return the first cell with the highest of `counts` in each of the groups `group_ids`."""
        scores = np.zeros(self.groups.count, dtype=np.int64)
        np.maximum.at(scores, self.cells.group_ids, counts * len(counts) - np.arange(len(counts)))
        if not scores[group_ids].all():
            raise DataError("A group holds only nulls, so it has no mode.")
        cell_ids: Array = -scores[group_ids] % len(counts)
        return cell_ids


def _sort_within_groups(group_ids: Array, keys: Array) -> Array:
    """Return the stable sort order by group and then by key."""
    if keys.dtype.kind == "f":
        keys = np.unique(keys, return_inverse=True)[1]
    return sort_keys(group_ids * (int(keys.max(initial=0)) + 1) + keys)[0]


@dataclass(frozen=True, eq=False)
class GroupTable:
    """A `LevelTable` with an element for each cell. Each operation covers the levels of one group."""

    levels: GroupLevels

    @property
    def is_level(self) -> Array:
        return self.levels.is_level

    def cache_value(self, value: Array) -> Array:
        return value

    def sum_over_levels(self, value: Array) -> Array:
        group_ids = self.levels.cells.group_ids
        return np.bincount(group_ids, value, self.levels.groups.count).take(group_ids)

    def min_over_levels(self, value: Array) -> Array:
        group_ids, minima = self.levels.cells.group_ids, np.full(self.levels.groups.count, np.inf)
        np.minimum.at(minima, group_ids, np.where(self.is_level & ~np.isnan(value), value, np.inf))
        cell_minima: Array = minima.take(group_ids)
        return cell_minima

    def rank_levels(self, value: Array) -> Array:
        return self.levels.rank_cells(value).astype(np.float64)
