"""Evaluates a rule once for each value code of a key."""

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.key_expressions import KeyExpr
from polars_catenc._core.key_texts import KeyList
from polars_catenc._core.keys import KeyType
from polars_catenc._core.levels import LevelMapping
from polars_catenc._core.statistics import FIRST_VALUE_CODE, Array
from polars_catenc.encodings.base import Rule
from polars_catenc.errors import RecipeError


def build_rule_tables(
    rule: Rule, level_mapping: LevelMapping, representative_codes: Array
) -> dict[str, Array | pl.Series]:
    """Each value of `rule` by value code. The caller sets the entries for RETURN_NULL to null."""
    statistics = level_mapping.statistics
    key_type, other_index = statistics.types[0], level_mapping.other_index
    if other_index is not None and rule.default_dtype is None and key_type.dtype != pl.String:
        raise RecipeError(
            f"{rule.class_name} cannot pool {statistics.key}, which is not text. Use RareLabel."
        )
    if statistics.values.height > thresholds.MAX_LOOPED_VALUES:
        tables = _apply_in_query(rule, level_mapping, statistics.gather_values(representative_codes))
    else:
        level_by_code = [None] * FIRST_VALUE_CODE + statistics.values.to_series().to_list()
        levels = [level_by_code[code] for code in representative_codes.tolist()]
        tables = _apply_in_python(rule, level_mapping, KeyList(levels, key_type))
    if other_index is None:
        return tables
    other_values = _apply_in_python(rule, level_mapping, KeyList(["other"], KeyType.TEXT))
    is_other = level_mapping.level_indices == other_index
    return {
        name: _replace_where(table, is_other, other_values[name].item()) for name, table in tables.items()
    }


def _apply_in_query(
    rule: Rule, level_mapping: LevelMapping, levels: pl.DataFrame
) -> dict[str, Array | pl.Series]:
    expressions = rule.apply_rule(KeyExpr(pl.nth(0), level_mapping.statistics.types[0]), level_mapping)
    # The streaming engine divides the levels among threads, where an eager query uses one.
    return {**levels.lazy().select(**expressions).collect().to_dict()}


def _apply_in_python(
    rule: Rule, level_mapping: LevelMapping, levels: KeyList
) -> dict[str, Array | pl.Series]:
    values = rule.apply_rule(levels, level_mapping)
    if rule.default_dtype is None or not rule.default_dtype.is_integer():
        return values
    # NaN stands for null, so a formula of integers can give floats.
    return {name: column.astype(np.int64, copy=False) for name, column in values.items()}


def _replace_where(table: Array | pl.Series, condition: Array, value: object) -> Array | pl.Series:
    if isinstance(table, pl.Series):
        return table.zip_with(pl.Series(~condition), pl.Series([value], dtype=table.dtype))
    return np.where(condition, np.asarray(value), table)
