"""Out-of-fold values, as tables indexed by cell_index = fold_id × code count + value_code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc._core.targets import TargetSpec
from polars_catenc._kernels.lazy_mapping import LazyMapping, map_values
from polars_catenc._kernels.quantiles import Quantiles
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.evaluation import require_both_classes
from polars_catenc._model.fitted_encoding import FittedEncoding, to_nullable_series
from polars_catenc.engines.polars.class_sums import TargetClass, list_target_classes, split_sums_by_class
from polars_catenc.errors import InsufficientDataError, UnsupportedError
from polars_catenc.holdouts import OUT_OF_FOLD_DESCRIPTION


@dataclass(frozen=True)
class FoldAssignment:
    fold_ids: Array  # of each row, from 0
    fold_count: int

    def separate_unlabelled_rows(self, target: Array) -> Self:
        """Moves the rows whose `target` is NaN to an extra fold, whose complement is every labelled row."""
        if not np.isnan(target.min(initial=0)):
            return self
        fold_ids = np.where(np.isnan(target), np.uint32(self.fold_count), self.fold_ids)
        return replace(self, fold_ids=fold_ids, fold_count=self.fold_count + 1)


def sum_other_folds(fold_sums: Array) -> Array:
    """For each fold on the first axis, the sum of the other folds.

    Subtracting from the total would leak the fold's targets through floating-point error.
    """
    complements = np.zeros_like(fold_sums)
    for fold_id in range(1, len(fold_sums)):
        np.add(complements[fold_id - 1], fold_sums[fold_id - 1], out=complements[fold_id])
    suffix_sum = np.zeros_like(fold_sums[0])
    for fold_id in range(len(fold_sums) - 1, 0, -1):
        suffix_sum += fold_sums[fold_id]
        complements[fold_id - 1] += suffix_sum
    return complements


def compute_out_of_fold_totals(fitted: FittedEncoding, name: str, fold_totals: Array) -> Array:
    """The sum `name` over all rows outside each fold. Raises if fewer than two folds have a target."""
    assert fitted.target_spec is not None
    if name == "n" and np.count_nonzero(fold_totals) < 2:
        raise InsufficientDataError(fitted.target_spec.describe_too_few_folds() + ".")
    return sum_other_folds(fold_totals[:, None])[:, 0]


def require_classes_outside_folds(
    fitted: FittedEncoding, target_spec: TargetSpec | None, totals: Mapping[str, Array]
) -> None:
    """Raises if `fitted` needs both classes, and the out-of-fold `totals` of some fold have only one."""
    assert fitted.statistical is not None
    for fold_id in range(len(totals["n"])):
        fold_totals = map_values(itemgetter(fold_id), totals)
        require_both_classes(fitted.statistical, target_spec, fold_totals, OUT_OF_FOLD_DESCRIPTION)


def compute_cell_indices(fitted: FittedEncoding, value_codes: Array, folds: FoldAssignment) -> Array:
    """The cell index of each row."""
    code_count = fitted.statistics.code_count
    if folds.fold_count * code_count > limits.MAX_TABLE_CELLS:
        raise UnsupportedError(
            f"{fitted.encoding.class_name} of {fitted.key} needs a value for each of {folds.fold_count:,} "
            f"folds and {code_count - FIRST_VALUE_CODE:,} levels, which is too many. "
            "Use fewer folds, such as Folds(key=...) of the same column."
        )
    cell_indices = folds.fold_ids * np.uint32(code_count)
    cell_indices += value_codes
    return cell_indices


class _OutOfFoldStatistic(NamedTuple):
    """One sum or quantile of the rows outside each fold."""

    level_values: Sequence[Array]  # by fold id, then by level index
    totals: Array  # by fold id


def generate_fold_tables(
    fitted: FittedEncoding, cell_sums: Mapping[str, Array], fold_quantiles: Sequence[Quantiles] = ()
) -> Iterator[tuple[str, pl.Series]]:
    """The name and the table of each value, one class at a time.

    Args:
        fitted: An encoding under `Folds`.
        cell_sums: Each sum with shape (fold count, code count). Each is read once.
        fold_quantiles: By fold id, the quantiles of the other folds, if the encoding requires any.
    """
    statistics = LazyMapping(cell_sums, lambda name: _sum_outside_folds(fitted, name, cell_sums[name]))
    if fold_quantiles:
        level_quantiles, global_quantiles = zip(*fold_quantiles, strict=True)
        statistics |= {
            name: _OutOfFoldStatistic(
                [fold[name] for fold in level_quantiles], np.array([fold[name] for fold in global_quantiles])
            )
            for name in level_quantiles[0]
        }
    classes = list_target_classes(fitted)
    for target_class, class_statistics in zip(classes, split_sums_by_class(classes, statistics), strict=True):
        for name, table in _evaluate_folds(target_class, class_statistics).items():
            yield name, fitted.cast_values(name, to_nullable_series(table.ravel()))


def _sum_outside_folds(fitted: FittedEncoding, name: str, cell_sums: Array) -> _OutOfFoldStatistic:
    totals = compute_out_of_fold_totals(fitted, name, cell_sums.sum(axis=1))
    level_sums = parallel_map(
        fitted.level_mapping.sum_by_level, sum_other_folds(cell_sums), cell_sums.shape[1]
    )
    return _OutOfFoldStatistic(level_sums, totals)


def _evaluate_folds(
    target_class: TargetClass, statistics: Mapping[str, _OutOfFoldStatistic]
) -> dict[str, Array]:
    """Each value of one class, with shape (fold count, code count)."""
    fitted = target_class.fitted
    totals = {name: statistic.totals for name, statistic in statistics.items()}
    require_classes_outside_folds(fitted, target_class.target_spec, totals)
    fold_count, code_count = len(totals["n"]), fitted.statistics.code_count
    tables: dict[str, Array] = {}

    def fill_fold(fold_id: int) -> None:
        level_sums = {name: statistic.level_values[fold_id] for name, statistic in statistics.items()}
        fold_totals = {name: column[fold_id] for name, column in totals.items()}
        for name, values in target_class.evaluate_formulas(level_sums, fold_totals).items():
            # setdefault is atomic, so all threads fill the same table.
            table = tables.setdefault(name, np.empty((fold_count, code_count)))
            table[fold_id] = fitted.expand_to_codes(values)

    parallel_map(fill_fold, range(fold_count), code_count)
    return tables
