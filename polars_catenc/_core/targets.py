"""The target and weight columns: their validity conditions, and the sums computed from them."""

import sys
from dataclasses import dataclass

from polars_catenc._core.formula import Value, fill_null, indicate_not_null, is_null, to_indicator, where
from polars_catenc._core.keys import KeyType, KeyView, Level
from polars_catenc.errors import format_values

# Weighted quantiles treat a cumulative weight within this tolerance of an integer as that integer.
WEIGHT_TOLERANCE = 1e-7


@dataclass(frozen=True)
class TargetColumns:
    """The target's columns in one engine."""

    # The target, or a 0 or 1 for each label. Where the target is null or NaN, the first is null, and the
    # others are null or 0.
    values: list[Value]
    weight: Value | None


@dataclass(frozen=True)
class TargetSpec:
    """How a fit reads its target."""

    column: str
    weight: str | None = None
    labels: tuple[Level, ...] = ()  # the positive label or the classes; none for a number
    label_type: KeyType | None = None
    per_class: bool = False
    binary: bool = True
    # Subtracted before squaring, to avoid cancellation. None if no encoding needs a variance.
    center: float | None = None

    @property
    def class_count(self) -> int:
        return len(self.labels) or 1

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.weight is None else [self.column, self.weight]

    @property
    def sum_names(self) -> list[str]:
        """The keys of `KeyStatistics.sums`. They are part of the saved format."""
        variance_sums = [] if self.center is None else ["centred", "squares"]
        return ["n", *(f"s{index}" for index in range(self.class_count)), *variance_sums]

    def build_indicators(self, target: KeyView) -> list[Value]:
        return [
            where(is_null(target.value), None, where(target.is_in([label]), 1.0, 0.0))
            for label in self.labels
        ]

    def build_summands(self, target_columns: TargetColumns) -> dict[str, Value]:
        """Each row's contribution to each of `sum_names`."""
        target = target_columns.values[0]
        summands = [indicate_not_null(target), *(fill_null(value, 0.0) for value in target_columns.values)]
        if self.center is not None:
            deviation = fill_null(target - self.center, 0.0)
            summands += [deviation, deviation * deviation]
        if target_columns.weight is not None:
            summands = [summand * target_columns.weight for summand in summands]
        return dict(zip(self.sum_names, summands, strict=True))

    def build_error_conditions(self, target_columns: TargetColumns) -> dict[str, Value]:
        """Maps each error message to the condition that detects an invalid row."""
        conditions = {}
        target, weight = target_columns.values[0], target_columns.weight
        if not self.labels:
            message = f"The target {self.column!r} holds an infinite value. Set it to null or drop the row"
            conditions[message] = abs(target) > sys.float_info.max
        if self.per_class:
            conditions[self.describe_unknown_class()] = sum(target_columns.values[1:], target) == 0
        if weight is not None:
            message = f"The weight {self.weight!r} holds a negative, null or infinite value. Use zero or more"
            conditions[message] = is_null(weight) | (weight < 0) | (weight > sys.float_info.max)
        return conditions

    def is_non_binary(self, target_columns: TargetColumns) -> Value:
        target = target_columns.values[0]
        return ~is_null(target) & (target != 0) & (target != 1)

    def build_check_summands(self, target_columns: TargetColumns) -> list[Value]:
        """An indicator for `is_non_binary`, then one for each of `build_error_conditions`."""
        error_conditions = self.build_error_conditions(target_columns).values()
        conditions = [self.is_non_binary(target_columns), *error_conditions]
        return [to_indicator(condition) for condition in conditions]

    def describe_unknown_class(self, description: str = "a class") -> str:
        return (
            f"The target {self.column!r} holds {description}, which is not among the classes "
            f"{format_values(self.labels, 20)}. Fit again, and add it to classes= if the recipe lists them"
        )

    def describe_too_few_folds(self) -> str:
        return (
            f"The rows with a target in {self.column!r} lie in fewer than two folds, "
            "so a fold has nothing to learn from. Give more rows, or a fold key or column with more values"
        )

    def describe_non_binary(self, method: str) -> str:
        return (
            f"{method} needs a binary target, but {self.column!r} holds numbers other than 0 and 1. "
            "Set positive= or classes=, or use Target"
        )

    def describe_single_class(self, method: str, rows_description: str) -> str:
        return (
            f"{method} needs both classes, but in {rows_description} the target {self.column!r} "
            "has only one class. Give more rows of the rare class, or use Target"
        )


# By `Key.target`. None as a value stands for keys that have only unsupervised encodings.
type TargetSpecs = dict[str | None, TargetSpec | None]
