"""Builds an expression that fits an encoding on the rows that a query gives it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from polars_catenc._core.key_expressions import select_column
from polars_catenc._core.naming import make_unique_name
from polars_catenc._expressions.declared_levels import encode_declared_levels, fit_declared_levels
from polars_catenc._expressions.frame_encoder import FrameEncoder, infer_feature_schema
from polars_catenc._expressions.group_lists import map_groups
from polars_catenc._expressions.groups import (
    build_group_key,
    encode_by_groups,
    encode_window_groups,
    is_group_independent,
)
from polars_catenc._fitting.resolve_recipe import build_name_prefix
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.encodings.base import Encoding, Rule
from polars_catenc.errors import LeakageWarning, RecipeError

_RECIPE_OPTIONS = ("positive", "classes", "weight", "holdout")


@dataclass(frozen=True, eq=False)
class _Request:
    """The arguments of a namespace method."""

    method: type[Encoding]
    target: str | pl.Expr | None
    options: Mapping[str, Any]  # of the encoding and of the recipe
    group_key: pl.Expr | None


def build_encoding_expression(
    key: pl.Expr, method: type[Encoding], target: str | pl.Expr | None, options: Mapping[str, Any]
) -> pl.Expr:
    """Return the expression that encodes each column of `key`."""
    options = dict(options)
    group_key = build_group_key(options.pop("by", None))
    request = _Request(method, target, options, group_key)
    name = key.meta.output_name(raise_if_undetermined=False)
    # Validate the options now, instead of when the query is planned.
    is_single_column = name is not None and not key.meta.has_multiple_outputs()
    recipe, _ = _build_recipe(
        request, {name if name is not None and is_single_column else "each column": key}
    )
    for supervised in recipe.supervised_encodings:
        if supervised.leakage_warning:
            warnings.warn(supervised.leakage_warning, LeakageWarning, stacklevel=4)
    return key.pipe_with_dtype(partial(_encode_key, request))


def _build_recipe(request: _Request, parts: Mapping[str, pl.Expr]) -> tuple[RecipeSpec, dict[str, pl.Expr]]:
    """Return the recipe for the key with these `parts`, and its input columns, with the key's first."""
    encoding_options = dict(request.options)
    recipe_options = {name: encoding_options.pop(name) for name in _RECIPE_OPTIONS if name in request.options}
    recipe_options["target"] = request.target
    role_inputs = {}
    for role in ("target", "weight"):
        column = recipe_options.get(role)
        if isinstance(column, pl.Expr):
            derived_name = f"{next(iter(parts))} {role}"
            recipe_options[role] = column.meta.output_name() if column.meta.is_column() else derived_name
            role_inputs[recipe_options[role]] = column

    inputs = {}
    for name, part in parts.items():
        # A key such as col("ts").dt.weekday() has the name of a column that the holdout may also read.
        keeps_name = part.meta.is_column() or name == recipe_options["target"]
        inputs[name if keeps_name else f"{name} (derived)"] = part
    encoding = request.method([tuple(parts)], **encoding_options)
    if list(inputs) != list(parts):
        name_prefix = build_name_prefix(encoding, tuple(parts))
        encoding = encoding.with_options(columns=[tuple(inputs)], name=name_prefix)
    recipe = RecipeSpec(encode=[encoding], **recipe_options)

    inputs |= role_inputs
    for name in [*recipe.key_columns, *recipe.training_columns]:
        inputs.setdefault(name, select_column(name))
    return recipe, inputs


def _split_key(key: pl.Expr, dtype: pl.DataType) -> tuple[dict[str, pl.Expr], list[pl.DataType]]:
    """Return the parts of `key` by name, and their types. A struct has a part for each field."""
    if not isinstance(dtype, pl.Struct):
        return {key.meta.output_name(): key}, [dtype]
    schema = pl.Schema(dtype.to_schema())
    columns = {name: select_column(name) for name in schema}
    if key.meta.eq(pl.struct(columns.values())):
        return columns, schema.dtypes()  # so that the recipe can compare them with the holdout's columns
    return {name: key.struct[index] for index, name in enumerate(schema)}, schema.dtypes()


def _encode_key(request: _Request, key: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return the features of one key. Runs at query planning, when its type is known."""
    parts, key_dtypes = _split_key(key, dtype)
    recipe, inputs = _build_recipe(request, parts)
    return _encode_inputs(recipe, inputs, key_dtypes, request.group_key).alias(key.meta.output_name())


def _encode_inputs(
    recipe: RecipeSpec,
    inputs: Mapping[str, pl.Expr],
    key_dtypes: Sequence[pl.DataType],
    group_key: pl.Expr | None,
) -> pl.Expr:
    [encoding] = recipe.encode
    if not encoding.has_level_dependent_columns:
        schema = infer_feature_schema(recipe, key_dtypes)
    else:
        state = fit_declared_levels(recipe, key_dtypes)
        [fitted] = state.fitted_encodings
        if not state.feature_names:
            raise RecipeError(
                f"{encoding.class_name} of {fitted.key} has no output column. List at least two levels."
            )
        if not isinstance(encoding, Rule) and encoding.missing != "mode":  # these depend on row counts
            return encode_declared_levels(state, _pack_fields(inputs), key_dtypes)
        schema = dict.fromkeys(state.feature_names, fitted.dtype)

    encoder = FrameEncoder(recipe, schema)
    if group_key is None or is_group_independent(encoding, key_dtypes):
        return map_groups(_pack_fields(inputs), partial(encode_window_groups, encoder), encoder.return_dtype)
    rows = _pack_fields({**inputs, make_unique_name("by", inputs.__contains__, "_"): group_key})
    return rows.map_batches(partial(_encode_grouped_batch, encoder), encoder.return_dtype)


def _pack_fields(inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.struct(value.alias(field) for field, value in inputs.items())


def _encode_grouped_batch(encoder: FrameEncoder, rows: pl.Series) -> pl.Series:
    """The last field of `rows` is the group key."""
    *columns, group_key = rows.struct.unnest()
    return encode_by_groups(encoder, pl.DataFrame({column.name: column for column in columns}), group_key)
