"""One strategy per holdout. Each computes a training row's values from the rows that it may read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core import limits, thresholds
from polars_catenc._core.formula import Value
from polars_catenc._core.levels import RAISE_ERROR
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._core.targets import TargetColumns
from polars_catenc._kernels.arrays import Summands, gather_array, gather_series, sum_by_group
from polars_catenc._kernels.factorize import factorize_column
from polars_catenc._kernels.lazy_mapping import LazyMapping, map_values
from polars_catenc._kernels.range_sums import RangeSums
from polars_catenc._kernels.timeline import GroupedTimeline, Timeline
from polars_catenc._model.evaluation import list_sum_names
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.columns import compute_position_hashes
from polars_catenc.engines.polars.folds import (
    FoldAssignment,
    compute_cell_indices,
    compute_out_of_fold_totals,
    generate_fold_tables,
    require_classes_outside_folds,
    sum_other_folds,
)
from polars_catenc.engines.polars.holdout_keys import read_holdout_keys
from polars_catenc.engines.polars.row_levels import RowLevels, build_row_values, evaluate_entries
from polars_catenc.holdouts import Folds, OtherRows, Shuffle


class HoldoutStrategy(ABC):
    """The constructor does the work that encodings share. `compute_values` then runs on several threads."""

    def __init__(self, source: PolarsSource, holdout: object) -> None:
        self.source = source

    @abstractmethod
    def compute_level_sums(
        self, fitted: FittedEncoding, summands: Summands, levels: RowLevels
    ) -> Mapping[str, Array]:
        """For each entry of `levels`, the sums over the rows of its level that it may read."""

    def compute_global_sums(self, fitted: FittedEncoding, summands: Summands) -> Mapping[str, Value]:
        """For each row, the sums behind its global mean. By default they cover all rows."""
        return {name: fitted.statistics.get_total(name) for name in summands}

    def select_summands(self, fitted: FittedEncoding) -> Summands:
        assert fitted.statistical is not None
        names = list_sum_names(fitted.statistical, fitted.target_spec)
        return {name: self.source.summands[name] for name in names}

    def compute_values(self, fitted: FittedEncoding) -> dict[str, pl.Series]:
        """Each value of `fitted` for each row."""
        levels = RowLevels.from_frame(fitted, self.source.frame, self.source.value_codes.get(fitted.key))
        summands = self.select_summands(fitted)
        level_sums = self.compute_level_sums(fitted, levels.expand_summands(summands), levels)
        values = evaluate_entries(fitted, levels, level_sums, self.compute_global_sums(fitted, summands))
        return build_row_values(fitted, levels, values)


def sum_preceding_in_group(
    timeline: Timeline, fitted: FittedEncoding, summands: Summands, group_ids: Array, targets: TargetColumns
) -> Mapping[str, Array]:
    """For each row, the sums and quantiles of the rows of its group that have a lower key in `timeline`."""
    range_sums = RangeSums(GroupedTimeline(timeline, group_ids), summands)
    stops = range_sums.timeline.find_positions()
    sums = LazyMapping(summands, lambda name: range_sums.sum_preceding(name, stops))
    return sums | range_sums.compute_quantiles(fitted, targets, stops)


class OtherRowsStrategy(HoldoutStrategy):
    def compute_level_sums(
        self, fitted: FittedEncoding, summands: Summands, levels: RowLevels
    ) -> Mapping[str, Array]:
        def compute_sum(name: str) -> Array:
            totals, summand = fitted.level_mapping.sum_by_level(fitted.statistics.sums[name]), summands[name]
            sums = gather_array(np.pad(totals, (-RAISE_ERROR, 0)), levels.group_ids)
            sums -= 1 if summand is None else summand
            return sums

        return LazyMapping(summands, compute_sum)


class ShuffleStrategy(HoldoutStrategy):
    def __init__(self, source: PolarsSource, holdout: Shuffle) -> None:
        super().__init__(source, holdout)
        if holdout.key is None:
            sort_keys = compute_position_hashes(source.frame.height, holdout.seed)
        else:
            sort_keys = read_holdout_keys(holdout, source.frame).to_numpy()
        self.timeline = Timeline(sort_keys)

    def compute_level_sums(
        self, fitted: FittedEncoding, summands: Summands, levels: RowLevels
    ) -> Mapping[str, Array]:
        return sum_preceding_in_group(
            self.timeline, fitted, summands, levels.group_ids, self.source.target_columns
        )


class FoldsStrategy(HoldoutStrategy):
    """Uses a table by fold and value code, or prefix sums in fold order where that table is too large."""

    def __init__(self, source: PolarsSource, holdout: Folds) -> None:
        super().__init__(source, holdout)
        if holdout.columns:
            labels, codes = factorize_column(read_holdout_keys(holdout, source.frame))
            folds = FoldAssignment(codes - FIRST_VALUE_CODE, len(labels))
        else:
            folds = FoldAssignment(
                compute_position_hashes(source.frame.height, holdout.seed, holdout.n), holdout.n
            )
        self.folds = folds.separate_unlabelled_rows(source.target_columns.values[0])

    @cached_property
    def timelines(self) -> list[Timeline]:
        return _sort_by_fold(self.folds.fold_ids)

    def _uses_table(self, fitted: FittedEncoding) -> bool:
        assert fitted.statistical is not None
        if fitted.statistical.compares_levels or fitted.statistical.required_quantiles:
            return True
        fold_count, row_count = self.folds.fold_count, len(self.folds.fold_ids)
        max_cells = max(thresholds.FOLD_TABLE_CELLS_PER_ROW * row_count, thresholds.FOLD_TABLE_CELLS)
        return (
            fold_count <= limits.MAX_HASHED_FOLDS and fold_count * fitted.statistics.code_count <= max_cells
        )

    def compute_values(self, fitted: FittedEncoding) -> dict[str, pl.Series]:
        if fitted.key.items or not self._uses_table(fitted):
            return super().compute_values(fitted)
        codes, fold_count = self.source.value_codes[fitted.key], self.folds.fold_count
        cell_indices = compute_cell_indices(fitted, codes, self.folds)
        cell_sums = _sum_by_cell(
            cell_indices, (fold_count, fitted.statistics.code_count), self.select_summands(fitted)
        )
        fold_quantiles = []
        if fitted.statistical is not None and fitted.statistical.required_quantiles:
            fold_quantiles = self.source.sorted_targets.compute_out_of_fold_quantiles(
                fitted, codes, self.folds.fold_ids, fold_count
            )
        tables = generate_fold_tables(fitted, cell_sums, fold_quantiles)
        return {name: gather_series(table, cell_indices) for name, table in tables}

    def compute_level_sums(
        self, fitted: FittedEncoding, summands: Summands, levels: RowLevels
    ) -> Mapping[str, Array]:
        fold_ids = levels.expand_to_entries(self.folds.fold_ids)
        if self._uses_table(fitted):  # the rows of an item key have several cells each
            group_count = int(levels.group_ids.max()) + 1
            cell_indices = fold_ids.astype(np.intp) * group_count + levels.group_ids
            cell_sums = _sum_by_cell(cell_indices, (self.folds.fold_count, group_count), summands)
            return map_values(lambda sums: sum_other_folds(sums).take(cell_indices), cell_sums)
        timelines = self.timelines if levels.row_indices is None else _sort_by_fold(fold_ids)
        lower_folds, higher_folds = (
            sum_preceding_in_group(timeline, fitted, summands, levels.group_ids, self.source.target_columns)
            for timeline in timelines
        )
        return LazyMapping(lower_folds, lambda name: lower_folds[name] + higher_folds[name])

    def compute_global_sums(self, fitted: FittedEncoding, summands: Summands) -> Mapping[str, Array]:
        fold_totals = sum_by_group(self.folds.fold_ids, self.folds.fold_count, summands)
        totals = {name: compute_out_of_fold_totals(fitted, name, sums) for name, sums in fold_totals.items()}
        require_classes_outside_folds(fitted, fitted.target_spec, totals)
        return map_values(lambda sums: gather_array(sums, self.folds.fold_ids), totals)


# `Past` is in `history`, because its rows need not be the rows that it reads.
STRATEGIES: dict[type, Callable[[PolarsSource, Any], HoldoutStrategy]] = {
    Folds: FoldsStrategy,
    Shuffle: ShuffleStrategy,
    OtherRows: OtherRowsStrategy,
}


def _sum_by_cell(cell_indices: Array, shape: tuple[int, int], summands: Summands) -> Mapping[str, Array]:
    """Each sum with the given shape. Those of further classes are computed on access."""

    def compute_sums(names: Iterable[str]) -> dict[str, Array]:
        sums = sum_by_group(cell_indices, math.prod(shape), {name: summands[name] for name in names})
        return {name: column.reshape(shape) for name, column in sums.items()}

    # `sum_by_group` can compute the row count and a binary target's sum in one pass.
    return LazyMapping(summands, lambda name: compute_sums([name])[name]) | compute_sums(["n", "s0"])


def _sort_by_fold(fold_ids: Array) -> list[Timeline]:
    """The rows in ascending and in descending order of fold."""
    return [Timeline(sign * fold_ids.astype(np.int64)) for sign in (1, -1)]
