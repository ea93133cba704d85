"""Expressions for encodings whose columns depend on levels that `levels`, an Enum or `cut` declares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_catenc._core.bins import describe_non_numeric
from polars_catenc._core.key_expressions import (
    canonicalize_items,
    get_item_dtype,
    infer_key_type,
    select_column,
    translate_polars_errors,
)
from polars_catenc._core.keys import Key, KeyType, get_level_type, resolve_level
from polars_catenc._core.levels import USE_DEFAULT
from polars_catenc._core.statistics import NULL_CODE, Array
from polars_catenc._core.targets import TargetSpec
from polars_catenc._expressions.group_lists import map_groups
from polars_catenc._expressions.partition import Partition
from polars_catenc._fitting.pipeline import fit_recipe
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc._model.recipe_spec import RecipeSpec, list_named_keys
from polars_catenc.engines.polars.aggregate import PolarsSource, find_value_codes
from polars_catenc.engines.polars.eager import compute_feature_columns
from polars_catenc.engines.polars.lookup import FeatureExpressionBuilder
from polars_catenc.engines.protocol import Aggregates
from polars_catenc.errors import DataError, RecipeError, SchemaError, format_values

_PROBE_ROW_COUNT = 1024


def fit_declared_levels(recipe: RecipeSpec, key_dtypes: Sequence[pl.DataType]) -> FitState:
    """Fit the recipe's one encoding on one row per declared level."""
    [encoding] = recipe.encode
    key = encoding.build_key(list_named_keys(encoding)[0])
    if key.bin_count is not None:
        raise RecipeError(
            f"The columns of {encoding.class_name} must be known before {key} is read, but the bins of "
            f"cut={encoding.cut} depend on its values. Give cut= a list of edges, or use a Recipe."
        )
    level_dtypes = [get_item_dtype(key, dtype) if key.items else dtype for dtype in key_dtypes]
    enum = level_dtypes[0] if len(level_dtypes) == 1 and isinstance(level_dtypes[0], pl.Enum) else None
    if encoding.pools_rare_levels or (encoding.levels is None and enum is None and key.edges is None):
        raise RecipeError(
            f"The columns of {encoding.class_name} must be known before {key} is read. "
            "Give levels= or use an Enum column, with no pooling; or use a Recipe."
        )
    if key.edges is not None:
        return _fit_bins(recipe, key, key_dtypes[0])
    if enum is not None and encoding.levels is None:
        parts = [enum.categories.cast(enum)]
    else:
        parts = _convert_levels(encoding.levels or (), level_dtypes, key)
    if key.items and key.separator is None:
        parts = [parts[0].implode()]
    return fit_recipe(recipe, _LevelSource(pl.DataFrame(dict(zip(key.columns, parts, strict=True)))))


def _fit_bins(recipe: RecipeSpec, key: Key, dtype: pl.DataType) -> FitState:
    """Fit on the upper bound of each bin."""
    if not dtype.is_numeric() and dtype != pl.Null:
        prefix, suffix = describe_non_numeric(key)
        raise SchemaError(f"{prefix}{dtype}{suffix}.")
    return fit_recipe(recipe, PolarsSource(pl.DataFrame({key.columns[0]: [*(key.edges or ()), math.inf]})))


def _convert_levels(levels: Sequence[Any], dtypes: Sequence[pl.DataType], key: Key) -> list[pl.Series]:
    """Convert `levels` to a column for each part of the key, in the key type of its entry in `dtypes`."""
    if len(dtypes) == 1 and any(isinstance(level, tuple) for level in levels):
        raise RecipeError(f"levels= must be a flat list, since {key} is not a combined key.")
    rows = [level if isinstance(level, tuple) else (level,) for level in levels]
    if any(len(row) != len(dtypes) for row in rows):
        raise RecipeError(f"Each item of levels= must have {len(dtypes)} values, one for each of the {key}.")
    parts = []
    for values, dtype in zip(zip(*rows, strict=True), dtypes, strict=True):
        key_type = infer_key_type(dtype)
        if key_type is KeyType.ANY:
            key_type = get_level_type(values[0])
        converted = [resolve_level(value, key_type, key, "levels=") for value in values]
        parts.append(pl.Series(converted, dtype=key_type.dtype))
    return parts


