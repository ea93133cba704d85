"""The mapping from the raw values of a key to its levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_catenc._core.naming import Label
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, UNSEEN_CODE, Array, KeyStatistics

# The level indices of a value that has no level: use the default value, return null features, or raise.
USE_DEFAULT, RETURN_NULL, RAISE_ERROR = -1, -2, -3


@dataclass(frozen=True, eq=False)
class LevelMapping:
    """Maps value codes to level indices. A level is a retained value, the pooled *other*, or missing."""

    statistics: KeyStatistics
    level_indices: Array  # by value code: a level index, USE_DEFAULT, RETURN_NULL or RAISE_ERROR
    merged_codes: Array  # by value code: the value code after merging
    is_known: Array  # by value code: whether the value counts as seen, pooled or not
    level_codes: Array  # by level index: its value code; UNSEEN_CODE for *other*, NULL_CODE for missing

    @property
    def level_count(self) -> int:
        return len(self.level_codes)

    @cached_property
    def other_index(self) -> int | None:
        return find_first_index(self.level_codes, UNSEEN_CODE)

    @cached_property
    def missing_index(self) -> int | None:
        return find_first_index(self.level_codes, NULL_CODE)

    @cached_property
    def group_indices(self) -> Array:
        """By value code: the level index that its rows are aggregated into, or `level_count` if none."""
        # As unsigned integers, the negative indices exceed every level index.
        return np.minimum(self.level_indices.astype(np.uintp), self.level_count).view(np.intp)

    @property
    def is_pooled(self) -> Array:
        """By value code: whether the value was seen and pooled into *other*."""
        mask: Array = self.is_known & (self.level_indices == self.other_index)
        return mask

    def sum_by_level(self, sums: Array) -> Array:
        """Converts sums by value code to sums by level index, followed by a zero for the default value."""
        level_sums = np.bincount(self.group_indices, sums, self.level_count + 1)
        level_sums[-1] = 0
        return level_sums

    @cached_property
    def can_return_null(self) -> bool:
        return RETURN_NULL in self.level_indices[:FIRST_VALUE_CODE].tolist()

    @cached_property
    def can_raise_error(self) -> bool:
        return RAISE_ERROR in self.level_indices[:FIRST_VALUE_CODE].tolist()

    @property
    def ordinals(self) -> Array:
        """Each level index, followed by -1 for the default value."""
        ordinals = np.arange(self.level_count + 1, dtype=np.int32)
        ordinals[-1] = -1
        return ordinals

    @cached_property
    def values(self) -> pl.DataFrame:
        """Each level's value; null for *other*, missing and the default row."""
        return self.statistics.gather_values(np.append(self.level_codes, [UNSEEN_CODE]))

    def get_label(self, level_index: int) -> Label:
        if (label := self._labels.get(level_index)) is None:
            label = self._labels[level_index] = self._build_label(self.level_codes.item(level_index))
        return label

    def _build_label(self, value_code: int) -> Label:
        if value_code >= FIRST_VALUE_CODE:
            return Label(self.statistics.values.row(value_code - FIRST_VALUE_CODE))
        return Label(() if value_code == UNSEEN_CODE else (None,))

    @cached_property
    def _labels(self) -> dict[int, Label]:
        return {}

    def find_most_frequent(self, count: int) -> list[int]:
        """The sorted indices of the `count` retained levels that had the most rows in the first fit."""
        row_counts = self.sum_by_level(self.statistics.baseline_row_counts)
        retained = np.flatnonzero(self.level_codes >= FIRST_VALUE_CODE)
        by_frequency = retained[np.argsort(-row_counts[retained], kind="stable")]
        return sorted(by_frequency[:count].tolist())


def find_first_index(array: Array, value: int) -> int | None:
    indices = (array == value).nonzero()[0]
    return int(indices[0]) if len(indices) else None
