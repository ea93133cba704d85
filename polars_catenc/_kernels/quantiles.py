"""Weighted quantiles of the target, per level or over arbitrary ranges of rows.

A weight is a repeat count for its row. Quantiles interpolate linearly between the repeats.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_catenc._core.formula import Value
from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import WEIGHT_TOLERANCE, TargetColumns
from polars_catenc._kernels.arrays import gather_array
from polars_catenc._kernels.sorting import sort_by_group
from polars_catenc._model.evaluation import get_quantile_name
from polars_catenc._model.fitted_encoding import FittedEncoding

# Each quantile by level index (the last row is for the default value), and each quantile over all rows.
type Quantiles = tuple[dict[str, Array], dict[str, Value]]
# Given a weighted rank for each group or range, returns the target at that rank.
type SelectByRank = Callable[[Array], Array]


def _interpolate_quantiles(
    fitted: FittedEncoding, class_index: int, select_by_rank: SelectByRank, total_weights: Array
) -> dict[str, Array]:
    """Each quantile that `fitted` requires, for each group or range. NaN where the total weight is zero."""
    assert fitted.statistical is not None
    quantiles = {}
    for quantile_index, quantile in enumerate(fitted.statistical.required_quantiles):
        rank = np.maximum(total_weights - 1, 0) * quantile
        lower_rank = np.floor(rank)
        lower = select_by_rank(lower_rank + WEIGHT_TOLERANCE)
        upper = select_by_rank(lower_rank + 1 + WEIGHT_TOLERANCE)
        interpolated = lower + (rank - lower_rank) * (upper - lower)
        name = get_quantile_name(quantile_index, class_index)
        quantiles[name] = np.where(total_weights > 0, interpolated, np.nan)
    return quantiles


def _find_usable_rows(target_columns: TargetColumns) -> tuple[Array, Array]:
    """Whether each row has a target and a positive weight, and the weight of each row."""
    target = target_columns.values[0]
    weights = np.ones(len(target)) if target_columns.weight is None else target_columns.weight
    return ~np.isnan(target) & (weights > 0), weights


@dataclass(frozen=True)
class _SortedRuns:
    """Runs of rows that are each sorted by target. Run i has the positions `bounds[i]:bounds[i + 1]`."""

    rows: Array  # the row index at each position
    bounds: Array
    weights: Array | None  # at each position

    def filter_positions(self, mask: Array) -> _SortedRuns:
        positions = np.flatnonzero(mask)
        weights = None if self.weights is None else self.weights.take(positions)
        return _SortedRuns(self.rows.take(positions), np.searchsorted(positions, self.bounds), weights)

    def compute_quantiles(self, fitted: FittedEncoding, class_index: int, target: Array) -> dict[str, Array]:
        """The quantiles of each run."""
        weight_sums = None if self.weights is None else np.cumulative_sum(self.weights, include_initial=True)
        bound_ranks = self.bounds if weight_sums is None else weight_sums[self.bounds]

        def select_by_rank(ranks: Array) -> Array:
            if not len(self.rows):
                return np.full(len(ranks), np.nan)
            if weight_sums is None:
                stops = bound_ranks[:-1] + ranks.astype(np.intp) + 1
            else:
                stops = np.searchsorted(weight_sums, bound_ranks[:-1] + ranks, "right")
            targets: Array = target[self.rows[np.minimum(stops, self.bounds[1:]) - 1]]
            return targets

        return _interpolate_quantiles(fitted, class_index, select_by_rank, np.diff(bound_ranks))


class SortedTargets:
    """The rows in ascending order of each target column, sorted once for all keys and folds."""

    def __init__(self, target_columns: TargetColumns) -> None:
        self.targets, self.weights = target_columns.values, target_columns.weight
        rows = np.flatnonzero(_find_usable_rows(target_columns)[0])
        self.orders = [rows[np.argsort(target[rows])] for target in self.targets]

    def compute_quantiles(self, fitted: FittedEncoding, value_codes: Array) -> Quantiles:
        """The quantiles of all rows."""
        [quantiles] = self.compute_out_of_fold_quantiles(fitted, value_codes, None, 1)
        return quantiles

    def compute_out_of_fold_quantiles(
        self, fitted: FittedEncoding, value_codes: Array, fold_ids: Array | None, fold_count: int
    ) -> list[Quantiles]:
        """By fold id, the quantiles of the rows of the other folds."""
        level_count = fitted.level_mapping.level_count
        index_by_code = fitted.level_mapping.group_indices.astype(np.min_scalar_type(level_count))
        level_indices = gather_array(index_by_code, value_codes)
        by_level = self.compute_group_quantiles(fitted, level_indices, level_count + 1, fold_ids, fold_count)
        overall = self.compute_group_quantiles(fitted, None, 1, fold_ids, fold_count)
        return [
            (level_quantiles, {name: values[0] for name, values in global_quantiles.items()})
            for level_quantiles, global_quantiles in zip(by_level, overall, strict=True)
        ]

    def compute_group_quantiles(
        self,
        fitted: FittedEncoding,
        group_ids: Array | None,
        group_count: int,
        fold_ids: Array | None,
        fold_count: int,
    ) -> list[dict[str, Array]]:
        """By fold id, each group's quantiles of the rows of the other folds. All folds share one sort.

        Without `group_ids` the rows form one group. Without `fold_ids` the only result covers all rows.
        """
        if fold_ids is not None:
            fold_ids = fold_ids.astype(np.min_scalar_type(fold_count))  # narrow ids are faster to gather
        results: list[dict[str, Array]] = [{} for _ in range(fold_count)]
        for class_index, (target, rows) in enumerate(zip(self.targets, self.orders, strict=True)):
            if group_ids is None:
                runs = self._create_runs(rows, np.array([0, len(rows)]))
            else:
                positions, bounds = sort_by_group(gather_array(group_ids, rows))
                bounds = np.pad(bounds, (0, group_count + 1 - len(bounds)), "edge")
                runs = self._create_runs(gather_array(rows, positions), bounds)
            sorted_fold_ids = None if fold_ids is None else gather_array(fold_ids, runs.rows)
            for fold_id, quantiles in enumerate(results):
                subset = (
                    runs if sorted_fold_ids is None else runs.filter_positions(sorted_fold_ids != fold_id)
                )
                quantiles |= subset.compute_quantiles(fitted, class_index, target)
        return results

    def _create_runs(self, rows: Array, bounds: Array) -> _SortedRuns:
        return _SortedRuns(rows, bounds, None if self.weights is None else gather_array(self.weights, rows))


def compute_range_quantiles(
    fitted: FittedEncoding, target_columns: TargetColumns, order: Array, starts: Array, stops: Array
) -> dict[str, Array]:
    """The quantiles of the rows `order[start:stop]`, for each start and stop."""
    is_usable, weights = _find_usable_rows(target_columns)
    usable_counts = np.cumulative_sum(is_usable[order], include_initial=True)
    rows, starts, stops = order[is_usable[order]], usable_counts[starts], usable_counts[stops]
    cumulative_weights = np.cumulative_sum(weights[rows], include_initial=True)
    total_weights = cumulative_weights[stops] - cumulative_weights[starts]
    quantiles: dict[str, Array] = {}
    for class_index, target in enumerate(target_columns.values):
        distinct_targets, target_ids = np.unique(target[rows], return_inverse=True)
        select_by_rank = partial(
            _select_in_ranges, distinct_targets, target_ids, weights[rows], starts, stops
        )
        quantiles |= _interpolate_quantiles(fitted, class_index, select_by_rank, total_weights)
    return quantiles


def _select_in_ranges(
    distinct_targets: Array, target_ids: Array, weights: Array, starts: Array, stops: Array, ranks: Array
) -> Array:
    """Wavelet matrix query: finds each result's target id one bit at a time, at about the cost of a sort."""
    result_ids = np.zeros(len(starts), dtype=np.int64)
    for bit in reversed(range(max(len(distinct_targets) - 1, 0).bit_length())):
        is_zero = (target_ids >> bit) & 1 == 0
        zero_counts = np.cumulative_sum(is_zero, include_initial=True)
        zero_weights = np.cumulative_sum(weights * is_zero, include_initial=True)
        zero_starts, zero_stops = zero_counts[starts], zero_counts[stops]
        range_zero_weights = zero_weights[stops] - zero_weights[starts]
        is_bit_set = (ranks >= range_zero_weights) & (stops - starts > zero_stops - zero_starts)
        result_ids |= is_bit_set.astype(np.int64) << bit
        ranks = ranks - range_zero_weights * is_bit_set
        starts = np.where(is_bit_set, zero_counts[-1] + starts - zero_starts, zero_starts)
        stops = np.where(is_bit_set, zero_counts[-1] + stops - zero_stops, zero_stops)
        target_ids = np.concatenate([target_ids[is_zero], target_ids[~is_zero]])
        weights = np.concatenate([weights[is_zero], weights[~is_zero]])
    targets: Array = np.append(distinct_targets, [np.nan])[result_ids]
    return targets
