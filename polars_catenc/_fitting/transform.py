"""Dispatches `transform` and `fit_transform` to the engine of the input."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from polars_catenc._core.key_expressions import select_column, translate_polars_errors
from polars_catenc._core.keys import Key
from polars_catenc._core.statistics import Array
from polars_catenc._fitting.pipeline import fit_recipe
from polars_catenc._fitting.streaming import should_stream_folds
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.inputs import InMemoryInput, Input
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.columns import has_target
from polars_catenc.engines.polars.eager import compute_feature_columns
from polars_catenc.engines.polars.holdout_keys import build_fold_label
from polars_catenc.engines.polars.lookup import make_unused_prefix
from polars_catenc.engines.polars.query import transform_query
from polars_catenc.engines.polars.training import compute_holdout_columns, compute_holdout_tables
from polars_catenc.engines.sql.features import build_feature_select
from polars_catenc.engines.sql.fitting.source import SqlSource
from polars_catenc.engines.sql.request import SelectRequest
from polars_catenc.holdouts import Folds


def transform_input(state: FitState, data: Input) -> Any:
    """Encodes new rows, and returns the same type of frame as the input."""
    if isinstance(data, InMemoryInput):
        passthrough = state.select_passthrough_columns(data.columns)
        with translate_polars_errors():
            features = compute_feature_columns(state, data.frame)
            return data.assemble_output(passthrough, features, state.find_nullable_features)
    if isinstance(data, pl.LazyFrame):
        return transform_query(state, data, state.select_passthrough_columns(data.collect_schema().names()))
    request = SelectRequest(data.name, data.dialect, schema=data.schema)
    return data.wrap_query(build_feature_select(state, request))


def fit_transform_input(recipe: RecipeSpec, data: Input, stable_order: bool) -> tuple[FitState, Any]:
    """Fits `recipe`, and encodes the training rows under its holdout."""
    if isinstance(data, InMemoryInput):
        state, features = fit_transform_frame(recipe, data.frame, data.columns, data.orders)
        passthrough = state.select_passthrough_columns(data.columns)
        return state, data.assemble_output(passthrough, features, state.find_nullable_features)
    if isinstance(data, pl.LazyFrame):
        return _fit_transform_query(recipe, data, stable_order)
    state = fit_recipe(recipe, SqlSource(data))
    request = SelectRequest(data.name, data.dialect, schema=data.schema, number_rows=True)
    return state, data.wrap_query(build_feature_select(state, request, training=bool(state.holdouts)))


def fit_transform_frame(
    recipe: RecipeSpec, frame: pl.DataFrame, columns: list[str], orders: Mapping[str, pl.Series] | None = None
) -> tuple[FitState, list[pl.Series]]:
    """Returns the state and the feature columns. `columns` lists all input columns; `frame` may omit some."""
    source = PolarsSource(frame, orders)
    state = fit_recipe(recipe, source, columns)
    require_columns(state.training_columns, columns)
    with translate_polars_errors():
        value_codes: dict[Key, Array] = {}
        holdout_columns: dict[FittedEncoding, dict[str, pl.Series]] = {}
        for target, part in state.split_by_target().items():
            target_source = source.select_target(target)
            value_codes |= target_source.value_codes
            holdout_columns |= compute_holdout_columns(part, target_source)
        return state, compute_feature_columns(state, frame, value_codes, holdout_columns)


def _fit_transform_query(
    recipe: RecipeSpec, query: pl.LazyFrame, stable_order: bool
) -> tuple[FitState, pl.LazyFrame]:
    statistical_encodings = [encoding for encoding in recipe.encode if isinstance(encoding, Statistical)]
    holdouts = {encoding.resolve_holdout(recipe.holdout) for encoding in statistical_encodings} - {None}
    if not holdouts:
        state = fit_recipe(recipe, PolarsSource(query))
        return state, transform_input(state, query)

    folds = recipe.holdout
    if (
        isinstance(folds, Folds)
        and holdouts == {folds}
        and should_stream_folds(recipe, folds, query, stable_order)
        and (result := _fit_transform_streaming(recipe, query, folds)) is not None
    ):
        return result
    return _fit_transform_collected(recipe, query, stable_order)


def _fit_transform_streaming(
    recipe: RecipeSpec, query: pl.LazyFrame, folds: Folds
) -> tuple[FitState, pl.LazyFrame] | None:
    """Aggregates by key and fold, and looks features up lazily. None if there are too many folds."""
    schema = query.collect_schema()
    columns = schema.names()
    require_columns(folds.columns, columns)
    row_index_name = make_unused_prefix(schema)
    if not folds.columns:
        query = query.with_row_index(row_index_name)
    fold_id = build_fold_label(folds, schema, pl.col(row_index_name))
    if recipe.target is not None and recipe.target in schema:  # otherwise `fit_recipe` raises
        fold_id = pl.when(has_target(recipe.target, schema)).then(fold_id)
    source = PolarsSource(query, fold=fold_id)
    state = fit_recipe(recipe, source, columns)
    if (fold_tables := compute_holdout_tables(state, source)) is None:
        return None
    return state, transform_query(state, query, state.select_passthrough_columns(columns), fold_tables)


def _fit_transform_collected(
    recipe: RecipeSpec, query: pl.LazyFrame, stable_order: bool
) -> tuple[FitState, pl.LazyFrame]:
    """Collects `query`. Without `stable_order` it must run only once, so all columns are collected."""
    schema = query.collect_schema()
    columns = schema.names()
    required = {*recipe.key_columns, *recipe.training_columns} if stable_order else set(columns)
    with translate_polars_errors():
        frame = query.select(select_column(name) for name in columns if name in required).collect()
    state, feature_columns = fit_transform_frame(recipe, frame, columns)
    state = replace(state, columns={name: str(dtype.base_type()) for name, dtype in schema.items()})
    features = pl.DataFrame(feature_columns, height=frame.height).lazy()
    if not (passthrough := state.select_passthrough_columns(columns)):
        return state, features
    inputs = query if stable_order else frame.lazy()
    return state, pl.concat([inputs.select(map(select_column, passthrough)), features], how="horizontal")
