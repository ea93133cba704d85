"""Evaluates a statistical encoding's formulas for all groups at once, on sums by group and by cell.

A cell is the rows of one level in one group. A group's sums take the place of the totals over all rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.levels import RETURN_NULL
from polars_catenc._core.statistics import Array
from polars_catenc._expressions.group_levels import GroupLevels, GroupTable
from polars_catenc._expressions.partition import Cells, Partition
from polars_catenc._kernels.arrays import Summands, sum_by_group
from polars_catenc._kernels.range_sums import Sums
from polars_catenc._kernels.timeline import Timeline
from polars_catenc._model.evaluation import build_single_class_conditions, evaluate_formulas, list_sum_names
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding, to_nullable_series
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.columns import compute_position_hashes
from polars_catenc.engines.polars.folds import FoldAssignment, sum_other_folds
from polars_catenc.engines.polars.history import select_past_holdouts
from polars_catenc.engines.polars.holdout_strategies import (
    FoldsStrategy,
    ShuffleStrategy,
    sum_preceding_in_group,
)
from polars_catenc.engines.polars.past import PastEvaluator
from polars_catenc.engines.polars.row_levels import RowLevels, evaluate_entries
from polars_catenc.engines.polars.time_axis import build_time_axis
from polars_catenc.holdouts import Folds, Holdout, Shuffle


def needs_cell_table(encoding: Statistical) -> bool:
    """Return whether a row's value needs more than the sums of its own cell and of its group."""
    return encoding.compares_levels or bool(encoding.required_quantiles)


def compute_group_values(
    state: FitState, source: PolarsSource, levels: Mapping[FittedEncoding, GroupLevels]
) -> dict[FittedEncoding, dict[str, pl.Series]] | None:
    """Return each row's values under the holdout. None if the sums by fold would be too large."""
    evaluator = None
    if past_holdouts := select_past_holdouts(state):
        holdouts = list(past_holdouts.values())
        axis = build_time_axis(holdouts, source.frame.get_column(holdouts[0].time))
        group_ids = next(iter(levels.values())).groups.ids
        evaluator = PastEvaluator(axis, past_holdouts, source.summands, source.target_columns, group_ids)
    values = {}
    for fitted in state.fitted_encodings:
        grouped = _GroupedEncoding(fitted, source, levels[fitted])
        holdout = state.holdouts.get(fitted)
        if evaluator is not None and fitted in past_holdouts:
            [columns] = evaluator.compute_values([fitted], grouped.row_cells)
            result: _RowValues | None = _RowValues(columns)
        elif isinstance(holdout, Folds):
            result = grouped.evaluate_out_of_fold(holdout)
        elif holdout is None:
            result = grouped.evaluate_in_sample()
        else:
            result = grouped.evaluate_with_group_totals(holdout)
        if result is None:
            return None
        values[fitted] = grouped.mask_insufficient_groups(result, state.recipe.positive is not None)
    return values


@dataclass(frozen=True)
class _RowValues:
    columns: dict[str, Array]
    is_insufficient: Array | bool = False  # by group: whether the holdout leaves too few rows to learn from