class _LevelSource(PolarsSource):
    """One row per level. Integral levels do not narrow the key type, since the data may hold fractions."""

    def aggregate(self, keys: Mapping[Key, bool], target_spec: TargetSpec | None) -> Aggregates:
        aggregates = super().aggregate(keys, target_spec)
        [(key, statistics)] = aggregates.statistics.items()
        dtypes = [get_item_dtype(key, dtype) if key.items else dtype for dtype in self.frame.dtypes]
        key_types = tuple(map(infer_key_type, dtypes))
        schema = pl.Schema(zip(statistics.values.columns, (item.dtype for item in key_types), strict=True))
        widened = replace(statistics, types=key_types, values=statistics.values.cast(schema))
        return replace(aggregates, statistics={key: widened})


def encode_declared_levels(state: FitState, rows: pl.Expr, key_dtypes: Sequence[pl.DataType]) -> pl.Expr:
    """Return the features of `state` as a struct. The first fields of `rows` are the key."""
    [encoding] = state.recipe.encode
    if _encodes_null_as_level(state.fitted_encodings[0]):
        recipe = state.recipe.with_options(encode=[encoding.with_options(missing="null")])
        state = fit_declared_levels(recipe, key_dtypes)
    if encoding.levels is not None:
        return _encode_listed_levels(state, rows)
    # An Enum's categories or the bins are the levels, so the lookup is elementwise and needs no check.
    schema = dict(zip(state.source_columns, key_dtypes, strict=True))
    builder = FeatureExpressionBuilder(schema, read_column=lambda _: rows.struct[0])
    return pl.struct(builder.build_features(state.features))


def _encodes_null_as_level(fitted: FittedEncoding) -> bool:
    """Return whether null, which has no struct field of its own, would get the same features as a level."""
    level_indices = fitted.level_mapping.level_indices
    if fitted.key.items or level_indices[NULL_CODE] != USE_DEFAULT:
        return False
    tables = {name: table.to_numpy() for name, table in fitted.lookup_tables.items()}
    equals_null = level_indices >= 0
    for feature in fitted.features:
        values = feature.derive_value([tables[name] for _, name in feature.inputs])
        equals_null &= values == values[NULL_CODE]
    return bool(equals_null.any())


def _encode_listed_levels(state: FitState, rows: pl.Expr) -> pl.Expr:
    """Return the features of `state`. The query fails if the key has values and none is in `levels`."""
    [fitted] = state.fitted_encodings

    def encode_groups(frame: pl.DataFrame, groups: Partition | None) -> pl.Series:
        with translate_polars_errors():
            _require_matching_rows(fitted, frame, groups)
            return pl.DataFrame(compute_feature_columns(state, frame)).to_struct()

    return map_groups(rows, encode_groups, pl.Struct(dict.fromkeys(fitted.feature_names, fitted.dtype)))


def _require_matching_rows(fitted: FittedEncoding, frame: pl.DataFrame, groups: Partition | None) -> None:
    """Raise if a group has values, and none of them is in `levels`."""
    is_listed = fitted.level_mapping.level_indices >= 0
    if groups is None:
        # One of the first rows nearly always matches, which saves a second lookup of the rest.
        if is_listed[_find_item_codes(fitted, frame.head(_PROBE_ROW_COUNT))[0]].any():
            return
        groups = Partition(np.zeros(frame.height, dtype=np.intp), 1)
    value_codes, row_indices = _find_item_codes(fitted, frame)
    entries = Partition(groups.ids.take(row_indices), groups.count)
    is_unmatched = entries.find_groups_without(is_listed.take(value_codes))
    if (is_unmatched & ~entries.find_groups_without(value_codes != NULL_CODE)).any():
        raise DataError(
            f"levels=[{format_values(fitted.encoding.levels or ())}] matches no row of {fitted.key}. "
            "Levels compare exactly, letter case included, unless normalize=True."
        )


def _find_item_codes(fitted: FittedEncoding, frame: pl.DataFrame) -> tuple[Array, Array]:
    """Return the value code and the row index of each key, or of each item if rows hold several."""
    row_indices = np.arange(frame.height)
    if fitted.key.items:
        name = fitted.key.columns[0]
        items = canonicalize_items(
            select_column(name), frame.schema[name], fitted.statistics.types[0], fitted.key
        )
        lists = frame.select(items).to_series()
        row_indices = np.repeat(row_indices, lists.list.len().fill_null(0).to_numpy())
        frame = lists.explode(empty_as_null=False, keep_nulls=False).to_frame(name)
    return find_value_codes(frame, fitted.statistics), row_indices
