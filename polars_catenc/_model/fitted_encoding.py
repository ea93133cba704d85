"""One encoding fitted to one key, with the lookup tables that engines read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_

import numpy as np
import polars as pl

from polars_catenc._core.formula import Value, is_null, where
from polars_catenc._core.keys import ItemsView, Key
from polars_catenc._core.levels import RETURN_NULL, USE_DEFAULT, LevelMapping
from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, UNSEEN_CODE, Array, KeyStatistics
from polars_catenc._core.targets import TargetSpec
from polars_catenc._model.evaluation import get_class_value_name
from polars_catenc._model.rule_tables import build_rule_tables
from polars_catenc.encodings.arguments import DTYPES, NUMPY_DTYPES
from polars_catenc.encodings.base import Encoding, Output, Positional, Rule
from polars_catenc.encodings.statistical import Statistical


def to_nullable_series(values: Array) -> pl.Series:
    """Converts NaN to null. An array without NaN is not copied."""
    return pl.Series(values, nan_to_null=_has_nan(values))


def _has_nan(values: Array) -> bool:
    return (
        values.dtype.kind == "f" and len(values) > 0 and math.isnan(values[values.argmax()])
    )  # argmax prefers NaN


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    output: Output
    inputs: tuple[tuple[FittedEncoding, str], ...]  # the owner and name of each lookup table that it reads

    @property
    def value_name(self) -> str:
        """The name of the first lookup table that it reads."""
        return self.inputs[0][1]

    @property
    def is_direct(self) -> bool:
        """Whether the feature is a looked-up value with no formula applied."""
        return self.output.derive is None

    def derive_value(self, values: list[Value]) -> Value:
        """Computes the feature from its looked-up `values`. A null from the level policy propagates."""
        if self.output.derive is None:
            return values[0]
        derived = self.output.derive(*values)
        fitted, _ = self.inputs[0]
        return where(is_null(values[0]), None, derived) if fitted.level_mapping.can_return_null else derived


@dataclass(frozen=True, eq=False)
class FittedEncoding:
    name: str
    encoding: Encoding
    level_mapping: LevelMapping
    target_spec: TargetSpec | None = None  # only for a supervised encoding
    learned_values: dict[str, Array] = field(default_factory=dict)  # by level index, then the default value
    prior: FittedEncoding | None = None
    feature_names: tuple[str, ...] = ()  # empty if this is only the prior of another encoding

    @property
    def key(self) -> Key:
        return self.statistics.key

    @property
    def statistics(self) -> KeyStatistics:
        return self.level_mapping.statistics

    @property
    def statistical(self) -> Statistical | None:
        return self.encoding if isinstance(self.encoding, Statistical) else None

    @property
    def applies_rule_to_unseen(self) -> bool:
        unseen_index = int(self.level_mapping.level_indices[UNSEEN_CODE])
        return isinstance(self.encoding, Rule) and unseen_index == USE_DEFAULT

    @cached_property
    def features(self) -> list[Feature]:
        """One feature for each combination of an output and a target class."""
        if not self.feature_names:
            return []
        class_indices = range(self.target_spec.class_count if self.target_spec else 1)
        names, features, value_names, inputs_by_class = iter(self.feature_names), [], None, []
        for output in self.encoding.build_outputs(self.level_mapping):
            if output.value_names != value_names:  # consecutive outputs usually read the same tables
                value_names = output.value_names
                inputs_by_class = [
                    tuple([self._resolve_input(name, index) for name in value_names])
                    for index in class_indices
                ]
            for inputs in inputs_by_class:
                features.append(Feature(next(names), output, inputs))
        return features

    def _resolve_input(self, value_name: str, class_index: int) -> tuple[FittedEncoding, str]:
        if value_name == "prior" and self.prior:
            return self.prior, get_class_value_name("value", class_index, self.target_spec)
        return self, get_class_value_name(value_name, class_index, self.target_spec)

    def get_indicator_names(self, level_indices: pl.Series, default: str | None = None) -> pl.Series:
        """The name of the indicator feature of each level index, or `default` if it has none."""
        names = {feature.output.indicated_level_index: feature.name for feature in self.features}
        return level_indices.replace_strict(names, default=default, return_dtype=pl.String)

    @cached_property
    def dtype(self) -> pl.DataType:
        """The dtype of all of its features."""
        declared_dtype = DTYPES.get(self.encoding.dtype) or self.encoding.default_dtype
        return declared_dtype or next(iter(self.uncast_tables.values())).dtype

    @cached_property
    def direct_value_names(self) -> set[str]:
        """The names of the lookup tables whose values are features."""
        return {feature.value_name for feature in self.features if feature.is_direct}

    @cached_property
    def lookup_tables(self) -> dict[str, pl.Series]:
        """Each value that the features read, indexed by value code."""
        return {name: self.cast_values(name, table) for name, table in self.uncast_tables.items()}

    def cast_values(self, name: str, values: pl.Series) -> pl.Series:
        """Casts the values of the lookup table `name` to `dtype`, if they are a feature."""
        if name not in self.direct_value_names or values.dtype == self.dtype:
            return values
        # The value of a key that raises is never read, so it may be out of range.
        return values.cast(self.dtype, strict=not self.level_mapping.can_raise_error)

    @cached_property
    def uncast_tables(self) -> dict[str, pl.Series]:
        """The lookup tables before the cast to `dtype`."""
        tables = {
            name: to_nullable_series(table) if isinstance(table, np.ndarray) else table
            for name, table in self._raw_tables.items()
        }
        if not self.level_mapping.can_return_null:
            return tables
        is_valid = pl.Series(self.level_mapping.level_indices != RETURN_NULL)
        return {name: table.zip_with(is_valid, table.clear(len(table))) for name, table in tables.items()}

    @cached_property
    def array_tables(self) -> dict[str, Array] | None:
        """`lookup_tables` as arrays, built without Polars. None if one needs Polars for a null or a cast."""
        if self.level_mapping.can_return_null or self.encoding.dtype is not None:
            return None
        tables = {}
        for name, table in self._raw_tables.items():
            if not isinstance(table, np.ndarray) or _has_nan(table):
                return None
            is_feature = name in self.direct_value_names
            tables[name] = table.astype(NUMPY_DTYPES[type(self.dtype)], copy=False) if is_feature else table
        return tables

    @cached_property
    def _raw_tables(self) -> dict[str, Array | pl.Series]:
        """Each value by value code, with arbitrary entries for RETURN_NULL."""
        if isinstance(self.encoding, Rule):
            return build_rule_tables(self.encoding, self.level_mapping, self.representative_codes)
        level_values: Mapping[str, Array | pl.Series] = self.learned_values
        if isinstance(self.encoding, Positional):
            level_values = self.encoding.compute_level_values(self.level_mapping)
        indices = self.level_mapping.group_indices
        return {
            name: values[pl.Series(indices.astype(np.uint32)) if isinstance(values, pl.Series) else indices]
            for name, values in level_values.items()
        }

    def expand_to_codes(self, level_values: Array) -> Array:
        """Reindexes floats from level indices to value codes, with NaN for RETURN_NULL."""
        values = level_values[self.level_mapping.group_indices]
        if self.level_mapping.can_return_null:
            values[self.level_mapping.level_indices == RETURN_NULL] = np.nan
        return values

    @cached_property
    def representative_codes(self) -> Array:
        """By value code: the value code of its level, which is UNSEEN_CODE for *other*."""
        level_mapping = self.level_mapping
        level_codes = np.concatenate([level_mapping.level_codes, [UNSEEN_CODE]])[level_mapping.group_indices]
        return np.where(level_mapping.level_indices < 0, level_mapping.merged_codes, level_codes)

    def contains_level(self, items: ItemsView, level_index: int) -> Value:
        """For a multi-valued key: whether an item, or the null row itself, maps to `level_index`."""
        is_match = self.level_mapping.level_indices == level_index
        value_matches = is_match[FIRST_VALUE_CODE:]
        values = self.statistics.values.to_series()
        conditions = []
        if is_match[UNSEEN_CODE]:
            conditions.append(items.has_item_not_in(values.filter(~value_matches).to_list()))
        elif value_matches.any() or not is_match[NULL_CODE]:
            conditions.append(items.has_item_in(values.filter(value_matches).to_list()))
        if is_match[NULL_CODE]:
            conditions.append(is_null(items.value))
        return reduce(or_, conditions)

    def build_item_feature(self, items: ItemsView, feature: Feature) -> Value:
        """The indicator `feature` of a multi-valued key."""
        assert feature.output.indicated_level_index is not None
        indicator = where(self.contains_level(items, feature.output.indicated_level_index), 1, 0)
        if self.level_mapping.can_return_null:
            return where(self.contains_level(items, RETURN_NULL), None, indicator)
        return indicator
