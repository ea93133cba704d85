"""The level of each row or of each of its items, and the evaluation of formulas on per-row sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from polars_catenc._core.formula import Value
from polars_catenc._core.levels import RAISE_ERROR, RETURN_NULL, USE_DEFAULT
from polars_catenc._core.statistics import NULL_CODE, Array
from polars_catenc._kernels.arrays import Summands, gather_array, make_chunk_slices
from polars_catenc._kernels.index import get_key_index
from polars_catenc._kernels.lazy_mapping import map_values
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.fitted_encoding import FittedEncoding, to_nullable_series
from polars_catenc.engines.polars.aggregate import find_value_codes
from polars_catenc.engines.polars.class_sums import TargetClass, list_target_classes, split_sums_by_class
from polars_catenc.engines.polars.columns import build_distinct_items


@dataclass(frozen=True, eq=False)
class RowLevels:
    """An entry for each row. A key of items has one for each distinct item, and at least one per row."""

    level_indices: Array  # of each entry; negative if it has no level
    row_indices: Array | None = None  # of each entry, ascending; None if the entries are the rows

    @classmethod
    def from_frame(
        cls, fitted: FittedEncoding, frame: pl.DataFrame, value_codes: Array | None = None
    ) -> Self:
        index_by_code = fitted.level_mapping.level_indices
        if not fitted.key.items:
            codes = find_value_codes(frame, fitted.statistics) if value_codes is None else value_codes
            return cls(gather_array(index_by_code, codes))
        expression = build_distinct_items(fitted.key, frame.schema, fitted.statistics.types[0])
        lists = frame.select(expression.alias("items")).to_series()
        items = lists.explode(empty_as_null=True, keep_nulls=True)
        row_indices = np.repeat(np.arange(frame.height), lists.list.len().fill_null(1).clip(1).to_numpy())
        codes = get_key_index(fitted.statistics).find_codes([items])
        level_indices = np.where(codes == NULL_CODE, USE_DEFAULT, index_by_code[codes])
        if fitted.encoding.missing == "null":
            level_indices[lists.is_null().to_numpy()[row_indices]] = RETURN_NULL
        return cls(level_indices, row_indices)

    @cached_property
    def group_ids(self) -> Array:
        """The level indices, shifted so that none is negative. A narrow dtype makes gathers faster."""
        dtype = np.min_scalar_type(int(self.level_indices.max(initial=0)) - RAISE_ERROR)
        group_ids: Array = np.empty(len(self.level_indices), dtype)
        np.subtract(self.level_indices, RAISE_ERROR, out=group_ids, casting="unsafe")
        return group_ids

    def expand_to_entries(self, row_values: Array) -> Array:
        return row_values if self.row_indices is None else gather_array(row_values, self.row_indices)

    def expand_summands(self, summands: Summands) -> Summands:
        return map_values(
            lambda summand: None if summand is None else self.expand_to_entries(summand), summands
        )


def evaluate_entries(
    fitted: FittedEncoding, levels: RowLevels, level_sums: Mapping[str, Array], totals: Mapping[str, Value]
) -> dict[str, Array]:
    """Each value for each entry. `level_sums` are by entry, and `totals` are by row or scalars."""
    classes, values = list_target_classes(fitted), dict[str, Array]()
    for target_class, class_sums, class_totals in zip(
        classes, split_sums_by_class(classes, level_sums), split_sums_by_class(classes, totals), strict=True
    ):
        values |= _evaluate_class(target_class, levels, class_sums, class_totals)
    return values


def _evaluate_class(
    target_class: TargetClass, levels: RowLevels, level_sums: Mapping[str, Array], totals: Mapping[str, Value]
) -> dict[str, Array]:
    entry_count, values = len(levels.level_indices), dict[str, Array]()

    def fill_chunk(chunk: slice) -> None:
        level_indices = levels.level_indices[chunk]
        sums = {name: column[chunk].astype(np.float64, copy=False) for name, column in level_sums.items()}
        lowest_index = level_indices.min(initial=0)
        if lowest_index < 0:
            # An entry without a level gets the default value, which is the formula of empty sums.
            sums = {name: np.where(level_indices < 0, 0.0, column) for name, column in sums.items()}
        rows = chunk if levels.row_indices is None else levels.row_indices[chunk]
        row_totals = {
            name: total[rows].astype(np.float64, copy=False) if np.ndim(total) else total
            for name, total in totals.items()
        }
        for name, column in target_class.evaluate_formulas(sums, row_totals).items():
            # setdefault is atomic, so all threads fill the same array.
            output = values.setdefault(name, np.empty(entry_count))[chunk]
            output[:] = column
            if lowest_index < USE_DEFAULT:
                output[level_indices == RETURN_NULL] = np.nan

    parallel_map(fill_chunk, make_chunk_slices(entry_count) or [slice(0)], entry_count)
    return values


def build_row_values(
    fitted: FittedEncoding, levels: RowLevels, entry_values: Mapping[str, Array]
) -> dict[str, pl.Series]:
    """Each value for each row, by its name. For a key of items, each feature by its name."""
    if levels.row_indices is None:
        return {
            name: fitted.cast_values(name, to_nullable_series(column))
            for name, column in entry_values.items()
        }
    item_counts = np.bincount(levels.row_indices)
    starts = np.cumsum(item_counts) - item_counts
    features = {}
    for feature in fitted.features:
        values = entry_values[feature.value_name]
        if feature.output.reduction == "mean":
            reduced = np.add.reduceat(values, starts) / item_counts
        else:
            reduced = (np.minimum if feature.output.reduction == "min" else np.maximum).reduceat(
                values, starts
            )
        features[feature.name] = to_nullable_series(reduced).cast(fitted.dtype)
    return features