@dataclass(frozen=True, eq=False)
class _GroupedEncoding:
    fitted: FittedEncoding  # on all rows
    source: PolarsSource
    levels: GroupLevels

    @property
    def encoding(self) -> Statistical:
        assert self.fitted.statistical is not None
        return self.fitted.statistical

    @property
    def groups(self) -> Partition:
        return self.levels.groups

    @property
    def cells(self) -> Cells:
        return self.levels.cells

    @cached_property
    def row_cells(self) -> RowLevels:
        """The cells in the role of levels. A row without a level has a negative level index."""
        return RowLevels(self.levels.replace_non_levels(self.cells.ids, self.levels.slots))

    @cached_property
    def summands(self) -> Summands:
        summands, target_spec = self.source.summands, self.fitted.target_spec
        if target_spec is not None and target_spec.center is not None:
            # One center for all groups would lose the variance of a group whose targets are far from it.
            rows = pl.DataFrame({"group": self.groups.ids, "target": self.source.target_columns.values[0]})
            medians = pl.col("target").fill_nan(None).quantile(0.5, "lower").over("group").fill_null(0)
            centers: Any = rows.select(medians).to_series().to_numpy()
            summands = replace(target_spec, center=centers).build_summands(self.source.target_columns)
        return {name: summands[name] for name in list_sum_names(self.encoding, target_spec)}

    @cached_property
    def group_totals(self) -> Sums:
        return sum_by_group(self.groups.ids, self.groups.count, self.summands)

    def evaluate_in_sample(self) -> _RowValues:
        cell_sums = sum_by_group(self.cells.ids, self.cells.count, self.summands)
        [(cell_quantiles, group_quantiles)] = self._compute_quantiles(None)
        values = self._evaluate_cells(cell_sums | cell_quantiles, self.group_totals | group_quantiles)
        return _RowValues(_gather_sums(values, self.cells.ids))

    def evaluate_with_group_totals(self, holdout: Holdout) -> _RowValues:
        """Evaluate under `Shuffle` or `OtherRows`, whose global mean covers all rows."""
        if isinstance(holdout, Shuffle):
            cell_sums = sum_preceding_in_group(
                self._shuffle_rows(holdout),
                self.fitted,
                self.summands,
                self.cells.ids,
                self.source.target_columns,
            )
        else:
            cell_totals = sum_by_group(self.cells.ids, self.cells.count, self.summands)
            cell_sums = _gather_sums(cell_totals, self.cells.ids)
            for name, summand in self.summands.items():
                cell_sums[name] -= 1 if summand is None else summand
        totals = _gather_sums(self.group_totals, self.groups.ids)
        return _RowValues(evaluate_entries(self.fitted, self.row_cells, cell_sums, totals))

    def evaluate_out_of_fold(self, holdout: Folds) -> _RowValues | None:
        """Return None if the sums by fold would be too large."""
        folds = self._assign_folds(holdout)
        table_size = folds.fold_count * max(self.cells.count, self.groups.count)
        if table_size * len(self.summands) > limits.MAX_TABLE_CELLS:
            return None
        cell_fold_sums, cell_indices = self._sum_by_fold(self.cells, folds)
        cell_sums = {name: sum_other_folds(sums) for name, sums in cell_fold_sums.items()}
        group_fold_sums, group_indices = self._sum_by_fold(self.groups, folds)
        totals = {name: sum_other_folds(sums) for name, sums in group_fold_sums.items()}
        if needs_cell_table(self.encoding):
            columns = _gather_sums(self._build_fold_tables(cell_sums, totals, folds), cell_indices)
        else:
            row_sums, row_totals = _gather_sums(cell_sums, cell_indices), _gather_sums(totals, group_indices)
            columns = evaluate_entries(self.fitted, self.row_cells, row_sums, row_totals)
        has_single_fold = np.count_nonzero(group_fold_sums["n"], axis=0) < 2
        return _RowValues(columns, has_single_fold | self._lacks_class(totals).any(axis=0))

    def mask_insufficient_groups(self, values: _RowValues, has_positive_label: bool) -> dict[str, pl.Series]:
        """Return `values`, with nulls for each group whose own fit would raise `InsufficientDataError`."""
        if self.fitted.target_spec is not None:
            totals = self.group_totals
            is_insufficient = values.is_insufficient | (totals["n"] == 0) | self._lacks_class(totals)
            if has_positive_label:
                is_insufficient |= totals["s0"] == 0
            if is_insufficient[self.groups.sizes > 0].any():
                row_mask = is_insufficient[self.groups.ids]
                for column in values.columns.values():
                    column[row_mask] = np.nan
        return {name: to_nullable_series(column) for name, column in values.columns.items()}

    def _build_fold_tables(self, cell_sums: Sums, totals: Sums, folds: FoldAssignment) -> Sums:
        """Return each value with shape (fold count, cell count), from sums that are by fold too."""
        tables = [
            self._evaluate_cells(
                {name: sums[fold_id] for name, sums in cell_sums.items()} | cell_quantiles,
                {name: sums[fold_id] for name, sums in totals.items()} | group_quantiles,
            )
            for fold_id, (cell_quantiles, group_quantiles) in enumerate(self._compute_quantiles(folds))
        ]
        return {name: np.stack([table[name] for table in tables]) for name in tables[0]}

    def _evaluate_cells(self, cell_sums: Sums, group_totals: Sums) -> Sums:
        """Return each value by cell."""
        cells, target_spec = self.cells, self.fitted.target_spec
        totals = _gather_sums(group_totals, cells.group_ids)
        indices = self.levels.replace_non_levels(cells.inner_ids, cells.inner_ids)
        if not self.encoding.compares_levels:
            return evaluate_entries(self.fitted, RowLevels(indices), cell_sums, totals)
        level_sums = {name: np.where(indices < 0, 0.0, sums) for name, sums in cell_sums.items()}
        values = evaluate_formulas(self.encoding, target_spec, level_sums, totals, GroupTable(self.levels))
        return {name: np.where(indices == RETURN_NULL, np.nan, value) for name, value in values.items()}

    def _compute_quantiles(self, folds: FoldAssignment | None) -> list[tuple[Sums, Sums]]:
        """Return the quantiles by cell and by group: of all rows, or of the rows outside each fold."""
        fold_ids, subset_count = (None, 1) if folds is None else (folds.fold_ids, folds.fold_count)
        if not self.encoding.required_quantiles:
            return [({}, {})] * subset_count
        by_cell, by_group = (
            self.source.sorted_targets.compute_group_quantiles(
                self.fitted, partition.ids, partition.count, fold_ids, subset_count
            )
            for partition in (self.cells, self.groups)
        )
        return list(zip(by_cell, by_group, strict=True))

    def _lacks_class(self, totals: Sums) -> Array:
        """Return where the encoding needs both classes, and `totals` have only one."""
        assert self.fitted.target_spec is not None
        if not self.encoding.needs_both_classes:
            return np.zeros(totals["n"].shape, dtype=bool)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.any(build_single_class_conditions(self.fitted.target_spec, totals), axis=0))

    def _hash_positions(self, seed: int) -> Array:
        """Return the hash of each row's index within its group."""
        hashes: Array = compute_position_hashes(int(self.groups.sizes.max()), seed)[self.groups.positions]
        return hashes

    def _shuffle_rows(self, holdout: Shuffle) -> Timeline:
        if holdout.columns:
            return ShuffleStrategy(self.source, holdout).timeline
        return Timeline(self._hash_positions(holdout.seed))

    def _assign_folds(self, holdout: Folds) -> FoldAssignment:
        if holdout.columns:
            return FoldsStrategy(self.source, holdout).folds
        folds = FoldAssignment(self._hash_positions(holdout.seed) % holdout.n, holdout.n)
        return folds.separate_unlabelled_rows(self.source.target_columns.values[0])

    def _sum_by_fold(self, partition: Partition, folds: FoldAssignment) -> tuple[Sums, Array]:
        """Return each sum with shape (fold count, partition count), and each row's flat index in it."""
        indices = folds.fold_ids.astype(np.intp) * partition.count + partition.ids
        flat_sums = sum_by_group(indices, folds.fold_count * partition.count, self.summands)
        return {name: sums.reshape(-1, partition.count) for name, sums in flat_sums.items()}, indices


def _gather_sums(sums: Sums, indices: Array) -> Sums:
    return {name: column.take(indices) for name, column in sums.items()}
