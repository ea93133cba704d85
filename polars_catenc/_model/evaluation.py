"""Evaluates an encoding's formulas on sums, which are NumPy arrays or SQL columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from polars_catenc._core.formula import Value, where
from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import TargetSpec
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.errors import InsufficientDataError

# Under a window or a half-life, `totals` also has each time-weighted sum of all levels, with this prefix.
RECENT_PREFIX = "recent_"


class LevelTable(Protocol):
    """The operations of `FormulaInputs` that aggregate across levels."""

    @property
    def is_level(self) -> Value: ...
    def cache_value(self, value: Value) -> Value: ...
    def sum_over_levels(self, value: Value) -> Value: ...
    def min_over_levels(self, value: Value) -> Value: ...
    def rank_levels(self, value: Value) -> Value: ...


def get_class_value_name(name: str, class_index: int, target_spec: TargetSpec | None) -> str:
    """The name of a value for one class of the target."""
    return f"{name}_{class_index}" if target_spec is not None and target_spec.per_class else name


def get_quantile_name(quantile_index: int, class_index: int) -> str:
    return f"q{quantile_index}_{class_index}"


@dataclass(frozen=True)
class ClassFormulaInputs:
    """The `FormulaInputs` of one target class: `sums` are per level, and `totals` cover all rows."""

    encoding: Statistical
    target_spec: TargetSpec | None
    sums: Mapping[str, Value]
    totals: Mapping[str, Value]
    class_index: int
    table: LevelTable | None

    row_count = property(lambda self: self.sums["rows"])
    total_row_count = property(lambda self: self.totals.get(f"{RECENT_PREFIX}rows", self.totals.get("rows")))
    weight_sum = property(lambda self: self.sums["n"])
    target_sum = property(lambda self: self.sums[f"s{self.class_index}"])
    binary = property(lambda self: self.target_spec.binary)
    # A class indicator needs no centering, and equals its square.
    centered_sum = property(lambda self: self.sums.get("centred", self.target_sum))
    centered_square_sum = property(lambda self: self.sums.get("squares", self.target_sum))

    @cached_property
    def global_mean(self) -> Value:
        """The mean of all rows, or under time weights the recent mean, shrunk towards it."""
        name = f"s{self.class_index}"
        mean = self.totals[name] / self.totals["n"]
        if f"{RECENT_PREFIX}n" not in self.totals:
            return mean
        weight_sum, smoothing = self.totals[f"{RECENT_PREFIX}n"], self.encoding.prior_weight
        recent_mean = (self.totals[RECENT_PREFIX + name] + smoothing * mean) / (weight_sum + smoothing)
        return recent_mean if smoothing else where(weight_sum > 0, recent_mean, mean)

    def get_level_quantile(self, quantile: float) -> Value:
        return self.sums[
            get_quantile_name(self.encoding.required_quantiles.index(quantile), self.class_index)
        ]

    def get_global_quantile(self, quantile: float) -> Value:
        return self.totals[
            get_quantile_name(self.encoding.required_quantiles.index(quantile), self.class_index)
        ]

    def __getattr__(self, name: str) -> Value:
        return getattr(self.table, name)


def list_sum_names(encoding: Statistical, target_spec: TargetSpec | None) -> list[str]:
    """The sums that an encoding's formula may read."""
    if target_spec is None or not encoding.supervised:
        return ["rows"]
    if encoding.needs_variance:
        return target_spec.sum_names
    return target_spec.sum_names[: 1 + target_spec.class_count]


def evaluate_per_class(
    encoding: Statistical,
    target_spec: TargetSpec | None,
    sums: Mapping[str, Value],
    totals: Mapping[str, Value],
    table: LevelTable | None = None,
) -> dict[str, Value]:
    """Evaluates each of the encoding's formulas for each class of the target."""
    target_spec = target_spec if encoding.supervised else None
    values = {}
    for class_index in range(target_spec.class_count if target_spec else 1):
        inputs = ClassFormulaInputs(encoding, target_spec, sums, totals, class_index, table)
        for name, value in encoding.compute_values(inputs).items():
            values[get_class_value_name(name, class_index, target_spec)] = value
    return values


def build_single_class_conditions(target_spec: TargetSpec, totals: Mapping[str, Value]) -> list[Value]:
    """For each class: whether it contains all of the rows or none."""
    fractions = [totals[f"s{index}"] / totals["n"] for index in range(target_spec.class_count)]
    return [(fraction <= 0) | (fraction >= 1) for fraction in fractions]


@dataclass(frozen=True)
class ArrayTable:
    """A `LevelTable` on arrays whose last element is the default value."""

    level_count: int

    @property
    def is_level(self) -> Array:
        return np.arange(self.level_count + 1) < self.level_count

    def cache_value(self, value: Value) -> Value:
        return value

    def sum_over_levels(self, value: Array) -> Value:
        return value.sum()

    def min_over_levels(self, value: Array) -> Value:
        return np.fmin.reduce(value[:-1], initial=np.inf)

    def rank_levels(self, value: Array) -> Array:
        ranks = np.zeros(self.level_count + 1)
        ranks[np.argsort(value[:-1], kind="stable")] = np.arange(self.level_count)
        return ranks


def evaluate_formulas(
    encoding: Statistical,
    target_spec: TargetSpec | None,
    sums: Mapping[str, Array],
    totals: Mapping[str, Value],
    table: LevelTable | None = None,
) -> dict[str, Array]:
    """An encoding's values as floats, with NaN for each that is not finite."""
    table = table or ArrayTable(len(next(iter(sums.values()))) - 1)
    with np.errstate(all="ignore"):
        values = evaluate_per_class(encoding, target_spec, sums, totals, table)
    return {name: _replace_non_finite(value) for name, value in values.items()}


def _replace_non_finite(value: Value) -> Array:
    is_finite = np.isfinite(value)
    return np.asarray(value, np.float64) if is_finite.all() else np.where(is_finite, value, np.nan)


def require_both_classes(
    encoding: Statistical, target_spec: TargetSpec | None, totals: Mapping[str, Value], rows_description: str
) -> None:
    if not encoding.needs_both_classes or target_spec is None:
        return
    if any(build_single_class_conditions(target_spec, totals)):
        message = target_spec.describe_single_class(encoding.class_name, rows_description)
        raise InsufficientDataError(message + ".")
